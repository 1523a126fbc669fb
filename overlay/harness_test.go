package overlay_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/overlay"
	"github.com/weir/weir/overlay/overlaytest"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 90 * time.Second

// scaled shrinks a size under the race detector, with which 30 idle hosts need more than a core.
// The name of a test that uses it ends in AtScale, by which CI also runs it at full size.
func scaled(full, reduced int) int {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return reduced
	}
	return full
}

// journal is a state machine that lists its commands.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) Apply(_ uint64, command []byte) []byte {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, string(command))
	return fmt.Appendf(nil, "%s is number %d", command, len(j.lines))
}

func (j *journal) Snapshot() ([]byte, error) { return json.Marshal(j.all()) }

func (j *journal) Restore(snapshot []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = nil
	return json.Unmarshal(snapshot, &j.lines)
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

type host struct {
	*overlay.Node
	journal *journal
}

// cluster makes hosts that share a token and a faulty network.
type cluster struct {
	t       testing.TB
	ctx     context.Context
	token   overlay.Token
	network *overlaytest.Network
	root    string              // empty for hosts in memory
	prepare func(*overlay.Node) // registers handlers
}

func inMemory(tb testing.TB) *cluster {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), 3*patience)
	tb.Cleanup(cancel)
	return &cluster{t: tb, ctx: ctx, token: overlay.NewToken(), network: overlaytest.NewNetwork(1), prepare: func(*overlay.Node) {}}
}

func onDisk(tb testing.TB) *cluster {
	tb.Helper()
	c := inMemory(tb)
	c.root = tb.TempDir()
	return c
}

func (c *cluster) dir(name string) string {
	if c.root == "" {
		return ""
	}
	return filepath.Join(c.root, name)
}

// config gives a host a new port and the folder of its name. WEIR_TEST_LOG=1 shows its log.
func (c *cluster) config(name string, join ...string) overlay.Config {
	conn, err := c.network.Listen("")
	check(c.t, err)
	config := overlay.Config{Name: name, Conn: conn, Token: c.token, Dir: c.dir(name), Join: join, Meta: []byte("about " + name)}
	if os.Getenv("WEIR_TEST_LOG") != "" {
		config.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})).With("host", name)
	}
	return config
}

func (c *cluster) try(config overlay.Config) (*host, error) {
	state := &journal{}
	config.State = state
	node, err := overlay.New(config)
	if err != nil {
		return nil, err
	}
	c.t.Cleanup(func() { _ = node.Close() })
	c.prepare(node)
	return &host{node, state}, node.Start(c.ctx)
}

func (c *cluster) run(config overlay.Config) *host {
	c.t.Helper()
	h, err := c.try(config)
	check(c.t, err)
	return h
}

func (c *cluster) start(name string, join ...string) *host {
	c.t.Helper()
	return c.run(c.config(name, join...))
}

// restart brings a closed host back at its old address.
func (c *cluster) restart(old *host) *host {
	c.t.Helper()
	config := c.config(old.Name())
	check(c.t, config.Conn.Close())
	eventually(c.t, "the old port is free", func() bool {
		var err error
		config.Conn, err = c.network.Listen(old.Addr())
		return err == nil
	})
	return c.run(config)
}

// form starts hosts h1 to hn, each joining through the one before, and waits for their voters.
func (c *cluster) form(n int) []*host {
	c.t.Helper()
	hosts := []*host{c.start("h1")}
	for i := 1; i < n; i++ {
		hosts = append(hosts, c.start(fmt.Sprint("h", i+1), hosts[i-1].Addr()))
	}
	c.settled(hosts, min(5, n-1+n%2))
	return hosts
}

// settled waits until the hosts agree on a leader among them, see just each other alive, and count so many voters.
func (c *cluster) settled(hosts []*host, voters int) {
	c.t.Helper()
	var want []string
	for _, h := range hosts {
		want = append(want, h.Name())
	}
	slices.Sort(want)
	eventually(c.t, fmt.Sprintf("%v settle with %d voters", want, voters), func() bool {
		return !slices.ContainsFunc(hosts, func(h *host) bool {
			return !slices.Equal(h.names(alive), want) || len(h.names(voter)) != voters ||
				h.Leader() != hosts[0].Leader() || !slices.Contains(want, h.Leader())
		})
	})
}

// split returns the leader and the rest.
func (c *cluster) split(hosts []*host) (leader *host, rest []*host) {
	c.t.Helper()
	eventually(c.t, "there is a leader", func() bool {
		i := slices.IndexFunc(hosts, func(h *host) bool { return h.Leader() == h.Name() })
		if i >= 0 {
			leader, rest = hosts[i], slices.Delete(slices.Clone(hosts), i, i+1)
		}
		return i >= 0
	})
	return leader, rest
}

func (c *cluster) propose(h *host, command string) {
	c.t.Helper()
	_, err := h.Propose(c.ctx, []byte(command))
	check(c.t, err)
}

// agree waits until every host has applied just these commands.
func (c *cluster) agree(hosts []*host, commands ...string) {
	c.t.Helper()
	for _, h := range hosts {
		eventually(c.t, fmt.Sprintf("%s has applied %.200q", h.Name(), commands), func() bool { return slices.Equal(h.journal.all(), commands) })
	}
}

func (c *cluster) stop(h *host) {
	c.t.Helper()
	check(c.t, h.Leave(c.ctx))
	check(c.t, h.Close())
}

func alive(m overlay.Member) bool { return m.Alive }
func voter(m overlay.Member) bool { return m.Voter }
func anyone(overlay.Member) bool  { return true }

func (h *host) names(matches func(overlay.Member) bool) (names []string) {
	for _, m := range h.Members() {
		if matches(m) {
			names = append(names, m.Name)
		}
	}
	return names
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(patience); !holds(); <-poll.C {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// wantError checks an error's identity, unless target is nil, and a part of its text.
func wantError(tb testing.TB, err, target error, text string) {
	tb.Helper()
	if err == nil || target != nil && !errors.Is(err, target) || !strings.Contains(err.Error(), text) {
		tb.Fatalf("got error %v; want %v with %q", err, target, text)
	}
}
