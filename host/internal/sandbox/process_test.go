package sandbox

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/sdk/abi"
)

// digest is an operator whose every output depends on all the records, random
// bytes and clock readings that came before.
func digest(stateful bool) w.Operator {
	const sum, testDir = 64, 72
	mix := func(value w.Code) w.Code {
		return w.Store(w.I32(sum), 0, w.Load(w.I32(sum), 0), w.I32(31), w.Mul, value, w.Add)
	}
	o := w.Operator{Stateful: stateful, OnPoison: w.Unreachable, OnEnd: w.EmitValue(w.Load(w.I32(sum), 0))}
	o.OnRecord = w.Join(mix(w.Load(w.Get(w.Record), 0)), w.Call(w.Random, w.I32(testDir), w.I32(4)), w.Drop, mix(w.Load(w.I32(testDir), 0)))
	if stateful {
		o.OnRecord = w.Join(o.OnRecord, mix(w.GetGlobal(w.Seen)),
			w.Call(w.Clock, w.I32(1), w.Code{0x42, 0}, w.I32(testDir)), w.Drop, mix(w.Load(w.I32(testDir), 0)))
	} else {
		o.OnEnd = w.Join(o.OnEnd, w.Store(w.I32(sum), 0, w.I32(0)))
	}
	return o
}

func TestOutputIsAsIfPoisonWereAbsent(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := load(t, digest(seed%2 == 0).Bytes())
		o, reference := start(t, m, Options{}), start(t, m, Options{})
		for n := range 30 {
			var all, good []string
			longest := []int{10, 100, 40_000}[random.IntN(3)]
			for range random.IntN(120) {
				record := strings.Repeat("r", 1+random.IntN(longest))
				if n > 0 && random.IntN(100) == 0 {
					record = "!" + record
				} else {
					good = append(good, record)
				}
				all = append(all, record)
			}
			in, clean := batch(all...), batch(good...)
			in.Header.Seed, in.Header.Clock = random.Uint64(), int64(n+1)*1e9
			clean.Header = in.Header
			result := process(t, o, in)
			if !slices.Equal(texts(result), texts(process(t, reference, clean))) || len(result.Rejected) != len(all)-len(good) {
				t.Fatalf("seed %d, batch %d: the outputs differ", seed, n)
			}
			if held := o.journal.size; held > minJournal+maxCall {
				t.Fatalf("the journal holds %d bytes", held)
			}
			if random.IntN(8) == 0 {
				o = start(t, m, Options{Snapshot: snapshotOf(t, o)})
			}
		}
	}
}

func TestGuestCannotForgeTheHeaderOrOrigins(t *testing.T) {
	field := func(offset int, value int32) w.Code { return w.Store(w.Get(w.Input), offset, w.I32(value)) }
	o := start(t, load(t, w.Operator{
		OnRecord: w.Join(field(abi.OffsetLate, 2), w.Store(w.I32(0), 4, w.I32(77)), w.Call(w.Emit, w.I32(0), w.I32(8))),
		OnPoison: w.Unreachable,
		OnEnd:    w.Join(field(abi.OffsetFlags, ^int32(abi.Sampled)), field(abi.OffsetSeed, 9), field(abi.OffsetSample, 9), field(abi.OffsetWeight+4, 0x40000000)),
	}.Bytes()), Options{})
	in := batch("a", "!", "b")
	in.Header.Flags, in.Header.Sample = abi.Sampled, 3
	earlier := abi.Records{}.Append(5, []byte("earlier"))
	result, err := o.Process(t.Context(), in, earlier)
	must(t, err)

	want := in.Header
	want.Flags, want.Count, want.Weight, want.Late = abi.EndOfBatch|abi.WholeWindows, 3, 2, 4
	if result.Header != want {
		t.Errorf("the header is %+v, want %+v", result.Header, want)
	}
	records := earlier.Append(0, []byte("a")).Append(abi.NoOrigin, nil).Append(2, []byte("b")).Append(abi.NoOrigin, nil)
	if !slices.Equal(result.Records, records) || result.Count != 4 {
		t.Errorf("the %d records are %q, want %q", result.Count, result.Records, records)
	}
}

func TestRejectsAndLogsAreBounded(t *testing.T) {
	reject := w.Call(w.Reject, w.Get(w.Index), w.I32(0), w.I32(1<<16))
	o := start(t, load(t, w.Operator{OnRecord: w.Join(reject, reject, w.Call(w.Log, w.I32(0), w.I32(0), w.I32(1<<16)))}.Bytes()), Options{})
	result := process(t, o, readings(5000))
	for i, r := range result.Rejected {
		if len(r.Reason) != len(result.Rejected[0].Reason) || r.Origin != uint32(i) || !strings.HasSuffix(string(r.Bytes), fmt.Sprintf(":%d}", i)) {
			t.Fatalf("rejected record %d is %d, %s", i, r.Origin, r.Bytes)
		}
	}
	if len(result.Rejected) != 5000 || len(result.Rejected[0].Reason) > maxText+len("…") {
		t.Errorf("%d records were rejected, with %d bytes of reason", len(result.Rejected), len(result.Rejected[0].Reason))
	}
	if logs := result.Logs; len(logs) != maxLogs+1 || len(logs[0].Text) > maxText+len("…") || !strings.HasPrefix(logs[maxLogs].Text, "4900 more lines") {
		t.Errorf("%d lines, the last %.50q", len(logs), logs[len(logs)-1].Text)
	}
}

func TestBadBuffersAndBatches(t *testing.T) {
	module := w.Operator{}.Module()
	o := start(t, load(t, module.Bytes()), Options{})
	result := process(t, o, batch("a", strings.Repeat("x", 1<<20), "b"))
	wantFault(t, result, 1, "pointer outside its memory")
	wantTexts(t, result, "a", "b")

	in := batch("whole", "cut")
	in.Records = in.Records[:len(in.Records)-1]
	_, err := o.Process(t.Context(), in, nil)
	wantError(t, err, "record 2 of the batch is cut short")

	o.Close()
	_, err = o.Process(t.Context(), batch(), nil)
	wantError(t, err, "closed")
}

func TestSteadyCallsDoNotAllocate(t *testing.T) {
	for _, stateful := range []bool{false, true} {
		o, in := start(t, load(t, w.Operator{Stateful: stateful}.Bytes()), Options{}), readings(800)
		var dst abi.Records
		run := func() {
			result, err := o.Process(t.Context(), in, dst[:0])
			if dst = result.Records; err != nil {
				t.Fatal(err)
			}
		}
		for range 50 {
			run()
		}
		if n := testing.AllocsPerRun(200, run); n > 0 {
			t.Errorf("stateful %v: %v allocations a call", stateful, n)
		}
	}
}

func TestOperatorsShareAModuleConcurrently(t *testing.T) {
	wasm := w.Operator{Stateful: true, OnPoison: w.Unreachable, OnEnd: reportSeen}.Bytes()
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 10 {
				if err := runAlone(t, wasm); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
}

// runAlone closes the module first: its operator must keep it alive.
func runAlone(t *testing.T, wasm []byte) error {
	t.Helper()
	m, err := Load(t.Context(), wasm)
	if err != nil {
		return err
	}
	o, err := m.Start(t.Context(), Options{})
	if m.Close(); err != nil {
		return err
	}
	defer o.Close()
	result, err := o.Process(t.Context(), batch("a", "!", "b"), nil)
	if err == nil && !slices.Equal(texts(result), []string{"a", "b", seen(2)}) {
		return fmt.Errorf("the outputs are %q", texts(result))
	}
	return err
}
