// Package failover measures what it costs to lose a host, with every host a process of its own.
package failover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/tools/internal/experiment"
)

// copiesCase compares CPU, where the other cases time a pause.
const copiesCase = "copies"

// Options are those of weir experiment failover.
type Options struct {
	Cases []string
	// Rate is the records a second, which have so many Keys.
	Rate, Keys int
	// Hold is how long CPU is measured.
	Hold         time.Duration
	Repeats      int
	Dir          string
	Results, Log io.Writer
}

// Defaults take about two minutes.
func Defaults() Options {
	return Options{Cases: caseNames(), Rate: 20_000, Keys: 1000, Hold: 4 * time.Second, Repeats: 3, Dir: "results"}
}

// caseNames lists the cases.
func caseNames() (names []string) {
	for _, f := range faults {
		names = append(names, f.name)
	}
	return append(names, copiesCase)
}

// Validate names the first option that is out of range.
func (o Options) Validate() error {
	for _, name := range o.Cases {
		if !slices.Contains(caseNames(), name) {
			return fmt.Errorf("unknown case %q; there are %v", name, caseNames())
		}
	}
	if o.Rate < minRate || o.Keys < 1 || o.Hold <= 0 || o.Repeats < 1 {
		return fmt.Errorf("rate must be at least %d, and keys, hold and repeats above 0", minRate)
	}
	return nil
}

// Run prints its tables, and saves them as failover.csv and failover-copies.csv.
func Run(ctx context.Context, o Options) error {
	if runtime.GOOS != "linux" {
		return errors.New("this experiment freezes processes and reads their CPU from /proc, so it needs Linux")
	}
	if err := os.MkdirAll(o.Dir, 0o755); err != nil {
		return err
	}
	pauses := &experiment.Table{Keys: []string{"fault"}, Measures: []string{"pause_ms", "worst_ms", "command_ms", "moved_pct", "load"}}
	progress := experiment.NewProgress(o.Log, "failover", len(o.Cases)*o.Repeats)
	for _, f := range faults {
		if !slices.Contains(o.Cases, f.name) {
			continue
		}
		runs := make([][]float64, o.Repeats)
		worst := 0.0
		for i := range runs {
			out, err := o.measure(ctx, f)
			if err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
			moved := 0.0
			if out.moved {
				moved = 100
			}
			runs[i] = []float64{1000 * out.pause.Seconds(), 0, 1000 * out.took.Seconds(), moved, out.load}
			worst = max(worst, runs[i][0])
			progress.Done()
		}
		for _, run := range runs {
			run[1] = worst
		}
		pauses.Add([]string{f.name}, runs)
	}
	if err := o.report(pauses, "failover.csv"); err != nil || !slices.Contains(o.Cases, copiesCase) {
		return err
	}
	runs, err := o.compareCPU(ctx, progress)
	if err != nil {
		return fmt.Errorf("%s: %w", copiesCase, err)
	}
	cpu := &experiment.Table{Keys: []string{"rate"}, Measures: []string{"cores_one_copy", "cores_three_copies", "added_pct"}}
	cpu.Add([]string{fmt.Sprint(o.Rate)}, runs)
	return o.report(cpu, "failover-copies.csv")
}

func (o Options) report(table *experiment.Table, file string) error {
	if len(table.Rows) == 0 {
		return nil
	}
	return errors.Join(table.Print(o.Results), table.SaveCSV(filepath.Join(o.Dir, file)))
}
