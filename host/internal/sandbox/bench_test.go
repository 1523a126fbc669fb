package sandbox

import (
	"fmt"
	"testing"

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

func BenchmarkSnapshot(b *testing.B) {
	o := start(b, goGuest(b, statefulGo), Options{})
	var snapshot []byte
	reportCPU(b, 1, "op", func() {
		var err error
		snapshot, err = o.Snapshot()
		must(b, err)
	})
	b.ReportMetric(float64(len(snapshot)), "bytes")
}
