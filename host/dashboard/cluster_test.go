package dashboard_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/dashboard"
	"github.com/weir/weir/host/internal/testwait"
	"github.com/weir/weir/host/status"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster is three small hosts.
type cluster struct {
	*host.Local
	t *testing.T
}

func startCluster(t *testing.T, inputs map[string]io.Reader) cluster {
	t.Helper()
	rejected := t.TempDir()
	local, err := host.StartLocal(t.Context(), 3, func(_ int, config *host.Config) {
		config.CPU, config.RejectedDir, config.Inputs = 0.1, rejected, inputs
		config.Outputs = map[string]io.Writer{"one": io.Discard, "two": io.Discard}
	})
	check(t, err)
	t.Cleanup(func() { _ = local.Close() })
	return cluster{local, t}
}

func (c cluster) deploy(text string) {
	c.t.Helper()
	app, err := host.ParseApplication("app.yaml", []byte(text))
	check(c.t, err)
	_, err = c.Deploy(c.t.Context(), app, host.DeployOptions{})
	check(c.t, err)
}

func (c cluster) report() status.Report {
	c.t.Helper()
	report, err := c.Status(c.t.Context())
	check(c.t, err)
	return report
}

func (c cluster) app(name string) status.App {
	c.t.Helper()
	app, _ := c.report().App(name)
	return app
}

func (c cluster) serve(h *host.Host) *dashboard.Server {
	c.t.Helper()
	server, err := dashboard.Listen(dashboard.Config{})
	check(c.t, err)
	c.t.Cleanup(func() { _ = server.Close() })
	server.Watch(h.Client(), h)
	return server
}

// loseQuorum leaves only the first host, once all three vote.
func (c cluster) loseQuorum() {
	c.t.Helper()
	testwait.Until(c.t, "three voters", func() bool {
		hosts := c.report().Hosts
		return hosts[0].Voter && hosts[1].Voter && hosts[2].Voter
	})
	check(c.t, c.Hosts[1].Close())
	check(c.t, c.Hosts[2].Close())
}

func get(t *testing.T, url string) (code int, body string) {
	t.Helper()
	response, err := http.Get(url)
	check(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(data)
}

// feed is a live source whose rate can change.
type feed struct {
	io.Reader
	w         *io.PipeWriter
	perSecond atomic.Int64
}

func startFeed(t *testing.T, perSecond int64) *feed {
	t.Helper()
	r, w := io.Pipe()
	context.AfterFunc(t.Context(), func() { _ = w.Close() })
	f := &feed{Reader: r, w: w}
	f.perSecond.Store(perSecond)
	go func() {
		const ticks = 50
		id := 0
		for range time.Tick(time.Second / ticks) {
			var lines []byte
			for range max(1, f.perSecond.Load()/ticks) {
				id++
				lines = fmt.Appendf(lines, `{"id":%d}`+"\n", id)
			}
			if _, err := w.Write(lines); err != nil {
				return
			}
		}
	}()
	return f
}
