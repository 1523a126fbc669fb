package flow

import (
	"time"

	"github.com/weir/weir/planner"
)

// offers is what the sources have offered since the planner was last told.
type offers struct {
	// records includes a paced source's overdue ones.
	records float64
	since   time.Time
	// heldBack says that a source had to wait.
	heldBack bool
}

// arrivals returns what was offered since the last call.
func (t *intake) arrivals(now time.Time) planner.Arrivals {
	if !t.started {
		return planner.Arrivals{App: t.name}
	}
	held := t.offers.heldBack || t.any(func(in *input) bool { return in.state != ended && (!in.Live || in.state == blocked && !in.Paced) })
	from, until := t.offers.since, now
	switch {
	case held:
	case t.any(func(in *input) bool { return in.state == blocked }):
		// A paced source that waits for room tells what fell due meanwhile with its next read.
		until = t.rate.at
	default:
		from, until = countedSpan(t.offers.since, t.rate.first, t.rate.at, now)
	}
	if !until.After(from) {
		return planner.Arrivals{App: t.name}
	}
	arrivals := planner.Arrivals{App: t.name, Records: max(0, t.offers.records), Span: until.Sub(from), HeldBack: held}
	t.offers = offers{records: min(0, t.offers.records), since: until}
	return arrivals
}

// countedSpan returns the time that the arrivals since the last report stand for. It leaves out the wait for the
// first read ever, and a short silence after the latest: a reader that was stalled would show a lull and then a burst.
func countedSpan(reported, firstRead, lastRead, now time.Time) (from, until time.Time) {
	from = latest(reported, firstRead)
	if now.Sub(lastRead) < lull {
		return from, lastRead
	}
	return from, now
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// device stands for one that can hold only its latest records, as a pace with a buffer does.
type device struct {
	arrivals []arrival
	size     int
}

type arrival struct {
	at    time.Time
	count int
}

// overrun returns how many of the arriving records do not fit beside those held, in a buffer of the last span.
func (d *device) overrun(a arrival, span time.Duration, held int) int {
	d.arrivals = append(d.arrivals, a)
	d.size += a.count
	for a.at.Sub(d.arrivals[0].at) > span {
		d.size -= d.arrivals[0].count
		d.arrivals = d.arrivals[1:]
	}
	return min(a.count, max(0, held+a.count-d.size))
}
