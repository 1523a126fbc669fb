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
	// goneTicks without an answer slow the pings down again.
	goneTicks = 100
	// Hosts are pinged in groups of pingGroup, which take turns. So a host's pings do not grow with the
	// cluster, until busy hosts get one every idleTicks intervals, and others every longestIdleTicks.
	pingGroup, longestIdleTicks = 16, 50
)

// Health is what is known of a host.
type Health struct {
	// Pong is its last answer. Incarnation is 0 if it has given none.
	message.Pong
	// Silence is how long pings have gone unanswered. It is counted in ticks, so
	// a host that was itself frozen does not wake to find everyone silent.
	Silence time.Duration
}

type watch struct {
	group      int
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
	health, begun := l.peer(host).watch.want(busy)
	if begun {
		select {
		case l.watching <- struct{}{}:
		default:
		}
	}
	return health
}

func (w *watch) want(busy bool) (_ Health, begun bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	begun = w.wanted == 0
	w.wanted = idleTicks
	if busy {
		w.busy = idleTicks
	}
	return Health{Pong: w.pong, Silence: time.Duration(max(0, w.unanswered-1)) * pingInterval}, begun
}

// Heard records a sign of life that did not come as a pong.
func (l *Links) Heard(host string, pong message.Pong) { l.peer(host).watch.answered(pong) }

func (w *watch) answered(pong message.Pong) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pong = pong
	w.unanswered = 0
}

// pace is the ticks between two pings of a host that is busy, of one that is not, and of one that owes an answer.
type pace struct{ busy, idle, late int }

func paceFor(busy, watched int) pace {
	groups := func(hosts int) int { return 1 + max(0, hosts-1)/pingGroup }
	return pace{busy: min(groups(busy), idleTicks), idle: min(groups(watched)*idleTicks, longestIdleTicks), late: min(groups(watched), idleTicks)}
}

// due counts every tick since an unanswered ping, so that silence is measured alike at any pace.
func (w *watch) due(tick int, every pace) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wanted == 0 {
		return false
	}
	tick += w.group
	period := every.idle
	late := w.unanswered > 0 && w.unanswered < goneTicks
	if late {
		period = every.late
	} else if w.busy > 0 && w.unanswered == 0 {
		period = every.busy
	}
	w.wanted--
	w.busy = max(0, w.busy-1)
	ping := tick%period == 0
	if ping || late {
		w.unanswered++
	}
	return ping
}

// census counts the hosts that are watched, and those of them that are busy.
func census(peers map[string]*peer) (busy, watched int) {
	for _, p := range peers {
		p.watch.mu.Lock()
		busy += min(1, p.watch.busy)
		watched += min(1, p.watch.wanted)
		p.watch.mu.Unlock()
	}
	return busy, watched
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
		l.mu.Lock()
		peers := maps.Clone(l.peers)
		l.mu.Unlock()
		busy, watched := census(peers)
		for name, p := range peers {
			if p.watch.due(tick, paceFor(busy, watched)) {
				l.Tell(name, &message.Ping{})
			}
		}
		if watched == 0 {
			ticker.Stop()
			select {
			case <-l.ctx.Done():
			case <-l.watching:
			}
			ticker.Reset(pingInterval)
		}
	}
}
