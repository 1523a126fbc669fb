package link

import (
	"maps"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
)

const (
	// pingInterval applies to hosts that hold batches. Others are pinged every idleTicks intervals.
	pingInterval = 100 * time.Millisecond
	idleTicks    = 10
	// goneTicks unanswered pings slow the pings down again.
	goneTicks = 100
)

// Health is what is known of a host.
type Health struct {
	// Pong is its last answer. Incarnation is 0 if it has given none.
	message.Pong
	// Silence is how long pings have gone unanswered. It is counted in pings, so
	// a host that was itself frozen does not wake to find everyone silent.
	Silence time.Duration
}

type watch struct {
	mu         sync.Mutex
	pong       message.Pong
	unanswered int
	// wanted and busy count down the ticks for which someone asked.
	wanted, busy int
}

// Watch returns a host's health, and keeps it current for the next second.
// Silence is noticed sooner if the host is busy with the caller's batches.
func (l *Links) Watch(host string, busy bool) Health {
	if host == l.Self() {
		return Health{Pong: message.Pong{Incarnation: l.incarnation, Draining: l.draining.Load()}}
	}
	w := &l.peer(host).watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wanted == 0 {
		select {
		case l.watching <- struct{}{}:
		default:
		}
	}
	w.wanted = idleTicks
	if busy {
		w.busy = idleTicks
	}
	return Health{Pong: w.pong, Silence: time.Duration(max(0, w.unanswered-1)) * pingInterval}
}

// Heard records a sign of life that did not come as a pong.
func (l *Links) Heard(host string, pong message.Pong) { l.peer(host).watch.answered(pong) }

func (w *watch) answered(pong message.Pong) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pong, w.unanswered = pong, 0
}

func (w *watch) due(tick int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wanted == 0 {
		return false
	}
	eager := (w.busy > 0 || w.unanswered > 0) && w.unanswered < goneTicks
	w.wanted, w.busy = w.wanted-1, max(0, w.busy-1)
	if !eager && tick%idleTicks != 0 {
		return false
	}
	w.unanswered++
	return true
}

func (w *watch) unwanted() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.wanted == 0
}

// pingWatched sleeps while no host is watched.
func (l *Links) pingWatched() {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for tick := 0; ; tick++ {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
		}
		idle := true
		l.mu.Lock()
		peers := maps.Clone(l.peers)
		l.mu.Unlock()
		for name, p := range peers {
			if p.watch.due(tick) {
				l.Tell(name, &message.Ping{})
			}
			idle = idle && p.watch.unwanted()
		}
		if idle {
			ticker.Stop()
			select {
			case <-l.ctx.Done():
			case <-l.watching:
			}
			ticker.Reset(pingInterval)
		}
	}
}
