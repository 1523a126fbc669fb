package sandbox

import (
	"math"

	"github.com/weir/weir/sdk/abi"
)

// clockTick is how far each reading moves the monotonic clock, in nanoseconds.
// Language runtimes wait for it to move, and divide by its differences.
const clockTick = 1000

// world is all that a guest can observe besides its input. It follows from the
// batches seen, so a replay observes the same. Snapshots hold it field by field.
type world struct {
	Wall      int64 // the batch's clock
	Monotonic int64
	Draws     uint64 // blocks of random bytes given in this batch, or before the first
	MidBatch  bool
}

// enter prepares for a call. Only a batch's first call moves the clocks and
// restarts the generator, so how the batch is divided makes no difference.
func (w *world) enter(h abi.Header) {
	if !w.MidBatch {
		if w.Wall > 0 && h.Clock > w.Wall {
			w.pass(h.Clock - w.Wall)
		}
		w.Wall = h.Clock
		w.Draws = 0
	}
	w.MidBatch = h.Flags&abi.EndOfBatch == 0
}

func (w *world) pass(nanoseconds int64) {
	w.Monotonic += min(nanoseconds, math.MaxInt64-w.Monotonic)
}

func (w *world) peek(clock uint32) int64 {
	if clock == clockWall {
		return w.Wall
	}
	return w.Monotonic
}

func (w *world) now(clock uint32) int64 {
	w.pass(clockTick)
	return w.peek(clock)
}
