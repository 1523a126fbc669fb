package ingress

import (
	"log/slog"
	"time"

	"github.com/weir/weir/planner"
)

const (
	// reroutingGrace is how long a backlog may break the target while the plan says that it can be carried.
	reroutingGrace = 750 * time.Millisecond
	// calmAfter without a drop ends shedding.
	calmAfter = time.Second
	// A sample is drawn from the arrivals of a tenth of the target, within these bounds.
	minSampleSpan, maxSampleSpan = 5 * time.Millisecond, 50 * time.Millisecond
	// Where its hops would take over sampleHopBudget of the CPU, a sample stretches to the
	// target divided by fewestSamples, and its batches grow until each route holds fewestBatches.
	sampleHopBudget, fewestSamples, fewestBatches = 0.01, 6, 3
	// probeEvery targets, a flow whose own target is out of reach drains, to see whether it still is.
	probeEvery = 20
	// longBatch times the usual work may go in a batch of a sample, since it is going to queue anyway.
	longBatch = 4
	// maxHalvings keeps the chance of being kept within a word.
	maxHalvings = 62
)

// shedder decides how many live records are kept. Until a backlog threatens
// the target it does nothing, and the flow runs as a lossless one.
type shedder struct {
	controller *planner.LatencyController
	active     bool
	// overSince is when the backlog first threatened the target, or zero.
	overSince, sampledAt, droppedAt time.Time
	// probeAt is when the idle latency is next measured, or zero while the target is within reach.
	probeAt time.Time
	// ration is the records that a rationed flow may still keep, as of sampledAt.
	ration float64
	// shedBefore is the count of shed records when shedding began.
	shedBefore int64
}

// limited is what the controller needs to know of how a batch was admitted.
type limited struct {
	limit          float64
	dropped, alone bool
}

// sampleSpan is the time whose arrivals make one sample.
func (in *Ingress) sampleSpan() time.Duration {
	target := in.shedder.controller.Target()
	return max(minSampleSpan, min(maxSampleSpan, target/10), min(in.hopInterval(sampleHopBudget), target/fewestSamples))
}

// shed reports whether the flow is shedding. If so it has cut what may be kept.
func (in *Ingress) shed(now time.Time) bool {
	s, q := in.shedder, &in.intake.live
	if !s.active && !in.beginShedding(now) {
		return false
	}
	if q.bytes > intakeBytes && q.count > 1 && q.halvings < maxHalvings {
		in.dropped(now, q.halve())
	}
	if len(q.pieces) > 0 {
		// Waiting from the first arrival, not from the last sample, gathers all of a clump.
		wait := max(s.sampledAt.Sub(now), q.pieces[0].arrived.Sub(now)) + in.sampleSpan()
		if wait > 0 {
			in.alarm.Reset(wait)
		} else if room := in.roomForSample(now); room > 0 {
			in.cutSample(now, room)
		}
	}
	if len(q.pieces) == 0 && now.Sub(s.droppedAt) > max(calmAfter, in.longestLull()) {
		s.active, s.overSince = false, time.Time{}
		if shed := in.intake.arrived.Shed - s.shedBefore; shed > 0 {
			in.Log.Printf(slog.LevelInfo, "the overload is over: shedding has stopped, after %d records", shed)
		}
	}
	return s.active
}

// longestLull is how long a flow that is short of its rate may go without a drop while its queue grows to the target.
func (in *Ingress) longestLull() time.Duration {
	if in.router.short {
		return 2 * in.shedder.controller.Target()
	}
	return 0
}

func (in *Ingress) beginShedding(now time.Time) bool {
	s, r := in.shedder, &in.router
	if !in.mustShed(now) {
		return false
	}
	throughput := in.window.throughput.rate(now)
	if r.short {
		throughput = r.allowed
	} else if cost := in.ledger.costs.perRecord; cost > 0 && now.Sub(in.window.movedAt) > s.controller.Target() {
		throughput = in.Pool.Cores() / cost
	}
	in.restartController(throughput)
	s.active, s.droppedAt, s.sampledAt, s.shedBefore = true, now, now.Add(-in.sampleSpan()), in.intake.arrived.Shed
	return true
}

// mustShed reports whether a backlog threatens the target, and re-routing will not clear it.
func (in *Ingress) mustShed(now time.Time) bool {
	s, r, q := in.shedder, &in.router, &in.intake.live
	if r.short && q.count > 0 && (r.rationed || float64(in.held()) > r.allowed*s.controller.Target().Seconds()) {
		return true
	}
	full := q.bytes > intakeBytes
	over := full || in.backlogged(now)
	switch {
	case q.count == 0 || !over && now.Sub(in.window.closedAt) > tickInterval:
		s.overSince = time.Time{}
	case over && s.overSince.IsZero():
		s.overSince = now
	}
	if !over || s.overSince.IsZero() {
		return false
	}
	catchingUp := !full && in.window.throughput.rate(now) > in.intake.rate.rate(now)
	return r.short || now.Sub(s.overSince) >= reroutingGrace && !catchingUp
}

// backlogged reports whether records wait for the window, and more are held than the target has time for.
func (in *Ingress) backlogged(now time.Time) bool {
	q, w, target := &in.intake.live, &in.window, in.shedder.controller.Target()
	if q.count == 0 || in.mayCut() && in.windowOpen(now) {
		return false
	}
	oldest := q.pieces[0].arrived
	if len(w.flights) > 0 && len(w.flights[0].spans) > 0 {
		oldest = w.flights[0].spans[0].arrived
	}
	return now.Sub(oldest) > target/2 && float64(in.held()) > w.throughput.rate(now)*target.Seconds()
}

// restartController sets n for a throughput. Batches in flight then say nothing about it.
func (in *Ingress) restartController(throughput float64) {
	in.shedder.controller.Start(throughput)
	for _, f := range in.window.flights {
		f.limit = 0
	}
}

// roomForSample returns how many of the queued records may be kept, or 0 if the sample should wait.
func (in *Ingress) roomForSample(now time.Time) int {
	s, q := in.shedder, &in.intake.live
	if !in.mayCut() || !in.windowOpen(now) || s.probing(now) && in.window.records > 0 {
		return 0
	}
	limit := s.controller.Limit()
	r := sampleRoom{now: int(limit) - in.window.records, most: int(limit)}
	if in.router.rationed {
		r.now, r.most = min(r.now, int(in.rationAt(now))), min(r.most, int(in.fullRation()))
	}
	// A few records that stood for a whole span would outweigh all others in an estimate, and waste a hop.
	usual := int(limit * float64(in.sampleSpan()) / float64(s.controller.Target()))
	return r.offer(min(q.count, max(usual/2, in.sampleBatch())))
}

// sampleRoom is the records that may be kept now, and the most that waiting could make that.
type sampleRoom struct{ now, most int }

// offer returns the room, or 0 while waiting would bring it nearer to wanted.
func (r sampleRoom) offer(wanted int) int {
	if r.now < min(wanted, r.most) {
		return 0
	}
	return max(0, r.now)
}

func (s *shedder) probing(now time.Time) bool { return !s.probeAt.IsZero() && now.After(s.probeAt) }

func (in *Ingress) rationAt(now time.Time) float64 {
	s := in.shedder
	return min(s.ration+netFill*in.router.allowed*now.Sub(s.sampledAt).Seconds(), in.fullRation())
}

// fullRation lets at most a target's worth of an unused ration be made up for.
func (in *Ingress) fullRation() float64 {
	return max(1, netFill*in.router.allowed*in.shedder.controller.Target().Seconds())
}

// cutSample keeps at most room of the queued records, and cuts them all.
func (in *Ingress) cutSample(now time.Time, room int) {
	s, q := in.shedder, &in.intake.live
	keep := min(room, q.count)
	if s.ration = in.rationAt(now) - float64(keep); !in.router.rationed {
		s.ration = 0
	}
	// Bytes or a ration may bind before n does.
	limit := s.controller.Limit()
	dropped := keep < q.count || q.halvings > 0
	if dropped {
		limit = min(limit, float64(in.window.records+keep+1))
	}
	// A checkpoint that ends the epoch must not come in the middle of a sample.
	in.sampling = true
	for stratum := range q.strata(keep, in.sampleBatch(), s.probing(now)) {
		in.dropped(now, stratum.shed)
		f := in.cut(now, stratum.pieces, stratum.weight)
		f.limit, f.dropped = limit, dropped
		in.launch(now, f)
	}
	in.sampling, s.sampledAt, q.halvings = false, now, 0
	if s.probing(now) {
		s.probeAt = now.Add(probeEvery * s.controller.Target())
	}
}

// sampleBatch is the size of a sample's batches. Several for each route keep all hosts busy and the latency even.
func (in *Ingress) sampleBatch() int {
	limit, routes := int(in.shedder.controller.Limit()), max(1, len(in.router.routes))
	size := limit / (batchesPerHost * (1 + routes))
	if cost := in.ledger.costs.perRecord; cost > 0 {
		worthHops := in.hopInterval(sampleHopBudget).Seconds() * in.Pool.Cores() / cost
		size = max(size, int(min(worthHops, float64(limit/max(fewestSamples, fewestBatches*routes)))))
	}
	if in.MaxBatch > 0 {
		size = min(size, in.MaxBatch)
	}
	return max(1, min(size, longBatch*in.batchLimit()))
}

func (in *Ingress) dropped(now time.Time, records int) {
	if records == 0 {
		return
	}
	s := in.shedder
	if in.intake.arrived.Shed == s.shedBefore {
		in.Log.Printf(slog.LevelWarn, "overloaded: shedding records at random to hold the latency at %v", s.controller.Target().Round(10*time.Microsecond))
	}
	in.intake.arrived.Shed += int64(records)
	s.droppedAt = now
}

// alone reports whether the next batch's latency will show what an idle flow can do.
func (in *Ingress) alone(now time.Time) bool {
	if in.shedder == nil {
		return false
	}
	unqueued := !in.shedder.active && now.Sub(in.window.closedAt) > calmAfter
	return in.window.records == 0 || unqueued && 2*in.window.fastest > in.d.Shed.Latency
}

// observe tells the controller of a delivery, and reports a target that is out of reach.
func (in *Ingress) observe(now time.Time, f *flight) {
	s := in.shedder
	s.controller.Observe(planner.Delivery{
		Records: f.count(), Latency: f.latency(now), Transit: now.Sub(f.sentAt), Limit: f.limit, Limited: f.dropped, Alone: f.alone,
	})
	idle, unreachable := s.controller.Unreachable()
	switch {
	case !unreachable:
		s.probeAt = time.Time{}
	case s.probeAt.IsZero():
		s.probeAt = now.Add(probeEvery * s.controller.Target())
		if rate := in.router.carried(); s.active && rate > 0 {
			in.restartController(rate)
		}
		in.ledger.warnOnce(in.Log, "unreachable",
			"the latency target of %v cannot be met: a record takes %v even with none ahead of it; aiming for %v instead",
			in.d.Shed.Latency, idle.Round(10*time.Microsecond), s.controller.Target().Round(10*time.Microsecond))
	}
}
