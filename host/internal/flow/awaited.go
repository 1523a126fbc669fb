package flow

import (
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/status"
)

// A built-in with windows by event time and its stamper log these notes in the first batch of each second, at debug level. Times are in nanoseconds.
const (
	// noteDue has the end of its next window.
	noteDue = "window due: %d"
	// noteTime has how far all inputs have come, how far the furthest has, the lateness, and the ID of the slowest.
	noteTime = "event time: %d %d %d %d"
)

// awaited is the window that a stage is to close next.
type awaited struct {
	due, reached, furthest, lateness int64
	slowest                          uint64
	heard                            time.Time
	// heldSince is when some input passed it while another had not, or zero.
	heldSince time.Time
}

// note takes a line of a built-in's log, and reports whether it was a note.
func (a *awaited) note(line message.Log) bool {
	if line.Level != slog.LevelDebug {
		return false
	}
	var due int64
	if _, err := fmt.Sscanf(line.Text, noteDue, &due); err == nil {
		a.due = min(a.due, due) // Each host of a keyed stage has windows of its own.
		return true
	}
	_, err := fmt.Sscanf(line.Text, noteTime, &a.reached, &a.furthest, &a.lateness, &a.slowest)
	return err == nil
}

// IsNote reports whether a line that a built-in logged is such a note, and so not for users.
func IsNote(line message.Log) bool { return new(awaited).note(line) }

func (v *vitals) readNotes(now time.Time, trail []message.Visit, a *app) {
	for _, visit := range trail {
		if len(visit.Logs) == 0 || !a.Steps[visit.Step].Builtin {
			continue
		}
		next := &awaited{due: math.MaxInt64, reached: math.MinInt64, furthest: math.MinInt64, heard: now}
		for _, line := range visit.Logs {
			next.note(line)
		}
		if next.due == math.MaxInt64 {
			continue
		}
		next.due += min(next.lateness, math.MaxInt64-max(0, next.due))
		if next.furthest >= next.due {
			next.heldSince = now
			if last := v.windows[visit.Step]; last != nil && last.due == next.due && !last.heldSince.IsZero() {
				next.heldSince = last.heldSince
			}
		}
		v.windows[visit.Step] = next
	}
}

// awaitedAt returns the window that a step is to close next, or nil, and since when only its slowest input has held it open.
func (f *Flow) awaitedAt(now time.Time, step int) (_ *status.Window, heldSince time.Time) {
	a := f.vitals.windows[step]
	if a == nil || now.Sub(a.heard) > newsLasts {
		return nil, heldSince
	}
	w := &status.Window{Due: time.Unix(0, a.due).UTC()}
	if a.reached > math.MinInt64 {
		w.Reached = time.Unix(0, a.reached).UTC()
	}
	source, name, spoke, found := f.intake.tables.Find(a.slowest)
	if !found {
		return w, heldSince
	}
	w.Input = f.intake.inputs[source].Name
	if name != "" && name != w.Input {
		w.Input = name + " of " + w.Input
	}
	w.Silent = time.Duration(f.window.clock - spoke).Seconds()
	return w, a.heldSince
}
