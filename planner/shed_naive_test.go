package planner_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"

	"github.com/weir/weir/planner"
)

// This file holds what the shedding tests check against. It is written from
// the model's comments, and shares no code with the planner.

// shedShape says what kind of random problem to draw.
type shedShape struct {
	apps, hosts, stages, routes int
	splits, network, promises   bool
}

// drawShedding returns an overloaded problem, and routes that may cross its hosts in any order.
func drawShedding(seed uint64, shape shedShape) (*planner.Problem, *planner.Plan) {
	r := rand.New(rand.NewPCG(seed, 4))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, r.Float64()) }
	p, routes := &planner.Problem{}, &planner.Plan{}
	for h := range shape.hosts {
		host := planner.Host{Name: fmt.Sprint("h", h), CPU: between(0.5, 2), Speed: between(0.5, 2)}
		if shape.network {
			host.Net, host.Machine = between(3e4, 3e5), []string{"", "m"}[r.IntN(2)]
			p.HopCPU, p.Machines = 2e-6, map[string]float64{"m": 0.5 * float64(shape.hosts)}
		}
		p.Hosts = append(p.Hosts, host)
	}
	anyHost := func() string { return p.Hosts[r.IntN(shape.hosts)].Name }
	load := between(1.5, 8) * 500 * float64(shape.hosts) / float64(shape.apps*shape.stages)
	for q := range shape.apps {
		app := planner.App{Name: fmt.Sprint("a", q), Rate: load * between(0.5, 2)}
		if shape.network {
			app.Host, app.Bytes, app.CPU, app.HopCPU = anyHost(), between(20, 200), 1e-6, between(1e-5, 1e-4)
		}
		if shape.promises {
			app.MinShare = 0.01
			if app.Lossless = r.IntN(4) == 0; app.Lossless {
				app.Rate /= 50
			}
		}
		path := []int{planner.Ingress}
		for s := range shape.stages {
			if shape.splits && r.IntN(3) == 0 {
				path = path[:1+r.IntN(len(path))]
			}
			app.Stages = append(app.Stages, planner.Stage{
				Parent: path[len(path)-1], CPU: between(3e-4, 6e-3), Selectivity: between(0.4, 1.5),
				Bytes: between(20, 200), Worth: between(0.5, 5), Hosts: []string{},
			})
			path = append(path, s)
		}
		plan := planner.AppPlan{Name: app.Name}
		for range shape.routes {
			route := planner.Route{Share: 1 / float64(shape.routes)}
			for s := range app.Stages {
				route.Hosts = append(route.Hosts, anyHost())
				app.Stages[s].Hosts = append(app.Stages[s].Hosts, route.Hosts[s])
			}
			plan.Routes = append(plan.Routes, route)
		}
		p.Apps, routes.Apps = append(p.Apps, app), append(routes.Apps, plan)
	}
	return p, routes
}

func shedOutputs(app planner.App) (outputs []int) {
	for s := range app.Stages {
		if !slices.ContainsFunc(app.Stages, func(c planner.Stage) bool { return c.Parent == s }) {
			outputs = append(outputs, s)
		}
	}
	return outputs
}

// shedLoad maps a resource to the fraction of it in use.
type shedLoad map[string]float64

func (l shedLoad) cpu(p *planner.Problem, name string, cores float64) {
	for _, h := range p.Hosts {
		if h.Name == name && cores > 0 {
			l["cpu "+name] += cores / cmp.Or(h.Speed, 1) / h.CPU
			if shared, ok := p.Machines[h.Machine]; ok {
				l["machine "+h.Machine] += cores / cmp.Or(h.Speed, 1) / shared
			}
		}
	}
}

// stage adds stage s of a route that takes rate records a second of the input.
func (l shedLoad) stage(p *planner.Problem, app planner.App, hosts []string, s int, rate float64) {
	records, from, size := rate, app.Host, app.Bytes
	for before := app.Stages[s].Parent; before != planner.Ingress; before = app.Stages[before].Parent {
		records *= app.Stages[before].Selectivity
	}
	if parent := app.Stages[s].Parent; parent != planner.Ingress {
		from, size = hosts[parent], app.Stages[parent].Bytes
	}
	l.cpu(p, hosts[s], records*app.Stages[s].CPU)
	if from == "" || from == hosts[s] {
		return
	}
	for _, h := range p.Hosts {
		for way, end := range map[string]string{"out ": from, "in ": hosts[s]} {
			if h.Name == end {
				l.cpu(p, end, records*size*p.HopCPU+rate*app.HopCPU)
				if h.Net > 0 {
					l[way+end] += records * size / h.Net
				}
			}
		}
	}
}

// checkShedPlan fails unless the plan is well formed and within every capacity.
func checkShedPlan(t *testing.T, p *planner.Problem, plan *planner.Plan) {
	t.Helper()
	load := shedLoad{}
	for q, app := range p.Apps {
		planned, read := plan.Apps[q], app.Rate
		if app.Lossless {
			read = planned.PlannedRate
		}
		load.cpu(p, app.Host, read*app.CPU)
		levels := make([]float64, len(app.Stages))
		for o, s := range shedOutputs(app) {
			if keep := planned.Keep[o]; !(keep >= 0 && keep <= 1) || app.Lossless && keep != 1 {
				t.Fatalf("%s keeps %v", app.Name, planned.Keep)
			}
			for ; s != planner.Ingress; s = app.Stages[s].Parent {
				levels[s] = max(levels[s], planned.Keep[o])
			}
		}
		shares := 0.0
		for _, route := range planned.Routes {
			shares += route.Share
			for s, stage := range app.Stages {
				if stage.Hosts != nil && !slices.Contains(stage.Hosts, route.Hosts[s]) {
					t.Fatalf("%s may not run stage %d on %s", app.Name, s, route.Hosts[s])
				}
				load.stage(p, app, route.Hosts, s, read*route.Share*levels[s])
			}
		}
		if math.Abs(shares-1) > 1e-9 {
			t.Fatalf("the shares of %s sum to %v", app.Name, shares)
		}
	}
	for resource, used := range load {
		if used > 1+1e-7 {
			t.Fatalf("%s is at %v of its capacity", resource, used)
		}
	}
}

// shedLP is: maximise worth·x with every named row at most its limit, 1 by default.
type shedLP struct {
	worth   []float64
	columns []shedLoad
	limits  map[string]float64
}

func (l *shedLP) add(worth float64, column shedLoad) {
	l.worth, l.columns = append(l.worth, worth), append(l.columns, column)
}

func (l *shedLP) solve(t *testing.T) float64 {
	t.Helper()
	var names []string
	for _, column := range l.columns {
		for name := range column {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	n, m := len(l.columns), len(names)
	a, b, c, basis := mat.NewDense(m, n+m, nil), make([]float64, m), make([]float64, n+m), make([]int, m)
	for i, name := range names {
		for j, column := range l.columns {
			a.Set(i, j, column[name])
			c[j] = -l.worth[j]
		}
		limit, given := l.limits[name]
		if !given {
			limit = 1
		}
		a.Set(i, n+i, 1)
		// Distinct nudges keep gonum's simplex from stalling on ties.
		b[i], basis[i] = limit+1e-11*math.Sqrt(float64(i+2)), n+i
	}
	best, _, err := lp.Simplex(c, a, b, 1e-9, basis)
	if err != nil {
		t.Fatal(err)
	}
	return -best
}

// bestOnRoutes is the highest score on fixed routes, with a variable for what each
// stage keeps above its floor. The lossless rates and minimum shares must fit.
func bestOnRoutes(t *testing.T, p *planner.Problem, routes *planner.Plan) float64 {
	t.Helper()
	l, fixed, score := shedLP{limits: map[string]float64{}}, shedLoad{}, 0.0
	for q, app := range p.Apps {
		floor := app.MinShare
		if app.Lossless {
			floor = 1
		}
		fixed.cpu(p, app.Host, app.Rate*app.CPU)
		first := len(l.columns)
		for s, stage := range app.Stages {
			column, worth := shedLoad{}, 0.0
			for _, route := range routes.Apps[q].Routes {
				column.stage(p, app, route.Hosts, s, app.Rate*route.Share)
				fixed.stage(p, app, route.Hosts, s, app.Rate*route.Share*floor)
			}
			row := fmt.Sprint(app.Name, "/", s)
			column[row], l.limits[row] = 1, 1-floor
			if stage.Parent != planner.Ingress {
				l.columns[first+stage.Parent][row], l.limits[row] = -1, 0
			}
			if slices.Contains(shedOutputs(app), s) {
				worth = stage.Worth * app.Rate
			}
			score += worth * floor
			l.add(worth, column)
		}
	}
	for resource, used := range fixed {
		if l.limits[resource] = 1 - used; used > 1 {
			t.Fatalf("the promises do not fit on %s", resource)
		}
	}
	return score + l.solve(t)
}

// bestOnAnyHosts is the highest score when hops are free, with a variable for each component.
func bestOnAnyHosts(t *testing.T, p *planner.Problem) float64 {
	t.Helper()
	l := shedLP{limits: map[string]float64{}}
	for _, app := range p.Apps {
		for s, stage := range app.Stages {
			for _, host := range slices.Compact(slices.Sorted(slices.Values(stage.Hosts))) {
				column, worth := shedLoad{fmt.Sprint(app.Name, "/", s): 1}, stage.Worth*app.Rate
				column.stage(p, app, slices.Repeat([]string{host}, len(app.Stages)), s, app.Rate)
				for c, child := range app.Stages {
					if row := fmt.Sprint(app.Name, "/", c); child.Parent == s {
						column[row], l.limits[row], worth = -1, 0, 0
					}
				}
				l.add(worth, column)
			}
		}
	}
	return l.solve(t)
}

// bestOfAllRoutes is the highest score of applications with no split, with a variable for each route.
func bestOfAllRoutes(t *testing.T, p *planner.Problem) float64 {
	t.Helper()
	l, reading := shedLP{limits: map[string]float64{}}, shedLoad{}
	for _, app := range p.Apps {
		reading.cpu(p, app.Host, app.Rate*app.CPU)
		routes := [][]string{nil}
		for _, stage := range app.Stages {
			var longer [][]string
			for _, host := range slices.Compact(slices.Sorted(slices.Values(stage.Hosts))) {
				for _, route := range routes {
					longer = append(longer, append(slices.Clone(route), host))
				}
			}
			routes = longer
		}
		for _, hosts := range routes {
			column := shedLoad{app.Name: 1}
			for s := range hosts {
				column.stage(p, app, hosts, s, app.Rate)
			}
			l.add(app.Rate*app.Stages[len(hosts)-1].Worth, column)
		}
	}
	for resource, used := range reading {
		l.limits[resource] = 1 - used
	}
	return l.solve(t)
}
