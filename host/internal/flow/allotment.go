package flow

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/planner"
)

const (
	// minCores is the least that a flow that may shed is allotted on a host.
	minCores = 1e-4
	// trialShare of the ingress's cores is its allotment until its cost is known.
	trialShare = 0.1
	// A host is told of an allotment that has grown by the factor outgrownAt since the last batch.
	outgrownAt = 1.5
	// whole is the fraction from which a share counts as everything.
	whole = 0.999
	// wholeBoost multiplies the allotment of a flow that is to keep everything. With
	// just its planned CPU, its queue would wander up to its target.
	wholeBoost = 2
	// A flow counts as bound by the network if a record takes netBound as much of the
	// bandwidth lent as of the CPU. It then keeps netFill of its share, so that links stay short of full.
	netBound, netFill = 0.5, 0.95
)

// allotment is what the solver or FIT gives a flow that may shed, in the forms that enforce it.
type allotment struct {
	*setting
	router   *router
	costs    *costs
	arrivals *meter
	window   *window
	portion

	// cores is the flow's part of each host, as of coresAt. given is what each host was last told.
	cores, given map[string]float64
	coresAt      time.Time
	// The batches below heldBelow were admitted under a higher rate. While they are out the flow is holding its cores.
	heldBelow uint64
	holding   bool
}

// portion is the part of its records that the plan lets a flow keep.
type portion struct {
	// keep is each step's Hop.Keep, or nil. kept is the fraction of the input that reaches each.
	keep, kept []float64
	// allowed is the records a second that the plan lets in, or 0 if it carries them all.
	allowed float64
	// short says that the plan sheds some of the flow, and that other routes would not help.
	short bool
	// rationed says that the ingress itself must keep to allowed: links know only whether a flow is rationed, not by how much.
	rationed bool
}

func (a *allotment) on(host string) float64 {
	if a.costs.perRecord == 0 {
		return trialShare * a.Cores
	}
	return max(minCores, a.cores[host])
}

// give returns the cores to tell a host of, and notes that it has them.
func (a *allotment) give(now time.Time, host string) float64 {
	a.refresh(now)
	if a.given == nil {
		a.given = map[string]float64{}
	}
	a.given[host] = a.on(host)
	return a.given[host]
}

// outgrown returns the hosts that were told of far fewer cores. A flow whose
// window is full of batches with a small allotment would otherwise wait for them.
func (a *allotment) outgrown(now time.Time) []string {
	a.refresh(now)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.given)), func(host string) bool { return a.on(host) <= outgrownAt*a.given[host] })
}

// carried is the records a second that the plan expects to get through.
func (a *allotment) carried() float64 {
	plan := a.router.plan
	if a.kept == nil {
		return min(plan.Rate, plan.PlannedRate)
	}
	return slices.Max(plan.Keep) * plan.Rate
}

// divide turns the plan's fraction for each output into a fraction of each step's parent.
// The ingress's own fraction is left to the latency controller.
func (a *allotment) divide(sheds bool) {
	plan := a.router.plan
	a.portion = portion{}
	a.coresAt = time.Time{}
	if !sheds || len(plan.Keep) != len(a.app.sinks) {
		return
	}
	a.kept = make([]float64, len(a.app.Steps))
	for i, sink := range a.app.sinks {
		for _, step := range a.app.Path(sink) {
			a.kept[step] = max(a.kept[step], plan.Keep[i])
		}
	}
	admitted := slices.Max(plan.Keep)
	a.keep = make([]float64, len(a.app.Steps))
	for i, step := range a.app.Steps {
		above := admitted
		if step.Parent != planner.Ingress {
			above = a.kept[step.Parent]
		}
		a.keep[i] = 1
		if a.kept[i] < whole*above {
			a.keep[i] = a.kept[i] / above
		}
	}
	if admitted < whole {
		a.allowed = max(planner.MinValue, admitted*plan.Rate)
		// FIT sheds as soon as the routes in use are full, when the leader may be about to find better ones.
		a.short = plan.PlannedRate < plan.Rate
		a.rationed = admitted < netFill && a.boundByNet()
	}
}

// work returns the CPU of a record that is let in: in the steps that get all of those, and in the others.
func (a *allotment) work() (full, thinned float64) {
	if a.kept == nil {
		return a.costs.perRecord, 0
	}
	admitted := max(planner.MinValue, slices.Max(a.kept))
	for i, kept := range a.kept {
		if kept >= whole*admitted {
			full += a.costs.perInput(i)
		} else {
			thinned += kept / admitted * a.costs.perInput(i)
		}
	}
	return full, thinned
}

// spares reports whether the plan lets some branch keep everything, while it thins others that take more.
func (a *allotment) spares() bool {
	full, thinned := a.work()
	return a.allowed == 0 && thinned > full
}

// trim returns the Keep of each step for which the flow's work is cut to a fraction, and
// whether that is enough. The cut falls on the branches that the plan thins already.
func (a *allotment) trim(fraction float64) (keep []float64, enough bool) {
	full, thinned := a.work()
	left := fraction*(full+thinned) - full
	if fraction >= 1 || !a.spares() || left <= 0 {
		return a.keep, false
	}
	keep = slices.Clone(a.keep)
	for i, step := range a.app.Steps {
		if keep[i] < 1 && (step.Parent == planner.Ingress || a.kept[step.Parent] >= whole) {
			keep[i] *= left / thinned
		}
	}
	return keep, true
}

// boundByNet compares the part of some host's bandwidth that a record takes with the largest part of any host's CPU.
func (a *allotment) boundByNet() bool {
	c, bytes, cpu := a.costs, map[string]float64{}, map[string]float64{}
	for i, step := range a.app.Steps {
		size := c.source.Cost().Bytes
		if step.Parent != planner.Ingress {
			size = c.steps[step.Parent].Cost().Bytes
		}
		for _, route := range a.router.routes {
			records := route.Share * c.inflow[i]
			cpu[route.Hosts[i]] += records * c.steps[i].Cost().CPU
			if from, to := a.router.feeder(route.Hosts, i), route.Hosts[i]; from != to {
				bytes[from] += records * size
				bytes[to] += records * size
			}
		}
	}
	var ofNet, ofCPU float64
	for _, host := range a.seen.Hosts {
		ofCPU = max(ofCPU, cpu[host.Name]/host.CPU)
		if host.Net > 0 {
			ofNet = max(ofNet, bytes[host.Name]/host.Net)
		}
	}
	return ofNet > netBound*ofCPU
}

// refresh sets the cores on each host to the CPU that the plan gives the flow
// there. Hosts serve flows in these proportions, which is what enforces the
// shares: the controller only decides how long the flow's own queue is.
func (a *allotment) refresh(now time.Time) {
	if a.costs.perRecord == 0 || now.Sub(a.coresAt) < horizon && (a.coresAt.Equal(now) || !a.holding) {
		return
	}
	rate := a.arrivals.rate(now)
	if a.kept != nil && a.router.plan.Rate > 0 {
		rate = a.router.plan.Rate
	}
	if a.allowed == 0 {
		rate *= wholeBoost
	}
	cores := map[string]float64{}
	a.holding = a.window.low < a.heldBelow
	for i, step := range a.app.Steps {
		if step.Sink != nil {
			continue
		}
		cost := a.costs.perInput(i)
		if a.kept != nil {
			cost *= a.kept[i]
		}
		for _, route := range a.router.routes {
			cores[route.Hosts[i]] += rate * route.Share * cost
		}
	}
	if a.holding {
		for _, host := range slices.Sorted(maps.Keys(a.cores)) {
			cores[host] = max(cores[host], a.cores[host])
		}
	}
	a.cores = cores
	a.coresAt = now
}
