package flowtest

import (
	"errors"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
)

const maxHosts, straggleFor = 5, 3 * time.Second

// network has a link for each direction between two hosts. Delays reorder messages.
type network struct {
	links [maxHosts][maxHosts]link
	// A message is dropped with the chance loss, and a stream breaks, which its sender notices, with the chance breakage.
	loss, breakage float64
	// A message takes up to delay, and with the chance straggling up to straggleFor.
	delay      time.Duration
	straggling float64
}

type link struct {
	// cut drops messages. stopped holds them, in held.
	cut, stopped bool
	held         []func()
}

var errUnreachable = errors.New("the host does not answer")

func (h *host) linkTo(other *host) *link { return &h.net.links[h.index][other.index] }

// reaches reports whether a ping would be answered.
func (h *host) reaches(other *host) bool {
	there, back := h.linkTo(other), other.linkTo(h)
	return h == other || !other.down && !other.frozen && !there.cut && !there.stopped && !back.cut && !back.stopped
}

// carry has another host do something after a delay, and reports false if it certainly will not.
func (h *host) carry(to *host, do func()) bool {
	l, life := h.linkTo(to), to.life
	arrive := func() {
		if to.life == life {
			to.later(50*time.Microsecond+h.upTo(h.net.delay), do)
		}
	}
	switch {
	case to == h:
		h.later(0, do)
	case to.down || l.cut:
		return false
	case l.stopped:
		l.held = append(l.held, arrive)
	default:
		arrive()
	}
	return true
}

func (l *link) mend() {
	held := l.held
	*l = link{}
	for _, arrive := range held {
		arrive()
	}
}

func (h *host) send(name string, m message.Message) { h.transmit(h.named(name), m) }

func (h *host) transmit(to *host, m message.Message) {
	if to != h && h.chance(h.net.loss) {
		h.note("a message was lost")
		return
	}
	arrive := func() { to.receive(h, m) }
	if to != h && h.chance(h.net.straggling) {
		arrive = func() { to.later(h.upTo(straggleFor), func() { to.receive(h, m) }) }
	}
	if (to == h || !h.chance(h.net.breakage)) && h.carry(to, arrive) {
		return
	}
	if _, isNotice := m.(*message.Notice); !isNotice && h.now >= h.brokenAt[to.index] {
		// One notice covers all that the stream loses until then.
		wait := 100*time.Millisecond + h.upTo(time.Second)
		h.brokenAt[to.index] = h.now + wait
		h.later(wait, func() {
			broken := &message.Notice{Topic: message.Broken, Log: message.Log{Text: to.name}}
			h.transmit(h, broken)
			if h.worker != nil && h.worker.seat != h {
				h.transmit(h.worker.seat, broken)
			}
		})
	}
}

// call runs serve on another host, and then answered on this one. A call that fails may have been served.
func (h *host) call(to *host, serve func(reply func(error)), answered func(error)) {
	life, over := to.life, false
	finish := func(err error) {
		if !over {
			over = true
			answered(err)
		}
	}
	lost := !h.carry(to, func() {}) || to != h && h.chance(h.net.breakage)
	if !lost {
		caller := h.life
		h.carry(to, func() {
			serve(func(err error) { lost = h.life != caller || !to.carry(h, func() { finish(err) }) })
		})
	}
	var watch func()
	watch = func() {
		if lost || to.life != life {
			finish(errUnreachable)
		} else if !over {
			h.later(time.Second, watch)
		}
	}
	h.later(h.upTo(time.Second), watch)
}
