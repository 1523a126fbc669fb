package fit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/experiment"
	"github.com/weir/weir/tools/internal/experiment/live"
)

const (
	// unitCost is the CPU of a stage that costs 1 in the example, and serverCPU what each server lends.
	unitCost, serverCPU = 250 * time.Microsecond, 0.2
	// unitRate is the records a second that are a rate of 1 in the example.
	unitRate = serverCPU * float64(time.Second/unitCost)
	// liveTarget is each application's latency target, over both servers.
	liveTarget = 600 * time.Millisecond
	// local names the baseline among the methods.
	local host.Shedding = "local"
)

var liveMethods = []host.Shedding{host.Solver, host.FIT, local}

type liveCase struct {
	problem *planner.Problem
	method  host.Shedding
}

// liveResult is the output of both applications, and the CPU of a stage of cost 1 as measured meanwhile.
type liveResult struct {
	timing live.Timing
	unit   float64
}

// onLiveHosts runs the two-server example for real.
func onLiveHosts(ctx context.Context, o Options) (*experiment.Table, error) {
	spin, err := live.Calibrate(ctx)
	if err != nil {
		return nil, err
	}
	var cases []liveCase
	for _, load := range o.Loads {
		p, _, err := atLoad(twoServers(), load)
		if err != nil {
			return nil, err
		}
		for _, method := range liveMethods {
			cases = append(cases, liveCase{p, method})
		}
	}
	results, err := live.Each(ctx, o.Log, "live", o.Cores, 2*serverCPU, cases, func(ctx context.Context, c liveCase) (liveResult, error) {
		return c.run(ctx, spin, o.Hold)
	})
	if err != nil {
		return nil, err
	}
	table := &experiment.Table{Keys: []string{"load", "method"}, Measures: []string{"output", "optimum", "percent", "latency_s"}}
	for i, c := range cases {
		optimum, err := c.optimum(results[i].unit)
		if err != nil {
			return nil, err
		}
		t, load := results[i].timing, strconv.FormatFloat(o.Loads[i/len(liveMethods)], 'g', -1, 64)
		table.Add([]string{load, string(c.method)}, [][]float64{{t.Rate, optimum, 100 * t.Rate / optimum, t.Mean}})
	}
	return table, nil
}

// optimum is the best output a second if stages cost what they were measured to, and all else were free.
func (c liveCase) optimum(unit float64) (float64, error) {
	p := *c.problem
	p.Hosts = slices.Clone(p.Hosts)
	if unit > 0 {
		for i := range p.Hosts {
			p.Hosts[i].Speed = unitCost.Seconds() / unit
		}
	}
	plan, err := planner.SolveShedding(&p)
	if err != nil {
		return 0, err
	}
	var output float64
	for _, app := range plan.Apps {
		output += app.PlannedRate * unitRate
	}
	return output, nil
}

func (c liveCase) run(ctx context.Context, spin live.Spin, hold time.Duration) (r liveResult, err error) {
	var feeds []*live.Feed
	var probes []*live.Probe
	for range c.problem.Apps {
		feeds = append(feeds, &live.Feed{})
		probes = append(probes, &live.Probe{})
	}
	start := c.startTogether
	if c.method == local {
		start = c.startApart
	}
	clusters, err := start(ctx, spin, feeds, probes)
	defer func() {
		for _, cluster := range clusters {
			err = errors.Join(err, cluster.Close())
		}
	}()
	if err != nil {
		return r, err
	}
	for i, app := range c.problem.Apps {
		feeds[i].SetRate(app.Rate * unitRate)
	}
	if err := sleep.For(ctx, 2*hold); err != nil {
		return r, err
	}
	r.timing = live.Between(time.Now().Add(-hold), time.Now(), probes...)
	r.unit, err = c.measuredUnit(ctx, clusters)
	return r, err
}

// measuredUnit divides the CPU of all stages by the units of cost that they have run.
func (c liveCase) measuredUnit(ctx context.Context, clusters []*live.Cluster) (float64, error) {
	var cpu, units float64
	for first, cluster := range clusters {
		report, err := cluster.Report(ctx)
		if err != nil {
			return 0, err
		}
		cpu += live.StageCPU(report)
		for _, app := range c.problem.Apps {
			ran, _ := report.App(app.Name)
			for i, stage := range ran.Stages {
				units += float64(stage.In) * app.Stages[first+i].CPU
			}
		}
	}
	return cpu / max(1, units), nil
}

func stageOf(spin live.Spin, stage planner.Stage, on string) string {
	return spin.Stage(time.Duration(stage.CPU*float64(unitCost)), on)
}

func liveApp(name, stages, sinkHost string, target time.Duration, in io.Reader, out io.Writer) live.App {
	return live.App{
		Name: name, Input: in, Outputs: map[string]io.Writer{name: out},
		Body: fmt.Sprintf("stages: [%s]\nsink: {stream: %s, host: %s}\nshed: {latency: %v}", stages, name, sinkHost, target),
	}
}

// startTogether makes the servers two hosts of one cluster.
func (c liveCase) startTogether(ctx context.Context, spin live.Spin, feeds []*live.Feed, probes []*live.Probe) ([]*live.Cluster, error) {
	var apps []live.App
	for i, app := range c.problem.Apps {
		stages := stageOf(spin, app.Stages[0], "h1") + ", " + stageOf(spin, app.Stages[1], "h2")
		apps = append(apps, liveApp(app.Name, stages, "h2", liveTarget, feeds[i], probes[i]))
	}
	cluster, err := live.Start(ctx, 2, serverCPU, func(_ int, config *host.Config) { config.Shedding = c.method }, apps...)
	if err != nil {
		return nil, err
	}
	return []*live.Cluster{cluster}, nil
}

// startApart makes each server a cluster of its own, which solves exactly for its own output. Pipes join them.
func (c liveCase) startApart(ctx context.Context, spin live.Spin, feeds []*live.Feed, probes []*live.Probe) (clusters []*live.Cluster, _ error) {
	var servers [2][]live.App
	for i, app := range c.problem.Apps {
		from, to := io.Pipe()
		servers[0] = append(servers[0], liveApp(app.Name, stageOf(spin, app.Stages[0], "h1"), "h1", liveTarget/2, feeds[i], to))
		servers[1] = append(servers[1], liveApp(app.Name, stageOf(spin, app.Stages[1], "h1"), "h1", liveTarget/2, from, probes[i]))
	}
	for _, apps := range servers {
		cluster, err := live.Start(ctx, 1, serverCPU, nil, apps...)
		if err != nil {
			return clusters, err
		}
		clusters = append(clusters, cluster)
	}
	return clusters, nil
}

func liveCharts(table *experiment.Table) (map[string]experiment.Chart, error) {
	series, err := table.Series("output", "load", "method")
	return map[string]experiment.Chart{
		"output": {Title: "The two servers, live", X: "offered load ÷ capacity", Y: "output a second", Series: series},
	}, err
}
