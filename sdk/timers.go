package sdk

import "github.com/weir/weir/sdk/keyed"

// timers finds the entry with the earliest wake, and then key, in the slots that are held. Each slot
// has a heap, and their tops play a tournament, so that a slot joins or leaves at once whatever its size.
type timers[S any] struct {
	heaps [keyed.Slots][]*entry[S]
	// winners[1] is the first of all, and winners[i] that of 2i and 2i+1. The slots are its second half.
	winners [2 * keyed.Slots]*entry[S]
	held    keyed.SlotSet
	// next is the wake of the first.
	next int64
}

func (t *timers[S]) first() *entry[S] { return t.winners[1] }

func (t *timers[S]) hold(slots keyed.SlotSet) {
	if slots == t.held {
		return
	}
	t.held = slots
	for slot := range keyed.Slots {
		t.replay(uint8(slot))
	}
}

func (t *timers[S]) drop(slot uint8) {
	t.heaps[slot] = nil
	t.replay(slot)
}

// set changes an entry's wake.
func (t *timers[S]) set(e *entry[S], wake int64) {
	if wake == e.wake {
		return
	}
	heap, at := t.heaps[e.slot], int(e.timerAt)
	if e.wake == keyed.NoTimer {
		at = len(heap)
		heap = append(heap, e)
	}
	wasTop := at == 0
	e.wake = wake
	moved := e
	if wake == keyed.NoTimer {
		last := len(heap) - 1
		moved = heap[last]
		heap[last] = nil
		heap = heap[:last]
	}
	t.heaps[e.slot] = heap
	if at < len(heap) {
		at = sift(heap, at, moved)
	}
	if wasTop || at == 0 {
		t.replay(e.slot)
	}
}

// sift puts e into a heap that has a hole, and returns where.
func sift[S any](heap []*entry[S], hole int, e *entry[S]) int {
	for {
		next := 2*hole + 1
		if next+1 < len(heap) && heap[next+1].before(heap[next]) {
			next++
		}
		if parent := (hole - 1) / 2; hole > 0 && e.before(heap[parent]) {
			next = parent
		} else if next >= len(heap) || !heap[next].before(e) {
			break
		}
		heap[hole] = heap[next]
		heap[hole].timerAt = int32(hole)
		hole = next
	}
	heap[hole] = e
	e.timerAt = int32(hole)
	return hole
}

// replay brings the tournament up to date with a slot.
func (t *timers[S]) replay(slot uint8) {
	var winner *entry[S]
	if len(t.heaps[slot]) > 0 && t.held.Has(slot) {
		winner = t.heaps[slot][0]
	}
	for i := keyed.Slots + int(slot); i > 0; i /= 2 {
		t.winners[i] = winner
		if other := t.winners[i^1]; other != nil && (winner == nil || other.before(winner)) {
			winner = other
		}
	}
	t.next = keyed.NoTimer
	if winner != nil {
		t.next = winner.wake
	}
}

func (e *entry[S]) before(other *entry[S]) bool {
	return e.wake < other.wake || e.wake == other.wake && e.key < other.key
}
