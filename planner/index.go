package planner

import (
	"fmt"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/index"
	"github.com/weir/weir/planner/internal/region"
)

// Work is counted in the solver's multiplications, so that budgets give the same
// result on every run. See workPerSecond for the scale.
const (
	// indexWork bounds NewIndex.
	indexWork = 4e9
	// backgroundWork bounds an index that a policy builds, on a host with other things to do.
	backgroundWork = 1e9
	// exactWork bounds a policy's exact plan.
	exactWork = 2e10
	// inlineWork is what a policy may spend on an exact plan within a step.
	inlineWork = 1e7
	// promptWork is what it may spend there on a large cluster.
	promptWork = 2e8
	// idleWork is the work a second that a policy may average on jobs that no event asked for.
	idleWork = 1e8
)

// Index is BARRE's Index Point Database: plans solved in advance, from which
// one for any rates is mixed at once. It is for one goroutine at a time.
type Index struct {
	problem  *Problem
	headroom Headroom
	space    *region.Space
	points   *index.Index
}

// NewIndex builds an index that is densest around the problem's rates, in about
// two seconds at most. It keeps p.
func NewIndex(p *Problem, h Headroom) (*Index, error) {
	if err := p.validateExact(); err != nil {
		return nil, err
	}
	space := p.space()
	return &Index{p, h, space, buildIndex(space, h, p.rates(), nil, &simplex.Meter{Limit: indexWork})}, nil
}

func buildIndex(space *region.Space, h Headroom, rates []float64, known region.Routing, meter *simplex.Meter) *index.Index {
	return index.Build(space, index.Options{
		Rates: rates, Absolute: h == Absolute, Known: known, Meter: meter,
		Ray: func(rates []float64) region.Ray {
			ray, _ := h.ray(rates)
			return ray
		},
	})
}

// Plan answers rates, which are in the order of the problem's applications, from
// the index alone. Its headroom is what its routes really leave: at most the exact plan's.
func (ix *Index) Plan(rates []float64) (*Plan, error) {
	if len(rates) != len(ix.problem.Apps) {
		return nil, fmt.Errorf("%d rates for %d applications", len(rates), len(ix.problem.Apps))
	}
	for q, rate := range rates {
		if err := inRange(quantity{"rate", rate}); err != nil {
			return nil, fmt.Errorf("application %q: %w", ix.problem.Apps[q].Name, err)
		}
	}
	ray, _ := ix.headroom.ray(rates)
	point := ix.space.Along(ix.points.Lookup(rates, ray), ray)
	return ix.problem.withRates(rates).plan(ix.space, ix.headroom, point), nil
}

// Len is the number of points in the index.
func (ix *Index) Len() int { return ix.points.Len() }

// Bytes estimates the memory that the index takes.
func (ix *Index) Bytes() int { return ix.points.Bytes() }
