package top

import (
	"cmp"
	"slices"

	"github.com/weir/weir/operators/internal/rank"
)

// size is how many rows a ranking keeps: k, and with ties all that equal the last of those.
type size struct {
	k    int
	ties bool
}

type entry struct {
	score   rank.Value
	arrival int64
	record  []byte
}

// compare puts higher rows first, and earlier ones among equals.
func compare(a, b *entry) int {
	return cmp.Or(rank.Compare(&b.score, &a.score), cmp.Compare(a.arrival, b.arrival))
}

// copyOver copies e into the buffers of old.
func (e entry) copyOver(old entry) entry {
	e.score.Text = append(old.score.Text[:0], e.score.Text...)
	e.record = append(old.record[:0], e.record...)
	return e
}

// ranking holds the best rows so far.
type ranking struct {
	best []entry // once full, a heap with the worst on top
	tied []entry // with that worst
}

func (r *ranking) admits(score *rank.Value, s size) bool {
	if len(r.best) < s.k {
		return true
	}
	gain := rank.Compare(score, &r.best[0].score)
	return gain > 0 || gain == 0 && s.ties
}

// add copies an entry that r admits.
func (r *ranking) add(e entry, s size) {
	if len(r.best) < s.k {
		r.best = append(r.best, e.copyOver(entry{}))
		for i := s.k / 2; i >= 0 && len(r.best) == s.k; i-- {
			r.sink(i)
		}
		return
	}
	worst := r.best[0]
	switch {
	case !s.ties:
		r.best[0] = e.copyOver(worst)
		r.sink(0)
	case rank.Compare(&e.score, &worst.score) == 0:
		r.tied = append(r.tied, e.copyOver(entry{}))
	default:
		r.best[0] = e.copyOver(entry{})
		r.sink(0)
		r.tied = append(r.tied, worst)
		if rank.Compare(&worst.score, &r.best[0].score) != 0 {
			r.tied = nil
		}
	}
}

// sink moves an entry down the heap to its place.
func (r *ranking) sink(at int) {
	heap := r.best
	for child := 2*at + 1; child < len(heap); child = 2*at + 1 {
		if child+1 < len(heap) && compare(&heap[child+1], &heap[child]) > 0 {
			child++
		}
		if compare(&heap[child], &heap[at]) < 0 {
			return
		}
		heap[at], heap[child] = heap[child], heap[at]
		at = child
	}
}

// sorted returns the rows, best first. r is of no use after it.
func (r *ranking) sorted() []entry {
	all := slices.Concat(r.best, r.tied)
	slices.SortFunc(all, func(a, b entry) int { return compare(&a, &b) })
	return all
}
