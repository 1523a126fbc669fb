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
	Random    uint64
	MidBatch  bool
}

// enter prepares for a call. Only a batch's first call moves the clocks and
// seeds the generator, so how the batch is divided makes no difference.
func (w *world) enter(h abi.Header) {
	if !w.MidBatch {
		if w.Wall > 0 && h.Clock > w.Wall {
			w.pass(h.Clock - w.Wall)
		}
		w.Wall, w.Random = h.Clock, h.Seed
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

// fill draws from SplitMix64, whose whole state is one word.
func (w *world) fill(b []byte) {
	for len(b) > 0 {
		w.Random += 0x9e3779b97f4a7c15
		z := w.Random
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		var word [8]byte
		le.PutUint64(word[:], z^z>>31)
		b = b[copy(b, word[:]):]
	}
}
