package overlay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/overlay/internal/consensus"
)

// rosterLag is how long an unknown name is waited for: other hosts may hear of a join a moment sooner.
const rosterLag = time.Second

// Member is a host that has joined and has not been forgotten.
type Member struct {
	Name, Addr   string
	Alive, Voter bool
	// Meta is the member's Config.Meta. It is shared: do not change it.
	Meta []byte
}

// Members returns all members in order of name, this host and the dead included. It does no I/O.
func (n *Node) Members() []Member {
	roster, voters := n.log.Roster(), n.log.Voters()
	members := make([]Member, 0, len(roster)+1)
	for _, m := range roster {
		if m.Name != n.self.Name {
			addr, alive := n.whereabouts(m)
			members = append(members, Member{Name: m.Name, Addr: addr, Alive: alive, Voter: slices.Contains(voters, m.ID), Meta: m.Meta})
		}
	}
	at, _ := slices.BinarySearchFunc(members, n.self.Name, func(m Member, name string) int { return cmp.Compare(m.Name, name) })
	return slices.Insert(members, at, Member{
		Name: n.self.Name, Addr: n.self.Addr, Alive: true, Voter: slices.Contains(voters, n.self.ID), Meta: n.config.Meta,
	})
}

// whereabouts adds to the roster what the links and gossip know, which needs no quorum.
func (n *Node) whereabouts(m consensus.Member) (addr string, alive bool) {
	latest, _ := n.endpoint.Lookup(m.ID)
	gone := m.Left && latest.Boot <= m.Boot
	return latest.Addr, !gone && n.gossip.Alive(m.ID)
}

// others returns the IDs of the other members.
func (n *Node) others(onlyAlive bool) []string {
	var ids []string
	for _, m := range n.log.Roster() {
		if _, alive := n.whereabouts(m); m.ID != n.self.ID && (alive || !onlyAlive) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// Leader returns the leader's name, or "" if there is none. It does no I/O.
func (n *Node) Leader() string {
	leader, _ := n.endpoint.Lookup(n.log.Leader())
	return leader.Name
}

// HurryElection has a new leader chosen at once if most voters have not heard from the last for a second.
// It is for a caller that cannot wait for raft's own timeout, and does nothing while this host hears from a leader.
func (n *Node) HurryElection(ctx context.Context) { n.log.Hurry(ctx) }

// Forget removes a member that has left or crashed; one that is running gives ErrAlive.
// If a forgotten host is started again, it joins again.
func (n *Node) Forget(ctx context.Context, name string) error {
	id, err := n.resolve(ctx, name)
	if err != nil {
		return err
	}
	return n.log.Forget(ctx, id)
}

// resolve returns the ID of the member with a name.
func (n *Node) resolve(ctx context.Context, name string) (string, error) {
	if name == n.self.Name {
		return n.self.ID, nil
	}
	m, found := n.log.Roster().Named(name)
	if !found && name != "" {
		brief, cancel := n.life.Bind(ctx, rosterLag)
		defer cancel()
		_ = n.log.Await(brief, func() bool { m, found = n.log.Roster().Named(name); return found })
	}
	if !found {
		return "", fmt.Errorf("%w %q", ErrUnknownPeer, name)
	}
	return m.ID, nil
}
