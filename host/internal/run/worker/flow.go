package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/gate"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/run/cpushare"
	"github.com/weir/weir/host/internal/sandbox"
)

// closeTimeout bounds the wait for a sink that is stuck in a write, such as to a full pipe.
const closeTimeout = 3 * time.Second

// flow is one epoch of one flow on this host.
type flow struct {
	Assignment
	worker  *Worker
	account *cpushare.Account
	ctx     context.Context
	cancel  context.CancelFunc
	// prepared is closed once components, marks and failure are set, and gone once all is released.
	prepared, gone chan struct{}
	components     []*component // by step; nil where the host has none
	marks          map[int][]byte
	failure        error
	running        sync.WaitGroup
	// failed is repeated for every later batch, in case the ingress did not get it.
	failed atomic.Pointer[message.Notice]

	mu sync.Mutex
	// gate is nil once the flow has ended.
	gate    *gate.Gate
	runners int
	// snapshots has the latest of each stateful stage.
	snapshots map[int]*snapshot
	class     message.Class
	share     float64
	// sharedAt is the batch that class and share are from.
	sharedAt uint64
}

// component is a step on this host.
type component struct {
	index int
	step  deployment.Step
	use   profiler.Use

	module    *sandbox.Module
	files     sandbox.Files
	instances instances
	// outBytes is the size of the last output, which the next is likely to match.
	outBytes int
	alone    recordCost
	chain    chain

	// A keyed stage has a holder, and on one host a home.
	holder *holder
	home   *home

	sink connector.Sink
	wake chan struct{}
	// fault is what the sink last said that it waits out.
	fault atomic.Pointer[string]
}

func newFlow(w *Worker, a Assignment) *flow {
	f := &flow{
		Assignment: a, worker: w, account: w.Pool.NewAccount(), gate: newGate(a, w.Links.Self()),
		prepared: make(chan struct{}), gone: make(chan struct{}),
		components: make([]*component, len(a.Deployment.Steps)), marks: map[int][]byte{}, snapshots: map[int]*snapshot{},
	}
	f.account.Starving = func() { f.notify(message.Notice{Topic: message.Starved}) }
	f.ctx, f.cancel = context.WithCancel(context.Background())
	return f
}

// live is the flow's whole life. It takes over from the epoch before, if any.
func (f *flow) live(old *flow) {
	defer close(f.gone)
	if f.failure = f.open(old); f.failure != nil {
		f.cancel()
	}
	if old != nil {
		old.close()
	}
	f.findChains()
	close(f.prepared)
	for _, c := range f.components {
		if c != nil {
			f.start(c)
		}
	}
	<-f.ctx.Done()

	f.mu.Lock() // No runner starts after this.
	f.gate = nil
	f.mu.Unlock()
	f.running.Wait()
	time.AfterFunc(snapshotGrace, f.releaseSnapshots)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.components {
		if c != nil {
			c.release()
		}
	}
}

func (f *flow) isPrepared() bool {
	select {
	case <-f.prepared:
		return true
	default:
		return false
	}
}

// start runs the goroutines that a component has of its own.
func (f *flow) start(c *component) {
	if c.sink != nil {
		f.running.Go(func() { f.runSink(c) })
	}
	if c.holder != nil {
		f.running.Go(c.holder.run)
	}
	if c.home != nil {
		f.running.Go(c.home.run)
		f.running.Go(c.home.keepLog)
	}
}

func (c *component) loaded() stage.Loaded { return stage.Loaded{Module: c.module, Files: c.files} }

func (c *component) release() {
	c.instances.close()
	c.chain.instances.close()
	if c.holder != nil {
		c.holder.close()
	}
	if c.home != nil {
		c.home.log.Close()
	}
	if c.module != nil {
		time.AfterFunc(staysWarm, c.module.Close)
	}
}

func (f *flow) close() {
	f.cancel()
	select {
	case <-f.gone:
	case <-time.After(closeTimeout):
	}
	f.releaseSnapshots()
}

func (f *flow) notify(n message.Notice) {
	n.Flow, n.Epoch = f.Flow, f.Epoch
	f.worker.Links.Tell(f.Ingress, &n)
}

func (f *flow) fail(step int, err error) {
	if f.ctx.Err() == nil {
		f.failed.CompareAndSwap(nil, &message.Notice{Topic: message.Failed, Step: step, Log: message.Log{Text: err.Error()}})
		f.notify(*f.failed.Load())
	}
}
