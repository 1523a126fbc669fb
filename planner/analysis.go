package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/region"
	"github.com/weir/weir/planner/internal/route"
)

// MaxRates gives the highest rate of each application when it has the cluster to itself, and its batches are full.
func MaxRates(p *Problem) ([]float64, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	space := p.Busy().space()
	return maxRates(space, space.Rows() <= exactRows)
}

func maxRates(space *region.Space, exactly bool) ([]float64, error) {
	rates := make([]float64, len(space.Apps))
	for q := range rates {
		reach, err := space.Alone(q, exactly)
		if err != nil {
			return nil, unsolved(err)
		}
		rates[q] = min(reach, Unlimited)
	}
	return rates, nil
}

// Analysis is all that can be said of a problem at its rates.
type Analysis struct {
	Plan     *Plan
	MaxRates []float64
	// Bottlenecks are as [Bottlenecks] has them if the answer is Exact. Otherwise each CoreGain is only an upper bound.
	Bottlenecks []Bottleneck
	Exact       bool
}

// Analyze is Solve, MaxRates and Bottlenecks in one. With exactly it takes however long an exact answer needs.
func Analyze(p *Problem, h Headroom, exactly bool) (*Analysis, error) {
	validate := p.Validate
	if exactly {
		validate = p.validateExact
	}
	if err := validate(); err != nil {
		return nil, err
	}
	found, err := p.solve(h, exactly)
	if err != nil {
		return nil, err
	}
	a := &Analysis{Plan: found.plan, Exact: found.estimate == nil}
	a.Bottlenecks, err = p.bottlenecksOf(found, h)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(p.Apps, func(app App) bool { return app.Linger > 0 }) {
		found.space = p.Busy().space()
	}
	a.MaxRates, err = maxRates(found.space, a.Exact)
	return a, err
}

// Bottleneck is a resource that limits the headroom.
type Bottleneck struct {
	// Host is the name of a host or, for "machine cpu", of a machine or, for "one core", of a serial stage.
	Host string `json:"host"`
	// Resource is "cpu", "net in", "net out", "machine cpu" or "one core".
	Resource string `json:"resource"`
	// Weight is its part in the limit. The weights of all bottlenecks sum to 1.
	Weight float64 `json:"weight"`
	// CoreGain is the headroom that one more core there would add, all else equal.
	// It is 0 for the network, and where something else limits just as much.
	CoreGain float64 `json:"core_gain"`
}

var resourceNames = map[route.Kind]string{
	route.CPU: "cpu", route.NetIn: "net in", route.NetOut: "net out", route.MachineCPU: "machine cpu", route.Core: "one core",
}

// Bottlenecks lists the resources that limit the exact plan's headroom, weightiest
// first. It solves the problem again for each, so CoreGain is no extrapolation.
// For a large cluster it lists those that prove the plan's gap, and CoreGain is the most that a core could add.
func Bottlenecks(p *Problem, h Headroom) ([]Bottleneck, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	found, err := p.solve(h, false)
	if err != nil {
		return nil, err
	}
	return p.bottlenecksOf(found, h)
}

func (p *Problem) bottlenecksOf(found solution, h Headroom) ([]Bottleneck, error) {
	space := found.space
	ray, _ := h.ray(p.rates())
	if found.estimate != nil {
		return roughBottlenecks(space, *found.estimate), nil
	}
	solver := region.NewSolver(space, nil, nil)
	reach, err := solver.Push(ray)
	if err != nil {
		return nil, unsolved(err)
	}
	list, resources := bottlenecks(space, solver.Prices())
	for i, r := range resources {
		if resource := space.Net.Resources[r]; resource.Kind == route.CPU || resource.Kind == route.MachineCPU {
			more, err := solver.Grant(r, 1/resource.Capacity)
			if err != nil {
				return nil, unsolved(err)
			}
			if more > reach*(1+1e-9) {
				list[i].CoreGain = more - reach
			}
		}
	}
	return list, nil
}

// roughBottlenecks leaves out the resources whose prices are next to nothing.
func roughBottlenecks(space *region.Space, estimate region.Estimate) []Bottleneck {
	prices := slices.Clone(estimate.Prices)
	dearest := slices.Max(append(prices, 0))
	for r, price := range prices {
		if price < dearest/100 {
			prices[r] = 0
		}
	}
	list, resources := bottlenecks(space, prices)
	for i, r := range resources {
		if resource := space.Net.Resources[r]; (resource.Kind == route.CPU || resource.Kind == route.MachineCPU) && resource.Capacity > 0 {
			list[i].CoreGain = min(estimate.Bound*(1+prices[r]/resource.Capacity)-estimate.Reach, Unlimited)
		}
	}
	return list
}

// bottlenecks describes the resources that have a price, and gives their numbers.
func bottlenecks(space *region.Space, prices []float64) (list []Bottleneck, resources []int) {
	sum := 0.0
	for r, price := range prices {
		if price > 0 {
			resources = append(resources, r)
			sum += price
		}
	}
	slices.SortStableFunc(resources, func(a, b int) int { return cmp.Compare(float32(prices[b]), float32(prices[a])) })
	for _, r := range resources {
		resource := space.Net.Resources[r]
		list = append(list, Bottleneck{Host: resource.Owner, Resource: resourceNames[resource.Kind], Weight: prices[r] / sum})
	}
	return list, resources
}

// shortage says in a few words why a routing cannot carry the rates, or nothing if it can.
func (p *Problem) shortage(space *region.Space, routing region.Routing, rates []float64) string {
	// Routes from the index, or kept through small changes, fill their resources only nearly alike.
	const listed, nearly = 5, 0.9
	var parts []string
	for q, app := range p.Apps {
		if space.Apps[q].Class == region.Stuck {
			parts = append(parts, "no host can run "+app.Name+stageWithoutHost(&app, &space.Apps[q].Tree))
		}
	}
	load := space.Load(routing, rates)
	fullest := slices.Max(append(load, 1))
	for r := range load {
		if load[r] <= max(1, nearly*fullest) {
			load[r] = 0
		}
	}
	list, _ := bottlenecks(space, load)
	for i, b := range list {
		if i > 0 && b.Resource == list[i-1].Resource {
			parts = append(parts, b.Host)
		} else {
			parts = append(parts, b.Resource+" of "+b.Host)
		}
	}
	if len(parts) > listed {
		parts = append(parts[:listed], fmt.Sprintf("and %d more", len(parts)-listed))
	}
	return strings.Join(parts, ", ")
}

func stageWithoutHost(app *App, tree *route.Tree) string {
	for s, stage := range tree.Stages {
		if len(stage.Hosts) == 0 {
			return "'s stage " + app.Stages[s].Name
		}
	}
	return ""
}

// Boundary traces the edge of the feasible region of applications x and y while
// the others keep their rates. It returns the corners as pairs of rates, from the
// y axis to the x axis, or nothing if the others alone do not fit. It fails for an
// application whose rate nothing limits.
func Boundary(p *Problem, x, y string) ([][2]float64, error) {
	if err := p.validateExact(); err != nil {
		return nil, err
	}
	space, others := p.space(), p.rates()
	var pair [2]int
	for i, name := range []string{x, y} {
		q := slices.IndexFunc(p.Apps, func(a App) bool { return a.Name == name })
		if q < 0 {
			return nil, fmt.Errorf("no application is named %q", name)
		}
		if space.Apps[q].Class == region.Free {
			return nil, fmt.Errorf("application %q costs nothing, so its rate has no limit", name)
		}
		pair[i] = q
		others[q] = 0
	}
	if x == y {
		return nil, errors.New("a boundary takes two different applications")
	}
	solver := region.NewSolver(space, nil, &simplex.Meter{Limit: solveWork})
	reach, err := solver.Push(region.Ray{Slope: others})
	if err != nil {
		return nil, unsolved(err)
	}
	if reach < 1 {
		return nil, nil
	}
	corners, err := solver.Section(1, pair)
	if err != nil {
		return nil, unsolved(err)
	}
	return corners, nil
}
