// Package scale measures the planner on a thousand simulated hosts, and the leader of a hundred real ones.
package scale

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/tools/internal/experiment"
)

const maxApps, maxHosts, maxProcesses = 2000, 10_000, 500

// Options are those of weir experiment scale.
type Options struct {
	experiment.Output
	// Apps, Hosts and Seeds are the simulator's.
	Apps, Hosts, Seeds int
	// Processes hosts are started. Each phase of their run lasts Hold.
	Processes int
	Hold      time.Duration
}

var parts = []experiment.Part[Options]{
	{Name: "sim", Title: "A burst on simulated hosts", Measure: Options.simulate},
	{Name: "live", Title: "A burst on host processes", Measure: Options.runLive},
}

// Defaults take about five minutes.
func Defaults() Options {
	return Options{Output: experiment.DefaultOutput(experiment.Names(parts)...), Apps: 300, Hosts: 1000, Seeds: 3, Processes: 100, Hold: 8 * time.Second}
}

// Validate names the first option that is out of range.
func (o Options) Validate() error {
	switch {
	case o.Apps < 2 || o.Apps > maxApps || o.Hosts < 2 || o.Hosts > maxHosts:
		return fmt.Errorf("there must be 2 to %d applications and 2 to %d hosts", maxApps, maxHosts)
	case o.Processes < liveApps+2 || o.Processes > maxProcesses:
		return fmt.Errorf("there must be %d to %d processes", liveApps+2, maxProcesses)
	case o.Seeds < 1 || o.Hold <= 0:
		return errors.New("seeds and hold must be above 0")
	}
	return experiment.Among("part", o.Parts, experiment.Names(parts))
}

// Run prints a table for each part, and saves it as CSV.
func Run(ctx context.Context, o Options) error {
	return experiment.Run(ctx, "scale", parts, o, o.Output)
}
