package worker

import (
	"errors"
	"slices"

	"github.com/weir/weir/host/internal/flow/gate"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/run/link"
)

func newGate(a Assignment, self string) *gate.Gate {
	steps := make([]gate.Step, len(a.Deployment.Steps))
	for i, step := range a.Deployment.Steps {
		steps[i].Parent = step.Parent
	}
	for _, i := range a.Steps {
		switch step := a.Deployment.Steps[i]; {
		case step.Sink != nil:
			steps[i].Kind = gate.Sink
		case step.Keyed != nil && a.Homes[i] == self:
			steps[i].Kind = gate.Keyed
		case step.Keyed != nil:
		case step.Stateful:
			steps[i].Kind = gate.Stateful
		default:
			steps[i].Kind = gate.Stateless
		}
	}
	return gate.New(gate.Config{Ingress: a.Ingress, Next: a.Next, Steps: steps})
}

// accept queues a batch. It reports false if the host has no component for it.
func (f *flow) accept(b *message.Batch) (accepted bool) {
	if !f.isPrepared() {
		return false
	}
	if failed := f.failed.Load(); failed != nil {
		f.notify(*failed)
		return true
	}
	f.update(func() gate.Effects {
		accepted = f.gate.Has(b)
		if !accepted {
			return gate.Effects{}
		}
		f.followShare(b.Seq, b.Class, b.Route[b.Step].CPUShare)
		f.account.SetPatient(f.nobodyWaitsFor(b))
		return f.gate.Accept(b)
	})
	return accepted
}

// nobodyWaitsFor reports whether a batch is of a file, and no other host has work to do on it.
func (f *flow) nobodyWaitsFor(b *message.Batch) bool {
	elsewhere := func(hop message.Hop) bool { return hop.Host != f.Ingress || hop.Shares != nil }
	return b.Class == message.Bulk && !slices.ContainsFunc(b.Route, elsewhere)
}

// update tells the gate of an event under the lock, and performs the effects outside it.
func (f *flow) update(event func() gate.Effects) {
	f.mu.Lock()
	if f.ctx.Err() != nil {
		f.mu.Unlock()
		return
	}
	effects := event()
	if f.runners < min(f.gate.Ready(), f.worker.Pool.Slots()) {
		f.runners++
		f.running.Go(f.runStages)
	}
	f.mu.Unlock()

	for _, step := range effects.Sinks {
		f.components[step].wake <- struct{}{}
	}
	for _, step := range effects.Keyed {
		f.components[step].home.bell.ring()
	}
	for _, e := range effects.Send {
		if b, ok := e.Message.(*message.Batch); !ok {
			f.worker.Links.Tell(e.To, e.Message)
		} else if errors.Is(f.worker.Links.Send(e.To, b), link.ErrFull) {
			b.Buffer.Release()
			f.notify(message.Notice{ID: b.ID, Topic: message.Full})
		}
	}
}

// followShare gives the flow the share of the CPU that its highest batch names.
func (f *flow) followShare(seq uint64, class message.Class, share float64) {
	if seq < f.sharedAt || !(share > 0) {
		return
	}
	f.sharedAt = seq
	if share != f.share || class != f.class {
		f.class = class
		f.share = share
		f.account.Claim(int(class), share)
	}
}
