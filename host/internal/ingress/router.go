package ingress

import (
	"math"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/planner"
)

// router deals batches to the routes of the plan that can be used.
type router struct {
	plan   planner.AppPlan
	routes []route
	// hosts are those in any route, and hops the mean changes of host on a route.
	hosts []string
	hops  float64
	// narrowest is the least bandwidth that the ingress or one of those hosts lends, or +Inf.
	narrowest float64
	allotment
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
	in.router.plan = plan
	in.reroute()
	in.followShare()
	for step, after := range in.shares() {
		for host, share := range after {
			moved = moved || share > before[step][host]+0.01
		}
	}
	return moved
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
	r.narrowest = math.Inf(1)
	for _, host := range in.Hosts() {
		if host.Net > 0 && (host.Name == in.Links.Self() || slices.Contains(r.hosts, host.Name)) {
			r.narrowest = min(r.narrowest, host.Net)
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

// route picks the route that is furthest behind its share.
func (in *Ingress) route(f *flight) []message.Hop {
	r, records := &in.router, float64(f.count())
	best := &r.routes[0]
	for i := range r.routes {
		if r.routes[i].owed += records * r.routes[i].Share; r.routes[i].owed > best.owed {
			best = &r.routes[i]
		}
	}
	best.owed -= records
	in.weigh(time.Now())
	hops := make([]message.Hop, len(best.Hosts))
	for step, host := range best.Hosts {
		hops[step] = message.Hop{Host: host, CPUShare: 1, Keep: 1, Proven: in.ledger.steps[step].proven()}
		if in.shedder != nil {
			hops[step].CPUShare = in.claimOn(host)
		}
		if f.keep != nil {
			hops[step].Keep = f.keep[step]
		}
	}
	return hops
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
