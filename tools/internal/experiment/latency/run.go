// Package latency measures shedding on live hosts: the latency controller, the
// shares, and the estimates that are made from what is kept.
package latency

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/live"
)

// Bounds that keep a run within the memory and the speed of one process.
const (
	maxQueries, maxHosts, maxLoad, maxRepeats = 200, 32, 100, 100
	minCost, maxCost                          = 10 * time.Microsecond, 100 * time.Millisecond
	minCPU                                    = 0.01
)

// Options say what to run and where the results go.
type Options struct {
	experiment.Output
	// Each run has Hosts that lend CPU cores each. Runs that lend at most Cores together go side by side.
	Hosts      int
	CPU, Cores float64
	Shedding   host.Shedding
	// Cost is the CPU of a record, and Every the time between clumps of input.
	Cost, Every time.Duration
	Targets     []time.Duration
	// Hold is how long each rate is measured for.
	Hold    time.Duration
	Repeats int

	// Queries are the numbers of queries in the part "queries", and Traces the folder of its readings, if any.
	Queries []int
	Traces  string
	// Loads are the multiples of capacity in the part "step", and Neighbour the part of the CPU that a lossless application takes there.
	Loads     []float64
	Neighbour float64
}

// Defaults returns the options of the figures in docs/shedding.md.
func Defaults() Options {
	return Options{
		Output: experiment.DefaultOutput(PartNames()...), Hosts: 1, CPU: 0.25, Cores: live.DefaultCores(), Shedding: host.Solver,
		Cost: 100 * time.Microsecond, Every: 5 * time.Millisecond, Hold: 4 * time.Second, Repeats: 1,
		Targets: []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, 2 * time.Second},
		Queries: []int{1, 2, 4, 8, 12}, Loads: []float64{1.5, 3, 10}, Neighbour: 0.2,
	}
}

// bench is the options, on this machine.
type bench struct {
	Options
	spin   live.Spin
	traces [][]int
}

var parts = []experiment.Part[bench]{
	{Name: "queries", Title: "Mean CPU each second over ten servers, against the number of queries", Measure: bench.queries},
	{Name: "step", Title: "A step from half of capacity to an overload, and back", Measure: bench.step},
	{Name: "shares", Title: "What each application keeps when several compete", Measure: bench.shares},
	{Name: "estimates", Title: "Keyed counts, sums and means at five times capacity, against the truth", Measure: bench.estimates},
	{Name: "protect", Title: "Protected records at ten times capacity", Measure: bench.protect},
	{Name: "keys", Title: "1,000 keys of a Zipf distribution at ten times capacity, shed at random and by key", Measure: bench.keys},
	{Name: "cheap", Title: "One cheap filter on a tenth of a core, at five times the rate that it carries whole", Measure: bench.cheap},
}

// PartNames lists the parts.
func PartNames() []string { return experiment.Names(parts) }

// Validate reports an option that is out of range.
func (o Options) Validate() error {
	if err := experiment.Among("part", o.Parts, PartNames()); err != nil {
		return err
	}
	if o.Shedding != host.Solver && o.Shedding != host.FIT {
		return fmt.Errorf("shedding is %s or %s, not %q", host.Solver, host.FIT, o.Shedding)
	}
	return errors.Join(
		within("hosts", 1, maxHosts, o.Hosts), within("cpu", minCPU, 64, o.CPU), within("cores", minCPU, 4096, o.Cores),
		within("cost", minCost, maxCost, o.Cost), within("every", time.Millisecond, time.Second, o.Every),
		within("targets", time.Millisecond, time.Minute, o.Targets...), within("hold", 10*time.Millisecond, time.Hour, o.Hold),
		within("repeats", 1, maxRepeats, o.Repeats), within("queries", 1, maxQueries, o.Queries...),
		within("loads", 0.1, maxLoad, o.Loads...), within("neighbour", 0, 0.9, o.Neighbour),
	)
}

func within[T int | float64 | time.Duration](name string, least, most T, values ...T) error {
	if len(values) == 0 {
		return fmt.Errorf("%s must not be empty", name)
	}
	for _, v := range values {
		if inside := v >= least && v <= most; !inside {
			return fmt.Errorf("%s must be from %v to %v, not %v", name, least, most, v)
		}
	}
	return nil
}

// Run measures each part, prints its table and saves its files.
func Run(ctx context.Context, o Options) (err error) {
	if err := o.Validate(); err != nil {
		return err
	}
	b := bench{Options: o}
	b.traces, err = loadTraces(o.Traces)
	if err != nil {
		return err
	}
	b.spin, err = live.Calibrate(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(o.Log, "a record of %v is %d rounds of spin\n", o.Cost, b.spin.Rounds(o.Cost))
	return experiment.Run(ctx, "latency", parts, b, o.Output)
}

// lent is the cores of one run, and capacity the records a second that they carry.
func (b bench) lent() float64     { return float64(b.Hosts) * b.CPU }
func (b bench) capacity() float64 { return b.lent() / b.Cost.Seconds() }

func (b bench) start(ctx context.Context, apps ...live.App) (*live.Cluster, error) {
	return live.Start(ctx, b.Hosts, b.CPU, func(_ int, config *host.Config) { config.Shedding = b.Shedding }, apps...)
}

// repeated measures each case Repeats times, and returns the runs by case.
func repeated[Case, Result any](ctx context.Context, b bench, title string, cases []Case, measure func(context.Context, Case) (Result, error)) ([][]Result, error) {
	var all []Case
	for _, c := range cases {
		all = append(all, slices.Repeat([]Case{c}, b.Repeats)...)
	}
	results, err := live.Each(ctx, b.Log, title, b.Cores, b.lent(), all, measure)
	return slices.Collect(slices.Chunk(results, b.Repeats)), err
}

// timed is an application of one costly stage, with both of its ends.
type timed struct {
	live.App
	feed  *live.Feed
	probe *live.Probe
}

// timed takes the application's `shed` line, which may be empty.
func (b bench) timed(name, shed string, hosts ...string) timed {
	t := timed{feed: &live.Feed{Every: b.Every}, probe: &live.Probe{}}
	t.App = live.App{
		Name: name, Input: t.feed, Outputs: map[string]io.Writer{name: t.probe},
		Body: fmt.Sprintf("stages: [%s]\nsink: {stream: %s}\n%s", b.spin.Stage(b.Cost, hosts...), name, shed),
	}
	return t
}

// plot adds a chart of a measure against the key x, with a line for each target.
func plot(o *experiment.Outcome, measure, x string, chart experiment.Chart) (err error) {
	chart.Series, err = o.Table.Series(measure, x, "target")
	if o.Charts == nil {
		o.Charts = map[string]experiment.Chart{}
	}
	o.Charts[strings.ReplaceAll(measure, "_", "-")] = chart
	return err
}

func number(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }
