package flow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/health"
	"github.com/weir/weir/host/status"
)

// fewWaiting records at a broker may be ones that will never be read, such as a transaction's markers.
const fewWaiting = 100

// reportHealth adds to a report what the flow has lately done, and the verdict on that.
func (f *Flow) reportHealth(now time.Time, app *status.App) {
	v := &f.vitals
	for _, source := range f.app.Sources {
		app.Input.From = append(app.Input.From, source.Label)
	}
	facts := health.Facts{Failure: app.Error, Done: app.State == status.Done, Paused: app.Paused}
	if app.State == status.Running {
		f.reportRecent(now, app, &facts)
	}
	verdict := health.Judge(facts)
	app.Health = verdict.Health
	app.Cause = verdict.Cause
	app.Waiting = verdict.Waiting
	if activities := f.activities(app); verdict.Bottleneck >= 0 && verdict.Bottleneck < len(activities) {
		activities[verdict.Bottleneck].Bottleneck = true
	}
	if app.Health == status.Stalled {
		app.Lag = max(app.Lag, facts.Undelivered.Seconds())
		app.Shedding = facts.Shedding
	}
	if last := v.since(v.second(v.deliveredAt) - rateSeconds); last.delivered > 0 {
		app.Recent.Latency = last.latency / float64(last.delivered)
	}
}

// activities returns those in a report, in the order of a tally's parts.
func (f *Flow) activities(app *status.App) []*status.Activity {
	all := []*status.Activity{&app.Input.Activity}
	stages, sinks := app.Stages, app.Sinks
	for _, step := range f.app.Steps[:len(stages)+len(sinks)] {
		if step.Sink != nil {
			all = append(all, &sinks[0].Activity)
			sinks = sinks[1:]
		} else {
			all = append(all, &stages[0].Activity)
			stages = stages[1:]
		}
	}
	return all
}

func (f *Flow) reportRecent(now time.Time, app *status.App, facts *health.Facts) {
	v := &f.vitals
	first := max(0, v.second(now)-rateSeconds)
	recent := v.since(first)
	span := max(now.Sub(v.began)-time.Duration(first)*time.Second, rateSpan).Seconds()
	for i, activity := range f.activities(app) {
		*activity = status.Activity{Rate: float64(recent.parts[i].in) / span, Load: recent.parts[i].cpu.Seconds() / span}
	}
	app.Rate = float64(recent.arrived.Read) / span
	app.Input.Rate = app.Rate
	app.Recent.Delivered = float64(recent.delivered) / span
	app.Recent.Shed = min(1, float64(recent.arrived.Shed)/float64(max(1, recent.arrived.Read)))
	facts.Lag, app.Backlog = f.lag(now, app.Recent.Delivered)
	app.Lag = facts.Lag.Seconds()

	facts.Lacks = f.lacks(now, app.Waiting)
	facts.Outages = f.outages(now)
	facts.Parts = f.parts(now, app, recent)
	facts.Records = facts.Parts[0].In
	if !v.heldSince.IsZero() {
		facts.Undelivered = now.Sub(v.heldSince)
	}
	facts.Usual = v.usual()
	facts.Fastest = f.window.fastest
	facts.HeldBack = recent.heldBack.Seconds() / max(span, rateSeconds)
	facts.Missing = recent.arrived.Missed > 0
	if f.shedder != nil {
		facts.Target = f.shedder.target()
	}
	facts.Shedding = app.Shedding && recent.arrived.Shed > 0 || recent.shedAtSplits > 0
	facts.Protected = app.SheddingProtected
	facts.Rationed = f.allotment.rationed
}

func (f *Flow) lacks(now time.Time, waiting string) health.Lasting {
	v := &f.vitals
	switch starting := now.Sub(v.began); {
	case v.lacks.text != "":
		return health.Lasting{Text: waiting, For: now.Sub(latest(v.lacks.since, v.deliveredAt))}
	case f.phase == opening && !f.intake.started && !v.began.IsZero() && starting > health.StallAfter:
		return health.Lasting{Text: "a quorum of hosts to confirm its start on " + f.Self + ", or its sources to open", For: starting}
	}
	// A sink that holds up a stop may say why.
	if slices.ContainsFunc(f.app.sinks, func(sink int) bool { return f.busyAt(now, sink).fault != "" }) {
		return health.Lasting{}
	}
	return health.Lasting{Text: waiting}
}

func (f *Flow) outages(now time.Time) (outages []health.Lasting) {
	for i, source := range f.app.Sources {
		if outage := f.vitals.outages[i]; outage.text != "" && !f.intake.stopped {
			text := fmt.Sprintf("source %s on %s: %s", source.Label, f.Self, outage.text)
			outages = append(outages, health.Lasting{Text: text, For: now.Sub(outage.since)})
		}
	}
	return outages
}

// lag returns how long live input waits, and the records known to wait at the sources. So many a second are delivered.
func (f *Flow) lag(now time.Time, rate float64) (lag time.Duration, waiting int64) {
	for _, b := range f.window.flights {
		if i := slices.IndexFunc(b.spans, func(s span) bool { return s.count > 0 && f.arrivesUnasked(s.input) }); i >= 0 {
			lag = now.Sub(b.spans[i].arrived)
			break
		}
	}
	for i, in := range f.intake.inputs {
		if in.count > 0 && f.arrivesUnasked(i) && !f.withholds() {
			lag = max(lag, now.Sub(in.pieces[0].arrived))
		}
		b := f.vitals.backlogs[i]
		if in.state == ended || b.records < fewWaiting {
			continue
		}
		waiting += b.records
		// A broker does not say since when they wait, so this is how long they will.
		if !in.Paced && rate > 0 && now.Sub(b.since) > newsLasts {
			lag = max(lag, time.Duration(min(float64(b.records)/rate, 1e9)*float64(time.Second)))
		}
	}
	return lag, waiting
}

// busyAt returns what a step is known to be long at, or nothing.
func (f *Flow) busyAt(now time.Time, step int) busy {
	b := f.vitals.busy[step]
	if flight := f.window.find(b.seq); flight == nil || flight.ackedBy(step) || now.Sub(b.heard) > newsLasts {
		return busy{since: now}
	}
	return b
}

func (f *Flow) parts(now time.Time, app *status.App, recent tally) []health.Part {
	v := &f.vitals
	judged := v.blank()
	if now.Sub(v.deliveredAt) < rejectMemory {
		judged = v.since(min(v.second(now)-rejectSeconds+1, v.second(v.deliveredAt)))
	}
	parts := []health.Part{{Name: "source " + strings.Join(app.Input.From, " and "), Hosts: []string{f.Self}, Pressure: app.Input.Load / min(1, f.Cores)}}
	activities, shares, stages := f.activities(app), shares(f.Routes(), len(f.app.Steps)), app.Stages
	for i, step := range f.app.Steps[:len(activities)-1] {
		b, did := f.busyAt(now, i), recent.parts[1+i]
		part := health.Part{
			Name: f.app.Describe(i), Sink: step.Sink != nil, Busy: now.Sub(b.since), BusyHost: b.host, Fault: b.fault,
			Crawls: now.Sub(b.crawled) < health.StallAfter,
			Write:  did.writing / time.Duration(max(1, did.writes)), Transit: did.transit / time.Duration(max(1, did.writes)),
		}
		share := shares[i]
		if part.Sink {
			part.Owes = len(f.window.flights) > 0 && !f.window.flights[0].ackedBy(i)
		} else {
			share = stages[0].Shares
			f.describeStage(now, i, &stages[0], &part)
			stages = stages[1:]
		}
		part.Hosts = slices.Sorted(maps.Keys(share))
		for _, name := range part.Hosts {
			host, _ := f.host(name)
			cores := cmp.Or(host.CPU, 1)
			if step.Ordered() {
				cores = min(1, cores)
			}
			if step.Sink == nil && now.Sub(v.starved[name]) < newsLasts {
				part.StarvedOn = name
			}
			part.Pressure = max(part.Pressure, share[name]*activities[1+i].Load/cores)
		}
		parts = append(parts, part)
	}
	for i := range parts {
		parts[i].In = judged.parts[i].in
		parts[i].SetAside = max(judged.parts[i].rejected, judged.parts[i].late)
		parts[i].Late = judged.parts[i].late
	}
	return parts
}

// describeStage adds what only stages have, to both its status and its facts.
func (f *Flow) describeStage(now time.Time, step int, stage *status.Stage, part *health.Part) {
	if stage.Keyed != nil {
		part.HotShare = stage.Keyed.HotShare
	}
	w, heldSince := f.awaitedAt(now, step)
	stage.Window = w
	if !heldSince.IsZero() {
		part.Window = &health.Window{Due: w.Due, Input: w.Input, Held: now.Sub(heldSince), Silent: time.Duration(w.Silent * float64(time.Second))}
	}
}

// Counters is a [Flow.Report] whose counts start at 0 with this ingress, and never fall: a return to a checkpoint takes nothing back.
func (f *Flow) Counters(now time.Time) Report {
	r, total := f.Report(now), f.vitals.total()
	app := &r.App
	app.Read = total.arrived.Read
	app.Shed = total.arrived.Shed
	app.Missed = total.arrived.Missed
	app.Lost = total.arrived.Lost
	app.ShedAtSplits = total.shedAtSplits
	app.Rejected = total.rejected
	app.Written = total.written
	r.Latency = profiler.Histogram{}
	r.Latency.Merge(f.vitals.latency)
	stage := 0
	for i, part := range total.parts[1:] {
		if f.app.Steps[i].Sink == nil && stage < len(app.Stages) {
			app.Stages[stage].Rejected = part.rejected
			app.Stages[stage].Late = part.late
			r.Sums[stage] = profiler.Sums{Batches: 1, In: float64(part.in), Out: float64(part.out), CPU: part.cpu.Seconds()}
			stage++
		}
	}
	return r
}
