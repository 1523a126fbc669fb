package admin_test

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
)

// afterTrials is a log that holds up a deploy after each trial, for as long as the next of its functions takes.
type afterTrials chan func()

func (a afterTrials) Enabled(context.Context, slog.Level) bool { return true }
func (a afterTrials) WithAttrs([]slog.Attr) slog.Handler       { return a }
func (a afterTrials) WithGroup(string) slog.Handler            { return a }

func (a afterTrials) Handle(_ context.Context, r slog.Record) error {
	if strings.Contains(r.Message, "was tried") && len(a) > 0 {
		(<-a)()
	}
	return nil
}

func TestStateThatNewCodeCannotReadAppearsAfterItsTrial(t *testing.T) {
	t.Parallel()
	tally := filepath.Join(t.TempDir(), "tally.wasm")
	build := exec.Command("go", "build", "-buildmode=c-shared", "-buildvcs=false", "-tags=weirlean", "-o", tally, "../../sandbox/testdata/tally")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "GOFLAGS=")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	// With that config it loads no state, so it passes a trial only while there is none.
	before, after := job(`{module: "`+tally+`"}`), job(`{module: "`+tally+`", config: false}`)
	steps, plain, discard := make(afterTrials, 2), host.DeployOptions{}, host.DeployOptions{DiscardState: true}
	l := newLab(t, func(l *lab) { l.config.Log = slog.New(steps) })
	count := func(written int64) {
		l.add("in.txt", "x\n")
		l.await("the count", func(a status.App) bool { return a.Written == written })
	}
	const kept, discarded = "\x01\n\x02\n", "\x01\n\x01\n"
	for _, c := range []struct {
		options host.DeployOptions
		// mend, if it is set, finds the application failed, as if the deploy had been cut off there.
		mend         func() (host.Applied, error)
		says, output string
	}{
		{options: plain, says: "cannot go on from its state", output: kept},
		{options: discard, says: "Outcome:changed", output: discarded},
		{says: "Outcome:changed", output: discarded, mend: func() (host.Applied, error) { return l.apply(after, discard) }},
		{says: "Outcome:changed", output: kept, mend: func() (host.Applied, error) {
			_, applied, err := l.Rollback(t.Context(), "job", 0, plain)
			return applied, err
		}},
	} {
		want[host.Applied](t, "started")(l.apply(before, plain))
		var applied host.Applied
		var err error
		steps <- func() { count(1) }
		if c.mend == nil {
			applied, err = l.apply(after, c.options)
		} else {
			steps <- func() { applied, err = c.mend() }
			want[host.Applied](t, "has failed", "weir rollback")(l.apply(after, plain))
		}
		want[host.Applied](t, c.says)(applied, err)
		count(2)
		l.must(l.Remove(t.Context(), "job", false))
		if out, _ := os.ReadFile(filepath.Join(l.dir, "out.txt")); string(out) != c.output {
			t.Errorf("after %q it wrote %q, not %q", c.says, out, c.output)
		}
		l.must(os.Truncate(filepath.Join(l.dir, "in.txt"), 0))
	}
}
