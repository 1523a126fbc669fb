package flowtest

import (
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow"
)

// fault does something to a host, and returns what mends it, or nil.
type fault struct {
	name string
	// losesState says that only a durable flow outlives it.
	losesState bool
	strike     func(*host) (mend func())
}

var faults = []fault{
	{"crash", true, func(h *host) func() {
		h.crash()
		return h.restart
	}},
	{"shutdown", true, (*host).shutDown},
	{"lost disk", true, (*host).wipe},
	{"isolation", false, (*host).isolate},
	{"freeze", false, func(h *host) func() {
		h.frozen = true
		return h.thaw
	}},
	{"partition", false, (*host).partition},
	{"stopped links", false, (*host).stopLinks},
	{"loss", false, func(h *host) func() {
		h.net.loss = oneOf(h.world, 0.01, 0.1)
		h.net.breakage = oneOf(h.world, 0.01, 0.1)
		return func() {
			h.net.loss = 0
			h.net.breakage = 0
		}
	}},
	{"stragglers", false, func(h *host) func() {
		h.net.straggling = oneOf(h.world, 0.05, 0.5)
		return func() { h.net.straggling = 0 }
	}},
	{"slow disk", false, func(h *host) func() {
		h.diskDelay = h.upTo(time.Second)
		return func() { h.diskDelay = ms }
	}},
	{"full disk", false, func(h *host) func() {
		h.diskFull = true
		return func() { h.diskFull = false }
	}},
	{"drain", false, func(h *host) func() {
		h.draining = true
		return func() { h.draining = false }
	}},
	{"pause", false, (*host).pause},
	{"redeploy", false, func(h *host) func() {
		h.deploy(h.app.roots)
		return nil
	}},
}

// disturb plans faults of some kinds, at one rate, for the span. All are mended by twice that.
func (w *world) disturb() {
	kinds := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.losesState && !w.config.Durable || w.chance(0.4) })
	every := oneOf(w, 200*ms, time.Second, 3*time.Second)
	for at := w.upTo(every); at < w.span && len(kinds) > 0; at += w.upTo(2 * every) {
		f, h := oneOf(w, kinds...), oneOf(w, w.hosts...)
		atIngress := w.chance(0.3)
		lasts := w.upTo(min(w.span, oneOf(w, 50*ms, time.Second, 6*time.Second)))
		w.after(at, func() {
			if atIngress {
				h = w.named(w.latest().Ingresses[0])
			}
			w.note(f.name, h.name, lasts)
			if mend := f.strike(h); mend != nil {
				w.after(lasts, mend)
			}
		})
	}
}

// shutDown gives the ingress some time to hand over, or to reach a checkpoint.
func (h *host) shutDown() func() {
	if h.down {
		return nil
	}
	h.draining = true
	h.later(2*tendInterval, func() {
		h.stopping = true
		if in := h.own; in != nil {
			in.step(flow.Suspend{})
		}
	})
	life := h.life
	return func() {
		if h.life == life {
			h.crash()
			h.restart()
		}
	}
}

// pause holds up this host's ingress, and may shut the host down meanwhile. A later ingress is not paused.
func (h *host) pause() func() {
	in := h.own
	if in == nil || h.down {
		return nil
	}
	life := h.life
	tell := func(is bool) {
		if h.life == life {
			in.answer(0, flow.Paused{Is: is, Index: uint64(h.now + time.Hour)})
		}
	}
	tell(true)
	var restart func()
	if h.config.Durable && h.chance(0.5) {
		restart = h.shutDown()
	}
	return func() {
		h.after(ms, func() { tell(false) })
		if restart != nil {
			restart()
		}
	}
}

// partition cuts a host off from some others, in one direction or both.
func (h *host) partition() func() {
	var cut []*link
	both := h.chance(0.7)
	for _, other := range h.hosts {
		if h.chance(0.7) {
			cut = append(cut, h.linkTo(other))
			if both {
				cut = append(cut, other.linkTo(h))
			}
		}
	}
	for _, l := range cut {
		l.cut = true
	}
	return func() {
		for _, l := range cut {
			l.mend()
		}
	}
}

// stopLinks holds up links one by one, and frees them in another order.
func (h *host) stopLinks() func() {
	var stopped []*link
	for range 1 + h.IntN(2*len(h.hosts)) {
		l := oneOf(h.world, h.hosts...).linkTo(oneOf(h.world, h.hosts...))
		stopped = append(stopped, l)
		h.after(h.upTo(300*ms), func() { l.stopped = true })
	}
	return func() {
		for _, l := range stopped {
			h.after(301*ms+h.upTo(300*ms), l.mend)
		}
	}
}
