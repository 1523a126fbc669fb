// Package procs keeps one of Go's processors free of guests. Go cannot interrupt a guest, so
// with all of them taken, sources and QUIC wait 10 ms at each step, unseen by any controller.
//
// GOMAXPROCS belongs to the program, so nothing happens unless that calls Adapt.
package procs

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
)

var process *processors

// Adapt lets GOMAXPROCS grow, unless the environment sets it. It must be called before any host starts.
func Adapt() {
	if os.Getenv("GOMAXPROCS") == "" {
		process = newProcessors(runtime.GOMAXPROCS)
	}
}

// Occupy counts guests' turns that begin or end, in all hosts of the process.
func Occupy(delta int) {
	if process != nil {
		process.add(delta)
	}
}

// processors raises GOMAXPROCS above the turns that run at once.
type processors struct {
	set   func(int) int
	most  int64
	turns atomic.Int64
	// enough is the most turns that need no more processors.
	enough atomic.Int64
	mu     sync.Mutex
}

func newProcessors(set func(int) int) *processors {
	now := int64(set(0))
	p := &processors{set: set, most: 2*now + 4}
	p.enough.Store(now - 1)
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
