package fit

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/experiment"
)

// heavyLoad is the load, as a multiple of capacity, at which FIT's costs are measured.
const heavyLoad = 3

var (
	loads  = []float64{0.5, 1, 1.25, 1.5, 2, 3, 5, 10}
	bounds = []float64{0.3, 0.2, 0.1, 0.05, 0.02, 0.01}
	crowds = []int{2, 3, 5, 10, 20, 50, 100, 200}
)

// trial is a problem at some load, with its optimum.
type trial struct {
	problem *planner.Problem
	routes  *planner.Plan
	best    float64
	solving time.Duration
}

// measure gives a value for each of a table's measures.
type measure func(trial) ([]float64, error)

// addRow measures every problem at one load.
func addRow(ctx context.Context, table *experiment.Table, problems []*planner.Problem, load float64, m measure, keys ...string) error {
	var runs [][]float64
	for _, p := range problems {
		if err := ctx.Err(); err != nil {
			return err
		}
		t, err := newTrial(p, load)
		if err != nil {
			return err
		}
		run, err := m(t)
		if err != nil {
			return err
		}
		runs = append(runs, run)
	}
	table.Add(keys, runs)
	return nil
}

func newTrial(p *planner.Problem, load float64) (t trial, err error) {
	t.problem, t.routes, err = atLoad(p, load)
	if err != nil {
		return t, err
	}
	began := time.Now()
	plan, err := planner.SolveShedding(t.problem)
	if err != nil {
		return t, err
	}
	t.solving = time.Since(began)
	t.best = planner.ShedScore(t.problem, plan)
	return t, nil
}

// percent is a plan's score as a percentage of the optimum.
func (t trial) percent(plan *planner.Plan) float64 {
	if t.best == 0 {
		return 100
	}
	// Rounding removes the noise in the last bits of equal scores.
	return math.Round(1e8*planner.ShedScore(t.problem, plan)/t.best) / 1e6
}

func compareMethods(t trial) ([]float64, error) {
	fit, err := planner.ShedByFIT(t.problem, t.routes, planner.FITOptions{})
	if err != nil {
		return nil, err
	}
	local, err := planner.ShedLocally(t.problem, t.routes)
	if err != nil {
		return nil, err
	}
	return []float64{
		t.best, planner.ShedScore(t.problem, fit.Plan), planner.ShedScore(t.problem, local),
		t.percent(fit.Plan), t.percent(local),
	}, nil
}

// againstLoad runs the three methods from half of capacity to ten times it.
func againstLoad(ctx context.Context, o Options) (*experiment.Table, error) {
	table := &experiment.Table{
		Keys:     []string{"workload", "load"},
		Measures: []string{"solver", "fit", "local", "fit_percent", "local_percent"},
	}
	for _, w := range o.workloads() {
		for _, load := range loads {
			if err := addRow(ctx, table, w.problems, load, compareMethods, w.name, fmt.Sprint(load)); err != nil {
				return nil, fmt.Errorf("%s: %w", w.name, err)
			}
		}
	}
	return table, nil
}

// costMeasures are those of costOf. Times are for all hosts together, in one process.
var costMeasures = []string{"cells", "entries", "passes", "stated_percent", "lost_percent", "fit_ms", "solver_ms"}

func costOf(options planner.FITOptions) measure {
	return func(t trial) ([]float64, error) {
		began := time.Now()
		result, err := planner.ShedByFIT(t.problem, t.routes, options)
		if err != nil {
			return nil, err
		}
		took := time.Since(began)
		var cells, entries, passes int
		for _, group := range result.Groups {
			cells += group.Cells
			entries += group.Entries
			passes += group.Passes
		}
		return []float64{
			float64(cells), float64(entries), float64(passes), 100 * result.Error, 100 - t.percent(result.Plan),
			1e3 * took.Seconds(), 1e3 * t.solving.Seconds(),
		}, nil
	}
}

// againstBound has tables alone meet ever smaller error bounds, until they reach their size limit.
func againstBound(ctx context.Context, o Options) (*experiment.Table, error) {
	table := &experiment.Table{Keys: []string{"inputs", "bound_percent"}, Measures: costMeasures}
	for inputs := 2; inputs <= 5; inputs++ {
		w := shape{apps: inputs, hosts: 3}.workload(o.Seeds)
		for _, bound := range bounds {
			cost := costOf(planner.FITOptions{Error: bound, Size: o.Size, Passes: -1})
			if err := addRow(ctx, table, w.problems, heavyLoad, cost, fmt.Sprint(inputs), fmt.Sprint(100*bound)); err != nil {
				return nil, err
			}
		}
	}
	return table, nil
}

// againstInputs runs FIT with its defaults as more and more inputs compete.
func againstInputs(ctx context.Context, o Options) (*experiment.Table, error) {
	table := &experiment.Table{Keys: []string{"inputs", "hosts"}, Measures: costMeasures}
	for _, inputs := range crowds {
		s := shape{apps: inputs, hosts: max(3, inputs/4)}
		cost := costOf(planner.FITOptions{})
		if err := addRow(ctx, table, s.workload(o.Seeds).problems, heavyLoad, cost, fmt.Sprint(inputs), fmt.Sprint(s.hosts)); err != nil {
			return nil, err
		}
	}
	return table, nil
}
