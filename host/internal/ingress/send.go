package ingress

import (
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/run/link"
)

func (in *Ingress) launch(now time.Time, f *flight) {
	in.window.push(f)
	in.sendWaiting(now)
}

// sendWaiting sends the batches that have no route, lowest first. The lowest of all always goes.
func (in *Ingress) sendWaiting(now time.Time) {
	w := &in.window
	for i := 0; i < len(w.flights) && w.unsent > 0 && len(in.router.routes) > 0; i++ {
		if f := w.flights[i]; f.route == nil {
			if i > 0 && !in.windowOpen(now) {
				return
			}
			in.send(now, f)
		}
	}
}

func (in *Ingress) send(now time.Time, f *flight) {
	w := &in.window
	if len(w.flights) == 1 {
		w.movedAt = now
	}
	if f.attempts++; f.attempts == 2 {
		w.resent++
	}
	f.route, f.sentAt, w.told = in.route(f), now, w.low
	w.sent(f)
	batch := message.Batch{
		ID: message.ID{Flow: in.flow, Epoch: in.number, Seq: f.seq}, Low: w.low,
		Handling: f.marks, Class: in.class(), Header: f.header, Route: f.route, Records: f.records, Buffer: f.memory,
	}
	if in.router.rationed {
		batch.Handling |= message.Rationed
	}
	for _, fork := range batch.Fork(in.roots) {
		if err := in.Links.Send(fork.Route[fork.Step].Host, fork); errors.Is(err, link.ErrFull) {
			w.refused(f.seq)
		} else if err != nil {
			in.fail(err)
		}
	}
}

func (in *Ingress) class() message.Class {
	switch {
	case in.shedder != nil:
		return message.Sheddable
	case in.sources.live():
		return message.Lossless
	}
	return message.Bulk
}

func (in *Ingress) acknowledge(ack *message.Ack) {
	f := in.window.find(ack.Seq)
	if ack.Epoch != in.number || f == nil || !slices.Contains(in.sinks, ack.Step) {
		return
	}
	if !slices.ContainsFunc(f.acks, func(a *message.Ack) bool { return a.Step == ack.Step }) {
		f.acks = append(f.acks, ack)
	}
}

// deliver settles the batches that every sink has, in order.
func (in *Ingress) deliver(now time.Time) {
	for w := &in.window; !in.exit && len(w.flights) > 0 && len(w.flights[0].acks) == len(in.sinks); {
		f := w.flights[0]
		trail := in.trailOf(f)
		if !in.setAside(f, trail) {
			return
		}
		in.count(now, f, trail)
		if in.shedder != nil {
			in.observe(now, f)
		}
		w.pop(now, in.Checkpoint != "")
		if f.positions != nil && !in.exit {
			in.commit(f, trail)
		}
	}
}

// trailOf joins the trails of all sinks, in the order of the steps.
func (in *Ingress) trailOf(f *flight) (trail []message.Visit) {
	for _, ack := range f.acks {
		trail = append(trail, ack.Trail.Visits()...)
	}
	trail = slices.DeleteFunc(trail, func(v message.Visit) bool { return v.Step >= len(in.d.Steps) })
	slices.SortStableFunc(trail, func(a, b message.Visit) int { return a.Step - b.Step })
	return trail
}

// chase is the last resort against a message lost unnoticed. It also tells the
// homes what is delivered, when no batch has carried the news.
func (in *Ingress) chase(now time.Time) {
	w := &in.window
	if !in.flowing {
		return
	}
	if w.told != w.low && len(w.flights) > 0 {
		w.told = w.low
		for _, host := range in.homeHosts() {
			in.Links.Tell(host, &message.Notice{ID: message.ID{Flow: in.flow, Epoch: in.number, Seq: w.low}, Topic: message.Progress})
		}
	}
	if len(w.flights) == 0 || now.Sub(w.movedAt) < max(minPatience, w.patience, 4*w.latency) {
		return
	}
	w.movedAt, w.patience = now, min(maxPatience, 2*max(minPatience, w.patience))
	for _, f := range w.flights {
		if slices.ContainsFunc(f.route, func(h message.Hop) bool { return h.Host != in.Links.Self() }) {
			w.recall(f)
		}
	}
}
