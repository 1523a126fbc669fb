package healthtest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/tools/internal/weirtest"
)

// lab is a host, and two small ones, that each serve a dashboard.
type lab struct {
	*weirtest.Cluster
	t      *testing.T
	client *host.Client
	// ill ends when the servers are to behave.
	ill  context.Context
	mend func()
	// filler fills the disk that h2 has at "small". It is "" if there is none.
	filler string
	// counters has the last value of each of h1's and h2's.
	counters map[string]float64
}

// withSmallDisk runs weir with a full disk of its own, which goes with the process.
const withSmallDisk = `#!/bin/sh
exec unshare -rm sh -c 'mkdir -p small && mount -t tmpfs -o size=256k none small && echo $$ > pid && head -c 256k /dev/zero > small/filler && exec "$@"' sh '%s' "$@"
`

func newLab(t *testing.T) *lab {
	t.Helper()
	l := &lab{Cluster: weirtest.NewCluster(t, 1, "--http", ":0"), t: t, counters: map[string]float64{}}
	l.ill, l.mend = context.WithCancel(t.Context())
	weir := l.Program
	if exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "none", t.TempDir()).Run() == nil {
		l.Program = filepath.Join(l.Dir, "weir-with-small-disk")
		l.Append("script", fmt.Sprintf(withSmallDisk, weir))
		// A copy by another process is not open for writing in any that this one forks.
		weirtest.Check(t, exec.Command("install", filepath.Join(l.Dir, "script"), l.Program).Run())
	}
	l.startSmall("h2")
	if l.Program != weir {
		l.filler = filepath.Join("/proc", strings.TrimSpace(l.Read("pid")), "root", l.Dir, "small", "filler")
		l.Program = weir
	}
	l.startSmall("h3")
	token, err := overlay.ParseToken(strings.TrimSpace(l.Run("h1", "user", "add", "ops", "--role", "admin")))
	weirtest.Check(t, err)
	l.client, err = host.Dial(t.Context(), l.Addrs["h1"], token)
	weirtest.Check(t, err)
	t.Cleanup(func() { _ = l.client.Close() })
	weirtest.Eventually(t, "three voters", func() bool {
		return len(slices.DeleteFunc(l.report().Hosts, func(h status.Host) bool { return !h.Voter })) == 3
	})
	for n := range 10 {
		l.Append("in.jsonl", fmt.Sprintf(`{"n":%d}`+"\n", n))
	}
	return l
}

func (l *lab) startSmall(name string) { l.StartHost(name, "--cpu", "0.05") }

func (l *lab) report() status.Report {
	l.t.Helper()
	report, err := l.client.Status(l.t.Context())
	weirtest.Check(l.t, err)
	return report
}

// deploy may be called from any goroutine.
func (l *lab) deploy(name, spec string) {
	path := filepath.Join(l.Dir, name+".yaml")
	err := os.WriteFile(path, []byte("name: "+name+"\n"+spec+"\n"), 0o600)
	var app *host.Application
	if err == nil {
		app, err = host.LoadApplication(path)
	}
	if err == nil {
		_, err = l.client.Deploy(l.t.Context(), app, host.DeployOptions{})
	}
	if err != nil {
		l.t.Errorf("deploying %s: %v", name, err)
	}
}

// link returns that of a host's dashboard.
func (l *lab) link(name string) string {
	return l.Hosts[name].Await(`link="?(http://[^\s"]+)`)[1]
}

// scrape returns the metrics of h1 and h2, and fails the test if a counter has fallen.
func (l *lab) scrape() (all string) {
	l.t.Helper()
	for _, name := range []string{"h1", "h2"} {
		root, _, _ := strings.Cut(l.link(name), "?")
		response, err := http.Get(root + "metrics")
		weirtest.Check(l.t, err)
		body, err := io.ReadAll(response.Body)
		weirtest.Check(l.t, err)
		weirtest.Check(l.t, response.Body.Close())
		all += string(body)
	}
	for line := range strings.Lines(all) {
		series, text, _ := strings.Cut(strings.TrimSpace(line), "} ")
		if !strings.HasPrefix(series, "weir_") || !strings.Contains(series, "_total{") && !strings.Contains(series, "_latency_seconds_") {
			continue
		}
		value, err := strconv.ParseFloat(text, 64)
		weirtest.Check(l.t, err)
		// A host that leads again counts its plans anew, and so does a shard that has moved away and back.
		if value < l.counters[series] && !strings.Contains(series, "replans") && !strings.Contains(series, "sharded") {
			l.t.Errorf("%s} fell from %v to %v", series, l.counters[series], value)
		}
		l.counters[series] = value
	}
	return all
}

func (c trouble) shows(app status.App) bool {
	lacks := func(word string) bool { return !strings.Contains(app.Cause, word) }
	return app.Health == c.health && (!app.Starting || c.health != status.Healthy) && !slices.ContainsFunc(c.cause, lacks)
}

// await waits until each application has shown its health and cause in the status, and its health in the metrics.
func (l *lab) await(troubles []trouble) {
	l.t.Helper()
	began, left := time.Now(), slices.Clone(troubles)
	var report status.Report
	defer func() {
		for _, c := range left {
			app, _ := report.App(c.name)
			l.t.Errorf("%s is %s, %q; want %s, %q", c.name, app.Health, app.Cause, c.health, c.cause)
		}
	}()
	weirtest.Eventually(l.t, "each application's health", func() bool {
		report = l.report()
		metrics := l.scrape()
		defer time.Sleep(time.Second / 4) // Each look costs the hosts a report of everything.
		left = slices.DeleteFunc(left, func(c trouble) bool {
			app, _ := report.App(c.name)
			scraped := slices.ContainsFunc([]string{"h1", "h2"}, func(host string) bool {
				return strings.Contains(metrics, fmt.Sprintf("weir_app_health{app=%q,health=%q,host=%q} 1\n", c.name, c.health, host))
			})
			onlyH3Knows := slices.Equal(app.Ingress, []string{"h3"}) && c.health == status.Healthy
			if !c.shows(app) || !scraped && !onlyH3Knows {
				return false
			}
			l.t.Logf("after %4.1f s %s is %s %s", time.Since(began).Seconds(), c.name, app.Health, app.Cause)
			return true
		})
		return len(left) == 0
	})
}
