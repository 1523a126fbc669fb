package aggregate

import "math"

const (
	// maxOverlap is the most windows that a record may be in. It fits overlapBits.
	maxOverlap  = 10_000
	overlapBits = 14
	// never is before any time, and any window.
	never = math.MinInt64
)

// windowing numbers windows: the i-th covers [i×slide, i×slide + size), in
// nanoseconds since the epoch. With a size of 0, window 0 is the whole input.
type windowing struct{ size, slide, lateness int64 }

func floorDiv(a, b int64) int64 {
	q := a / b
	return q + (a-q*b)>>63
}

// first is the earliest window that ends after t.
func (w windowing) first(t int64) int64 { return floorDiv(t-w.size, w.slide) + 1 }

// last is the latest window that holds t.
func (w windowing) last(t int64) int64 { return floorDiv(t, w.slide) }

// firstOpen is the earliest window still open when the latest time seen is latest.
func (w windowing) firstOpen(latest int64) int64 {
	if latest == never {
		return never
	}
	return w.first(latest - w.lateness)
}

// pane is a stretch of time [from, to) that lies in the same windows throughout.
type pane struct {
	from, to int64
	span     span
	// closedAt is the latest time seen at which its first window closes.
	closedAt int64
}

func (w windowing) paneOf(t int64) pane {
	first, last := w.first(t), w.last(t)
	firstEnd := first*w.slide + w.size
	return pane{
		from: max(last*w.slide, firstEnd-w.slide), to: min(last*w.slide+w.slide, firstEnd),
		span: span{first: first, last: last}, closedAt: min(firstEnd, math.MaxInt64-w.lateness) + w.lateness,
	}
}

// span is the windows that the records of a cell belong to.
type span struct {
	first, last int64
	// late is set if they missed an earlier window, and are already counted for it.
	late bool
}

func (s span) pack() int64 {
	tag := (s.last<<overlapBits | (s.last - s.first)) << 1
	if s.late {
		tag++
	}
	return tag
}

func unpack(tag int64) span {
	last := tag >> (overlapBits + 1)
	return span{first: last - tag>>1&(1<<overlapBits-1), last: last, late: tag&1 != 0}
}
