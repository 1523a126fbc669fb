package flowtest

import (
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/flow"
)

// catalog is a model of the log, round the real changes of [deployment.Custody]. A host that
// reaches most others can add to it. Each host knows a part of it, and may forget some in a crash.
type catalog struct {
	// history has the application after each entry. An entry's index is its position.
	history []*deployment.Deployment
	// undecided counts the requests that may yet be applied.
	undecided int
	// seats has the host of each term.
	seats map[uint64]*host
}

var errNoQuorum = errors.New("no quorum")

func (w *world) latest() *deployment.Deployment { return w.history[len(w.history)-1] }

// known returns the application as this host's catalog has it.
func (h *host) known() *deployment.Deployment { return h.history[h.applied] }

func (w *world) enter(d *deployment.Deployment) {
	w.history = append(w.history, d)
	w.checkTold()
	w.followSeat()
}

func (w *world) followSeat() {
	seat := w.named(w.latest().Ingresses[0])
	w.ingress = seat.own
	w.disk = seat.store
}

// enrol puts the latest revision in the catalog, with the hosts that its sources and sinks may use.
func (w *world) enrol() {
	d := w.app.Deployment
	for i := range d.Sources {
		d.Sources[i].Hosts = w.sourceHosts
		if !w.moves || d.Revision < w.listedAt {
			d.Sources[i].Hosts = nil
			d.Sources[i].Stays = "is a file of its host"
		}
	}
	for _, i := range d.Sinks() {
		w.placeSink(&d.Steps[i])
	}
	if len(w.history) > 0 {
		d.KeepCustody(w.latest())
		d.Stored = w.latest().Stored
	}
	w.enter(d)
}

func (h *host) inQuorum() bool {
	reached := slices.DeleteFunc(slices.Clone(h.hosts), func(other *host) bool { return !h.reaches(other) })
	return !h.moves || !h.down && len(reached) > len(h.hosts)/2
}

// propose has a change applied, perhaps long after it has answered with an error, or after this host has died.
func (h *host) propose(change func(d *deployment.Deployment, index uint64) error, answer func(error)) {
	life, answered := h.life, false
	reply := func(wait time.Duration, err error, index int) {
		if h.life != life {
			return
		}
		h.later(wait, func() {
			if !answered {
				answered = true
				h.learn(index)
				answer(err)
			}
		})
	}
	wait := h.upTo(5 * h.net.delay)
	if quorum := h.inQuorum(); !quorum || h.moves && h.chance(h.net.straggling/2) {
		reply(h.upTo(time.Second), errNoQuorum, 0)
		if !quorum && h.chance(0.8) {
			return
		}
		h.note("the catalog took a request late")
		wait = h.upTo(straggleFor)
	}
	h.undecided++
	h.after(wait, func() {
		h.undecided--
		d := *h.latest()
		err := change(&d, uint64(len(h.history)))
		if err == nil {
			h.enter(&d)
		}
		reply(h.upTo(h.net.delay), err, len(h.history)-1)
	})
}

// learn applies the log up to an index, and starts, changes or closes the ingress as package supervisor does.
func (h *host) learn(index int) {
	h.applied = max(h.applied, index)
	d, in := h.known(), h.own
	if k := h.worker; k != nil && h.outdated(k.Epoch) {
		k.ended = true
	}
	switch seated := d.Ingresses[0] == h.name; {
	case in != nil && !seated:
		in.close()
		h.own = nil
		h.followSeat()
	case in == nil && seated && !h.stopping:
		h.startIngress()
	case in != nil && in.revision < d.Revision:
		in.revision = d.Revision
		in.answer(h.upTo(100*ms), flow.Revised{Deployment: d})
	}
}

func (h *host) outdated(epoch uint64) bool {
	return uint64(h.applied) >= flow.TermOf(epoch) && h.known().Ingresses[0] != h.seats[flow.TermOf(epoch)].name
}

// confirm begins a term, or tries until the ingress is closed.
func (in *ingress) confirm(begun func(d *deployment.Deployment, term uint64)) {
	var term uint64
	in.propose(func(d *deployment.Deployment, index uint64) error {
		if d.Ingresses[0] != in.name {
			return deployment.ErrDeposed
		}
		term = index
		in.seats[term] = in.host
		d.Begin(term)
		return nil
	}, func(err error) {
		switch {
		case in.exited:
		case err == nil:
			begun(in.known(), term)
		default:
			in.later(200*ms, func() { in.confirm(begun) })
		}
	})
}

// pass gives the seat to a host, unless the term that seen shows is over.
func (h *host) pass(seen *deployment.Deployment, to string, answer func(error)) {
	h.propose(func(d *deployment.Deployment, index uint64) error { return d.Pass(seen.Custody.Term, to, index) }, answer)
}
