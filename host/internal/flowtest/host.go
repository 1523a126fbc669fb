package flowtest

import (
	"errors"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
)

// host is a machine. The first has the ingress at the start.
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
	// own is its ingress, if it runs one, and store its data folder.
	own   *ingress
	store *ingressDisk
	// applied is how far its catalog is. A crash may set that back, but not before joined.
	applied, joined int
	// stopping says that it starts no ingress, and moving that it is taking or passing the seat.
	stopping, moving bool
	// unheard is how long each host has not answered its pings.
	unheard [maxHosts]time.Duration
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
		if step.Sink != nil && h.outputs[step.ID].writer == h {
			h.files[step.ID].crash(h.world)
		}
	}
	h.own = nil
	h.stopping = false
	h.moving = false
	h.unheard = [maxHosts]time.Duration{}
	h.applied = max(h.joined, h.applied-h.IntN(4))
	h.store.rejects.crash(h.world)
	h.followSeat()
}

func (h *host) restart() {
	if !h.down {
		return
	}
	h.down = false
	h.learn(h.applied)
	h.tend()
}

func (h *host) receive(from *host, m message.Message) {
	if _, isBatch := m.(*message.Batch); !isBatch && h.own != nil {
		h.own.receive(from.name, m)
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
