package flow

import (
	"log/slog"
	"time"
)

// backlogNoticed is how long sources get to notice what came while they were not read.
const backlogNoticed = 3 * time.Second

// Paused says whether the flow is to leave its input alone, as of an index of the catalog.
type Paused struct {
	Is    bool
	Index uint64
}

func (Paused) event() {}

func (f *Flow) setPaused(e Paused) {
	switch {
	case e.Index < f.paused.Index:
		return
	case e.Is == f.paused.Is:
	case e.Is:
		f.logf(slog.LevelInfo, "paused")
	default:
		f.logf(slog.LevelInfo, "resumed")
	}
	f.paused = e
}

// changePaused leaves a resumption to the next ingress once this one is being suspended, since it may have put records back.
func (f *Flow) changePaused(now time.Time, e Paused) {
	if f.paused.Is && f.pause == suspending {
		return
	}
	if f.paused.Is {
		f.backAt = now
	}
	f.setPaused(e)
}

// unsure reports whether an input that seems caught up may have a backlog. Taking it for silent would make that late.
func (f *Flow) unsure(now time.Time) bool {
	return f.paused.Is || now.Before(f.backAt.Add(backlogNoticed))
}

// onHold reports whether nothing is to be read. Checkpoints and changes go on, and sources that were stopped are drained.
func (f *Flow) onHold() bool { return f.paused.Is && !f.intake.stopped }

// withholds reports whether what was read stays in its queue. A chunk that no position describes is finished first.
func (f *Flow) withholds() bool { return f.onHold() && !f.intake.unplaced() }

// putBack forgets what a paused flow has queued, if it is being suspended and its sources will give that again.
func (f *Flow) putBack() {
	if !f.paused.Is || f.pause != suspending || f.Feed.Piped || !f.intake.replayable() || f.intake.unplaced() || f.intake.empty() {
		return
	}
	for _, in := range f.intake.inputs {
		in.complete = in.complete && len(in.pieces) == 0
		in.midChunk = false
	}
	f.intake.discard()
	f.intake.arrived = f.ledger.totals.Counts
	for _, b := range f.window.flights {
		f.intake.arrived.Add(b.counts)
	}
}

// Pausing reports whether the flow is paused, but still has records on their way.
func (f *Flow) Pausing() bool { return f.onHold() && f.window.records > 0 }
