package burst

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/sim"
)

type cell struct {
	policy string
	level  float64
}

// sweep is one workload at every level, under every policy, for every seed.
type sweep struct {
	*Options
	workload
	runner  Runner
	results map[cell][]sim.Result // by seed
}

func newSweep(o *Options, w workload, runner Runner) *sweep {
	if len(o.Levels) > 0 {
		w.levels = slices.Compact(slices.Sorted(slices.Values(o.Levels)))
	}
	s := &sweep{Options: o, workload: w, runner: runner, results: map[cell][]sim.Result{}}
	for _, level := range w.levels {
		for _, policy := range o.Policies {
			s.results[cell{policy, level}] = make([]sim.Result, o.Seeds)
		}
	}
	return s
}

func (s *sweep) run(parent context.Context) error {
	progress := experiment.NewProgress(s.Log, s.title, len(s.results)*s.Seeds)
	group, ctx := errgroup.WithContext(parent)
	group.SetLimit(s.runner.Parallel())
	for seed := uint64(0); seed < uint64(s.Seeds) && ctx.Err() == nil; seed++ {
		at, err := s.loads(seed)
		if err != nil {
			group.Go(func() error { return err })
			break
		}
		for c, results := range s.results {
			group.Go(func() (err error) {
				if results[seed], err = s.runner.Run(ctx, s.trial(c.policy, at(c.level), seed)); err != nil {
					return fmt.Errorf("%s at %v with seed %d: %w", c.policy, c.level, seed+1, err)
				}
				progress.Done()
				return nil
			})
		}
	}
	return cmp.Or(group.Wait(), parent.Err())
}

func (s *sweep) loads(seed uint64) (func(level float64) load, error) {
	p, err := Cluster(seed+1, s.Apps, s.Hosts, s.Cores)
	if err != nil {
		return nil, err
	}
	return s.prepare(s.Options, p, rand.New(rand.NewPCG(seed+1, 1)))
}

func (s *sweep) trial(policy string, l load, seed uint64) sim.Trial {
	return sim.Trial{
		Problem: l.problem, Rates: l.rates, Policy: policies[policy](s.settling()), Seed: seed + 1,
		Warmup: s.Warmup, Duration: s.duration(), Buffer: s.Buffer, Deadline: s.Deadline, Even: s.Even,
	}
}

// settling is how long a baseline follows the measured costs. The simulator shows it the true ones at once.
func (s *sweep) settling() time.Duration {
	if _, simulated := s.runner.(Simulator); simulated {
		return 0
	}
	return s.Warmup * 3 / 4
}

var measures = []struct{ name, label string }{
	{"missed_pct", "missed records, %"}, {"on_time_pct", "records on time, %"}, {"mean_ms", "mean delay, ms"},
	{"p99_ms", "p99 delay, ms"}, {"reaction_ms", "reaction time, ms"}, {"replans", "re-plans"},
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// measure gives a result's value for each of measures.
func (s *sweep) measure(r sim.Result, level float64) []float64 {
	reaction, replans := math.NaN(), 0.0
	for _, replan := range r.Replans {
		if replan.At >= s.Warmup {
			replans++
		}
		if since := replan.At - s.burstStart(); math.IsNaN(reaction) && level > 0 && since > 0 && since < s.Length {
			reaction = milliseconds(since)
		}
	}
	return []float64{100 * r.Missed / r.Offered, 100 * r.OnTime / r.Offered, milliseconds(r.MeanDelay), milliseconds(r.P99Delay), reaction, replans}
}

func (s *sweep) table() *experiment.Table {
	table := &experiment.Table{Keys: []string{"level", "policy"}}
	for _, m := range measures {
		table.Measures = append(table.Measures, m.name)
	}
	for _, level := range s.levels {
		for _, policy := range s.Policies {
			var runs [][]float64
			for _, r := range s.results[cell{policy, level}] {
				runs = append(runs, s.measure(r, level))
			}
			table.Add([]string{strconv.FormatFloat(level, 'f', -1, 64), policy}, runs)
		}
	}
	return table
}

func (s *sweep) report() error {
	table, stem := s.table(), filepath.Join(s.Dir, s.runner.Name()+"-"+s.name)
	title := fmt.Sprintf("%s (%s, %d applications, %d hosts)", s.title, s.runner.Name(), s.Apps, s.Hosts)
	fmt.Fprintf(s.Results, "%s\nLevel is the %s. Means of %d seeds, with %.0f%% intervals.\n\n", title, s.level, s.Seeds, 100*experiment.Confidence)
	if err := cmp.Or(table.Print(s.Results), table.SaveCSV(stem+".csv")); err != nil {
		return err
	}
	fmt.Fprintln(s.Results)
	for _, m := range measures {
		series, err := table.Series(m.name, "level", "policy")
		if err != nil {
			return err
		}
		chart := experiment.Chart{Title: title, X: s.level, Y: m.label, Series: series}
		if err := chart.Save(stem + "-" + m.name + ".svg"); err != nil {
			return err
		}
	}
	return s.timeline(title).Save(stem + "-timeline.svg")
}

// timeline shows when records are missed, for the first seed at the highest level below 100.
func (s *sweep) timeline(title string) *experiment.Chart {
	below, _ := slices.BinarySearch(s.levels, 100)
	level := s.levels[max(0, below-1)]
	chart := &experiment.Chart{Title: fmt.Sprintf("%s at level %v", title, level), X: "time, s", Y: "records missed so far"}
	for _, policy := range s.Policies {
		series := experiment.Series{Name: policy}
		for i, missed := range s.results[cell{policy, level}][0].MissedBy {
			series.Points = append(series.Points, experiment.Point{X: float64(i+1) * sim.ReportEvery.Seconds(), Y: experiment.Interval{Mean: missed}})
		}
		chart.Series = append(chart.Series, series)
	}
	return chart
}
