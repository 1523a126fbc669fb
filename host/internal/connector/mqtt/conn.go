package mqtt

import (
	"bufio"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/host/internal/connector/remote"
)

// oldRefusal is the CONNACK of MQTT 3.1.1 that says "unacceptable protocol version" (section 3.2.2.3).
const oldRefusal = "\x20\x02\x00\x01"

// packetConn buffers a connection, which the library reads and writes a few bytes at a time.
// The library holds its lock round each packet that it writes, so Unlock sends the packet.
type packetConn struct {
	net.Conn
	open   context.Context
	cancel context.CancelFunc
	box    *inbox
	reader *bufio.Reader
	// isOld says that the first packet was the CONNACK of an earlier protocol, which the library cannot read.
	isOld   atomic.Bool
	greeted bool

	mu       sync.Mutex
	writer   *bufio.Writer
	gathered atomic.Bool
}

// newPacketConn returns a connection that closes with ctx, and is not read while the inbox is full.
func newPacketConn(ctx context.Context, raw net.Conn, box *inbox) *packetConn {
	c := &packetConn{Conn: raw, box: box, reader: bufio.NewReader(raw), writer: bufio.NewWriter(raw)}
	c.open, c.cancel = context.WithCancel(ctx)
	context.AfterFunc(c.open, func() { _ = raw.Close() })
	return c
}

func (c *packetConn) Read(p []byte) (int, error) {
	if c.reader.Buffered() == 0 {
		if err := c.box.awaitRoom(c.open); err != nil {
			return 0, err
		}
	}
	if !c.greeted {
		c.greeted = true
		start, _ := c.reader.Peek(len(oldRefusal)) // Read meets any error again
		c.isOld.Store(string(start) == oldRefusal)
	}
	return c.reader.Read(p)
}

func (c *packetConn) Write(p []byte) (int, error) { return c.writer.Write(p) }

func (c *packetConn) Lock() {
	c.mu.Lock()
	_ = c.SetWriteDeadline(time.Now().Add(remote.Timeout)) // if it fails, so will the write
}

func (c *packetConn) Unlock() {
	defer c.mu.Unlock()
	if !c.gathered.Load() && c.writer.Flush() != nil {
		_ = c.Close() // the reader then reports the break
	}
}

// gather sends the packets that write makes together.
func (c *packetConn) gather(write func()) {
	c.gathered.Store(true)
	write()
	c.Lock()
	defer c.Unlock()
	c.gathered.Store(false)
}

func (c *packetConn) Close() error {
	c.cancel()
	return c.Conn.Close()
}
