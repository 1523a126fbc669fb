// Package fit compares the shedding solver, FIT and local shedding, and
// measures what FIT's error bound costs.
package fit

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/live"
)

// maxSeeds keeps the problems of a workload, which are held at once, within memory.
const maxSeeds = 1000

// maxLiveLoad keeps the feeds within the speed of one process.
const maxLiveLoad = 100

// Options say what to run and where the results go.
type Options struct {
	experiment.Output
	// Seeds is the number of problems that each generated workload has.
	Seeds int
	// Size is the most cells in a table of the part "bound".
	Size int
	// Scenario replaces the workloads of the part "load", unless it is nil.
	Scenario *planner.Problem
	// The part "live" measures each of Loads for Hold, after as long to settle.
	// Its cases run side by side while they lend at most Cores together.
	Loads []float64
	Hold  time.Duration
	Cores float64
}

// Defaults returns the options of the figures in docs/fit.md.
func Defaults() Options {
	return Options{
		Output: experiment.DefaultOutput(PartNames()...), Seeds: 20, Size: 1 << 20,
		Loads: []float64{0.8, 2, 4, 10}, Hold: 5 * time.Second, Cores: live.DefaultCores(),
	}
}

// charted makes a part whose charts are drawn from its table.
func charted(
	name, title string,
	measure func(context.Context, Options) (*experiment.Table, error), draw func(*experiment.Table) (map[string]experiment.Chart, error),
) experiment.Part[Options] {
	return experiment.Part[Options]{Name: name, Title: title, Measure: func(o Options, ctx context.Context) (out experiment.Outcome, err error) {
		out.Table, err = measure(ctx, o)
		if err == nil {
			out.Charts, err = draw(out.Table)
		}
		return out, err
	}}
}

var parts = []experiment.Part[Options]{
	charted("load", "Weighted output a second, and as a percentage of the optimum, against load (1 is capacity)", againstLoad, loadCharts),
	charted("bound", "Tables alone against the error bound, at 3 times capacity", againstBound, boundCharts),
	charted("inputs", "FIT with its defaults against the number of inputs, at 3 times capacity", againstInputs, inputCharts),
	charted("live", "Records a second out of the two servers, on live hosts (the example has a load of 4)", onLiveHosts, liveCharts),
}

// PartNames lists the parts.
func PartNames() []string { return experiment.Names(parts) }

// Validate reports an option that is out of range.
func (o Options) Validate() error {
	if err := experiment.Among("part", o.Parts, PartNames()); err != nil {
		return err
	}
	if o.Seeds < 1 || o.Seeds > maxSeeds {
		return fmt.Errorf("seeds must be from 1 to %d, not %d", maxSeeds, o.Seeds)
	}
	if o.Size < 1 || o.Size > planner.MaxFITSize {
		return fmt.Errorf("the table size must be from 1 to %d, not %d", planner.MaxFITSize, o.Size)
	}
	for _, load := range o.Loads {
		if !(load > 0 && load <= maxLiveLoad) {
			return fmt.Errorf("a load must be above 0 and at most %d, not %v", maxLiveLoad, load)
		}
	}
	if o.Hold <= 0 || o.Hold > time.Hour || !(o.Cores > 0) {
		return fmt.Errorf("hold must be above 0 and at most an hour, and cores above 0, not %v and %v", o.Hold, o.Cores)
	}
	return nil
}

// Run measures each part, prints its table and saves its files.
func Run(ctx context.Context, o Options) error {
	if err := o.Validate(); err != nil {
		return err
	}
	return experiment.Run(ctx, "fit", parts, o, o.Output)
}
