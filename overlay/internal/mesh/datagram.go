package mesh

import (
	"bytes"
	"context"
)

// HandleDatagrams sets the receiver of the datagrams of hosts. It must not block.
func (e *Endpoint) HandleDatagrams(handler func(payload []byte)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.onDatagram = handler
}

// SendDatagram sends a payload unreliably. It never blocks, though quic-go does on a dead peer.
func (e *Endpoint) SendDatagram(id string, payload []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.peers[id]
	if p == nil || len(p.outbox) >= maxQueuedDatagrams {
		return
	}
	p.outbox = append(p.outbox, bytes.Clone(payload))
	if !p.sending {
		p.sending = e.loops.Go(func() { e.drainOutbox(id, p) })
	}
}

func (e *Endpoint) drainOutbox(id string, p *peerState) {
	for {
		c, err := e.connect(e.loops.Context(), id, Control)
		e.mu.Lock()
		payloads := p.outbox
		more := err == nil && len(payloads) > 0
		p.outbox, p.sending = nil, more
		e.mu.Unlock()
		if !more {
			return
		}
		for _, payload := range payloads {
			if err := c.SendDatagram(payload); err != nil {
				e.log.Debug("datagram dropped", "to", c.remote.Name, "error", err)
			}
		}
	}
}

func (e *Endpoint) receiveDatagrams(c *conn) {
	for {
		payload, err := c.ReceiveDatagram(context.Background())
		if err != nil {
			return
		}
		e.mu.Lock()
		handler := e.onDatagram
		e.mu.Unlock()
		if handler != nil && c.remote.Cluster != "" {
			handler(payload)
		}
	}
}
