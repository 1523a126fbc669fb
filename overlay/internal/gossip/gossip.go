// Package gossip finds out which hosts are alive, and spreads their addresses, with hashicorp/memberlist.
package gossip

import (
	"context"
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/weir/weir/overlay/internal/liblog"
	"github.com/weir/weir/overlay/internal/mesh"
	"github.com/weir/weir/overlay/internal/tasks"
)

const (
	// packetSize fits a sealed datagram on the smallest path.
	packetSize = 1100
	// maxSuspicionFactor lengthens the 4 s that a suspect has to answer, while nobody confirms the suspicion.
	maxSuspicionFactor = 3
	// presumption is how long a host that has just been admitted counts as alive with no word from gossip.
	presumption = 10 * time.Second
	// maxRepairs is how many absent hosts one Repair tries.
	maxRepairs = 4
	// farewell bounds the wait for others to hear of a departure.
	farewell = 500 * time.Millisecond
)

// Gossip is one host's view of who is alive.
type Gossip struct {
	endpoint *mesh.Endpoint
	log      *slog.Logger
	life     *tasks.Group
	list     *memberlist.Memberlist

	mu       sync.Mutex
	alive    map[string]bool
	presumed map[string]time.Time
	meeting  map[string]bool
	left     bool
}

// New returns a view in which nobody is alive yet.
func New(endpoint *mesh.Endpoint, log *slog.Logger) *Gossip {
	return &Gossip{
		endpoint: endpoint, log: log, life: tasks.NewGroup(),
		alive: map[string]bool{}, presumed: map[string]time.Time{}, meeting: map[string]bool{},
	}
}

// Start begins to gossip. It comes before Meet, Repair and Leave.
func (g *Gossip) Start(self mesh.Peer) (err error) {
	config := memberlist.DefaultLANConfig()
	config.Name = self.ID
	config.Transport = newTransport(g.endpoint, g.life)
	config.RequireNodeNames = true
	config.UDPBufferSize = packetSize
	config.EnableCompression = false
	config.SuspicionMaxTimeoutMult = maxSuspicionFactor
	config.Logger = liblog.Standard(g.log, "memberlist")
	hooks := &delegate{gossip: g, meta: encodeMeta(self)}
	config.Delegate = hooks
	config.Events = hooks
	g.list, err = memberlist.Create(config)
	return err
}

// Alive reports whether a host is thought to be running.
func (g *Gossip) Alive(id string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.alive[id] || time.Now().Before(g.presumed[id])
}

// Presume counts a host as alive until gossip, which is slower than the log, says either way.
func (g *Gossip) Presume(id string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.alive[id] {
		g.presumed[id] = time.Now().Add(presumption)
	}
}

// Meet exchanges views with a host, in the background. The channel is closed when that is over, or
// at once if an exchange is already under way.
func (g *Gossip) Meet(id string) <-chan struct{} {
	done := make(chan struct{})
	g.mu.Lock()
	defer g.mu.Unlock()
	started := !g.meeting[id] && !g.left && g.life.Go(func() {
		defer close(done)
		// The first exchange tells each side that the other thinks it dead; the second carries the denials.
		if g.exchange(id) {
			g.exchange(id)
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.meeting, id)
	})
	if started {
		g.meeting[id] = true
	} else {
		close(done)
	}
	return done
}

func (g *Gossip) exchange(id string) bool {
	_, err := g.list.Join([]string{id + "/" + placeholder.String()})
	return err == nil
}

// Repair tries to meet a few of the given hosts that are absent. By itself, memberlist gives up on the
// dead, and would leave the sides of a long partition apart.
func (g *Gossip) Repair(ids []string) {
	var absent []string
	g.mu.Lock()
	for _, id := range ids {
		if !g.alive[id] && !g.meeting[id] {
			absent = append(absent, id)
		}
	}
	g.mu.Unlock()
	rand.Shuffle(len(absent), func(i, j int) { absent[i], absent[j] = absent[j], absent[i] })
	for _, id := range absent[:min(len(absent), maxRepairs)] {
		g.Meet(id)
	}
}

// Leave tells every live host directly that this one is going.
func (g *Gossip) Leave(ctx context.Context) {
	left := make(chan struct{})
	started := g.life.Go(func() {
		defer close(left)
		g.mu.Lock()
		g.left = true
		g.mu.Unlock()
		_ = g.list.Leave(time.Nanosecond) // times out by design: the exchanges are quicker than its broadcast
		var telling sync.WaitGroup
		g.mu.Lock()
		for id := range g.alive {
			telling.Go(func() { g.exchange(id) })
		}
		g.mu.Unlock()
		telling.Wait()
	})
	if started {
		tasks.Pause(ctx, farewell, left)
	}
}

// Close stops gossiping. Close the endpoint first, which ends the exchanges under way.
func (g *Gossip) Close() {
	g.life.Wait()
	if g.list != nil {
		_ = g.list.Shutdown() // always nil
	}
}

// delegate receives memberlist's callbacks.
type delegate struct {
	gossip *Gossip
	meta   []byte
}

func (d *delegate) NotifyJoin(node *memberlist.Node)   { d.note(node, true) }
func (d *delegate) NotifyUpdate(node *memberlist.Node) { d.note(node, true) }
func (d *delegate) NotifyLeave(node *memberlist.Node)  { d.note(node, false) }
func (d *delegate) NodeMeta(int) []byte                { return d.meta }
func (d *delegate) NotifyMsg([]byte)                   {}
func (d *delegate) GetBroadcasts(int, int) [][]byte    { return nil }
func (d *delegate) LocalState(bool) []byte             { return nil }
func (d *delegate) MergeRemoteState([]byte, bool)      {}

func (d *delegate) note(node *memberlist.Node, alive bool) {
	g := d.gossip
	if peer, ok := decodeMeta(node.Name, node.Meta); ok {
		g.endpoint.Learn(peer)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.presumed, node.Name)
	if alive {
		g.alive[node.Name] = true
	} else {
		delete(g.alive, node.Name)
	}
}

// encodeMeta stays under the 512 bytes past which memberlist panics, as addresses are bounded.
func encodeMeta(self mesh.Peer) []byte {
	return append(binary.BigEndian.AppendUint64(nil, self.Boot), self.Addr...)
}

func decodeMeta(id string, meta []byte) (mesh.Peer, bool) {
	const bootSize = 8
	if len(meta) <= bootSize || len(meta) > memberlist.MetaMaxSize {
		return mesh.Peer{}, false
	}
	return mesh.Peer{ID: id, Boot: binary.BigEndian.Uint64(meta), Addr: string(meta[bootSize:])}, true
}
