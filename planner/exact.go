package planner

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/region"
)

// Unlimited stands for a headroom or a rate that nothing bounds. It is finite so that JSON can hold it.
const Unlimited = 1e30

// Headroom is the way in which all rates are taken to grow at once.
type Headroom int

const (
	// Relative headroom c lets every rate grow to rate·(1 + c).
	Relative Headroom = iota
	// Absolute headroom c lets every rate grow to rate + c.
	Absolute
)

// ray returns the line along which the rates grow, and the t on it that is no headroom.
func (h Headroom) ray(rates []float64) (ray region.Ray, now float64) {
	if h == Absolute {
		return region.Through(rates, slices.Repeat([]float64{1}, len(rates)))
	}
	return region.Ray{Slope: rates}, 1
}

// Solve returns BARRE's exact plan. It has the highest headroom that all
// applications share; of such plans, the highest sum of their own headrooms;
// and of those, the least CPU and the fewest hops.
//
// An application that no route can carry has PlannedRate 0 and makes Headroom
// negative, but the others are planned as if it were not there.
//
// A large cluster gets a plan that is proven to be within 2% of the highest headroom: see Plan.Gap.
func Solve(p *Problem, h Headroom) (*Plan, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	found, err := p.solve(h, false)
	return found.plan, err
}

// Solve is exact up to exactRows, unless that takes over solveWork. It then has approachWork.
const exactRows, solveWork, approachWork = 750, 1e10, 2e11

// solution has an estimate unless it is exact.
type solution struct {
	plan     *Plan
	space    *region.Space
	estimate *region.Estimate
}

func (p *Problem) solve(h Headroom, exactly bool) (solution, error) {
	space, rates, meter := p.space(), p.rates(), simplex.Meter{Limit: solveWork}
	if exactly {
		meter.Limit = 0
	}
	if exactly || space.Rows() <= exactRows {
		point, err := exact(space, h, rates, nil, &meter)
		if err != nil && !meter.Spent() {
			return solution{}, unsolved(err)
		} else if !meter.Spent() {
			return solution{plan: p.plan(space, h, point), space: space}, nil
		}
	}
	ray, _ := h.ray(rates)
	routing := make(region.Routing, len(rates))
	space.Complete(routing, rates)
	estimate := space.Approach(routing, ray, &simplex.Meter{Limit: approachWork})
	point := space.Along(space.House(estimate.Routing, ray), ray)
	estimate.Reach = point.Reach
	plan := p.plan(space, h, point)
	plan.Gap = estimate.Gap()
	return solution{plan, space, &estimate}, nil
}

// exact finds the Pareto point for the rates. With an error, it is feasible but may not be the best.
func exact(space *region.Space, h Headroom, rates []float64, known region.Routing, meter *simplex.Meter) (region.Point, error) {
	ray, _ := h.ray(rates)
	solver := region.NewSolver(space, known, meter)
	reach, pushed := solver.Push(ray)
	point, err := solver.Pareto()
	if point.Reach < reach*(1-1e-4) {
		err = simplex.ErrUnstable
	}
	return space.Housed(point, ray), errors.Join(pushed, err)
}

func unsolved(err error) error {
	if errors.Is(err, simplex.ErrBudget) {
		return fmt.Errorf("there are too many hosts and applications to work this out exactly: %w", err)
	}
	return fmt.Errorf("costs and capacities are too far apart in size to plan exactly: %w", err)
}

// Cheapest returns the plan that carries the rates with the least CPU and the
// fewest hops, and makes no provision for a burst. If they do not fit, it
// carries the largest common fraction of them.
func Cheapest(p *Problem) (*Plan, error) {
	if err := p.validateExact(); err != nil {
		return nil, err
	}
	space := p.space()
	ray, now := Relative.ray(p.rates())
	solver := region.NewSolver(space, nil, nil)
	_, pushed := solver.Push(ray)
	point, err := solver.Cheapest(now)
	if err = errors.Join(pushed, err); err != nil {
		return nil, unsolved(err)
	}
	return p.plan(space, Relative, point), nil
}

// Assess returns a plan with the routes of the given one, which may have been
// made for other rates and costs, and the relative headroom that they leave in p.
// Routes that p does not allow are replaced.
func Assess(p *Problem, plan *Plan) (*Plan, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	space, rates := p.space(), p.rates()
	routing := p.routing(space, plan)
	space.Complete(routing, rates)
	return p.plan(space, Relative, space.Along(routing, region.Ray{Slope: rates})), nil
}

// plan describes a point that was found for the problem's rates.
func (p *Problem) plan(space *region.Space, h Headroom, point region.Point) *Plan {
	plan := &Plan{Headroom: p.headroom(space, h, point.Reach), Apps: make([]AppPlan, len(p.Apps))}
	for q, app := range p.Apps {
		plan.Apps[q] = AppPlan{
			Name: app.Name, Rate: app.Rate,
			PlannedRate: min(point.Rates[q], Unlimited), Routes: p.routes(point.Routing[q]),
		}
	}
	return plan
}

// headroom converts the t that the limited applications reach.
func (p *Problem) headroom(space *region.Space, h Headroom, reach float64) float64 {
	ray, now := h.ray(p.rates())
	c := math.Min(reach-now, Unlimited)
	for q, app := range p.Apps {
		if space.Apps[q].Class == region.Stuck && ray.Slope[q] > 0 {
			c = min(c, 0-app.Rate/ray.Slope[q])
		}
	}
	return c
}
