package mesh

import (
	"crypto/cipher"
	"fmt"
	"net"
)

// Datagrams go beside QUIC, so that a host needs no connection to each peer that it gossips with.
// One is datagramMark and the payload, sealed with a key for that start of its recipient.

// datagramMark has the two high bits clear, which no QUIC packet does.
const datagramMark = 0

// datagramSeal returns the cipher of a recipient. Only hosts can make it, since a user has another seed.
func (e *Endpoint) datagramSeal(to Peer) (cipher.AEAD, error) {
	return newSeal(Secret(e.credentials.key.Seed()).Derive(fmt.Sprint("datagrams to ", to.ID, " ", to.Boot)))
}

// HandleDatagrams sets the receiver of the datagrams of hosts. It must not block.
func (e *Endpoint) HandleDatagrams(handler func(payload []byte)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.onDatagram = handler
}

// SendDatagram sends a payload unreliably. It waits for no peer.
func (e *Endpoint) SendDatagram(id string, payload []byte) {
	e.mu.Lock()
	var to peerState
	if p := e.peers[id]; p != nil {
		to = *p
	}
	e.mu.Unlock()
	if !to.route.IsValid() {
		_, _, _ = e.connOrAttempt(id, Control) // That looks the name up, for the datagrams to come.
		return
	}
	sent := 0
	seal, err := e.datagramSeal(to.Peer)
	if err == nil {
		sent, err = e.transport.WriteTo(seal.Seal([]byte{datagramMark}, nil, payload, nil), net.UDPAddrFromAddrPort(to.route))
	}
	if err != nil {
		e.log.Debug("datagram dropped", "to", to.Name, "error", err)
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pastBytes[Control].Sent += uint64(sent)
}

func (e *Endpoint) receiveDatagrams(seal cipher.AEAD) {
	packet := make([]byte, maxDatagram)
	for {
		size, _, err := e.transport.ReadNonQUICPacket(e.loops.Context(), packet)
		if err != nil {
			return
		}
		payload, err := seal.Open(nil, nil, packet[1:size], nil)
		if err != nil {
			continue
		}
		e.mu.Lock()
		handler := e.onDatagram
		e.pastBytes[Control].Received += uint64(size)
		e.mu.Unlock()
		if handler != nil {
			handler(payload)
		}
	}
}
