package overlaytest

import (
	"bytes"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
	"time"
)

// maxInFlight bounds the delayed packets of one socket. Past it, WriteTo waits.
const maxInFlight = 16384

type packet struct {
	payload []byte
	to      net.Addr
	due     time.Time
}

// conn applies its network's faults to what it sends. It hides the socket's other ways of
// writing, through which quic-go would get round them.
type conn struct {
	net.PacketConn
	socket  *net.UDPConn
	network *Network
	random  *rand.Rand // guarded by the network's mutex

	delayed   func() chan<- packet // starts the courier on first use
	closed    chan struct{}
	closeOnce sync.Once
}

func newConn(network *Network, socket *net.UDPConn, random *rand.Rand) *conn {
	c := &conn{PacketConn: socket, socket: socket, network: network, random: random, closed: make(chan struct{})}
	c.delayed = sync.OnceValue(func() chan<- packet {
		queue := make(chan packet, maxInFlight)
		go c.deliver(queue)
		return queue
	})
	return c
}

func (c *conn) WriteTo(payload []byte, to net.Addr) (int, error) {
	deliver, delay := c.network.fate(c, to)
	if !deliver {
		return len(payload), nil
	}
	if delay <= 0 {
		return c.socket.WriteTo(payload, to)
	}
	select {
	case c.delayed() <- packet{bytes.Clone(payload), to, time.Now().Add(delay)}:
		return len(payload), nil
	case <-c.closed:
		return 0, net.ErrClosed
	}
}

func (c *conn) deliver(queue <-chan packet) {
	for {
		select {
		case p := <-queue:
			if wait := time.Until(p.due); wait > 0 {
				select {
				case <-time.After(wait):
				case <-c.closed:
					return
				}
			}
			_, _ = c.socket.WriteTo(p.payload, p.to) // a failure is one more lost packet
		case <-c.closed:
			return
		}
	}
}

func (c *conn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	return c.socket.Close()
}

func (c *conn) SetReadBuffer(size int) error  { return c.socket.SetReadBuffer(size) }
func (c *conn) SetWriteBuffer(size int) error { return c.socket.SetWriteBuffer(size) }

// SyscallConn lets quic-go size the buffers and probe the path as it would on a plain socket.
func (c *conn) SyscallConn() (syscall.RawConn, error) { return c.socket.SyscallConn() }
