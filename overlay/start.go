package overlay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/weir/weir/overlay/internal/consensus"
	"github.com/weir/weir/overlay/internal/mesh"
	"github.com/weir/weir/overlay/internal/tasks"
)

const (
	// peerWait is how long Start waits for members that may be down, before it returns without them.
	peerWait = 400 * time.Millisecond
	// seedWait is how long it waits for the view of the member that it joined through.
	seedWait = 10 * time.Second
	// repairInterval is how often a host looks for absent members.
	repairInterval = time.Second
)

// identify settles who and where this start of the host is.
func (n *Node) identify() (err error) {
	stored := n.store.Identity()
	n.self = mesh.Peer{ID: rand.Text(), Name: n.config.Name, Boot: max(stored.Boot+1, uint64(max(0, time.Now().UnixMilli())))}
	peers := slices.Clone(n.config.Join)
	if n.store.Used() {
		n.self.ID = stored.ID
		n.savedPeers = n.store.Peers()
		for _, peer := range n.savedPeers {
			peers = append(peers, peer.Addr)
		}
	}
	n.self.Addr, err = mesh.Advertised(n.config.Advertise, n.config.Conn.LocalAddr(), peers)
	return err
}

// Start resumes the cluster in the data folder, or else joins one, or else founds one.
// A host that joins has caught up with the log when Start returns. One that resumes has applied what it
// knows to be committed, and does not wait for a quorum. If Start fails, it closes the node.
func (n *Node) Start(ctx context.Context) error {
	n.starting.Lock()
	if n.begun {
		n.starting.Unlock()
		return errors.New("the node has already been started")
	}
	n.begun = true
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.life.Context(), cancel)()
	err := n.start(ctx)
	n.starting.Unlock()
	if err != nil {
		_ = n.Close()
	}
	return err
}

func (n *Node) start(ctx context.Context) (err error) {
	switch {
	case n.life.Context().Err() != nil:
		return ErrClosed
	case n.store.Used():
		err = n.resume(ctx)
	case len(n.config.Join) > 0:
		if err = n.join(ctx); err != nil {
			err = fmt.Errorf("cannot join: %w", err)
		}
	default:
		err = n.found(ctx)
	}
	if err != nil {
		return err
	}
	if identity := n.store.Identity(); !identity.Admitted {
		identity.Admitted = true
		if err := n.store.SaveIdentity(identity); err != nil {
			return err
		}
	}
	if addr, err := netip.ParseAddrPort(n.self.Addr); err != nil || !addr.Addr().IsLoopback() {
		mesh.AdviseOnBuffers(n.config.Log)
	}
	n.running.Store(true)
	n.life.Go(n.repairRegularly)
	return nil
}

// enter records this start in the folder, then brings up every layer as a host of the cluster.
func (n *Node) enter(cluster string, found bool) error {
	identity := n.store.Identity()
	identity.Name = n.self.Name
	identity.ID = n.self.ID
	identity.Boot = n.self.Boot
	identity.Cluster = cluster
	identity.Token = n.config.Token.fingerprint()
	if err := n.store.SaveIdentity(identity); err != nil {
		return fmt.Errorf("cannot write to the data folder: %w", err)
	}
	for _, peer := range n.savedPeers {
		n.endpoint.Learn(peer)
	}
	// Raft may dial as soon as it runs, so the endpoint gets its identity first; it answers only after that.
	if err := n.endpoint.Become(mesh.Hello{Version: mesh.Version, Cluster: cluster, Peer: n.self}); err != nil {
		return err
	}
	if err := n.gossip.Start(n.self); err != nil {
		return err
	}
	if err := n.log.Start(consensus.Member{Peer: n.self, Meta: n.config.Meta}, found); err != nil {
		return err
	}
	return n.endpoint.Listen()
}

func (n *Node) found(ctx context.Context) error {
	if err := n.enter(rand.Text(), true); err != nil {
		return err
	}
	return n.log.Announce(ctx, "")
}

func (n *Node) join(ctx context.Context) error {
	seed, err := n.greetAny(ctx)
	if err != nil {
		return err
	}
	n.savedPeers = []mesh.Peer{seed.Peer}
	if err := n.store.SavePeers(n.savedPeers); err != nil {
		return err
	}
	if err := n.enter(seed.Cluster, false); err != nil {
		return err
	}
	if err := n.log.Announce(ctx, seed.ID); err != nil {
		return err
	}
	tasks.Pause(ctx, seedWait, n.gossip.Meet(seed.ID))
	n.meetAbsent(ctx) // the seed may not have heard of hosts that joined a moment ago
	return ctx.Err()
}

// meetAbsent tells the members that are not known to be alive that this host is here, and waits briefly for them.
func (n *Node) meetAbsent(ctx context.Context) {
	var meetings []<-chan struct{}
	for _, peer := range n.knownPeers() {
		if n.gossip.Alive(peer.ID) {
			continue
		}
		meeting := n.gossip.Meet(peer.ID)
		if m, _ := n.log.Roster().WithID(peer.ID); !m.Left {
			meetings = append(meetings, meeting)
		}
	}
	brief, cancel := context.WithTimeout(ctx, peerWait)
	defer cancel()
	for _, meeting := range meetings {
		tasks.Pause(brief, peerWait, meeting)
	}
}

func (n *Node) resume(ctx context.Context) error {
	if err := n.enter(n.store.Identity().Cluster, false); err != nil {
		return err
	}
	checked := make(chan struct{})
	n.life.Go(func() {
		defer close(checked)
		err := n.rejoin(n.life.Context())
		if errors.Is(err, ErrOtherCluster) || errors.Is(err, ErrWrongToken) || errors.Is(err, ErrVersion) {
			n.fail(fmt.Errorf("cannot join with data folder %s, which already belongs to a cluster: %w", n.config.Dir, err))
		}
	})
	n.meetAbsent(ctx)
	tasks.Pause(ctx, peerWait, checked)
	select {
	case err := <-n.failed:
		return err
	default:
	}
	if n.log.SoleVoter() {
		if err := n.log.Announce(ctx, ""); err != nil {
			n.config.Log.Warn("resuming without a leader", "error", err)
		}
	}
	return ctx.Err()
}

// rejoin uses the Join addresses of a host that is already a member.
func (n *Node) rejoin(ctx context.Context) error {
	if len(n.config.Join) == 0 {
		return nil
	}
	seed, err := n.greetAny(ctx)
	if err == nil {
		n.log.Introduce(seed.ID)
		n.gossip.Meet(seed.ID)
	}
	return err
}

// greetAny tries all the Join addresses at once, and returns the first host that accepts this one.
func (n *Node) greetAny(ctx context.Context) (mesh.Hello, error) {
	type greeting struct {
		hello mesh.Hello
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	greetings := make(chan greeting, len(n.config.Join))
	for _, addr := range n.config.Join {
		go func() {
			if n.isOwn(ctx, addr) {
				greetings <- greeting{err: fmt.Errorf("%s is this host's own address", addr)}
				return
			}
			hello, err := n.endpoint.Greet(ctx, addr)
			greetings <- greeting{hello, err}
		}()
	}
	var failures []error
	for range n.config.Join {
		g := <-greetings
		if g.err == nil {
			return g.hello, nil
		}
		failures = append(failures, g.err)
	}
	return mesh.Hello{}, errors.Join(failures...)
}

func (n *Node) isOwn(ctx context.Context, addr string) bool {
	target, err := mesh.Resolve(ctx, addr)
	return addr == n.self.Addr || err == nil && target.String() == n.self.Addr
}

// repairRegularly keeps looking for absent members, which is what heals a long partition.
func (n *Node) repairRegularly() {
	ctx := n.life.Context()
	for n.savePeers(); tasks.Pause(ctx, repairInterval, nil); n.savePeers() {
		var ids []string
		for _, peer := range n.savedPeers {
			ids = append(ids, peer.ID)
		}
		n.gossip.Repair(ids)
		if n.log.Leader() == "" || len(n.others(true)) == 0 {
			brief, cancel := context.WithTimeout(ctx, 2*repairInterval)
			if err := n.rejoin(brief); err != nil {
				n.config.Log.Debug("no Join address answers", "error", err)
			}
			cancel()
		}
	}
}

// knownPeers returns the other members at their latest addresses. While the roster may be
// out of date, for want of a leader, it includes those that were saved before.
func (n *Node) knownPeers() []mesh.Peer {
	ids := n.others(false)
	if n.log.Leader() == "" {
		for _, peer := range n.savedPeers {
			if !slices.Contains(ids, peer.ID) {
				ids = append(ids, peer.ID)
			}
		}
	}
	var peers []mesh.Peer
	for _, id := range ids {
		if peer, ok := n.endpoint.Lookup(id); ok {
			peers = append(peers, peer)
		}
	}
	return peers
}

// savePeers is called by one goroutine at a time, which owns savedPeers.
func (n *Node) savePeers() {
	if peers := n.knownPeers(); !slices.Equal(peers, n.savedPeers) {
		n.savedPeers = peers
		if err := n.store.SavePeers(peers); err != nil {
			n.config.Log.Warn("cannot save the other hosts' addresses", "error", err)
		}
	}
}
