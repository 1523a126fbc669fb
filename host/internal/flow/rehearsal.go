package flow

import (
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/internal/cost"
	"github.com/weir/weir/sdk/abi"
)

const (
	// A flow rehearses if it takes rehearsalLoad of its host, or of a core. Any lighter is far from every limit.
	rehearsalLoad = 0.01
	// It first does so after firstRehearsal, and then as seldom as keeps that to rehearsalBudget of the flow's own CPU.
	firstRehearsal, rehearsalBudget = 500 * time.Millisecond, 0.02
	rehearsalBatches                = 8
	// A shared machine's speed swings from second to second, so about so many rehearsals count, and the first come close together.
	rehearsalsCounted = 4
)

// Rehearse is the effect that asks what copies of recent records cost in full batches.
type Rehearse struct {
	Deployment *deployment.Deployment
	Batches    []abi.Records
	// Allowed says which steps this host may run.
	Allowed []bool
}

// Rehearsed answers a [Rehearse], which took CPU. What could not be timed has no batches.
type Rehearsed struct {
	Deployment *deployment.Deployment
	Source     profiler.Sums
	Steps      []profiler.Sums
	CPU        time.Duration
}

func (Rehearse) effect() {}
func (Rehearsed) event() {}

// rehearser gathers a light flow's records into full batches, now and then.
type rehearser struct {
	next    time.Time
	running bool
	batches []abi.Records
	// open is the batch that is being filled, with count records.
	open  abi.Records
	count int
}

// rehearse is shown each batch as it is cut.
func (f *Flow) rehearse(now time.Time, b *flight) {
	r, c := &f.costs.rehearser, &f.costs
	if !f.Rehearses || r.running || c.perRecord == 0 || now.Before(r.next) || !f.Live() {
		return
	}
	full := f.fullBatch()
	if r.next.IsZero() || !c.small(full) || f.shedder != nil && f.shedder.active || f.Rate(now)*c.perRecord < rehearsalLoad*min(1, f.Cores) {
		*r = rehearser{next: now.Add(firstRehearsal)}
		return
	}
	for _, record := range b.records.All() {
		r.open = r.open.Append(uint32(r.count), record)
		r.count++
		if float64(r.count) < full && len(r.open) < cost.BatchBytes {
			continue
		}
		*r = rehearser{next: r.next, batches: append(r.batches, r.open)}
		if len(r.batches) == rehearsalBatches {
			f.emit(Rehearse{Deployment: c.d, Batches: r.batches, Allowed: f.allowedHere()})
			*r = rehearser{running: true}
			return
		}
	}
}

func (f *Flow) allowedHere() (allowed []bool) {
	self, listed := f.host(f.Self)
	for _, step := range f.app.Steps {
		allowed = append(allowed, listed && self.mayRun(step))
	}
	return allowed
}

func (f *Flow) rehearsed(now time.Time, e Rehearsed) {
	c := &f.costs
	if e.Deployment != c.d {
		return
	}
	load := max(f.Rate(now)*c.perRecord, rehearsalLoad*min(1, f.Cores))
	if size := c.source.Cost().Bytes; !c.rehearsedAt(size) {
		c.rehearsal = Rehearsed{Steps: make([]profiler.Sums, len(c.steps))}
		c.rehearsedSize = size
	}
	const fade = 1 - 1.0/rehearsalsCounted
	c.rehearsals++
	c.rehearsal.Source.Add(fade, e.Source)
	for i, sums := range e.Steps {
		c.rehearsal.Steps[i].Add(fade, sums)
	}
	wait := time.Duration(float64(e.CPU) / (rehearsalBudget * load))
	if c.rehearsals < rehearsalsCounted && e.CPU < firstRehearsal/4 {
		wait = min(wait, firstRehearsal)
	}
	c.rehearser = rehearser{next: now.Add(wait)}
}
