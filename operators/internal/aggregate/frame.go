package aggregate

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/sdk/keyed"
)

// This file is how running keeps a key's latest records.

// series is what running has of one key.
type series struct {
	// steps are the records that the frame or a lag needs, in order. The frame starts at the index from.
	steps []*step
	from  int
	// count is the number of the latest step.
	count uint64
	// bags has, by measure, the frame's values for a quantile or a count of distinct ones.
	bags  []bag
	total *total // nil if there is a frame
	// waiting has the records that event time has yet to reach.
	waiting kept.Timeline[*step]
	// latest is the time of the latest record, if timed.
	latest int64
	timed  bool
	// expiry is the one timer that counts. watched says that it is due before any record could need it.
	expiry  *expiry
	watched bool
	// unsettled says that steps have been loaded, and are in no order.
	unsettled bool
}

// step is one record of a key.
type step struct {
	kept.Part[series]
	single
	all    *running
	time   int64
	number uint64
	// block sums up the blockSize(number) steps that end with this one, if they were all in the frame when it came.
	// So a frame is made of few blocks, and the same ones whenever the key was loaded, which keeps its floats the same.
	block  tally
	record string // while it waits
}

// total sums up all the records of a key.
type total struct {
	kept.Part[series]
	tally
	all *running
}

// blockSize is the lowest bit of a number that is set.
func blockSize(number uint64) int { return int(min(number&-number, 1<<30)) }

// enter adds the step at an index to the frame, which ends just before it.
func (r *running) enter(all *series, at int) {
	s := all.steps[at]
	for r.rows > 0 && at-all.from >= r.rows || r.over > 0 && all.steps[all.from].time <= s.time-r.over {
		r.leave(all)
	}
	r.count(all, s, 1)
	size := blockSize(s.number)
	if size == 1 || size > at+1-all.from {
		return
	}
	s.block = r.newTally()
	r.addUp(s.block.holding(), all.steps[at+1-size:at])
	r.addSingle(s.block.holding(), r.combined, &s.single, s.number)
}

func (r *running) leave(all *series) {
	r.count(all, all.steps[all.from], -1)
	all.steps[all.from].block = tally{}
	all.from++
}

// count puts a step's values in the bags, or takes them out.
func (r *running) count(all *series, s *step, change int) {
	if len(r.combined) == len(r.measures) {
		return
	}
	if all.bags == nil {
		all.bags = make([]bag, len(r.measures))
	}
	for i := range r.measures {
		m := &r.measures[i]
		switch slot := s.slots(m); {
		case slot[slotShape] == 0:
		case m.function == quantileOf:
			all.bags[i].countNumber(floatOf(valueIn(slot, s.text)), change)
		case m.function == distinctOf:
			r.key = appendPlain(r.key[:0], valueIn(slot, s.text).Text)
			all.bags[i].countValue(r.key, change)
		}
	}
}

// addUp adds some steps of the frame to a holding, by as few blocks as it can.
func (r *running) addUp(to holding, steps []*step) {
	r.pieces = r.pieces[:0]
	for end := len(steps); end > 0; {
		s := steps[end-1]
		if size := blockSize(s.number); size > 1 && size <= end {
			r.pieces = append(r.pieces, piece{s, true})
			end -= size
		} else {
			r.pieces = append(r.pieces, piece{s, false})
			end--
		}
	}
	for _, p := range slices.Backward(r.pieces) {
		if p.whole {
			r.combine(to, p.block.holding(), r.combined)
		} else {
			r.addSingle(to, r.combined, &p.single, p.number)
		}
	}
}

// piece is a step or, if whole, its block.
type piece struct {
	*step
	whole bool
}

// sumUp returns the states of a frame, which are valid until the next.
func (r *running) sumUp(all *series) holding {
	r.sum.reset()
	r.addUp(r.sum.holding(), all.steps[all.from:])
	return r.sum.holding()
}

// trim forgets the steps before the frame, but keeps some in all.
func (r *running) trim(all *series, keep int) {
	for all.from > 0 && len(all.steps) > keep {
		r.Remove(all.steps[0])
		all.steps[0] = nil
		all.steps = all.steps[1:]
		all.from--
	}
	if len(all.steps) == 0 {
		all.count = 0
	}
}

// settle makes a frame of steps that were loaded.
func (r *running) settle(all *series) {
	if !all.unsettled {
		return
	}
	all.unsettled = false
	slices.SortFunc(all.steps, func(a, b *step) int { return cmp.Compare(a.number, b.number) })
	all.count = all.steps[len(all.steps)-1].number
	if !r.framed() {
		all.from = len(all.steps)
	}
	for at := all.from; at < len(all.steps); at++ {
		r.enter(all, at)
	}
	r.trim(all, r.lags)
}

// expiry is the timer that empties the frame of a key which has fallen silent, or forgets the key after ttl. It is never saved.
type expiry struct{ kept.Part[series] }

func (*expiry) AppendState(dst []byte) []byte { return dst }

// watch notes the time of one of a key's records.
func (r *running) watch(key *kept.Key[series], at int64) {
	all, ttl := &key.Value, r.Out.Keyed().TTL
	if !all.timed || at > all.latest {
		all.latest = at
		all.timed = true
	}
	if wait := min(cmp.Or(r.over, ttl), cmp.Or(ttl, r.over)); wait > 0 && !all.watched {
		all.watched = true
		all.expiry = &expiry{key.Part(0)}
		r.SetTimer(kept.After(at, wait), all.expiry)
	}
}

func (r *running) expire(e *expiry, due int64) {
	all := &e.Key.Value
	if all.expiry != e || r.keys.Find(e.Slot, []byte(e.Key.Text)) != e.Key { // another has replaced it, or its slot has been dropped
		return
	}
	r.settle(all)
	emptied, forgotten := int64(keyed.NoTimer), int64(keyed.NoTimer)
	if r.over > 0 {
		emptied = all.latest + r.over
	}
	if ttl := r.Out.Keyed().TTL; ttl > 0 {
		forgotten = kept.After(all.latest, ttl)
	}
	if next := min(emptied, forgotten); next > due {
		r.SetTimer(next, e)
		return
	}
	all.watched = false
	for all.from < len(all.steps) {
		r.leave(all)
	}
	if forgotten <= due {
		r.forget(all)
	} else {
		r.trim(all, r.lags)
	}
	switch {
	case len(all.steps) == 0 && all.waiting.Empty():
		r.keys.Delete(e.Key)
	case len(all.steps) > 0 && forgotten != keyed.NoTimer: // what a lag needs
		r.SetTimer(forgotten, e)
	}
}

func (r *running) forget(all *series) {
	r.trim(all, 0)
	if t := all.total; t != nil {
		r.discard(t.holding(), r.Ledger)
		r.Remove(t)
		all.total = nil
	}
}

// bag holds a frame's numbers in order, or how often it has each value.
type bag struct {
	sorted []float64
	counts map[string]int
}

func (b *bag) countNumber(x float64, change int) {
	at, _ := slices.BinarySearch(b.sorted, x)
	if change > 0 {
		b.sorted = slices.Insert(b.sorted, at, x)
	} else {
		b.sorted = slices.Delete(b.sorted, at, at+1)
	}
}

func (b *bag) countValue(value []byte, change int) {
	if b.counts == nil {
		b.counts = map[string]int{}
	}
	if count := b.counts[string(value)] + change; count > 0 {
		b.counts[string(value)] = count
	} else {
		delete(b.counts, string(value))
	}
}

func (b *bag) appendValue(dst []byte, v *value) []byte {
	switch {
	case v.function == distinctOf:
		return strconv.AppendInt(dst, int64(len(b.counts)), 10)
	case len(b.sorted) == 0:
		return append(dst, "null"...)
	default:
		return expr.AppendFloat(dst, rankIn(b.sorted, v.quantile))
	}
}
