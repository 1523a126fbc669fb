package consensus

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/mesh"
	"github.com/weir/weir/overlay/internal/tasks"
)

var errResultLost = errors.New("the command was applied, but its result was lost in a change of leader")

// Propose has a command applied everywhere, at most once, and returns its result once it is applied here.
func (l *Log) Propose(ctx context.Context, command []byte) ([]byte, error) {
	if len(command) > MaxCommand {
		return nil, fmt.Errorf("a command of %d bytes is %w: the limit is %d MiB", len(command), fault.ErrTooLarge, MaxCommand>>20)
	}
	e := newEntry(kindCommand, command)
	applied, stopWaiting := l.machine.await(e.id)
	defer stopWaiting()
	atLeader, err := askLeader[[]byte, outcome](ctx, l, methodPropose, e.encode())
	if err != nil && len(applied) == 0 {
		return nil, err
	}
	bounded, cancel := l.patience(ctx)
	defer cancel()
	var here outcome
	select {
	case here = <-applied:
	case <-bounded.Done():
		if len(applied) == 0 {
			return nil, l.gaveUp(ctx, "the command was committed, but this host has lost touch with the leader")
		}
		here = <-applied
	}
	switch {
	case here.Known:
		return here.Result, nil
	case atLeader.Known:
		return atLeader.Result, nil
	}
	return nil, errResultLost
}

// askLeader calls whoever leads until it gets an answer. The request must be safe to repeat.
func askLeader[Req, Resp any](ctx context.Context, l *Log, method string, request Req) (response Resp, err error) {
	bounded, cancel := l.patience(ctx)
	defer cancel()
	for {
		var leader string
		_ = l.changed.Until(bounded, func() bool { leader = l.Leader(); return leader != "" || l.stuckOnDisk() })
		if leader == "" {
			break
		}
		attempt, done := l.while(bounded, func() bool { return l.Leader() == leader })
		response, err = mesh.Call[Req, Resp](attempt, l.endpoint, leader, mesh.Control, method, request)
		done()
		if err == nil || isVerdict(err) {
			return response, err
		}
		if !tasks.Pause(bounded, retryPause, nil) {
			break
		}
	}
	return response, l.gaveUp(ctx, l.describeVoters())
}

// patience returns a context that ends after quorumWait, or later while nothing but slowness seems to be in the way.
func (l *Log) patience(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := l.life.Bind(ctx, starvedWait)
	go func() {
		defer cancel()
		for wait := quorumWait; tasks.Pause(ctx, wait, nil) && l.quorumPossible() && l.store.Trouble() == nil; {
			wait = reviewInterval
		}
	}()
	return ctx, cancel
}

// quorumPossible reports whether nothing that this host knows of rules a quorum out.
func (l *Log) quorumPossible() bool {
	voters := len(l.Voters())
	return voters-len(l.absentVoters()) > voters/2 && !l.stuckOnDisk()
}

// stuckOnDisk reports whether only room on this host's disk can bring a leader back.
func (l *Log) stuckOnDisk() bool { return l.store.Trouble() != nil && l.SoleVoter() }

// isVerdict reports whether the leader refused a request for good.
func isVerdict(err error) bool {
	var remote *fault.Remote
	return errors.As(err, &remote) &&
		(errors.Is(err, fault.ErrDuplicateName) || errors.Is(err, fault.ErrAlive) || errors.Is(err, fault.ErrUnknownPeer))
}

// while returns a context that ends when a condition on the leadership stops holding.
func (l *Log) while(ctx context.Context, holds func() bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_ = l.changed.Until(ctx, func() bool { return !holds() })
		cancel()
	}()
	return ctx, cancel
}

// gaveUp explains why a request made with ctx came to nothing.
func (l *Log) gaveUp(ctx context.Context, why string) error {
	switch {
	case l.life.Context().Err() != nil:
		return fault.ErrClosed
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	}
	err := fmt.Errorf("%w: %s", fault.ErrNoQuorum, why)
	for _, cause := range []error{l.store.Trouble(), ctx.Err()} {
		if cause != nil {
			err = fmt.Errorf("%w: %w", err, cause)
		}
	}
	return err
}

func (l *Log) describeVoters() string {
	voters := l.Voters()
	down := l.absentVoters()
	if len(down) == 0 {
		return "no leader answered"
	}
	return fmt.Sprintf("%d of the %d voters must be up, and %q cannot be reached", len(voters)/2+1, len(voters), down)
}

func (l *Log) absentVoters() (names []string) {
	for _, id := range l.Voters() {
		if !l.alive(id) {
			peer, _ := l.endpoint.Lookup(id)
			names = append(names, peer.Name)
		}
	}
	return names
}

func (l *Log) acceptProposal(ctx context.Context, data []byte) (outcome, error) {
	e, err := decodeEntry(data)
	if err != nil {
		return outcome{}, err
	}
	if e.kind != kindCommand {
		return outcome{}, fmt.Errorf("a proposal of kind %q", e.kind)
	}
	return l.commit(ctx, e)
}

// commit appends an entry at the leader and waits until it is applied there.
func (l *Log) commit(ctx context.Context, e entry) (outcome, error) {
	applied, stopWaiting := l.machine.await(e.id)
	defer stopWaiting()
	ctx, cancel := l.life.Bind(ctx, stepTimeout)
	defer cancel()
	if len(applied) == 0 && l.leading() {
		l.raft.Load().Apply(e.encode(), stepTimeout)
	}
	ctx, done := l.while(ctx, l.leading)
	defer done()
	select {
	case result := <-applied:
		return result, nil
	case <-ctx.Done():
		return outcome{}, fault.ErrNotLeader
	}
}

// settle makes sure that this host leads and has applied all that earlier leaders committed.
func (l *Log) settle(ctx context.Context) error {
	term := l.raft.Load().CurrentTerm()
	if l.leading() && l.settledTerm.Load() == term {
		return nil
	}
	if _, err := l.commit(ctx, newEntry(kindNothing, nil)); err != nil {
		return err
	}
	l.settledTerm.Store(term)
	return nil
}
