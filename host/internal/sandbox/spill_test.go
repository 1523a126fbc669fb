package sandbox

import (
	"slices"
	"strings"
	"testing"

	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
)

// wide emits a record of 256 KiB, n times.
func wide(n int) w.Code {
	const at, size = 1 << 20, 256 << 10
	emit := w.Call(w.Emit, w.I32(at), w.I32(size))
	return w.Join(w.Store(w.I32(at), 0, w.I32(size-abi.RecordOverhead)), w.Join(slices.Repeat([]w.Code{emit}, n)...))
}

func fanOut(t *testing.T, operator w.Operator) *Operator {
	t.Helper()
	operator.Helper = w.Join(w.I32(32), w.MemoryGrow, w.Drop)
	module := operator.Module()
	module.Start = w.U32(w.Helper)
	return start(t, load(t, module.Bytes()), Options{Scratch: &scratch.Space{Dir: t.TempDir()}})
}

// How many such records share a batch is Weir's choice, so it must not matter.
func TestABatchMayGiveMoreThanMemoryShouldHold(t *testing.T) {
	t.Parallel()
	o := fanOut(t, w.Operator{OnRecord: wide(4), OnPoison: w.Join(wide(150), w.Unreachable), OnEnd: wide(1)})
	records := slices.Repeat([]string{"a"}, 260)
	records[100] = "!"
	result := process(t, o, batch(records...))
	defer result.Recycle()
	wantFault(t, result, 100, "unreachable")
	var got strings.Builder
	for _, record := range result.Records.All() {
		got.WriteByte(record[0])
	}
	if got.String() != strings.Repeat("a\x00\x00\x00\x00", 259)+"\x00" {
		t.Errorf("the %d outputs start with %.40q", result.Count, got.String())
	}
}
