// Package burst is the experiment of the BARRE paper, and harder ones like it.
package burst

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/baseline"
	"github.com/weir/weir/tools/internal/sim"
)

// Limits on Options, which keep a run within hours.
const (
	maxSize, maxSeeds, maxLevel = 200, 100, 1000
	maxState                    = 1500
	maxTime                     = 10 * time.Minute
)

// Runner carries out trials, on simulated or on live hosts.
type Runner interface {
	// Name goes into titles and file names.
	Name() string
	// Parallel is how many trials may run at once.
	Parallel() int
	// Fit turns the cluster drawn from a seed into the one that trials use.
	Fit(ctx context.Context, seed uint64, p *planner.Problem) (*planner.Problem, error)
	Run(context.Context, sim.Trial) (sim.Result, error)
}

// Simulator is the Runner that simulates.
type Simulator struct{}

// Name implements Runner.
func (Simulator) Name() string { return "sim" }

// Parallel implements Runner.
func (Simulator) Parallel() int { return runtime.GOMAXPROCS(0) }

// Fit implements Runner.
func (Simulator) Fit(_ context.Context, _ uint64, p *planner.Problem) (*planner.Problem, error) {
	return p, nil
}

// Run implements Runner.
func (Simulator) Run(ctx context.Context, t sim.Trial) (sim.Result, error) { return sim.Run(ctx, t) }

// Options say what to run. Start from Defaults.
type Options struct {
	experiment.Output
	Apps, Hosts, Seeds int
	// FirstSeed is the seed of the first cluster.
	FirstSeed uint64
	// Cores is the CPU of all hosts together.
	Cores float64
	// Policies are names from policyNames.
	Policies []string
	// Levels, unless empty, replace each workload's own sizes of burst.
	Levels []float64
	// States are the megabytes of keyed state that the part "keyed" tries.
	States []float64
	// Traces are counts over time, which the part "trace" needs.
	Traces [][]float64
	// Length is how long a burst lasts. For the others, see sim.Trial.
	Warmup, Length, Buffer, Deadline time.Duration
	Even                             bool
}

// Defaults is the paper's setting.
func Defaults() Options {
	return Options{
		Apps: 11, Hosts: 12, Seeds: 5, FirstSeed: 1, Cores: 1, Policies: policyNames(), States: []float64{10},
		Warmup: 2 * time.Second, Length: 5 * time.Second, Buffer: 250 * time.Millisecond, Deadline: 100 * time.Millisecond,
		Output: experiment.DefaultOutput("all", "few", "index"),
	}
}

// PartNames lists the workloads, the measurement of the index, and the parts with a keyed stage.
func PartNames() []string { return []string{"all", "few", "trace", "index", "keyed", "spread"} }

// policyNames lists BARRE and its baselines.
func policyNames() []string {
	return []string{"barre", "frozen", "none", "reserve", "dynamic", "dynamic+reserve", "even"}
}

var policies = map[string]func(warmup time.Duration) planner.Policy{
	"barre":  func(time.Duration) planner.Policy { return planner.NewBARRE(planner.BARREOptions{}) },
	"frozen": baseline.Frozen, "none": baseline.NoHandling, "reserve": baseline.Reservation,
	"dynamic": baseline.Dynamic, "dynamic+reserve": baseline.DynamicReservation, "even": baseline.EvenSplit,
}

// Validate reports the first option that is out of range.
func (o *Options) Validate() error {
	switch {
	case o.Apps < bursting || o.Apps > maxSize || o.Hosts < 1 || o.Hosts > maxSize:
		return fmt.Errorf("there must be %d to %d applications and 1 to %d hosts", bursting, maxSize, maxSize)
	case o.Seeds < 1 || o.Seeds > maxSeeds:
		return fmt.Errorf("there must be 1 to %d seeds", maxSeeds)
	case !(o.Cores >= 0.01 && o.Cores <= 1e4):
		return errors.New("there must be 0.01 to 10000 cores")
	case o.Warmup < 0 || min(o.Length, o.Buffer, o.Deadline) <= 0 || max(o.Warmup, o.Length, o.Buffer) > maxTime:
		return fmt.Errorf("times must be above 0 and at most %v", maxTime)
	case slices.ContainsFunc(o.Levels, func(l float64) bool { return math.IsNaN(l) || l < 0 || l > maxLevel }):
		return fmt.Errorf("levels must be from 0 to %d", maxLevel)
	case slices.ContainsFunc(o.States, func(mb float64) bool { return !(mb >= 0.1 && mb <= maxState) }):
		return fmt.Errorf("state must be from 0.1 to %d MB", maxState)
	case slices.Contains(o.Parts, "trace") && len(o.Traces) == 0:
		return errors.New(`the part "trace" needs traces`)
	}
	return errors.Join(experiment.Among("part", o.Parts, PartNames()), experiment.Among("policy", o.Policies, policyNames()))
}

// Run runs the chosen parts with each runner, prints a table for each and saves it as CSV and as plots.
func Run(ctx context.Context, o Options, runners ...Runner) error {
	if err := o.Validate(); err != nil {
		return err
	}
	if err := os.MkdirAll(o.Dir, 0o755); err != nil {
		return err
	}
	for _, w := range workloads {
		if !slices.Contains(o.Parts, w.name) {
			continue
		}
		for _, runner := range runners {
			s := newSweep(&o, w, runner)
			if err := s.run(ctx); err != nil {
				return err
			}
			if err := s.report(); err != nil {
				return err
			}
		}
	}
	if slices.Contains(o.Parts, "index") {
		if err := measureIndex(ctx, &o); err != nil {
			return err
		}
	}
	if slices.Contains(o.Parts, "keyed") || slices.Contains(o.Parts, "spread") {
		return runKeyed(ctx, &o)
	}
	fmt.Fprintf(o.Log, "wrote CSV files and plots to %s\n", o.Dir)
	return nil
}
