// Package cpushare keeps a host to the CPU it is lent and divides that among
// flows. Guests cannot be preempted, so they take turns of a few milliseconds.
package cpushare

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/procs"
)

const (
	// burstSpan is how much unused allowance is kept, so that a late wake-up costs no throughput.
	burstSpan = 50 * time.Millisecond
	// minBurst holds a few turns however little is lent.
	minBurst      = 8 * time.Millisecond
	starvingAfter = time.Second
)

// Pool is a token bucket of CPU time with a fair queue in front of it.
type Pool struct {
	cores float64
	slots int
	burst time.Duration

	mu      sync.Mutex
	tokens  time.Duration
	filled  time.Time
	busy    int
	waiting []*turn
	timer   *time.Timer
	// wakesAt is when the last nap ends.
	wakesAt time.Time
	classes []class
	clock   float64 // virtual time among the classes
	used    time.Duration
	gauge   gauge
}

type turn struct {
	account *Account
	granted chan struct{}
}

// NewPool lends cores. Busy classes divide them in proportion to classWeights.
func NewPool(cores float64, classWeights []float64) *Pool {
	p := &Pool{
		cores:  cores,
		slots:  min(int(math.Ceil(cores)), runtime.NumCPU()),
		burst:  max(minBurst, time.Duration(cores*float64(burstSpan))),
		filled: time.Now(),
	}
	for _, weight := range classWeights {
		p.classes = append(p.classes, class{share: share{weight: weight}})
	}
	p.timer = time.AfterFunc(time.Hour, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.dispatch()
	})
	p.timer.Stop()
	return p
}

// Cores returns the cores lent.
func (p *Pool) Cores() float64 { return p.cores }

// Slots returns the number of turns that may run at once.
func (p *Pool) Slots() int { return p.slots }

// Charge takes CPU that was used outside any turn, without waiting.
func (p *Pool) Charge(cpu time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.debit(cpu)
}

func (p *Pool) debit(cpu time.Duration) {
	p.refill()
	p.tokens -= cpu
	p.used += cpu
}

func (p *Pool) refill() {
	now := time.Now()
	earned := min(float64(now.Sub(p.filled))*p.cores, float64(p.burst-p.tokens))
	p.tokens, p.filled = p.tokens+time.Duration(earned), now
}

// dispatch grants turns while there are slots and tokens.
func (p *Pool) dispatch() {
	p.refill()
	for p.busy < p.slots && len(p.waiting) > 0 {
		if p.naps() {
			return
		}
		next := 0
		for i, t := range p.waiting {
			if p.before(t.account, p.waiting[next].account) {
				next = i
			}
		}
		t := p.waiting[next]
		p.waiting = slices.Delete(p.waiting, next, next+1)
		p.advance(t.account)
		p.occupy(1)
		close(t.granted)
	}
}

// rhythm has a pool in debt sleep until it can work for run, if that takes no more than nap.
// Each waking meets cold caches, which made short batches half as dear again on a fifth of a core.
type rhythm struct{ run, nap time.Duration }

// The leisurely one is for work that nobody waits for. Its nap is below burstSpan, so no allowance is lost.
var (
	prompt    = rhythm{run: 3 * time.Millisecond, nap: 12 * time.Millisecond}
	leisurely = rhythm{run: 10 * time.Millisecond, nap: 42 * time.Millisecond}
)

// naps reports whether the turns that wait must wait longer, and if so sets the timer.
func (p *Pool) naps() bool {
	hurried := slices.ContainsFunc(p.waiting, func(t *turn) bool { return !t.account.patient })
	if p.tokens >= 0 {
		return !hurried && p.filled.Before(p.wakesAt)
	}
	r := leisurely
	if hurried {
		r = prompt
	}
	nap := max(p.timeToEarn(-p.tokens), min(r.nap, p.timeToEarn(r.run-p.tokens)))
	p.wakesAt = p.filled.Add(nap)
	p.timer.Reset(nap)
	return true
}

func (p *Pool) timeToEarn(cpu time.Duration) time.Duration {
	return time.Duration(float64(cpu) / p.cores)
}

// await queues for a turn and unlocks the pool. The caller holds a turn
// afterwards even if ctx ended, so that it always has one to give back.
func (p *Pool) await(ctx context.Context, a *Account) {
	t := &turn{account: a, granted: make(chan struct{})}
	p.waiting = append(p.waiting, t)
	p.dispatch()
	p.mu.Unlock()
	if t.wait(ctx) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.waiting, t); i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
		p.occupy(1)
	}
}

// wait reports whether the turn was granted before ctx ended.
func (t *turn) wait(ctx context.Context) bool {
	for {
		var long <-chan time.Time
		select {
		case <-t.granted:
			return true
		default:
		}
		if t.account.Starving != nil {
			long = time.After(starvingAfter)
		}
		select {
		case <-t.granted:
			return true
		case <-ctx.Done():
			return false
		case <-long:
			t.account.Starving()
		}
	}
}

// occupy counts turns that begin or end.
func (p *Pool) occupy(delta int) {
	p.busy += delta
	procs.Occupy(delta)
}
