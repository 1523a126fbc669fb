package burst

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/experiment/live"
	"github.com/weir/weir/tools/internal/sim"
)

const (
	// Records enter and leave at gates: further hosts that run no stage, so that
	// the sources' own cost does not decide which host is full.
	appsPerGate, gateCoresPerApp = 4, 0.08
	// liveLinger is how long the ingress of a small host gathers a batch.
	liveLinger = 25 * time.Millisecond
	// The pilot run measures what a hop costs, at pilotLoad times the base rates. It starts from firstHop seconds.
	pilotLength, pilotLoad, firstHop = 4 * time.Second, 1.6, 60e-6
	// leastWork is the part of the capacity that hops must leave to the stages.
	leastWork = 0.2
)

// Fit implements Runner. It adds the gates and the measured cost of hops,
// and shrinks the stages until the hosts again carry twice the base rates.
func (l *Live) Fit(ctx context.Context, p *planner.Problem) (*planner.Problem, error) {
	if l.hop == 0 {
		if err := l.calibrate(ctx, p); err != nil {
			return nil, fmt.Errorf("calibrating: %w", err)
		}
	}
	return fitted(p, l.hop)
}

func (l *Live) calibrate(ctx context.Context, p *planner.Problem) (err error) {
	if l.spin, err = live.Calibrate(ctx); err != nil {
		return err
	}
	if p, err = fitted(p, firstHop); err != nil {
		return err
	}
	pilot := withRates(p, func(q int) float64 { return pilotLoad * p.Apps[q].Rate })
	_, report, err := l.run(ctx, sim.Trial{
		Problem: pilot, Policy: planner.NewBARRE(planner.BARREOptions{}), Warmup: pilotLength, Duration: pilotLength, Buffer: time.Second,
	})
	if err != nil {
		return err
	}
	// What the stages spent beyond their rounds is the cost of calling them.
	var extra, calls float64
	for _, app := range p.Apps {
		seen, _ := report.App(app.Name)
		for s, stage := range seen.Stages {
			extra += (stage.CPU - app.Stages[s].CPU) * float64(stage.In)
			calls += float64(seen.Read) / (pilotLoad * app.Rate * liveLinger.Seconds())
		}
	}
	l.hop = report.Hosts[0].HopCPUPerMessage + report.Hosts[0].HopCPUPerByte*pilotLoad*mostRate*recordBytes*liveLinger.Seconds()/2 + max(0, extra/calls)/2
	return nil
}

// fitted finds the size of the stages by bisection.
func fitted(p *planner.Problem, hop float64) (*planner.Problem, error) {
	low, high := 0.0, 1.0
	for range 16 {
		middle := (low + high) / 2
		room, err := capacity(withRates(withGates(p, hop, middle), func(q int) float64 { return 2 * p.Apps[q].Rate }))
		if err != nil {
			return nil, err
		}
		if room >= 1 {
			low = middle
		} else {
			high = middle
		}
	}
	if low < leastWork {
		return nil, fmt.Errorf("at %.0f µs each, hops would take nearly all the CPU: lend more cores, or use fewer applications", hop*1e6)
	}
	return withGates(p, hop, low), nil
}

// withGates returns p with a gate and a sink for each application, hops at their cost, and its stages scaled.
func withGates(p *planner.Problem, hop, scale float64) *planner.Problem {
	c := &planner.Problem{Hosts: slices.Clone(p.Hosts), Apps: slices.Clone(p.Apps)}
	for q := range c.Apps {
		if q%appsPerGate == 0 {
			c.Hosts = append(c.Hosts, planner.Host{Name: fmt.Sprint("gate", q/appsPerGate+1), CPU: appsPerGate * gateCoresPerApp})
		}
		app := &c.Apps[q]
		app.Host, app.HopCPU, app.Stages = c.Hosts[len(c.Hosts)-1].Name, hop/(app.Rate*liveLinger.Seconds()), slices.Clone(app.Stages)
		for s := range app.Stages {
			app.Stages[s].CPU *= scale
		}
		app.Stages = append(app.Stages, planner.Stage{Name: "sink", Parent: len(app.Stages) - 1, Selectivity: 1, Hosts: []string{app.Host}})
	}
	return c
}

// Twin returns the simulator with the clusters, sources and batches of the live trials.
func (l *Live) Twin() Runner { return twin{live: l} }

type twin struct {
	Simulator
	live *Live
}

func (twin) Name() string { return "twin" }

func (t twin) Fit(ctx context.Context, p *planner.Problem) (*planner.Problem, error) {
	return t.live.Fit(ctx, p)
}

func (twin) Run(ctx context.Context, t sim.Trial) (sim.Result, error) {
	t.Even, t.Linger = true, liveLinger
	return sim.Run(ctx, t)
}
