//go:build unix

package connectortest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/weir/weir/host/brokertest"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

// perRound is the records that are sent before each interruption.
const perRound = 50

// sourceKind is a row of the table. Every kind of sink is a branch of its application.
type sourceKind struct {
	name string
	// spec has the addresses of Kafka, NATS and mosquitto as its arguments.
	spec string
	// ready is logged once the source takes records. Without it, they can be sent at any time.
	ready string
	send  func(e *edges, from, to int)
	// finite ends by itself, forgets cannot give a record twice, and doubles may after a kill.
	finite, forgets, doubles bool
}

func appendInput(e *edges, from, to int) { e.append("in.jsonl", lines(from, to)) }

var sourceKinds = []sourceKind{
	{name: "file", spec: "{file: in.jsonl}", send: appendInput, finite: true},
	{name: "follow", spec: "{file: in.jsonl, follow: true}", send: appendInput},
	{name: "pipe", spec: "{file: '-', host: h1}", ready: "^", forgets: true, send: func(e *edges, from, to int) {
		_, err := io.WriteString(e.process().Stdin, lines(from, to))
		weirtest.Check(e.T, err)
	}},
	{name: "kafka", spec: "{kafka: {brokers: '%[1]s', topic: readings}}", send: func(e *edges, from, to int) {
		e.brokers[0].Publish("readings", readings(from, to)...)
	}},
	{name: "jetstream", spec: "{jetstream: {url: 'nats://%[2]s', stream: readings}}", send: func(e *edges, from, to int) {
		e.brokers[1].Publish("readings", readings(from, to)...)
	}},
	{name: "mqtt", spec: "{mqtt: {url: 'mqtt://%[3]s', topic: readings}}", ready: "subscribed", doubles: true, send: func(e *edges, from, to int) {
		e.brokers[2].Publish("readings", readings(from, to)...)
	}},
	{name: "http", spec: "{http: '127.0.0.1:0'}", ready: listening, send: func(e *edges, from, to int) {
		weirtest.Eventually(e.T, "an answer", func() bool {
			all := regexp.MustCompile(listening).FindAllStringSubmatch(e.process().Stderr(), -1)
			return post(all[len(all)-1][1], lines(from, to))
		})
	}},
}

const everySink = `
stages:
  - split:
      - sink: {file: out.jsonl}
      - sink: {file: out.csv}
      - sink: {folder: parts, by: CO}
      - sink: {file: appended.jsonl, append: true}
      - sink: {file: "-"}
      - sink: {kafka: {brokers: '%[1]s', topic: alerts}}
      - sink: {jetstream: {url: 'nats://%[2]s', subject: alerts}}
      - sink: {mqtt: {url: 'mqtt://%[3]s', topic: alerts}}
      - sink: {http: '%[4]s'}
      - stages: [{service: aggregate, config: {values: {n: count()}}}]
        sink: {file: count.jsonl}
`

// No way of ending an application, and starting it again, loses a record that it had accepted.
func TestEverySourceWithEverySinkThroughEveryInterruption(t *testing.T) {
	t.Parallel()
	for _, kind := range sourceKinds {
		for mode, interruptions := range map[string][]string{
			"run":  {"stop", "kill", "stop", "stop"},
			"host": {"shut down", "kill", "remove", "restart", "remove"},
		} {
			t.Run(kind.name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				e := newEdges(t, kind, mode == "host")
				for _, interruption := range interruptions {
					e.round(interruption)
				}
			})
		}
	}
}

// edges is one application, and all that is outside it.
type edges struct {
	*testing.T
	sourceKind
	dir     string
	brokers [3]brokertest.Broker
	hook    webhook
	// cluster is nil under weir run.
	cluster   *weirtest.Cluster
	processes []*weirtest.Process
	// sent counts the records so far, and since those that came before the files were last replaced.
	sent, since int
	// gap says that a kill took the state behind some of the records of a pipe.
	gap bool
}

func newEdges(t *testing.T, kind sourceKind, hosted bool) *edges {
	e := &edges{T: t, sourceKind: kind, dir: t.TempDir()}
	e.brokers = [3]brokertest.Broker{brokertest.NewKafka(t, 2, topics...), brokertest.NewNATS(t, topics...), brokertest.NewMosquitto(t, "alerts")}
	server := httptest.NewServer(&e.hook)
	t.Cleanup(server.Close)
	if hosted {
		e.cluster = weirtest.NewCluster(t, 1)
		e.dir = e.cluster.Dir
		e.processes = append(e.processes, e.cluster.Hosts["h1"])
	}
	e.append("app.yaml", fmt.Sprintf("name: app\nsource: "+kind.spec+everySink, e.brokers[0].Addr(), e.brokers[1].Addr(), e.brokers[2].Addr(), server.URL))
	return e
}

func (e *edges) process() *weirtest.Process { return e.processes[len(e.processes)-1] }

func (e *edges) append(name, text string) {
	file, err := os.OpenFile(filepath.Join(e.dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	weirtest.Check(e.T, err)
	_, err = file.WriteString(text)
	weirtest.Check(e.T, cmp.Or(err, file.Close()))
}

// round starts the application, gives it more records, and interrupts it.
func (e *edges) round(interruption string) {
	// While a sink refuses them, no checkpoint can cover the records.
	e.hook.refuse(interruption == "kill" && !e.forgets)
	from := e.sent
	e.sent += perRound
	if e.ready == "" {
		e.send(e, from, e.sent)
	}
	e.start(from)
	if e.ready != "" {
		e.process().Await(e.ready)
		e.send(e, from, e.sent)
	}
	if interruption == "kill" && !e.forgets {
		weirtest.Eventually(e.T, "the webhook to refuse records", e.hook.hasRefused)
	} else {
		e.awaitDelivery()
	}
	e.interrupt(interruption)
}

func (e *edges) start(from int) {
	if e.cluster == nil {
		e.processes = append(e.processes, start(e.T, e.dir))
		e.replaced(from)
		return
	}
	if e.process().Exited() {
		e.cluster.StartHost("h1")
		e.processes = append(e.processes, e.cluster.Hosts["h1"])
	}
	if strings.Contains(e.cluster.Run("h1", "deploy", "app.yaml"), "started") {
		e.replaced(from)
	}
}

// replaced notes a start from nothing, after which the files of a pipe lack what came before.
func (e *edges) replaced(from int) {
	if e.forgets {
		e.since = from
		e.gap = false
	}
}

func (e *edges) interrupt(how string) {
	switch how {
	case "kill":
		e.process().Kill()
		e.gap = e.forgets
	case "stop", "shut down":
		if !e.finite || e.cluster != nil {
			e.process().Signal(syscall.SIGTERM)
		}
		if status := e.process().Wait(); status != 0 {
			e.Fatalf("the exit status is %d", status)
		}
		if how == "stop" {
			e.checkFiles()
		}
	case "remove":
		e.remove()
		e.checkFiles()
	case "restart":
		e.cluster.Run("h1", "deploy", "app.yaml", "--restart")
		if e.ready != "" { // What came before is now only in the file that was kept.
			kept, _ := filepath.Glob(filepath.Join(e.dir, "out.jsonl.old-*"))
			if len(kept) != 1 || !covers(numbers(weirtest.Contents(kept[0])), e.since, e.sent) {
				e.Fatalf("the output is not kept in %v", kept)
			}
			e.since = e.sent
		}
	}
}

func (e *edges) remove() {
	app := e.cluster.Await("h1", "app", "the counts", func(a status.App) bool { return a.Held == 0 && (!e.finite || a.State == status.Done) })
	if app.Shed+app.Rejected+app.Missed+app.Lost > 0 || app.Sinks[0].Written != app.Read {
		e.Errorf("the counts do not add up: %+v", app)
	}
	removed := e.cluster.Try("h1", "remove", "app")
	if onBroker := strings.Contains(e.spec, "%"); removed.Status != 0 || onBroker != strings.Contains(removed.Stderr, "app: ") {
		e.Errorf("weir remove: %+v", removed)
	}
}

// awaitDelivery waits for every record so far in each sink that keeps what it is given.
func (e *edges) awaitDelivery() {
	for _, broker := range e.brokers {
		broker.Await("alerts", func(messages []string) bool { return covers(numbers(strings.Join(messages, "\n")), 0, e.sent) })
	}
	weirtest.Eventually(e.T, "every record in stdout, the webhook and the appended file", func() bool {
		stdout := ""
		for _, process := range e.processes {
			stdout += process.Stdout()
		}
		return covers(numbers(stdout), 0, e.sent) && covers(numbers(e.hook.bodies()), 0, e.sent) && covers(numbers(e.read("appended.jsonl")), 0, e.sent)
	})
}

func (e *edges) read(name string) string { return weirtest.Contents(filepath.Join(e.dir, name)) }

// checkFiles comes after the application has ended.
func (e *edges) checkFiles() {
	want := e.sent - e.since
	parts, _ := filepath.Glob(filepath.Join(e.dir, "parts", "CO=*", "*"))
	folder := ""
	for _, part := range parts {
		folder += weirtest.Contents(part)
	}
	for name, text := range map[string]string{"out.jsonl": e.read("out.jsonl"), "out.csv": e.read("out.csv"), "the folder": folder} {
		if got := numbers(text); !covers(got, e.since, e.sent) || len(got) != want && !e.doubles {
			e.Fatalf("%s does not hold the records from %d to %d, each once: %v", name, e.since, e.sent, got)
		}
	}
	if headers := strings.Count(e.read("out.csv"), "n,station,CO\n"); headers != 1 {
		e.Errorf("out.csv has %d headers", headers)
	}
	counted := 0
	for _, n := range numbers(e.read("count.jsonl")) {
		counted += n
	}
	if written := len(numbers(e.read("out.jsonl"))); counted != written && !e.gap {
		e.Errorf("%d records were counted, and %d written", counted, written)
	}
	if _, err := os.Stat(filepath.Join(e.dir, "weir-state")); err == nil && e.name != "mqtt" {
		e.Error("a run that ended well has left its folder")
	}
}

var number = regexp.MustCompile(`(?m)(?:"n":|^)(\d+)`)

// numbers returns the field n of each record, in JSON or CSV.
func numbers(text string) (all []int) {
	for _, match := range number.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(match[1])
		all = append(all, n)
	}
	return all
}

func covers(all []int, from, to int) bool {
	seen := map[int]bool{}
	for _, n := range all {
		if n >= from && n < to {
			seen[n] = true
		}
	}
	return len(seen) == to-from
}

// webhook keeps what it is sent, unless it is told to refuse.
type webhook struct {
	mu                sync.Mutex
	taken             strings.Builder
	refusing, refused bool
}

func (w *webhook) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refusing || err != nil {
		w.refused = true
		response.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	w.taken.Write(body)
}

func (w *webhook) refuse(refusing bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refusing = refusing
	w.refused = false
}

func (w *webhook) hasRefused() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.refused
}

func (w *webhook) bodies() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.taken.String()
}
