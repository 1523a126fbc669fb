package ingress

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/run/worker"
)

const (
	// prepareTimeout allows for fetching and compiling modules, and for fetching large snapshots.
	prepareTimeout = 30 * time.Minute
	// warmTimeout bounds how long a change waits for hosts to compile its modules.
	warmTimeout = 30 * time.Second
)

func (in *Ingress) survey(busy []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.surveyLocked(busy)
}

// surveyLocked looks under the lock, so that the core never hears of a host's state before one that it already knows.
func (in *Ingress) surveyLocked(busy []string) {
	hosts := slices.Clone(in.Hosts())
	for i := range hosts {
		health := in.Links.Watch(hosts[i].Name, slices.Contains(busy, hosts[i].Name))
		hosts[i].Pong = health.Pong
		hosts[i].Silence = health.Silence
	}
	in.stepLocked(flow.Surveyed{Hosts: hosts, Load: in.Pool.Usage().Load, Hop: profiler.Process.HopCost()})
}

func (in *Ingress) prepare(e flow.Prepare) flow.Event {
	a := worker.Assignment{
		Flow: in.name, Epoch: e.Epoch, Shard: in.Env.Shard, Ingress: in.Links.Self(),
		Deployment: e.Deployment, Steps: e.Steps, Homes: e.Homes, Next: e.From.Next, Feed: e.Feed, Saved: map[int]saved.Step{},
	}
	for _, step := range e.Steps {
		if from := e.From.Steps[e.Deployment.Steps[step].ID]; e.Homes[step] == e.Host && len(from.Mark)+len(from.Snapshot) > 0 {
			a.Saved[step] = saved.Step{Mark: from.Mark, Snapshot: from.Snapshot, Holders: from.Holders}
		}
	}
	if e.Host != a.Ingress && !slices.Contains(e.Homes, e.Host) {
		defer in.preparing.enter(in.ctx, in.machineOf(e.Host))()
	}
	ctx, cancel := context.WithTimeout(in.ctx, prepareTimeout)
	defer cancel()
	reply, err := worker.Prepare(ctx, in.Node, e.Host, a)
	if err == nil && reply.Failure == "" {
		in.Links.Heard(e.Host, message.Pong{Incarnation: reply.Incarnation, Draining: in.Links.Watch(e.Host, false).Draining})
	}
	return flow.Prepared{Host: e.Host, Epoch: e.Epoch, Incarnation: reply.Incarnation, Marks: reply.Marks, Refusal: reply.Failure, Err: err}
}

func (in *Ingress) warm(e flow.Warm) {
	defer in.warming.enter(in.ctx, in.machineOf(e.Host))()
	ctx, cancel := context.WithTimeout(in.ctx, warmTimeout)
	defer cancel()
	// A host that fails here is prepared like any other, only more slowly.
	_ = worker.Warm(ctx, in.Node, e.Host, e.Modules)
}

// Revise changes to a later revision of the deployment between two batches.
// Hosts compile its modules first, so the pause is short.
func (in *Ingress) Revise(d *deployment.Deployment) {
	go func() {
		var warming sync.WaitGroup
		for _, host := range in.Hosts() {
			if modules := host.Modules(d.Steps); host.Alive && len(modules) > 0 {
				warming.Go(func() { in.warm(flow.Warm{Host: host.Name, Modules: modules}) })
			}
		}
		warming.Wait()
		in.step(flow.Revised{Deployment: d})
	}()
}
