// Package worker runs a host's components: the stages and sinks that
// ingresses have prepared on it. It decides nothing. A batch says where it goes next.
package worker

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/checkpoint"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/gate"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/run/cpushare"
	"github.com/weir/weir/host/internal/run/link"
	"github.com/weir/weir/host/internal/run/tap"
	"github.com/weir/weir/host/internal/run/tether"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/overlay"
)

// Config is what a worker uses of its host.
type Config struct {
	Node    *overlay.Node
	Links   *link.Links
	Pool    *cpushare.Pool
	Costs   *profiler.Table
	Scratch *scratch.Space
	// Store returns the checkpoint of a flow whose ingress is here, or nil.
	Store func(flow string) *checkpoint.Store
	// Module returns a module by its hash.
	Module func(ctx context.Context, hash string) ([]byte, error)
	// Env returns the environment of a flow's connectors.
	Env func(d *deployment.Deployment, shard int) connector.Env
	// Tether returns the way to an application's sinks, or nil if they are opened here.
	Tether func(*deployment.Deployment) *tether.Line
	// Outdated reports whether the catalog has since removed an assignment's deployment, or moved its ingress.
	Outdated func(Assignment) bool
}

// Worker holds the current epoch of each flow.
type Worker struct {
	Config
	taps tap.Taps

	mu     sync.Mutex
	flows  map[string]*flow
	closed bool
}

// New must be called before the node starts.
func New(config Config) *Worker {
	w := &Worker{Config: config, flows: map[string]*flow{}}
	overlay.Handle(w.Node, methodPrepare, w.prepare)
	overlay.Handle(w.Node, methodWarm, w.warm)
	overlay.Handle(w.Node, methodList, w.list)
	overlay.Handle(w.Node, MethodTap, w.tap)
	w.Links.ServeChunks(w.packedChunk)
	return w
}

func (w *Worker) flow(id message.ID) *flow {
	w.mu.Lock()
	defer w.mu.Unlock()
	if f := w.flows[id.Flow]; f != nil && f.Epoch == id.Epoch && f.ctx.Err() == nil {
		return f
	}
	return nil
}

func (w *Worker) all() []*flow {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.flows))
}

// Accept takes a batch from the ingress or from another host.
func (w *Worker) Accept(from string, b *message.Batch) {
	if f := w.flow(b.ID); f == nil || !f.accept(b) {
		// The sender passes this on, if it is not the ingress itself.
		w.Links.Tell(from, &message.Notice{ID: b.ID, Topic: message.Unprepared, Log: message.Log{Text: w.Links.Self()}})
	}
}

// Notice takes news from the ingress, or from a host that was sent a batch.
func (w *Worker) Notice(n *message.Notice) {
	f := w.flow(n.ID)
	if f == nil {
		return
	}
	switch n.Topic {
	case message.Progress:
		f.update(func() gate.Effects { return f.gate.Progress(n.Seq) })
	case message.Reshared:
		f.mu.Lock()
		f.followShare(n.Seq, message.Sheddable, n.CPUShare)
		f.mu.Unlock()
	case message.Ended:
		f.cancel()
	case message.Unprepared:
		if f.Ingress != w.Links.Self() {
			w.Links.Tell(f.Ingress, n)
		}
	default:
	}
}

// Broken tells the ingress of every flow that what was sent to peer may be lost.
func (w *Worker) Broken(peer string) {
	for _, f := range w.all() {
		if f.ctx.Err() == nil {
			f.notify(message.Notice{Topic: message.Broken, Log: message.Log{Text: peer}})
		}
	}
}

// Sweep drops the flows that the catalog no longer has.
func (w *Worker) Sweep() {
	for _, f := range w.all() {
		if w.Outdated(f.Assignment) {
			f.close()
			w.mu.Lock()
			if w.flows[f.Flow] == f {
				delete(w.flows, f.Flow)
			}
			w.mu.Unlock()
		}
	}
}

// Close stops all components and waits for them.
func (w *Worker) Close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	var closing sync.WaitGroup
	for _, f := range w.all() {
		closing.Go(f.close)
	}
	closing.Wait()
}
