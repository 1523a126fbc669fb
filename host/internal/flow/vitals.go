package flow

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
)

const (
	// Rates are those of the last rateSeconds. Rejections are judged over rejectSeconds, of which the last with records stands for rejectMemory.
	rateSeconds, rejectSeconds, rejectMemory = 5, 10, time.Minute
	// newsLasts is how long news that is repeated each second is believed.
	newsLasts = 3 * time.Second
)

// Troubled says what a source is waiting out, or with no Fault that it waits out nothing. Source counts those of the application's file.
type Troubled struct {
	Source int
	Fault  string
}

func (Troubled) event() {}

// vitals watches a flow for its reports, and decides nothing.
type vitals struct {
	// began is the time of the first event or, once reading has begun, of that. watched is that of the last.
	began, watched time.Time
	tallies
	// labels has what a metrics system knows each step by.
	labels  []string
	latency profiler.Histogram
	// arrived is what the tallies have of the intake's counts, and next the first batch that they lack.
	arrived saved.Counts
	next    uint64

	// heldSince is when the flow last delivered or began to hold something, or zero if it holds nothing.
	heldSince time.Time
	// deliveredAt is when records last were, and transits the time that the latest batches with any took.
	deliveredAt time.Time
	transits    [8]time.Duration
	heldBack    bool

	lacks    lasting
	outages  map[int]lasting
	backlogs map[int]backlog
	busy     map[int]busy
	windows  map[int]*awaited
	// starved has when each host last said that the flow gets no CPU.
	starved map[string]time.Time
}

type lasting struct {
	text  string
	since time.Time
}

// become keeps the time through a change of text.
func (l *lasting) become(now time.Time, text string) {
	if l.text == "" {
		l.since = now
	}
	l.text = text
}

// backlog is what a source last knew to be waiting. It has known of some ever since.
type backlog struct {
	records int64
	since   time.Time
}

// busy is a step that is long at a batch.
type busy struct {
	host, fault  string
	seq          uint64
	since, heard time.Time
	// crawled is when a sink last said that it gets on.
	crawled time.Time
}

// adopt keeps the totals of the stages that have the same number and service in a new revision, whatever else has changed.
func (v *vitals) adopt(steps []deployment.Step) {
	if v.outages == nil {
		v.starved = map[string]time.Time{}
		v.outages = map[int]lasting{}
		v.backlogs = map[int]backlog{}
		v.earlier.parts = make([]partTally, 1)
	}
	total, parts, labels := v.total(), make([]partTally, 1+len(steps)), make([]string, len(steps))
	number := 0
	for i, step := range steps {
		if step.Sink != nil {
			continue
		}
		number++
		labels[i] = fmt.Sprint(number, " ", step.Service)
		if was := slices.Index(v.labels, labels[i]); was >= 0 {
			parts[1+i] = total.parts[1+was]
		}
	}
	total.parts = parts
	v.tallies = tallies{earlier: total}
	v.labels = labels
	v.busy = map[int]busy{}
	v.windows = map[int]*awaited{}
}

func (v *vitals) second(now time.Time) int64 { return int64(now.Sub(v.began) / time.Second) }

// hear takes what the sources say.
func (v *vitals) hear(now time.Time, event Event) {
	switch e := event.(type) {
	case Arrived:
		v.read(now, e)
	case Troubled:
		v.troubled(now, e)
	}
}

func (v *vitals) read(now time.Time, e Arrived) {
	v.at(v.second(now)).parts[0].cpu += e.CPU
	if e.Chunk.Backlog == 0 {
		delete(v.backlogs, e.Input)
	} else {
		v.backlogs[e.Input] = backlog{e.Chunk.Backlog, cmp.Or(v.backlogs[e.Input].since, now)}
	}
}

func (v *vitals) troubled(now time.Time, e Troubled) {
	outage := v.outages[e.Source]
	outage.become(now, e.Fault)
	v.outages[e.Source] = outage
}

// stalled takes the news that a step is long at a batch. Of several it keeps the lowest.
func (v *vitals) stalled(now time.Time, host string, n *message.Notice, low uint64) {
	b := v.busy[n.Step]
	if gone := b.seq < low || now.Sub(b.heard) > newsLasts; gone || n.Seq < b.seq {
		b = busy{host: host, seq: n.Seq, since: now}
	}
	if n.Seq == b.seq && host == b.host {
		b.heard = now
		b.fault = n.Text
		if n.Topic == message.Crawling {
			b.crawled = now
		}
		v.busy[n.Step] = b
	}
}

// deliver takes a batch that is settled. One that is replayed has been counted already.
func (v *vitals) deliver(now time.Time, b *flight, trail []message.Visit, steps *app) {
	v.heldSince = time.Time{}
	v.readNotes(now, trail, steps)
	if b.seq < v.next {
		return
	}
	v.next = b.seq + 1
	if len(b.spans) == 0 && !slices.ContainsFunc(trail, func(visit message.Visit) bool { return visit.In+visit.Out > 0 }) {
		return
	}
	t, transit := v.at(v.second(now)), now.Sub(b.sentAt)
	for _, s := range b.spans {
		t.parts[0].in += int64(s.count + len(s.rejected))
		t.parts[0].rejected += int64(len(s.rejected))
		t.rejected += int64(len(s.rejected))
		if s.count+len(s.rejected) > 0 {
			v.deliveredAt = now
		}
		if s.count > 0 {
			t.delivered += int64(s.count)
			t.latency += now.Sub(s.arrived).Seconds() * float64(s.count)
			v.latency.Add(now.Sub(s.arrived), s.count)
		}
	}
	copy(v.transits[1:], v.transits[:])
	v.transits[0] = transit
	for _, visit := range trail {
		t.shedAtSplits += int64(visit.Shed)
		t.rejected += int64(len(visit.Rejected))
		if steps.Steps[visit.Step].Sink != nil {
			t.written += int64(visit.Out)
		}
		part := &t.parts[1+visit.Step]
		part.in += int64(visit.In)
		part.out += int64(visit.Out)
		part.rejected += int64(len(visit.Rejected))
		part.late += int64(visit.Late)
		part.cpu += visit.CPU
		if visit.Write > 0 && visit.In > 0 {
			part.writes++
			part.writing += visit.Write
			part.transit += transit
		}
	}
}

// usual is the least that the latest batches took, so that one stall does not excuse the next.
func (v *vitals) usual() (least time.Duration) {
	for _, transit := range v.transits {
		if transit > 0 && (least == 0 || transit < least) {
			least = transit
		}
	}
	return least
}

// watch follows each step of the flow.
func (f *Flow) watch(now time.Time) {
	v, arrived := &f.vitals, f.intake.arrived
	if v.began.IsZero() || !f.intake.started && f.phase != opening {
		v.began = now
	}
	if f.intake.started && arrived != v.arrived {
		v.at(v.second(now)).arrived.Add(saved.Counts{
			Read: arrived.Read - v.arrived.Read, Shed: arrived.Shed - v.arrived.Shed, Missed: arrived.Missed - v.arrived.Missed, Lost: arrived.Lost - v.arrived.Lost,
		})
	}
	v.arrived = arrived
	if v.heldBack {
		v.at(v.second(now)).heldBack += now.Sub(v.watched)
	}
	v.watched = now
	v.heldBack = false
	for i, in := range f.intake.inputs {
		v.heldBack = v.heldBack || in.state == blocked && f.arrivesUnasked(i) && !in.Paced && !f.onHold()
	}
	if len(f.window.flights) == 0 && (f.intake.count() == 0 || f.withholds()) {
		v.heldSince = time.Time{}
	} else if v.heldSince.IsZero() {
		v.heldSince = now
	}
	v.lacks.become(now, cmp.Or(f.waiting, f.saver.obstacle))
}

// arrivesUnasked reports whether an input can get ahead of the flow.
func (f *Flow) arrivesUnasked(input int) bool {
	return input < len(f.intake.inputs) && (f.intake.inputs[input].Live || f.intake.sources[input].Followed)
}
