package planner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/internal/feasible"
)

// ShedLocally is the uncoordinated baseline. Upstream first, each overloaded
// host keeps, of what reaches it, exactly what maximises the weighted rate of the
// records that leave it. It knows nothing of the hosts after it. Lossless
// applications and minimum shares are served first, as they are by FIT.
func ShedLocally(p *Problem, routes *Plan) (*Plan, error) {
	loads, err := checkedLoads(p, routes)
	if err != nil {
		return nil, err
	}
	sites, surveys := loads.overloaded()
	outcome, err := feasible.Guaranteed(surveys, feasible.Direct(sites))
	if err != nil {
		return nil, err
	}
	floors, keep := outcome.Keep, map[string][]float64{}
	for _, site := range inFlowOrder(p, routes, sites) {
		inputs := slices.DeleteFunc(slices.Clone(site.Survey().Inputs), func(in feasible.Input) bool { return in.Lossless })
		if len(inputs) == 0 {
			continue
		}
		var worth []float64
		for _, in := range inputs {
			q := slices.IndexFunc(p.Apps, func(a App) bool { return a.Name == in.Name })
			worth = append(worth, ownOutput(&p.Apps[q], routes.Apps[q].Routes, loads.onSite(site))...)
		}
		forest := feasible.NewForest(inputs)
		query := &feasible.Query{Forest: forest, Held: outcome.Served, Base: forest.Levels(floors)}
		levels, err := feasible.Maximize([]*feasible.Site{site}, query, forest.Levels(keep), worth)
		if err != nil {
			return nil, unsolved(err)
		}
		forest.Store(keep, levels)
	}
	outcome.Keep = keep
	return shedPlan(p, routes, outcome), nil
}

// onSite returns a test for the hosts that a site speaks for.
func (l *siteLoads) onSite(site *feasible.Site) func(host string) bool {
	name := site.Survey().Site
	return func(host string) bool { return host == name || machineSite(l.hosts[host].Machine) == name }
}

// ownOutput gives, for each branch, the weighted rate of its records that leave
// a site. A record weighs as much as the outputs that it is bound for. Records
// that leave twice, on a route that returns, count the last time.
func ownOutput(app *App, routes []Route, here func(host string) bool) []float64 {
	b := newBranching(app)
	worth := make([]float64, len(b.Parent))
	emits := func(s int) float64 { return b.flow[s] * app.Stages[s].Selectivity }
	for _, output := range b.outputs {
		weight := app.Stages[output].Worth / cmp.Or(emits(output), 1)
		for _, route := range routes {
			last := output
			for last != Ingress && !here(route.Hosts[last]) {
				last = app.Stages[last].Parent
			}
			if last != Ingress {
				worth[b.of[output]] += app.Rate * route.Share * weight * emits(last)
			} else if here(app.Host) {
				worth[b.of[output]] += app.Rate * route.Share * weight
			}
		}
	}
	return worth
}

// inFlowOrder puts a site after those that send to it. Where records flow both
// ways, the site with the earlier stages goes first.
func inFlowOrder(p *Problem, routes *Plan, sites []*feasible.Site) []*feasible.Site {
	senders := upstreamHosts(p, routes)
	waiting := slices.SortedStableFunc(slices.Values(sites), func(a, b *feasible.Site) int {
		return cmp.Compare(a.Survey().Depth, b.Survey().Depth)
	})
	names := map[string]bool{}
	for _, site := range sites {
		names[site.Survey().Site] = true
	}
	var order []*feasible.Site
	for len(waiting) > 0 {
		next := max(0, slices.IndexFunc(waiting, func(site *feasible.Site) bool {
			return !slices.ContainsFunc(slices.Collect(maps.Keys(senders[site.Survey().Site])), func(h string) bool { return names[h] })
		}))
		delete(names, waiting[next].Survey().Site)
		order = append(order, waiting[next])
		waiting = slices.Delete(waiting, next, next+1)
	}
	return order
}

// upstreamHosts gives, for each host, the others that its records have passed through.
func upstreamHosts(p *Problem, routes *Plan) map[string]map[string]bool {
	senders := map[string]map[string]bool{}
	for q, app := range p.Apps {
		for _, route := range routes.Apps[q].Routes {
			for s, host := range route.Hosts {
				if senders[host] == nil {
					senders[host] = map[string]bool{}
				}
				for before := app.Stages[s].Parent; before != Ingress; before = app.Stages[before].Parent {
					senders[host][route.Hosts[before]] = true
				}
				senders[host][app.Host] = true
				delete(senders[host], host)
			}
		}
	}
	return senders
}
