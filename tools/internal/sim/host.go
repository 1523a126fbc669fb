package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/planner"
)

type task struct {
	cpu  float64
	done func()
}

// share is an application's queue on a host.
type share struct {
	tasks []task
	used  float64
}

// host is one server, behind a token bucket if it lends less than a core. It serves the application that has used it least.
type host struct {
	planner.Host
	world   *world
	shares  map[*app]*share
	waiting []*share
	level   float64 // what the application in service had used: an idle one earns no credit beyond it
	busy    bool
	// funded is when the bucket is out of debt. The further back that lies, the more it has saved.
	funded time.Duration

	outFree, inFree time.Duration
}

// run calls done once the host has spent cpu for the application.
func (h *host) run(a *app, cpu float64, done func()) {
	if cpu == 0 {
		done()
		return
	}
	s := h.shares[a]
	if s == nil {
		s = new(share)
		h.shares[a] = s
	}
	if len(s.tasks) == 0 {
		s.used = max(s.used, h.level)
		h.waiting = append(h.waiting, s)
	}
	s.tasks = append(s.tasks, task{cpu, done})
	h.serve()
}

func (h *host) serve() {
	if h.busy || len(h.waiting) == 0 {
		return
	}
	w := h.world
	if h.funded > w.now {
		h.busy = true
		w.after(h.funded-w.now, h.resume)
		return
	}
	s := slices.MinFunc(h.waiting, func(a, b *share) int { return cmp.Compare(a.used, b.used) })
	next := s.tasks[0]
	s.tasks = s.tasks[1:]
	if len(s.tasks) == 0 {
		h.waiting = slices.DeleteFunc(h.waiting, func(other *share) bool { return other == s })
	}
	h.busy = true
	h.level = s.used
	s.used += next.cpu
	cores, cpu := w.CPU[h.Name].At(w.now, h.CPU), next.cpu/cmp.Or(h.Speed, 1)
	h.funded = max(h.funded, w.now-savings(cores)) + seconds(cpu/cores)
	// What the savings do not cover runs at the rate of the allowance.
	w.after(max(seconds(cpu/max(1, cores)), h.funded-w.now-seconds(turn.Seconds()/cores)), func() {
		next.done()
		h.resume()
	})
}

func (h *host) resume() {
	h.busy = false
	h.serve()
}

// savings is how long a bucket takes to fill.
func savings(cores float64) time.Duration {
	return max(savingSpan, seconds(leastSaved.Seconds()/cores))
}

// send calls arrived once the bytes have passed this host's link out and the other's link in.
func (h *host) send(to *host, bytes float64, arrived func()) {
	w := h.world
	w.after(h.occupy(&h.outFree, bytes)+transit, func() {
		if to.Net == 0 {
			arrived()
			return
		}
		w.after(to.occupy(&to.inFree, bytes), arrived)
	})
}

// occupy queues bytes on a link and returns how long it is until they are through.
func (h *host) occupy(free *time.Duration, bytes float64) time.Duration {
	if h.Net == 0 {
		return 0
	}
	*free = max(*free, h.world.now) + seconds(bytes/h.Net)
	return *free - h.world.now
}
