package main

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

type entry struct {
	score   float64
	exact   field.Value // settles scores that round to the same float
	arrival int64
	record  []byte
}

// compare puts higher rows first, and earlier ones among equals.
func compare(a, b entry) int {
	if a.score != b.score {
		return cmp.Compare(b.score, a.score)
	}
	return cmp.Or(order.Compare(b.exact, a.exact), cmp.Compare(a.arrival, b.arrival))
}

// ranking holds the best rows so far. Once full it is a heap, with the worst on top.
type ranking []entry

// offer copies e if it is among the best k.
func (r *ranking) offer(e entry, k int) {
	if len(*r) < k {
		if *r = append(*r, e.copyOver(entry{})); len(*r) == k {
			heap.Init(r)
		}
		return
	}
	if worst := &(*r)[0]; e.score >= worst.score && compare(e, *worst) < 0 {
		*worst = e.copyOver(*worst)
		heap.Fix(r, 0)
	}
}

// copyOver copies e into the buffers of old.
func (e entry) copyOver(old entry) entry {
	return entry{e.score, append(old.exact[:0], e.exact...), e.arrival, append(old.record[:0], e.record...)}
}

func (r *ranking) emit(out *sdk.Output) {
	slices.SortFunc(*r, compare)
	for _, e := range *r {
		out.Emit(e.record)
	}
}

func (r *ranking) Len() int           { return len(*r) }
func (r *ranking) Less(i, j int) bool { return compare((*r)[i], (*r)[j]) > 0 }
func (r *ranking) Swap(i, j int)      { (*r)[i], (*r)[j] = (*r)[j], (*r)[i] }
func (r *ranking) Push(e any)         { *r = append(*r, e.(entry)) }

func (r *ranking) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}
