package planner

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/feasible"
	"github.com/weir/weir/planner/internal/region"
	"github.com/weir/weir/planner/internal/route"
	"github.com/weir/weir/planner/internal/shed"
)

// SolveShedding chooses routes, and a Keep for each output. In order, it serves:
//
//  1. the lossless applications, which keep everything; if they do not fit,
//     their PlannedRate is a max-min fair fraction of their rate;
//  2. each MinShare, or a max-min fair fraction of it;
//  3. the highest score, as ShedScore counts it;
//  4. the most records kept, and then the least CPU.
//
// The score is the optimum, with one exception: where hops cost something and
// an application with a split has a choice of hosts, the plan may score less.
func SolveShedding(p *Problem) (*Plan, error) {
	if err := p.validateShedding(); err != nil {
		return nil, err
	}
	net, trees := p.compile()
	apps := make([]shed.App, len(p.Apps))
	for q := range p.Apps {
		apps[q] = shedApp(&p.Apps[q], trees[q])
	}
	solution, err := shed.Solve(net, apps)
	if err != nil {
		return nil, unsolved(err)
	}
	space := region.NewSpace(net, trees)
	// The headroom only informs, so an estimate will do if rounding gets in the way.
	reach, _ := region.NewSolver(space, nil, nil).Push(region.Ray{Slope: p.rates()})
	routes := &Plan{Headroom: p.headroom(space, Relative, reach)}
	outcome := &feasible.Outcome{Keep: map[string][]float64{}, Served: map[string]float64{}}
	for q, app := range p.Apps {
		routes.Apps = append(routes.Apps, AppPlan{Name: app.Name, Routes: p.routes(solution.Routing[q])})
		if app.Lossless {
			outcome.Served[app.Name] = solution.Keep[q][0]
		} else {
			outcome.Keep[app.Name] = solution.Keep[q]
		}
	}
	if solution.Short {
		if err := rebalance(p, routes, outcome); err != nil {
			return nil, err
		}
	}
	return shedPlan(p, routes, outcome), nil
}

// validateShedding adds to Validate the checks of what only shedding reads.
func (p *Problem) validateShedding() error {
	if err := p.validateExact(); err != nil {
		return err
	}
	for q := range p.Apps {
		if err := checkRouted(&p.Apps[q], nil); err != nil {
			return fmt.Errorf("application %q: %w", p.Apps[q].Name, err)
		}
	}
	return nil
}

func shedApp(app *App, tree route.Tree) shed.App {
	a := shed.App{Tree: tree, Rate: app.Rate, Lossless: app.Lossless}
	if app.Lossless || len(app.Stages) == 0 {
		a.Outputs = []shed.Output{{Floor: 1}}
		return a
	}
	for _, s := range app.Outputs() {
		a.Outputs = append(a.Outputs, shed.Output{Stage: s, Worth: app.Stages[s].Worth * app.Rate, Floor: app.MinShare})
	}
	return a
}

// rebalance replaces outcome's keeps by the best that the routes allow.
func rebalance(p *Problem, routes *Plan, outcome *feasible.Outcome) error {
	loads, err := newSiteLoads(p, routes)
	if err != nil {
		return err
	}
	var inputs []feasible.Input
	var worth, floor []float64
	for _, name := range slices.Sorted(maps.Keys(outcome.Keep)) {
		in := loads.inputs[name]
		inputs = append(inputs, in)
		worth = append(worth, in.Worth...)
		floor = append(floor, slices.Repeat([]float64{in.MinShare}, len(in.Worth))...)
	}
	q := &feasible.Query{Forest: feasible.NewForest(inputs), Held: outcome.Served}
	q.Base = q.Forest.Levels(outcome.Keep)
	for b := range q.Base {
		q.Base[b] = min(q.Base[b], floor[b])
	}
	sites, _ := loads.overloaded()
	// The floors first: a branch tied to its siblings may have been left short of one.
	q.Base, err = feasible.Maximize(sites, q, floor, floor)
	if err != nil {
		return unsolved(err)
	}
	levels, err := feasible.Maximize(sites, q, q.Forest.Levels(nil), worth)
	if err != nil {
		return unsolved(err)
	}
	q.Forest.Store(outcome.Keep, levels)
	return nil
}
