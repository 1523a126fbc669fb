package host_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
)

func (c *cluster) wantRefusal(err error, want string) {
	c.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		c.Fatalf("got %v, want an error with %q", err, want)
	}
}

func TestAChangeMendsAnApplicationThatIsHeldUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, nil)
	s := startStream(c, "h1", spin(10).on("h2"), sumByWindow(10, 5, 4).on("h1"))
	s.warmUp()
	s.crash("h2")
	s.feed()
	s.await("h1", "app", "that it waits", func(a status.App) bool { return a.Waiting != "" })
	s.stages[0] = spin(10)
	s.deploy("h1", s.yaml("h1"))
	s.finish()
}

func TestAHostThatIsHeldUpStopsAtOnce(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 2, nil), "h2", filterAbove(10))
	s.warmUp()
	s.crash("h2")
	s.feed()
	s.await("h1", "app", "that it waits", func(a status.App) bool { return a.Waiting != "" })
	s.must(s.hosts["h1"].Shutdown(t.Context()))
	delete(s.hosts, "h1")
	s.start("h1")
	s.start("h2")
	s.finish()
}

func TestAChangeThatFailsIsReportedAndCanBeUndone(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 1, nil), "h1", sumByWindow(10, 5, 4))
	s.warmUp()
	_, err := s.tryDeploy("h1", strings.Replace(s.yaml("h1"), "out.jsonl", "h1", 1), host.DeployOptions{})
	s.wantRefusal(err, "is a folder")
	s.deploy("h1", s.yaml("h1"))
	s.finish()
}

func TestAStoppedApplicationStartsOverOnlyWhenTold(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 1, nil), "h1", filterAbove(10))
	if app := s.finish(); !app.Stopped {
		t.Errorf("it does not say that it was stopped: %+v", app)
	}
	_, err := s.tryDeploy("h1", s.yaml("h1"), host.DeployOptions{})
	s.wantRefusal(err, "--restart")
	_, err = s.tryDeploy("h1", s.yaml("h1"), host.DeployOptions{Restart: true})
	s.must(err)
	s.finish()
}

func TestAMissingCheckpointEmptiesNoSink(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 1, nil), "h1", filterAbove(10))
	s.warmUp()
	s.crash("h1")
	s.must(os.RemoveAll(s.path("h1/flows")))
	output := s.read("out.jsonl")
	s.start("h1")
	s.awaitEnd("h1", "app")
	_, err := s.tryDeploy("h1", s.yaml("h1"), host.DeployOptions{})
	s.wantRefusal(err, "checkpoint is missing; restore it, or start again with weir deploy --restart")
	wantSame(t, "the output", s.read("out.jsonl"), output)
}

func TestApplicationsKeepOffEachOthersFiles(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 2, nil), "h1", filterAbove(10))
	s.warmUp()
	s.append("other.jsonl", "{}\n")
	for _, rest := range []string{"sink: {file: out.jsonl}", "sink: {file: x}, rejected: out.jsonl"} {
		_, err := s.tryDeploy("h2", "{name: other, source: {file: other.jsonl}, "+rest+"}", host.DeployOptions{})
		s.wantRefusal(err, "the application app writes it")
	}
	s.deploy("h2", "{name: other, source: {file: out.jsonl, follow: true}, sink: {file: copy.jsonl}}")
	s.deploy("h1", strings.Replace(s.yaml("h1"), "name: app", "name: app, rate: 10", 1))
	s.finish()
}

func TestAcknowledgedRecordsAreNotDroppedWithAFailedApplication(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, nil)
	const text = "{name: app, source: {http: {listen: '127.0.0.1:0'}}, sink: {file: out.jsonl}}"
	c.deploy("h1", text)
	_, err := c.tryDeploy("h1", strings.Replace(text, "out.jsonl", "h1", 1), host.DeployOptions{})
	c.wantRefusal(err, "is a folder")
	c.wantRefusal(c.via("h1").Remove(t.Context(), "app", false), "--force")
	_, err = c.tryDeploy("h1", text, host.DeployOptions{Restart: true})
	c.wantRefusal(err, "--discard-state")
	c.must(c.via("h1").Remove(t.Context(), "app", true))
}

func TestRejectedRecordsGoWhereTheApplicationNowSays(t *testing.T) {
	t.Parallel()
	s := startStream(newCluster(t, 1, nil), "h1", filterAbove(10))
	s.feed()
	first := s.catchUp().RejectedFile
	s.deploy("h1", strings.Replace(s.yaml("h1"), "name: app", "name: app, rejected: bad.jsonl", 1))
	for range 2 {
		s.feed()
		s.catchUp()
		if got := s.read("bad.jsonl"); strings.Count(got, "\n") != 1 {
			t.Fatalf("want one record in the new file, got %q", got)
		}
		s.must(os.Remove(s.path("bad.jsonl")))
	}
	if got := s.read(filepath.Join("h1", "rejected", filepath.Base(first))); strings.Count(got, "\n") != 1 {
		t.Errorf("want one record in the first file, got %q", got)
	}
}

func TestAChangeOfPaceTakesEffectAndKeepsState(t *testing.T) {
	t.Parallel()
	for name, durable := range map[string]bool{"with a data folder": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 1, func(config *host.Config) {
				if !durable {
					config.DataDir = ""
				}
			})
			in, sums := readings(rand.New(rand.NewPCG(1, 1)), 3000), sumByWindow(10, 5, 4)
			c.append("in.jsonl", lines(in))
			deploy := func(pace int) {
				c.deploy("h1", fmt.Sprintf("{name: app, source: {file: in.jsonl, pace: %d}, stages: [%s], sink: {file: out}}", pace, sums))
			}
			deploy(10) // which would outlast the test's patience
			c.await("h1", "app", "some records", func(a status.App) bool { return a.Read > 2 })
			deploy(100_000)
			if app := c.awaitEnd("h1", "app"); app.Read != int64(len(in)) || app.Stopped {
				t.Errorf("got %+v", app)
			}
			wantSame(t, "the output", c.read("out"), lines(sums.apply(in)))
		})
	}
}
