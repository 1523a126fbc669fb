package flow

import "log/slog"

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
