package planner

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/weir/weir/internal/feasible"
)

// branching divides an application's stages into branches: the runs between splits.
type branching struct {
	feasible.Input
	// of gives each stage's branch. Branch 0 starts at the ingress.
	of []int
	// flow is the records that reach each stage for one that arrives.
	flow []float64
	// outputs lists the stages that have no child.
	outputs []int
}

func newBranching(app *App) branching {
	b := branching{
		Input: feasible.Input{
			Name: app.Name, Lossless: app.Lossless, MinShare: app.MinShare,
			Parent: []int{feasible.Trunk}, Worth: []float64{0},
		},
		of: make([]int, len(app.Stages)), flow: make([]float64, len(app.Stages)),
	}
	children := map[int]int{}
	for _, stage := range app.Stages {
		children[stage.Parent]++
	}
	for s, stage := range app.Stages {
		b.flow[s] = 1
		if p := stage.Parent; p != Ingress {
			b.of[s] = b.of[p]
			b.flow[s] = b.flow[p] * app.Stages[p].Selectivity
		}
		if children[stage.Parent] > 1 && !app.Lossless {
			b.Parent = append(b.Parent, b.of[s])
			b.Worth = append(b.Worth, 0)
			b.of[s] = len(b.Parent) - 1
		}
		if children[s] == 0 {
			b.outputs = append(b.outputs, s)
			b.Worth[b.of[s]] += stage.Worth * app.Rate
		}
	}
	return b
}

// use identifies a resource that a host, or a machine, has.
type use struct{ site, kind string }

const useCPU, useIn, useOut = "cpu", "bytes in", "bytes out"

// machineSite names the site that speaks for a machine's shared cores.
func machineSite(machine string) string { return "machine " + machine }

// siteLoads is what fixed routes would put on each resource if nothing were shed.
type siteLoads struct {
	problem *Problem
	hosts   map[string]Host
	inputs  map[string]feasible.Input
	limits  map[use]*feasible.Limit
	// kinds lists the resources in use on each site.
	kinds map[string][]string
	// depths sums the depth of the stages on each site, and stages counts them.
	depths, stages map[string]float64
}

// newSiteLoads passes over the hosts that routes name but p does not list.
func newSiteLoads(p *Problem, routes *Plan) (*siteLoads, error) {
	if routes == nil || len(routes.Apps) != len(p.Apps) {
		return nil, fmt.Errorf("routes are needed for each of the %d applications", len(p.Apps))
	}
	l := &siteLoads{
		problem: p, hosts: map[string]Host{}, inputs: map[string]feasible.Input{},
		limits: map[use]*feasible.Limit{}, kinds: map[string][]string{}, depths: map[string]float64{}, stages: map[string]float64{},
	}
	for _, h := range p.Hosts {
		l.hosts[h.Name] = h
	}
	for i := range p.Apps {
		app := &p.Apps[i]
		if _, twice := l.inputs[app.Name]; twice {
			return nil, fmt.Errorf("two applications are named %q", app.Name)
		}
		if err := checkRouted(app, routes.Apps[i].Routes); err != nil {
			return nil, fmt.Errorf("application %q: %w", app.Name, err)
		}
		l.addApp(new(app.AtRate()), routes.Apps[i].Routes)
	}
	return l, nil
}

func checkRouted(app *App, routes []Route) error {
	numbers := []float64{app.Rate, app.Bytes, app.CPU, app.BatchCPU, app.hopPerRecord(), app.MinShare}
	path := []int{Ingress}
	for s, stage := range app.Stages {
		at := slices.Index(path, stage.Parent)
		if at < 0 {
			return fmt.Errorf("stage %d is not listed depth first", s+1)
		}
		path = append(path[:at+1], s)
		numbers = append(numbers, stage.CPU, stage.BatchCPU, stage.Selectivity, stage.Bytes, stage.Worth)
	}
	for _, route := range routes {
		if len(route.Hosts) != len(app.Stages) {
			return fmt.Errorf("a route names %d hosts for %d stages", len(route.Hosts), len(app.Stages))
		}
		numbers = append(numbers, route.Share)
	}
	for _, n := range numbers {
		if !(n >= 0) || math.IsInf(n, 0) {
			return fmt.Errorf("%v is not a usable rate, cost or share", n)
		}
	}
	if app.MinShare > 1 {
		return fmt.Errorf("the minimum share %v is above 1", app.MinShare)
	}
	return nil
}

// addApp maps each stage's costs back, through the selectivities before it and
// the shares of the routes, to the application's input.
func (l *siteLoads) addApp(app *App, routes []Route) {
	b := newBranching(app)
	l.inputs[app.Name] = b.Input
	reading := feasible.Term{Input: app.Name}
	if !app.Lossless {
		reading.Input = "" // Records are read before they can be shed.
	}
	l.addCPU(app.Host, reading, app.Rate*app.CPU)
	depth := make([]float64, len(app.Stages))
	for _, route := range routes {
		rate := app.Rate * route.Share
		for s, stage := range app.Stages {
			from, bytes, to := app.Host, app.Bytes, route.Hosts[s]
			depth[s] = 1
			if p := stage.Parent; p != Ingress {
				from = route.Hosts[p]
				bytes = app.Stages[p].Bytes
				depth[s] = depth[p] + 1
			}
			l.depths[to] += depth[s] * route.Share
			l.stages[to] += route.Share
			term := feasible.Term{Input: app.Name, Branch: b.of[s]}
			l.addCPU(to, term, rate*b.flow[s]*stage.CPU)
			if stage.Serial || stage.Keyed != nil {
				l.addCore(use{to, fmt.Sprintf("one core, for stage %d of %s", s+1, app.Name)}, term, rate*b.flow[s]*stage.CPU)
			}
			if from != "" && from != to {
				l.addHop(from, to, term, rate*b.flow[s]*bytes, rate*app.hopPerRecord())
			}
		}
	}
}

func (l *siteLoads) addHop(from, to string, term feasible.Term, bytes, fixedCPU float64) {
	for _, end := range []use{{from, useOut}, {to, useIn}} {
		l.addCPU(end.site, term, bytes*l.problem.HopCPU+fixedCPU)
		if net := l.hosts[end.site].Net; net > 0 {
			l.add(end, net, term, bytes)
		}
	}
}

func (l *siteLoads) addCPU(name string, term feasible.Term, cores float64) {
	host, listed := l.hosts[name]
	if !listed {
		return
	}
	cores /= cmp.Or(host.Speed, 1)
	l.add(use{name, useCPU}, host.CPU, term, cores)
	if shared, ok := l.problem.Machines[host.Machine]; ok {
		l.add(use{machineSite(host.Machine), useCPU}, shared, term, cores)
	}
}

// addCore charges the one core that an instance of a stateful stage can use, on a host that has more.
func (l *siteLoads) addCore(u use, term feasible.Term, cores float64) {
	if host := l.hosts[u.site]; host.CPU > 1 {
		l.add(u, 1, term, cores/cmp.Or(host.Speed, 1))
	}
}

// add charges a resource. The load of a term with no input cannot be shed.
func (l *siteLoads) add(u use, capacity float64, term feasible.Term, load float64) {
	if load <= 0 {
		return
	}
	limit := l.limits[u]
	if limit == nil {
		limit = &feasible.Limit{Name: u.kind, Room: capacity}
		l.limits[u] = limit
		l.kinds[u.site] = append(l.kinds[u.site], u.kind)
	}
	if term.Input == "" {
		limit.Room -= load
		return
	}
	// An application's terms are the last ones, as applications are added in turn.
	for i := len(limit.Terms) - 1; i >= 0 && limit.Terms[i].Input == term.Input; i-- {
		if limit.Terms[i].Branch == term.Branch {
			limit.Terms[i].Load += load
			return
		}
	}
	term.Load = load
	limit.Terms = append(limit.Terms, term)
}

func (l *siteLoads) limitsOf(site string) []feasible.Limit {
	var limits []feasible.Limit
	for _, kind := range l.kinds[site] {
		limits = append(limits, *l.limits[use{site, kind}])
	}
	return limits
}

func (l *siteLoads) site(name string, limits []feasible.Limit) *feasible.Site {
	return feasible.NewSite(name, l.depths[name]/cmp.Or(l.stages[name], 1), l.inputs, limits)
}

// overloaded returns the sites that cannot carry everything, and their surveys.
func (l *siteLoads) overloaded() (sites []*feasible.Site, surveys []feasible.Survey) {
	for _, name := range slices.Sorted(maps.Keys(l.kinds)) {
		if site := l.site(name, l.limitsOf(name)); site.Overloaded() {
			sites = append(sites, site)
			surveys = append(surveys, site.Survey())
		}
	}
	return sites, surveys
}
