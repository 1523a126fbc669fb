package order

import (
	"cmp"
	"container/heap"
	"math"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/sdk/abi"
)

// noTime stands for the time of a record that has none. It comes first, to be set aside.
const noTime = math.MinInt64

// held is a chunk, from its reading until its member's mark is past it.
type held struct {
	input string
	// records are those that have yet to be passed on. Each has a time, and each noTime a reason.
	records abi.Records
	times   []int64
	reasons []string
	place   *connector.Place
	reading provenance.Reading

	mark connector.Mark
	// covers is what lies between the mark before and this one.
	covers tallies
	// passed is what its member has yet to count as gone.
	passed tally
}

// input is the records of one file, partition or source, in their own order.
type input struct {
	member *member
	name   string
	index  int // in the queue, or -1
	chunks []*held
	count  int
	bytes  int
	// key is when its first record is due, and last the time of the one before.
	key, last int64

	ended, caughtUp, paused bool
	// heard is how long its member had been listened to when it last had records.
	heard time.Duration
}

func (in *input) push(h *held) {
	in.chunks = append(in.chunks, h)
	in.count += len(h.times)
	in.bytes += len(h.records)
	in.member.bytes += len(h.records)
	in.rekey()
}

// precedes orders the inputs of a member by name, and partitions by number.
func (in *input) precedes(other *input) bool {
	const digits = "0123456789"
	stems := strings.Compare(strings.TrimRight(in.name, digits), strings.TrimRight(other.name, digits))
	return cmp.Or(stems, len(in.name)-len(other.name), strings.Compare(in.name, other.name)) < 0
}

// record is one that leaves its input.
type record struct {
	bytes []byte
	time  int64
	// reason is why it has no time.
	reason  string
	origin  uint32
	place   *connector.Place
	reading *provenance.Reading
}

func (in *input) pop() record {
	h := in.chunks[0]
	r := record{time: h.times[0], place: h.place, reading: &h.reading}
	r.origin, r.bytes, h.records = h.records.Next()
	h.times = h.times[1:]
	_, at := h.place.At(h.place.First + int64(r.origin))
	h.passed.Records++
	h.passed.Furthest = max(h.passed.Furthest, at)
	if r.time == noTime {
		r.reason = h.reasons[0]
		h.reasons = h.reasons[1:]
	}
	in.count--
	in.bytes -= abi.RecordOverhead + len(r.bytes)
	in.member.bytes -= abi.RecordOverhead + len(r.bytes)
	if len(h.times) == 0 {
		h.records = nil
		in.chunks[0] = nil
		in.chunks = in.chunks[1:]
	}
	if in.count > 0 {
		in.rekey()
	}
	return r
}

func (in *input) rekey() {
	first := in.chunks[0].times
	in.key = first[0]
	next := int64(noTime)
	if len(first) > 1 {
		next = first[1]
	} else if len(in.chunks) > 1 {
		next = in.chunks[1].times[0]
	}
	if next != noTime && next+int64(strayJump) < in.key {
		in.key = next
	}
}

// queue is a heap of the inputs that have records, with the one whose turn it is first.
type queue []*input

func (q queue) Len() int { return len(q) }

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index = i
	q[j].index = j
}

func (q *queue) Push(x any) {
	in := x.(*input)
	in.index = len(*q)
	*q = append(*q, in)
}

// place puts an input where it now belongs, which is nowhere if it has no records.
func (q *queue) place(in *input) {
	switch {
	case in.count == 0 && in.index >= 0:
		heap.Remove(q, in.index)
	case in.count > 0 && in.index >= 0:
		heap.Fix(q, in.index)
	case in.count > 0:
		heap.Push(q, in)
	}
}

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	last.index = -1
	return last
}

func (q queue) Less(i, j int) bool {
	a, b := q[i], q[j]
	switch {
	case a.key != b.key:
		return a.key < b.key
	case a.member != b.member:
		return a.member.rank < b.member.rank
	default:
		return a.precedes(b)
	}
}
