//go:build unix

package connectortest

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/weir/weir/host/brokertest"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

func lines(from, to int) string { return strings.Join(readings(from, to), "\n") + "\n" }

func post(url, body string) bool {
	response, err := http.Post("http://"+url, "application/x-ndjson", strings.NewReader(body))
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func TestAKilledHostWritesEveryAnsweredRecordOnce(t *testing.T) {
	t.Parallel()
	c := weirtest.NewCluster(t, 1)
	c.Append("app.yaml", "source: {http: '127.0.0.1:0'}\nsink: {file: out.jsonl}\n")
	c.Run("h1", "deploy", "app.yaml")

	url := c.Hosts["h1"].Await(listening)[1]
	var answered atomic.Int64
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		for n := 0; post(url, lines(n, n+10)); n += 10 {
			answered.Add(10)
		}
	}()
	weirtest.Eventually(t, "answers", func() bool { return answered.Load() >= 3000 })
	c.Hosts["h1"].Kill()
	<-sent

	c.StartHost("h1")
	if !post(c.Hosts["h1"].Await(listening)[1], `"end"`) {
		t.Fatal("the restarted host takes no record")
	}
	weirtest.Eventually(t, "the last record", func() bool { return strings.HasSuffix(c.Read("out.jsonl"), "\"end\"\n") })
	// The request that was under way may have been stored too.
	got, n := strings.TrimSuffix(c.Read("out.jsonl"), "\"end\"\n"), int(answered.Load())
	if got != lines(0, n) && got != lines(0, n+10) {
		t.Errorf("%d records were answered, and %d lines written", n, strings.Count(got, "\n"))
	}
}

func TestAnsweredRecordsAreWrittenBeforeAnApplicationStartsAgain(t *testing.T) {
	t.Parallel()
	c := weirtest.NewCluster(t, 1, "--cpu", "0.2")
	c.Append("app.yaml", "source: {http: '127.0.0.1:0'}\nstages: [{service: spin, config: {rounds: 1000}}]\nsink: {file: out.jsonl, append: true}\n")
	c.Run("h1", "deploy", "app.yaml")
	if !post(c.Hosts["h1"].Await(listening)[1], lines(0, 4000)) {
		t.Fatal("the records were refused")
	}
	c.Run("h1", "deploy", "app.yaml", "--restart")
	if got := c.Read("out.jsonl"); got != lines(0, 4000) {
		t.Errorf("%d of 4000 lines were written", strings.Count(got, "\n"))
	}
}

func TestAKilledIngressAndARestartedBrokerChangeNoOutput(t *testing.T) {
	t.Parallel()
	sources := map[string]string{"kafka": "kafka: {topic: readings, brokers: '", "jetstream": "jetstream: {stream: readings, url: 'nats://"}
	eachLog(t, func(t *testing.T, name string, broker brokertest.Broker) {
		t.Helper()
		c := weirtest.NewCluster(t, 1)
		c.Append("app.yaml", "name: app\nsource: {"+sources[name]+broker.Addr()+"'}}\nsink: {file: out.jsonl}\n")
		c.Run("h1", "deploy", "app.yaml")
		broker.Publish("readings", readings(0, 1000)...)
		c.Await("h1", "app", "a checkpoint", func(a status.App) bool { return a.Checkpointed > 0 })
		broker.Publish("readings", readings(1000, 2000)...)
		c.Await("h1", "app", "more output", func(a status.App) bool { return a.Written > 1000 })
		c.Hosts["h1"].Kill()
		broker.Stop()
		c.StartHost("h1")
		broker.Start()
		broker.Publish("readings", readings(2000, 3000)...)
		c.Await("h1", "app", "all the output", func(a status.App) bool { return a.Written >= 3000 })
		if got := slices.Sorted(strings.Lines(c.Read("out.jsonl"))); !slices.Equal(got, slices.Sorted(strings.Lines(lines(0, 3000)))) {
			t.Errorf("the %d lines written are not the 3000 published, each once", len(got))
		}
	})
}

func TestABrokersReaderOutlivesItsHost(t *testing.T) {
	t.Parallel()
	sources := map[string]string{"kafka": "kafka: {topic: readings, brokers: '", "jetstream": "jetstream: {stream: readings, url: 'nats://"}
	eachLog(t, func(t *testing.T, name string, broker brokertest.Broker) {
		t.Helper()
		t.Parallel()
		c := weirtest.NewCluster(t, 3)
		c.Append("app.yaml", "name: app\nsource: {"+sources[name]+broker.Addr()+"'}, host: [h1, h2, h3]}\nsink: {file: out.jsonl, host: [h1, h2, h3]}\n")
		c.Run("h1", "deploy", "app.yaml")
		var published int64
		publish := func(via, what string, met func(status.App) bool) status.App {
			broker.Publish("readings", readings(int(published), int(published)+500)...)
			published += 500
			return c.Await(via, "app", what, func(a status.App) bool { return a.Written >= published && met(a) })
		}
		held := func(a status.App) bool { return a.Copies == 3 && a.Checkpointed > 0 }
		publish("h1", "copies", held)
		frozen := publish("h1", "more output", held).Ingress[0]
		via := map[bool]string{false: "h3", true: "h2"}
		c.Hosts[frozen].Signal(syscall.SIGSTOP)
		publish(via[frozen == "h3"], "a successor", func(a status.App) bool { return a.Ingress[0] != frozen })
		c.Hosts[frozen].Signal(syscall.SIGCONT)
		lost := publish(frozen, "the old ingress to be a standby", held).Ingress[0]
		c.Wipe(lost)
		publish(via[lost == "h3"], "another successor", func(a status.App) bool { return a.Ingress[0] != lost })
		if got := slices.Sorted(strings.Lines(c.Read("out.jsonl"))); !slices.Equal(got, slices.Sorted(strings.Lines(lines(0, int(published))))) {
			t.Errorf("the %d lines written are not the %d published, each once", len(got), published)
		}
	})
}

func TestADeadHostsShardMovesOn(t *testing.T) {
	t.Parallel()
	eachLog(t, func(t *testing.T, name string, broker brokertest.Broker) {
		t.Helper()
		c, app := weirtest.NewCluster(t, 3), name+"-alerts"
		c.Run("h1", "deploy", filepath.Join(example(t, name, broker.Addr(), "shards: 3\n"), "app.yaml"))
		broker.Publish("readings", readings(0, 3000)...)
		before := c.Await("h1", app, "some output", func(a status.App) bool { return a.Written > 0 })
		c.Hosts["h3"].Kill()
		broker.Publish("readings", readings(3000, 6000)...)
		after := c.Await("h1", app, "the shard to move", func(a status.App) bool { return !slices.Contains(a.Ingress, "h3") })
		awaitAlerts(t, broker, 6000)
		if !slices.Equal(slices.Sorted(slices.Values(before.Ingress)), []string{"h1", "h2", "h3"}) || len(after.Ingress) != 3 {
			t.Errorf("the shards went from %v to %v", before.Ingress, after.Ingress)
		}
	})
}
