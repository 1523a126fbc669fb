package gate

import (
	"cmp"
	"slices"

	"github.com/weir/weir/host/internal/flow/message"
)

// queue holds batches in order of number, then step.
type queue []*message.Batch

// put adds b. If its twin was waiting, b replaces it, since b has the newer route.
func (q *queue) put(b *message.Batch) (twin *message.Batch) {
	i, found := slices.BinarySearchFunc(*q, b, func(a, b *message.Batch) int {
		return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Step, b.Step))
	})
	if found {
		twin = (*q)[i]
		(*q)[i] = b
		return twin
	}
	*q = slices.Insert(*q, i, b)
	return nil
}

// startsBelow reports whether the first batch has a number below seq.
func (q queue) startsBelow(seq uint64) bool { return len(q) > 0 && q[0].Seq < seq }

func (q *queue) takeFirst() *message.Batch {
	b := (*q)[0]
	(*q)[0] = nil
	if len(*q) == 1 {
		*q = (*q)[:0] // keeps the memory of a queue that is mostly empty
	} else {
		*q = (*q)[1:]
	}
	return b
}

func (q *queue) takeLast() *message.Batch {
	last := len(*q) - 1
	b := (*q)[last]
	*q = slices.Delete(*q, last, last+1)
	return b
}
