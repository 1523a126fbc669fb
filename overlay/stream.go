package overlay

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/weir/weir/overlay/internal/mesh"
)

// Lane selects one of the separate connections to a peer, so that data cannot hold up control.
type Lane int

const (
	// Control is shared with calls and the log.
	Control = Lane(mesh.Control)
	// Data carries only the streams opened on it.
	Data = Lane(mesh.Data)
	// Bulk is shared with large calls and blobs. It is for what may take long.
	Bulk = Lane(mesh.Bulk)
)

// Stream is a reliable byte stream between two hosts. One goroutine may read while another writes.
// Writes of 32 KiB or more cost the least CPU a byte.
//
// Close ends both directions. What was written before is still delivered, as long as the node stays open.
// A stream fails once its peer has restarted, or has been silent for 15 s.
type Stream interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
	// Peer returns the name of the other host.
	Peer() string
	// Abort ends both directions and drops what is unsent.
	Abort()
}

// HandleStream gives each incoming stream of a protocol to handler, in a goroutine of its own.
// The handler must see to it that the stream is closed, which may be after it returns.
// Names that start with "overlay." are reserved.
func (n *Node) HandleStream(protocol string, handler func(Stream)) {
	n.endpoint.HandleStream(protocol, func(s *mesh.Stream) { handler(s) })
}

// ServeStream is HandleStream with the context that a call would get.
func (n *Node) ServeStream(protocol string, handler func(context.Context, Stream)) {
	n.endpoint.HandleStream(protocol, func(s *mesh.Stream) { handler(s.Context(), s) })
}

// Open returns a stream to the dialled host, once that has accepted it. ctx bounds only the opening.
func (c *Client) Open(ctx context.Context, lane Lane, protocol string) (Stream, error) {
	if err := lane.check(); err != nil {
		return nil, err
	}
	stream, err := c.endpoint.Open(ctx, c.host.ID, mesh.Lane(lane), protocol)
	if err != nil {
		return nil, err
	}
	return stream, nil
}

func (l Lane) check() error {
	if l != Control && l != Data && l != Bulk {
		return fmt.Errorf("unknown lane %d", l)
	}
	return nil
}

// Open returns a stream once the member with the name peer has accepted it. It needs no leader, and
// tries a member whether or not that is thought to be alive. ctx bounds only the opening.
func (n *Node) Open(ctx context.Context, peer string, lane Lane, protocol string) (Stream, error) {
	if err := lane.check(); err != nil {
		return nil, err
	}
	id, err := n.resolve(ctx, peer)
	if err != nil {
		return nil, err
	}
	stream, err := n.endpoint.Open(ctx, id, mesh.Lane(lane), protocol)
	if err != nil {
		return nil, fmt.Errorf("host %q: %w", peer, err)
	}
	return stream, nil
}

// Traffic counts the bytes that a node has sent and received, with QUIC's headers and retransmissions.
type Traffic struct {
	Sent, Received uint64
	// DataSent and DataReceived are the part on the Data lane.
	DataSent, DataReceived uint64
}

// Traffic returns the totals since the node started.
func (n *Node) Traffic() Traffic {
	data, rest := n.endpoint.Traffic(mesh.Data), n.endpoint.Traffic(mesh.Control, mesh.Bulk)
	return Traffic{Sent: data.Sent + rest.Sent, Received: data.Received + rest.Received, DataSent: data.Sent, DataReceived: data.Received}
}
