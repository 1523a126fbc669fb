package sandbox

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/cpuclock"
	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/sdk/abi"
)

const brief = 30 * time.Millisecond

// reportSeen emits the number of records seen, which as a string is seen(n).
var reportSeen = w.EmitValue(w.GetGlobal(w.Seen))

func seen(n uint32) string { return string(le.AppendUint32(nil, n)) }

// busy counts to n.
func busy(n int32) w.Code {
	return w.Join(w.Set(w.Spare, w.I32(n)), w.Loop(w.Set(w.Spare, w.Get(w.Spare), w.I32(1), w.Sub), w.If(w.Get(w.Spare), w.Br(1))))
}

// untilFailure repeats an attempt to grow until it gives -1, and then traps.
func untilFailure(attempt ...w.Code) w.Code {
	return w.Forever(w.If(w.Join(w.Join(attempt...), w.I32(-1), w.Equal), w.Unreachable))
}

var sleepAYear = w.Join(w.Store(w.I32(128), 28, w.I32(7_342_547)), w.Call(w.Poll, w.I32(128), w.I32(256), w.I32(1), w.I32(300)), w.Drop)

var flood = w.Join(w.Store(w.I32(0), 0, w.I32(1<<16-8)), w.Forever(w.Call(w.Emit, w.I32(0), w.I32(1<<16))))

type misdeed struct {
	name, reason string
	code         w.Code
}

func misdeeds() []misdeed {
	const hung = "timed out after 30ms"
	fill := w.Join(w.I32(1<<19), w.I32(1), w.I32(100<<16), w.MemoryFill)
	printPage := w.Join(w.Store(w.I32(0), 0, w.I32(8)), w.Store(w.I32(0), 4, w.I32(60_000)), w.I32(8), w.I32('\n'), w.I32(30_000), w.MemoryFill,
		w.Forever(w.Call(w.Write, w.I32(2), w.I32(0), w.I32(1), w.I32(65_000)), w.Drop))
	return []misdeed{
		{"trap", "trapped: unreachable", w.Unreachable},
		{"endless loop", hung, w.Forever()},
		{"endless fills", hung, w.Join(w.I32(100), w.MemoryGrow, w.Drop, w.Forever(fill))},
		{"endless random bytes", hung, w.Forever(w.Call(w.Random, w.I32(0), w.I32(1<<16)), w.Drop)},
		{"endless references", hung, w.Forever(w.Op(0xd2, w.Helper+1), w.Drop)},
		{"endless sleep", hung, w.Forever(sleepAYear)},
		{"endless cursor", hung, w.Forever(w.Store(w.Get(w.Input), abi.OffsetCursor, w.Load(w.Get(w.Input), abi.OffsetCursor), w.I32(1), w.Add))},
		{"log flood", hung, w.Forever(w.Call(w.Log, w.I32(9), w.I32(0), w.I32(1<<16)))},
		{"stderr flood", hung, printPage},
		{"endless recursion", "stack overflow", w.Call(w.Helper)},
		{"memory hog", "out of memory", untilFailure(w.I32(16), w.MemoryGrow)},
		{"table hog", "unreachable", untilFailure(w.Code{0xd0, 0x70}, w.I32(100_000), w.Op(0xfc, 15, 0))},
		{"output flood", "over 64 MiB for one record", flood},
		{"load outside memory", "out of bounds", w.Join(w.Load(w.I32(-8), 0), w.Drop)},
		{"pointer outside memory", "pointer outside its memory", w.Call(w.Emit, w.I32(-8), w.I32(16))},
		{"half a record", "end inside a record", w.Call(w.Emit, w.Get(w.Record), w.I32(9))},
		{"huge record", "over the limit of 16 MiB", w.Join(w.Store(w.I32(0), 0, w.I32(-1)), w.Call(w.Emit, w.I32(0), w.I32(8)))},
		{"false index", "not a record of this call", w.Call(w.Reject, w.I32(1000), w.I32(0), w.I32(0))},
		{"false weight", "weight to NaN", w.Store(w.Get(w.Input), abi.OffsetWeight+4, w.I32(-1))},
		{"exit", "exited with status 0", w.Call(w.Exit, w.I32(0))},
		{"failure", "!bad", w.Join(w.Call(w.Fail, w.Get(w.Record), w.I32(8), w.Add, w.I32(4)), w.I32(1), w.Return)},
		{"silent failure", "status 7", w.Join(w.I32(7), w.Return)},
	}
}

func TestMisdeedsCostOnlyTheirRecord(t *testing.T) {
	// Garbage counts too, so this is far more than the host holds at once.
	const maxAllocated = 320 << 20
	bystander := start(t, load(t, w.Operator{Stateful: true, OnEnd: reportSeen}.Bytes()), Options{})
	for i, c := range misdeeds() {
		t.Run(c.name, func(t *testing.T) {
			stateful := c.name != "table hog"
			module := w.Operator{Stateful: stateful, NoCursor: i%2 == 0, OnPoison: c.code, OnEnd: reportSeen, Helper: w.Call(w.Helper)}.Module()
			module.Tables = []w.Code{{0x70, 0, 0}}
			options := Options{Timeout: time.Minute}
			if strings.HasPrefix(c.reason, "timed out") {
				options.Timeout = brief
			}
			o, want := start(t, load(t, module.Bytes()), options), uint32(2)
			if process(t, o, batch("earlier")); stateful {
				want++
			}

			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			result := process(t, o, batch("a", "!bad", "b"))
			runtime.ReadMemStats(&after)

			wantTexts(t, result, "a", "b", seen(want))
			if r := wantFault(t, result, 1, c.reason); string(r.Bytes) != "!bad" {
				t.Errorf("set aside %q", r.Bytes)
			}
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > maxAllocated {
				t.Errorf("the host allocated %s", size(int64(allocated)))
			}
			if len(result.Logs) > maxLogs+1 {
				t.Errorf("%d lines were logged", len(result.Logs))
			}
		})
		wantTexts(t, process(t, bystander, batch("x")), "x", seen(uint32(i+1)))
	}
}

func TestStackNamesTheGuestsFunctions(t *testing.T) {
	o := start(t, load(t, w.Operator{OnPoison: w.Call(w.Helper), Helper: w.Unreachable}.Bytes()), Options{})
	if r := wantFault(t, process(t, o, batch("!")), 0, "unreachable"); r.Stack != "$helper()\nweir_process(i32,i32) i32" {
		t.Errorf("the stack is %q", r.Stack)
	}
}

func TestFailingOnEverythingIsAnError(t *testing.T) {
	for _, c := range []struct {
		code   w.Code
		proven bool
		faults int
		want   string
	}{
		{w.Forever(), false, 3, "first 3 records; the last: timed out"},
		{w.Unreachable, false, 36, "first 36 records; the last: trapped: unreachable"},
		{w.Unreachable, true, 720, "720 records in a row"},
	} {
		o := start(t, load(t, w.Operator{OnPoison: c.code}.Bytes()), Options{Timeout: brief})
		in := batch(slices.Repeat([]string{"!"}, c.faults-1)...)
		in.Proven = c.proven
		if result := process(t, o, in); len(result.Rejected) != c.faults-1 {
			t.Fatalf("%d of %d records were set aside", len(result.Rejected), c.faults-1)
		}
		_, err := o.Process(t.Context(), in, nil)
		wantError(t, err, c.want)
	}
}

func TestRunsOfPoisonAreOnlySetAside(t *testing.T) {
	o := start(t, load(t, w.Operator{Stateful: true, OnPoison: w.Unreachable, OnEnd: reportSeen}.Bytes()), Options{})
	run := append([]string{"good"}, slices.Repeat([]string{"!"}, 300)...)
	result := process(t, o, batch(slices.Repeat(run, 3)...))
	if wantTexts(t, result, "good", "good", "good", seen(3)); len(result.Rejected) != 900 {
		t.Errorf("%d records were set aside", len(result.Rejected))
	}
}

func TestTimeoutIsPerRecord(t *testing.T) {
	// Together they take several timeouts, and each far less than the share that confirms a hang.
	records := slices.Repeat([]string{"slow"}, 6000)
	for _, noCursor := range []bool{false, true} {
		o := start(t, load(t, w.Operator{Stateful: true, NoCursor: noCursor, OnRecord: busy(50_000), OnEnd: reportSeen}.Bytes()), Options{Timeout: brief})
		wantTexts(t, process(t, o, batch(records...)), append(records, seen(6000))...)
	}
}

func TestHangInAHookIsAnError(t *testing.T) {
	o := start(t, load(t, w.Operator{OnEnd: w.Forever()}.Bytes()), Options{Timeout: brief})
	in := batch("innocent")
	in.Header.Flags = abi.EndOfInput
	_, err := o.Process(t.Context(), in, nil)
	wantError(t, err, "at the end of the input", "timed out")
}

func TestYieldIsNotChargedToTheGuest(t *testing.T) {
	o := start(t, load(t, w.Operator{OnRecord: busy(50_000)}.Bytes()), Options{Timeout: brief})
	in := batch(slices.Repeat([]string{"slow"}, 4000)...)
	var yields int
	var yielded time.Duration
	in.Yield = func(cpu time.Duration) {
		if yields, yielded = yields+1, yielded+cpu; yields == 1 {
			var spin meter
			for spin.begin(t.Context(), nil); spin.used() < 2*brief; {
				continue
			}
		}
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := cpuclock.Thread()
	result := process(t, o, in)
	all := cpuclock.Thread() - began
	if result.Count != 4000 || yields < 2 || yielded > result.CPU || result.CPU > all-2*brief {
		t.Errorf("%d outputs; %d yields gave %v of %v, and the thread used %v", result.Count, yields, yielded, result.CPU, all)
	}
}

func TestContextEndsAHang(t *testing.T) {
	o := start(t, load(t, w.Operator{OnPoison: w.Forever()}.Bytes()), Options{Timeout: math.MaxInt64})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	in := batch("a", "!")
	// A collection ends only if it can stop the guest.
	in.Yield = func(time.Duration) { go func() { runtime.GC(); cancel() }() }
	if result, err := o.Process(ctx, in, nil); !errors.Is(err, context.Canceled) || len(result.Records)+len(result.Rejected) > 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
	wantTexts(t, process(t, o, batch("b")), "b")
}
