package region

import (
	"slices"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/route"
)

// tieBreak is the price of an idle resource, relative to the dearest: it
// steers new routes to large hosts and is too small to change an optimum.
const tieBreak = 1e-13

// column is a route in the program. A unit of its variable is rate records a second.
type column struct {
	*Path
	app, variable int
	rate          float64
}

// program is the linear program. Row q says that the routes of application q
// carry what is asked of it; then come the resources, scaled to 1.
type program struct {
	space   *Space
	lp      *simplex.LP
	rowOf   []int     // by resource; None if no application can reach it
	scale   []float64 // by application: the rate that is 1 in its row
	columns []column
	pricer  *route.Pricer

	// A record a second of application q along a path adds worth[q] − effort·Effort to the objective.
	worth  []float64
	effort float64
}

// newProgram starts from the lightest paths and the given ones, which may be nil.
func newProgram(s *Space, ray Ray, known Routing, meter *simplex.Meter) *program {
	p := &program{space: s, pricer: route.NewPricer(s.Net), worth: make([]float64, len(s.Apps))}
	limits := make([]float64, len(s.Apps), len(s.Apps)+len(s.Net.Resources)+1)
	p.scale = make([]float64, len(s.Apps))
	for q := range s.Apps {
		if s.Apps[q].Class == Limited {
			p.scale[q] = max(s.Apps[q].Unit, ray.lag(q))
			limits[q] = ray.lag(q) / p.scale[q]
		}
	}
	for _, reached := range s.reachable() {
		row := route.None
		if reached {
			row = len(limits)
			limits = append(limits, 1)
		}
		p.rowOf = append(p.rowOf, row)
	}
	p.lp = simplex.New(append(limits, 1)) // a spare row bounds what Solver.Grant adds
	p.lp.Meter = meter
	for q := range s.Apps {
		if s.Apps[q].Class != Limited {
			continue
		}
		p.add(q, s.Apps[q].Lightest)
		for i := 0; known != nil && i < len(known[q]); i++ {
			if path := known[q][i].Path; path.Open() {
				p.add(q, path)
			}
		}
	}
	return p
}

// Rows is the size of the space's linear program. The simplex method takes memory for its square.
func (s *Space) Rows() int {
	return len(s.Apps) + len(slices.DeleteFunc(s.reachable(), func(reached bool) bool { return !reached }))
}

// reachable marks the resources that some route could use.
func (s *Space) reachable() []bool {
	hosts, resources := make([]bool, len(s.Net.Hosts)), make([]bool, len(s.Net.Resources))
	seen := map[*int]bool{}
	for q := range s.Apps {
		if h := s.Apps[q].Ingress; h != route.None {
			hosts[h] = true
		}
		for _, stage := range s.Apps[q].Stages {
			for core := range stage.AllCores() {
				resources[core] = true
			}
			if len(stage.Hosts) > 0 && !seen[&stage.Hosts[0]] {
				seen[&stage.Hosts[0]] = true
				for _, h := range stage.Hosts {
					hosts[h] = true
				}
			}
			if k := stage.Keyed; k != nil {
				hosts[k.Home] = true
			}
		}
	}
	for h, host := range s.Net.Hosts {
		for _, r := range [...]int{host.CPU, host.In, host.Out, host.Machine} {
			if hosts[h] && r != route.None {
				resources[r] = true
			}
		}
	}
	return resources
}

func (p *program) clone() *program {
	c := *p
	c.lp = p.lp.Clone()
	c.columns = slices.Clone(p.columns)
	c.worth = slices.Clone(p.worth)
	return &c
}

// scaled writes the column of a path, scaled so that its largest entry is 1.
func (p *program) scaled(dst []simplex.Entry, q int, use route.Use) (entries []simplex.Entry, rate float64) {
	rate = min(p.scale[q], 1/largest(use))
	dst = append(dst, simplex.Entry{Row: q, Value: -rate / p.scale[q]})
	for _, e := range use {
		dst = append(dst, simplex.Entry{Row: p.rowOf[e.Row], Value: e.Value * rate})
	}
	return dst, rate
}

func (p *program) value(q int, hosts []int) float64 {
	if p.effort == 0 {
		return p.worth[q]
	}
	return p.worth[q] - p.effort*p.space.Net.Effort(&p.space.Apps[q].Tree, hosts)
}

func (p *program) add(q int, path *Path) {
	entries, rate := p.scaled(make([]simplex.Entry, 0, len(path.Use)+1), q, path.Use)
	v := p.lp.Add(rate*p.value(q, path.Hosts), entries)
	p.columns = append(p.columns, column{Path: path, app: q, variable: v, rate: rate})
}

// reprice applies a change of worth or effort.
func (p *program) reprice() {
	for _, c := range p.columns {
		p.lp.SetCost(c.variable, c.rate*p.value(c.app, c.Hosts))
	}
}

// optimize solves the program over all routes, known or not.
func (p *program) optimize() error {
	return simplex.Generate(p.lp, &p.columns, func(c column) int { return c.variable }, p.generate)
}

// prices gives the dual of each resource.
func (p *program) prices() []float64 {
	prices, duals := make([]float64, len(p.rowOf)), p.lp.Duals()
	for r, row := range p.rowOf {
		if row != route.None {
			prices[r] = max(0, duals[row])
		}
	}
	return prices
}

// generate adds each application's cheapest route if it would help.
func (p *program) generate() {
	prices := p.prices()
	if len(prices) == 0 {
		return
	}
	idle := tieBreak * min(1, max(slices.Max(prices), tieBreak))
	for r := range prices {
		prices[r] += idle
	}
	p.pricer.SetPrices(prices)
	var hosts []int
	var use, entries []simplex.Entry
	for q := range p.space.Apps {
		app := &p.space.Apps[q]
		if app.Class != Limited || p.worth[q]+p.lp.Duals()[q]/p.scale[q] <= 0 {
			continue
		}
		hosts = slices.Grow(hosts[:0], len(app.Stages))[:len(app.Stages)]
		p.pricer.Cheapest(&app.Tree, p.effort, hosts)
		for _, stage := range app.Stages {
			p.lp.Meter.Used += int64(200 + len(p.space.Net.Hosts) + 40*len(stage.Hosts))
		}
		use = p.space.use(use[:0], q, hosts)
		if largest(use) >= route.Closed {
			continue
		}
		var rate float64
		entries, rate = p.scaled(entries[:0], q, use)
		if p.lp.Improves(rate*p.value(q, hosts), entries) {
			p.add(q, &Path{Hosts: slices.Clone(hosts), Use: slices.Clone(use)})
		}
	}
}

// aim adds the variable t of a ray, scaled so that a unit of it is the returned
// length of t. It returns None if no limited application grows along the ray.
func (p *program) aim(slope []float64) (variable int, length float64) {
	var entries []simplex.Entry
	for q, app := range p.space.Apps {
		if app.Class == Limited && slope[q] > 0 {
			entries = append(entries, simplex.Entry{Row: q, Value: slope[q] / p.scale[q]})
		}
	}
	if entries == nil {
		return route.None, 0
	}
	length = 1 / largest(entries)
	for i := range entries {
		entries[i].Value *= length
	}
	return p.lp.Add(1, entries), length
}

// flows gives the rate on each path in use.
func (p *program) flows() [][]Flow {
	flows := make([][]Flow, len(p.space.Apps))
	for _, c := range p.columns {
		if x := p.lp.Value(c.variable); x > 0 {
			flows[c.app] = Merge(flows[c.app], c.Path, x*c.rate)
		}
	}
	return flows
}
