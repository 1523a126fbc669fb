package flow

import (
	"testing"

	"github.com/weir/weir/host/internal/flow/message"
)

// fill sends batches of so many bytes while the window is open. The sinks that are given acknowledge each.
func fill(w *window, by bounds, bytes int, acking ...int) int {
	for w.open(zero, by) {
		b := &flight{seq: w.next(), size: flightBytes + bytes, route: []message.Hop{}}
		w.push(b)
		w.markSent(zero, b)
		for _, sink := range acking {
			b.acks = append(b.acks, &message.Ack{Step: sink})
		}
		w.extendLead([]int{0, 1})
	}
	return len(w.flights)
}

// Batches of one record would otherwise fill the window, and their hops the hosts, before the first is measured.
func TestFewBatchesLeaveUntilACostIsKnown(t *testing.T) {
	var w window
	if sent := fill(&w, bounds{hosts: 3}, 0); sent != batchesPerHost {
		t.Errorf("unmeasured, %d batches left", sent)
	}
	if sent := fill(&w, bounds{hosts: 3, measured: true}, 0); sent != 4*batchesPerHost {
		t.Errorf("measured, %d batches left", sent)
	}
}

func TestOnlyAStalledBranchIsLedAndOnlySoFar(t *testing.T) {
	const bytes, usual = 64 << 10, 2 * batchesPerHost
	var w window
	by := bounds{hosts: 1, measured: true}
	if sent := fill(&w, by, bytes, 0); sent != usual {
		t.Errorf("beside a slow branch %d batches left", sent)
	}
	w.stall(stall{sink: 1, seq: 0})
	w.extendLead([]int{0, 1})
	if sent := fill(&w, by, bytes, 0); sent != leadBytes/bytes+usual {
		t.Errorf("beside a stalled branch %d batches left", sent)
	}
}

func TestARefusalNarrowsTheWindow(t *testing.T) {
	var w window
	by := bounds{hosts: 1, measured: true}
	fill(&w, by, 0)
	w.refused(6)
	if w.open(zero, by) || w.waiting().seq != 6 {
		t.Errorf("after a refusal the window is open, or %+v is next", w.waiting())
	}
	for range 6 {
		w.pop(zero, false)
	}
	if !w.open(zero, by) {
		t.Error("the window stays closed after deliveries")
	}
}
