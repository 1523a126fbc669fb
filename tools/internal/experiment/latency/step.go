package latency

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/live"
)

const (
	// calmLoad is the part of capacity that is offered before and after an overload.
	calmLoad = 0.5
	// A flow has settled once the mean latency of every slice is within tolerance of the target.
	slice, tolerance = 500 * time.Millisecond, 0.1
)

type stepCase struct {
	load   float64
	target time.Duration
}

type stepResult struct {
	values []float64
	// course is the mean latency of each slice since the step.
	course []experiment.Point
}

func (b bench) step(ctx context.Context) (experiment.Outcome, error) {
	var cases []stepCase
	for _, target := range b.Targets {
		for _, load := range b.Loads {
			cases = append(cases, stepCase{load, target})
		}
	}
	results, err := repeated(ctx, b, "step", cases, b.runStep)
	if err != nil {
		return experiment.Outcome{}, err
	}
	out := experiment.Outcome{Charts: map[string]experiment.Chart{}, Table: &experiment.Table{
		Keys: []string{"target", "load"},
		Measures: []string{
			"mean_ratio", "p99_ratio", "useful_percent", "settled_s", "kept_percent", "shed_when_calm", "neighbour_lost", "neighbour_p99_ms",
		},
	}}
	for i, c := range cases {
		var runs [][]float64
		for _, r := range results[i] {
			runs = append(runs, r.values)
		}
		out.Table.Add([]string{c.target.String(), number(c.load)}, runs)
		name := fmt.Sprint("course-", c.target.Milliseconds(), "ms")
		out.Charts[name] = experiment.Chart{
			Title: fmt.Sprint("Target ", c.target), X: "seconds since the step", Y: "mean latency (s)",
			Series: append(out.Charts[name].Series, experiment.Series{Name: number(c.load) + " × capacity", Points: results[i][0].course}),
		}
	}
	const x = "offered load ÷ capacity"
	return out, errors.Join(
		plot(&out, "mean_ratio", "load", experiment.Chart{Title: "Mean latency", X: x, Y: "latency ÷ target"}),
		plot(&out, "p99_ratio", "load", experiment.Chart{Title: "99th percentile", X: x, Y: "latency ÷ target"}),
		plot(&out, "useful_percent", "load", experiment.Chart{Title: "Useful work", X: x, Y: "% of the CPU lent"}),
		plot(&out, "settled_s", "load", experiment.Chart{Title: "Time to settle", X: x, Y: "seconds"}),
	)
}

// moment is the status at the end of a phase.
type moment struct {
	at time.Time
	status.Report
}

// script runs phases until one fails.
type script struct {
	cluster *live.Cluster
	err     error
}

func (s *script) after(ctx context.Context, d time.Duration) (m moment) {
	if s.err == nil {
		s.err = sleep.For(ctx, d)
	}
	if s.err == nil {
		m.Report, s.err = s.cluster.Report(ctx)
	}
	m.at = time.Now()
	return m
}

// finish drains the applications.
func (s *script) finish(ctx context.Context) (m moment) {
	if s.err == nil {
		m.Report, s.err = s.cluster.Finish(ctx)
	}
	m.at = time.Now()
	return m
}

func (m moment) app(name string) status.App {
	app, _ := m.App(name)
	return app
}

// useful is the percentage of the lent CPU that stages spent on delivered records.
func (b bench) useful(from, to moment) float64 {
	return 100 * (live.StageCPU(to.Report) - live.StageCPU(from.Report)) / (b.lent() * to.at.Sub(from.at).Seconds())
}

// kept is the percentage of an application's arrivals that were not shed.
func kept(name string, from, to moment) float64 {
	before, after := from.app(name), to.app(name)
	return 100 - 100*float64(after.Shed-before.Shed)/float64(after.Read-before.Read)
}

// settling is the time that a step is given before it is measured. With the default Hold it is 3 s and four targets.
func (b bench) settling(target time.Duration) time.Duration {
	return min(3*time.Second, b.Hold) + 4*target
}

func (b bench) runStep(ctx context.Context, c stepCase) (stepResult, error) {
	app, neighbour := b.timed("shed", fmt.Sprintf("shed: {latency: %v}", c.target)), b.timed("lossless", "")
	cluster, err := b.start(ctx, app.App, neighbour.App)
	if err != nil {
		return stepResult{}, err
	}
	defer cluster.Close()
	s, capacity := script{cluster: cluster}, b.capacity()*(1-b.Neighbour)
	neighbour.feed.SetRate(b.capacity() * b.Neighbour)
	app.feed.SetRate(calmLoad * capacity)
	stepped := s.after(ctx, b.Hold/4)
	app.feed.SetRate(c.load * capacity)
	settled := s.after(ctx, b.settling(c.target))
	held := s.after(ctx, b.Hold)
	app.feed.SetRate(calmLoad * capacity)
	calmed := s.after(ctx, b.Hold/8+c.target/2)
	s.after(ctx, b.Hold/4)
	end := s.finish(ctx)
	if s.err != nil {
		return stepResult{}, s.err
	}
	steady, beside := live.Between(settled.at, held.at, app.probe), live.Between(stepped.at, end.at, neighbour.probe)
	course := courseOf(stepped.at, end.at, app.probe)
	return stepResult{course: course, values: []float64{
		steady.Mean / c.target.Seconds(), steady.P99 / c.target.Seconds(), b.useful(settled, held),
		settledAfter(course, held.at.Sub(stepped.at), c.target), kept("shed", settled, held),
		float64(stepped.app("shed").Shed + end.app("shed").Shed - calmed.app("shed").Shed),
		float64(neighbour.feed.Sent() - end.app("lossless").Written), 1e3 * beside.P99,
	}}, nil
}

// courseOf returns the mean latency of each slice, against the seconds to its end.
func courseOf(from, to time.Time, probes ...*live.Probe) (course []experiment.Point) {
	for at := from; at.Before(to); at = at.Add(slice) {
		mean := live.Between(at, at.Add(slice), probes...).Mean
		course = append(course, experiment.Point{X: at.Add(slice).Sub(from).Seconds(), Y: experiment.Interval{Mean: mean}})
	}
	return course
}

// settledAfter returns the end of the last slice of the overload that is off target.
func settledAfter(course []experiment.Point, overload, target time.Duration) (seconds float64) {
	for _, p := range course {
		if p.X <= overload.Seconds() && !(math.Abs(p.Y.Mean/target.Seconds()-1) <= tolerance) {
			seconds = p.X
		}
	}
	return seconds
}
