package mesh

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/weir/weir/overlay/internal/fault"
)

var secret = Secret{1}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func guest(tb testing.TB, secret Secret) *Endpoint {
	tb.Helper()
	e := must(New(must(net.ListenPacket("udp", "127.0.0.1:0")), secret.Keys(), slog.New(slog.DiscardHandler)))
	tb.Cleanup(e.Close)
	return e
}

func listening(tb testing.TB, version int) (*Endpoint, string) {
	tb.Helper()
	e := guest(tb, secret)
	addr := e.socket.LocalAddr().String()
	hello := Hello{Version: version, Cluster: "cluster", Peer: Peer{ID: "id", Name: "private-name", Addr: addr, Boot: 1}}
	if err := errors.Join(e.Become(hello), e.Listen()); err != nil {
		tb.Fatal(err)
	}
	Handle(e, "echo", func(_ context.Context, body []byte) ([]byte, error) { return body, nil })
	return e, addr
}

func TestAnotherVersionIsRefusedByNumber(t *testing.T) {
	_, addr := listening(t, Version+1)
	_, err := guest(t, secret).Greet(t.Context(), addr)
	if !errors.Is(err, fault.ErrVersion) || !strings.Contains(err.Error(), "protocol 3 and this program speaks 2") {
		t.Fatal(err)
	}
}

// The listener must not rely on the dialler to notice a mismatch.
func TestTheListenerChecksForItself(t *testing.T) {
	_, addr := listening(t, Version)
	for name, each := range map[string]struct {
		secret   Secret
		hello    Hello
		accepted bool
	}{
		"a guest":         {secret, Hello{Version: Version}, true},
		"another token":   {Secret{2}, Hello{Version: Version}, false},
		"another version": {secret, Hello{Version: Version + 1}, false},
		"another cluster": {secret, Hello{Version: Version, Cluster: "other"}, false},
	} {
		e := guest(t, each.secret)
		if err := e.Become(each.hello); err != nil {
			t.Fatal(err)
		}
		config := e.credentials.tlsConfig(e.self.Load(), laneProtocols[:1], func(Hello, error) error { return nil })
		dialled, err := e.transport.Dial(t.Context(), must(net.ResolveUDPAddr("udp", addr)), config, quicConfig())
		if err == nil {
			e.adopt(&conn{Conn: dialled, remote: Hello{Cluster: "cluster", Peer: Peer{ID: "id", Addr: addr}}})
			_, err = Call[[]byte, []byte](t.Context(), e, "id", Control, "echo", nil)
		}
		if (err == nil) != each.accepted {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnotherProgramIsNotTakenForAHost(t *testing.T) {
	other := guest(t, secret)
	config := &tls.Config{Certificates: []tls.Certificate{other.self.Load().cert}, NextProtos: []string{"h3"}, MinVersion: tls.VersionTLS13}
	must(other.transport.Listen(config, &quic.Config{}))
	if _, err := guest(t, secret).Greet(t.Context(), other.socket.LocalAddr().String()); !errors.Is(err, fault.ErrVersion) {
		t.Fatal(err)
	}
}

func TestACertificateDoesNotShowItsHello(t *testing.T) {
	e, _ := listening(t, Version)
	if bytes.Contains(e.self.Load().cert.Certificate[0], []byte("private-name")) {
		t.Fatal("the name is readable")
	}
}

func TestAdvertised(t *testing.T) {
	socket := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 7000}
	for choice, want := range map[string]string{
		"": "127.0.0.1:7000", "lab-3": "lab-3:7000", "lab-3:9": "lab-3:9", "::1": "[::1]:7000", "[::1]:9": "[::1]:9",
		"0.0.0.0": "", ":7000": "", "lab:0": "", "lab:x": "", "a b": "", strings.Repeat("a", 300): "",
	} {
		if got, err := Advertised(choice, socket, nil); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", choice, got, err)
		}
	}
}

func TestLikeliestInterface(t *testing.T) {
	var candidates []interfaceAddress
	for _, each := range []struct{ name, ip, want string }{
		{"lo", "127.0.0.1", "127.0.0.1"},
		{"eth0", "fe80::1", "127.0.0.1"},
		{"docker0", "172.17.0.1", "172.17.0.1"},
		{"eth0", "2001:db8::1", "2001:db8::1"},
		{"eth0", "192.0.2.7", "192.0.2.7"},
		{"eth1", "192.0.2.8", "192.0.2.7"},
	} {
		candidates = append(candidates, interfaceAddress{each.name, netip.MustParseAddr(each.ip)})
		if got := likeliest(candidates, false); got.String() != each.want {
			t.Errorf("among %v: got %v", candidates, got)
		}
	}
	if got := likeliest(candidates[:4], true); !got.Is4() {
		t.Errorf("for an IPv4 socket: got %v", got)
	}
}

func TestALoopbackTargetGetsALoopbackSocket(t *testing.T) {
	socket := must(SocketFor(must(Resolve(t.Context(), ":7000"))))
	defer func() { _ = socket.Close() }()
	if !strings.HasPrefix(socket.LocalAddr().String(), "127.0.0.1:") {
		t.Fatal(socket.LocalAddr())
	}
}

func FuzzHello(f *testing.F) {
	f.Add([]byte(`{"version":1,"cluster":"c","id":"i","name":"n","addr":"127.0.0.1:1","boot":1}`))
	self := Hello{Version: Version, Cluster: "c"}
	f.Fuzz(func(t *testing.T, data []byte) {
		hello, err := decodeHello(data)
		if err == nil && self.accepts(hello) == nil && (hello.Version != Version || hello.Cluster != "" && hello.Cluster != "c") {
			t.Fatalf("accepted %+v", hello)
		}
	})
}

// FuzzStream feeds a listener a stream of any bytes, after which it must still answer.
func FuzzStream(f *testing.F) {
	f.Add(append(must(openingFrame(kindCall, "echo")), 0, 0, 0, 1, 'x'))
	f.Add(append(must(openingFrame(kindCall, "echo")), 0xff, 0, 0, 0))
	f.Add(must(openingFrame(kindStream, "absent")))
	f.Add([]byte{0, 0, 0, 0})
	_, addr := listening(f, Version)
	e := guest(f, secret)
	must(e.Greet(f.Context(), addr))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := must(e.newStream(t.Context(), "id", Control))
		_, _ = s.Write(data)
		_ = s.Close()
		if got, err := Call[[]byte, []byte](t.Context(), e, "id", Control, "echo", data); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestAUserIsNotTakenForAHost(t *testing.T) {
	user := must(New(must(net.ListenPacket("udp", "127.0.0.1:0")), secret.Keys().ForUser(), slog.New(slog.DiscardHandler)))
	t.Cleanup(user.Close)
	claimed := Peer{ID: "claimed", Name: "b", Addr: user.socket.LocalAddr().String(), Boot: 1}
	if err := errors.Join(user.Become(Hello{Version: Version, Cluster: "cluster", Peer: claimed}), user.Listen()); err != nil {
		t.Fatal(err)
	}
	host, addr := listening(t, Version)
	must(user.Greet(t.Context(), addr))
	if _, err := Call[[]byte, []byte](t.Context(), user, "id", Control, "echo", nil); !errors.Is(err, fault.ErrWrongToken) {
		t.Errorf("its call gives %v", err)
	}
	if _, err := host.Greet(t.Context(), claimed.Addr); !errors.Is(err, fault.ErrWrongToken) {
		t.Errorf("dialling it gives %v", err)
	}
	if _, known := host.Lookup(claimed.ID); known {
		t.Error("the host has it for a peer")
	}
}
