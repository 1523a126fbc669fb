//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

// lab is five hosts with an application that enters at h2 and follows a file, which the test grows.
// Its stateful stages are a built-in and a registered operator, whose whole state comes out at the end.
type lab struct {
	*weirtest.Cluster
	tb  testing.TB
	fed int
}

const (
	labPortion = 500
	labApp     = `
name: app
source: {file: in.jsonl, follow: %t}
stages:
  - {service: spin, config: {rounds: 500}, hosts: [h1, h3, h4, h5]}
  - split:
    - sink: {file: %[2]s.copy}
    - stages: [{service: aggregate, config: {by: k, time: t, window: 10s, values: {v: sum(v)}}, hosts: [h3, h4, h5]}]
      sink: {file: %[2]s.windows}
    - stages: [{%[3]s, config: {by: k}, hosts: [h3, h4, h5]}]
      sink: {file: %[2]s.counts}`
)

func newLab(tb testing.TB) *lab {
	tb.Helper()
	l := &lab{Cluster: weirtest.NewCluster(tb, 5, "--cpu", "0.2"), tb: tb}
	if built := weirtest.Run(tb, l.Dir, "build", filepath.Join(weirtest.Root(tb), "examples/operators/go/count"), "-o", "count.wasm"); built.Status != 0 {
		tb.Fatal(built.Stderr)
	}
	l.Run("h4", "register", "count", "count.wasm")
	l.Append("app.yaml", fmt.Sprintf(labApp, true, "out", "service: count"))
	l.feed()
	l.Run("h2", "deploy", "app.yaml")
	return l
}

func (l *lab) feed() {
	l.Append("in.jsonl", numbered(l.fed, l.fed+labPortion))
	l.fed += labPortion
}

func (l *lab) catchUp() status.App {
	l.tb.Helper()
	return l.Await("h2", "app", "everything delivered", func(a status.App) bool { return a.Read == int64(l.fed) && a.Held == 0 && !a.Starting })
}

// strike applies a fault while records are in flight and some are past the last checkpoint.
func (l *lab) strike(fault func(app status.App)) {
	l.tb.Helper()
	l.feed()
	app := l.catchUp()
	l.feed()
	fault(app)
	l.feed()
	l.catchUp()
}

func home(app status.App) string { return app.Stages[len(app.Stages)-1].Home }

// worker returns a host that has stateless work and no home.
func (l *lab) worker() (name string) {
	l.tb.Helper()
	l.Await("h2", "app", "a stateless worker", func(app status.App) bool {
		for name = range app.Stages[0].Shares {
			if !slices.ContainsFunc(app.Stages, func(s status.Stage) bool { return s.Home == name }) {
				return true
			}
		}
		return false
	})
	return name
}

func (l *lab) leader() (name string) {
	l.tb.Helper()
	weirtest.Eventually(l.tb, "a leader", func() bool {
		hosts := l.Status("h2").Hosts
		if i := slices.IndexFunc(hosts, func(h status.Host) bool { return h.Leader && h.Alive }); i >= 0 {
			name = hosts[i].Name
		}
		return name != ""
	})
	return name
}

func TestKilledAndFrozenHostsChangeNoOutput(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	var victim string
	l.strike(func(status.App) { victim = l.worker(); l.Hosts[victim].Kill() })
	l.StartHost(victim)
	l.strike(func(app status.App) { victim = home(app); l.Hosts[victim].Kill() })
	l.StartHost(victim)
	l.strike(func(status.App) {
		victim = l.leader()
		if l.Hosts[victim].Kill(); victim == "h2" {
			l.StartHost(victim)
		}
	})
	if victim != "h2" {
		l.StartHost(victim)
	}
	l.strike(func(status.App) { l.Hosts["h2"].Kill(); l.StartHost("h2") })
	l.strike(func(status.App) { victim = l.worker(); l.Hosts[victim].Signal(syscall.SIGSTOP) })
	l.Hosts[victim].Signal(syscall.SIGCONT)
	l.strike(func(app status.App) { victim = home(app); l.Hosts[victim].Signal(syscall.SIGSTOP) })
	l.Hosts[victim].Signal(syscall.SIGCONT)
	l.strike(func(app status.App) {
		l.Hosts[home(app)].Signal(syscall.SIGTERM)
		code := l.Hosts[home(app)].Wait()
		if after := l.catchUp(); code != 0 || after.Recoveries != app.Recoveries || home(after) == home(app) {
			t.Errorf("SIGTERM gave status %d, and did not hand the state over: %+v", code, after)
		}
		l.StartHost(home(app))
	})

	for _, host := range l.Hosts {
		host.Kill()
	}
	for name := range l.Addrs {
		l.StartHost(name)
	}
	l.strike(func(status.App) {})
	if services := l.Run("h5", "services"); !strings.Contains(services, "count") {
		t.Errorf("after every host restarted, the services are\n%s", services)
	}
	l.Run("h3", "remove", "app")

	l.Append("calm.yaml", fmt.Sprintf(labApp, false, "calm", "module: count.wasm"))
	calm := weirtest.Run(t, l.Dir, "run", "calm.yaml", "--hosts", "5")
	for _, sink := range []string{".copy", ".windows", ".counts"} {
		// The stop closed the last windows, which the end of the file closes in the undisturbed run.
		if got, want := strings.ReplaceAll(l.Read("out"+sink), `,"partial":true`, ""), l.Read("calm"+sink); got != want || want == "" {
			t.Errorf("%s has %d bytes, and the undisturbed run's %d\n%s", sink, len(got), len(want), calm.Stderr)
		}
	}
}

func TestManagingACluster(t *testing.T) {
	t.Parallel()
	c := weirtest.NewCluster(t, 2)
	c.Append("in.jsonl", numbered(0, 100)+"broken\n")
	c.Append("app.yaml", "source: {file: in.jsonl, follow: true}\nstages: [{service: filter, config: {where: v < 25}}]\nsink: {file: out}")
	c.Run("h2", "deploy", "app.yaml")
	c.Await("h1", "app", "the output", func(a status.App) bool { return a.Written == 25 && a.Rejected == 1 })
	for call, want := range map[string]string{
		"status": "app: running; read 101, wrote 25, rejected 1", "logs app": "in.jsonl:101", "services": "filter", "deploy app.yaml": "app: unchanged",
	} {
		if got := c.Run("h1", strings.Fields(call)...); !strings.Contains(got, want) {
			t.Errorf("weir %s lacks %q:\n%s", call, want, got)
		}
	}
	c.Append("costs.json", c.Run("h1", "services", "--json"))
	var plan struct {
		Apps []struct {
			MaxRate float64 `json:"max_rate"`
		}
	}
	planned := weirtest.Run(t, c.Dir, "plan", "costs.json", "--json")
	if err := json.Unmarshal([]byte(planned.Stdout), &plan); err != nil || len(plan.Apps) != 1 || !(plan.Apps[0].MaxRate > 0 && plan.Apps[0].MaxRate < 1e12) {
		t.Errorf("the cost table is no scenario: %+v", planned)
	}
	if drained := c.Try("h1", "drain", "h2"); drained.Status != 1 || !strings.Contains(drained.Stderr, "app: its source") {
		t.Errorf("draining the ingress: %+v", drained)
	}

	c.Append("junk.wasm", "junk")
	c.Append("other", weirtest.Run(t, c.Dir, "token").Stdout)
	through := " --token-file token --host " + c.Addrs["h1"]
	join := " --listen 127.0.0.1:0 --join " + c.Addrs["h1"]
	for call, want := range map[string]string{
		"status --token-file other --host " + c.Addrs["h1"]:  "token",
		"host --name h3 --data h3 --token-file other" + join: "token",
		"host --name h2 --data h4 --token-file token" + join: "h2",
		"host --name h2 --data h2 --token-file token" + join: "another process",
		"register junk junk.wasm" + through:                  "junk.wasm",
		"register filter junk.wasm" + through:                "built-in",
		"remove apq" + through:                               `did you mean "app"`,
		"drain h9" + through:                                 `no host "h9"`,
	} {
		if got := weirtest.Run(t, c.Dir, strings.Fields(call)...); got.Status != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("weir %s: want status 1 and %q, got %+v", call, want, got)
		}
	}
	c.Run("h1", "remove", "app")
	token := strings.TrimSpace(c.Read("token"))
	if report := c.Status("h1"); len(report.Apps) > 0 || len(report.Hosts) != 2 || strings.Contains(c.Hosts["h1"].Stderr(), token) {
		t.Errorf("in the end: %+v", report)
	}
}

func TestAQuorumIsRegainedWithRecover(t *testing.T) {
	t.Parallel()
	c := weirtest.NewCluster(t, 3)
	c.Append("in.jsonl", numbered(0, 10))
	c.Append("app.yaml", "source: {file: in.jsonl, follow: true}\nsink: {file: out}")
	c.Run("h3", "deploy", "app.yaml")
	for _, host := range c.Hosts {
		host.Kill()
	}
	if recovered := weirtest.Run(t, c.Dir, "recover", "--data", "h3"); recovered.Status != 0 {
		t.Fatal(recovered.Stderr)
	}
	c.StartHost("h3")
	c.Append("in.jsonl", numbered(10, 20))
	weirtest.Eventually(t, "the output", func() bool { return c.Read("out") == numbered(0, 20) })
	said := c.Run("h3", "forget", "h1")
	if hosts := c.Status("h3").Hosts; len(hosts) != 2 || said != "h1: forgotten\n" {
		t.Errorf("it said %q, and the hosts are %+v", said, hosts)
	}
}

// BenchmarkLostWorker reports the longest pause of a steady output after a host with stateless work is killed.
func BenchmarkLostWorker(b *testing.B) {
	l := newLab(b)
	var worst, total time.Duration
	for b.Loop() {
		l.strike(func(status.App) {})
		victim := l.worker()
		l.Hosts[victim].Kill()
		pause := l.longestPause("out.windows")
		worst = max(worst, pause)
		total += pause
		l.StartHost(victim)
	}
	b.ReportMetric(total.Seconds()/float64(b.N), "s-mean-pause")
	b.ReportMetric(worst.Seconds(), "s-worst-pause")
	b.ReportMetric(0, "ns/op")
}

// longestPause closes a window every 40 ms until a sink has grown steadily for a second.
func (l *lab) longestPause(sink string) (longest time.Duration) {
	ticker := time.NewTicker(40 * time.Millisecond)
	defer ticker.Stop()
	size, grew := len(l.Read(sink)), time.Now()
	for steady := 0; steady < 25; <-ticker.C {
		l.Append("in.jsonl", numbered(l.fed, l.fed+80))
		l.fed += 80
		if now := len(l.Read(sink)); now > size {
			longest, size, grew, steady = max(longest, time.Since(grew)), now, time.Now(), steady+1
		}
	}
	return longest
}
