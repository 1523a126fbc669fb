package flow

import (
	"math"
	"slices"

	"github.com/weir/weir/planner"
)

// router deals batches to the routes of the plan that can be used.
type router struct {
	*setting
	plan   planner.AppPlan
	routes []route
	// hosts are those in any route, and hops the mean changes of host on a route.
	hosts []string
	hops  float64
	// narrowest is the least bandwidth that the ingress or one of those hosts lends, or +Inf.
	narrowest float64
}

type route struct {
	planner.Route
	// owed is the records that the route is short of its share.
	owed float64
}

func (f *Flow) plan(plan planner.AppPlan) {
	f.keys.plan = plan
	f.reroute()
	if f.shedder != nil {
		f.shedder.followShare()
	}
	if crew := f.epoch.crew; crew != nil && slices.ContainsFunc(f.named(), func(host string) bool { return !crew.byName[host].wanted }) {
		f.epoch.surveySoon()
	}
}

// named returns the hosts that the plan wants, of those that could be used.
func (f *Flow) named() []string {
	return append(f.router.named(f.epoch.crew.candidates), f.keys.named(f.epoch.crew)...)
}

func (f *Flow) reroute() {
	f.router.plan = f.keys.byHomes(f.keys.plan, f.epoch.crew)
	if crew := f.epoch.crew; crew != nil {
		f.router.choose(crew.usable, crew.candidates)
		f.router.hops += f.keys.share(crew)
	} else {
		f.router.choose(nil, nil)
	}
	f.allotment.divide(f.shedder != nil)
}

// within returns the routes that have a share, and for each step one of the hosts listed.
func within(routes []planner.Route, hosts [][]string) (kept []planner.Route) {
	for _, r := range routes {
		if r.Share > 0 && slices.EqualFunc(hosts, r.Hosts, slices.Contains[[]string]) {
			kept = append(kept, r)
		}
	}
	return kept
}

// named returns the hosts on the routes of the plan that could be used.
func (r *router) named(candidates [][]string) []string {
	return hostsOf(within(r.plan.Routes, candidates))
}

func hostsOf(routes []planner.Route) (hosts []string) {
	for _, route := range routes {
		for _, host := range route.Hosts {
			if !slices.Contains(hosts, host) {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

func (r *router) inUse() (routes []planner.Route) {
	for _, route := range r.routes {
		routes = append(routes, route.Route)
	}
	return routes
}

// choose keeps the plan's routes whose hosts are all usable. While all its routes wait for hosts to be
// prepared it keeps those that it had. If there are none it makes do with one of its own.
func (r *router) choose(usable, candidates [][]string) {
	chosen := within(r.plan.Routes, usable)
	if chosen == nil && within(r.plan.Routes, candidates) != nil {
		chosen = within(r.inUse(), usable)
	}
	if chosen == nil {
		chosen = r.nearest(usable)
	}
	total := 0.0
	for _, planned := range chosen {
		total += planned.Share
	}
	old := r.routes
	r.routes = nil
	r.hosts = hostsOf(chosen)
	r.hops = 0
	for _, planned := range chosen {
		planned.Share /= total
		next := route{Route: planned}
		if i := slices.IndexFunc(old, func(was route) bool { return slices.Equal(was.Hosts, planned.Hosts) }); i >= 0 {
			next.owed = old[i].owed
		}
		r.routes = append(r.routes, next)
		for step, host := range planned.Hosts {
			if host != r.feeder(planned.Hosts, step) {
				r.hops += planned.Share
			}
		}
	}
	r.narrowest = math.Inf(1)
	for _, host := range r.seen.Hosts {
		if host.Net > 0 && (host.Name == r.Self || slices.Contains(r.hosts, host.Name)) {
			r.narrowest = min(r.narrowest, host.Net)
		}
	}
}

// feeder returns the host that a step's input comes from.
func (r *router) feeder(hosts []string, step int) string {
	if parent := r.app.Steps[step].Parent; parent != planner.Ingress {
		return hosts[parent]
	}
	return r.Self
}

// nearest returns a route that changes host only where it must, or none if some step has nowhere to run.
func (r *router) nearest(usable [][]string) []planner.Route {
	if len(usable) == 0 || slices.ContainsFunc(usable, func(hosts []string) bool { return len(hosts) == 0 }) {
		return nil
	}
	hosts := make([]string, len(usable))
	for step, choice := range usable {
		hosts[step] = choice[0]
		for _, near := range []string{r.Self, r.feeder(hosts, step)} {
			if slices.Contains(choice, near) {
				hosts[step] = near
			}
		}
	}
	return []planner.Route{{Hosts: hosts, Share: 1}}
}

// deal gives so many records to the route that is furthest behind its share, and returns its hosts.
func (r *router) deal(records int) []string {
	best := &r.routes[0]
	for i := range r.routes {
		route := &r.routes[i]
		route.owed += float64(records) * route.Share
		if route.owed > best.owed {
			best = route
		}
	}
	best.owed -= float64(records)
	return best.Hosts
}

// shares returns the fraction of each of so many steps' records that routes give each host.
func shares(routes []planner.Route, steps int) []map[string]float64 {
	shares := make([]map[string]float64, steps)
	for step := range shares {
		shares[step] = map[string]float64{}
		for _, route := range routes {
			shares[step][route.Hosts[step]] += route.Share
		}
	}
	return shares
}
