package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/run/worker"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/overlay"
)

// This file moves ingresses: a standby takes the seat of one that is silent, and one that must leave hands its seat over.

const (
	// tendInterval is how often a host looks at the ingresses of which it is a standby.
	tendInterval = 50 * time.Millisecond
	// proposeTimeout bounds one attempt to change custody, and movePause separates two to move an ingress.
	proposeTimeout, movePause = 3 * time.Second, 500 * time.Millisecond
	// handOverTimeout bounds the wait for a successor's copy, and that for the last checkpoint.
	handOverTimeout = 12 * time.Second
)

// propose does not wait for the others to notice that the leader is the host that was lost.
func (s *Supervisor) propose(ctx context.Context, command catalog.Command) error {
	ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
	defer cancel()
	go func() {
		for s.Node.HurryElection(ctx); sleep.For(ctx, 2*tendInterval) == nil; {
			s.Node.HurryElection(ctx)
		}
	}()
	_, err := catalog.Propose(ctx, s.Node, command)
	return err
}

// custodian implements [ingress.Custodian].
type custodian struct {
	*Supervisor
	seat catalog.Seat
}

func (c custodian) Appoint(ctx context.Context, custody deployment.Custody) error {
	err := c.propose(ctx, catalog.Command{Appoint: &catalog.Appoint{Seat: c.seat, Custody: custody}})
	if errors.Is(err, catalog.ErrRefused) {
		return deployment.ErrDeposed
	}
	return err
}

func (c custodian) Cede(ctx context.Context, d *deployment.Deployment) error {
	return c.pass(ctx, d, 0, cmp.Or(c.successor(d, 0), d.Custody.Standbys[0]))
}

// pass gives a seat to a host, unless the term that d shows is over.
func (s *Supervisor) pass(ctx context.Context, d *deployment.Deployment, shard int, to string) error {
	seat := catalog.Seat{App: d.Name, Generation: d.Generation, Shard: shard, Host: to}
	command := catalog.Command{Pass: &catalog.Pass{Seat: seat, Term: d.Custody.Term}}
	if len(d.Ingresses) > 1 {
		command = catalog.Command{Move: &seat}
	}
	err := s.propose(ctx, command)
	if err == nil {
		s.Log.Info("its ingress has moved", slog.String("app", d.Flow(shard)), slog.String("from", d.Ingresses[shard]), slog.String("to", to))
	}
	return err
}

func (s *Supervisor) draining() bool { return s.Links.Watch(s.Node.Name(), false).Draining }

// succeeds reports whether this host should take over from the ingress of d, which it has pinged often from now on.
func (s *Supervisor) succeeds(d *deployment.Deployment) bool {
	self := flow.Host{Name: s.Node.Name()}
	self.Draining = s.draining()
	return slices.Contains(d.Custody.Standbys, self.Name) && flow.Succeeds(d, self, s.Links.Watch(d.Ingresses[0], true).Silence, s.Timers)
}

// successor returns the host that would get a seat that this one leaves, or "".
func (s *Supervisor) successor(d *deployment.Deployment, shard int) string {
	if len(d.Ingresses) > 1 {
		return s.PlaceShard(slices.Delete(slices.Clone(d.Ingresses), shard, shard+1))
	}
	hosts := slices.Clone(s.roster.hosts())
	for i := range hosts {
		health := s.Links.Watch(hosts[i].Name, false)
		hosts[i].Pong = health.Pong
		hosts[i].Silence = health.Silence
	}
	return flow.Successor(d, hosts, s.Timers)
}

// Tend moves ingresses to and from this host as that becomes due, until ctx ends.
func (s *Supervisor) Tend(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	var busy sync.Map
	once := func(key string, pause time.Duration, work func()) {
		if _, running := busy.LoadOrStore(key, true); !running {
			tasks.Go(func() {
				defer busy.Delete(key)
				work()
				_ = sleep.For(ctx, pause)
			})
		}
	}
	for ctx.Err() == nil {
		changed, interval := s.Catalog.Changed(), staleAfter
		state := s.Catalog.State()
		if state.Seats(s.Node.Name()) {
			interval = 4 * tendInterval
		}
		for _, d := range state.Apps {
			if slices.Contains(d.Custody.Standbys, s.Node.Name()) {
				interval = tendInterval
			}
			if s.succeeds(d) {
				once("take "+d.Name, movePause, func() { s.takeOver(ctx, d) })
			}
		}
		for _, f := range s.Flows("") {
			switch d := state.Apps[f.App]; {
			case !state.Holds(f.Seat):
			case f.Deposed():
				once("restart "+f.Name, movePause, func() { s.restart(f) })
			case d.Stays() == "" && (s.draining() || !d.MayEnter(f.Host)):
				once("leave "+f.Name, movePause, func() { _ = s.HandOver(ctx, f) }) // A drain says why it stays.
			}
		}
		if s.Durable {
			once("tidy", staleAfter, func() { s.dropStaleCopies(ctx) })
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(interval):
		}
	}
}

func (s *Supervisor) takeOver(ctx context.Context, d *deployment.Deployment) {
	if s.hasCopy(d) {
		_ = s.pass(ctx, d, 0, s.Node.Name()) // Another was first, or it is tried again.
	}
}

// restart replaces a flow that has exited, if the seat is still this host's.
func (s *Supervisor) restart(f *Flow) {
	f.Close()
	s.changing.Lock()
	defer s.changing.Unlock()
	if state := s.Catalog.State(); !s.stopped && s.Flow(f.Name) == f && state.Holds(f.Seat) {
		s.start(state.Apps[f.App], f.Shard, f.Log)
	}
}

// HandOver brings a flow to a checkpoint and gives its seat to another host, or says why it stays.
func (s *Supervisor) HandOver(ctx context.Context, f *Flow) error {
	f.leaving.Lock()
	defer f.leaving.Unlock()
	to, err := s.prepareSuccessor(ctx, f)
	if to == "" {
		return err
	}
	f.Suspend()
	select {
	case <-f.Done():
	case <-ctx.Done():
	case <-time.After(handOverTimeout):
		f.Log.Printf(slog.LevelWarn, "it has reached no checkpoint in %v, so its next host goes on from the last", handOverTimeout)
	}
	f.Close()
	state := s.Catalog.State()
	if !state.Holds(f.Seat) {
		return nil
	}
	if err := s.pass(ctx, state.Apps[f.App], f.Shard, to); err != nil {
		s.restart(f)
		return fmt.Errorf("its source cannot move: %w", err)
	}
	return nil
}

// prepareSuccessor does all that can be done while the flow still runs. It returns no host and no error if the seat has gone already.
func (s *Supervisor) prepareSuccessor(ctx context.Context, f *Flow) (string, error) {
	waiting, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	for {
		copying := f.Copying()
		state := s.Catalog.State()
		if !state.Holds(f.Seat) {
			return "", nil
		}
		d := state.Apps[f.App]
		switch to := s.successor(d, f.Shard); {
		case d.Stays() != "":
			return "", errors.New(d.Stays())
		case s.Flow(f.Name) != f:
			return "", errors.New("its ingress is starting again")
		case len(d.Ingresses) == 1 && !s.Durable:
			return "", errors.New("its source is on a host with no data folder")
		case to != "" && s.ready(waiting, d, to):
			// Without a quorum the flow could neither move nor start again.
			if err := s.propose(ctx, catalog.Command{}); err != nil {
				return "", fmt.Errorf("its source cannot move: %w", err)
			}
			return to, nil
		case to == "" && !copying:
			return "", errors.New("its source can run on no other host that is up and not drained")
		case sleep.For(waiting, tendInterval/5) != nil:
			return "", errors.New("its source cannot move until another host has copied its checkpoint")
		}
	}
}

// ready reports whether a host still has its copy, and has it compile the modules, which would otherwise lengthen the pause.
func (s *Supervisor) ready(ctx context.Context, d *deployment.Deployment, name string) bool {
	for _, host := range s.roster.hosts() {
		if host.Name == name {
			_ = worker.Warm(ctx, s.Node, name, host.Modules(d.Steps))
		}
	}
	if len(d.Ingresses) > 1 {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), proposeTimeout)
	defer cancel()
	has, _ := overlay.Call[string, bool](ctx, s.Node, name, methodHasCopy, d.Name)
	return has
}
