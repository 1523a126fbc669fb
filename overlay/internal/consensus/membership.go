package consensus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/mesh"
	"github.com/weir/weir/overlay/internal/tasks"
)

// Announce has this start of this host entered in the roster, through the member with the ID via or,
// if that is empty, through the leader. It returns once this host has caught up with that.
func (l *Log) Announce(ctx context.Context, via string) error {
	var index uint64
	var err error
	if via == "" {
		index, err = l.sponsor(ctx, l.self)
	} else {
		bounded, cancel := l.life.Bind(ctx, starvedWait)
		defer cancel()
		index, err = mesh.Call[Member, uint64](bounded, l.endpoint, via, mesh.Control, methodJoin, l.self)
	}
	if err != nil {
		return err
	}
	return l.catchUp(ctx, index)
}

// catchUp waits until an index is applied here, for as long as there is reason to hope.
func (l *Log) catchUp(ctx context.Context, index uint64) error {
	for began := time.Now(); ; {
		before, _ := l.store.Log.LastIndex()
		bounded, cancel := l.life.Bind(ctx, quorumWait)
		err := l.changed.Until(bounded, func() bool { return l.machine.applied.Load() >= index })
		cancel()
		if err == nil {
			l.announced.Store(true)
			return nil
		}
		after, _ := l.store.Log.LastIndex()
		hopeful := after != before || l.store.Trouble() == nil && time.Since(began) < starvedWait
		if !hopeful || ctx.Err() != nil || l.life.Context().Err() != nil {
			return l.gaveUp(ctx, "this host was admitted, but the log does not reach it")
		}
	}
}

// sponsor asks the leader to admit a host.
func (l *Log) sponsor(ctx context.Context, m Member) (uint64, error) {
	return askLeader[Member, uint64](ctx, l, methodAdmit, m)
}

// stayAnnounced announces a host that has resumed, and again whenever the cluster may have lost sight of it:
// it may have been forgotten during a partition, or be unknown to the survivor of a recovery.
func (l *Log) stayAnnounced() {
	ctx := l.life.Context()
	var leaderless int
	for wake := l.firstLeader(ctx); tasks.Pause(ctx, reviewInterval, wake) && !l.leaving.Load(); wake = nil {
		leaderless++
		if l.Leader() != "" {
			leaderless = 0
		}
		via, needed := l.needsAnnouncing(leaderless > 2)
		if !needed {
			continue
		}
		if err := l.Announce(ctx, via); errors.Is(err, fault.ErrDuplicateName) {
			l.onFault(err)
			return
		} else if err != nil {
			l.logger.Debug("not announced yet", "error", err)
		}
	}
}

// firstLeader returns a channel that is closed when a resuming host first has a leader.
func (l *Log) firstLeader(ctx context.Context) <-chan struct{} {
	if !l.resumed {
		return nil
	}
	found := make(chan struct{})
	l.life.Go(func() {
		_ = l.changed.Until(ctx, func() bool { return l.Leader() != "" })
		close(found)
	})
	return found
}

func (l *Log) needsAnnouncing(lost bool) (via string, needed bool) {
	if !l.resumed && !l.announced.Load() {
		return "", false // still joining
	}
	if id := l.supersededBy.Swap(nil); id != nil {
		return *id, true
	}
	if lost {
		peers := slices.DeleteFunc(slices.Clone(l.Roster()), func(m Member) bool { return m.ID == l.self.ID || !l.alive(m.ID) })
		if len(peers) > 0 {
			return peers[rand.IntN(len(peers))].ID, true
		}
		if hint := l.introducer.Load(); hint != nil {
			return *hint, true
		}
	}
	entered, _ := l.Roster().WithID(l.self.ID)
	return "", l.Leader() != "" && (entered.Boot != l.self.Boot || !l.announced.Load())
}

// Introduce names a host to turn to if no member of the roster can be found.
func (l *Log) Introduce(id string) { l.introducer.Store(&id) }

// admit enters a host in the roster, at the leader. It returns the index that the host should catch up with.
func (l *Log) admit(ctx context.Context, m Member) (uint64, error) {
	if err := l.settle(ctx); err != nil {
		return 0, err
	}
	change := rosterChange{Put: &m}
	holder, taken := l.Roster().Named(m.Name)
	if taken && holder.ID != m.ID {
		if err := l.checkVacant(ctx, holder, m); err != nil {
			return 0, err
		}
		change.Remove = holder.ID
	}
	if holder.ID != m.ID || m.follows(holder) {
		if err := l.changeRoster(ctx, change); err != nil {
			return 0, err
		}
	}
	holder, _ = l.Roster().Named(m.Name)
	if holder.ID != m.ID {
		return 0, duplicate(holder, "")
	}
	// If the newcomer is due a vote, it gets it before it is told that it has joined, unless that
	// is slow. The regular review finishes what is left.
	brief, cancel := context.WithTimeout(ctx, quorumWait/2)
	defer cancel()
	if l.review(brief) == nil && m.ID != l.self.ID && l.awaitCaughtUp(brief, m.ID) {
		_ = l.review(brief)
	}
	return l.machine.lastEntry.Load(), nil
}

// checkVacant lets a new folder take the name of a host that is gone, as after a reinstall.
func (l *Log) checkVacant(ctx context.Context, holder, claimant Member) error {
	if l.ping(ctx, holder.ID) {
		return duplicate(holder, "")
	}
	if !holder.Left && l.alive(holder.ID) && holder.Addr != claimant.Addr {
		return duplicate(holder, "; if it has just stopped, try again in a few seconds")
	}
	return nil
}

func duplicate(holder Member, advice string) error {
	return fmt.Errorf("%w: the host at %s is already called %q%s", fault.ErrDuplicateName, holder.Addr, holder.Name, advice)
}

func (l *Log) ping(ctx context.Context, id string) bool {
	ctx, cancel := l.life.Bind(ctx, pingTimeout)
	defer cancel()
	_, err := mesh.Call[[]byte, []byte](ctx, l.endpoint, id, mesh.Control, methodPing, nil)
	return err == nil
}

func (l *Log) changeRoster(ctx context.Context, change rosterChange) error {
	payload, err := json.Marshal(change)
	if err != nil {
		return err
	}
	if len(payload) > MaxCommand {
		return fmt.Errorf("a member's record is %w", fault.ErrTooLarge)
	}
	_, err = l.commit(ctx, newEntry(kindRoster, payload))
	return err
}

// Leave marks this host as gone and passes on its vote and its leadership, if anyone can take them.
func (l *Log) Leave(ctx context.Context) error {
	l.leaving.Store(true)
	wait := leaveWait
	if !l.Voter(l.self.ID) {
		wait = pingTimeout
	}
	bounded, cancel := l.life.Bind(ctx, wait)
	defer cancel()
	// When all hosts are stopped at once, the quorum may go while this one is asking.
	l.life.Go(func() {
		for l.quorumPossible() && tasks.Pause(bounded, retryPause, nil) {
			continue
		}
		cancel()
	})
	gone := l.self
	gone.Left = true
	err := fault.ErrNoQuorum
	for errors.Is(err, fault.ErrNoQuorum) && bounded.Err() == nil {
		_, err = askLeader[Member, uint64](bounded, l, methodDepart, gone)
	}
	if err != nil {
		err = l.gaveUp(ctx, l.describeVoters())
	}
	if err != nil && l.Voter(l.self.ID) {
		return fmt.Errorf("this host keeps its vote: %w", err)
	}
	return nil
}

// release is the leader's side of Leave.
func (l *Log) release(ctx context.Context, m Member) (uint64, error) {
	if err := l.settle(ctx); err != nil {
		return 0, err
	}
	if entered, ok := l.Roster().WithID(m.ID); ok && m.follows(entered) {
		if err := l.changeRoster(ctx, rosterChange{Put: &m}); err != nil {
			return 0, err
		}
	}
	if err := l.review(ctx); err != nil {
		return 0, err
	}
	if l.Voter(m.ID) && len(l.Voters()) > 1 {
		return 0, errors.New("the vote has not moved yet")
	}
	return l.machine.lastEntry.Load(), nil
}

// Forget removes a member that is not running, and returns once that is applied here.
func (l *Log) Forget(ctx context.Context, id string) error {
	index, err := askLeader[string, uint64](ctx, l, methodForget, id)
	if err != nil {
		return err
	}
	bounded, cancel := l.patience(ctx)
	defer cancel()
	if l.changed.Until(bounded, func() bool { return l.machine.applied.Load() >= index }) != nil {
		return l.gaveUp(ctx, "this host has lost touch with the leader")
	}
	return nil
}

// expel is the leader's side of Forget.
func (l *Log) expel(ctx context.Context, id string) (uint64, error) {
	if err := l.settle(ctx); err != nil {
		return 0, err
	}
	if m, ok := l.Roster().WithID(id); ok {
		if id == l.self.ID || !m.Left && l.ping(ctx, id) {
			return 0, fmt.Errorf("host %q is %w: stop it first", m.Name, fault.ErrAlive)
		}
		if err := l.changeRoster(ctx, rosterChange{Remove: id}); err != nil {
			return 0, err
		}
	}
	err := l.review(ctx)
	return l.machine.lastEntry.Load(), err
}
