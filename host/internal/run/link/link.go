// Package link carries the data flow's messages between hosts and notices when one goes silent.
package link

import (
	"bufio"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/run/cpushare"
	"github.com/weir/weir/host/internal/run/wire"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/overlay"
)

// ErrFull means that the queue to a host has no room for a batch.
var ErrFull = errors.New("the queue to the host is full")

// Receiver takes what arrives. Its methods must not block.
type Receiver interface {
	Receive(from string, m message.Message)
	// Broken says that batches or acknowledgements sent to peer may be lost.
	Broken(peer string)
}

// Links are one host's connections to the others. Sending never blocks.
type Links struct {
	node      *overlay.Node
	pool      *cpushare.Pool
	receiver  Receiver
	net       *bandwidth // nil without a limit
	scratch   *scratch.Space
	findChunk func(flow string, name saved.Chunk) ([]byte, error)

	incarnation    uint64
	draining       atomic.Bool
	sent, received atomic.Int64
	// watching is told when a host begins to be watched.
	watching chan struct{}

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	peers map[string]*peer
}

// peer has a stream for each size of message, so that neither a backlog of
// batches nor one large batch holds up what is smaller. With a
// limit on the bandwidth, each rank of batch has its own too.
type peer struct {
	control, large pipe
	data           [ranks]pipe
	watch          watch
}

// New must be called before the node starts. Hops are charged to pool. net
// limits the bytes a second of batches and chunks sent, unless it is 0.
func New(node *overlay.Node, pool *cpushare.Pool, space *scratch.Space, net float64, receiver Receiver) *Links {
	l := &Links{node: node, pool: pool, scratch: space, receiver: receiver, net: newBandwidth(net), incarnation: rand.Uint64() | 1, peers: map[string]*peer{}}
	l.watching = make(chan struct{}, 1)
	l.ctx, l.cancel = context.WithCancel(context.Background())
	node.HandleStream(wire.Protocol, l.serve)
	context.AfterFunc(l.ctx, profiler.Process.Join())
	l.running.Go(l.pingWatched)
	return l
}

// Self returns this host's name.
func (l *Links) Self() string { return l.node.Name() }

// Incarnation differs each time the host starts, and is never 0.
func (l *Links) Incarnation() uint64 { return l.incarnation }

// SetDraining tells the hosts that watch this one whether to move work away.
func (l *Links) SetDraining(draining bool) { l.draining.Store(draining) }

// Traffic returns the bytes sent and received so far.
func (l *Links) Traffic() (sent, received int64) { return l.sent.Load(), l.received.Load() }

// Send queues a message, or hands it over at once if it is for this host. It
// fails only with ErrFull, for a batch that is not its flow's lowest.
func (l *Links) Send(to string, m message.Message) error {
	if to == l.Self() {
		l.receiver.Receive(to, m)
		return nil
	}
	frame := wire.Encode(m)
	p := l.peer(to)
	batch, isBatch := m.(*message.Batch)
	_, isAck := m.(*message.Ack)
	_, isOrder := m.(*message.Order)
	_, isAnswer := m.(*message.Answer)
	out := &p.control
	switch {
	case frame.Size() > wire.Large:
		out = &p.large
	case isBatch && l.net != nil:
		out = &p.data[rankOf(batch)]
	case isBatch || isOrder || isAnswer || frame.Size() > writeBytes:
		out = &p.data[ordinary]
	}
	if !out.push(frame, isBatch && batch.Seq > batch.Low, isBatch || isAck || isOrder || isAnswer) {
		return ErrFull
	}
	return nil
}

// Tell sends a small message, whose loss its sender can bear.
func (l *Links) Tell(to string, m message.Message) { _ = l.Send(to, m) }

func (l *Links) peer(name string) *peer {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.peers[name]
	if p == nil {
		p = &peer{watch: watch{group: len(l.peers) / pingGroup}}
		p.control.init(l, name, overlay.Control, nil)
		p.large.init(l, name, overlay.Data, l.net.quota(ordinary))
		for r := range ranks {
			p.data[r].init(l, name, overlay.Data, l.net.quota(r))
		}
		l.peers[name] = p
	}
	return p
}

func (l *Links) serve(stream overlay.Stream) {
	defer stream.Abort()
	defer context.AfterFunc(l.ctx, stream.Abort)()
	from, r := stream.Peer(), bufio.NewReader(stream)
	for {
		m, size, err := wire.Read(r, l.scratch)
		if err != nil {
			return
		}
		cost := profiler.Process.Moved(size)
		switch m := m.(type) {
		case *message.Ping:
			l.Tell(from, &message.Pong{Incarnation: l.incarnation, Draining: l.draining.Load()})
		case *message.Pong:
			l.peer(from).watch.answered(*m)
		default:
			l.received.Add(int64(size))
			l.pool.Charge(cost)
			l.receiver.Receive(from, m)
		}
	}
}

// spawn runs work unless the links are closed.
func (l *Links) spawn(work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() == nil {
		l.running.Go(work)
	}
}

// Close drops what is unsent.
func (l *Links) Close() {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	l.running.Wait()
}
