//go:build unix

package connectortest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host/brokertest"
	"github.com/weir/weir/tools/internal/weirtest"
)

var address = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// example copies one to a folder of its own, with its every address replaced by the test's.
func example(t *testing.T, name, addr, extra string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for from, to := range map[string]string{name + ".yaml": "app.yaml", "readings.csv": "readings.csv"} {
		text, err := os.ReadFile(filepath.Join(weirtest.Root(t), "examples", "connectors", from))
		weirtest.Check(t, err)
		if to == "app.yaml" {
			if !address.Match(text) {
				t.Fatalf("%s has no address to replace", from)
			}
			text = append(address.ReplaceAllLiteral(text, []byte(addr)), extra...)
		}
		weirtest.Check(t, os.WriteFile(filepath.Join(dir, to), text, 0o600))
	}
	return dir
}

func start(t *testing.T, dir string, flags ...string) *weirtest.Process {
	t.Helper()
	return weirtest.Start(t, dir, append([]string{"run", "app.yaml"}, flags...)...)
}

func interrupt(t *testing.T, run *weirtest.Process) {
	t.Helper()
	run.Signal(os.Interrupt)
	if status := run.Wait(); status != 0 {
		t.Errorf("after Ctrl-C the status is %d", status)
	}
}

// readings returns numbered readings, of which those with an odd number are high.
func readings(from, to int) (messages []string) {
	for n := from; n < to; n++ {
		messages = append(messages, fmt.Sprintf(`{"n":%d,"station":"s%d","CO":%d}`, n, n%7, 500+n%2*1000))
	}
	return messages
}

// awaitAlerts waits for the high readings below a number, and returns how many messages that took.
func awaitAlerts(t *testing.T, broker brokertest.Broker, below int) int {
	t.Helper()
	seen, checked := map[int]bool{}, 0
	return len(broker.Await("alerts", func(messages []string) bool {
		for ; checked < len(messages); checked++ {
			var alert struct{ N int }
			if err := json.Unmarshal([]byte(messages[checked]), &alert); err != nil || alert.N%2 == 0 {
				t.Fatalf("%s is not an alert", messages[checked])
			} else if alert.N < below {
				seen[alert.N] = true
			}
		}
		return len(seen) == below/2
	}))
}

var topics = []string{"readings", "alerts"}

func eachLog(t *testing.T, test func(t *testing.T, name string, broker brokertest.Broker)) {
	t.Helper()
	t.Run("kafka", func(t *testing.T) { test(t, "kafka", brokertest.NewKafka(t, 3, topics...)) })
	t.Run("jetstream", func(t *testing.T) { test(t, "jetstream", brokertest.NewNATS(t, topics...)) })
}

func TestASecondRunGoesOnWhereTheFirstStopped(t *testing.T) {
	t.Parallel()
	eachLog(t, func(t *testing.T, name string, broker brokertest.Broker) {
		t.Helper()
		dir := example(t, name, broker.Addr(), "")
		for _, end := range []int{200, 400} {
			broker.Publish("readings", readings(end-200, end)...)
			run := start(t, dir)
			if got := awaitAlerts(t, broker, end); got != end/2 {
				t.Errorf("%d alerts for %d readings", got, end)
			}
			interrupt(t, run)
		}
	})
}

func TestShardsLoseNothingToAKillAndABrokerRestart(t *testing.T) {
	t.Parallel()
	eachLog(t, func(t *testing.T, name string, broker brokertest.Broker) {
		t.Helper()
		dir := example(t, name, broker.Addr(), "shards: 2\n")
		run := start(t, dir, "--hosts", "2")
		broker.Publish("readings", readings(0, 4000)...)
		awaitAlerts(t, broker, 2)
		run.Kill()

		run = start(t, dir, "--hosts", "2")
		broker.Publish("readings", readings(4000, 8000)...)
		run.Await("reading")
		broker.Stop()
		run.Await("unavailable")
		broker.Start()
		broker.Publish("readings", readings(8000, 9000)...)
		awaitAlerts(t, broker, 9000)
		interrupt(t, run)
	})
}

func TestMQTT(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewMosquitto(t, "alerts")
	run := start(t, example(t, "mqtt", broker.Addr(), ""))
	run.Await("subscribed")
	broker.Publish("readings/north", readings(0, 500)...)
	broker.Stop()
	broker.Start()
	broker.Publish("readings/south", readings(500, 1000)...)
	awaitAlerts(t, broker, 1000)
	interrupt(t, run)
	if first := broker.Await("alerts", func([]string) bool { return true })[0]; !strings.HasPrefix(first, `{"topic":"readings/north","n":1,`) {
		t.Errorf("the first alert is %s", first)
	}
}

func TestAnMQTTSourceKeepsItsQueueWhenItsTopicsChange(t *testing.T) {
	t.Parallel()
	broker, dir := brokertest.NewMosquitto(t), t.TempDir()
	for round, topics := range []string{"a", "[a, b]", "[a, c]", "a"} {
		write(t, dir, "app.yaml", fmt.Sprintf("name: app\nsource: {mqtt: {url: 'mqtt://%s', topic: %s}}\nsink: {file: out.jsonl}\n", broker.Addr(), topics))
		run := start(t, dir)
		run.Await("subscribed")
		weirtest.Eventually(t, "the queue", func() bool { return covers(numbers(weirtest.Contents(filepath.Join(dir, "out.jsonl"))), 0, 10*round) })
		interrupt(t, run)
		broker.Publish("a", readings(10*round, 10*round+10)...)
	}
	wantFile(t, dir, "out.jsonl", lines(0, 30))
}

const listening = `listening for records.*http://(127\.0\.0\.1:[1-9]\d*)`

func TestTheWebhookFeedsTheListener(t *testing.T) {
	t.Parallel()
	listener := start(t, example(t, "http", "127.0.0.1:0", ""))
	addr := listener.Await(listening)[1]
	if result := weirtest.Run(t, example(t, "webhook", addr, ""), "run", "app.yaml"); result.Status != 0 {
		t.Fatalf("%+v", result)
	}
	interrupt(t, listener)
	want := []string{`{"station":"harbour","CO":1300}`, `{"station":"north","CO":1100}`}
	if got := strings.Fields(listener.Stdout()); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
