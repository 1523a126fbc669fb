// Package ingress runs a [flow.Flow] on a host. Any goroutine may give the flow an event.
// One goroutine performs its effects, and hands whatever may block to others.
package ingress

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/checkpoint"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/run/applog"
	"github.com/weir/weir/host/internal/run/cpushare"
	"github.com/weir/weir/host/internal/run/link"
	"github.com/weir/weir/host/internal/run/tether"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/planner"
)

// Config is what an ingress uses of its host.
type Config struct {
	Node  *overlay.Node
	Links *link.Links
	Pool  *cpushare.Pool
	Log   *applog.Log
	Env   connector.Env
	// Tether is set if the sources and the file of rejected records are a client's.
	Tether *tether.Line
	// Checkpoint is the file that outlives a crash. Without one the flow cannot recover.
	Checkpoint string
	// RejectedFile is used unless the application names its own.
	RejectedFile string
	// MaxBatch, Linger and Timers are those of [flow.Config].
	MaxBatch int
	Linger   time.Duration
	Timers   flow.Timers
	// Hosts returns the cluster's hosts, by name and without their answers to pings. It is called often.
	Hosts func() []flow.Host
	// Begin confirms with the catalog that the flow is still this host's. It returns the
	// latest revision, and a term above any that it returned before. It waits for a quorum.
	// stored tells the catalog that the flow has a checkpoint.
	Begin func(ctx context.Context, stored bool) (d *deployment.Deployment, term uint64, err error)
	// Feed describes the input, as the host of the sources finds it.
	Feed connector.Feed
	// Publish puts what the sinks made of a finite input in the place of their earlier output. It waits out faults that may pass.
	Publish func(ctx context.Context, d *deployment.Deployment, c saved.Checkpoint) error
	// Settle tells the sinks that hold files back of a checkpoint that counts, or of the end of a flow that stores none.
	Settle    func(ctx context.Context, d *deployment.Deployment, c saved.Checkpoint) error
	Custodian Custodian
}

// Ingress is safe for concurrent use.
type Ingress struct {
	Config
	name    string
	ctx     context.Context
	cancel  context.CancelFunc
	tasks   sync.WaitGroup
	done    chan struct{}
	wake    chan struct{}
	store   atomic.Pointer[checkpoint.Store]
	ahead   atomic.Bool
	deposed atomic.Bool
	// Hosts that are needed do not wait behind those that are only warmed.
	preparing, warming turnstile
	// told is what the sources last took, or opened at. It belongs to the one commit that is under way.
	told []saved.Position

	// mu is held only while the core thinks, which never blocks.
	mu       sync.Mutex
	core     *flow.Flow
	pending  []flow.Effect
	alarm    *time.Timer
	deadline time.Time

	// readers is set before each flow.Opened. The rest belongs to the goroutine that performs effects.
	readers      []*reader
	rejects      *rejectsFile
	cancelGather context.CancelFunc
	// cut is above every batch sent so far.
	cut uint64
}

// Start runs shard Env.Shard of a deployment, from its checkpoint if it has one.
func Start(config Config, d *deployment.Deployment) *Ingress {
	core := flow.Config{
		Self: config.Links.Self(), Cores: config.Pool.Cores(), Shard: config.Env.Shard,
		Durable: config.Checkpoint != "", Patient: config.Env.Patient, Feed: config.Feed,
		MaxBatch: config.MaxBatch, Linger: config.Linger, Timers: config.Timers, Rehearses: true,
	}
	_, _ = rand.Read(core.Seed[:]) // It never fails.
	in := &Ingress{
		Config: config, name: d.Flow(core.Shard), done: make(chan struct{}), wake: make(chan struct{}, 1),
		core: flow.New(core, d), alarm: time.NewTimer(time.Hour), rejects: &rejectsFile{allowed: config.Env.FS, own: config.RejectedFile, path: config.RejectedFile, shared: !config.Env.Patient},
	}
	in.ctx, in.cancel = context.WithCancel(context.Background())
	in.answer(func() flow.Event { return in.open(d) })
	go in.run()
	return in
}

// step gives the core an event, and queues its effects.
func (in *Ingress) step(event flow.Event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.stepLocked(event)
}

func (in *Ingress) stepLocked(event flow.Event) {
	now := time.Now()
	effects := in.core.Step(now, event)
	if deadline := in.core.Deadline(); !deadline.IsZero() && !deadline.Equal(in.deadline) {
		in.deadline = deadline
		in.alarm.Reset(deadline.Sub(now))
	}
	if len(effects) == 0 {
		return
	}
	in.pending = append(in.pending, effects...)
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

// answer does slow work on a goroutine of its own, and gives the core the outcome.
func (in *Ingress) answer(work func() flow.Event) {
	in.tasks.Go(func() { in.step(work()) })
}

// Post hands over an acknowledgement or a notice. It never blocks.
func (in *Ingress) Post(from string, m message.Message) {
	in.step(flow.Received{From: from, Message: m})
}

// Stop ends the input. What was read is processed, and open windows are flushed.
func (in *Ingress) Stop() { in.step(flow.Stop{}) }

// Suspend stops reading and exits at a checkpoint, from which a later ingress goes on.
func (in *Ingress) Suspend() { in.step(flow.Suspend{}) }

// Pause has the input left alone, or read again, as of an index of the catalog.
func (in *Ingress) Pause(paused bool, index uint64) { in.step(flow.Paused{Is: paused, Index: index}) }

// Pausing is [flow.Flow.Pausing].
func (in *Ingress) Pausing() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.core.Pausing()
}

// Done is closed when the ingress has exited.
func (in *Ingress) Done() <-chan struct{} { return in.done }

// Close exits at once, as a crash would.
func (in *Ingress) Close() {
	in.step(flow.Closed{})
	<-in.done
}

// Store returns where homes find the chunks of their snapshots, or nil before that is open.
func (in *Ingress) Store() *checkpoint.Store { return in.store.Load() }

// Ahead reports whether the checkpoint may have a position that its source's broker lacks.
func (in *Ingress) Ahead() bool { return in.ahead.Load() }

// SetPlan swaps the routes, and reports whether they differ by more than a trifle.
func (in *Ingress) SetPlan(plan planner.AppPlan) (moved bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	moved = in.core.Moves(plan)
	in.stepLocked(flow.Planned{Plan: plan})
	return moved
}

// Holds is [flow.Flow.Holds], after a fresh look at the hosts.
func (in *Ingress) Holds(host string) (moving bool, pinned []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.surveyLocked(nil)
	return in.core.Holds(host)
}

// Report returns the flow's status.
func (in *Ingress) Report() flow.Report {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.core.Report(time.Now())
}

// Counters is [flow.Flow.Counters].
func (in *Ingress) Counters() flow.Report {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.core.Counters(time.Now())
}

// Profile is [flow.Flow.Profile].
func (in *Ingress) Profile() (flow.Profile, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.core.Profile()
}

// Arrivals returns what was offered since the last call.
func (in *Ingress) Arrivals() planner.Arrivals {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.core.TakeArrivals(time.Now())
}

// RoutesOfWork is [flow.Flow.RoutesOfWork].
func (in *Ingress) RoutesOfWork() []planner.Route {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.core.RoutesOfWork()
}

// Rate returns the recent arrivals a second.
func (in *Ingress) Rate() float64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.core.Rate(time.Now())
}

// Live reports whether records arrive whether or not they are read.
func (in *Ingress) Live() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.core.Live()
}
