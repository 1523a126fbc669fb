package gossip

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/mesh"
	"github.com/weir/weir/overlay/internal/tasks"
)

const (
	protocol = "overlay.gossip"
	// maxQueuedPackets bounds the packets that wait for memberlist. More are dropped.
	maxQueuedPackets = 256
)

// placeholder is every host's address as far as memberlist knows; nothing is ever sent to it. Packets go
// by ID, so a host that comes back elsewhere is not in conflict with its former self.
var placeholder = &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}

var errNeedsID = errors.New("gossip is addressed by ID")

// transport tunnels memberlist through the links.
type transport struct {
	endpoint *mesh.Endpoint
	life     *tasks.Group
	packets  chan *memberlist.Packet
	streams  chan net.Conn
}

func newTransport(endpoint *mesh.Endpoint, life *tasks.Group) *transport {
	t := &transport{
		endpoint: endpoint,
		life:     life,
		packets:  make(chan *memberlist.Packet, maxQueuedPackets),
		streams:  make(chan net.Conn),
	}
	endpoint.HandleDatagrams(func(payload []byte) {
		select {
		case t.packets <- &memberlist.Packet{Buf: payload, From: placeholder, Timestamp: time.Now()}:
		default:
		}
	})
	endpoint.HandleStream(protocol, func(s *mesh.Stream) {
		select {
		case t.streams <- s:
		case <-life.Context().Done():
			s.Abort()
		}
	})
	return t
}

func (t *transport) WriteToAddress(payload []byte, to memberlist.Address) (time.Time, error) {
	if t.life.Context().Err() != nil {
		return time.Time{}, fault.ErrClosed
	}
	t.endpoint.SendDatagram(to.Name, payload)
	return time.Now(), nil
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.life.Context(), timeout)
	defer cancel()
	stream, err := t.endpoint.Open(ctx, to.Name, mesh.Control, protocol)
	if err != nil {
		return nil, err
	}
	return stream, nil
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return placeholder.IP, placeholder.Port, nil
}

func (t *transport) WriteTo([]byte, string) (time.Time, error)           { return time.Time{}, errNeedsID }
func (t *transport) DialTimeout(string, time.Duration) (net.Conn, error) { return nil, errNeedsID }
func (t *transport) PacketCh() <-chan *memberlist.Packet                 { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn                           { return t.streams }
func (t *transport) Shutdown() error                                     { return nil }
