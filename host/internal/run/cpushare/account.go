package cpushare

import (
	"context"
	"time"
)

// credit is the CPU that a share may catch up on after a pause. It covers the
// gaps in which a flow's next batch is still on another host.
const credit = 10 * time.Millisecond

// share is a claim in a fair queue. The one with the least virtual time goes next.
type share struct {
	weight  float64
	virtual float64
}

func (s *share) charge(cpu time.Duration) { s.virtual += cpu.Seconds() / s.weight }

// rejoin forfeits what the share left unused while it was idle.
func (s *share) rejoin(clock float64) { s.virtual = max(s.virtual, clock-credit.Seconds()/s.weight) }

type class struct {
	share
	clock float64 // virtual time among the class's accounts
}

// Account is one flow's claim on a pool.
type Account struct {
	// Starving, if it is set before any use, is called for each second that one turn is waited for.
	Starving func()

	pool    *Pool
	class   int
	patient bool
	share
}

// NewAccount returns an account of weight 1 in the first class.
func (p *Pool) NewAccount() *Account { return &Account{pool: p, share: share{weight: 1}} }

func (p *Pool) before(a, b *Account) bool {
	if a.class != b.class {
		return p.classes[a.class].virtual < p.classes[b.class].virtual
	}
	return a.virtual < b.virtual
}

func (p *Pool) advance(a *Account) {
	c := &p.classes[a.class]
	p.clock = max(p.clock, c.virtual)
	c.clock = max(c.clock, a.virtual)
}

// Claim sets the account's class and its positive weight within it.
func (a *Account) Claim(class int, weight float64) {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	// What the account is ahead or behind by stays the same amount of CPU.
	lead := (a.virtual - a.pool.classes[a.class].clock) * a.weight
	a.class = class
	a.weight = weight
	a.virtual = a.pool.classes[class].clock + lead/weight
}

// SetPatient says whether the account's turns may come seldom, in long runs.
func (a *Account) SetPatient(patient bool) {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	a.patient = patient
}

// Acquire waits for a turn, or until ctx ends. Either way Release must follow.
func (a *Account) Acquire(ctx context.Context) {
	a.pool.mu.Lock()
	a.queue(ctx)
}

// Yield pays for the turn so far and waits for the next.
func (a *Account) Yield(ctx context.Context, cpu time.Duration) {
	a.pool.mu.Lock()
	a.pay(cpu)
	a.pool.occupy(-1)
	a.queue(ctx)
}

// Release pays for the rest of a turn and ends it.
func (a *Account) Release(cpu time.Duration) {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	a.pay(cpu)
	a.pool.occupy(-1)
	a.pool.dispatch()
}

// Spend pays for work that may block and so takes no turn, such as a
// connector's. It waits only when the pool is deep in debt.
func (a *Account) Spend(ctx context.Context, cpu time.Duration) {
	a.pool.mu.Lock()
	a.pay(cpu)
	if a.pool.tokens > -a.pool.burst {
		a.pool.mu.Unlock()
		return
	}
	a.queue(ctx)
	a.Release(0)
}

func (a *Account) queue(ctx context.Context) {
	c := &a.pool.classes[a.class]
	c.rejoin(a.pool.clock)
	a.rejoin(c.clock)
	a.pool.await(ctx, a)
}

func (a *Account) pay(cpu time.Duration) {
	a.pool.debit(cpu)
	a.pool.classes[a.class].charge(cpu)
	a.charge(cpu)
}
