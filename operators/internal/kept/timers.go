package kept

import (
	"bytes"
	"slices"

	"github.com/weir/weir/sdk/keyed"
)

// Timed is an item that can have a timer.
type Timed interface {
	Item
	// AppendOrder appends bytes that order the items which are due at one time.
	AppendOrder(dst []byte) []byte
}

type timer struct {
	due  int64
	item Timed
}

// timers is a queue of those that were set in order, as most are, and a heap of the rest.
// That of an item which has gone stays until it is due.
type timers struct {
	queue, heap []timer
	due         []Timed
	a, b        []byte
}

func (t *timers) len() int { return len(t.queue) + len(t.heap) }

func (t *timers) set(due int64, item Timed) {
	added := timer{due, item}
	if n := len(t.queue); n == 0 || due >= t.queue[n-1].due {
		t.queue = append(t.queue, added)
		return
	}
	t.heap = append(t.heap, added)
	at := len(t.heap) - 1
	for ; at > 0 && t.heap[(at-1)/2].due > due; at = (at - 1) / 2 {
		t.heap[at] = t.heap[(at-1)/2]
	}
	t.heap[at] = added
}

// next returns when the first is due.
func (t *timers) next() int64 {
	next := int64(keyed.NoTimer)
	if len(t.queue) > 0 {
		next = t.queue[0].due
	}
	if len(t.heap) > 0 {
		next = min(next, t.heap[0].due)
	}
	return next
}

// take removes the timers of a time, which is the next, and returns their items in order.
func (t *timers) take(due int64) []Timed {
	if len(t.due) > 1 { // Otherwise the next replaces it.
		clear(t.due)
	}
	t.due = t.due[:0]
	for len(t.queue) > 0 && t.queue[0].due == due {
		t.due = append(t.due, t.queue[0].item)
		t.queue[0].item = nil
		t.queue = t.queue[1:]
	}
	for len(t.heap) > 0 && t.heap[0].due == due {
		t.due = append(t.due, t.pop())
	}
	if len(t.due) > 1 {
		slices.SortFunc(t.due, func(a, b Timed) int {
			t.a = a.AppendOrder(t.a[:0])
			t.b = b.AppendOrder(t.b[:0])
			return bytes.Compare(t.a, t.b)
		})
	}
	return t.due
}

func (t *timers) pop() Timed {
	size := len(t.heap) - 1
	first, last := t.heap[0].item, t.heap[size]
	at := 0
	for child := 1; child < size; child = 2*at + 1 {
		if child+1 < size && t.heap[child+1].due < t.heap[child].due {
			child++
		}
		if last.due <= t.heap[child].due {
			break
		}
		t.heap[at] = t.heap[child]
		at = child
	}
	t.heap[at] = last
	t.heap[size].item = nil
	t.heap = t.heap[:size]
	return first
}

// soon returns a time by which about one in 32 is due, so that what they emit fits in one call. There must be some.
func (t *timers) soon() int64 {
	var sample [64]int64
	for i := range sample {
		if at := i * t.len() / len(sample); at < len(t.queue) {
			sample[i] = t.queue[at].due
		} else {
			sample[i] = t.heap[at-len(t.queue)].due
		}
	}
	slices.Sort(sample[:])
	return sample[len(sample)/32]
}

// After returns the time that is a length after another, or the last that a timer can have.
func After(t, length int64) int64 { return min(t, keyed.NoTimer-1-length) + length }
