package planner

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"
)

// This file holds what the tests of BARRE share: problems, and slow, plain code to check plans against.

func solved[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*max(1, math.Abs(want))) {
		t.Errorf("%s is %.10g, want %.10g", what, got, want)
	}
}

// pipeline is an application whose stages each cost cpu and may run on the given hosts.
func pipeline(name string, rate, cpu float64, hosts ...[]string) App {
	app := App{Name: name, Rate: rate}
	for s, allowed := range hosts {
		app.Stages = append(app.Stages, Stage{Name: fmt.Sprint("s", s), Parent: s - 1, CPU: cpu, Selectivity: 1, Hosts: allowed, Worth: 1})
	}
	return app
}

func oneCoreHosts(names ...string) []Host {
	var hosts []Host
	for _, name := range names {
		hosts = append(hosts, Host{Name: name, CPU: 1})
	}
	return hosts
}

// sharedMiddle has two applications with a host each and a third host that either can use.
func sharedMiddle(one, two float64) *Problem {
	return &Problem{Hosts: oneCoreHosts("a", "b", "c"), Apps: []App{
		pipeline("one", one, 0.001, []string{"a", "b"}), pipeline("two", two, 0.001, []string{"b", "c"}),
	}}
}

// paperProblem has chains of 4 to 6 stages, each offered by 2 to 5 hosts, at half of what fits.
func paperProblem(seed uint64, apps, hosts int) *Problem {
	random, p := rand.New(rand.NewPCG(seed, 0)), new(Problem)
	for h := range hosts {
		p.Hosts = append(p.Hosts, Host{Name: fmt.Sprint("h", h), CPU: float64(int(1) << random.IntN(3))})
	}
	for q := range apps {
		app := pipeline(fmt.Sprint("a", q), 1+2*random.Float64(), 0, make([][]string, 4+random.IntN(3))...)
		for s := range app.Stages {
			stage := &app.Stages[s]
			stage.CPU, stage.Selectivity = (1+4*random.Float64())*1e-4, 0.5+0.7*random.Float64()
			for _, h := range random.Perm(hosts)[:min(hosts, 2+random.IntN(4))] {
				stage.Hosts = append(stage.Hosts, p.Hosts[h].Name)
			}
		}
		p.Apps = append(p.Apps, app)
	}
	scale := (1 + solved(Solve(p, Relative)).Headroom) / 2
	for q := range p.Apps {
		p.Apps[q].Rate *= scale
	}
	return p
}

// wildProblem uses every field of the model. Its numbers span the given decades, and 0 makes them tie.
func wildProblem(random *rand.Rand, apps, hosts, stages int, decades float64) *Problem {
	size := func() float64 { return float64(1+random.IntN(2)) * math.Pow(10, decades*(random.Float64()-0.5)) }
	maybe := func() float64 { return float64(random.IntN(2)) * size() }
	p := &Problem{HopCPU: maybe() / 20, Machines: map[string]float64{"m": 2 * size()}}
	for h := range 1 + random.IntN(hosts) {
		p.Hosts = append(p.Hosts, Host{Name: fmt.Sprint("h", h), CPU: size(), Net: maybe(), Speed: maybe(), Machine: []string{"m", "", ""}[random.IntN(3)]})
	}
	for q := range 1 + random.IntN(apps) {
		app := App{Name: fmt.Sprint("a", q), Rate: size() / 10, Bytes: maybe(), CPU: maybe() / 5, HopCPU: maybe() / 10}
		if random.IntN(2) == 0 {
			app.Host = p.Hosts[random.IntN(len(p.Hosts))].Name
		}
		for s := range 1 + random.IntN(stages) {
			stage := Stage{Parent: max(Ingress, s-1-random.IntN(3)/2), CPU: size(), Selectivity: float64(1+random.IntN(3)) / 2, Bytes: maybe()}
			for _, h := range random.Perm(len(p.Hosts))[:random.IntN(len(p.Hosts)+1)] {
				stage.Hosts = append(stage.Hosts, p.Hosts[h].Name)
			}
			app.Stages = append(app.Stages, stage)
		}
		p.Apps = append(p.Apps, app)
	}
	return p
}

// plainUse is the fraction of each resource that a record a second takes along a route.
func plainUse(p *Problem, app *App, hosts []string) map[string]float64 {
	use := map[string]float64{}
	spend := func(name string, cpu float64, direction string, bytes float64) {
		h := p.Hosts[slices.IndexFunc(p.Hosts, func(h Host) bool { return h.Name == name })]
		if h.Speed > 0 {
			cpu /= h.Speed
		}
		if cpu > 0 {
			use["cpu "+name] += cpu / h.CPU
		}
		if cores, ok := p.Machines[h.Machine]; ok {
			use["machine "+h.Machine] += cpu / cores
		}
		if h.Net > 0 && bytes > 0 {
			use[direction+name] += bytes / h.Net
		}
	}
	if app.Host != "" {
		spend(app.Host, app.CPU, "", 0)
	}
	for s, stage := range app.Stages {
		records, size, from := reaching(app, s), app.Bytes, app.Host
		if stage.Parent != Ingress {
			size, from = app.Stages[stage.Parent].Bytes, hosts[stage.Parent]
		}
		spend(hosts[s], records*stage.CPU, "", 0)
		if from != "" && from != hosts[s] {
			spend(from, app.HopCPU+p.HopCPU*records*size, "out ", records*size)
			spend(hosts[s], app.HopCPU+p.HopCPU*records*size, "in ", records*size)
		}
	}
	return use
}

// reaching is the number of records that enter a stage for each that enters the application.
func reaching(app *App, s int) float64 {
	records := 1.0
	for up := app.Stages[s].Parent; up != Ingress; up = app.Stages[up].Parent {
		records *= app.Stages[up].Selectivity
	}
	return records
}

// checkFeasible fails unless the routes are allowed and carry the planned rates.
func checkFeasible(t *testing.T, p *Problem, plan *Plan) {
	t.Helper()
	load := map[string]float64{}
	for q, planned := range plan.Apps {
		app, sum := &p.Apps[q], 0.0
		for _, r := range planned.Routes {
			sum += r.Share
			for s, host := range r.Hosts {
				if allowed := app.Stages[s].Hosts; allowed != nil && !slices.Contains(allowed, host) || !(r.Share > 0) {
					t.Errorf("%s has the route %v", app.Name, r)
				}
			}
			for resource, use := range plainUse(p, app, r.Hosts) {
				if planned.PlannedRate != 0 {
					load[resource] += use * r.Share * planned.PlannedRate
				}
			}
		}
		wantNear(t, "the sum of the shares of "+app.Name, sum, 1, 1e-12)
	}
	for resource, fraction := range load {
		if !(fraction <= 1+1e-12) {
			t.Errorf("%s is at %.15g of its capacity", resource, fraction)
		}
	}
}

func allRoutes(p *Problem, app *App) [][]string {
	routes := [][]string{nil}
	for _, stage := range app.Stages {
		var longer [][]string
		for _, h := range p.Hosts {
			for _, r := range routes {
				if stage.Hosts == nil || slices.Contains(stage.Hosts, h.Name) {
					longer = append(longer, append(slices.Clone(r), h.Name))
				}
			}
		}
		routes = longer
	}
	return routes
}

// denseProgram maximises over named rows that are at most their limits, by gonum's solver.
type denseProgram struct {
	rows    []string
	limits  []float64
	columns []map[string]float64
	gains   []float64
}

func (d *denseProgram) row(name string, limit float64) {
	if !slices.Contains(d.rows, name) {
		d.rows, d.limits = append(d.rows, name), append(d.limits, limit)
	}
}

// add adds a variable. Rows that are new have the limit 1.
func (d *denseProgram) add(gain float64, column map[string]float64) {
	for _, name := range slices.Sorted(maps.Keys(column)) {
		d.row(name, 1)
	}
	d.columns, d.gains = append(d.columns, column), append(d.gains, gain)
}

// standard returns the arguments of lp.Simplex. Its slacks are the starting basis if they are feasible.
func (d *denseProgram) standard() (c []float64, a *mat.Dense, basis []int) {
	m, n := len(d.rows), len(d.columns)
	c, a = make([]float64, n+m), mat.NewDense(m, n+m, nil)
	for i, name := range d.rows {
		for j, column := range d.columns {
			c[j] = -d.gains[j]
			a.Set(i, j, column[name])
		}
		a.Set(i, n+i, 1)
		basis = append(basis, n+i)
	}
	if slices.Min(d.limits) < 0 {
		basis = nil
	}
	return c, a, basis
}

func (d *denseProgram) maximum() (float64, error) {
	c, a, basis := d.standard()
	value, _, err := lp.Simplex(c, a, d.limits, 1e-10, basis)
	return -value, err
}

// everyRoute has a variable for each route, which gains worth[q], and asks at least floor[q] of application q.
func everyRoute(p *Problem, worth, floor []float64) *denseProgram {
	d := new(denseProgram)
	for q := range p.Apps {
		app := &p.Apps[q]
		d.row(app.Name, -floor[q])
		for _, hosts := range allRoutes(p, app) {
			column := plainUse(p, app, hosts)
			column[app.Name] = -1
			d.add(worth[q], column)
		}
	}
	return d
}

// everyComponent is the paper's formulation of relative headroom for CPU alone: a variable for each stage on each host.
func everyComponent(p *Problem) *denseProgram {
	d, growth := new(denseProgram), map[string]float64{}
	for q := range p.Apps {
		app := &p.Apps[q]
		for s, stage := range app.Stages {
			row := fmt.Sprint(app.Name, "/", s)
			d.row(row, 0)
			growth[row] = 1
			for _, h := range p.Hosts {
				if slices.Contains(stage.Hosts, h.Name) {
					d.add(0, map[string]float64{row: -1, h.Name: app.Rate * reaching(app, s) * stage.CPU / h.CPU})
				}
			}
		}
	}
	d.add(1, growth)
	return d
}
