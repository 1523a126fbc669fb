package flow

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/sdk/abi"
)

func (f *Flow) acknowledge(now time.Time, ack *message.Ack) {
	b := f.window.find(ack.Seq)
	if ack.Epoch != f.epoch.number || b == nil || !slices.Contains(f.app.sinks, ack.Step) || b.ackedBy(ack.Step) {
		return
	}
	b.acks = append(b.acks, ack)
	f.window.unstall(ack.Step, ack.Seq)
	if len(f.window.stalls) > 0 && f.window.lead.flights > 0 {
		// No batch may be delivered for long, and their size depends on a measurement.
		f.costs.deliver(now, b.count(), b.trail(len(f.app.Steps)))
	}
}

// settle counts the batches that every sink has, in order, each once its rejected records are written.
func (f *Flow) settle(now time.Time) {
	w := &f.window
	w.extendLead(f.app.sinks)
	for len(w.flights) > 0 && len(w.flights[0].acks) == len(f.app.sinks) {
		b := w.flights[0]
		trail := b.trail(len(f.app.Steps))
		if !f.rejects.written(now, b, trail) {
			return
		}
		if err := f.keys.checkSize(&f.app, trail); err != nil {
			f.fail(err)
			return
		}
		if err := f.ledger.count(now, b, trail, f.rejects.mark.Path); err != nil {
			f.fail(err)
			return
		}
		f.costs.deliver(now, b.count(), trail)
		f.ageCosts(now)
		f.vitals.deliver(now, b, trail, &f.app)
		moved := f.keys.hear(b.seq, trail)
		if moved {
			f.reroute()
		}
		if f.shedder != nil {
			f.shedder.observe(now, b)
		}
		w.pop(now, f.Durable)
		if b.positions != nil {
			f.storeAfter(b, trail)
		} else if slices.ContainsFunc(trail, func(v message.Visit) bool { return v.Out > 0 && f.app.Steps[v.Step].Sink != nil }) {
			f.saver.changed = true
		}
	}
}

func (f *Flow) rejectsWritten(now time.Time, e RejectsWritten) {
	if f.epoch.crew == nil || e.Epoch != f.epoch.number {
		return
	}
	obstacle := f.rejects.obstacle(now)
	f.rejects.answered(now, e)
	switch {
	case e.Err != nil && (!f.Patient || f.phase == preparing):
		f.fail(fmt.Errorf("setting records aside: %w; name another file with `rejected`", e.Err))
	case f.phase == preparing:
		f.saver.noteRejects(e.Mark)
		f.epoch.surveySoon()
	case obstacle != f.rejects.obstacle(now):
		f.epoch.surveySoon()
	}
}

// storeAfter stores the checkpoint that a delivered batch completes.
func (f *Flow) storeAfter(b *flight, trail []message.Visit) {
	c := saved.Checkpoint{
		Generation: f.app.Generation, Next: b.seq + 1, Clock: b.header.Clock,
		Done: b.endsInput(), Stopped: b.header.Flags&abi.Stopped != 0, Positions: b.positions, Rejects: f.rejects.mark, Files: f.saver.last.Files,
	}
	f.ledger.save(&c)
	f.keys.save(&c, f.saver.last)
	gather := Gather{ID: f.id(b.seq)}
	for _, visit := range trail {
		if len(visit.Mark) > 0 || visit.Snapshot {
			step := c.Steps[f.app.ids[visit.Step]]
			step.Home = visit.Host
			step.Mark = visit.Mark
			c.Steps[f.app.ids[visit.Step]] = step
		}
		if visit.Snapshot {
			gather.Snapshots = append(gather.Snapshots, Snapshot{Step: visit.Step, Host: visit.Host})
		}
	}
	f.saver.store(c, gather, b.ends)
}

// copiesChanged follows an answer that may have made a checkpoint count.
func (f *Flow) copiesChanged() {
	f.saver.commit()
	if !f.phase.sending() {
		f.epoch.surveySoon()
	}
}

func (f *Flow) stored(now time.Time, e Stored) {
	ends := f.saver.ends
	if !f.saver.stored(now, e) {
		return
	}
	f.window.release(f.saver.last.Next)
	switch {
	case ends == endsReading:
		f.dismiss()
		f.enter(finishing)
	case ends == endsEpoch && f.phase == closing:
		f.dismiss()
		f.enter(placing)
	case !f.phase.sending():
		f.epoch.surveySoon()
	}
}
