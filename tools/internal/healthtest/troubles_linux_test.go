package healthtest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/host/brokertest"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

// trouble is an application, the health that it must come to, and words of the cause.
type trouble struct {
	name, spec string
	health     status.Health
	cause      []string
	// mend is nil if the application needs nothing of its own to be well again.
	mend func()
}

const (
	steady   = "source: {file: in.jsonl, pace: 20, repeat: forever}"
	nowhere  = "sink: {file: /dev/null}"
	mayShed  = "shed: {latency: 300ms}"
	longName = "a-filter-that-passes-nothing-and-has-a-name-as-long-as-can-be"
	// private stands for a record that a webhook quotes, and markup for one that would like to be part of the page.
	private = "what-the-record-said"
	markup  = `<img src="icon.svg" onload="document.title='ran'">`
)

func spec(parts ...string) string { return strings.Join(parts, "\n") }

func causes(words ...string) []string { return words }

// webhook answers as ill does, until the lab is mended.
func (l *lab) webhook(ill func(http.ResponseWriter)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if l.ill.Err() == nil {
			ill(w)
		}
	}))
	l.t.Cleanup(server.Close)
	return server.URL
}

// closedPort returns an address that refuses connections, and a function that starts a webhook there.
// Its socket is bound all along, so that no other program can take the port.
func (l *lab) closedPort() (addr string, open func()) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	weirtest.Check(l.t, err)
	file := os.NewFile(uintptr(socket), "webhook")
	l.t.Cleanup(func() { _ = file.Close() })
	weirtest.Check(l.t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	weirtest.Check(l.t, err)
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port), func() {
		weirtest.Check(l.t, syscall.Listen(socket, 16))
		listener, err := net.FileListener(file)
		weirtest.Check(l.t, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}}
		server.Start()
		l.t.Cleanup(server.Close)
	}
}

// refusingKafka answers all but writes, until the lab is mended.
func (l *lab) refusingKafka() string {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "out"))
	weirtest.Check(l.t, err)
	l.t.Cleanup(cluster.Close)
	cluster.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		select {
		case <-l.ill.Done():
			return nil, nil, false
		default:
		}
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		for _, topic := range request.(*kmsg.ProduceRequest).Topics {
			refusal := []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.NotEnoughReplicas.Code, BaseOffset: -1}}
			refusal[0].CurrentLeader.Default()
			response.Topics = append(response.Topics, kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: refusal})
		}
		return response, nil, true
	})
	return cluster.ListenAddrs()[0]
}

func (l *lab) sinkTroubles() []trouble {
	closed, open := l.closedPort()
	failing := l.webhook(func(w http.ResponseWriter) { http.Error(w, private, http.StatusInternalServerError) })
	mute := l.webhook(func(http.ResponseWriter) { <-l.ill.Done() })
	slow := l.webhook(func(http.ResponseWriter) { time.Sleep(time.Second) })
	fifo := filepath.Join(l.Dir, "fifo")
	weirtest.Check(l.t, syscall.Mkfifo(fifo, 0o600))
	to := func(url string) string { return fmt.Sprintf("sink: {http: %q}", url) }
	troubles := []trouble{
		{"refused", spec(steady, to("http://"+closed)), status.Stalled, causes(closed, "connection refused"), open},
		{"refused-may-shed", spec(steady, to("http://"+closed), mayShed), status.Stalled, causes(closed, "connection refused"), nil},
		{"answers-500", spec(steady, to(failing)), status.Stalled, causes("sink webhook", "500"), nil},
		{"hangs", spec(steady, to(mute)), status.Stalled, causes("sink webhook", "does not answer"), nil},
		{"slow-webhook", spec(steady, fmt.Sprintf("sink: {http: {url: %q, batch: 1}}", slow)), status.Behind, causes("sink webhook", "is slow"), nil},
		{"kafka-refuses", spec(steady, fmt.Sprintf("sink: {kafka: {brokers: %q, topic: out}}", l.refusingKafka())),
			status.Stalled, causes("sink kafka", "NOT_ENOUGH_REPLICAS"), nil},
		{"fifo", spec(steady, "sink: {file: fifo}"), status.Stalled, causes("fifo", "nothing reads"), func() {
			reader, err := os.Open(fifo)
			weirtest.Check(l.t, err)
			l.t.Cleanup(func() { _ = reader.Close() })
			go func() { _, _ = io.Copy(io.Discard, reader) }()
		}},
	}
	if l.filler == "" {
		l.t.Log("this machine allows no mount namespace, so no disk is filled")
		return troubles
	}
	return append(troubles, trouble{"full-disk", spec(steady, "sink: {file: small/out.jsonl, host: h2}"), status.Stalled,
		causes("out.jsonl on h2", "the disk is full"), func() { weirtest.Check(l.t, os.Remove(l.filler)) }})
}

// sourceTrouble has a broker that is stopped once its shards read.
func (l *lab) sourceTrouble() (_ trouble, stop func()) {
	broker := brokertest.NewKafka(l.t, 2, "in")
	broker.Publish("in", `{"n":1}`, `{"n":2}`)
	source := fmt.Sprintf("source: {kafka: {brokers: %q, topic: in, start: earliest}}\nshards: 2", broker.Addr())
	sink := fmt.Sprintf("sink: {http: %q}", l.webhook(func(http.ResponseWriter) {}))
	return trouble{"sharded-source", spec(source, sink), status.Stalled, causes("source kafka " + broker.Addr()), broker.Start}, broker.Stop
}

// whileIll adds to a file now and then, since rejections are forgotten after a minute, and the machine may be slow.
func (l *lab) whileIll(name, text string) {
	file, err := os.OpenFile(filepath.Join(l.Dir, name), os.O_WRONLY|os.O_APPEND, 0)
	weirtest.Check(l.t, err)
	go func() {
		defer file.Close()
		for {
			select {
			case <-l.ill.Done():
				return
			case <-time.After(30 * time.Second):
				_, _ = file.WriteString(text)
			}
		}
	}()
}

func (l *lab) recordTroubles() []trouble {
	at := func(second int) string { return fmt.Sprintf(`{"ts":%d,"k":"a"}`+"\n", 1_700_000_040+second) }
	unreadable := markup + strings.Repeat("x", 2000) + "\ncaf\xe9\n"
	l.Append("bad.jsonl", `{"n":1}`+"\n"+strings.Repeat("{,}\n", 9072)+unreadable)
	l.Append("late.jsonl", strings.Repeat(at(3600), 2)+strings.Repeat(at(0), 9073))
	l.whileIll("bad.jsonl", unreadable)
	l.whileIll("late.jsonl", at(0))
	l.Append("busy.jsonl", at(0)+at(1)+at(70)+at(71))
	l.Append("quiet.jsonl", at(0)+at(1))
	const windows = "stages: [{service: aggregate, config: {window: 1m, time: ts, by: k, idle: 1h, values: {n: count()}}}]"
	follow := func(file string) string { return "{file: " + file + ", follow: true, format: jsonl}" }
	return []trouble{
		{"rejected", spec("source: "+follow("bad.jsonl"), nowhere), status.Rejecting, causes("bad.jsonl", "set aside"),
			func() { l.Append("bad.jsonl", strings.Repeat(`{"n":1}`+"\n", 100)) }},
		{"late", spec("source: "+follow("late.jsonl"), windows, nowhere), status.Rejecting, causes("stage aggregate", "records late"),
			func() { l.Append("late.jsonl", strings.Repeat(at(3601), 100)) }},
		{"silent-input", spec("source: ["+follow("busy.jsonl")+", "+follow("quiet.jsonl")+"]", windows, nowhere), status.Stalled,
			causes("quiet.jsonl", "silent", "2023-11-14T22:15:0"), func() { l.Append("quiet.jsonl", at(70)+at(71)) }},
	}
}

// spin is mended by a deploy that gives it less to do.
func (l *lab) spin(name, host string, rounds int, health status.Health, cause string, more ...string) trouble {
	with := func(rounds int) string {
		stage := fmt.Sprintf("stages: [{service: spin, config: {rounds: %d}, timeout: 1h, hosts: [%s]}]", rounds, host)
		return spec(append([]string{steady, stage, nowhere}, more...)...)
	}
	return trouble{name, with(rounds), health, causes("stage spin", host, cause), func() { l.deploy(name, with(1)) }}
}

func (l *lab) stageTroubles() []trouble {
	return []trouble{
		l.spin("stuck", "h2", 1_000_000_000, status.Stalled, "stuck in a record"),
		l.spin("hog", "h2", hogRounds, status.Behind, "more CPU"),
	}
}

// hogRounds take about 10 ms, so that twenty records a second need several times what a host lends.
const hogRounds = 70_000

// hostTroubles come with the loss of h3.
func (*lab) hostTroubles() []trouble {
	const count = "stages: [{service: aggregate, config: {window: 1s, values: {n: count()}}, hosts: [h3]}]"
	return []trouble{
		{"dead-worker", spec(steady, count, nowhere, mayShed), status.Stalled, causes("stage aggregate"), nil},
		{"dead-ingress", spec("source: {file: in.jsonl, pace: 20, repeat: forever, host: h3}", nowhere, mayShed), status.Unknown, causes("h3"), nil},
		{"finished", spec("source: {file: in.jsonl, host: h3}", nowhere), status.Healthy, nil, nil},
	}
}

func (l *lab) calmApplications() []trouble {
	l.Append("empty.jsonl", "")
	const split = `stages:
- {service: select, config: {add: {twice: n * 2}}}
- split:
  - {stages: [{service: filter, config: {where: n < 3}}], sink: {file: few.jsonl}}
  - {stages: [{service: aggregate, config: {window: 1s, by: n, values: {c: count()}}}], sink: {file: counts.jsonl}}`
	return []trouble{
		{name: "idle", spec: spec("source: {file: empty.jsonl, follow: true}", nowhere), health: status.Healthy},
		{name: longName, spec: spec(steady, "stages: [{service: filter, config: {where: n < 0}}]", nowhere), health: status.Healthy},
		{name: "on-hold", spec: spec(steady, nowhere), health: status.Paused, mend: func() { l.Run("h1", "resume", "on-hold") }},
		{name: "branches", spec: spec(steady, split), health: status.Healthy},
	}
}
