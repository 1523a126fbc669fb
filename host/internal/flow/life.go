package flow

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/flow/saved"
)

// stopPatience is how long a stop waits for a delivery before it says what it waits for.
const stopPatience = 3 * time.Second

// pause is why the sources were stopped, if the input is to go on later.
type pause int

const (
	none pause = iota
	// reopening goes on at once, with sources that have other options.
	reopening
	// suspending leaves that to a later ingress.
	suspending
)

func (f *Flow) restore(c saved.Checkpoint) {
	f.saver.restore(c)
	f.ledger.restore(c)
	f.window.low = c.Next
	f.window.clock = c.Clock
	f.intake.arrived = c.Totals.Counts
	f.rejects.mark = c.Rejects
	if c.Done && !f.copied() {
		f.exit(done)
	}
}

func (f *Flow) open(e Opened) {
	last := f.saver.last
	if e.Term > 0 {
		f.setPaused(Paused{Is: e.Deployment.Paused, Index: e.Term})
		f.saver.open(e.Deployment, e.Term)
	}
	if last.Done {
		// Its standbys may not know, and may be too few.
		f.adopt(e.Deployment)
		f.enter(finishing)
		return
	}
	if last.Next > 0 && !f.intake.started {
		f.logf(slog.LevelInfo, "resuming from the checkpoint after %d records", last.Totals.Read)
		if f.Feed.Piped && e.Deployment.Stateful() {
			f.logf(slog.LevelWarn, "records that were read from a pipe after that checkpoint are missing from the stages' state")
		}
	}
	if e.Deployment.Revision > f.app.Revision && f.intake.started {
		f.logf(slog.LevelInfo, "changed to revision %d", max(1, e.Deployment.Number))
	}
	f.intake.open(e.Deployment.Inputs(), e.Inputs, last.Positions)
	f.adopt(e.Deployment)
	f.epoch.number = max(f.epoch.number, e.Term<<epochBits)
	f.enter(placing)
	f.followSources()
}

func (f *Flow) revise(now time.Time, d *deployment.Deployment) {
	if d.Revision <= f.latest().Revision {
		return
	}
	f.epoch.revision = d
	f.epoch.revisedAt = now
	f.epoch.handover = true
	if f.phase != opening {
		f.followSources()
	}
}

// latest returns the deployment that runs, or is about to.
func (f *Flow) latest() *deployment.Deployment {
	if d := f.epoch.revision; d != nil && d.Revision > f.app.Revision {
		return d
	}
	return f.app.Deployment
}

// followSources brings sources whose options have changed to a checkpoint, at which they can be opened again.
func (f *Flow) followSources() {
	switch {
	case f.intake.stopped || f.intake.openedAs(f.latest().Inputs()):
	case f.Feed.Piped:
		f.logf(slog.LevelWarn, "the sources keep their options until the host restarts, since a pipe cannot be opened again where it was")
	default:
		f.pause = reopening
		f.intake.resumes = true
		f.intake.stop()
	}
}

func (f *Flow) stop(now time.Time) {
	if f.pause == reopening {
		f.pause = none
	}
	f.stoppedAt = cmp.Or(f.stoppedAt, now)
	f.intake.stop()
}

func (f *Flow) suspend() {
	if f.pause == reopening {
		f.pause = none
	}
	if f.Durable && f.stoppedAt.IsZero() {
		f.pause = suspending
		f.intake.resumes = true
	}
	f.intake.stop()
	if !f.intake.started || f.phase == opening && f.pause == suspending {
		f.exit(halted)
	}
}

// stopWaitsFor names the sinks that hold a stop up, or returns "".
func (f *Flow) stopWaitsFor(now time.Time) string {
	w := &f.window
	if !f.intake.stopped || len(w.flights) == 0 || now.Sub(latest(f.stoppedAt, latest(w.deliveredAt, w.busyAt))) < stopPatience {
		return ""
	}
	var names []string
	for _, sink := range slices.DeleteFunc(slices.Clone(f.app.sinks), w.flights[0].ackedBy) {
		names = append(names, f.app.Describe(sink))
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("%s to take what is left of %d records", strings.Join(names, " and "), f.intake.count()+w.records)
}

// finish follows the checkpoint at which the sources ended.
func (f *Flow) finish() {
	switch {
	case f.saver.last.Done:
		f.exit(done)
	case f.pause == suspending:
		f.exit(halted)
	default:
		f.intake.reset()
		// A stop that came too late for that checkpoint applies to the new sources.
		f.intake.stopped = f.pause == none
		f.intake.cutShort = f.pause == none
		f.pause = none
		f.enter(opening)
		f.emit(Reopen{Deployment: f.latest(), Positions: f.saver.last.Positions})
	}
}

func (f *Flow) fail(err error) {
	if f.phase.over() {
		return
	}
	f.failure = err
	// A failure to start is the answer to Deploy, which is all that an embedded host has to tell.
	if f.intake.started || f.Patient {
		f.logf(slog.LevelError, "failed: %v", err)
	}
	f.exit(failed)
}

func (f *Flow) exit(final phase) {
	if f.phase.over() {
		return
	}
	f.dismiss()
	f.enter(final)
	f.intake.discard()
	f.window.discard()
	f.emit(Exit{})
}

// wait logs what holds the flow up, when that changes.
func (f *Flow) wait(reason string) {
	if reason != f.waiting && reason != "" {
		f.logf(slog.LevelWarn, "waiting for %s", reason)
	}
	f.waiting = reason
}
