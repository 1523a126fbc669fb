package ingress

import (
	"time"

	"github.com/weir/weir/host/internal/connector"
)

const (
	// wakeBudget is the share of a host's CPU that the reads of a pipe may take while its flow sheds.
	wakeBudget = 0.005
	// gatherBytes is the most that a pause should leave in a pipe: well under what blocks its writer.
	gatherBytes = 8 << 10
)

// gatherer spaces the reads of a pipe while its flow sheds. Waking for every
// write could take the CPU from the records kept, which wait for a sample anyway.
type gatherer struct {
	readAt time.Time
	// paused is the pause before the read in progress, which began at resumedAt.
	paused    time.Duration
	resumedAt time.Time
}

// date counts the time that a chunk's records spent in the pipe, if they were there when the pause ended.
func (g *gatherer) date(now time.Time, chunk *connector.Chunk) {
	if g.paused > 0 && now.Sub(g.resumedAt) < g.paused/2 {
		chunk.Arrived = g.resumedAt.Add(-g.paused / 2)
	}
}

// next returns the pause after a read of so many bytes. It is at most longest, and 0 if too short to be worth it.
func (g *gatherer) next(now time.Time, bytes int, longest time.Duration) time.Duration {
	filling := float64(now.Sub(g.readAt)) * gatherBytes / float64(max(1, bytes))
	if g.readAt, g.paused = now, time.Duration(min(float64(longest), filling)); g.paused < minLinger {
		g.paused = 0
	}
	return g.paused
}

// gather pauses after a read that took cpu, if that pays.
func (in *Ingress) gather(g *gatherer, s *source, chunk *connector.Chunk, cpu time.Duration) {
	if !chunk.Piped || s.paced {
		return
	}
	var longest time.Duration
	in.mu.Lock()
	if in.shedder != nil && in.shedder.active {
		longest = min(maxSampleSpan, in.shedder.controller.Target()/10, time.Duration(float64(cpu)/(wakeBudget*in.Pool.Cores())))
	}
	in.mu.Unlock()
	time.Sleep(g.next(time.Now(), len(chunk.Records), longest))
	g.resumedAt = time.Now()
}
