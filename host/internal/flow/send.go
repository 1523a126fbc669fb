package flow

import (
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
)

func (f *Flow) launch(now time.Time, b *flight) {
	f.rehearse(now, b)
	f.window.push(b)
	f.sendWaiting(now)
}

// sendWaiting sends the batches that have no route, lowest first. The lowest of all always goes.
func (f *Flow) sendWaiting(now time.Time) {
	w := &f.window
	for b := w.waiting(); b != nil && len(f.router.routes) > 0 && (b.seq == w.low || f.windowOpen(now)); b = w.waiting() {
		f.send(now, b)
	}
}

func (f *Flow) windowOpen(now time.Time) bool {
	by := bounds{hosts: len(f.router.hosts), span: horizon, measured: f.costs.perRecord > 0}
	if f.shedder != nil {
		by.span = min(by.span, f.shedder.target())
		by.shedding = f.shedder.active
	}
	return f.window.open(now, by)
}

func (f *Flow) send(now time.Time, b *flight) {
	b.route = f.hops(now, b)
	f.window.markSent(now, b)
	batch := message.Batch{
		ID: f.id(b.seq), Low: f.window.low, Handling: b.handling, Class: f.class(),
		Header: b.header, Route: b.route, Records: b.records, Table: b.table, Buffer: b.memory,
	}
	if f.allotment.rationed {
		batch.Handling |= message.Rationed
	}
	f.keys.address(&batch)
	for _, fork := range batch.Fork(f.app.roots) {
		f.emit(Send{To: fork.Route[fork.Step].Host, Message: fork})
	}
}

// hops writes out the next route.
func (f *Flow) hops(now time.Time, b *flight) []message.Hop {
	hosts := f.router.deal(b.count())
	hops := make([]message.Hop, len(hosts))
	for step, host := range hosts {
		hops[step] = message.Hop{Host: host, CPUShare: 1, Keep: 1, Proven: f.ledger.proven(step)}
		if f.shedder != nil {
			hops[step].CPUShare = f.allotment.give(now, host)
		}
		if b.keep != nil {
			hops[step].Keep = b.keep[step]
		}
	}
	return hops
}

func (f *Flow) id(seq uint64) message.ID {
	return message.ID{Flow: f.name, Epoch: f.epoch.number, Seq: seq}
}

func (f *Flow) class() message.Class {
	switch {
	case f.shedder != nil:
		return message.Sheddable
	case f.Live():
		return message.Lossless
	}
	return message.Bulk
}

// remind sends what no batch has carried: news of deliveries and of larger allotments.
// As the last resort against a message lost unnoticed, it has overdue batches sent again.
func (f *Flow) remind(now time.Time) {
	w := &f.window
	if len(w.flights) == 0 {
		return
	}
	if w.told != w.low {
		w.told = w.low
		for _, host := range f.epoch.crew.homeHosts() {
			f.emit(Send{To: host, Message: &message.Notice{ID: f.id(w.low), Topic: message.Progress}})
		}
	}
	if f.shedder != nil {
		for _, host := range f.allotment.outgrown(now) {
			f.emit(Send{To: host, Message: &message.Notice{ID: f.id(w.next()), Topic: message.Reshared, CPUShare: f.allotment.give(now, host)}})
		}
	}
	if patience := max(f.Timers.Resend, w.patience); now.Sub(w.movedAt) >= max(patience, 4*w.latency) {
		w.movedAt = now
		w.patience = min(longWait*f.Timers.Resend, 2*patience)
		w.recallIf(func(b *flight) bool {
			return slices.ContainsFunc(b.route, func(h message.Hop) bool { return h.Host != f.Self })
		})
	}
}

// broken handles a stream that failed between two hosts.
func (f *Flow) broken(now time.Time, from, to string) {
	lost := f.window.recallIf(func(b *flight) bool { return (from == f.Self || b.visits(from)) && (to == f.Self || b.visits(to)) })
	if lost && to != f.Self {
		f.epoch.crew.shun(now, to)
	}
}
