package planner

import (
	"math"
	"slices"

	"github.com/weir/weir/planner/internal/region"
	"github.com/weir/weir/planner/internal/simplex"
	"github.com/weir/weir/planner/internal/watch"
)

// offer puts a routing in force if the event and its gain call for that.
func (b *barre) offer(e *event, routing region.Routing, method string) {
	ray := region.Ray{Slope: b.each((*demand).wish)}
	claims := b.each((*demand).claim)
	reach, current := b.space.Reach(routing, ray), b.space.Reach(b.routing, ray)
	if b.shedReach > 0 && b.space.Reach(routing, region.Ray{Slope: claims}) < 1 {
		b.holdShedding(e, routing, method)
		return
	}
	// Routes that stay are still announced when they begin or cease to carry the rates.
	better := reach > current*worthwhile(current)
	fit := b.space.Reach(b.routing, region.Ray{Slope: claims})
	news := b.shedReach > 0 || b.bottleneck == "" && fit < 0.95 || b.inForce != nil && b.inForce.Headroom < 0 && b.bottleneck != "" && fit > 1.05 && !b.anyStuck()
	if e.tentative && !better && !news {
		return
	}
	if reach < current*0.995 && b.shedReach == 0 {
		routing = b.routing
	}
	b.routing, b.shedReach = routing, 0
	shown := b.each((*demand).shown)
	plan := b.problem.withRates(shown).plan(b.space, Relative, b.space.Along(routing, region.Ray{Slope: shown}))
	b.announce(e, plan, method, b.problem.shortage(b.space, routing, claims))
}

func (b *barre) anyStuck() bool {
	return slices.ContainsFunc(b.space.Apps, func(a region.App) bool { return a.Class == region.Stuck })
}

// holdShedding keeps the kept fractions and their routes until the solver has answered
// the event. Only if hosts or applications have changed does it bridge the gap with new routes.
func (b *barre) holdShedding(e *event, routing region.Routing, method string) {
	if b.plannedShape == b.shape {
		b.notePlanned()
		return
	}
	old, reach := b.inForce, b.shedReach
	b.shedReach = 0
	b.offer(&event{cause: e.cause, began: e.began}, routing, method)
	for q := range b.inForce.Apps {
		app := &b.inForce.Apps[q]
		for _, was := range old.Apps {
			if was.Name == app.Name && !b.problem.Apps[q].Lossless && len(was.Keep) == outputCount(&b.problem.Apps[q]) {
				app.Keep = was.Keep
			}
		}
	}
	b.shedReach = reach
}

func outputCount(app *App) int {
	parents := map[int]bool{Ingress: true}
	for _, stage := range app.Stages {
		parents[stage.Parent] = true
	}
	return len(app.Stages) - (len(parents) - 1)
}

func (b *barre) announce(e *event, plan *Plan, method, bottleneck string) {
	b.inForce, b.bottleneck, b.plannedShape = plan, bottleneck, b.shape
	b.notePlanned()
	b.step.Plan, b.step.Cause, b.step.Method = plan, e.cause, method
	b.step.Reaction, b.step.Bottleneck = b.now-e.began, bottleneck
}

func (b *barre) notePlanned() {
	for _, d := range b.apps {
		d.planned = d.claim()
	}
}

func (b *barre) newExactJob(e *event, work int64) *exactJob {
	job := &exactJob{
		shape: b.shape, event: e, space: b.space, known: b.routing, meter: simplex.Meter{Limit: work},
		claims: b.each((*demand).claim), wishes: b.each((*demand).wish), shedBelow: overloaded,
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
	if b.solving || len(b.apps) == 0 || (b.pending == nil || b.pending.tentative) && b.now < b.nextReview {
		return
	}
	b.step.Jobs = append(b.step.Jobs, b.newExactJob(b.pending, exactWork))
	b.solving, b.pending = true, nil
}

// startIndex starts a build if there is no index or it has aged, and the last build has been paid for.
func (b *barre) startIndex() {
	if b.building || b.solving || len(b.apps) == 0 || b.now < b.nextBuild {
		return
	}
	rates := b.each((*demand).wish)
	if b.index != nil && (b.now < b.nextRefresh || !b.indexAged(rates)) {
		return
	}
	b.building, b.indexRates, b.indexLevels = true, rates, slices.Clone(b.levels)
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
		b.building, b.nextBuild, b.nextRefresh = false, b.now+workTime(job.meter, idleWork), b.now+rebuildEvery
		if job.shape == b.shape && job.index != nil {
			b.index = job.index
			b.index.Move(b.space)
		}
	case *exactJob:
		b.solving, b.nextReview = false, b.now+max(reviewEvery, workTime(job.meter, idleWork))
		if job.shape == b.shape && job.point.Routing != nil {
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
		b.offer(e, routing, "exact")
	case b.space.Reach(routing, region.Ray{Slope: b.each((*demand).claim)}) >= 1/overloaded:
		// The overload ended while the job ran.
	case !e.tentative || math.Abs(job.reach-b.shedReach) > shedDrift*b.shedReach:
		b.routing, b.shedReach = b.problem.routing(b.space, job.shed), max(job.reach, MinValue)
		b.space.Complete(b.routing, job.claims)
		b.announce(e, job.shed, "solver", b.problem.shortage(job.space, job.point.Routing, job.claims))
		for q, d := range b.apps {
			d.planned = job.claims[q]
		}
	}
}

func (b *barre) takeSpare(job *exactJob) {
	for q, d := range b.apps {
		d.spare = job.spare[q]
	}
}
