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

// A live trial that loses over mostStolen of the machine to a hypervisor is run up to mostTries times.
const mostStolen, mostTries = 0.03, 3

type cell struct {
	policy string
	level  float64
}

// outcome is a trial's result, with the reaction time in milliseconds, or NaN if there was none.
type outcome struct {
	sim.Result
	reaction float64
}

// sweep is one workload at every level, under every policy, for every seed.
type sweep struct {
	*Options
	workload
	runner  Runner
	results map[cell][]outcome // by seed
}

func newSweep(o *Options, w workload, runner Runner) *sweep {
	if len(o.Levels) > 0 {
		w.levels = slices.Compact(slices.Sorted(slices.Values(o.Levels)))
	}
	s := &sweep{Options: o, workload: w, runner: runner, results: map[cell][]outcome{}}
	for _, level := range w.levels {
		for _, policy := range o.Policies {
			s.results[cell{policy, level}] = make([]outcome, o.Seeds)
		}
	}
	return s
}

func (s *sweep) run(parent context.Context) error {
	progress := experiment.NewProgress(s.Log, s.title, len(s.results)*s.Seeds)
	group, ctx := errgroup.WithContext(parent)
	group.SetLimit(s.runner.Parallel())
	for seed := uint64(0); seed < uint64(s.Seeds) && ctx.Err() == nil; seed++ {
		at, err := s.loads(ctx, s.FirstSeed+seed)
		if err != nil {
			group.Go(func() error { return err })
			break
		}
		for c, results := range s.results {
			group.Go(func() (err error) {
				results[seed], err = s.attempt(ctx, c.policy, at(c.level), s.FirstSeed+seed)
				if err != nil {
					return fmt.Errorf("%s at %v with seed %d: %w", c.policy, c.level, s.FirstSeed+seed, err)
				}
				progress.Done()
				return nil
			})
		}
	}
	return cmp.Or(group.Wait(), parent.Err())
}

// attempt runs a trial, and again if a hypervisor disturbed it. It keeps the least disturbed run, whatever its result.
func (s *sweep) attempt(ctx context.Context, policy string, l load, seed uint64) (best outcome, err error) {
	for try := range mostTries {
		if try > 0 {
			fmt.Fprintf(s.Log, "the hypervisor withheld %.0f%% of the CPU: repeating the trial\n", 100*best.Stolen)
		}
		trial := s.trial(policy, l, seed)
		result, err := s.runner.Run(ctx, trial)
		if err != nil {
			return best, err
		}
		if try == 0 || result.Stolen < best.Stolen {
			best = outcome{result, s.reaction(trial, result)}
		}
		if disturbed := best.Stolen > mostStolen; !disturbed {
			break
		}
	}
	return best, nil
}

func (s *sweep) loads(ctx context.Context, seed uint64) (func(level float64) load, error) {
	p, err := Cluster(seed, s.Apps, s.Hosts, s.Cores)
	if err == nil {
		p, err = s.runner.Fit(ctx, seed, p)
	}
	if err != nil {
		return nil, err
	}
	return s.prepare(s.Options, p, rand.New(rand.NewPCG(seed, 1)))
}

func (s *sweep) trial(policy string, l load, seed uint64) sim.Trial {
	return sim.Trial{
		Problem: l.problem, Rates: l.rates, Policy: policies[policy](s.settling()), Seed: seed,
		Warmup: s.Warmup, Duration: s.duration(), Buffer: s.Buffer, Deadline: s.Deadline, Even: s.Even,
	}
}

// settling is how long a baseline follows the measured costs. The simulator shows it the true ones at once.
func (s *sweep) settling() time.Duration {
	if !s.live() {
		return 0
	}
	return s.Warmup * 3 / 4
}

func (s *sweep) live() bool {
	_, is := s.runner.(*Live)
	return is
}

var measures = []struct{ name, label string }{
	{"missed_pct", "missed records, %"}, {"on_time_pct", "records on time, %"}, {"mean_ms", "mean delay, ms"},
	{"p99_ms", "p99 delay, ms"}, {"reaction_ms", "reaction time, ms"}, {"replans", "re-plans"},
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// reaction is the time from the scheduled start of the burst until a plan is in force
// that has followed at least half of each rate's change, if that is a clear one.
func (s *sweep) reaction(t sim.Trial, r sim.Result) float64 {
	const clearChange = 0.15
	changes, start := map[string][2]float64{}, s.burstStart()
	for _, app := range t.Problem.Apps {
		if to := t.Rates[app.Name].At(s.burstStart(), app.Rate); math.Abs(to-app.Rate) > clearChange*app.Rate {
			changes[app.Name] = [2]float64{app.Rate, to}
		}
	}
	for _, replan := range r.Replans {
		followed := len(changes) > 0 && replan.At > start && replan.At < start+s.Length
		for app, change := range changes {
			followed = followed && (replan.Rates[app]-change[0])/(change[1]-change[0]) >= 0.5
		}
		if followed {
			return milliseconds(replan.At - start)
		}
	}
	return math.NaN()
}

// measure gives a result's value for each of measures, and then the stolen CPU.
func (s *sweep) measure(r outcome) []float64 {
	replans := 0.0
	for _, replan := range r.Replans {
		if replan.At >= s.Warmup && replan.At < s.duration() {
			replans++
		}
	}
	return []float64{
		100 * r.Missed / r.Offered, 100 * r.OnTime / r.Offered, milliseconds(r.MeanDelay), milliseconds(r.P99Delay), r.reaction, replans, 100 * r.Stolen,
	}
}

// tables returns the means over the seeds, and each trial by itself.
func (s *sweep) tables() (means, trials *experiment.Table) {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	if s.live() {
		names = append(names, "stolen_pct")
	}
	means = &experiment.Table{Keys: []string{"level", "policy"}, Measures: names}
	trials = &experiment.Table{Keys: []string{"level", "policy", "seed"}, Measures: names}
	for _, level := range s.levels {
		for _, policy := range s.Policies {
			var runs [][]float64
			shown := strconv.FormatFloat(level, 'f', -1, 64)
			for i, r := range s.results[cell{policy, level}] {
				runs = append(runs, s.measure(r))
				trials.Add([]string{shown, policy, fmt.Sprint(s.FirstSeed + uint64(i))}, runs[i:])
			}
			means.Add([]string{shown, policy}, runs)
		}
	}
	return means, trials
}

func (s *sweep) report() error {
	table, trials := s.tables()
	stem := filepath.Join(s.Dir, s.runner.Name()+"-"+s.name)
	title := fmt.Sprintf("%s (%s, %d applications, %d hosts)", s.title, s.runner.Name(), s.Apps, s.Hosts)
	fmt.Fprintf(s.Results, "%s\nLevel is the %s. Means of %d seeds, with %.0f%% intervals.\n\n", title, s.level, s.Seeds, 100*experiment.Confidence)
	if err := cmp.Or(table.Print(s.Results), table.SaveCSV(stem+".csv"), trials.SaveCSV(stem+"-trials.csv")); err != nil {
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
	if s.results[cell{s.Policies[0], s.levels[0]}][0].MissedBy == nil {
		return nil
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
