//go:build unix

package connectortest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weir/weir/host/brokertest"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

// folder makes one with these files, given as names and contents in turn.
func folder(t *testing.T, files ...string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	write(t, dir, files...)
	return dir
}

func write(t *testing.T, dir string, files ...string) {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		weirtest.Check(t, os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600))
	}
}

func wantFile(t *testing.T, dir, name, want string) {
	t.Helper()
	if got := weirtest.Contents(filepath.Join(dir, name)); got != want {
		t.Errorf("%s holds %q, not %q", name, got, want)
	}
}

func wantResult(t *testing.T, result weirtest.Result, status int, says string) {
	t.Helper()
	if result.Status != status || !strings.Contains(result.Stderr, says) {
		t.Errorf("want the status %d and %q, got %+v", status, says, result)
	}
}

func TestTheExitStatusSaysWhetherTheResultIsWhole(t *testing.T) {
	t.Parallel()
	dir := folder(t, "app.yaml", "source: {file: in.jsonl}\nsink: {file: out.jsonl}\nrejected: bad.jsonl\n", "in.jsonl", lines(0, 98)+"{,}\n{;}\n")
	runs := 0
	for tolerate, status := range map[string]int{"0": 3, "1": 3, "2": 0, "1%": 3, "2%": 0} {
		wantResult(t, weirtest.Run(t, dir, "run", "app.yaml", "--tolerate", tolerate), status, "rejected 2")
		wantFile(t, dir, "out.jsonl", lines(0, 98))
		runs++
		if kept := strings.Count(weirtest.Contents(filepath.Join(dir, "bad.jsonl")), "\n"); kept != 2*runs {
			t.Errorf("after %d runs, %d records are set aside", runs, kept)
		}
	}
	for _, tolerate := range []string{"-1", "1.5", "101%", "some"} {
		wantResult(t, weirtest.Run(t, dir, "run", "app.yaml", "--tolerate", tolerate), 2, "--tolerate is")
	}
}

func TestARunThatFailsLeavesTheEarlierOutput(t *testing.T) {
	t.Parallel()
	for says, input := range map[string]string{"nothing in the input could be read": "{,}\n", "failed on all of its 10 records": strings.Repeat("{}\n", 10)} {
		dir := folder(t, "app.yaml", "source: {file: in.jsonl}\nsink: {file: out.csv}\n", "in.jsonl", input, "out.csv", "earlier\n")
		wantResult(t, weirtest.Run(t, dir, "run", "app.yaml"), 1, says)
		wantFile(t, dir, "out.csv", "earlier\n")

		write(t, dir, "in.jsonl", `{"a":1}`)
		wantResult(t, weirtest.Run(t, dir, "run", "app.yaml"), 0, "done")
		wantFile(t, dir, "out.csv", "a\n1\n")
		if drafts, _ := filepath.Glob(filepath.Join(dir, "out.csv.*")); len(drafts) > 0 {
			t.Errorf("%v are left", drafts)
		}
	}
}

func TestASignalThatCutsAFiniteInputShortShowsInTheStatus(t *testing.T) {
	t.Parallel()
	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		run := start(t, folder(t, "app.yaml", "source: {file: in.jsonl, repeat: 2000000000}\nsink: {file: '-'}\n", "in.jsonl", "{}\n"))
		weirtest.Eventually(t, "output", func() bool { return run.Stdout() != "" })
		// The second is what timeout(1) sends to the group.
		run.Signal(signal)
		run.Signal(signal)
		if status := run.Wait(); status != want || !strings.Contains(run.Stderr(), "done; read") {
			t.Errorf("after %v the status is %d", signal, status)
		}
	}
}

func TestAStoppedRunLeavesTheEarlierOutput(t *testing.T) {
	t.Parallel()
	const app = "source: {file: in.jsonl, repeat: %d}\nstages: [{split: [{sink: {file: out.jsonl}}, {sink: {folder: parts}}]}]\n"
	dir := folder(t, "once.yaml", fmt.Sprintf(app, 1), "app.yaml", fmt.Sprintf(app, 2000000000), "in.jsonl", lines(0, 1))
	wantResult(t, weirtest.Run(t, dir, "run", "once.yaml"), 0, "done")
	earlier, _ := filepath.Glob(filepath.Join(dir, "parts", "part-*"))
	write(t, dir, "in.jsonl", lines(1, 2))
	run := start(t, dir)
	weirtest.Eventually(t, "a draft", func() bool { return weirtest.Contents(filepath.Join(dir, "out.jsonl.weir-partial")) != "" })
	run.Signal(syscall.SIGINT)
	if status := run.Wait(); status != 130 || !strings.Contains(run.Stderr(), "any earlier output stays") {
		t.Errorf("the status is %d", status)
	}
	wantFile(t, dir, "out.jsonl", lines(0, 1))
	if parts, _ := filepath.Glob(filepath.Join(dir, "parts", "part-*")); len(earlier) != 1 || !slices.Equal(parts, earlier) {
		t.Errorf("the folder went from %v to %v", earlier, parts)
	}
}

func TestARunThatEndsInAnOutageKeepsItsPosition(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		source string
		broker brokertest.Broker
	}{
		"kafka":     {"{kafka: {brokers: '%s', topic: readings}}", brokertest.NewKafka(t, 1, topics...)},
		"jetstream": {"{jetstream: {url: 'nats://%s', stream: readings}}", brokertest.NewNATS(t, topics...)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var hook webhook
			server := httptest.NewServer(&hook)
			defer server.Close()
			broker := c.broker
			dir := folder(t, "app.yaml", fmt.Sprintf("name: app\nsource: "+c.source+
				"\nstages: [{split: [{sink: {file: out.jsonl}}, {sink: {http: '%s'}}]}]\n", broker.Addr(), server.URL))
			upTo := func(end int) *weirtest.Process {
				broker.Publish("readings", readings(end-10, end)...)
				run := start(t, dir)
				weirtest.Eventually(t, "the records", func() bool { return covers(numbers(weirtest.Contents(filepath.Join(dir, "out.jsonl"))), 0, end) })
				return run
			}
			hook.refuse(true) // No checkpoint covers the records until the broker is gone.
			run := upTo(10)
			broker.Stop()
			hook.refuse(false)
			interrupt(t, run)
			broker.Start()
			interrupt(t, upTo(20))
			if _, err := os.Stat(filepath.Join(dir, "weir-state")); err == nil {
				t.Error("the run that could tell its broker has left its folder")
			}
			interrupt(t, upTo(30))
			wantFile(t, dir, "out.jsonl", lines(0, 30))
		})
	}
}

func TestARemovalInAnOutageWaitsForTheBroker(t *testing.T) {
	t.Parallel()
	var hook webhook
	server := httptest.NewServer(&hook)
	defer server.Close()
	broker, c := brokertest.NewKafka(t, 1, topics...), weirtest.NewCluster(t, 1)
	c.Append("app.yaml", fmt.Sprintf("name: app\nsource: {kafka: {brokers: '%s', topic: readings}}\n"+
		"stages: [{split: [{sink: {file: out.jsonl}}, {sink: {http: '%s'}}]}]\n", broker.Addr(), server.URL))
	upTo := func(end int) {
		broker.Publish("readings", readings(end-10, end)...)
		c.Run("h1", "deploy", "app.yaml")
		weirtest.Eventually(t, "the records", func() bool { return covers(numbers(weirtest.Contents(filepath.Join(c.Dir, "out.jsonl"))), 0, end) })
	}
	hook.refuse(true)
	upTo(10)
	broker.Stop()
	hook.refuse(false)
	var removing sync.WaitGroup
	defer removing.Wait()
	removing.Go(func() { wantResult(t, c.Try("h1", "remove", "app"), 0, "Kafka keeps") })
	c.Hosts["h1"].Await("waiting for the broker to take the last position")
	broker.Start()
	removing.Wait()
	upTo(20)
	wantFile(t, c.Dir, "out.jsonl", lines(0, 20))
}

func TestASinkThatIsAddedOnTheWayKeepsWhatItsFileHeld(t *testing.T) {
	t.Parallel()
	c := weirtest.NewCluster(t, 1)
	for round, sink := range []string{"a.jsonl", "b.jsonl", "a.jsonl"} {
		write(t, c.Dir, "app.yaml", "source: {file: in.jsonl, follow: true}\nsink: {file: "+sink+"}\n")
		c.Run("h1", "deploy", "app.yaml")
		c.Append("in.jsonl", lines(round, round+1))
		c.Await("h1", "app", "a checkpoint", func(a status.App) bool { return a.Checkpointed == int64(round+1) })
	}
	wantFile(t, c.Dir, "a.jsonl", lines(2, 3))
	if kept, _ := filepath.Glob(filepath.Join(c.Dir, "a.jsonl.old-*")); len(kept) != 1 || weirtest.Contents(kept[0]) != lines(0, 1) {
		t.Errorf("the first record is not kept in %v", kept)
	}
}

func TestAFileThatTheShellOpenedIsNotReplaced(t *testing.T) {
	t.Parallel()
	dir := folder(t, "in.jsonl", "{\"a\":1}\n{,}\n", "third", "earlier\n",
		"a.yaml", "source: {file: in.jsonl}\nsink: {file: /dev/stderr}\n",
		"b.yaml", "source: {file: in.jsonl}\nsink: {file: /dev/fd/3}\nrejected: /dev/stderr\n")
	weirtest.RunProgram(t, "sh", dir, "-c", `(echo earlier >&2; "$0" run a.yaml; "$0" run b.yaml) 2>log 3>>third`, weirtest.Binary(t))
	wantFile(t, dir, "third", "earlier\n{\"a\":1}\n")
	for _, want := range []string{"earlier\n", "{\"a\":1}\n", `"record":"{,}"`, "done; read 2"} {
		if log := weirtest.Contents(filepath.Join(dir, "log")); !strings.Contains(log, want) {
			t.Errorf("stderr lacks %q:\n%s", want, log)
		}
	}
}

func TestHangupReopensTheSink(t *testing.T) {
	t.Parallel()
	dir := folder(t, "app.yaml", "source: {file: in.jsonl, follow: true}\nsink: {file: out.jsonl}\n", "in.jsonl", "{}\n")
	run, out := start(t, dir), filepath.Join(dir, "out.jsonl")
	weirtest.Eventually(t, "output", func() bool { return weirtest.Contents(out) != "" })
	weirtest.Check(t, os.Rename(out, out+".1"))
	weirtest.Eventually(t, "a new file", func() bool {
		run.Signal(syscall.SIGHUP)
		_, err := os.Stat(out)
		return err == nil
	})
	interrupt(t, run)
}

func TestAStopThatWaitsSaysSoAndAForcedExitDropsNothing(t *testing.T) {
	t.Parallel()
	var hook webhook
	server := httptest.NewServer(&hook)
	defer server.Close()
	hook.refuse(true)
	dir := folder(t, "app.yaml", "source: {http: '127.0.0.1:0'}\nsink: {http: '"+server.URL+"'}\n")
	run := start(t, dir)
	if !post(run.Await(listening)[1], lines(0, 3)) {
		t.Fatal("the records were refused")
	}
	wantResult(t, weirtest.Run(t, dir, "run", "app.yaml"), 1, "already running")
	run.Signal(syscall.SIGTERM)
	run.Await(`(?s)interrupt again.*waiting for sink webhook`)
	run.Signal(syscall.SIGTERM)
	if status := run.Wait(); status != 1 || !strings.Contains(run.Stderr(), "3 records undelivered, and none dropped") {
		t.Errorf("the status is %d", status)
	}

	write(t, dir, "other.yaml", "name: app\nsource: {mqtt: {url: 'mqtt://"+brokertest.NewMosquitto(t).Addr()+"', topic: a}}\nsink: {file: '-'}\n")
	wantResult(t, weirtest.Run(t, dir, "run", "other.yaml"), 1, "would discard records that its source had accepted")

	hook.refuse(false)
	run = weirtest.Start(t, t.TempDir(), "run", filepath.Join(dir, "app.yaml"))
	weirtest.Eventually(t, "the records", func() bool { return covers(numbers(hook.bodies()), 0, 3) })
	interrupt(t, run)
}

func TestAKilledRunKeepsItsStateUnlessToldToDiscardIt(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewKafka(t, 1, topics...)
	app := func(values string) string {
		return fmt.Sprintf("name: sums\nsource: {kafka: {brokers: '%s', topic: readings}}\nstages:\n  - split:\n      - sink: {file: '-'}\n"+
			"      - {stages: [{service: aggregate, config: {values: {%s}}}], sink: {file: out.jsonl}}\n", broker.Addr(), values)
	}
	dir := folder(t, "app.yaml", app("n: count()"), "changed.yaml", app("n: sum(CO)"))
	killAtACheckpoint := func(from, to int) {
		broker.Publish("readings", readings(from, to)...)
		run := start(t, dir, "--http", "127.0.0.1:0")
		page := run.Await(`http://127\.0\.0\.1:\d+`)[0]
		weirtest.Eventually(t, "a checkpoint", func() bool { return checkpointed(page, "sums") == int64(to-from) })
		run.Kill()
	}
	killAtACheckpoint(0, 100)
	wantResult(t, weirtest.Run(t, dir, "run", "changed.yaml"), 1, "cannot go on from its state")
	broker.Publish("readings", readings(100, 105)...)
	run := start(t, dir)
	weirtest.Eventually(t, "the records", func() bool { return covers(numbers(run.Stdout()), 100, 105) })
	interrupt(t, run)
	wantFile(t, dir, "out.jsonl", "{\"n\":105}\n")

	killAtACheckpoint(105, 110)
	broker.Publish("readings", readings(110, 111)...)
	run = weirtest.Start(t, dir, "run", "changed.yaml", "--discard-state")
	weirtest.Eventually(t, "the record", func() bool { return covers(numbers(run.Stdout()), 110, 111) })
	interrupt(t, run)
	wantFile(t, dir, "out.jsonl", "{\"n\":105}\n{\"n\":500}\n")
}

func TestDeployingAFinishedApplicationAgainDoublesNothingUnasked(t *testing.T) {
	t.Parallel()
	c := weirtest.NewCluster(t, 1)
	c.Append("app.yaml", "source: {file: '*.in'}\nsink: {file: out.jsonl, append: true}\n")
	deploy := func(want string, flags ...string) {
		t.Helper()
		c.Run("h1", append([]string{"deploy", "app.yaml"}, flags...)...)
		c.Await("h1", "app", "the end", func(a status.App) bool { return a.State == status.Done })
		wantResult(t, c.Try("h1", "deploy", "app.yaml"), 1, "--restart")
		wantFile(t, c.Dir, "out.jsonl", want)
	}
	c.Append("1.in", "a\n")
	deploy("a\n")
	deploy("a\na\n", "--restart")
	c.Append("2.in", "b\n")
	deploy("a\na\na\nb\n")

	for _, stdin := range []string{"'-'", "/dev/stdin"} {
		write(t, c.Dir, "stdin.yaml", "source: {file: "+stdin+"}\nsink: {file: '-'}\n")
		wantResult(t, c.Try("h1", "deploy", "stdin.yaml"), 1, "stdin of the host h1")
	}
}

func TestASinkThatChangesItsHostKeepsItsFile(t *testing.T) {
	t.Parallel()
	c := weirtest.NewCluster(t, 2)
	for round, host := range []string{"h1", "h2", "h1"} {
		write(t, c.Dir, "app.yaml", "source: {file: in.jsonl, follow: true}\nsink: {file: out.jsonl, host: "+host+"}\n")
		c.Append("in.jsonl", lines(10*round, 10*round+10))
		c.Run("h1", "deploy", "app.yaml")
		c.Await("h1", "app", "the records", func(a status.App) bool { return a.Written == int64(10*round+10) })
		wantFile(t, c.Dir, "out.jsonl", lines(0, 10*round+10))
	}
}

// checkpointed asks the dashboard at a URL how many of an application's records a checkpoint covers.
func checkpointed(page, name string) int64 {
	response, err := http.Get(page + "/api/status")
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	var report status.Report
	_ = json.NewDecoder(response.Body).Decode(&report) // Until the hosts are up there is none.
	app, _ := report.App(name)
	return app.Checkpointed
}

func TestAFolderNamesFilesAfterTheirInputs(t *testing.T) {
	t.Parallel()
	app := "source: {file: '*.in'}\nstages: [{service: filter, config: {where: n > 1}}]\nsink: {folder: %s, format: bytes, name: '{stem}.out'}\n"
	dir := folder(t, "app.yaml", fmt.Sprintf(app, "out"), "loop.yaml", fmt.Sprintf(app, "."), "a.in", `{"n":1}`, "b.in", `{"n":2}`, "c.in", `{"n":3}`)
	wantResult(t, weirtest.Run(t, dir, "run", "app.yaml", "--hosts", "2"), 0, "wrote 2")
	wantFile(t, dir, "out/b.out", `{"n":2}`)
	wantFile(t, dir, "out/c.out", `{"n":3}`)
	if entries, _ := os.ReadDir(filepath.Join(dir, "out")); len(entries) != 2 {
		t.Errorf("the folder has %v", entries)
	}
	wantResult(t, weirtest.Run(t, dir, "run", "loop.yaml"), 1, "both written and read")
}
