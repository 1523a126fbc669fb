//go:build unix

package host_test

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/weir/weir/host/status"
)

func TestARejectedFIFOThatBlocksHoldsUpOnlyItsApplication(t *testing.T) {
	t.Parallel()
	const bad = 5000 // more than a pipe holds
	c := newCluster(t, 1, nil)
	c.must(syscall.Mkfifo(c.path("rejected.fifo"), 0o600))
	c.append("bad.jsonl", "{}\n"+strings.Repeat("{oops\n", bad))
	c.append("good.jsonl", "{}\n")
	waits := func(a status.App) bool { return strings.Contains(a.Waiting, "rejected.fifo") }
	c.deploy("h1", "{name: bad, source: {file: bad.jsonl}, sink: {file: bad.out}, rejected: rejected.fifo}")
	c.await("h1", "bad", "that it waits for a reader", waits)
	c.deploy("h1", "{name: good, source: {file: good.jsonl}, sink: {file: good.out}}")
	c.awaitEnd("h1", "good")
	c.must(c.hosts["h1"].Shutdown(t.Context()))

	reader, err := os.OpenFile(c.path("rejected.fifo"), os.O_RDWR, 0)
	c.must(err)
	defer reader.Close()
	c.start("h1")
	c.await("h1", "bad", "that it waits for the reader to read", waits)
	lines := bufio.NewScanner(reader)
	for range bad {
		if !lines.Scan() || !strings.Contains(lines.Text(), "{oops") {
			t.Fatalf("read %q, %v", lines.Text(), lines.Err())
		}
	}
	if app := c.awaitEnd("h1", "bad"); app.State != status.Done || app.Rejected != bad {
		t.Errorf("got %+v", app)
	}
}

func TestADeadSinkHoldsUpNoOtherBranch(t *testing.T) {
	t.Parallel()
	const records = 100
	var mended atomic.Bool
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer webhook.Close()
	c := newCluster(t, 1, nil)
	c.append("in.jsonl", strings.Repeat("{}\n", records))
	c.deploy("h1", fmt.Sprintf("{name: app, source: {file: in.jsonl, pace: 200}, stages: [{split: [{sink: {http: %q}}, {sink: {file: out}}]}]}", webhook.URL))
	c.await("h1", "app", "every record in the file", func(status.App) bool { return strings.Count(c.read("out"), "\n") == records })
	mended.Store(true)
	if app := c.awaitEnd("h1", "app"); app.Written != 2*records {
		t.Errorf("got %+v", app)
	}
}
