package fit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/weir/weir/planner"
)

// workload is a named set of problems, over which results are averaged.
type workload struct {
	name     string
	problems []*planner.Problem
}

// twoServers is the example of the FIT slides: two applications that cross the
// same two hosts, at costs of 1 and 3, and of 2 and 1.
func twoServers() *planner.Problem {
	app := func(name string, onA, onB float64) planner.App {
		return planner.App{Name: name, Rate: 1, Stages: []planner.Stage{
			{Parent: planner.Ingress, CPU: onA, Selectivity: 1, Hosts: []string{"a"}},
			{Parent: 0, CPU: onB, Selectivity: 1, Hosts: []string{"b"}, Worth: 1},
		}}
	}
	return &planner.Problem{
		Hosts: []planner.Host{{Name: "a", CPU: 1}, {Name: "b", CPU: 1}},
		Apps:  []planner.App{app("one", 1, 3), app("two", 2, 1)},
	}
}

// shape describes generated problems. Every stage has one host, so all methods share the routes.
type shape struct {
	apps, hosts int
	// split ends each application in two branches.
	split bool
}

// stagesPerApp is how many hosts an application crosses, if there are as many.
const stagesPerApp = 4

func (s shape) workload(seeds int) workload {
	w := workload{name: fmt.Sprintf("chains-%dx%d", s.apps, s.hosts)}
	if s.split {
		w.name = fmt.Sprintf("trees-%dx%d", s.apps, s.hosts)
	}
	for seed := range seeds {
		w.problems = append(w.problems, s.draw(rand.New(rand.NewPCG(1, uint64(seed)))))
	}
	return w
}

// draw gives costs of 0.4 to 4 ms, selectivities of 0.5 to 1 and weights of 1 to 5.
func (s shape) draw(r *rand.Rand) *planner.Problem {
	between := func(low, high float64) float64 { return low * math.Pow(high/low, r.Float64()) }
	p := &planner.Problem{}
	for h := range s.hosts {
		p.Hosts = append(p.Hosts, planner.Host{Name: fmt.Sprint("h", h), CPU: 1})
	}
	for q := range s.apps {
		app := planner.App{Name: fmt.Sprint("a", q), Rate: between(100, 400)}
		add := func(parent, host int) {
			app.Stages = append(app.Stages, planner.Stage{
				Parent: parent, CPU: between(0.0004, 0.004), Selectivity: between(0.5, 1), Hosts: []string{p.Hosts[host].Name},
			})
		}
		hosts := slices.Sorted(slices.Values(r.Perm(s.hosts)[:min(s.hosts, stagesPerApp)]))
		for i, host := range hosts {
			add(i-1, host)
		}
		if s.split {
			add(len(hosts)-2, hosts[len(hosts)-1])
		}
		for _, o := range app.Outputs() {
			worth := between(1, 5)
			for i := o; i != planner.Ingress; i = app.Stages[i].Parent {
				worth *= app.Stages[i].Selectivity
			}
			app.Stages[o].Worth = worth
		}
		p.Apps = append(p.Apps, app)
	}
	return p
}

// workloads are the scenario, or else the slides' example and three generated ones.
func (o Options) workloads() []workload {
	if o.Scenario != nil {
		return []workload{{"scenario", []*planner.Problem{o.Scenario}}}
	}
	return []workload{
		{"two-servers", []*planner.Problem{twoServers()}},
		shape{apps: 4, hosts: 3}.workload(o.Seeds),
		shape{apps: 3, hosts: 4, split: true}.workload(o.Seeds),
		shape{apps: 50, hosts: 12, split: true}.workload(o.Seeds),
	}
}

// atLoad scales p's rates to load times the most that fits with nothing shed,
// and returns BARRE's routes for them.
func atLoad(p *planner.Problem, load float64) (*planner.Problem, *planner.Plan, error) {
	routes, err := planner.Solve(p, planner.Relative)
	if err != nil {
		return nil, nil, err
	}
	if routes.Headroom <= -1 || routes.Headroom >= planner.Unlimited {
		return nil, nil, fmt.Errorf("a load cannot be set: the headroom is %g", routes.Headroom)
	}
	scaled := *p
	scaled.Apps = slices.Clone(p.Apps)
	for q := range scaled.Apps {
		scaled.Apps[q].Rate *= load * (1 + routes.Headroom)
	}
	return &scaled, routes, nil
}
