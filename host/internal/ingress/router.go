package ingress

import (
	"slices"
	"time"

	"github.com/weir/weir/host/internal/wire"
	"github.com/weir/weir/planner"
)

// minWeight, in cores, is the least claim of a flow that may shed.
const minWeight = 1e-4

// router deals batches to the routes of the plan that can be used.
type router struct {
	plan   planner.AppPlan
	routes []route
	// hosts are those in any route, and hops the mean changes of host on a route.
	hosts []string
	hops  float64
	// keep is each step's Hop.Keep, or nil. kept is the fraction of the input that reaches each.
	keep, kept []float64
	// overloaded says that the plan cannot carry this flow's rate.
	overloaded bool
	// weights are the flow's claims on the hosts, as of weighedAt.
	weights   map[string]float64
	weighedAt time.Time
}

type route struct {
	planner.Route
	// owed is the records that the route is short of its share.
	owed float64
}

// SetPlan swaps the routes, and reports whether they differ by more than a trifle.
func (in *Ingress) SetPlan(plan planner.AppPlan) (moved bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	before := in.shares()
	if in.shedder != nil && share(plan.Keep) > 2*share(in.router.plan.Keep) {
		in.shedder.controller.Forget()
	}
	in.router.plan = plan
	in.reroute()
	for step, after := range in.shares() {
		for host, share := range after {
			moved = moved || share > before[step][host]+0.01
		}
	}
	return moved
}

// share is the fraction of the input that the ingress must let in.
func share(keep []float64) float64 {
	if len(keep) == 0 {
		return 1
	}
	return slices.Max(keep)
}

// Routes returns the routes in use.
func (in *Ingress) Routes() (routes []planner.Route) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, r := range in.router.routes {
		routes = append(routes, r.Route)
	}
	return routes
}

// reroute keeps the plan's routes whose hosts can all be used. If there are none it makes do with one of its own.
func (in *Ingress) reroute() {
	r := &in.router
	old, total := r.routes, 0.0
	r.routes, r.hosts, r.hops, r.weighedAt = nil, nil, 0, time.Time{}
	for _, planned := range r.plan.Routes {
		if planned.Share > 0 && in.canUse(planned.Hosts) {
			r.routes, total = append(r.routes, route{Route: planned}), total+planned.Share
		}
	}
	if len(r.routes) == 0 {
		if hosts := in.nearestRoute(); hosts != nil {
			r.routes, total = []route{{Route: planner.Route{Hosts: hosts, Share: 1}}}, 1
		}
	}
	for i := range r.routes {
		route := &r.routes[i]
		route.Share /= total
		for _, was := range old {
			if slices.Equal(was.Hosts, route.Hosts) {
				route.owed = was.owed
			}
		}
		for step, host := range route.Hosts {
			if !slices.Contains(r.hosts, host) {
				r.hosts = append(r.hosts, host)
			}
			if host != in.feeder(route.Hosts, step) {
				r.hops += route.Share
			}
		}
	}
	in.divideAtSplits()
}

func (in *Ingress) canUse(hosts []string) bool {
	if len(hosts) != len(in.usable) {
		return false
	}
	for step, host := range hosts {
		if !slices.Contains(in.usable[step], host) {
			return false
		}
	}
	return true
}

// feeder returns the host that a step's input comes from.
func (in *Ingress) feeder(hosts []string, step int) string {
	if parent := in.d.Steps[step].Parent; parent != planner.Ingress {
		return hosts[parent]
	}
	return in.Links.Self()
}

// nearestRoute changes host only where it must. It is nil if some step has nowhere to run.
func (in *Ingress) nearestRoute() []string {
	hosts := make([]string, len(in.usable))
	for step, usable := range in.usable {
		if len(usable) == 0 {
			return nil
		}
		hosts[step] = usable[0]
		for _, near := range []string{in.Links.Self(), in.feeder(hosts, step)} {
			if slices.Contains(usable, near) {
				hosts[step] = near
			}
		}
	}
	return hosts
}

// divideAtSplits turns the plan's fraction for each output into a fraction of each step's parent.
// The ingress's own fraction is left to the latency controller.
func (in *Ingress) divideAtSplits() {
	r := &in.router
	r.keep, r.kept, r.overloaded = nil, nil, false
	if in.shedder == nil || len(r.plan.Keep) != len(in.sinks) {
		return
	}
	r.kept, r.overloaded = make([]float64, len(in.d.Steps)), share(r.plan.Keep) < 0.999
	for i, sink := range in.sinks {
		for _, step := range in.d.Path(sink) {
			r.kept[step] = max(r.kept[step], r.plan.Keep[i])
		}
	}
	r.keep = make([]float64, len(in.d.Steps))
	for i, step := range in.d.Steps {
		above := share(r.plan.Keep)
		if step.Parent != planner.Ingress {
			above = r.kept[step.Parent]
		}
		if r.keep[i] = 1; r.kept[i] < 0.999*above {
			r.keep[i] = r.kept[i] / above
		}
	}
}

// route picks the route that is furthest behind its share.
func (in *Ingress) route(f *flight) []wire.Hop {
	r, records := &in.router, float64(f.count())
	best := &r.routes[0]
	for i := range r.routes {
		if r.routes[i].owed += records * r.routes[i].Share; r.routes[i].owed > best.owed {
			best = &r.routes[i]
		}
	}
	best.owed -= records
	in.weigh(time.Now())
	hops := make([]wire.Hop, len(best.Hosts))
	for step, host := range best.Hosts {
		hops[step] = wire.Hop{Host: host, Weight: 1, Keep: 1, Proven: in.ledger.steps[step].proven()}
		if in.shedder != nil {
			hops[step].Weight = max(minWeight, r.weights[host])
		}
		if f.keep != nil {
			hops[step].Keep = f.keep[step]
		}
	}
	return hops
}

// weigh sets the claim on each host to the CPU that the plan gives the flow
// there. Hosts serve flows in these proportions, which is what enforces the
// shares: the controller only decides how long the flow's own queue is.
func (in *Ingress) weigh(now time.Time) {
	r := &in.router
	if in.shedder == nil || now.Sub(r.weighedAt) < horizon {
		return
	}
	r.weights, r.weighedAt = map[string]float64{}, now
	rate := in.intake.rate.rate(now)
	if r.kept != nil && r.plan.Rate > 0 {
		rate = r.plan.Rate
	}
	for step, cost := range in.ledger.costs.perInput(in.d) {
		if in.d.Steps[step].Sink != nil {
			continue
		}
		if r.kept != nil {
			cost *= r.kept[step]
		}
		for _, route := range r.routes {
			r.weights[route.Hosts[step]] += rate * route.Share * cost
		}
	}
}

// shares returns the fraction of each step's records that each host is to take.
func (in *Ingress) shares() []map[string]float64 {
	shares := make([]map[string]float64, len(in.d.Steps))
	for step := range shares {
		shares[step] = map[string]float64{}
		for _, route := range in.router.routes {
			shares[step][route.Hosts[step]] += route.Share
		}
	}
	return shares
}
