package ingress

import (
	"context"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/control/rehearsal"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/keying"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/internal/procs"
	"github.com/weir/weir/sdk/abi"
)

// rehearsalTimeout ends a rehearsal whose operator hangs on a fresh instance.
const rehearsalTimeout = 10 * time.Second

// rehearsing lets one flow of the process rehearse at a time, which bounds the memory of the extra instances.
var rehearsing = make(chan struct{}, 1)

// rehearse takes no turn of the host's CPU, as planning takes none, so that no batch waits for it.
func (in *Ingress) rehearse(e flow.Rehearse) flow.Event {
	done := flow.Rehearsed{Deployment: e.Deployment}
	select {
	case rehearsing <- struct{}{}:
		defer func() { <-rehearsing }()
	case <-in.ctx.Done():
		return done
	}
	procs.Occupy(1)
	defer procs.Occupy(-1)
	ctx, cancel := context.WithTimeout(in.ctx, rehearsalTimeout)
	defer cancel()
	done.CPU = profiler.Process.Measure(func() { done.Source, done.Steps = in.timeSample(ctx, e) })
	return done
}

func (in *Ingress) timeSample(ctx context.Context, e flow.Rehearse) (source profiler.Sums, sums []profiler.Sums) {
	var batches []sandbox.Input
	for _, records := range e.Batches {
		count, _ := records.Count()
		header := abi.Header{Count: uint32(count), Sample: uint32(count), Weight: 1, Clock: time.Now().UnixNano()}
		batches = append(batches, sandbox.Input{Header: header, Records: records, Proven: true})
	}
	modules := map[string]*sandbox.Module{}
	steps := make([]rehearsal.Step, len(e.Deployment.Steps))
	for i, step := range e.Deployment.Steps {
		steps[i].Step = step
		switch {
		case step.Sink != nil:
			steps[i].Start = rehearsal.Sink(step.Sink)
		case e.Allowed[i] && len(step.Files) == 0: // A second copy of a table may not fit.
			if modules[step.Module] == nil {
				module, err := in.load(ctx, step.Module)
				if err != nil {
					continue
				}
				defer module.Close()
				modules[step.Module] = module
			}
			steps[i].Module = modules[step.Module]
			steps[i].Start = starter(step, steps[i].Module, e.Deployment.Order != nil)
		}
	}
	for _, timing := range rehearsal.Run(ctx, steps, batches) {
		timing.CPU *= timing.Fused
		sums = append(sums, timing.Sums)
	}
	if len(e.Deployment.Sources) == 1 {
		source = rehearsal.Source(ctx, e.Deployment.Sources[0], batches)
	}
	return source, sums
}

func (in *Ingress) load(ctx context.Context, hash string) (*sandbox.Module, error) {
	wasm, err := in.Node.Blob(ctx, hash)
	if err != nil {
		return nil, err
	}
	return sandbox.Load(ctx, wasm)
}

func starter(step deployment.Step, module *sandbox.Module, merged bool) func(context.Context) (rehearsal.Operator, error) {
	return func(ctx context.Context) (rehearsal.Operator, error) {
		operator, err := stage.Start(ctx, step, "", stage.Loaded{Module: module}, nil, nil)
		whole := &keying.Whole{Operator: operator}
		if step.Keyed != nil {
			whole.Stamper = keying.NewStamper(step.Keyed, merged)
		}
		return whole, err
	}
}
