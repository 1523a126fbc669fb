package planner

import (
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/index"
	"github.com/weir/weir/planner/internal/region"
)

// workPerSecond is about what one core does.
const workPerSecond = 2.5e9

// reserve is the factor by which other applications may grow before they meet one that takes what is spare.
const reserve = 1.1

// exactJob finds the exact plan for a moment's costs and rates.
type exactJob struct {
	shape  int
	event  *event // nil for a routine review
	space  *region.Space
	known  region.Routing
	claims []float64
	wishes []float64
	held   []bool
	// large says that the plan is only approached.
	large bool
	// problem has the claims for rates. It is nil unless the job may shed, which it does below shedBelow.
	problem   *Problem
	shedBelow float64
	meter     simplex.Meter

	spare []float64 // by application
	point region.Point
	reach float64 // along the claims
	shed  *Plan
	err   error
}

func (j *exactJob) Run() {
	j.spare = make([]float64, len(j.claims))
	reached := true
	if j.large {
		j.approach()
	} else {
		reached = j.solve()
	}
	if j.problem != nil && reached && j.reach < j.shedBelow {
		// Should this fail, the latency controllers still shed, only not by worth.
		j.shed, _ = SolveShedding(j.problem)
	}
}

// solve reports whether it has found the true reach.
func (j *exactJob) solve() bool {
	solver := region.NewSolver(j.space, j.known, &j.meter)
	var errs [4]error
	j.reach, errs[0] = solver.Push(region.Ray{Slope: j.claims})
	if slices.Contains(j.held, true) {
		errs[1] = j.shareSpare(solver.Beyond(reserve))
		_, errs[2] = solver.Push(region.Ray{Slope: j.wishes})
	}
	j.point, errs[3] = solver.Pareto()
	j.err = errors.Join(errs[:]...)
	return errs[0] == nil
}

func (j *exactJob) approach() {
	found := j.space.Approach(j.known, region.Ray{Slope: j.claims}, &j.meter)
	j.reach = found.Reach
	if slices.Contains(j.held, true) {
		beyond := region.Ray{Slope: j.spareSlope(), Lag: make([]float64, len(j.claims))}
		for q, claim := range j.claims {
			beyond.Lag[q] = -claim * min(reserve, j.reach)
		}
		found = j.space.Approach(found.Routing, beyond, &j.meter)
		j.takeSpare(beyond.Slope, j.space.Along(found.Routing, beyond))
		found = j.space.Approach(found.Routing, region.Ray{Slope: j.wishes}, &j.meter)
	}
	j.point = j.space.Along(found.Routing, region.Ray{Slope: j.wishes})
}

func (j *exactJob) method() string {
	if j.large {
		return "near-exact"
	}
	return "exact"
}

// Cost estimates the CPU time that Run took, for a simulator to charge.
func (j *exactJob) Cost() time.Duration { return workTime(j.meter, workPerSecond) }

// shareSpare finds what is left for the sources that are held back, giving each the same CPU as far as possible.
func (j *exactJob) shareSpare(solver *region.Solver) error {
	slope := j.spareSlope()
	_, pushed := solver.Push(region.Ray{Slope: slope})
	point, err := solver.Pareto()
	j.takeSpare(slope, point)
	return errors.Join(pushed, err)
}

func (j *exactJob) spareSlope() []float64 {
	slope := make([]float64, len(j.held))
	for q, held := range j.held {
		if app := &j.space.Apps[q]; held && app.Class == region.Limited {
			slope[q] = app.Unit
			if effort := j.space.Net.Effort(&app.Tree, app.Lightest.Hosts); effort > 0 {
				slope[q] = 1 / effort
			}
		}
	}
	return slope
}

func (j *exactJob) takeSpare(slope []float64, point region.Point) {
	for q := range slope {
		if slope[q] > 0 {
			j.spare[q] = point.Rates[q]
			j.wishes[q] = max(j.claims[q], j.spare[q], j.space.Apps[q].Unit/100)
		}
	}
}

// indexJob builds an index around a moment's costs and rates.
type indexJob struct {
	shape int
	space *region.Space
	rates []float64
	known region.Routing
	meter simplex.Meter
	index *index.Index
}

func (j *indexJob) Run() { j.index = buildIndex(j.space, Relative, j.rates, j.known, &j.meter) }

// Cost estimates the CPU time that Run took, for a simulator to charge.
func (j *indexJob) Cost() time.Duration { return workTime(j.meter, workPerSecond) }

func workTime(work simplex.Meter, perSecond float64) time.Duration {
	return time.Duration(float64(work.Used) / perSecond * float64(time.Second))
}
