package host_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/overlay/overlaytest"
)

// patience is generous, since the machine may be busy.
const patience = 90 * time.Second

// cluster is hosts with data folders, on sockets whose packets the test can lose.
type cluster struct {
	*testing.T
	dir       string
	network   *overlaytest.Network
	token     overlay.Token
	configure func(*host.Config)
	hosts     map[string]*host.Host
	addrs     map[string]string
	log       lockedBuffer
}

// newCluster starts hosts h1 to hn. configure may be nil.
func newCluster(t *testing.T, n int, configure func(*host.Config)) *cluster {
	t.Helper()
	c := &cluster{
		T: t, dir: t.TempDir(), network: overlaytest.NewNetwork(1), token: overlay.NewToken(),
		configure: configure, hosts: map[string]*host.Host{}, addrs: map[string]string{},
	}
	t.Cleanup(func() {
		for name := range c.hosts {
			c.crash(name)
		}
		if t.Failed() {
			t.Log(c.log.String())
		}
	})
	for i := range n {
		c.start(fmt.Sprint("h", i+1))
	}
	return c
}

// start starts a host, at its old address if it has one.
func (c *cluster) start(name string) {
	c.Helper()
	conn, err := c.network.Listen(c.addrs[name])
	c.must(err)
	config := host.Config{
		Name: name, Token: c.token, Conn: conn, DataDir: c.path(name), CPU: 0.25,
		Log: slog.New(slog.NewTextHandler(&c.log, nil)).With("host", name),
	}
	for _, other := range c.hosts {
		config.Join = append(config.Join, other.Addr())
	}
	config.Hurry()
	if c.configure != nil {
		c.configure(&config)
	}
	h, err := host.Start(c.Context(), config)
	c.must(err)
	c.hosts[name], c.addrs[name] = h, h.Addr()
}

func (c *cluster) crash(name string) {
	c.Helper()
	c.must(c.hosts[name].Close())
	delete(c.hosts, name)
}

func (c *cluster) via(name string) *host.Client { return c.hosts[name].Client() }

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *cluster) glob(pattern string) []string {
	c.Helper()
	paths, err := filepath.Glob(c.path(pattern))
	c.must(err)
	return paths
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) append(name, text string) {
	c.Helper()
	file, err := os.OpenFile(c.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	c.must(err)
	_, err = file.WriteString(text)
	c.must(err)
	c.must(file.Close())
}

func (c *cluster) read(name string) string {
	c.Helper()
	data, err := os.ReadFile(c.path(name))
	c.must(err)
	return string(data)
}

func (c *cluster) tryDeploy(via, text string, options host.DeployOptions) (host.Outcome, error) {
	c.Helper()
	app, err := host.ParseApplication(c.path("app.yaml"), []byte(text))
	c.must(err)
	return c.via(via).Deploy(c.Context(), app, options)
}

func (c *cluster) deploy(via, text string) host.Outcome {
	c.Helper()
	outcome, err := c.tryDeploy(via, text, host.DeployOptions{})
	c.must(err)
	return outcome
}

// awaitReport waits until the status, as one host gives it, meets a condition.
func (c *cluster) awaitReport(via, what string, met func(status.Report) bool) status.Report {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	var last status.Report
	for {
		report, err := c.via(via).Status(ctx)
		if err == nil {
			if last = report; met(report) {
				return report
			}
		}
		select {
		case <-ctx.Done():
			c.Fatalf("never saw %s (%v); the last status was %+v, with the plan %+v", what, err, last, last.Plan)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// await is awaitReport for one application, which must not fail meanwhile.
func (c *cluster) await(via, name, what string, met func(status.App) bool) status.App {
	c.Helper()
	app, _ := c.awaitReport(via, what, func(r status.Report) bool {
		app, found := r.App(name)
		if found && !met(app) && app.State == status.Failed {
			c.Fatalf("%s failed: %s", name, app.Error)
		}
		return found && met(app)
	}).App(name)
	return app
}

func (c *cluster) awaitEnd(via, name string) status.App {
	c.Helper()
	return c.await(via, name, "the end of "+name, func(a status.App) bool { return a.State != status.Running })
}

func (c *cluster) awaitThreeVoters() {
	c.Helper()
	c.awaitReport("h1", "three voters", func(r status.Report) bool {
		voters := 0
		for _, h := range r.Hosts {
			if h.Voter {
				voters++
			}
		}
		return voters == 3
	})
}

func (c *cluster) wantLogged(texts ...string) {
	c.Helper()
	for _, text := range texts {
		if !strings.Contains(c.log.String(), text) {
			c.Errorf("the log lacks %q", text)
		}
	}
}

// wantSame reports the first line at which two texts differ.
func wantSame(t *testing.T, name, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	a, b := strings.Split(got, "\n"), strings.Split(want, "\n")
	i := 0
	for i < min(len(a), len(b))-1 && a[i] == b[i] {
		i++
	}
	t.Errorf("%s has %d lines, want %d; line %d is\n%.200s\nwant\n%.200s", name, len(a)-1, len(b)-1, i+1, a[i], b[i])
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
