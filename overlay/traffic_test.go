package overlay_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/overlay"
)

func serveEcho(n *overlay.Node) {
	n.HandleStream("echo", func(s overlay.Stream) {
		_, _ = io.Copy(s, s)
		_ = s.Close()
	})
	overlay.Handle(n, "greet", func(_ context.Context, name string) (string, error) {
		return n.Name() + " greets " + name, nil
	})
}

func (c *cluster) echo(from, to *host, text string) {
	c.t.Helper()
	s, err := from.Open(c.ctx, to.Name(), overlay.Data, "echo")
	check(c.t, err)
	written := make(chan error, 1)
	go func() {
		_, err := io.WriteString(s, text)
		written <- err
	}()
	got := make([]byte, len(text))
	_, err = io.ReadFull(s, got)
	check(c.t, errors.Join(err, <-written, s.Close()))
	if string(got) != text || s.Peer() != to.Name() {
		c.t.Fatalf("%s echoed %.50q", s.Peer(), got)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func TestStreamsCarryBytesThroughLossAndAreCounted(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	c.prepare = serveEcho
	hosts := c.form(2)
	c.network.SetLoss(0.05)
	const size = 1 << 20
	c.echo(hosts[0], hosts[1], string(noise(size)))
	if got := hosts[0].Traffic(); got.DataSent < size || got.DataReceived < size || got.Sent <= got.DataSent {
		t.Errorf("traffic: %+v", got)
	}
	c.network.SetLoss(0)
	c.echo(hosts[1], hosts[1], "to itself")
	_, err := hosts[0].Open(c.ctx, "h2", overlay.Data, "nonsense")
	wantError(t, err, nil, `unknown protocol "nonsense"`)
	_, err = hosts[0].Open(c.ctx, "h9", overlay.Data, "echo")
	wantError(t, err, overlay.ErrUnknownPeer, "h9")
}

func TestFinishedStreamsAndCallsDoNotUseUpTheConnectionAtScale(t *testing.T) {
	c := inMemory(t)
	c.prepare = serveEcho
	hosts := c.form(2)
	for range scaled(4200, 100) { // more than may be open at once
		c.echo(hosts[0], hosts[1], "x")
		_, err := overlay.Call[string, string](c.ctx, hosts[0].Node, "h2", "greet", "x")
		check(t, err)
	}
}

func TestUnreadStreamsHoldNothingElseUp(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	c.prepare = func(n *overlay.Node) {
		serveEcho(n)
		n.HandleStream("deaf", func(overlay.Stream) {})
	}
	hosts := c.form(2)
	blocked := make(chan error, 3)
	var streams []overlay.Stream
	for range cap(blocked) {
		s, err := hosts[0].Open(c.ctx, "h2", overlay.Data, "deaf")
		check(t, err)
		streams = append(streams, s)
		go func() {
			_, err := s.Write(make([]byte, 8<<20))
			blocked <- err
		}()
	}
	eventually(t, "the windows are full", func() bool { return hosts[1].Traffic().DataReceived > 6<<20 })
	c.echo(hosts[0], hosts[1], "still moving")
	check(t, streams[0].Close())
	streams[1].Abort()
	check(t, streams[2].SetDeadline(time.Now()))
	for range streams {
		wantError(t, <-blocked, nil, "")
	}
}

func TestOpenOnADeadPeerAndOnItsSuccessor(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	c.prepare = serveEcho
	hosts := c.form(2)
	held, err := hosts[0].Open(c.ctx, "h2", overlay.Data, "echo")
	check(t, err)
	check(t, hosts[1].Close())
	brief, cancel := context.WithTimeout(c.ctx, 30*time.Millisecond)
	defer cancel()
	_, err = hosts[0].Open(brief, "h2", overlay.Data, "echo")
	wantError(t, err, context.DeadlineExceeded, "h2")

	moved := c.start("h2")
	_, err = held.Read(make([]byte, 1))
	wantError(t, err, net.ErrClosed, "")
	c.echo(hosts[0], moved, "at the new address")
}

func TestCalls(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	c.prepare = func(n *overlay.Node) {
		serveEcho(n)
		overlay.Handle(n, "fail", func(context.Context, int) (int, error) { return 0, fmt.Errorf("deploy: %w", overlay.ErrNoQuorum) })
		overlay.Handle(n, "panic", func(context.Context, int) (int, error) { panic("oh dear") })
	}
	hosts := c.form(2)
	client, err := overlay.Dial(c.ctx, hosts[1].Addr(), c.token)
	check(t, err)
	defer func() { check(t, client.Close()) }()
	for _, caller := range []overlay.Caller{hosts[0].Node, hosts[1].Node, client} {
		if got, err := overlay.Call[string, string](c.ctx, caller, "h2", "greet", "you"); err != nil || got != "h2 greets you" {
			t.Fatalf("got %q, %v", got, err)
		}
		_, err := overlay.Call[int, int](c.ctx, caller, "h2", "fail", 0)
		if remote := new(overlay.RemoteError); !errors.As(err, &remote) || err.Error() != "deploy: no quorum" || !errors.Is(err, overlay.ErrNoQuorum) {
			t.Fatalf("got %#v", err)
		}
		for method, text := range map[string]string{"panic": "oh dear", "absent": `unknown method "absent"`, "greet": "bad request for greet"} {
			_, err = overlay.Call[int, int](c.ctx, caller, "h2", method, 0)
			wantError(t, err, nil, text)
		}
	}
}

func TestAHandlerLearnsThatItsCallerWentAway(t *testing.T) {
	t.Parallel()
	c := inMemory(t)
	entered, abandoned := make(chan struct{}), make(chan struct{})
	c.prepare = func(n *overlay.Node) {
		overlay.Handle(n, "wait", func(ctx context.Context, _ int) (int, error) {
			entered <- struct{}{}
			<-ctx.Done()
			abandoned <- struct{}{}
			return 0, nil
		})
	}
	hosts := c.form(2)
	client, err := overlay.Dial(c.ctx, hosts[1].Addr(), c.token)
	check(t, err)
	for _, caller := range []overlay.Caller{hosts[0].Node, hosts[1].Node, client} {
		ctx, cancel := context.WithCancel(c.ctx)
		go func() {
			if <-entered; caller == client {
				_ = client.Close()
			} else {
				cancel()
			}
		}()
		_, err := overlay.Call[int, int](ctx, caller, "h2", "wait", 0)
		wantError(t, err, nil, "")
		<-abandoned
		cancel()
	}
}

func TestAClientFollowsItsHostThroughARestart(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	c.prepare = serveEcho
	h := c.start("h1")
	client, err := overlay.Dial(c.ctx, h.Addr(), c.token)
	check(t, err)
	defer func() { check(t, client.Close()) }()
	greet := func() error {
		_, err := overlay.Call[string, string](c.ctx, client, "", "greet", "")
		return err
	}
	check(t, greet())
	check(t, h.Close())
	c.restart(h)
	if err := greet(); err != nil {
		wantError(t, err, overlay.ErrUnreachable, "stateless reset")
	}
	check(t, greet())
}

func TestTheLargestBlobTravelsAndALargerOneIsRefusedAtScale(t *testing.T) {
	c := inMemory(t)
	h := c.start("h1")
	client, err := overlay.Dial(c.ctx, h.Addr(), c.token)
	check(t, err)
	defer func() { check(t, client.Close()) }()
	data := make([]byte, 100<<20)
	_, err = overlay.Call[[]byte, int](c.ctx, client, "", "any", data)
	wantError(t, err, overlay.ErrTooLarge, "request")
	for _, caller := range []overlay.Caller{h.Node, client} {
		_, err = overlay.PutBlob(c.ctx, caller, data[:overlay.MaxBlob+1])
		wantError(t, err, overlay.ErrTooLarge, "64 MiB")
	}
	data = data[:scaled(overlay.MaxBlob, 2<<20)]
	hash, err := overlay.PutBlob(c.ctx, client, data)
	check(t, err)
	if got, err := h.Blob(c.ctx, hash); err != nil || !bytes.Equal(got, data) {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
}

func TestBlobsSurviveTheirHostAndDamage(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	hosts := c.form(5)
	data := noise(300 << 10)
	hash, err := overlay.PutBlob(c.ctx, hosts[4].Node, data)
	check(t, err)
	path := func(h *host) string { return c.dir(h.Name()) + "/blobs/" + hash }
	holders := slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool {
		_, err := os.Stat(path(h))
		return err != nil
	})
	if len(holders) != 3 {
		t.Fatalf("%d hosts hold the blob", len(holders))
	}
	sent := hosts[4].Traffic().Sent
	_, err = overlay.PutBlob(c.ctx, hosts[4].Node, data)
	if more := hosts[4].Traffic().Sent - sent; err != nil || more >= uint64(len(data)) {
		t.Fatalf("a second put sent %d bytes: %v", more, err)
	}

	check(t, hosts[4].Close())
	check(t, os.WriteFile(path(holders[0]), []byte("rot"), 0o600))
	for _, h := range hosts[:4] {
		got, err := h.Blob(c.ctx, hash)
		check(t, err)
		if kept, _ := os.ReadFile(path(h)); !bytes.Equal(got, data) || !bytes.Equal(kept, data) {
			t.Fatalf("%s returned %d bytes and kept %d", h.Name(), len(got), len(kept))
		}
	}
	c.network.Partition(hosts[4].Addr())
	if got, err := c.restart(hosts[4]).Blob(c.ctx, hash); err != nil || !bytes.Equal(got, data) {
		t.Fatalf("after a restart: %d bytes, %v", len(got), err)
	}
	_, err = hosts[0].Blob(c.ctx, "../identity.json")
	wantError(t, err, nil, "not a SHA-256")
}

func TestPruneBlobs(t *testing.T) {
	t.Parallel()
	for _, c := range []*cluster{inMemory(t), onDisk(t)} {
		h := c.start("h1")
		kept, err := overlay.PutBlob(c.ctx, h.Node, nil)
		check(t, err)
		unwanted, err := overlay.PutBlob(c.ctx, h.Node, []byte("unwanted"))
		check(t, err)
		for want, grace := range []time.Duration{time.Hour, 0} {
			if dropped, err := h.PruneBlobs(map[string]bool{kept: true}, grace); dropped != want || err != nil {
				t.Fatalf("with a grace of %v: dropped %d, %v", grace, dropped, err)
			}
		}
		_, err = h.Blob(c.ctx, kept)
		check(t, err)
		_, err = h.Blob(c.ctx, unwanted)
		wantError(t, err, overlay.ErrBlobNotFound, unwanted)
	}
}
