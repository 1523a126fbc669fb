package flow

import (
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/weir/weir/host/internal/absence"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
)

// ledger accounts for delivered batches, each once. Its totals go into checkpoints, and return to them.
type ledger struct {
	*setting
	totals saved.Totals
	steps  []saved.StepTotals
	// reasons has why each step last rejected a record.
	reasons []string
	// fields follows which fields each built-in looks for in vain.
	fields []absence.Fields
}

// restore returns to a checkpoint's totals, for the steps that the application has now.
func (l *ledger) restore(c saved.Checkpoint) {
	l.totals = c.Totals
	l.totals.Latency.Bins = maps.Clone(c.Totals.Latency.Bins)
	l.steps = make([]saved.StepTotals, len(l.app.ids))
	l.reasons = make([]string, len(l.app.ids))
	l.fields = make([]absence.Fields, len(l.app.ids))
	for i, id := range l.app.ids {
		l.steps[i] = c.Steps[id].Totals
		l.steps[i].Hosts = map[string]int64{}
		maps.Copy(l.steps[i].Hosts, c.Steps[id].Totals.Hosts)
	}
}

// save copies the totals into a checkpoint.
func (l *ledger) save(c *saved.Checkpoint) {
	c.Totals = l.totals
	c.Totals.Latency.Bins = maps.Clone(l.totals.Latency.Bins)
	c.Steps = make(map[string]saved.Step, len(l.steps))
	for i, totals := range l.steps {
		totals.Hosts = maps.Clone(totals.Hosts)
		c.Steps[l.app.ids[i]] = saved.Step{Totals: totals}
	}
}

// proven reports whether a step has succeeded on some record.
func (l *ledger) proven(step int) bool { return int64(l.steps[step].In) > l.steps[step].Rejected }

// count adds a delivered batch to the totals. It returns an error if the flow does nothing but set records aside, in rejectedFile.
func (l *ledger) count(now time.Time, b *flight, trail []message.Visit, rejectedFile string) error {
	t := &l.totals
	t.Add(b.counts)
	for _, s := range b.spans {
		t.Rejected += int64(len(s.rejected))
		t.Unreadable += int64(len(s.rejected))
		if s.count > 0 {
			(*profiler.Histogram)(&t.Latency).Add(now.Sub(s.arrived), s.count)
		}
	}
	for _, visit := range trail {
		if visit.Shed > 0 {
			t.ShedAtSplits += int64(visit.Shed)
		} else {
			l.countVisit(visit)
			l.logVisit(visit, b.endsInput())
		}
	}
	if b.endsInput() && !l.Feed.Lasting && t.Read > 0 && t.Read == t.Unreadable {
		return fmt.Errorf("nothing in the input could be read; its %d records are in %s", t.Read, rejectedFile)
	}
	for i := range l.steps {
		step := &l.steps[i]
		tried := step.In >= trialRecords || b.endsInput() && (step.Faults > 0 || step.In >= fewRecords)
		if tried && !l.proven(i) {
			return fmt.Errorf("%s failed on all of its %d records, which are in %s; the last reason: %s",
				l.app.Describe(i), step.Rejected, rejectedFile, l.reasons[i])
		}
	}
	return nil
}

func (l *ledger) countVisit(visit message.Visit) {
	total, step := &l.steps[visit.Step], &l.app.Steps[visit.Step]
	(*profiler.Sums)(&total.Work).Add(1, profiler.Of(visit))
	if visit.In > 0 {
		total.Hosts[visit.Host] += int64(visit.In)
	}
	for _, r := range visit.Rejected {
		l.totals.Rejected++
		total.Rejected++
		l.reasons[visit.Step] = r.Reason
		if r.Fault {
			total.Faults++
		}
	}
	if step.Sink != nil {
		l.totals.Written += int64(visit.Out)
	}
	total.Late += int64(visit.Late)
	if visit.Late > 0 {
		l.warnOnce(fmt.Sprint("late ", step.Line),
			"%s: records came after their window had closed, and are counted as late", l.app.Describe(visit.Step))
	}
}

func (l *ledger) logVisit(visit message.Visit, last bool) {
	step, fields := &l.app.Steps[visit.Step], &l.fields[visit.Step]
	for _, line := range visit.Logs {
		if !step.Builtin || !fields.Note(line.Level, line.Text) && !IsNote(line) {
			l.emit(Log{Level: line.Level, Service: step.Service, Text: line.Text})
		}
	}
	for _, warning := range fields.EndBatch(visit.In, last) {
		l.emit(Log{Level: slog.LevelWarn, Service: step.Service, Text: warning})
	}
}
