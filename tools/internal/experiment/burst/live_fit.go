package burst

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/experiment/live"
	"github.com/weir/weir/tools/internal/sim"
)

const (
	// Records enter and leave at gates: further hosts that run no stage, so that
	// the sources' own cost does not decide which host is full.
	appsPerGate, gateCoresPerApp = 4, 0.08
	// liveLinger is how long an ingress gathers a batch. With the default, hops would take most of such small hosts' CPU.
	liveLinger = 50 * time.Millisecond
	// The pilot run measures what a hop costs, at pilotLoad times the base rates. It starts from firstHop seconds.
	pilotWarmup, pilotLength, pilotLoad, firstHop = 2 * time.Second, 6 * time.Second, 1.6, 120e-6
	// leastWork is the part of the capacity that hops must leave to the stages.
	leastWork = 0.2
)

// overheads are the CPU seconds that each end of a hop spends on a message and on a byte, and a stage on being called.
type overheads struct{ message, perByte, call float64 }

// Fit implements Runner. It adds the gates and the measured cost of hops,
// and shrinks the stages until the hosts again carry twice the base rates.
func (l *Live) Fit(ctx context.Context, seed uint64, p *planner.Problem) (*planner.Problem, error) {
	if l.fitted == nil {
		if err := l.calibrate(ctx, p); err != nil {
			return nil, fmt.Errorf("calibrating: %w", err)
		}
		l.fitted = map[uint64]overheads{}
	}
	l.fitted[seed] = l.overheads
	return l.fit(p)
}

func (l *Live) calibrate(ctx context.Context, p *planner.Problem) (err error) {
	l.spin, err = live.Calibrate(ctx)
	if err != nil {
		return err
	}
	p, err = (overheads{message: firstHop}).fit(p)
	if err != nil {
		return err
	}
	pilot := withRates(p, func(q int) float64 { return pilotLoad * p.Apps[q].Rate })
	_, before, after, err := l.run(ctx, sim.Trial{
		Problem: pilot, Policy: planner.NewBARRE(planner.BARREOptions{}), Warmup: pilotWarmup, Duration: pilotLength, Buffer: time.Second,
	})
	if err != nil {
		return err
	}
	// What the stages spent beyond their rounds is the cost of calling them.
	var extra, calls float64
	for _, app := range pilot.Apps {
		was, _ := before.App(app.Name)
		is, _ := after.App(app.Name)
		for s, stage := range is.Stages {
			beyond := func(seen status.Stage) float64 { return (seen.CPU - app.Stages[s].CPU) * float64(seen.In) }
			extra += beyond(stage) - beyond(was.Stages[s])
			calls += float64(is.Read-was.Read) / (app.Rate * app.Linger)
		}
	}
	l.call = max(0, extra/calls)
	return nil
}

// fit finds the size of the stages by bisection.
func (o overheads) fit(p *planner.Problem) (*planner.Problem, error) {
	low, high := 0.0, 1.0
	for range 16 {
		middle := (low + high) / 2
		room, err := capacity(withRates(o.withGates(p, middle), func(q int) float64 { return 2 * p.Apps[q].Rate }))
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
		return nil, fmt.Errorf("at %.0f µs each, hops would take nearly all the CPU: lend more cores, or use fewer applications", o.message*1e6)
	}
	return o.withGates(p, low), nil
}

// withGates returns p with a gate and a sink for each application, hops at their cost, and its stages scaled.
func (o overheads) withGates(p *planner.Problem, scale float64) *planner.Problem {
	c := &planner.Problem{Hosts: slices.Clone(p.Hosts), Apps: slices.Clone(p.Apps), HopCPU: o.perByte}
	for q := range c.Apps {
		if q%appsPerGate == 0 {
			c.Hosts = append(c.Hosts, planner.Host{Name: fmt.Sprint("gate", q/appsPerGate+1), CPU: appsPerGate * gateCoresPerApp})
		}
		app := &c.Apps[q]
		app.Host = c.Hosts[len(c.Hosts)-1].Name
		app.Stages = slices.Clone(app.Stages)
		// Nearly every call follows a hop, so the two ends of one share its cost.
		app.HopCPU = o.message + o.call/2
		app.Batch = planner.MaxValue
		app.Linger = liveLinger.Seconds()
		for s := range app.Stages {
			app.Stages[s].CPU *= scale
		}
		app.Stages = append(app.Stages, planner.Stage{Name: "sink", Parent: len(app.Stages) - 1, Selectivity: 1, Hosts: []string{app.Host}})
	}
	return c
}

// Twin returns the simulator with the clusters, sources and batches of the live trials, which must run first.
func (l *Live) Twin() Runner { return twin{live: l} }

type twin struct {
	Simulator
	live *Live
}

func (twin) Name() string { return "twin" }

func (t twin) Fit(_ context.Context, seed uint64, p *planner.Problem) (*planner.Problem, error) {
	return t.live.fitted[seed].fit(p)
}

func (twin) Run(ctx context.Context, t sim.Trial) (sim.Result, error) {
	t.Even = true
	t.Linger = liveLinger
	return sim.Run(ctx, t)
}
