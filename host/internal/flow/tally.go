package flow

import (
	"time"

	"github.com/weir/weir/host/internal/flow/saved"
)

// tally adds up what a flow did in some time. Unlike the ledger it never goes back.
type tally struct {
	arrived saved.Counts
	// delivered counts the records of settled batches, and latency adds up their seconds.
	delivered    int64
	latency      float64
	shedAtSplits int64
	// written and rejected outlast the steps that they were counted at.
	written, rejected int64
	// heldBack is the time for which live input could not be taken.
	heldBack time.Duration
	// parts has the sources, and then each step.
	parts []partTally
}

type partTally struct {
	in, out, rejected, late int64
	cpu                     time.Duration
	// writes counts a sink's batches with records. writing and transit add up what the write and the whole batch took.
	writes           int64
	writing, transit time.Duration
}

func (t *tally) add(o *tally) {
	t.arrived.Add(o.arrived)
	t.delivered += o.delivered
	t.latency += o.latency
	t.shedAtSplits += o.shedAtSplits
	t.written += o.written
	t.rejected += o.rejected
	t.heldBack += o.heldBack
	for i, part := range o.parts {
		sum := &t.parts[i]
		sum.in += part.in
		sum.out += part.out
		sum.rejected += part.rejected
		sum.late += part.late
		sum.cpu += part.cpu
		sum.writes += part.writes
		sum.writing += part.writing
		sum.transit += part.transit
	}
}

// tallies are those of the last seconds in which anything happened, and one of all before.
type tallies struct {
	earlier tally
	seconds []secondTally
}

type secondTally struct {
	second int64
	tally
}

func (t *tallies) blank() tally { return tally{parts: make([]partTally, len(t.earlier.parts))} }

// at returns the tally of a second, which is no earlier than the last.
func (t *tallies) at(second int64) *tally {
	if n := len(t.seconds); n > 0 && t.seconds[n-1].second >= second {
		return &t.seconds[n-1].tally
	}
	for len(t.seconds) > 0 && t.seconds[0].second <= second-rejectSeconds {
		t.earlier.add(&t.seconds[0].tally)
		t.seconds = t.seconds[1:]
	}
	t.seconds = append(t.seconds, secondTally{second, t.blank()})
	return &t.seconds[len(t.seconds)-1].tally
}

// since adds up the seconds from one on.
func (t *tallies) since(second int64) tally {
	sum := t.blank()
	for i := range t.seconds {
		if t.seconds[i].second >= second {
			sum.add(&t.seconds[i].tally)
		}
	}
	return sum
}

func (t *tallies) total() tally {
	sum := t.since(0)
	sum.add(&t.earlier)
	return sum
}
