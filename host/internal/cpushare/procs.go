package cpushare

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
)

// procs keeps one of Go's processors free of guests. Go cannot interrupt a guest, so
// with all of them taken, sources and QUIC wait 10 ms at each step, unseen by any controller.
var procs = newProcessors(runtime.GOMAXPROCS, os.Getenv("GOMAXPROCS") != "")

// processors raises GOMAXPROCS above the turns that run at once, in all pools of the process.
type processors struct {
	set   func(int) int
	most  int64
	turns atomic.Int64
	// enough is the most turns that need no more processors.
	enough atomic.Int64
	mu     sync.Mutex
}

// newProcessors changes nothing if the user has fixed the number.
func newProcessors(set func(int) int, fixed bool) *processors {
	now := int64(set(0))
	p := &processors{set: set, most: 2*now + 4}
	if p.enough.Store(now - 1); fixed {
		p.most = now
	}
	return p
}

func (p *processors) add(delta int) {
	turns := min(p.turns.Add(int64(delta)), p.most-1)
	if turns <= p.enough.Load() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if int64(p.set(0)) <= turns {
		p.set(int(turns + 1))
	}
	p.enough.Store(max(p.enough.Load(), turns))
}

// occupy counts turns that begin or end.
func (p *Pool) occupy(delta int) {
	p.busy += delta
	procs.add(delta)
}
