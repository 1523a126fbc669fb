package mesh

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/quic-go/quic-go"

	"github.com/weir/weir/overlay/internal/tasks"
)

// conn is a connection whose other side has proved itself.
//
// Each side keeps it alive for as long as it may open a stream on it. One that neither uses falls
// silent and times out, so no call can cross with a decision to close it.
type conn struct {
	*quic.Conn
	remote Hello
	lane   Lane

	// streams counts those that are open on this side, and unused the ticks since there was one.
	streams, unused atomic.Int32
	// packets had been received at the last tick, and none in the quiet ticks before it.
	packets uint64
	quiet   int
}

func (c *conn) usable() bool {
	return c != nil && c.Context().Err() == nil && c.unused.Load() < unusedTicks
}

// wrap counts a stream as open until it is closed or aborted.
func (c *conn) wrap(stream *quic.Stream) *Stream {
	c.streams.Add(1)
	c.unused.Store(0)
	return &Stream{stream: stream, conn: c, release: sync.OnceFunc(func() { c.streams.Add(-1) })}
}

func (c *conn) tick() {
	if c.streams.Load() > 0 {
		c.unused.Store(0)
	} else {
		c.unused.Add(1)
	}
	c.quiet++
	if packets := c.ConnectionStats().PacketsReceived; packets != c.packets {
		c.packets = packets
		c.quiet = 0
	}
	// QUIC acknowledges a datagram that nobody reads. So few cannot fill its queue before a silent connection ends.
	if c.quiet >= quietTicks && c.quiet < 2*quietTicks && c.usable() {
		_ = c.SendDatagram(make([]byte, keepAliveSize)) // It fails only once the connection has ended.
	}
}

func (e *Endpoint) keepAlive() {
	for tasks.Pause(e.loops.Context(), keepAliveTick, nil) {
		e.mu.Lock()
		conns := slices.Collect(maps.Keys(e.conns))
		e.mu.Unlock()
		for _, c := range conns {
			c.tick()
		}
	}
}
