package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/host/internal/testbroker"
	"github.com/weir/weir/host/internal/testwait"
	"github.com/weir/weir/sdk/abi"
)

// TestMain lets the tests overlap more than there are cores, since most of their time goes in waiting for brokers' timers.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	m.Run()
}

// kind is a broker and how an application names its topic "t". The verbs are its address and further options.
type kind struct {
	name, source, sink string
	start              func(testing.TB, testbroker.Options) testbroker.Broker
}

var (
	kafkaKind = kind{
		"kafka", "kafka: {brokers: %s, topic: t, %s}", "kafka: {brokers: %s, topic: t, %s}",
		func(tb testing.TB, o testbroker.Options) testbroker.Broker {
			tb.Helper()
			return testbroker.NewKafka(tb, o)
		},
	}
	natsKind = kind{
		"jetstream", "jetstream: {url: 'nats://%s', stream: t, %s}", "jetstream: {url: 'nats://%s', subject: t, %s}",
		func(tb testing.TB, o testbroker.Options) testbroker.Broker {
			tb.Helper()
			return testbroker.NewNATS(tb, o)
		},
	}
	mqttKind = kind{
		"mqtt", "mqtt: {url: 'mqtt://%s', topic: t, %s}", "mqtt: {url: 'mqtt://%s', topic: t, %s}",
		func(tb testing.TB, o testbroker.Options) testbroker.Broker {
			tb.Helper()
			return testbroker.NewMosquitto(tb, o)
		},
	}
	allKinds     = []kind{kafkaKind, natsKind, mqttKind}
	shardedKinds = allKinds[:2]
)

// rig is a test with a host's environment and, usually, a broker.
type rig struct {
	testing.TB
	ctx    context.Context
	kind   kind
	broker testbroker.Broker
	env    connector.Env
	log    *logBuffer
}

func newRig(tb testing.TB) *rig {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), testwait.Patience)
	r := &rig{TB: tb, ctx: ctx, log: new(logBuffer)}
	r.env = connector.Env{App: "app", Shards: 1, Dir: tb.TempDir(), Log: slog.New(slog.NewTextHandler(r.log, nil))}
	tb.Cleanup(func() {
		if cancel(); tb.Failed() {
			tb.Log(r.log)
		}
	})
	return r
}

func (k kind) rig(tb testing.TB, options testbroker.Options) *rig {
	tb.Helper()
	options.Topics = []string{"t"}
	broker := k.start(tb, options)
	r := newRig(tb)
	r.kind, r.broker = k, broker
	return r
}

func each(t *testing.T, kinds []kind, options testbroker.Options, test func(*rig)) {
	t.Helper()
	t.Parallel()
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			test(k.rig(t, options))
		})
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) wantError(err error, want string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || r.ctx.Err() != nil {
		r.Fatalf("got %v, want an error with %q", err, want)
	}
}

func (r *rig) equal(got, want []string) {
	r.Helper()
	if !slices.Equal(got, want) {
		i := 0
		for i < min(len(got), len(want)) && got[i] == want[i] {
			i++
		}
		r.Fatalf("got %d records, want %d; from index %d got %.80q, want %.80q", len(got), len(want), i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
	}
}

// parse returns an application as a host has it: stored and read back.
func (r *rig) parse(source, sink string) (app spec.App) {
	r.Helper()
	parsed, err := spec.Parse("app.yaml", fmt.Appendf(nil, "name: app\nsource: {%s}\nsink: {%s}", source, sink))
	r.check(err)
	stored, err := json.Marshal(parsed)
	r.check(err)
	r.check(json.Unmarshal(stored, &app))
	return app
}

func (r *rig) openSource(text string, from connector.Mark) *reader {
	r.Helper()
	source, err := r.parse(text, "file: '-'").Sources[0].Open(r.ctx, r.env, from)
	r.check(err)
	r.Cleanup(func() { _ = source.Close() })
	return &reader{Source: source, rig: r}
}

// source opens one on the broker, and waits until it will get what is published.
func (r *rig) source(options string, from connector.Mark) *reader {
	r.Helper()
	ready := "msg=reading"
	if r.kind.name == "mqtt" {
		ready = "msg=subscribed"
	}
	before := r.log.count(ready)
	source := r.openSource(fmt.Sprintf(r.kind.source, r.broker.Addr(), options), from)
	r.awaitLog(ready, before+1)
	return source
}

func (r *rig) openSink(text string) connector.Sink {
	r.Helper()
	sink, err := r.parse("file: '-'", text).Sink.Open(r.ctx, r.env, nil)
	r.check(err)
	r.Cleanup(func() { _ = sink.Close() })
	return sink
}

func (r *rig) sink(options string) connector.Sink {
	r.Helper()
	return r.openSink(fmt.Sprintf(r.kind.sink, r.broker.Addr(), options))
}

func (r *rig) write(sink connector.Sink, records ...string) []connector.Refused {
	r.Helper()
	refused, err := sink.Write(r.ctx, pack(records...))
	r.check(err)
	return refused
}

// deliver returns the first error on the way to the other side.
func (r *rig) deliver(sink connector.Sink, records ...string) error {
	if _, err := sink.Write(r.ctx, pack(records...)); err != nil {
		return err
	}
	return sink.Flush(r.ctx)
}

// published waits for n different messages, and returns each once, in order.
func (r *rig) published(n int) []string {
	r.Helper()
	return distinct(r.broker.Await("t", func(messages []string) bool { return len(distinct(messages)) >= n }))
}

func (r *rig) awaitLog(text string, times int) {
	r.Helper()
	testwait.Until(r, "the log line "+text, func() bool { return r.log.count(text) >= times })
}

// awaitBroker waits out any outage. A slow answer to a Commit is one, and the position is stored when it ends.
func (r *rig) awaitBroker() {
	r.Helper()
	r.awaitLog("available again", r.log.count(`msg="unavailable`))
}

type reader struct {
	connector.Source
	rig      *rig
	mark     connector.Mark
	rejected []connector.Rejected
	lost     int64
	inputs   []provenance.Input
	// metadata has an entry for each record.
	metadata []provenance.Metadata
}

// next reads one chunk.
func (s *reader) next(limit int) (records []string, err error) {
	var chunk connector.Chunk
	if err := s.Read(s.rig.ctx, &chunk, limit); err != nil {
		return nil, err
	}
	for origin, record := range chunk.Records.All() {
		records = append(records, string(record))
		for _, about := range slices.Backward(chunk.Metadata) {
			if about.Origin <= origin {
				s.metadata = append(s.metadata, about)
				break
			}
		}
	}
	if len(records) != chunk.Count || chunk.Count > limit {
		return nil, fmt.Errorf("%d records with a count of %d and a limit of %d", len(records), chunk.Count, limit)
	}
	if chunk.Lost > 0 && chunk.Count > 0 {
		return nil, errors.New("a checkpoint within this chunk would count its loss, and so would a source reopened before it")
	}
	s.mark = chunk.Mark
	s.rejected = append(s.rejected, chunk.Rejected...)
	s.lost += chunk.Lost
	if chunk.Inputs != nil {
		s.inputs = chunk.Inputs
	}
	return records, nil
}

// take reads exactly n records.
func (s *reader) take(n int) (records []string) {
	s.rig.Helper()
	for len(records) < n {
		more, err := s.next(n - len(records))
		if err != nil {
			s.rig.Fatalf("after %d of %d records: %v", len(records), n, err)
		}
		records = append(records, more...)
	}
	return records
}

// until reads up to a record, and returns each different one once.
func (s *reader) until(last string) (records []string) {
	s.rig.Helper()
	for len(records) == 0 || records[len(records)-1] != last {
		records = append(records, s.take(1)...)
	}
	return distinct(records)
}

// skipUntil reads chunks that hold no record until a condition holds.
func (s *reader) skipUntil(holds func() bool) {
	s.rig.Helper()
	for !holds() {
		records, err := s.next(1)
		s.rig.check(err)
		s.rig.equal(records, nil)
	}
}

func (s *reader) wantLost(want int64) {
	s.rig.Helper()
	if s.lost != want {
		s.rig.Fatalf("%d records were counted as lost, want %d", s.lost, want)
	}
}

// finish ends the source as a clean stop does.
func (s *reader) finish() {
	s.rig.Helper()
	s.commit()
	s.rig.awaitBroker()
	s.rig.check(s.Close())
}

func (s *reader) commit() {
	s.rig.Helper()
	s.commitAt(s.mark)
}

// commitAt tries again, as a host does, while the broker is too slow to take the position.
func (s *reader) commitAt(mark connector.Mark) {
	s.rig.Helper()
	var err error
	testwait.Until(s.rig, "the broker to take the position", func() bool {
		err = s.Commit(s.rig.ctx, mark)
		return !errors.Is(err, connector.ErrPostponed)
	})
	s.rig.check(err)
}

func numbered(from, to int) (records []string) {
	for i := from; i < to; i++ {
		records = append(records, fmt.Sprintf(`{"n":"%06d"}`, i))
	}
	return records
}

func pack(records ...string) (packed abi.Records) {
	for i, record := range records {
		packed = packed.Append(uint32(i), []byte(record))
	}
	return packed
}

func distinct(records []string) (once []string) {
	seen := map[string]bool{}
	for _, record := range records {
		if !seen[record] {
			seen[record], once = true, append(once, record)
		}
	}
	return once
}

func sorted(records ...[]string) []string {
	return slices.Sorted(slices.Values(slices.Concat(records...)))
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBuffer) count(text string) int { return strings.Count(l.String(), text) }

// commitInOutage does not wait for the broker. Only a spool can take the position.
func (s *reader) commitInOutage() {
	s.rig.Helper()
	if err := s.Commit(s.rig.ctx, s.mark); !errors.Is(err, connector.ErrPostponed) {
		s.rig.check(err)
	}
}
