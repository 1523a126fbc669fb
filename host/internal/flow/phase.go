package flow

import (
	"fmt"
	"slices"
)

// phase is where a flow is in its life. [Flow.Check] holds each to its invariants.
type phase int

const (
	// opening waits for the checkpoint, the catalog and the sources. Nothing is read or held.
	opening phase = iota
	// placing looks for homes, once the standbys have what they must. There is no epoch and no new checkpoint under way,
	// and the window starts at the last checkpoint with nothing sent.
	placing
	// preparing waits until every step has a host and the marks at which files start are stored.
	// There is an epoch, and the window still starts at the last checkpoint with nothing sent.
	preparing
	// flowing cuts and sends. If the flow is durable it holds every batch since the last checkpoint.
	flowing
	// closing is flowing after the epoch's last batch, a checkpoint, was cut.
	closing
	// rewinding follows an epoch that was given up. It waits for a checkpoint that is being stored.
	rewinding
	// finishing has stored the checkpoint at which its sources ended, holds no batch, and waits for that to count and the sources to be told.
	finishing
	// done, failed and halted are final, and hold nothing. A halted flow goes on from its checkpoint in a later ingress.
	done
	failed
	halted
)

var phaseNames = [...]string{"opening", "placing", "preparing", "flowing", "closing", "rewinding", "finishing", "done", "failed", "halted"}

// successors lists where each phase may lead, besides failed and halted.
var successors = [...][]phase{
	opening:   {placing, finishing, done},
	placing:   {preparing},
	preparing: {flowing, closing, rewinding},
	flowing:   {closing, rewinding},
	closing:   {placing, rewinding, finishing},
	rewinding: {placing, finishing},
	finishing: {done, opening},
}

func (p phase) String() string { return phaseNames[p] }

func (p phase) sending() bool { return p == flowing || p == closing }

func (p phase) over() bool { return p >= done }

func (f *Flow) enter(next phase) {
	if f.phase.over() || next != failed && next != halted && !slices.Contains(successors[f.phase], next) {
		panic(fmt.Sprintf("flow: %v cannot follow %v", next, f.phase))
	}
	f.phase = next
}

// Check returns the first invariant that does not hold, or nil. It is for tests, between steps.
func (f *Flow) Check() error {
	p, w, s := f.phase, &f.window, &f.saver
	unstarted := p == placing || p == preparing
	for _, invariant := range []struct {
		applies, holds bool
		what           string
	}{
		{true, (f.epoch.crew != nil) == (p == preparing || p.sending()), "hosts are engaged just while there is an epoch"},
		{p == opening || p >= finishing, len(w.flights) == 0, "no batch is in flight"},
		{p == placing, s.stage == resting || s.next.Next == s.last.Next, "no new checkpoint is under way"},
		{p.sending(), !s.vital, "every standby has the marks at which files start"},
		{unstarted, w.low == s.last.Next && w.unsent == len(w.flights), "the window starts at the checkpoint, with nothing sent"},
		{p.sending() && f.Durable, w.low-uint64(len(w.retained)) == s.last.Next, "every batch since the checkpoint is held"},
		{p.sending(), !s.stale, "the disk has the marks at which the epoch began"},
		{p == closing, s.stage != resting, "a checkpoint is under way"},
		{!p.over() && p != opening, f.accounted(), "every record that was read is held or counted, once"},
		{!p.over(), p == opening || p == finishing || !f.deadline.IsZero() || f.epoch.surveying, "the flow will be woken"},
	} {
		if invariant.applies && !invariant.holds {
			return fmt.Errorf("while %v it does not hold that %s", p, invariant.what)
		}
	}
	return nil
}

func (f *Flow) accounted() bool {
	counts := f.ledger.totals.Counts
	for _, b := range f.window.flights {
		counts.Add(b.counts)
	}
	for _, in := range f.intake.inputs {
		for _, p := range in.pieces {
			counts.Add(p.counts)
		}
	}
	return counts == f.intake.arrived
}
