package flowtest

import (
	"errors"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
)

// host is a machine. The first has the ingress.
type host struct {
	*world
	name  string
	index int
	// life is the incarnation of its process, and is raised by a crash.
	life           uint64
	down, draining bool
	// frozen holds up all that it does, in thawed.
	frozen bool
	thawed []func()
	// diskDelay is the longest that a write takes.
	diskDelay time.Duration
	diskFull  bool
	worker    *worker
	// brokenAt is when it last noticed, or will notice, that its stream to each host broke.
	brokenAt [maxHosts]time.Duration
}

var errDiskFull = errors.New("no space left on device")

func (w *world) named(name string) *host { return w.hosts[name[1]-'1'] }

// later has the present process do something, unless it dies first.
func (h *host) later(wait time.Duration, do func()) {
	life := h.life
	var run func()
	run = func() {
		switch {
		case h.life != life || h.down:
		case h.frozen:
			h.thawed = append(h.thawed, run)
		default:
			do()
		}
	}
	h.after(wait, run)
}

func (h *host) thaw() {
	h.frozen = false
	for _, run := range h.thawed {
		h.after(0, run)
	}
	h.thawed = nil
}

// crash loses the process, and some of what was not synced.
func (h *host) crash() {
	h.life++
	h.down = true
	h.draining = false
	h.worker = nil
	h.thaw()
	for _, step := range h.app.Steps {
		if step.Sink != nil && step.Hosts[0] == h.name {
			h.files[step.ID].crash(h.world)
		}
	}
	if h.index == 0 {
		h.ingress = nil
		h.disk.rejects.crash(h.world)
	}
}

func (h *host) restart() {
	if !h.down {
		return
	}
	h.down = false
	if h.index == 0 {
		h.startIngress()
	}
}

func (h *host) receive(from *host, m message.Message) {
	if _, isBatch := m.(*message.Batch); !isBatch && h.index == 0 && h.ingress != nil {
		h.ingress.receive(from.name, m)
	}
	switch m := m.(type) {
	case *message.Batch:
		if k := h.working(m.Epoch); k == nil || !k.accept(m) {
			h.send(from.name, &message.Notice{ID: m.ID, Topic: message.Unprepared, Log: message.Log{Text: h.name}})
		}
	case *message.Order:
		h.receiveOrder(from, m)
	case *message.Answer:
		h.receiveAnswer(m)
	case *message.Notice:
		if k := h.working(m.Epoch); k != nil {
			k.notice(m)
		}
	}
}

// working returns the worker of an epoch, if it runs.
func (h *host) working(epoch uint64) *worker {
	if k := h.worker; k != nil && k.Epoch == epoch && !k.ended {
		return k
	}
	return nil
}

// file is on a disk, which keeps at least what was synced.
type file[T any] struct {
	items  []T
	synced int
}

func (f *file[T]) crash(w *world) {
	f.truncate(f.synced + w.IntN(len(f.items)-f.synced+1))
}

func (f *file[T]) truncate(length int) {
	f.items = f.items[:length]
	f.synced = min(f.synced, length)
}
