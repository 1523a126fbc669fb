package flow

import (
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/abi"
)

// cutAll makes and sends the batches that are due and that the window has room for.
func (f *Flow) cutAll(now time.Time) {
	f.putBack()
	if !f.withholds() && (f.shedder == nil || !f.cutSample(now)) {
		f.cutQueued(now)
	}
	if !f.mayCut() {
		return
	}
	switch drained := f.intake.drained(); {
	case drained && f.intake.fault != nil:
		if len(f.window.flights) == 0 {
			f.fail(f.intake.fault)
		}
	case drained:
		if f.saver.stage == resting {
			f.launch(now, f.asCheckpoint(f.cut(now, nil), true))
		}
	case f.checkpointDue(now):
		f.launch(now, f.asCheckpoint(f.cut(now, nil), false))
	case f.app.stateful && !f.onHold() && f.window.idle() && f.reached(now, nextIdleBatch(f.window.cutAt, f.window.filledAt)):
		f.launch(now, f.cut(now, nil))
	}
}

func (f *Flow) cutQueued(now time.Time) {
	for f.mayCut() && !f.intake.empty() {
		if !f.windowOpen(now) {
			f.window.closedAt = now
			return
		}
		from := f.intake.live
		if !f.liveDue(now) {
			from = f.intake.bulk
		}
		if from.empty() {
			return
		}
		b := f.cut(now, from.take(f.sizer.limit()))
		if f.checkpointDue(now) {
			f.asCheckpoint(b, false)
		}
		f.launch(now, b)
	}
}

// cutSample reports whether the flow is shedding. If so it has cut what may be kept.
func (f *Flow) cutSample(now time.Time) bool {
	if !f.shedder.engage(now, f.mayCut() && f.windowOpen(now)) {
		return false
	}
	switch {
	case !f.shedder.due(now):
	case f.app.sorts:
		f.cutSorted(now)
	default:
		f.cutRandom(now)
	}
	return f.shedder.persist(now)
}

// mayCut is false while earlier batches wait to be sent, and while too many wait for a checkpoint.
func (f *Flow) mayCut() bool {
	full := f.window.retainedBytes >= retainedBytes && f.saver.stage != resting
	return f.phase == flowing && !full && f.window.unsent == 0 && len(f.router.routes) > 0
}

// liveDue reports whether live records fill a batch, or have lingered enough.
func (f *Flow) liveDue(now time.Time) bool {
	live := f.intake.live
	if live.empty() {
		return false
	}
	linger := f.sizer.linger(now, f.window.latency)
	if f.shedder != nil {
		linger = min(linger, f.shedder.target()/10)
	}
	return live.count() >= f.sizer.limit() || live.bytes() >= connector.ChunkBytes || f.reached(now, f.window.cutAt.Add(linger))
}

// nextIdleBatch falls on a round time, where windows end, and where a host's idle flows all wake together.
// After records it waits a little longer, so that a steady ten a second need none.
func nextIdleBatch(lastCut, lastRecords time.Time) time.Time {
	if lastCut.IsZero() {
		return lastCut
	}
	earliest := latest(lastCut.Add(idleInterval/2), lastRecords.Add(idleInterval+idleInterval/8))
	return earliest.Add(idleInterval - time.Duration(earliest.UnixNano())%idleInterval)
}

// cut makes the next batch. All that a replay must repeat is decided here.
func (f *Flow) cut(now time.Time, pieces []piece) *flight {
	return f.cutFor(now, pieces, f.allotment.keep)
}

// cutFor is cut with the part of its parent's output that each step gets.
func (f *Flow) cutFor(now time.Time, pieces []piece, keep []float64) *flight {
	b := newFlight(f.window.next(), pieces, &f.intake.tables)
	b.keep = keep
	b.header.Clock = f.clockAt(now)
	f.intake.tables.Doubt(f.unsure(now))
	b.table = f.intake.table(b.header.Clock)
	if f.shedder != nil && f.app.sorts {
		f.shedder.describe(b, pieces)
	}
	b.size += len(b.table)
	b.header.Seed = f.random.Uint64()
	if f.shedder != nil {
		b.header.Flags |= abi.Sampled
		b.alone = f.shedder.alone(now)
	}
	if f.Feed.Finite {
		b.header.Flags |= abi.Finite
	}
	for i := range pieces {
		f.saver.changed = f.saver.changed || pieces[i].after.Mark != nil
		f.intake.inputs[pieces[i].input].pass(&pieces[i])
	}
	f.window.cutAt = now
	if b.count() > 0 {
		f.window.filledAt = now
	}
	f.saver.note(b)
	return b
}

// clockAt returns the next batch's clock, which stands still rather than follow the machine's backwards.
func (f *Flow) clockAt(now time.Time) int64 {
	f.window.clock = max(now.UnixNano(), f.window.clock)
	if ahead := time.Duration(f.window.clock - now.UnixNano()); ahead > clockSlack && f.app.stateful {
		f.warnOnce("clock", "the clock of the source's host was set back by %v; windows by arrival time stay open until it catches up",
			ahead.Round(time.Second))
	}
	return f.window.clock
}

func (f *Flow) checkpointDue(now time.Time) bool {
	w := &f.window
	urgent := f.epoch.handover || f.asked.waiting || w.retainedBytes >= retainedBytes/2
	if !urgent && !f.Durable || f.intake.unplaced() {
		return false
	}
	return f.saver.due(now, urgent, len(w.retained), f.intake.midChunk()) && f.tidied()
}

// asCheckpoint makes the batch that was just cut a checkpoint. drained says that no input follows.
func (f *Flow) asCheckpoint(b *flight, drained bool) *flight {
	b.positions = f.intake.positions()
	f.saver.begin()
	f.asked.cut(b)
	keepsState := f.Durable || f.asked.ever || f.epoch.handover || f.pause != none
	if keepsState {
		b.handling = message.Sync
	}
	if drained && f.pause == none {
		b.header.Flags |= abi.EndOfInput
		if f.intake.cutShort {
			b.header.Flags |= abi.Stopped
		}
	}
	// What the user's keyed stages have learnt can still be read after the end, from a host's data folder.
	if keepsState && (!b.endsInput() || f.Patient && f.app.HasKeyedModule()) {
		b.handling |= message.Snapshot
	}
	if drained || f.epoch.handover {
		b.ends = endsEpoch
		if drained {
			b.ends = endsReading
		}
		f.enter(closing)
	}
	return b
}
