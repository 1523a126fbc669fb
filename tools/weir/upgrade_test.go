//go:build unix

package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

// The applications that the release leaves behind. All enter at h1, and those that have work left need h2.
const (
	followedApp = `
source: {file: in.csv, follow: %t}
stages:
  - {service: filter, config: {where: v != 3}, hosts: h2}
  - split:
    - sink: {file: %[2]s.jsonl.gz}
    - stages:
      - {service: aggregate, config: {by: k, time: t, window: 100s, values: {v: sum(v), n: count()}}, hosts: h2}
      - {service: top, config: {k: 6, by: v}}
      sink: {file: %[2]s.csv, host: h2}
    - stages: [{module: count.wasm, config: {by: k}}]
      sink: {file: %[2]s.counts}`
	postedApp = `{source: {http: {listen: '127.0.0.1:0'}}, shed: {latency: 1h}, sink: {file: posted.out, host: h2}}`
	pacedApp  = `
source: {file: all.jsonl, pace: {steps: [{rate: 100, for: 1s}, {rate: 0.001, for: 3s}, {rate: 1000}]}}
sink: {file: paced.out}`
	finishedApp = `{source: {file: all.jsonl}, stages: [{service: filter, config: {where: v >= 0}}], sink: {file: finished.out, append: true}}`
)

func rows(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, "key %d,%d,%d\n", i%7, 1_700_000_000+i, i%5)
	}
	return text.String()
}

// A snapshot fits only the very module that it was taken of, and no module is committed.
// So the release is built from its commit, and records the folders afresh.
func TestWhatTheReleaseLeftIsFinishedAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	released := weirtest.BinaryOf(t, weirtest.FirstRelease)
	c := weirtest.NewClusterOf(t, released, 2)
	leaveWorkUndone(t, c)

	c.Program = weirtest.Binary(t)
	c.StartHost("h1")
	wantRefusal(t, c, released, "h2", "protocol 2", "--join", c.Addrs["h1"])
	c.StartHost("h2")
	c.Hosts["h1"].Await(`followed.*take the modules of this release|take the modules of this release.*followed`)
	if outcome := c.Run("h1", "deploy", "followed.yaml"); !strings.Contains(outcome, "unchanged") {
		t.Errorf("deploying the same file says %q", outcome)
	}
	for _, name := range []string{"followed", "posted"} {
		c.Append("got-"+name+".yaml", c.Run("h2", "get", name))
		if outcome := c.Run("h2", "deploy", "got-"+name+".yaml"); !strings.Contains(outcome, "unchanged") {
			t.Errorf("deploying what get prints of %s says %q", name, outcome)
		}
	}
	c.Append("changed.yaml", "name: followed"+strings.Replace(c.Read("followed.yaml"), "v != 3", "not v == 3", 1))
	c.Run("h1", "deploy", "changed.yaml")
	c.Append("in.csv", rows(330, 500))
	for name, records := range map[string]int64{"followed": 500, "posted": 20, "paced": 300, "finished": 300} {
		c.Await("h1", name, "all of "+name, func(a status.App) bool { return a.Read == records && a.Held == 0 })
		c.Run("h1", "remove", name)
	}

	c.Append("whole.yaml", strings.NewReplacer(", hosts: h2", "", ", host: h2", "").Replace(fmt.Sprintf(followedApp, false, "want")))
	if whole := weirtest.RunProgram(t, released, c.Dir, "run", "whole.yaml"); whole.Status != 0 {
		t.Fatal(whole.Stderr)
	}
	for name, want := range map[string]string{
		"out.csv": c.Read("want.csv"), "out.counts": c.Read("want.counts"), "out.jsonl.gz": unzipped(t, c.Read("want.jsonl.gz")),
		"posted.out": numbered(0, 20), "paced.out": numbered(0, 300), "finished.out": numbered(0, 300),
	} {
		got := c.Read(name)
		if strings.HasSuffix(name, ".gz") {
			got = unzipped(t, got)
		}
		if got != want || want == "" {
			t.Errorf("%s holds\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestTheReleaseRefusesANewFolder(t *testing.T) {
	t.Parallel()
	c := weirtest.NewCluster(t, 1)
	c.Append("in.jsonl", numbered(0, 10))
	c.Append("app.yaml", "{source: {file: in.jsonl, follow: true}, sink: {file: out}}")
	c.Run("h1", "deploy", "app.yaml")
	c.Await("h1", "app", "a checkpoint", func(a status.App) bool { return a.Checkpointed == 10 })
	c.Hosts["h1"].Kill()
	before := filesIn(t, c.Dir)
	wantRefusal(t, c, weirtest.BinaryOf(t, weirtest.FirstRelease), "h1", "format 2")
	if !maps.Equal(before, filesIn(t, c.Dir)) {
		t.Error("the release changed a file")
	}
}

// leaveWorkUndone kills the cluster with windows open, counts in a module, rows unread, and records only in a spool.
func leaveWorkUndone(t *testing.T, c *weirtest.Cluster) {
	count := filepath.Join(weirtest.Source(t, weirtest.FirstRelease), "examples/operators/go/count")
	if built := weirtest.RunProgram(t, c.Program, c.Dir, "build", count, "-o", "count.wasm"); built.Status != 0 {
		t.Fatal(built.Stderr)
	}
	c.Append("in.csv", "k,t,v\n"+rows(0, 250))
	c.Append("all.jsonl", numbered(0, 300))
	for name, text := range map[string]string{
		"followed": fmt.Sprintf(followedApp, true, "out"), "posted": postedApp, "paced": pacedApp, "finished": finishedApp,
	} {
		c.Append(name+".yaml", text)
		c.Run("h1", "deploy", name+".yaml")
	}
	url := c.Hosts["h1"].Await(`http://127\.0\.0\.1:[1-9]\d*`)[0]
	post := func(body string) {
		response, err := http.Post(url, "application/x-ndjson", strings.NewReader(body))
		weirtest.Check(t, err)
		weirtest.Check(t, response.Body.Close())
		if response.StatusCode != http.StatusOK {
			t.Fatal(response.Status)
		}
	}
	post(numbered(0, 10))
	for name, records := range map[string]int64{"followed": 250, "posted": 10, "paced": 100, "finished": 300} {
		c.Await("h1", name, "a checkpoint of "+name, func(a status.App) bool { return a.Checkpointed >= records })
	}
	// These reach the sinks, and seldom a checkpoint.
	c.Append("in.csv", rows(250, 320))
	c.Await("h1", "followed", "more rows", func(a status.App) bool { return a.Read == 320 && a.Held == 0 })
	c.Hosts["h2"].Kill()
	c.Append("in.csv", rows(320, 330))
	post(numbered(10, 20))
	c.Hosts["h1"].Kill()
}

// wantRefusal starts a host with the release, which must exit for that reason and delete nothing.
func wantRefusal(t *testing.T, c *weirtest.Cluster, released, name, reason string, flags ...string) {
	t.Helper()
	before := filesIn(t, filepath.Join(c.Dir, name))
	args := []string{"host", "--name", name, "--data", name, "--token-file", "token", "--listen", c.Addrs[name]}
	host := weirtest.StartProgram(t, released, c.Dir, append(args, flags...)...)
	if host.Wait() == 0 || !strings.Contains(host.Stderr(), reason) {
		t.Errorf("the release does not refuse %s", reason)
	}
	for path := range before {
		if _, err := os.Stat(path); err != nil && filepath.Ext(path) != ".tmp" {
			t.Error(err)
		}
	}
}

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	weirtest.Check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		files[path] = weirtest.Contents(path)
		return err
	}))
	return files
}

func unzipped(t *testing.T, data string) string {
	reader, err := gzip.NewReader(strings.NewReader(data))
	weirtest.Check(t, err)
	text, err := io.ReadAll(reader)
	weirtest.Check(t, err)
	return string(text)
}
