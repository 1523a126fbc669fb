package planner

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/index"
	"github.com/weir/weir/planner/internal/region"
	"github.com/weir/weir/planner/internal/watch"
)

const (
	// settleEvery is how often smoothed costs are brought up to date.
	settleEvery = 250 * time.Millisecond
	// reviewEvery is the least time between exact plans that no event asked for.
	reviewEvery = time.Second
	// After an event the rates are known only roughly, so for refineFor reviews come every refineEvery.
	refineFor, refineEvery = 2 * time.Second, 200 * time.Millisecond
	// exactPause is the wait after an exact job, in multiples of its cost, so that events cannot keep a core busy.
	exactPause = 3
	// rebuildEvery is the least time between builds of the index for the same hosts and applications.
	rebuildEvery = 10 * time.Second
	// rateDrift is how far a rate may creep from the plan's before that is an event.
	rateDrift = 0.2
	// shedDrift is how far rates or capacity may move before the kept fractions are solved again.
	shedDrift = 0.04
	// overloaded is the fraction of the rates that must fit for shedding not to start. It stops when all do.
	overloaded = 0.98
	// fitMargin is how clearly the rates must begin or cease to fit for that alone to be announced.
	fitMargin = 0.05
	// indexDrift is how far a cost or a capacity may move before the index is built again; a rate may move twice as far.
	indexDrift = 0.25
)

// BARREOptions configure NewBARRE.
type BARREOptions struct {
	// Solver makes the policy take routes and AppPlan.Keep from SolveShedding while the rates do not fit.
	Solver bool
}

// NewBARRE returns the policy that keeps the most relative headroom. It answers a
// burst from the index within the step that detects it, follows with the exact
// plan as a job, and otherwise moves records only for a clear gain.
func NewBARRE(options BARREOptions) Policy {
	return &barre{options: options, demands: map[string]*demand{}}
}

// event is a reason to plan again.
type event struct {
	cause string
	began time.Duration
	// tentative events change the plan only for a clear gain.
	tentative bool
}

type barre struct {
	options BARREOptions
	cluster
	shape   int // counts changes of hosts and applications, which outdate jobs
	demands map[string]*demand
	apps    []*demand // in the order of problem.Apps
	now     time.Duration
	step    Decision

	inForce      *Plan
	routing      region.Routing // of inForce, in the current space
	short        bool           // inForce was said not to carry the claims
	plannedShape int            // the shape that inForce was made for
	shedReach    float64        // the fraction of the claims that fitted when inForce was solved for shedding, else 0

	pending     *event // awaits an exact job
	solving     bool
	nextExact   time.Duration
	nextPrompt  time.Duration // for work on a large cluster within a step
	nextReview  time.Duration
	refineUntil time.Duration

	index       *index.Index
	indexLevels []watch.Level
	indexRates  []float64
	building    bool
	nextBuild   time.Duration // for any reason
	nextRefresh time.Duration // for drift
}

func (b *barre) Step(o Observation) Decision {
	b.now = o.Now
	b.step = Decision{}
	var reshaped, jumped string
	if o.Problem != nil {
		reshaped, jumped = b.read(o.Problem, b.now)
		b.enrol(o.Problem)
	}
	if b.problem == nil {
		return b.step
	}
	change := b.readArrivals(o.Arrivals)
	if reshaped != "" || jumped != "" || change != nil || b.now-b.settled >= settleEvery {
		reshaped = b.refresh(reshaped, jumped)
	}
	for _, job := range o.Done {
		b.finish(job)
	}
	switch {
	case reshaped != "":
		b.react(&event{cause: reshaped, began: b.now})
	case change != nil:
		b.refineUntil = b.now + refineFor
		b.react(change)
	case jumped != "":
		b.react(&event{cause: jumped, began: b.now, tentative: true})
	}
	b.startExact()
	b.startIndex()
	return b.step
}

// refresh makes the space anew and keeps the routing in force in step with it. It returns what has changed its shape.
func (b *barre) refresh(reshaped, jumped string) string {
	if reshaped != "" {
		b.settle(b.now, b.each((*demand).wish))
		b.routing = b.problem.routing(b.space, b.inForce)
	} else if b.resettle() {
		reshaped = cmp.Or(jumped, "costs changed")
	}
	if reshaped != "" {
		b.shape++
		b.index = nil
		b.nextExact = 0
		b.nextPrompt = 0
	}
	b.space.Complete(b.routing, b.each((*demand).wish))
	return reshaped
}

// resettle moves to the latest costs. It reports whether a cost or a capacity
// has reached or left zero in a way that changes which routes make sense.
func (b *barre) resettle() (radical bool) {
	old, routing := b.space, b.routing
	b.settle(b.now, b.each((*demand).wish))
	b.routing = b.space.Adopt(routing)
	if b.index != nil {
		b.index.Move(b.space)
	}
	for q, app := range b.space.Apps {
		if app.Class != old.Apps[q].Class || app.Class == region.Limited && len(b.routing[q]) < len(routing[q]) {
			return true
		}
	}
	return false
}

// enrol keeps a demand for each application.
func (b *barre) enrol(raw *Problem) {
	known := b.demands
	b.demands = make(map[string]*demand, len(raw.Apps))
	b.apps = b.apps[:0]
	for _, app := range raw.Apps {
		d, declared := known[app.Name], plausible(app.Rate)
		if d == nil || !d.reported && d.declared != declared {
			d = &demand{rate: watch.NewRate(declared)}
		}
		d.declared = declared
		b.apps = append(b.apps, d)
		b.demands[app.Name] = d
	}
}

func (b *barre) each(rate func(*demand) float64) []float64 {
	rates := make([]float64, len(b.apps))
	for q, d := range b.apps {
		rates[q] = rate(d)
	}
	return rates
}

// readArrivals returns the change that the reports show, if any.
func (b *barre) readArrivals(reports []Arrivals) *event {
	var first *event
	changed := map[*demand]bool{}
	for _, a := range reports {
		d := b.demands[a.App]
		if d == nil {
			continue
		}
		ago, flipped := d.observe(a)
		if ago == 0 && !flipped && !d.drifted(rateDrift) {
			continue
		}
		changed[d] = true
		if first == nil {
			first = &event{began: b.now - max(a.Span, time.Duration(ago*float64(time.Second)))}
		}
	}
	if first != nil {
		first.cause = b.blame(changed)
	}
	return first
}

// blame names the application whose claim has changed by the most CPU. A burst holds
// its neighbours back, and their hosts may report that before the burst's own does.
func (b *barre) blame(changed map[*demand]bool) string {
	worst, most := 0, -1.0
	for q, d := range b.apps {
		cores := math.Abs(d.claim()-d.planned) * b.problem.Apps[q].work()
		if d.held && d.claim() <= d.planned*backlogFactor*(1+heldDrift) {
			cores = 0 // It asks for no more than any source that is pushed back on.
		}
		if cores > most && (changed[d] || d.claim() > d.planned*(1+rateDrift)) {
			worst = q
			most = cores
		}
	}
	cause := b.apps[worst].describe(b.problem.Apps[worst].Name)
	delete(changed, b.apps[worst])
	if len(changed) > 0 {
		cause += fmt.Sprintf(", and %d more changed", len(changed))
	}
	return cause
}

// react answers an event within the step: from the index if there is one, else exactly
// if the problem is small, else by balancing the routes in force. An exact job follows.
func (b *barre) react(e *event) {
	if b.pending == nil || b.pending.tentative || !e.tentative {
		b.pending = e
	}
	wishes := b.each((*demand).wish)
	ray := region.Ray{Slope: wishes}
	if b.index != nil {
		b.offer(e, b.index.Lookup(wishes, ray), "index")
		return
	}
	if b.large() {
		b.reactAtScale(e, ray)
		return
	}
	job := b.newExactJob(e, inlineWork)
	job.problem = nil
	job.Run()
	if job.err != nil {
		b.offer(e, b.space.Balance(b.routing, ray, true), "balance")
		return
	}
	b.takeSpare(job)
	b.offer(e, job.point.Routing, "exact")
	if !b.mayShed() || job.reach >= 1 {
		b.pending = nil
	}
}

// reactAtScale balances for a bounded time, and not so often that steps queue up behind it.
func (b *barre) reactAtScale(e *event, ray region.Ray) {
	if e.tentative || b.now < b.nextPrompt {
		return
	}
	meter := simplex.Meter{Limit: promptWork}
	b.offer(e, b.space.Approach(b.routing, ray, &meter).Routing, "balance")
	b.nextPrompt = b.now + exactPause*workTime(meter, workPerSecond)
}

func (b *barre) mayShed() bool {
	return b.options.Solver && b.rows <= shedRows && slices.ContainsFunc(b.problem.Apps, func(a App) bool { return !a.Lossless })
}

// worthwhile is the factor by which routes must beat those in force, which reach
// so far, when nothing has clearly changed. The more room there is, the less a gain matters.
func (b *barre) worthwhile(reach float64) float64 {
	switch {
	case reach < 1.2 && b.now < b.refineUntil:
		return 1.02
	case reach < 1.2:
		return 1.06
	case reach < 4:
		return 1.1
	}
	return 1.25
}
