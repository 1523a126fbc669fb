package cpushare

import (
	"math"
	"time"
)

const (
	// gaugeSpan is the time over which load and contention are averaged.
	gaugeSpan = time.Second
	// benefitOfDoubt is uncontended work assumed on top of what was seen, so that
	// a host that has been idle for a while counts as free again.
	benefitOfDoubt = 50 * time.Millisecond
)

// gauge holds sums that fade over gaugeSpan.
type gauge struct {
	at        time.Time
	cpu, wall float64
	load      float64
	used      time.Duration
}

// Usage is how a pool is doing.
type Usage struct {
	// Available is the cores that the host can really get: fewer than lent when other programs compete.
	Available float64
	// Load is the cores in use, and Used all CPU charged so far.
	Load float64
	Used time.Duration
}

// Ran records that work with a turn took wall time to get cpu.
func (p *Pool) Ran(cpu, wall time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gauge.cpu += cpu.Seconds()
	p.gauge.wall += max(wall, cpu).Seconds()
}

// Usage returns the recent usage. It must be called a few times a second for the past to fade.
func (p *Pool) Usage() Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, now := &p.gauge, time.Now()
	if span := now.Sub(g.at); span > gaugeSpan/20 {
		fade := math.Exp(-float64(span) / float64(gaugeSpan))
		g.load = fade*g.load + (1-fade)*float64(p.used-g.used)/float64(span)
		g.cpu = fade * g.cpu
		g.wall = fade * g.wall
		g.used = p.used
		g.at = now
	}
	got := (g.cpu + benefitOfDoubt.Seconds()) / (g.wall + benefitOfDoubt.Seconds())
	return Usage{Available: min(p.cores, got*float64(p.slots)), Load: g.load, Used: p.used}
}
