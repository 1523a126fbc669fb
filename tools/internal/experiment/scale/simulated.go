package scale

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/baseline"
	"github.com/weir/weir/tools/internal/experiment/burst"
	"github.com/weir/weir/tools/internal/sim"
)

const (
	warmup, length = 1500 * time.Millisecond, 1500 * time.Millisecond
	// One application in burstOneIn bursts, to at most mostBurst times its rate, and leaves the best plan burstRoom.
	burstOneIn, mostBurst, burstRoom = 30, 10, 0.15
	// Hosts lend hostCores on average. That and linger keep the batches few enough to simulate.
	hostCores, linger = 0.25, 20 * time.Millisecond
)

func (o Options) simulate(ctx context.Context) (experiment.Outcome, error) {
	table := &experiment.Table{
		Keys: []string{"offers"}, Measures: []string{"burst_times", "planning_ms", "longest_step_ms", "rerouted_after_ms", "missed_pct", "frozen_missed_pct"},
	}
	for _, offers := range []string{"sparse", "everywhere"} {
		runs := make([][]float64, o.Seeds)
		for seed := range runs {
			trial, factor, err := o.draw(uint64(seed+1), offers == "everywhere")
			if err != nil {
				return experiment.Outcome{}, err
			}
			runs[seed], err = measure(ctx, trial, factor)
			if err != nil {
				return experiment.Outcome{}, err
			}
		}
		table.Add([]string{offers}, runs)
	}
	return experiment.Outcome{Table: table}, nil
}

// draw returns a cluster that is half full, and the factor of its burst.
func (o Options) draw(seed uint64, everywhere bool) (trial sim.Trial, factor float64, err error) {
	p, err := burst.Cluster(seed, o.Apps, o.Hosts, hostCores*float64(o.Hosts))
	if err == nil && everywhere {
		err = offerEverywhere(p)
	}
	trial = sim.Trial{
		Problem: p, Rates: map[string]sim.Schedule{}, Warmup: warmup, Duration: warmup + length,
		Buffer: 250 * time.Millisecond, Deadline: 100 * time.Millisecond, Linger: linger, Seed: seed,
	}
	for factor = mostBurst; err == nil; factor *= 0.85 {
		for q := 0; q < o.Apps; q += burstOneIn {
			trial.Rates[p.Apps[q].Name] = sim.Schedule{{At: warmup, Value: factor * p.Apps[q].Rate}}
		}
		var best *planner.Plan
		best, err = planner.Solve(inBurst(trial), planner.Relative)
		if err == nil && best.Headroom >= burstRoom {
			break
		}
	}
	return trial, factor, err
}

func offerEverywhere(p *planner.Problem) error {
	each := func(change func(*planner.Stage)) {
		for _, app := range p.Apps {
			for s := range app.Stages {
				change(&app.Stages[s])
			}
		}
	}
	each(func(s *planner.Stage) { s.Hosts = nil })
	plan, err := planner.Solve(p, planner.Relative)
	if err == nil {
		each(func(s *planner.Stage) { s.CPU *= (1 + plan.Headroom) / 2 })
	}
	return err
}

func inBurst(trial sim.Trial) *planner.Problem {
	p := *trial.Problem
	p.Apps = slices.Clone(p.Apps)
	for q, app := range p.Apps {
		p.Apps[q].Rate = trial.Rates[app.Name].At(warmup, app.Rate)
	}
	return &p
}

func measure(ctx context.Context, trial sim.Trial, factor float64) ([]float64, error) {
	watched := &stopwatch{Policy: planner.NewBARRE(planner.BARREOptions{}), burst: inBurst(trial)}
	trial.Policy = watched
	result, err := sim.Run(ctx, trial)
	trial.Policy = baseline.Frozen(warmup)
	frozen, frozenErr := sim.Run(ctx, trial)
	after := math.NaN()
	if watched.rerouted > 0 {
		after = milliseconds(watched.rerouted - warmup)
	}
	return []float64{
		factor, milliseconds(watched.planning), milliseconds(watched.longest), after, 100 * result.Missed / result.Offered, 100 * frozen.Missed / frozen.Offered,
	}, errors.Join(err, frozenErr)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// stopwatch adds up the real time of a policy's steps, and of the jobs that they take in, from the burst until a plan carries it.
type stopwatch struct {
	planner.Policy
	burst *planner.Problem

	planning, longest time.Duration
	// rerouted is the simulated time of that plan, or 0.
	rerouted time.Duration
}

func (s *stopwatch) Step(o planner.Observation) planner.Decision {
	var jobs time.Duration
	for i, done := range o.Done {
		job := done.(*timedJob)
		o.Done[i] = job.Job
		jobs += job.took
	}
	start := time.Now()
	decision := s.Policy.Step(o)
	took := time.Since(start)
	for i, job := range decision.Jobs {
		decision.Jobs[i] = &timedJob{Job: job}
	}
	if o.Now <= warmup {
		return decision
	}
	s.longest = max(s.longest, took)
	if s.rerouted > 0 {
		return decision
	}
	s.planning += took + jobs
	if decision.Plan != nil {
		if carried, err := planner.Assess(s.burst, decision.Plan); err == nil && carried.Headroom >= 0 {
			s.rerouted = o.Now
		}
	}
	return decision
}

// timedJob comes back to the policy after as long as it really took.
type timedJob struct {
	planner.Job
	took time.Duration
}

func (j *timedJob) Run() {
	start := time.Now()
	j.Job.Run()
	j.took = time.Since(start)
}

func (j *timedJob) Cost() time.Duration { return j.took }
