package top

import (
	"cmp"
	"slices"

	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/rank"
)

// size is how many rows a ranking keeps: k, and with ties all that equal the last of those.
type size struct {
	k    int
	ties bool
}

// entry is a row.
type entry struct {
	kept.Part[ranking]
	score  rank.Value
	record []byte
}

// set copies a row and the text of its score, into one piece of memory.
func (e *entry) set(score *rank.Value, record []byte) {
	size := len(record) + len(score.Text)
	if size > cap(e.record) {
		e.record = slices.Grow([]byte(nil), size)
	}
	e.record = append(e.record[:0], record...)
	e.score.Digits = score.Digits
	e.score.Form = score.Form
	e.score.Text = e.record[len(record):size]
	if len(score.Text) > 0 {
		copy(e.score.Text, score.Text)
	}
}

// compare puts higher rows first, and earlier ones among equals.
func compare(a, b *entry) int {
	if order := rank.Compare(&b.score, &a.score); order != 0 {
		return order
	}
	return cmp.Compare(a.Ordinal, b.Ordinal)
}

// ranking holds the best rows so far.
type ranking struct {
	// first is the ordinal of its first row, which may have been beaten since.
	first uint64
	best  []*entry // once full, a heap with the worst on top
	tied  []*entry // with that worst
	// These spare a ranking of one row two allocations.
	opener entry
	room   [1]*entry
}

func (r *ranking) admits(score *rank.Value, s size) bool {
	if len(r.best) < s.k {
		return true
	}
	gain := rank.Compare(score, &r.best[0].score)
	return gain > 0 || gain == 0 && s.ties
}

// add takes an entry that r admits, and appends those that it pushes out to beaten.
func (r *ranking) add(e *entry, s size, beaten []*entry) []*entry {
	if r.best == nil {
		r.best = r.room[:0]
	}
	if len(r.best) < s.k {
		if len(r.best) == cap(r.best) {
			r.best = slices.Grow(r.best, min(s.k-len(r.best), max(len(r.best), 7)))
		}
		r.best = append(r.best, e)
		for i := s.k / 2; i >= 0 && len(r.best) == s.k; i-- {
			r.sink(i)
		}
		return beaten
	}
	worst := r.best[0]
	if s.ties && rank.Compare(&e.score, &worst.score) == 0 {
		r.tied = append(r.tied, e)
		return beaten
	}
	r.best[0] = e
	r.sink(0)
	if s.ties && rank.Compare(&worst.score, &r.best[0].score) == 0 {
		r.tied = append(r.tied, worst)
		return beaten
	}
	beaten = append(beaten, worst)
	if r.tied != nil {
		beaten = append(beaten, r.tied...)
		r.tied = nil
	}
	return beaten
}

// sink moves an entry down the heap to its place.
func (r *ranking) sink(at int) {
	heap := r.best
	for child := 2*at + 1; child < len(heap); child = 2*at + 1 {
		if child+1 < len(heap) && compare(heap[child+1], heap[child]) > 0 {
			child++
		}
		if compare(heap[child], heap[at]) < 0 {
			return
		}
		heap[at], heap[child] = heap[child], heap[at]
		at = child
	}
}

// sorted returns the rows, best first. r is of no use after it.
func (r *ranking) sorted() []*entry {
	if len(r.best)+len(r.tied) > 1 {
		r.best = append(r.best, r.tied...)
		slices.SortFunc(r.best, compare)
	}
	return r.best
}

// release lets go of the rows, since another ranking may be using the opener, which keeps this one's memory.
func (r *ranking) release() {
	r.best = nil
	r.tied = nil
	r.room[0] = nil
}
