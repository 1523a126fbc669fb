package ingress

import (
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/weir/weir/host/internal/absence"
	"github.com/weir/weir/host/internal/applog"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/profiler"
	"github.com/weir/weir/sdk/abi"
)

// ledger accounts for delivered batches, each once.
type ledger struct {
	totals totals
	// steps points into totals, by step.
	steps   []*stepTotals
	rejects rejects
	costs   costs
	// logged counts the warnings on each topic.
	logged map[string]int
	fields []absence.Fields // by step
}

// totals go into checkpoints, and return to them.
type totals struct {
	counts
	Rejected int64 `json:"rejected"`
	// Unreadable is the part of Rejected that the sources set aside.
	Unreadable   int64                  `json:"unreadable,omitempty"`
	Written      int64                  `json:"written"`
	ShedAtSplits int64                  `json:"shed_at_splits"`
	Latency      profiler.Histogram     `json:"latency"`
	Steps        map[string]*stepTotals `json:"steps"`
}

type stepTotals struct {
	profiler.Sums
	Rejected int64            `json:"rejected"`
	Faults   int64            `json:"faults"`
	Late     int64            `json:"late"`
	Hosts    map[string]int64 `json:"hosts"`
	// reason is why the last record was rejected.
	reason string
}

func (s *stepTotals) proven() bool { return int64(s.In) > s.Rejected }

func (t totals) clone() totals {
	t.Latency.Bins = maps.Clone(t.Latency.Bins)
	steps := make(map[string]*stepTotals, len(t.Steps))
	for key, step := range t.Steps {
		copied := *step
		copied.Hosts = maps.Clone(step.Hosts)
		steps[key] = &copied
	}
	t.Steps = steps
	return t
}

// bind keeps the totals of the steps with these keys, and drops the others.
func (l *ledger) bind(keys []string) {
	l.fields = make([]absence.Fields, len(keys))
	old := l.totals.Steps
	l.totals.Steps, l.steps = map[string]*stepTotals{}, nil
	for _, key := range keys {
		step := old[key]
		if step == nil {
			step = &stepTotals{Hosts: map[string]int64{}}
		}
		l.totals.Steps[key], l.steps = step, append(l.steps, step)
	}
}

func (l *ledger) rewind(c checkpoint, keys []string) error {
	l.totals = c.Totals.clone()
	l.bind(keys)
	return l.rejects.rewind(c.Rejects)
}

// warnOnce logs the first warning on a topic.
func (l *ledger) warnOnce(log *applog.Log, topic, format string, args ...any) {
	if l.logged[topic]++; l.logged[topic] == 1 {
		log.Printf(slog.LevelWarn, format, args...)
	}
}

// count adds a delivered batch to the totals.
func (in *Ingress) count(now time.Time, f *flight, trail []message.Visit) {
	t := &in.ledger.totals
	t.add(f.counts)
	for _, s := range f.spans {
		t.Rejected += int64(len(s.rejected))
		t.Unreadable += int64(len(s.rejected))
		if s.count > 0 {
			t.Latency.Add(now.Sub(s.arrived), s.count)
		}
	}
	for _, visit := range trail {
		if visit.Shed > 0 {
			t.ShedAtSplits += int64(visit.Shed)
		} else {
			in.countVisit(visit)
			in.logVisit(visit, f.header.Flags&abi.EndOfInput != 0)
		}
	}
	in.ledger.costs.deliver(now, in.d, f.count(), trail)
	if f.header.Flags&abi.EndOfInput != 0 && !in.Feed.Lasting && t.Read > 0 && t.Read == t.Unreadable {
		in.fail(fmt.Errorf("nothing in the input could be read; its %d records are in %s", t.Read, in.ledger.rejects.path))
	}
	for i, step := range in.ledger.steps {
		ended := f.header.Flags&abi.EndOfInput != 0 && (step.Faults > 0 || step.In >= fewRecords)
		if (ended || step.In >= hopeless) && !step.proven() {
			in.fail(fmt.Errorf("%s failed on all of its %d records, which are in %s; the last reason: %s",
				in.d.Describe(i), step.Rejected, in.ledger.rejects.path, step.reason))
		}
	}
}

func (in *Ingress) countVisit(visit message.Visit) {
	t, total, step := &in.ledger.totals, in.ledger.steps[visit.Step], in.d.Steps[visit.Step]
	total.Add(1, profiler.Of(visit))
	if visit.In > 0 {
		total.Hosts[visit.Host] += int64(visit.In)
	}
	for _, r := range visit.Rejected {
		t.Rejected, total.Rejected, total.reason = t.Rejected+1, total.Rejected+1, r.Reason
		if r.Fault {
			total.Faults++
		}
	}
	if step.Sink != nil {
		t.Written += int64(visit.Out)
		in.saver.changed = in.saver.changed || visit.Out > 0
	}
	if total.Late += int64(visit.Late); visit.Late > 0 {
		in.ledger.warnOnce(in.Log, fmt.Sprint("late ", step.Line),
			"%s: records came after their window had closed, and are counted as late; if times are out of order, "+
				"as when several files cover the same hours, set `lateness` to the longest that a record may lag", in.d.Describe(visit.Step))
	}
}

func (in *Ingress) logVisit(visit message.Visit, last bool) {
	step, fields := in.d.Steps[visit.Step], &in.ledger.fields[visit.Step]
	for _, line := range visit.Logs {
		if !step.Builtin || !fields.Note(line.Level, line.Text) {
			in.Log.Operator(line.Level, step.Service, line.Text)
		}
	}
	for _, warning := range fields.EndBatch(visit.In, last) {
		in.Log.Operator(slog.LevelWarn, step.Service, warning)
	}
}
