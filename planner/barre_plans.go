package planner

import (
	"math"
	"slices"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/region"
	"github.com/weir/weir/planner/internal/watch"
)

// offer puts a routing in force if the event and its gain call for that.
func (b *barre) offer(e *event, routing region.Routing, method string) {
	wishes, claims := region.Ray{Slope: b.each((*demand).wish)}, region.Ray{Slope: b.each((*demand).claim)}
	if b.shedReach > 0 {
		b.offerWhileShedding(e, routing, method, b.space.Reach(routing, claims) >= 1)
		return
	}
	routing = b.withKeysSettled(routing, wishes, claims)
	reach, current := b.space.Reach(routing, wishes), b.space.Reach(b.routing, wishes)
	if b.space.Overfull(b.routing) {
		current = 0
	}
	// It is news, even with no gain, that the routes begin or cease to carry the rates, or that shedding has ended.
	fit := b.space.Reach(b.routing, claims)
	news := !b.short && fit < 1-fitMargin || b.short && fit > 1+fitMargin || b.inForce != nil && slices.ContainsFunc(b.inForce.Apps, sheds)
	if e.tentative && !news && reach <= current*b.worthwhile(current) {
		return
	}
	if reach < current*0.995 {
		routing = b.routing
	}
	b.adopt(e, routing, method)
}

func sheds(app AppPlan) bool { return app.Keep != nil }

// offerWhileShedding ends shedding if the routing fits. Otherwise the kept fractions stay until
// the solver has answered, and so do their routes unless hosts or applications have changed.
func (b *barre) offerWhileShedding(e *event, routing region.Routing, method string, fits bool) {
	switch old := b.inForce; {
	case fits:
		b.shedReach = 0
		b.adopt(e, routing, method)
	case b.plannedShape == b.shape:
		b.notePlanned()
	default:
		b.adopt(e, routing, method)
		for q, app := range b.problem.Apps {
			i := slices.IndexFunc(old.Apps, func(was AppPlan) bool { return was.Name == app.Name })
			if i >= 0 && !app.Lossless && len(old.Apps[i].Keep) == len(app.Outputs()) {
				b.inForce.Apps[q].Keep = old.Apps[i].Keep
			}
		}
	}
}

// adopt announces a routing, with the headroom that it leaves at the rates seen.
func (b *barre) adopt(e *event, routing region.Routing, method string) {
	shown, claims := b.each((*demand).shown), b.each((*demand).claim)
	b.routing = routing
	b.short = b.space.Reach(routing, region.Ray{Slope: claims}) < 1
	plan := b.problem.withRates(shown).plan(b.space, Relative, b.space.Along(routing, region.Ray{Slope: shown}))
	b.announce(e, plan, method, b.problem.shortage(b.space, routing, claims))
}

func (b *barre) announce(e *event, plan *Plan, method, bottleneck string) {
	b.inForce = plan
	b.plannedShape = b.shape
	b.notePlanned()
	b.step.Plan = plan
	b.step.Cause = e.cause
	b.step.Method = method
	b.step.Reaction = b.now - e.began
	b.step.Bottleneck = bottleneck
}

func (b *barre) notePlanned() {
	for _, d := range b.apps {
		d.planned = d.claim()
	}
}

func (b *barre) newExactJob(e *event, work int64) *exactJob {
	job := &exactJob{
		shape: b.shape, event: e, space: b.space, known: b.routing, meter: simplex.Meter{Limit: work},
		claims: b.each((*demand).claim), wishes: b.each((*demand).wish), shedBelow: overloaded, large: b.large(),
	}
	for _, d := range b.apps {
		job.held = append(job.held, d.held)
	}
	if b.mayShed() {
		job.problem = b.problem.withRates(job.claims)
	}
	if b.shedReach > 0 {
		job.shedBelow = 1
	}
	return job
}

// startExact starts the job that follows an event, or a review when one is due.
func (b *barre) startExact() {
	if b.pending == nil && b.shedReach > 0 && slices.ContainsFunc(b.apps, func(d *demand) bool { return d.drifted(shedDrift) }) {
		b.pending = &event{cause: "rates moved in overload", began: b.now}
	}
	if b.solving || len(b.apps) == 0 || b.now < b.nextExact || (b.pending == nil || b.pending.tentative) && b.now < b.nextReview {
		return
	}
	b.step.Jobs = append(b.step.Jobs, b.newExactJob(b.pending, exactWork))
	b.solving = true
	b.pending = nil
}

// startIndex starts a build if there is no index or it has aged, and the last build has been paid for.
func (b *barre) startIndex() {
	if b.building || b.solving || b.large() || len(b.apps) == 0 || b.now < b.nextBuild {
		return
	}
	rates := b.each((*demand).wish)
	if b.index != nil && (b.now < b.nextRefresh || !b.indexAged(rates)) {
		return
	}
	b.building = true
	b.indexRates = rates
	b.indexLevels = slices.Clone(b.levels)
	b.step.Jobs = append(b.step.Jobs, &indexJob{
		shape: b.shape, space: b.space, rates: rates, known: b.routing, meter: simplex.Meter{Limit: backgroundWork},
	})
}

func (b *barre) indexAged(rates []float64) bool {
	near := func(x, y, drift float64) bool { return math.Abs(x-y) <= drift*max(x, y) }
	return !slices.EqualFunc(rates, b.indexRates, func(x, y float64) bool { return near(x, y, 2*indexDrift) }) ||
		!slices.EqualFunc(b.levels, b.indexLevels, func(x, y watch.Level) bool { return near(x.Value, y.Value, indexDrift) })
}

func (b *barre) finish(job Job) {
	switch job := job.(type) {
	case *indexJob:
		b.building = false
		b.nextBuild = b.now + workTime(job.meter, idleWork)
		b.nextRefresh = b.now + rebuildEvery
		if job.shape == b.shape && job.index != nil {
			b.index = job.index
			b.index.Move(b.space)
		}
	case *exactJob:
		wait := reviewEvery
		if b.now < b.refineUntil {
			wait = refineEvery
		}
		b.solving = false
		b.nextReview = b.now + max(wait, workTime(job.meter, idleWork))
		if job.shape == b.shape && job.point.Routing != nil {
			b.nextExact = b.now + exactPause*job.Cost()
			b.finishExact(job)
		}
	}
}

func (b *barre) finishExact(job *exactJob) {
	e := job.event
	if e == nil {
		e = &event{cause: "costs or rates drifted", began: b.now, tentative: true}
	}
	b.takeSpare(job)
	routing := b.space.Adopt(job.point.Routing)
	b.space.Complete(routing, job.wishes)
	if b.index != nil && job.event != nil {
		b.index.Join(job.wishes, region.Point{Rates: job.point.Rates, Routing: routing})
	}
	switch {
	case job.shed == nil:
		if job.reach < 1 {
			b.shedReach = 0 // the solver has failed, and old fractions must not outlive it
		}
		b.offer(e, routing, job.method())
	case b.space.Reach(routing, region.Ray{Slope: b.each((*demand).claim)}) >= 1/overloaded:
		// The overload ended while the job ran.
	case !e.tentative || math.Abs(job.reach-b.shedReach) > shedDrift*b.shedReach || carriesOtherwise(job.shed, b.inForce):
		b.routing = b.problem.routing(b.space, job.shed)
		b.shedReach = max(job.reach, MinValue)
		b.space.Complete(b.routing, job.claims)
		b.short = true
		b.announce(e, job.shed, "solver", b.problem.shortage(job.space, job.point.Routing, job.claims))
		for q, d := range b.apps {
			d.planned = job.claims[q]
		}
	}
}

// carriesOtherwise reports whether two plans clearly differ in the records that they carry. The reach can miss that:
// it scales the cost of reading with the rate, and shedding does not.
func carriesOtherwise(a, b *Plan) bool {
	var carried [2]float64
	for i, plan := range []*Plan{a, b} {
		for _, app := range plan.Apps {
			carried[i] += app.PlannedRate
		}
	}
	return math.Abs(carried[0]-carried[1]) > shedDrift*carried[1]
}

func (b *barre) takeSpare(job *exactJob) {
	for q, d := range b.apps {
		d.spare = job.spare[q]
	}
}
