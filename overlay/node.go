package overlay

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/overlay/internal/blob"
	"github.com/weir/weir/overlay/internal/consensus"
	"github.com/weir/weir/overlay/internal/gossip"
	"github.com/weir/weir/overlay/internal/mesh"
	"github.com/weir/weir/overlay/internal/store"
	"github.com/weir/weir/overlay/internal/tasks"
)

// Node is one host's place in a cluster. It is safe for concurrent use.
type Node struct {
	config   Config
	store    *store.Store
	endpoint *mesh.Endpoint
	gossip   *gossip.Gossip
	log      *consensus.Log
	blobs    *blob.Exchange
	life     *tasks.Group
	failed   chan error

	self       mesh.Peer // set by New and not changed
	starting   sync.Mutex
	begun      bool // Start has been called
	running    atomic.Bool
	left       atomic.Bool
	failOnce   sync.Once
	closeOnce  sync.Once
	closeError error
	savedPeers []mesh.Peer
}

// New checks and locks the data folder. Register handlers, then call Start.
func New(config Config) (*Node, error) {
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	config.Meta = slices.Clone(config.Meta)
	config.Join = slices.Clone(config.Join)
	n := &Node{config: config, life: tasks.NewGroup(), failed: make(chan error, 1)}
	if err := n.assemble(); err != nil {
		if n.store != nil {
			_ = n.store.Close()
		}
		if config.Conn != nil {
			_ = config.Conn.Close()
		}
		return nil, err
	}
	return n, nil
}

func (n *Node) assemble() (err error) {
	c := &n.config
	if err := c.validate(); err != nil {
		return err
	}
	n.store, err = store.Open(c.Dir, c.Log, c.owns)
	if err != nil {
		return err
	}
	if err := n.identify(); err != nil {
		return err
	}
	n.endpoint, err = mesh.New(c.Conn, c.Token.keys(), c.Log)
	if err != nil {
		return err
	}
	n.endpoint.Prepare(n.self.ID, c.Token.secret().Derive("reset "+n.self.Addr))
	n.gossip = gossip.New(n.endpoint, c.Log)
	n.log = consensus.New(consensus.Options{
		Endpoint: n.endpoint, Store: n.store, State: c.State, Log: c.Log,
		Alive: n.gossip.Alive, OnAdmit: n.gossip.Presume, OnFault: n.fail,
	})
	blobDir := ""
	if c.Dir != "" {
		blobDir = filepath.Join(c.Dir, "blobs")
	}
	n.blobs, err = blob.Open(blobDir, n.endpoint, n.others, c.Log)
	return err
}

// Name returns this host's name.
func (n *Node) Name() string { return n.self.Name }

// Addr returns the address at which others reach this host.
func (n *Node) Addr() string { return n.self.Addr }

// Propose has a command applied on every host, and returns its result once it is applied on this one.
// Through changes of leader it retries while a quorum seems to be there, and the command is still applied at most once.
// After that, or at ctx's deadline, the error is ErrNoQuorum, and the command may or may not take effect.
func (n *Node) Propose(ctx context.Context, command []byte) ([]byte, error) {
	return n.log.Propose(ctx, command)
}

// Failed delivers one error if this host can no longer be a member, as when another took its name
// while it was away. The node should then be closed.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) fail(err error) {
	n.failOnce.Do(func() {
		if n.running.Load() {
			n.config.Log.Error("this host cannot stay in the cluster", "error", err)
		}
		n.failed <- err
	})
}

// Leave passes on this host's leadership and vote, and tells the others that it is going. Call Close next,
// even after an error, which means that the host is still a voter. The host stays in Members, and may resume.
func (n *Node) Leave(ctx context.Context) error {
	if !n.running.Load() || n.left.Swap(true) {
		return nil
	}
	err := n.log.Leave(ctx)
	n.gossip.Leave(ctx)
	return err
}

// Close stops the node and releases its socket and folder. Without Leave, it looks to the others like a crash.
func (n *Node) Close() error {
	n.closeOnce.Do(func() {
		n.life.Stop()
		n.starting.Lock()
		defer n.starting.Unlock()
		if n.left.Load() {
			n.endpoint.Disconnect()
		}
		n.endpoint.Close()
		n.log.Close()
		n.gossip.Close()
		n.life.Wait()
		n.endpoint.WaitForHandlers()
		n.blobs.Close()
		if n.running.Swap(false) {
			n.savePeers()
		}
		n.closeError = n.store.Close()
	})
	return n.closeError
}

// Recover is the way back when most voters are lost for good. It marks the folder of a stopped host, which on
// its next start becomes the only voter. All other hosts then adopt its log, and lose what it does not have.
func Recover(dir string) error {
	if !store.Exists(dir) {
		return fmt.Errorf("%q is not the data folder of a host", dir)
	}
	folder, err := store.Open(dir, slog.New(slog.DiscardHandler), func(store.Identity) error { return nil })
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }() // SaveIdentity is durable by itself
	if !folder.Used() {
		return fmt.Errorf("the host in %s never joined a cluster", dir)
	}
	identity := folder.Identity()
	identity.Recover = true
	return folder.SaveIdentity(identity)
}
