package healthtest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/browsertest"
	"github.com/weir/weir/tools/internal/weirtest"
)

func TestEveryTroubleIsNamedEverywhereAndClears(t *testing.T) {
	t.Parallel()
	chromium := browsertest.Find(t)
	l := newLab(t)
	source, stopBroker := l.sourceTrouble()
	calm, onH3 := l.calmApplications(), l.hostTroubles()
	early := slices.Concat(calm, onH3, []trouble{source})
	l.deployAll(early)
	l.await(mended(early))
	l.Run("h1", "pause", "on-hold")
	l.checkTail()
	l.wantOutput(0, "branches: running", "status", "branches", "--check")

	p := page{browsertest.Open(t, chromium), l}
	p.Visit(l.link("h1"))
	p.checkTreeAndSample()
	p.Visit("about:blank") // A page that nobody reads is a waste of CPU.

	l.failOnH3()
	late := slices.Concat(l.sinkTroubles(), l.recordTroubles(), l.stageTroubles())
	l.deployAll(late)
	stopBroker()
	l.Hosts["h3"].Kill()
	l.startSmall("h4")
	sheds := []trouble{l.spin("sheds", "h4", hogRounds, status.Shedding, "more CPU", mayShed)}
	l.deployAll(sheds)
	all := slices.Concat(early, late, sheds)
	l.await(all)
	l.checkCommands()
	l.checkAHostThatNeverHeardH3()
	p.Visit(l.link("h1"))
	p.checkTroubles(all)
	p.checkChoosing()
	p.Visit("about:blank")

	l.mend()
	l.startSmall("h3")
	l.Run("h1", "remove", "failed", "--force")
	for _, c := range all {
		if c.mend != nil {
			c.mend()
		}
	}
	l.await(mended(all))
	if app, _ := l.report().App("dead-worker"); app.Recoveries == 0 {
		t.Error("no counter was tried by a recovery")
	}

	p.Visit(l.link("h1"))
	p.AwaitText("#findings", "Nothing is in trouble")
	p.Visit("about:blank")

	var idle []trouble
	for i := range 200 - len(all) {
		idle = append(idle, trouble{name: fmt.Sprint("idle-", i), spec: calm[0].spec})
	}
	stopBroker()
	l.deployAll(idle)
	p.checkOneAmongMany(source.name)
}

func mended(troubles []trouble) (well []trouble) {
	for _, c := range troubles {
		well = append(well, trouble{name: c.name, health: status.Healthy})
	}
	return well
}

func (l *lab) deployAll(troubles []trouble) {
	l.t.Helper()
	for some := range slices.Chunk(troubles, 16) {
		var deploying sync.WaitGroup
		for _, c := range some {
			deploying.Go(func() { l.deploy(c.name, c.spec) })
		}
		deploying.Wait()
	}
	if l.t.Failed() {
		l.t.FailNow()
	}
}

func (l *lab) failOnH3() {
	l.Append("junk.jsonl", "{,}\n")
	l.Append("failed.yaml", spec("name: failed", "source: {file: junk.jsonl, host: h3}", nowhere))
	l.Try("h1", "deploy", "failed.yaml") // It may have failed before it is said to have started.
	l.await([]trouble{{name: "finished", health: status.Healthy}})
	weirtest.Check(l.t, l.client.Wait(l.t.Context(), "failed"))
}

func (l *lab) wantOutput(exit int, want string, args ...string) string {
	l.t.Helper()
	result := l.Try("h1", args...)
	if all := result.Stdout + result.Stderr; result.Status != exit || !strings.Contains(all, want) {
		l.t.Errorf("weir %v: status %d, want %d and %q in:\n%s", args, result.Status, exit, want, all)
	}
	return result.Stdout
}

func (l *lab) checkTail() {
	for want, args := range map[string][]string{
		`{"n":7,"twice":14}` + "\n": {"--stage", "1", "--where", "twice == 14", "-n", "2"},
		`{"n":2,"twice":4}` + "\n":  {"--where", "twice > 2", "-n", "2"},
	} {
		if got := l.wantOutput(0, want, append([]string{"tail", "branches"}, args...)...); got != want+want {
			l.t.Errorf("tail %v printed %q", args, got)
		}
	}
	l.wantOutput(0, `"c":`, "tail", "branches", "--stage", "3", "-n", "1")
	l.wantOutput(1, "no stage 9", "tail", "branches", "--stage", "9")
	l.wantOutput(1, "where", "tail", "branches", "--where", "n >")
	l.wantOutput(0, "finished is done", "tail", "finished")

	reader := weirtest.Start(l.t, l.Dir, "tail", "branches", "--host", l.Addrs["h1"], "--token-file", "token")
	weirtest.Eventually(l.t, "a record", func() bool { return reader.Stdout() != "" })
	reader.Signal(syscall.SIGSTOP)
	before, _ := l.report().App("branches")
	l.Await("h1", "branches", "more output with the reader stopped", func(app status.App) bool { return app.Written > before.Written+5 })
	reader.Kill()
}

func (l *lab) checkCommands() {
	all := l.wantOutput(1, "refused: stalled: waiting for sink webhook", "status", "--check")
	if strings.Index(all, "\nrefused: stalled") > strings.Index(all, "\nbranches: running") {
		l.t.Errorf("the worst do not come first:\n%s", all)
	}
	l.wantOutput(0, "<- bottleneck", "status", "hog")
	l.wantOutput(0, "… (cut, of 2 KiB)", "status", "rejected")
	l.wantOutput(1, `did you mean "hog"`, "status", "hogg")
	l.wantOutput(1, "h3, which does not answer", "logs", "dead-ingress")
	l.wantOutput(0, "NOT_ENOUGH_REPLICAS", "logs", "kafka-refuses")
	if json := l.wantOutput(0, `"health": "stalled"`, "status", "answers-500", "--json"); strings.Contains(json, private) {
		l.t.Errorf("the status quotes the webhook, which may quote a record:\n%s", json)
	}
	if hog, _ := l.report().App("hog"); hog.Rate > float64(hog.Read) || hog.Lag < 2 {
		l.t.Errorf("the hog has read %d at %v a second, and lags %v s", hog.Read, hog.Rate, hog.Lag)
	}
}

func (l *lab) checkAHostThatNeverHeardH3() {
	for name, want := range map[string]string{"finished": "done; read 10, wrote 10", "failed": "nothing in the input", "dead-ingress": "dead-ingress: unknown\n"} {
		weirtest.Eventually(l.t, "h4 to say "+want, func() bool { return strings.Contains(l.Try("h4", "status", name).Stdout, want) })
	}
	if json := l.Run("h4", "status", "dead-ingress", "--json"); strings.Contains(json, `"read"`) {
		l.t.Errorf("counts that are not known are given:\n%s", json)
	}
}
