package host_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
)

// These tests show that real hosts notice each kind of fault. What the flow then does is tried in internal/flowtest.

// stream is an application on h1 that follows a file which the test grows, so that a fault always falls in mid-stream.
type stream struct {
	*cluster
	stages []stage
	random *rand.Rand
	all    []record
	fed    int
	// broken counts the lines among those fed that are not JSON.
	broken int
}

const portion = 400

// Rounds of spin. A plan uses a host only if that gains something, so a test that waits for one to
// be used needs heavy work, beside which the ingress is no bottleneck even under the race detector.
const light, heavy = 300, 4000

func startStream(c *cluster, sinkHost string, stages ...stage) *stream {
	c.Helper()
	s := &stream{cluster: c, stages: stages, random: rand.New(rand.NewPCG(5, 5))}
	s.all = readings(s.random, 40*portion)
	c.append("in.jsonl", "")
	c.deploy("h1", s.yaml(sinkHost))
	return s
}

func (s *stream) yaml(sinkHost string) string {
	return fmt.Sprintf("{name: app, source: {file: in.jsonl, follow: true}, stages: [%s], sink: {file: out.jsonl, host: %s}}", stagesYAML(s.stages...), sinkHost)
}

func (s *stream) feed() {
	s.append("in.jsonl", lines(s.all[s.fed:s.fed+portion])+"{broken\n")
	s.fed, s.broken = s.fed+portion, s.broken+1
}

func (s *stream) catchUp() status.App {
	s.Helper()
	return s.await("h1", "app", "everything delivered", func(a status.App) bool {
		return a.Read == int64(s.fed+s.broken) && a.Held == 0 && a.Rejected == int64(s.broken)+late(a) && !a.Starting
	})
}

// warmUp leaves the stream with a stored checkpoint behind it, and records in flight.
func (s *stream) warmUp() status.App {
	s.Helper()
	s.feed()
	s.catchUp()
	s.await("h1", "app", "a checkpoint", func(a status.App) bool { return a.Checkpointed == int64(s.fed+s.broken) })
	s.feed()
	app := s.catchUp()
	s.feed()
	return app
}

// finish checks that the output and the counts are those of an undisturbed run.
func (s *stream) finish() status.App {
	s.Helper()
	s.feed()
	s.catchUp()
	s.must(s.via("h1").Stop(s.Context(), "app"))
	app, want := s.awaitEnd("h1", "app"), stopped(applyAll(s.all[:s.fed], s.stages...))
	wantSame(s.T, "the output", s.read("out.jsonl"), lines(want))
	if app.State != status.Done || app.Read != int64(s.fed+s.broken) || app.Written != int64(len(want)) {
		s.Errorf("want %d read and %d written, got %+v", s.fed+s.broken, len(want), app)
	}
	rejected, err := os.ReadFile(app.RejectedFile)
	if got := strings.Count(string(rejected), "\n"); err != nil || got != s.broken+int(late(app)) {
		s.Errorf("%d records were set aside, want %d and %d late (%v)", got, s.broken, late(app), err)
	}
	return app
}

func homeOf(app status.App) string { return app.Stages[len(app.Stages)-1].Home }

func remoteStream(t *testing.T) (*stream, status.App) {
	t.Helper()
	t.Parallel()
	c := newCluster(t, 4, nil)
	c.awaitThreeVoters()
	s := startStream(c, "h1", spin(light).on("h2", "h3", "h4"), sumByWindow(10, 5, 4).on("h2", "h3", "h4"))
	return s, s.warmUp()
}

func TestAStatelessWorkerCrashes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, nil)
	s := startStream(c, "h1", spin(heavy).on("h2", "h3"), sumByWindow(10, 5, 4).on("h1"))
	s.warmUp()
	s.await("h1", "app", "work planned for h3", func(a status.App) bool { return a.Stages[0].Shares["h3"] > 0.1 })
	s.crash("h3")
	s.feed()
	if app := s.finish(); app.Recoveries != 0 {
		t.Errorf("losing a stateless worker took %d returns to a checkpoint", app.Recoveries)
	}
	s.wantLogged("h3 is silent")
}

func TestAHomeIsCutOffAndThenCrashes(t *testing.T) {
	s, before := remoteStream(t)
	s.network.Partition(s.addrs[homeOf(before)])
	s.feed()
	after := s.catchUp()
	if after.Recoveries == 0 || homeOf(after) == homeOf(before) {
		t.Fatalf("the stage has not moved from %s: %+v", homeOf(before), after)
	}
	s.network.Heal()
	s.feed()
	s.crash(homeOf(after))
	s.start(homeOf(after))
	if app := s.finish(); app.Recoveries == after.Recoveries {
		t.Error("the new home lost its state, yet there was no return to a checkpoint")
	}
}

func TestTheIngressCrashes(t *testing.T) {
	s, _ := remoteStream(t)
	s.crash("h1")
	s.feed()
	s.start("h1")
	s.finish()
	s.wantLogged("resuming from the checkpoint")
}

func TestTheSinksHostCrashes(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 2, nil), "h2", filterAbove(10))
	s.warmUp()
	s.crash("h2")
	s.feed()
	s.await("h1", "app", "that it waits for h2", func(a status.App) bool { return strings.Contains(a.Waiting, "h2") })
	s.start("h2")
	s.finish()
}

func TestLossAndDelayChangeNothing(t *testing.T) {
	s, _ := remoteStream(t)
	s.network.SetLoss(0.05)
	s.network.SetDelay(50 * time.Millisecond)
	for range 6 {
		s.feed()
	}
	s.finish()
	if counted := s.network.Counters(); counted.Lost == 0 || counted.Delayed == 0 {
		t.Errorf("no fault fired: %+v", counted)
	}
}

func TestRecordsFlowWithNoQuorum(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, nil)
	c.awaitThreeVoters()
	s := startStream(c, "h1", spin(light), sumByWindow(10, 5, 4).on("h1"))
	s.warmUp()
	s.network.Partition(s.addrs["h1"])
	s.awaitReport("h1", "no leader", func(r status.Report) bool { return !r.Hosts[0].Leader && !r.Hosts[1].Leader && !r.Hosts[2].Leader })
	s.warmUp()
	s.finish()
}

func TestDrainMovesStateWithNoReplay(t *testing.T) {
	s, before := remoteStream(t)
	pinned, err := s.via("h1").Drain(t.Context(), homeOf(before))
	s.must(err)
	s.crash(homeOf(before))
	if app := s.finish(); len(pinned) > 0 || app.Recoveries != 0 {
		t.Errorf("after the drain %v stayed, and the crash took %d returns to a checkpoint", pinned, app.Recoveries)
	}
}

func TestADrainWaitsForAnIngressThatIsSlowToAnswer(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 2, nil), "h1", filterAbove(10))
	s.await("h2", "app", "the application", func(status.App) bool { return true })
	s.network.Partition(s.addrs["h1"])
	// This outlasts one unanswered question, and is too short for h1 to be given up.
	brief, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if _, err := s.via("h2").Drain(brief, "h2"); err == nil {
		t.Error("h2 was called drained with no word from the ingress")
	}
	s.network.Heal()
	_, err := s.via("h2").Drain(t.Context(), "h2")
	s.must(err)
	s.finish()
}

func TestEveryHostStopsAndStarts(t *testing.T) {
	s, _ := remoteStream(t)
	s.catchUp()
	costs, err := s.via("h1").Services(t.Context())
	s.must(err)
	for _, name := range []string{"h3", "h1", "h4", "h2"} {
		s.must(s.hosts[name].Shutdown(t.Context()))
		delete(s.hosts, name)
	}
	for _, name := range []string{"h1", "h2", "h3", "h4"} {
		s.start(name)
	}
	s.finish()
	after, err := s.via("h2").Services(t.Context())
	s.must(err)
	for i, service := range costs.Services {
		if service.Name == "spin" && (service.Records == 0 || after.Services[i].Records <= service.Records) {
			t.Errorf("the cost table went from %+v to %+v", service, after.Services[i])
		}
	}
}

func TestANewHostTakesWork(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 1, nil), "h1", spin(heavy))
	s.warmUp()
	s.start("h2")
	s.await("h1", "app", "work planned for h2", func(a status.App) bool { return a.Stages[0].Shares["h2"] > 0.1 })
	if app := s.finish(); app.Stages[0].Hosts["h2"] == 0 {
		t.Errorf("h2 did nothing: %v", app.Stages[0].Hosts)
	}
}

func TestADamagedCheckpointIsNamedAndKept(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 1, nil), "h1", filterAbove(10))
	s.warmUp()
	s.crash("h1")
	files := s.glob("h1/flows/*/checkpoint")
	data, err := os.ReadFile(files[0])
	s.must(err)
	data[len("weir checkpoint 2\n")+20] ^= 1 // Most of the file is earlier checkpoints, which are not read.
	s.must(os.WriteFile(files[0], data, 0o600))
	output := s.read("out.jsonl")
	s.start("h1")
	if app := s.awaitEnd("h1", "app"); !strings.Contains(app.Error, files[0]+": the checkpoint file is damaged") {
		t.Errorf("the error is %q", app.Error)
	}
	wantSame(t, "the output", s.read("out.jsonl"), output)
	_, err = s.tryDeploy("h1", s.yaml("h1"), host.DeployOptions{})
	if err == nil || !strings.Contains(err.Error(), "--restart") {
		t.Errorf("deploying again gave %v", err)
	}
	_, err = s.tryDeploy("h1", s.yaml("h1"), host.DeployOptions{Restart: true})
	s.must(err)
	s.finish()
}

func TestACheckpointThatCannotBeStoredShowsInTheStatus(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 1, nil), "h1", filterAbove(10))
	s.feed()
	s.await("h1", "app", "a checkpoint", func(a status.App) bool { return a.Checkpointed == int64(s.fed+s.broken) })
	files := s.glob("h1/flows/*/checkpoint")
	obstacle := files[0]
	s.await("h1", "app", "the obstacle in place", func(status.App) bool {
		return os.RemoveAll(obstacle) == nil && os.MkdirAll(filepath.Join(obstacle, "x"), 0o700) == nil
	})
	s.feed()
	s.await("h1", "app", "why it waits", func(a status.App) bool { return strings.Contains(a.Waiting, obstacle) })
	s.must(os.RemoveAll(obstacle))
	s.await("h1", "app", "that it goes on", func(a status.App) bool { return a.Waiting == "" })
	s.finish()
}
