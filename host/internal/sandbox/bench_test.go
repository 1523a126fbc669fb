package sandbox

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/weir/weir/host/internal/cpuclock"
	"github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/sdk/abi"
)

// readings is a batch of n JSON lines of about 75 bytes.
func readings(n int) Input {
	records := make([]string, n)
	for i := range records {
		records[i] = fmt.Sprintf(`{"station":"Aotizhongxin","time":"2013-03-01T00:00:00Z","CO":%d,"n":%d}`, 300+i, i)
	}
	return batch(records...)
}

// reportCPU reports the process's CPU for each of the n things that one run of work does.
func reportCPU(b *testing.B, n int, unit string, work func()) {
	b.Helper()
	b.ReportAllocs()
	began := cpuclock.Process()
	for b.Loop() {
		work()
	}
	b.ReportMetric(float64(cpuclock.Process()-began)/float64(b.N*n), "cpu-ns/"+unit)
}

func BenchmarkProcess(b *testing.B) {
	for _, c := range []struct {
		name    string
		module  *Module
		config  string
		records int
	}{
		{"freestanding/1", load(b, wasmtest.Operator{}.Bytes()), "", 1},
		{"go/1", goGuest(b, statelessGo), `"filter"`, 1},
		{"go/800", goGuest(b, statelessGo), `"filter"`, 800},
		{"go-stateful/800", goGuest(b, statefulGo), `"filter"`, 800},
	} {
		b.Run(c.name, func(b *testing.B) {
			o, in := start(b, c.module, Options{Config: []byte(c.config)}), readings(c.records)
			var dst abi.Records
			reportCPU(b, c.records, "record", func() {
				result, err := o.Process(b.Context(), in, dst[:0])
				if dst = result.Records; err != nil {
					b.Fatal(err)
				}
			})
		})
	}
}

// BenchmarkSampling gives batches in turn to a sampled instance and to a plain one.
func BenchmarkSampling(b *testing.B) {
	module, in := goGuest(b, statelessGo), readings(800)
	var cpu [2]time.Duration
	operators := [...]*Operator{
		start(b, module, Options{Config: []byte(`"filter"`)}),
		start(b, module, Options{Config: []byte(`"filter"`), Sampler: new(Sampler)}),
	}
	for b.Loop() {
		for i, o := range operators {
			cpu[i] += process(b, o, in).CPU
		}
	}
	b.ReportMetric(float64(cpu[1])/float64(cpu[0]), "sampled/plain")
}

func BenchmarkLoad(b *testing.B) {
	wasm, err := goWasm()
	must(b, err)
	for _, name := range []string{"cold", "warm"} {
		b.Run(name, func(b *testing.B) {
			b.Setenv("WEIR_CACHE", b.TempDir())
			once := func() {
				if name == "cold" {
					findEntry("hash").remove()
				}
				p, err := build(b.Context(), "hash", wasm)
				must(b, err)
				p.close()
			}
			once()
			reportCPU(b, 1, "op", once)
		})
	}
}

func BenchmarkStart(b *testing.B) {
	m := goGuest(b, statefulGo)
	reportCPU(b, 1, "op", func() {
		o, err := m.Start(b.Context(), Options{})
		must(b, err)
		o.Close()
	})
}

// BenchmarkSnapshot takes and packs one after each small batch, and reports the first one's size and a later one's.
func BenchmarkSnapshot(b *testing.B) {
	o := start(b, goGuest(b, statefulGo), Options{})
	var store shelf
	first := store.add(b, snapshotOf(b, o))
	var later int
	reportCPU(b, 1, "op", func() {
		process(b, o, batch("a"))
		chunks, err := o.Snapshot(b.Context(), nil)
		must(b, err)
		later = store.add(b, chunks)
		chunks.Release()
	})
	b.ReportMetric(float64(first), "first-bytes")
	b.ReportMetric(float64(later), "later-bytes")
}

// BenchmarkAgainstPlain reports the sandbox's CPU as a share of that of the
// same Go guest, unrewritten and unguarded, on wazero alone.
func BenchmarkAgainstPlain(b *testing.B) {
	const config = `"filter"`
	wasm, err := goWasm()
	must(b, err)
	ctx, in := b.Context(), readings(800)
	r := wazero.NewRuntime(ctx)
	defer r.Close(ctx)
	wasi_snapshot_preview1.MustInstantiate(ctx, r)
	imports := r.NewHostModuleBuilder(weirModule)
	for name, f := range hostFunctions[weirModule] {
		imports.NewFunctionBuilder().WithGoFunction(api.GoFunc(func(context.Context, []uint64) {}), valueTypes(f.params), valueTypes(f.results)).Export(name)
	}
	_, err = imports.Instantiate(ctx)
	must(b, err)
	plain, err := r.InstantiateWithConfig(ctx, wasm, wazero.NewModuleConfig().WithStartFunctions(exportInitialize))
	must(b, err)
	buffer, processPlain := plain.ExportedFunction(exportBuffer), plain.ExportedFunction(exportProcess)
	call := func(f api.Function, input []byte) {
		address, err := buffer.Call(ctx, uint64(len(input)))
		must(b, err)
		plain.Memory().Write(uint32(address[0]), input)
		_, err = f.Call(ctx, address[0], uint64(len(input)))
		must(b, err)
	}
	call(plain.ExportedFunction(exportConfigure), []byte(config))
	input := append(make([]byte, abi.HeaderSize), in.Records...)

	o := start(b, goGuest(b, statelessGo), Options{Config: []byte(config)})
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var guarded, unguarded time.Duration
	for b.Loop() {
		guarded += process(b, o, in).CPU
		began := cpuclock.Thread()
		call(processPlain, input)
		unguarded += cpuclock.Thread() - began
	}
	b.ReportMetric(float64(guarded)/float64(unguarded), "ratio")
}
