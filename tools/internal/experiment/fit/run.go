// Package fit compares the shedding solver, FIT and local shedding, and
// measures what FIT's error bound costs.
package fit

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	// Dir gets fit-PART.csv and the plots of each part.
	Dir   string
	Parts []string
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
	// Results gets the tables, and Log the progress.
	Results, Log io.Writer
}

// Defaults returns the options of the figures in docs/fit.md.
func Defaults() Options {
	return Options{
		Dir: "results", Parts: PartNames(), Seeds: 20, Size: 1 << 20,
		Loads: []float64{0.8, 2, 4, 10}, Hold: 5 * time.Second, Cores: live.DefaultCores(), Results: io.Discard, Log: io.Discard,
	}
}

// part is one question: a table, and charts drawn from it.
type part struct {
	name, title string
	measure     func(context.Context, Options) (*experiment.Table, error)
	// charts is keyed by what follows the part's name in the file name.
	charts func(*experiment.Table) (map[string]experiment.Chart, error)
}

var parts = []part{
	{"load", "Weighted output a second, and as a percentage of the optimum, against load (1 is capacity)", againstLoad, loadCharts},
	{"bound", "Tables alone against the error bound, at 3 times capacity", againstBound, boundCharts},
	{"inputs", "FIT with its defaults against the number of inputs, at 3 times capacity", againstInputs, inputCharts},
	{"live", "Records a second out of the two servers, on live hosts (the example has a load of 4)", onLiveHosts, liveCharts},
}

// PartNames lists the parts.
func PartNames() []string {
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}

// Validate reports an option that is out of range.
func (o Options) Validate() error {
	for _, name := range o.Parts {
		if !slices.Contains(PartNames(), name) {
			return fmt.Errorf("unknown part %q; the parts are %s", name, strings.Join(PartNames(), ", "))
		}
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
	if err := os.MkdirAll(o.Dir, 0o755); err != nil {
		return err
	}
	for _, p := range parts {
		if slices.Contains(o.Parts, p.name) {
			fmt.Fprintf(o.Log, "measuring %s\n", p.name)
			if err := p.run(ctx, o); err != nil {
				return err
			}
		}
	}
	fmt.Fprintf(o.Log, "wrote CSV files and plots to %s\n", o.Dir)
	return nil
}

func (p part) run(ctx context.Context, o Options) error {
	table, err := p.measure(ctx, o)
	if err != nil {
		return err
	}
	fmt.Fprintf(o.Results, "%s\n\n", p.title)
	if err := table.Print(o.Results); err != nil {
		return err
	}
	fmt.Fprintln(o.Results)
	stem := filepath.Join(o.Dir, "fit-"+p.name)
	if err := table.SaveCSV(stem + ".csv"); err != nil {
		return err
	}
	charts, err := p.charts(table)
	if err != nil {
		return err
	}
	for name, chart := range charts {
		if err := chart.Save(stem + "-" + name + ".svg"); err != nil {
			return err
		}
	}
	return nil
}
