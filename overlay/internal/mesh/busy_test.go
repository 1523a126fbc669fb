package mesh

import (
	"context"
	"testing"
	"time"
)

func TestACallOutlastsAFullAcceptQueue(t *testing.T) {
	const acceptQueue = 32
	server := guest(t, secret)
	addr := server.socket.LocalAddr().String()
	peer := Peer{ID: "id", Name: "name", Addr: addr, Boot: 1}
	if err := server.Become(Hello{Version: Version, Cluster: "cluster", Peer: peer}); err != nil {
		t.Fatal(err)
	}
	Handle(server, "echo", func(_ context.Context, body []byte) ([]byte, error) { return body, nil })
	config := server.credentials.tlsConfig(server.self.Load(), laneProtocols[:], func(Hello, error) error { return nil })
	listener := must(server.transport.Listen(config, quicConfig()))
	for range 2 * acceptQueue {
		_, _ = guest(t, secret).dial(t.Context(), addr, "", Control) // Half of them are refused.
	}

	client, answered := guest(t, secret), make(chan error, 1)
	client.Learn(peer)
	go func() {
		_, err := Call[[]byte, []byte](t.Context(), client, "id", Control, "echo", nil)
		answered <- err
	}()
	for wasRefused := false; !wasRefused; time.Sleep(time.Millisecond) {
		client.mu.Lock()
		wasRefused = client.pastBytes[Control].Sent > 0 || len(answered) > 0
		client.mu.Unlock()
	}
	server.loops.Go(func() { server.accept(listener) })
	if err := <-answered; err != nil {
		t.Error(err)
	}
}
