// Package consensus replicates a log with hashicorp/raft. It keeps the roster of members in that log,
// and chooses the voters among them.
//
// Nothing here waits on a raft future, because some are never answered once raft shuts down.
// Callers watch the state machine for the effect instead.
package consensus

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/overlay/internal/mesh"
	"github.com/weir/weir/overlay/internal/store"
	"github.com/weir/weir/overlay/internal/tasks"
)

const (
	methodRaft    = "overlay.raft"
	methodPing    = "overlay.ping"
	methodJoin    = "overlay.join" // any member passes it on as methodAdmit
	methodAdmit   = "overlay.admit"
	methodPropose = "overlay.propose"
	methodDepart  = "overlay.depart"
	methodForget  = "overlay.forget"
)

// Options are the surroundings of a Log.
type Options struct {
	Endpoint *mesh.Endpoint
	Store    *store.Store
	State    State // may be nil
	Log      *slog.Logger
	Alive    func(id string) bool
	// OnAdmit is told of each host that joins or returns after this one did.
	OnAdmit func(id string)
	// OnFault is told why this host cannot go on as a member.
	OnFault func(error)
}

// Log is one host's part in the replicated log. Until Start it has no leader and an empty roster.
type Log struct {
	self      Member
	endpoint  *mesh.Endpoint
	store     *store.Store
	logger    *slog.Logger
	alive     func(id string) bool
	onFault   func(error)
	machine   *machine
	transport *transport
	raft      atomic.Pointer[raft.Raft]
	life      *tasks.Group

	changed      tasks.Signal  // of the leader, the roster, the voters or the applied index
	committed    chan struct{} // there is a commit that followers have not heard of
	announced    atomic.Bool
	leaving      atomic.Bool
	resumed      bool // there was a log before Start
	supersededBy atomic.Pointer[string]
	introducer   atomic.Pointer[string]
	lastLeader   atomic.Pointer[string]

	progress    progress
	reviewing   chan struct{} // a lock that can be given up on
	settledTerm atomic.Uint64
	canvassing  sync.Mutex
	stoodAt     atomic.Pointer[time.Time]
}

// New returns a log that has not started.
func New(options Options) *Log {
	l := &Log{
		endpoint: options.Endpoint, store: options.Store, logger: options.Log, alive: options.Alive, onFault: options.OnFault,
		machine: newMachine(options.State), life: tasks.NewGroup(), committed: make(chan struct{}, 1),
		reviewing: make(chan struct{}, 1),
	}
	l.transport = &transport{log: l, incoming: make(chan raft.RPC)}
	l.machine.onFault = options.OnFault
	l.machine.onMember = func(m Member) {
		l.endpoint.Learn(m.Peer)
		if known, _ := l.Roster().WithID(m.ID); l.announced.Load() && !m.Left && m.Boot > known.Boot {
			options.OnAdmit(m.ID)
		}
	}
	l.machine.onChange = func(uint64) {}
	return l
}

// Start rebuilds the state from the store and runs raft. With found, it first begins a new log.
func (l *Log) Start(self Member, found bool) error {
	l.self = self
	l.resumed = l.store.Used()
	if found {
		if err := l.bootstrap(); err != nil {
			return err
		}
	}
	if err := l.replay(); err != nil {
		return err
	}
	l.machine.onChange = l.noteApplied
	r, err := raft.NewRaft(raftConfig(self.ID, l.logger), l.machine, l.store.Log, l.store.Stable, l.store.Snapshots, l.transport)
	if err != nil {
		return err
	}
	r.RegisterObserver(raft.NewObserver(nil, false, l.observe))
	l.raft.Store(r)
	l.serve()
	l.life.Go(func() { l.publishCommits(r) })
	l.life.Go(l.reviewRegularly)
	l.life.Go(l.stayAnnounced)
	if l.SoleVoter() {
		return l.transport.campaign(l.life.Context())
	}
	return nil
}

func (l *Log) serve() {
	mesh.Handle(l.endpoint, methodRaft, l.transport.receive)
	mesh.Handle(l.endpoint, methodPing, func(context.Context, []byte) ([]byte, error) { return nil, nil })
	mesh.Handle(l.endpoint, methodJoin, l.sponsor)
	mesh.Handle(l.endpoint, methodAdmit, l.admit)
	mesh.Handle(l.endpoint, methodPropose, l.acceptProposal)
	mesh.Handle(l.endpoint, methodDepart, l.release)
	mesh.Handle(l.endpoint, methodForget, l.expel)
	mesh.Handle(l.endpoint, methodCanvass, l.stance)
	mesh.Handle(l.endpoint, methodStand, l.stand)
}

// observe is an observer's filter, which raft calls at once. It passes nothing on.
func (l *Log) observe(observation *raft.Observation) bool {
	switch seen := observation.Data.(type) {
	case raft.LeaderObservation:
		if seen.LeaderID != "" {
			l.lastLeader.Store(new(string(seen.LeaderID)))
		}
		l.changed.Notify()
	case raft.RaftState:
		l.changed.Notify()
	}
	return false
}

func (l *Log) noteApplied(index uint64) {
	l.store.SetApplied(index)
	l.changed.Notify()
	if index == l.machine.lastEntry.Load() { // a change of configuration takes effect without its commit
		select {
		case l.committed <- struct{}{}:
		default:
		}
	}
}

// publishCommits follows each commit with an empty entry. Followers only hear of a commit with the next
// append, and appends frequent enough to make that prompt would keep an idle cluster busy.
func (l *Log) publishCommits(r *raft.Raft) {
	for {
		select {
		case <-l.committed:
			if l.leading() && len(l.servers()) > 1 {
				r.Barrier(stepTimeout)
			}
		case <-l.life.Context().Done():
			return
		}
	}
}

// Roster returns the members, as far as this host has applied the log.
func (l *Log) Roster() Roster { return *l.machine.roster.Load() }

// Await waits for a condition on the roster, the voters or the leader.
func (l *Log) Await(ctx context.Context, holds func() bool) error { return l.changed.Until(ctx, holds) }

// Leader returns the leader's ID, or "".
func (l *Log) Leader() string {
	r := l.raft.Load()
	if r == nil {
		return ""
	}
	if _, id := r.LeaderWithID(); id != "" {
		return string(id)
	}
	// Raft forgets a leader that leaves this host to rest.
	last, resting := l.lastLeader.Load(), rest(len(l.servers()))
	if last == nil || *last == l.self.ID || resting == 0 || l.Voter(l.self.ID) || time.Since(r.LastContact()) > 2*electionTimeout+resting {
		return ""
	}
	return *last
}

func (l *Log) leading() bool {
	r := l.raft.Load()
	return r != nil && r.State() == raft.Leader
}

func (l *Log) servers() []raft.Server {
	if r := l.raft.Load(); r != nil {
		return r.GetConfiguration().Configuration().Servers // answered without a trip to raft's loop
	}
	return nil
}

// Voters returns the IDs of the voters.
func (l *Log) Voters() []string {
	var ids []string
	for _, server := range l.servers() {
		if server.Suffrage == raft.Voter {
			ids = append(ids, string(server.ID))
		}
	}
	return ids
}

// Voter reports whether a host has a vote.
func (l *Log) Voter(id string) bool {
	return slices.ContainsFunc(l.servers(), func(s raft.Server) bool { return s.Suffrage == raft.Voter && string(s.ID) == id })
}

// SoleVoter reports whether this host is a quorum by itself.
func (l *Log) SoleVoter() bool { return slices.Equal(l.Voters(), []string{l.self.ID}) }

// replicates reports whether this host still leads in term, with id among its followers.
func (l *Log) replicates(id string, term uint64) bool {
	return l.leading() && l.raft.Load().CurrentTerm() == term &&
		slices.ContainsFunc(l.servers(), func(s raft.Server) bool { return string(s.ID) == id })
}

// Close stops raft. The endpoint must be closed first, so that no unsaved promise can leave this host.
func (l *Log) Close() {
	l.life.Stop()
	l.store.Abandon()
	if r := l.raft.Load(); r != nil {
		_ = r.Shutdown().Error() // always nil
	}
	l.life.Wait()
}
