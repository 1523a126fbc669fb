//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

// night is four hosts, any of which may read and write the files of an application.
type night struct {
	*weirtest.Cluster
	t *testing.T

	mu     sync.Mutex
	fed    int
	posted strings.Builder
}

const (
	anyHost = ", host: [h1, h2, h3, h4]"
	// The pattern has more files than a position lists, so the source keeps a journal.
	oldFiles = 70
	nightApp = `
name: app
source: {file: "in/*.jsonl", follow: %[1]t%[2]s}
stages:
  - split:
    - sink: {%[4]s%[2]s}
    - sink: {folder: %[3]s.folder%[2]s}
    - stages: [{service: aggregate, config: {by: k, time: t, window: 10s, lateness: 1s, values: {v: sum(v)}}}]
      sink: {file: %[3]s.windows%[2]s}`
)

func newNight(t *testing.T) *night {
	t.Helper()
	n := &night{Cluster: weirtest.NewCluster(t, 4), t: t}
	weirtest.Check(t, os.Mkdir(filepath.Join(n.Dir, "in"), 0o700))
	for i := range oldFiles {
		n.Append(fmt.Sprintf("in/%02d.jsonl", i), numbered(0, 1))
	}
	n.Append("in/live.jsonl", "broken\n")
	return n
}

func (n *night) deploy(hosts, sink string) {
	n.t.Helper()
	weirtest.Check(n.t, os.WriteFile(filepath.Join(n.Dir, "app.yaml"), fmt.Appendf(nil, nightApp, true, hosts, "out", sink), 0o600))
	n.Run("h1", "deploy", "app.yaml")
}

func (n *night) feed(records int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.Append("in/live.jsonl", numbered(n.fed, n.fed+records))
	n.fed += records
}

// await waits until all that was fed before is read, and a condition holds.
func (n *night) await(via, what string, met func(status.App) bool) status.App {
	n.t.Helper()
	n.mu.Lock()
	read := int64(oldFiles + 1 + n.fed)
	n.mu.Unlock()
	return n.Await(via, "app", what, func(app status.App) bool { return app.Read >= read && !app.Starting && met(app) })
}

func threeCopies(app status.App) bool { return app.Copies == 3 }

func other(host string) string {
	if host == "h4" {
		return "h3"
	}
	return "h4"
}

// strike loses the ingress while its sinks are ahead of the checkpoint, and returns its host once another has taken over.
func (n *night) strike(lose func(host string)) string {
	n.t.Helper()
	n.feed(300)
	victim := n.await("h1", "a checkpoint on three hosts", func(app status.App) bool { return threeCopies(app) && app.Checkpointed == app.Read }).Ingress[0]
	n.feed(100)
	n.await(victim, "the output", func(app status.App) bool { return app.Held == 0 })
	lose(victim)
	n.feed(300)
	n.await(other(victim), "a successor", func(app status.App) bool { return app.Ingress[0] != victim && app.Held == 0 })
	return victim
}

// end compares the output with that of an undisturbed run, and returns the records.
func (n *night) end() string {
	n.t.Helper()
	app := n.await("h1", "the rest", func(status.App) bool { return true })
	if rejected := weirtest.Contents(app.RejectedFile); app.Rejected != 1 || strings.Count(rejected, `"record":"broken"`) != 1 ||
		!strings.HasPrefix(app.RejectedFile, filepath.Join(n.Dir, app.Ingress[0])) {
		n.t.Errorf("of %d records set aside, %s holds %q", app.Rejected, app.RejectedFile, rejected)
	}
	n.Run("h1", "remove", "app")
	n.Append("calm.yaml", fmt.Sprintf(nightApp, false, "", "calm", "file: calm.copy"))
	calm := weirtest.Run(n.t, n.Dir, "run", "calm.yaml", "--tolerate", "1")
	// The stop closed the last windows, which the end of the files closes in the undisturbed run.
	if got, want := strings.ReplaceAll(n.Read("out.windows"), `,"partial":true`, ""), n.Read("calm.windows"); got != want || want == "" {
		n.t.Errorf("the windows have %d bytes, and the undisturbed run's %d\n%s", len(got), len(want), calm.Stderr)
	}
	parts, err := filepath.Glob(filepath.Join(n.Dir, "out.folder", "part-*"))
	weirtest.Check(n.t, err)
	var folder string
	for _, part := range parts {
		folder += weirtest.Contents(part)
	}
	if folder != n.Read("calm.copy") {
		n.t.Errorf("the folder has %d bytes, and the undisturbed run's copy %d", len(folder), len(n.Read("calm.copy")))
	}
	return n.Read("calm.copy")
}

func TestAnApplicationOutlivesItsIngressAndThatDisk(t *testing.T) {
	t.Parallel()
	n := newNight(t)
	n.deploy("", "file: out.copy")
	n.feed(300)
	if app := n.await("h1", "the input", func(status.App) bool { return true }); app.Copies != 1 || !strings.Contains(app.Stays, "is a file of its host") {
		t.Errorf("with no list of hosts: %+v", app)
	}
	if drained := n.Try("h2", "drain", "h1"); drained.Status != 1 || !strings.Contains(drained.Stderr, "app: its source") || !strings.Contains(drained.Stderr, "out.windows") {
		t.Errorf("a drain that leaves the source and the sinks behind: %+v", drained)
	}
	n.Run("h2", "drain", "h1", "--undo")
	n.deploy(anyHost, "file: out.copy")

	if journals, _ := filepath.Glob(filepath.Join(n.Dir, "h1/flows/*/source-0/files-*")); len(journals) == 0 {
		t.Error("the source keeps no journal that could be lost")
	}
	n.StartHost(n.strike(n.Wipe))
	frozen := n.strike(func(host string) { n.Hosts[host].Signal(syscall.SIGSTOP) })
	n.Hosts[frozen].Signal(syscall.SIGCONT)
	n.feed(300)
	if want := n.end(); n.Read("out.copy") != want {
		t.Errorf("the copy has %d bytes, and the undisturbed run's %d", len(n.Read("out.copy")), len(want))
	}
}

func TestAFinishedApplicationStaysFinishedOnAnotherHost(t *testing.T) {
	t.Parallel()
	c := weirtest.NewCluster(t, 3)
	c.Append("in.jsonl", numbered(0, 100)+"broken\n")
	c.Append("app.yaml", "source: {file: in.jsonl, host: [h1, h2]}\nsink: {file: out, host: [h1, h2], append: true}\nrejected: bad")
	c.Run("h3", "deploy", "app.yaml")
	c.Await("h3", "app", "the end", func(app status.App) bool { return app.State == status.Done && app.Copies == 2 })
	c.Run("h3", "drain", "h1")
	c.Await("h3", "app", "the move", func(app status.App) bool { return app.State == status.Done && app.Ingress[0] == "h2" })
	if c.Read("out") != numbered(0, 100) || strings.Count(c.Read("bad"), "\n") != 1 {
		t.Errorf("the output has %d bytes, and these were set aside: %s", len(c.Read("out")), c.Read("bad"))
	}
}

func TestEveryHostIsRestartedInTurnWithNoReplay(t *testing.T) {
	t.Parallel()
	n := newNight(t)
	// A webhook cannot be cut back, so it shows any replay.
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		n.mu.Lock()
		defer n.mu.Unlock()
		n.posted.Write(body)
	}))
	defer hook.Close()
	n.deploy(anyHost, fmt.Sprintf("http: %q", hook.URL))
	n.await("h1", "the old files", threeCopies)

	stop := make(chan struct{})
	var load sync.WaitGroup
	stopLoad := sync.OnceFunc(func() {
		close(stop)
		load.Wait()
	})
	defer stopLoad()
	load.Go(func() {
		for ticks := time.Tick(20 * time.Millisecond); ; n.feed(10) {
			select {
			case <-stop:
				return
			case <-ticks:
			}
		}
	})
	var ingresses []string
	for i, host := range []string{"h1", "h2", "h3", "h4"} {
		if i%2 == 1 {
			n.Run(other(host), "drain", host)
		}
		n.Hosts[host].Signal(syscall.SIGTERM)
		code := n.Hosts[host].Wait()
		app := n.await(other(host), "the others to carry on", threeCopies)
		if code != 0 || app.Ingress[0] == host {
			t.Errorf("%s exited with %d, and left %+v", host, code, app)
		}
		ingresses = append(ingresses, app.Ingress[0])
		n.StartHost(host)
	}
	stopLoad()
	want := n.end()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.posted.String() != want {
		t.Errorf("by way of %v the webhook got %d bytes, and the undisturbed run's copy has %d", ingresses, n.posted.Len(), len(want))
	}
}
