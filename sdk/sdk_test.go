package sdk

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unsafe"

	"github.com/weir/weir/sdk/abi"
)

func harness(t *testing.T, stateful bool, operator Operator) *Harness {
	t.Helper()
	if operator.Record == nil {
		operator.Record = func([]byte, *Output) error { return nil }
	}
	h, err := Service{Setup: func([]byte) (Operator, error) { return operator, nil }, Stateful: stateful}.Harness("")
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestAnErrorTakesBackOnlyThatRecordsOutput(t *testing.T) {
	padding := strings.Repeat(".", flushSize/3) // so that flushes fall between records
	h := harness(t, false, Operator{Record: func(record []byte, out *Output) error {
		switch out.EmitString(string(record) + padding); string(record) {
		case "bad":
			out.EmitString(padding + padding + padding)
			return errors.New("no good")
		case "huge":
			out.Emit(make([]byte, maxRecord+1))
		}
		return nil
	}})
	result, err := h.Run("bad", "a", "b", "bad", "c", "huge", "", "bad")
	if want := []string{"a" + padding, "b" + padding, "c" + padding, padding}; err != nil || !slices.Equal(result.Records, want) {
		t.Errorf("got %d records, %v", len(result.Records), err)
	}
	bad := Rejected{"bad", "no good"}
	if want := []Rejected{bad, bad, {"huge", errOversize.Error()}, bad}; !slices.Equal(result.Rejected, want) {
		t.Errorf("rejected %v, want %v", result.Rejected, want)
	}
}

// origins is a host that notes the origin of each output.
type origins struct {
	recorder
	seen []uint32
}

func (o *origins) emit(records []byte) {
	for origin := range abi.Records(records).All() {
		o.seen = append(o.seen, origin)
	}
}

func TestOriginsCursorAndHooksOverPartsOfABatch(t *testing.T) {
	var cursors []uint32
	emit := func(out *Output) error { //nolint:unparam // it is a hook
		cursors = append(cursors, out.header.cursor)
		out.Emit(nil)
		return nil
	}
	host := new(origins)
	in, err := start(Service{Setup: func([]byte) (Operator, error) {
		return Operator{Record: func(_ []byte, out *Output) error { return emit(out) }, EndBatch: emit, EndInput: emit}, nil
	}}, nil, host)
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(
		in.process(&header{}, abi.Records{}.Append(7, nil).Append(9, []byte("x"))),
		in.process(&header{flags: flagEndOfBatch}, abi.Records{}.Append(11, nil)),
		in.process(&header{flags: flagEndOfBatch | flagEndOfInput}, nil),
	)
	if want := []uint32{7, 9, 11, noOrigin, noOrigin, noOrigin}; err != nil || !slices.Equal(host.seen, want) {
		t.Errorf("origins %v, %v; want %v", host.seen, err, want)
	}
	if want := []uint32{1, 2, 1, 0, 0, 0}; !slices.Equal(cursors, want) {
		t.Errorf("cursors %v, want %v", cursors, want)
	}
}

func TestTheBatchIsDescribedAndCanBeMarked(t *testing.T) {
	h := harness(t, true, Operator{EndBatch: func(out *Output) error {
		if out.Clock() != 5 || out.Seed() != 6 || out.Weight() != 2.5 || out.Sample() != 4 || !out.Sampled() || out.WholeWindows() ||
			out.Finite() || !out.Stopped() {
			t.Errorf("the operator saw %+v", *out.header)
		}
		out.MarkEstimated()
		out.MarkWholeWindows()
		out.AddLate(3)
		out.Log(Warn, "hello")
		return nil
	}})
	r, err := h.Process(Batch{Clock: 5, Seed: 6, Sampled: true, Weight: 2.5, Sample: 4, Last: true, Stopped: true})
	if err != nil || r.Sampled || r.Weight != 1 || !r.WholeWindows || r.Late != 3 || !slices.Equal(r.Logs, []LogLine{{Warn, "hello"}}) {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestOnlyAStatelessOperatorPassesOnWholeWindows(t *testing.T) {
	for _, stateful := range []bool{false, true} {
		if r, _ := harness(t, stateful, Operator{}).Process(Batch{WholeWindows: true}); r.WholeWindows == stateful {
			t.Errorf("stateful %v: WholeWindows is %v", stateful, r.WholeWindows)
		}
	}
}

func TestFailures(t *testing.T) {
	broken := errors.New("broken")
	if _, err := harness(t, true, Operator{EndInput: func(*Output) error { return broken }}).Run(); !errors.Is(err, broken) {
		t.Errorf("a failing hook gave %v", err)
	}
	for want, setup := range map[error]Setup{
		errUnregistered: nil,
		errNoRecord:     func([]byte) (Operator, error) { return Operator{}, nil },
		broken:          func([]byte) (Operator, error) { return Operator{}, broken },
	} {
		if _, err := (Service{Setup: setup}).Harness(""); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestLayoutIsThatOfPackageABI(t *testing.T) {
	var h header
	for i, pair := range [][2]uintptr{
		{abiVersion, abi.Version}, {maxRecord, abi.MaxRecord}, {recordOverhead, abi.RecordOverhead},
		{uintptr(noOrigin), uintptr(abi.NoOrigin)}, {headerSize, abi.HeaderSize},
		{flagEndOfBatch, uintptr(abi.EndOfBatch)}, {flagEndOfInput, uintptr(abi.EndOfInput)},
		{flagSampled, uintptr(abi.Sampled)}, {flagWholeWindows, uintptr(abi.WholeWindows)},
		{flagFinite, uintptr(abi.Finite)}, {flagStopped, uintptr(abi.Stopped)},
		{inputSize, abi.InputSize}, {unsafe.Sizeof(span{}), abi.SpanSize}, {spanCSV, uintptr(abi.CSV)},
		{uintptr(CaughtUp), uintptr(abi.CaughtUp)}, {uintptr(Ended), uintptr(abi.Ended)},
		{unsafe.Offsetof(h.flags), abi.OffsetFlags}, {unsafe.Offsetof(h.count), abi.OffsetCount},
		{unsafe.Offsetof(h.clock), abi.OffsetClock}, {unsafe.Offsetof(h.seed), abi.OffsetSeed},
		{unsafe.Offsetof(h.weight), abi.OffsetWeight}, {unsafe.Offsetof(h.sample), abi.OffsetSample},
		{unsafe.Offsetof(h.cursor), abi.OffsetCursor}, {unsafe.Offsetof(h.late), abi.OffsetLate},
	} {
		if pair[0] != pair[1] {
			t.Errorf("pair %d: %d here, %d in abi", i, pair[0], pair[1])
		}
	}
}

func TestModulesImportLittle(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-tags=weirlean", "-deps", ".", "./field")
	list.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	text, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, heavy := range []string{"reflect", "fmt", "os", "time", "embed"} {
		if slices.Contains(strings.Fields(string(text)), heavy) {
			t.Errorf("every module would import %s", heavy)
		}
	}
}

func TestSourceHasEveryLanguageAndNoTests(t *testing.T) {
	if err := fstest.TestFS(Source, "sdk.go", "abi/header.go", "field/reader.go", "c/weir.h", "rust/Cargo.toml", "rust/src/lib.rs"); err != nil {
		t.Error(err)
	}
	if found, _ := fs.Glob(Source, "assemblyscript/*.ts"); len(found) == 0 {
		t.Error("no AssemblyScript")
	}
	if found, _ := fs.Glob(Source, "*_test.go"); len(found) > 0 {
		t.Errorf("holds %v", found)
	}
}
