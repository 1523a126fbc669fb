package aggregate

import (
	"math/bits"
	"slices"

	"github.com/axiomhq/hyperloglog"

	"github.com/weir/weir/operators/internal/estimate"
	"github.com/weir/weir/operators/internal/exact"
)

// window is one open window. It is small, since millions may be open.
type window struct {
	number   int64
	groups   int
	index    []entry // a hash table, never full
	longKeys texts
	boxes
}

// boxes has what does not fit in the words of some groups.
type boxes struct{ more *details }

// details is what only some queries and data need. A row refers to an element by one more than its index.
type details struct {
	spellings map[group]spelt
	overflows map[stateID]*exact.Sum // what did not fit in a sum's words
	texts     [][]byte
	quantiles []*quantiles
	sketches  []*hyperloglog.Sketch
	sets      []*distinct

	// loss is what was shed and might have been in the window, from the instance's batch lossSince on, if that is known.
	loss      estimate.Loss
	lossSince uint64
}

// spelt is how a group's key was first written, if not plainly.
type spelt struct {
	key string
	csv bool
}

// stateID names one measure of one group.
type stateID int64

func stateOf(id group, m *measure) stateID { return stateID(id)<<32 | stateID(m.state) }

func (b *boxes) details() *details {
	if b.more == nil {
		b.more = new(details)
	}
	return b.more
}

const (
	recentWindows = 1 << 8
	// maxHint bounds the room that a new window gets because the last one had many groups.
	maxHint = 256
)

// openWindows holds them by number.
type openWindows struct {
	byNumber map[int64]*window
	recent   [recentWindows]*window // by the low bits of their numbers
	heap     []int64                // of their numbers, least first
	spare    []*window
	newest   *window
}

// get returns an open window, opening it if need be.
func (o *openWindows) get(number int64) *window {
	if w := o.recent[number&(recentWindows-1)]; w != nil && w.number == number {
		return w
	}
	return o.lookUp(number)
}

func (o *openWindows) lookUp(number int64) *window {
	w := o.byNumber[number]
	if w == nil {
		w = o.blank()
		w.number = number
		o.byNumber[number] = w
		o.newest = w
		o.heap = append(o.heap, number)
		for at := len(o.heap) - 1; at > 0 && o.heap[(at-1)/2] > number; at = (at - 1) / 2 {
			o.heap[at], o.heap[(at-1)/2] = o.heap[(at-1)/2], number
		}
	}
	o.recent[number&(recentWindows-1)] = w
	return w
}

func (o *openWindows) blank() *window {
	if last := len(o.spare) - 1; last >= 0 {
		w := o.spare[last]
		o.spare = o.spare[:last]
		return w
	}
	hint := 1
	if o.newest != nil {
		hint = min(max(o.newest.groups, 1), maxHint)
	}
	return &window{index: make([]entry, 1<<bits.Len(uint(hint*4/3)))}
}

// ahead yields the open windows in order, and leaves them open.
func (o *openWindows) ahead(yield func(*window) bool) {
	slices.Sort(o.heap) // which leaves it a heap
	for _, number := range o.heap {
		if !yield(o.byNumber[number]) {
			return
		}
	}
}

// takeOldest removes and returns the open window with the least number.
func (o *openWindows) takeOldest() *window {
	number, last := o.heap[0], o.heap[len(o.heap)-1]
	o.heap = o.heap[:len(o.heap)-1]
	at := 0
	for child := 1; child < len(o.heap); child = 2*at + 1 {
		if child+1 < len(o.heap) && o.heap[child+1] < o.heap[child] {
			child++
		}
		if last < o.heap[child] {
			break
		}
		o.heap[at] = o.heap[child]
		at = child
	}
	if len(o.heap) > 0 {
		o.heap[at] = last
	}
	w := o.byNumber[number]
	delete(o.byNumber, number)
	if recent := &o.recent[number&(recentWindows-1)]; *recent == w {
		*recent = nil
	}
	return w
}

// recycle keeps a closed window's memory for another, unless it had far too much.
func (o *openWindows) recycle(w *window) {
	if len(w.index) > 16*w.groups+4*maxHint {
		return
	}
	clear(w.index)
	w.longKeys.reset()
	w.groups = 0
	w.more = nil
	o.spare = append(o.spare, w)
}
