package flowtest

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/saved"
)

// This file does what package supervisor does about copies and moves. The decisions are the real ones.

const tendInterval = 100 * ms

// drawCustody decides whether the ingress may move, where to, and from which revision on.
func (w *world) drawCustody() {
	w.moves = w.config.Durable && len(w.hosts) >= 3 && w.chance(0.8)
	w.listedAt = oneOf[uint64](w, 0, 0, 0, 2)
	if w.moves && w.chance(0.4) {
		w.sourceHosts = w.someHosts(oneOf(w, 2, 3))
	}
}

func (w *world) someHosts(n int) (names []string) {
	for _, i := range w.Perm(len(w.hosts))[:n] {
		names = append(names, w.hosts[i].name)
	}
	return names
}

// tend follows the catalog, and moves the ingress to or from this host when that is due.
func (h *host) tend() {
	h.later(tendInterval, h.tend)
	if h.inQuorum() && (!h.moves || h.chance(0.6)) {
		h.learn(len(h.history) - 1)
	}
	for i, other := range h.hosts {
		h.unheard[i] += tendInterval
		if h.reaches(other) {
			h.unheard[i] = 0
		}
	}
	self := flow.Host{Name: h.name}
	self.Draining = h.draining
	switch d, in := h.known(), h.own; {
	case h.moving:
	case in == nil && h.hasCopy() && flow.Succeeds(d, self, h.unheard[h.named(d.Ingresses[0]).index], h.config.Timers):
		h.moving = true
		h.pass(d, h.name, func(err error) {
			h.moving = false
			if err == nil {
				h.noteTakeover(h.named(d.Ingresses[0]))
			}
		})
	case in == nil:
	case in.deposed && !h.stopping:
		h.startIngress()
	case d.Moves() && (h.draining || !d.MayEnter(h.name)):
		h.handOver(in)
	}
}

func (h *host) noteTakeover(from *host) {
	h.note("a standby took over")
	if from.own != nil && !from.own.exited {
		h.note("an ingress was replaced while it ran")
	}
}

func (h *host) hasCopy() bool { return h.store.checkpoint.Stamp.Host != "" }

func (h *host) successor(d *deployment.Deployment) string {
	var hosts []flow.Host
	for i, other := range h.hosts {
		seen := flow.Host{Name: other.name, Alive: true, Silence: h.unheard[i]}
		seen.Draining = other.draining
		hosts = append(hosts, seen)
	}
	return flow.Successor(d, hosts, h.config.Timers)
}

func (h *host) handOver(in *ingress) {
	to := h.successor(h.known())
	if to == "" || !h.named(to).hasCopy() || !h.inQuorum() {
		return
	}
	h.moving = true
	in.answer(0, flow.Suspend{})
	deadline := h.now + oneOf(h.world, 300*ms, 5*time.Second)
	var await func()
	await = func() {
		if !in.exited && h.now < deadline {
			h.later(5*ms, await)
			return
		}
		in.close()
		in.deposed = true
		if h.own != in {
			h.moving = false
			return
		}
		h.pass(h.known(), to, func(err error) {
			h.moving = false
			if err == nil {
				h.note("an ingress handed over")
			}
		})
	}
	await()
}

// cede follows the loss of the checkpoint.
func (in *ingress) cede(d *deployment.Deployment) {
	if len(d.Custody.Standbys) == 0 {
		in.failf("%s has lost the checkpoint, and the catalog names no standby", in.name)
		return
	}
	in.note("an ingress without its checkpoint gave way")
	in.pass(d, cmp.Or(in.successor(d), d.Custody.Standbys[0]), func(error) {
		in.close()
		in.deposed = true
	})
}

// unlessDeposed gives the core the answer to an effect that ended in err.
func (in *ingress) unlessDeposed(err error, answer flow.Event) {
	if errors.Is(err, deployment.ErrDeposed) && !in.exited {
		in.note("an ingress learnt that it was deposed")
		in.deposed = true
		answer = flow.Closed{}
	}
	in.step(answer)
}

func (in *ingress) appoint(e flow.Appoint) {
	in.propose(func(d *deployment.Deployment, _ uint64) error { return d.Appoint(e.Custody) }, func(err error) {
		in.unlessDeposed(err, flow.Appointed{Err: err})
	})
}

func (in *ingress) copy(e flow.Copy) {
	to, c := in.named(e.Host), e.Checkpoint
	in.call(to, func(reply func(error)) {
		to.later(in.upTo(to.diskDelay)+in.upTo(in.gatherTime/10), func() {
			if to.inQuorum() && uint64(to.applied) < c.Stamp.Term {
				to.learn(int(c.Stamp.Term))
			}
			err := to.keep(c, in.disk)
			to.later(in.upTo(to.diskDelay), func() { reply(err) })
		})
	}, func(err error) { in.unlessDeposed(err, flow.Copied{Host: e.Host, Err: err}) })
}

// keep stores a copy, whose chunks come from the ingress's disk. A write that fails may have reached this one.
func (h *host) keep(c saved.Checkpoint, from *ingressDisk) (err error) {
	if err := flow.Accepts(h.known(), h.name, h.store.checkpoint.Stamp, c.Stamp); err != nil {
		return err
	}
	if h.own != nil {
		return deployment.ErrDeposed
	}
	var chunks []saved.Chunk
	for _, step := range h.app.Steps {
		chunks = append(chunks, c.Steps[step.ID].Snapshot...)
	}
	for _, chunk := range chunks {
		if !slices.Contains(from.chunks, chunk) && !slices.Contains(h.store.chunks, chunk) {
			return errors.New("the ingress no longer has that chunk")
		}
	}
	if h.diskFull {
		err = errDiskFull
	}
	if err == nil || h.chance(0.3) {
		h.store.checkpoint = c
		h.store.chunks = chunks
	}
	return err
}

// checkCopies holds the hosts that the catalog names to its promise: that the application could go on from any of their copies.
func (w *world) checkCopies(flaw string, usable func(saved.Checkpoint) bool) {
	d := w.latest()
	for _, name := range append([]string{d.Ingresses[0]}, d.Custody.Standbys...) {
		if h := w.named(name); h.hasCopy() && !usable(h.store.checkpoint) {
			w.failf("the catalog names %s, whose copy %+v %s", name, h.store.checkpoint.Stamp, flaw)
		}
	}
}

func (w *world) checkTold() {
	w.checkCopies("is older than what the outside was told", func(c saved.Checkpoint) bool { return c.Next >= w.told })
}

// wipe loses a host with its data folder, unless that could be the last copy.
func (h *host) wipe() func() {
	d := h.latest()
	members := append([]string{d.Ingresses[0]}, d.Custody.Standbys...)
	spared := slices.ContainsFunc(members, func(name string) bool { return name != h.name && h.named(name).hasCopy() })
	settled := h.undecided == 0 && !slices.ContainsFunc(h.hosts, func(other *host) bool { return other.moving })
	h.crash()
	if !settled || !spared || !d.Moves() {
		return h.restart
	}
	if d.Ingresses[0] == h.name {
		h.note("an ingress lost its disk")
	}
	h.store = &ingressDisk{}
	h.joined = len(h.history) - 1
	h.applied = h.joined
	h.followSeat()
	return h.restart
}

// isolate cuts a host off from all others, while it runs and still reaches its sources and files.
func (h *host) isolate() func() {
	for _, other := range h.hosts {
		h.linkTo(other).cut = true
		other.linkTo(h).cut = true
	}
	return func() {
		for _, other := range h.hosts {
			h.linkTo(other).mend()
			other.linkTo(h).mend()
		}
	}
}
