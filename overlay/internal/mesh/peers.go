package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/quic-go/quic-go"

	"github.com/weir/weir/overlay/internal/fault"
)

// noApplicationProtocol is QUIC's form of the TLS alert for lanes that the other side does not know.
const noApplicationProtocol = 0x100 + 120

// peerState is what the endpoint knows of one peer. The endpoint's mutex guards it.
type peerState struct {
	Peer
	// route is where datagrams go: the other end of the last connection, or else Addr unless that has a name in it.
	route netip.AddrPort
	conns [laneCount]*conn
	dials [laneCount]*attempt
}

func (p *peerState) moveTo(peer Peer) {
	p.Addr = peer.Addr
	p.Boot = peer.Boot
	p.route, _ = netip.ParseAddrPort(peer.Addr)
}

// attempt is a dial that any number of callers wait for.
type attempt struct {
	done chan struct{}
	err  error // nil means "look again"
}

func (p *peerState) endAttempt(lane Lane, err error) {
	if a := p.dials[lane]; a != nil {
		p.dials[lane] = nil
		a.err = err
		close(a.done)
	}
}

// Learn records where a peer is, unless a later start of it is known.
func (e *Endpoint) Learn(peer Peer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.learn(peer)
}

func (e *Endpoint) learn(peer Peer) *peerState {
	p := e.peers[peer.ID]
	if p == nil {
		p = &peerState{Peer: peer}
		p.moveTo(peer)
		e.peers[peer.ID] = p
	}
	if peer.Name != "" {
		p.Name = peer.Name
	}
	if peer.Boot <= p.Boot {
		return p
	}
	p.moveTo(peer)
	for lane := range laneCount {
		p.conns[lane] = nil
		p.endAttempt(lane, nil)
	}
	for c := range e.conns {
		if c.remote.ID == peer.ID {
			e.loops.Go(func() { _ = c.CloseWithError(0, "the peer restarted") })
		}
	}
	return p
}

// Lookup returns the latest that is known of a peer.
func (e *Endpoint) Lookup(id string) (Peer, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.peers[id]; p != nil {
		return p.Peer, true
	}
	return Peer{}, false
}

// adopt serves a new connection, and uses it from now on, whichever side dialled.
func (e *Endpoint) adopt(c *conn) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c.remote.Cluster != "" {
		p := e.learn(c.remote.Peer)
		p.conns[c.lane] = c
		if addr, is := c.RemoteAddr().(*net.UDPAddr); is && c.remote.Boot == p.Boot {
			p.route = addr.AddrPort()
		}
		p.endAttempt(c.lane, nil)
	}
	e.conns[c] = struct{}{}
	e.loops.Go(func() { e.serve(c) })
}

// connect returns the connection to a peer, dialling if there is none.
func (e *Endpoint) connect(ctx context.Context, id string, lane Lane) (*conn, error) {
	for {
		c, pending, err := e.connOrAttempt(id, lane)
		if pending == nil {
			return c, err
		}
		select {
		case <-pending.done:
			if pending.err != nil {
				return nil, pending.err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (e *Endpoint) connOrAttempt(id string, lane Lane) (*conn, *attempt, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.peers[id]
	switch {
	case e.loops.Context().Err() != nil:
		return nil, nil, fault.ErrClosed
	case p == nil:
		return nil, nil, fault.ErrUnknownPeer
	case p.conns[lane].usable():
		return p.conns[lane], nil, nil
	case p.dials[lane] != nil:
		return nil, p.dials[lane], nil
	}
	// The dial outlives its caller, so that impatient callers still get through on a slow network.
	pending, addr := &attempt{done: make(chan struct{})}, p.Addr
	started := e.loops.Go(func() {
		_, err := e.dial(e.loops.Context(), addr, id, lane)
		e.mu.Lock()
		defer e.mu.Unlock()
		if p.dials[lane] == pending {
			p.endAttempt(lane, err)
		}
	})
	if !started {
		return nil, nil, fault.ErrClosed
	}
	p.dials[lane] = pending
	return nil, pending, nil
}

// Greet connects to whoever is at an address, and makes that host a known peer.
func (e *Endpoint) Greet(ctx context.Context, addr string) (Hello, error) {
	return whileBusy(ctx, func() (Hello, error) { return e.dial(ctx, addr, "", Control) })
}

// dial connects to addr. If id is not empty, only that peer will do.
func (e *Endpoint) dial(ctx context.Context, addr, id string, lane Lane) (Hello, error) {
	addr = cmp.Or(e.pinned, addr)
	target, err := Resolve(ctx, addr)
	if err != nil {
		return Hello{}, err
	}
	type verdict struct {
		remote Hello
		err    error
	}
	var seen atomic.Pointer[verdict]
	self := e.self.Load()
	config := e.credentials.tlsConfig(self, laneProtocols[lane:lane+1], func(remote Hello, err error) error {
		if remote.user != "" {
			err = errOtherToken // A user is posing as a host.
		}
		if err == nil && id != "" && remote.ID != id {
			err = fmt.Errorf("%w: another host, %q, has the address now", fault.ErrUnreachable, remote.Name)
		}
		seen.Store(&verdict{remote, err})
		return err
	})
	dialled, err := e.transport.Dial(ctx, net.UDPAddrFromAddrPort(target), config, quicConfig())
	v := seen.Load()
	if v != nil && v.err != nil {
		return Hello{}, fmt.Errorf("%s: %w", addr, v.err)
	}
	if err != nil {
		return Hello{}, e.explainDial(addr, err)
	}
	if e.self.Load() != self {
		_ = dialled.CloseWithError(0, "no longer a guest")
		return v.remote, nil
	}
	e.adopt(&conn{Conn: dialled, remote: v.remote, lane: lane})
	return v.remote, nil
}

func (e *Endpoint) explainDial(addr string, err error) error {
	var (
		closed  *quic.TransportError
		timeout net.Error
	)
	switch {
	case e.loops.Context().Err() != nil:
		return fault.ErrClosed
	case refused(err):
		return fmt.Errorf("%s: %w", addr, errBusy)
	case errors.As(err, &closed) && closed.ErrorCode == noApplicationProtocol:
		return fmt.Errorf("%s: %w: what listens there does not speak protocol %d of Weir", addr, fault.ErrVersion, Version)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w from %s: %w", fault.ErrUnreachable, addr, err)
	case errors.As(err, &timeout) && timeout.Timeout():
		return fmt.Errorf("%w from %s: is a host running there, and is its UDP port open?", fault.ErrUnreachable, addr)
	}
	return fmt.Errorf("%w from %s: %w", fault.ErrUnreachable, addr, err)
}
