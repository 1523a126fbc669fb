package mesh

import (
	"encoding/binary"
	"net"
	"net/netip"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

const (
	// maxTrain is the most that the kernel joins into one read.
	maxTrain = 64 << 10
	// controlBytes holds all the control messages that quic-go and UDP_GRO ask for.
	controlBytes = 256
)

// offloaded is a socket on which the kernel joins a peer's packets into trains, and so
// handles each train once. quic-go sends trains, but by itself receives packet by packet.
type offloaded struct {
	*net.UDPConn
	buffer, rawControl []byte

	// rest is what is left of the last train. Its packets but the last have packetSize.
	rest       []byte
	packetSize int
	// control and from go with each of them.
	control []byte
	from    *net.UDPAddr
	sender  netip.AddrPort
}

// withOffload returns the socket as it is if it is no plain UDP socket, or the kernel cannot join packets.
func withOffload(socket net.PacketConn) net.PacketConn {
	udp, plain := socket.(*net.UDPConn)
	if !plain {
		return socket
	}
	enabled := false
	if raw, err := udp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { enabled = unix.SetsockoptInt(int(fd), unix.SOL_UDP, unix.UDP_GRO, 1) == nil })
	}
	if !enabled {
		return socket
	}
	return &offloaded{UDPConn: udp, buffer: make([]byte, maxTrain), rawControl: make([]byte, controlBytes)}
}

// ReadBatch is what quic-go reads with, from one goroutine. It fills at least one message.
func (o *offloaded) ReadBatch(messages []ipv4.Message, _ int) (int, error) {
	if len(o.rest) == 0 {
		if err := o.readTrain(); err != nil {
			return 0, err
		}
	}
	for i := range messages {
		m, size := &messages[i], min(len(o.rest), o.packetSize)
		m.N = copy(m.Buffers[0], o.rest[:size])
		m.NN = copy(m.OOB, o.control)
		m.Addr = o.from
		o.rest = o.rest[size:]
		if len(o.rest) == 0 {
			return i + 1, nil
		}
	}
	return len(messages), nil
}

func (o *offloaded) readTrain() error {
	size, controlSize, _, sender, err := o.ReadMsgUDPAddrPort(o.buffer, o.rawControl)
	if err != nil {
		return err
	}
	if sender != o.sender {
		o.from = net.UDPAddrFromAddrPort(sender)
		o.sender = sender
	}
	o.rest = o.buffer[:size]
	o.packetSize = size
	o.control = o.control[:0]
	for raw := o.rawControl[:controlSize]; len(raw) > 0; {
		header, body, after, err := unix.ParseOneSocketControlMessage(raw)
		if err != nil {
			return err
		}
		if header.Level == unix.SOL_UDP && header.Type == unix.UDP_GRO {
			o.packetSize = int(binary.NativeEndian.Uint32(body))
		} else {
			o.control = append(o.control, raw[:len(raw)-len(after)]...)
		}
		raw = after
	}
	return nil
}
