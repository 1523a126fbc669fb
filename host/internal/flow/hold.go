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

// Pausing reports whether the flow is paused, but still has records on their way.
func (f *Flow) Pausing() bool { return f.onHold() && f.window.records > 0 }
