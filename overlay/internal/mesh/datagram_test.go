package mesh

import (
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"
)

func TestADatagramReachesOnlyThatStartOfAHostAndOnlyFromAHost(t *testing.T) {
	t.Parallel()
	recipient, addr := listening(t, Version)
	arrived := make(chan string, 1024)
	recipient.HandleDatagrams(func(payload []byte) {
		select {
		case arrived <- string(payload):
		default:
		}
	})
	user := must(New(must(net.ListenPacket("udp", "127.0.0.1:0")), secret.Keys().ForUser(), slog.New(slog.DiscardHandler)))
	t.Cleanup(user.Close)
	knowing := func(e *Endpoint, addr string, boot uint64) *Endpoint {
		e.Learn(Peer{ID: "id", Addr: addr, Boot: boot})
		return e
	}
	senders := map[string]*Endpoint{
		"a user":            knowing(user, addr, 1),
		"another token":     knowing(guest(t, Secret{2}), addr, 1),
		"another start":     knowing(guest(t, secret), addr, 0),
		"a host":            knowing(guest(t, secret), addr, 1),
		"a host, by a name": knowing(guest(t, secret), strings.Replace(addr, "127.0.0.1", "localhost", 1), 1),
	}
	resend := time.NewTicker(20 * time.Millisecond)
	defer resend.Stop()
	for got := map[string]int{}; got["a host"] < 2 || got["a host, by a name"] < 2; {
		select {
		case from := <-arrived:
			if !strings.HasPrefix(from, "a host") {
				t.Fatalf("one came from %s", from)
			}
			got[from]++
		case <-resend.C:
			for name, e := range senders {
				e.SendDatagram("id", []byte(name))
			}
		}
	}
}
