// Package supervisor runs the ingresses that the catalog gives to a host.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/checkpoint"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/run/applog"
	"github.com/weir/weir/host/internal/run/cpushare"
	"github.com/weir/weir/host/internal/run/ingress"
	"github.com/weir/weir/host/internal/run/link"
	"github.com/weir/weir/host/internal/run/tether"
	"github.com/weir/weir/host/internal/run/worker"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
)

// confirmTimeout bounds one attempt to reach a quorum, and confirmPause separates two.
const confirmTimeout, confirmPause = 5 * time.Second, 200 * time.Millisecond

// Config is what a supervisor uses of its host.
type Config struct {
	Node    *overlay.Node
	Catalog *catalog.Catalog
	Links   *link.Links
	Pool    *cpushare.Pool
	Scratch *scratch.Space
	Log     *slog.Logger
	Folders
	Inputs   map[string]io.Reader
	Outputs  map[string]io.Writer
	MaxBatch int
	Linger   time.Duration
	Timers   flow.Timers
}

// Flow is an ingress of this host.
type Flow struct {
	*ingress.Ingress
	catalog.Seat
	Name string
	// revision is the latest that the ingress was given.
	revision uint64
	// settle, which acts once, tidies up after the ingress has exited.
	settle func()
	// leaving is held through an attempt to hand the seat over.
	leaving sync.Mutex
}

// retire closes a flow that this host will not start again.
func (f *Flow) retire() {
	f.Close()
	f.settle()
}

// Supervisor is safe for concurrent use.
type Supervisor struct {
	Config
	// Reopen has the file sinks of this host let go of files that were rotated.
	Reopen connector.Listeners
	// Lines lead to the clients of attached applications.
	Lines     tether.Lines
	abandoned connector.Abandoned
	roster    roster
	// changing is held while ingresses are started or closed, which may take a while.
	changing sync.Mutex
	stopped  bool

	mu    sync.RWMutex
	flows map[string]*Flow

	// custody guards vaults, which are filed by generation.
	custody sync.Mutex
	vaults  map[uint64]*vault
}

// New must be called before the node starts.
func New(config Config) *Supervisor {
	s := &Supervisor{Config: config, flows: map[string]*Flow{}, vaults: map[uint64]*vault{}, roster: roster{node: config.Node, catalog: config.Catalog}}
	s.handlePublishing()
	overlay.Handle(s.Node, methodCopy, s.takeCopy)
	overlay.Handle(s.Node, methodHasCopy, s.ownCopy)
	return s
}

// Flow returns the flow of that name, or nil.
func (s *Supervisor) Flow(name string) *Flow {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.flows[name]
}

// Store returns the checkpoints of the flow of that name, or nil.
func (s *Supervisor) Store(name string) *checkpoint.Store {
	if f := s.Flow(name); f != nil {
		return f.Store()
	}
	return nil
}

// Flows returns the flows of an application, or all if app is "".
func (s *Supervisor) Flows(app string) []*Flow {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(s.flows)), func(f *Flow) bool { return app != "" && f.App != app })
}

// Outdated reports whether the catalog has ended the term of an assignment's ingress. One that lags behind that term does not know.
func (s *Supervisor) Outdated(a worker.Assignment) bool {
	state := s.Catalog.State()
	return state.Index >= flow.TermOf(a.Epoch) &&
		state.Outdated(catalog.Seat{App: a.Deployment.Name, Generation: a.Deployment.Generation, Shard: a.Shard, Host: a.Ingress})
}

// Reconcile starts, changes and closes ingresses to match the catalog.
func (s *Supervisor) Reconcile() {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.stopped {
		return
	}
	state := s.Catalog.State()
	for _, f := range s.Flows("") {
		if state.Outdated(f.Seat) {
			f.retire()
			s.mu.Lock()
			delete(s.flows, f.Name)
			s.mu.Unlock()
		}
	}
	for _, d := range state.Apps {
		for shard, host := range d.Ingresses {
			if host == s.Node.Name() {
				s.run(d, shard)
				s.Flow(d.Flow(shard)).Pause(d.Paused, state.Index)
			}
		}
	}
}

func (s *Supervisor) run(d *deployment.Deployment, shard int) {
	f := s.Flow(d.Flow(shard))
	if f == nil {
		s.start(d, shard, s.newLog(d, shard))
		return
	}
	if f.revision >= d.Revision {
		return
	}
	f.revision = d.Revision
	if f.Report().App.State == status.Failed {
		f.Close()
		s.start(d, shard, f.Log)
	} else {
		f.Revise(d)
	}
}

func (s *Supervisor) start(d *deployment.Deployment, shard int, log *applog.Log) {
	seat := catalog.Seat{App: d.Name, Generation: d.Generation, Shard: shard, Host: s.Node.Name()}
	f := &Flow{Seat: seat, Name: d.Flow(shard), revision: d.Revision}
	s.vault(d).vacate()
	// The ingress may be asked for its checkpoint as soon as it runs.
	s.mu.Lock()
	defer s.mu.Unlock()
	f.Ingress = ingress.Start(ingress.Config{
		Node: s.Node, Links: s.Links, Pool: s.Pool, Log: log, Env: s.Env(d, shard), MaxBatch: s.MaxBatch, Linger: s.Linger, Timers: s.Timers,
		Checkpoint: s.checkpointFile(d, shard), RejectedFile: s.RejectedFile(f.Name), Hosts: s.roster.hosts,
		Feed: spec.FeedOf(s.Disk(d), d), Tether: s.Tether(d), Publish: s.publish, Settle: s.settle, Custodian: custodian{s, seat},
		Begin: func(ctx context.Context, stored bool) (*deployment.Deployment, uint64, error) {
			return s.confirm(ctx, seat, stored, log)
		},
	}, d)
	s.flows[f.Name] = f
	go s.tellEnding(f)
	f.settle = func() {}
	if d.Start.Folder != "" {
		f.settle = sync.OnceFunc(func() { s.clearRunFolder(f, s.flowDir(d, shard)) })
		go func() {
			// A failed flow may yet be mended, and go on.
			if <-f.Done(); f.Report().App.State == status.Done {
				f.settle()
			}
		}()
	}
}

// confirm goes through the log, so that a host that was away cannot act on what it remembers.
func (s *Supervisor) confirm(ctx context.Context, seat catalog.Seat, stored bool, log *applog.Log) (*deployment.Deployment, uint64, error) {
	for warned := false; ; {
		attempt, cancel := context.WithTimeout(ctx, confirmTimeout)
		term, err := catalog.Propose(attempt, s.Node, catalog.Command{Confirm: &seat, Stored: stored})
		cancel()
		if state := s.Catalog.State(); err == nil && state.Holds(seat) {
			return state.Apps[seat.App], term, nil
		}
		if err != nil && !errors.Is(err, catalog.ErrRefused) && ctx.Err() == nil && !warned {
			warned = true
			log.Printf(slog.LevelWarn, "waiting for a quorum of hosts before it starts: %v", err)
		}
		// If the seat is outdated, Reconcile is about to end ctx.
		select {
		case <-ctx.Done():
			return nil, 0, fmt.Errorf("confirming the start: %w", ctx.Err())
		case <-time.After(confirmPause):
		}
	}
}

// Suspend brings every ingress to a checkpoint, or gives up when ctx ends.
func (s *Supervisor) Suspend(ctx context.Context) error {
	flows := s.stop()
	for _, f := range flows {
		f.Suspend()
	}
	for _, f := range flows {
		select {
		case <-f.Done():
		case <-ctx.Done():
			return fmt.Errorf("%s did not reach a checkpoint, and will resume from its last: %w", f.Name, ctx.Err())
		}
	}
	return nil
}

// Close closes every ingress at once.
func (s *Supervisor) Close() {
	var closing sync.WaitGroup
	for _, f := range s.stop() {
		closing.Go(f.retire)
	}
	closing.Wait()
}

func (s *Supervisor) stop() []*Flow {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.stopped = true
	return s.Flows("")
}
