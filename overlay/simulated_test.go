package overlay_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quic-go/quic-go/testutils/simnet"

	"github.com/weir/weir/overlay"
)

// simulated is a network on a virtual clock, on which minutes pass at once. It notes who has opened a connection to whom.
type simulated struct {
	simnet.PerfectRouter
	mu      sync.Mutex
	packets map[string]int
	dialled map[[2]string]bool
}

func (s *simulated) SendPacket(p simnet.Packet) error {
	const longHeader = 0x80
	s.mu.Lock()
	s.packets[p.From.String()]++
	if p.Data[0]&longHeader != 0 {
		s.dialled[[2]string{p.From.String(), p.To.String()}] = true
	}
	s.mu.Unlock()
	return s.PerfectRouter.SendPacket(p)
}

// during returns the packets that each address sends, and the pairs of hosts that connect.
func (s *simulated) during(work func()) (packets map[string]int, pairs int) {
	s.reset()
	work()
	return s.reset()
}

func (s *simulated) reset() (packets map[string]int, pairs int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	packets, pairs = s.packets, len(s.dialled)/2
	s.packets = map[string]int{}
	s.dialled = map[[2]string]bool{}
	return packets, pairs
}

func simulate(t *testing.T, size int, test func(*cluster, *simulated, []*host)) {
	synctest.Test(t, func(t *testing.T) {
		c, router := inMemory(t), &simulated{}
		router.reset()
		network := &simnet.Simnet{Router: router}
		t.Cleanup(func() {
			check(t, network.Close())
			time.Sleep(time.Minute) // The clock stops with the test, and a probe of memberlist's may still wait for it.
		})
		c.prepare = serveEcho
		var hosts []*host
		var join []string
		for i := range size {
			conn := network.NewEndpoint(&net.UDPAddr{IP: net.IP{127, 0, 0, 1}, Port: 1000 + i}, simnet.NodeBiDiLinkSettings{Latency: time.Millisecond})
			hosts = append(hosts, c.run(overlay.Config{Name: fmt.Sprint("h", i), Conn: conn, Token: c.token, Join: join}))
			join = []string{hosts[0].Addr()}
		}
		c.settled(hosts, min(5, size-1+size%2))
		test(c, router, hosts)
	})
}

func TestALargeClusterIsQuietAndStillFailsOverAtScale(t *testing.T) {
	t.Parallel()
	size := scaled(24, 10)
	simulate(t, size, func(c *cluster, network *simulated, hosts []*host) {
		leader, rest := c.split(hosts)
		spare := rest[slices.IndexFunc(rest, func(h *host) bool { return !slices.Contains(h.names(voter), h.Name()) })]
		time.Sleep(40 * time.Second)
		const seconds = 20
		packets, _ := network.during(func() {
			for range seconds * 10 {
				time.Sleep(time.Second / 10)
				if spare.Leader() != leader.Name() {
					c.t.Fatal("a host at rest has lost its leader")
				}
			}
		})
		var idle []int
		for _, h := range rest {
			if !slices.Contains(leader.names(voter), h.Name()) {
				idle = append(idle, packets[h.Addr()])
			}
		}
		slices.Sort(idle)
		if median := idle[len(idle)/2] / seconds; median == 0 || median > 8 {
			c.t.Errorf("a host with no vote sends %d packets a second", median)
		}

		data := noise(1 << 10)
		hash, err := overlay.PutBlob(c.ctx, leader.Node, data)
		check(c.t, err)
		_, pairs := network.during(func() {
			for _, h := range rest {
				if got, err := h.Blob(c.ctx, hash); err != nil || !bytes.Equal(got, data) {
					c.t.Fatalf("%s got %d bytes, %v", h.Name(), len(got), err)
				}
			}
		})
		if pairs > 4*size {
			c.t.Errorf("%d pairs of hosts connected to fetch one blob", pairs)
		}

		check(c.t, leader.Close())
		c.propose(spare, "after")
		c.settled(rest, 5)
		c.agree(rest, "after")
		eventually(c.t, "a host at rest has the vote", func() bool { return !slices.Contains(spare.names(voter), leader.Name()) })
	})
}

func TestASilentStreamKeepsItsConnectionAndAnUnusedOneIsMadeAgain(t *testing.T) {
	t.Parallel()
	simulate(t, 2, func(c *cluster, _ *simulated, hosts []*host) {
		held, err := hosts[0].Open(c.ctx, "h1", overlay.Data, "echo")
		check(c.t, err)
		time.Sleep(time.Minute)
		_, err = held.Write([]byte("x"))
		check(c.t, err)
		_, err = io.ReadFull(held, make([]byte, 1))
		check(c.t, err)
		check(c.t, held.Close())

		time.Sleep(25 * time.Second)
		sent := hosts[0].Traffic().DataSent
		time.Sleep(25 * time.Second)
		if more := hosts[0].Traffic().DataSent - sent; more > 0 {
			c.t.Errorf("an unused connection has sent %d bytes", more)
		}
		// These pauses end before, while and after the connection lapses.
		for _, pause := range []int{0, 19, 21, 33, 36} {
			time.Sleep(time.Duration(pause) * time.Second)
			c.echo(hosts[0], hosts[1], "again")
		}
	})
}
