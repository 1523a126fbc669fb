package flow

import (
	"log/slog"
	"time"

	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/planner"
)

const (
	// reroutingGrace is how long a backlog may break the target while the plan says that it can be carried.
	reroutingGrace = 750 * time.Millisecond
	// calmAfter without a drop ends shedding.
	calmAfter = time.Second
	// probeEvery targets, a flow whose own target is out of reach drains, to see whether it still is.
	probeEvery = 20
	// shareJump is the ratio by which a share must change for the controller to start again from it.
	shareJump = 1.25
)

// shedder decides how many live records are kept. Until a backlog threatens
// the target it does nothing, and the flow runs as a lossless one.
type shedder struct {
	*setting
	intake     *intake
	window     *window
	sizer      *sizer
	allotment  *allotment
	controller *planner.LatencyController

	active bool
	// overSince is when the backlog first threatened the target, or zero.
	overSince, engagedAt, sampledAt, droppedAt time.Time
	// probeAt is when the idle latency is next measured, or zero while the target is within reach.
	probeAt time.Time
	// followed is the planned rate that the controller last started from.
	followed float64
	// shedBefore is the count of shed records when shedding began, and shedSeen that at droppedAt.
	shedBefore, shedSeen int64
	// told says that the log has this overload.
	told bool
	sorter
}

func newShedder(s *setting, t *intake, w *window, z *sizer, a *allotment) *shedder {
	controller := planner.NewLatencyController(s.app.Shed.Latency)
	return &shedder{setting: s, intake: t, window: w, sizer: z, allotment: a, controller: controller, sorter: sorter{sampler: sampling.NewSampler(s.random)}}
}

func (s *shedder) target() time.Duration { return s.controller.Target() }

func (s *shedder) held() float64 { return float64(s.intake.count()) + s.inFlight() }

// engage begins shedding if it must, and reports whether the flow is shedding. open says that a batch could leave now.
func (s *shedder) engage(now time.Time, open bool) bool {
	if s.active || !s.mustShed(now, open) {
		return s.active
	}
	throughput := s.window.throughput.rate(now)
	if s.allotment.short {
		throughput = s.allotment.allowed
	} else if cost := s.sizer.costs.perRecord; cost > 0 && now.Sub(s.window.movedAt) > s.target() {
		throughput = s.Cores / cost
	}
	s.restart(throughput)
	s.active = true
	s.engagedAt = now
	s.droppedAt = now
	s.sampledAt = now.Add(-s.sampleSpan())
	s.shedBefore = s.intake.arrived.Shed
	s.shedSeen = s.shedBefore
	return true
}

// persist ends shedding after a calm, and reports whether it goes on.
func (s *shedder) persist(now time.Time) bool {
	calm := calmAfter
	if s.allotment.short {
		// A flow that is short of its rate goes without a drop while its queue grows to the target.
		calm = max(calm, 2*s.target())
	}
	if !s.intake.live.empty() || !s.reached(now, s.droppedAt.Add(calm)) {
		return true
	}
	s.active = false
	s.told = false
	s.crowded = false
	s.intake.thinning = thinning{}
	s.overSince = time.Time{}
	if shed := s.intake.arrived.Shed - s.shedBefore; shed > 0 {
		s.logf(slog.LevelInfo, "the overload is over: shedding has stopped, after %d records", shed)
	}
	return false
}

// due reports whether it is time for a sample. Meanwhile it keeps the queues within their bound.
func (s *shedder) due(now time.Time) bool {
	live := s.intake.live
	if !s.app.sorts && live.bytes() > intakeBytes && live.count() > 1 {
		s.dropped(now, s.intake.thinTo(0.5))
	}
	// Waiting from the first arrival, not from the last sample, gathers all of a clump.
	due := !live.empty() && s.reached(now, latest(s.sampledAt, live.first().pieces[0].arrived).Add(s.sampleSpan()))
	return due && (!s.probing(now) || s.window.records == 0)
}

func (s *shedder) sampled(now time.Time) {
	s.sampledAt = now
	if s.probing(now) {
		s.probeAt = now.Add(probeEvery * s.target())
	}
}

func (s *shedder) probing(now time.Time) bool { return !s.probeAt.IsZero() && now.After(s.probeAt) }

// dropped counts records that were shed from the queues.
func (s *shedder) dropped(now time.Time, records int) {
	s.intake.arrived.Shed += int64(records)
	if s.intake.arrived.Shed == s.shedSeen {
		return
	}
	if !s.told {
		s.told = true
		s.logf(slog.LevelWarn, "overloaded: shedding records at random to hold the latency at %v", s.target().Round(10*time.Microsecond))
	}
	s.shedSeen = s.intake.arrived.Shed
	s.droppedAt = now
}

// deferral is how long records may stay in a pipe, since they would wait for a sample anyway. s may be nil.
func (s *shedder) deferral() time.Duration {
	if s == nil || !s.active {
		return 0
	}
	return min(maxSampleSpan, s.target()/10)
}

// mustShed reports whether a backlog threatens the target, and re-routing will not clear it.
func (s *shedder) mustShed(now time.Time, open bool) bool {
	a, queued := s.allotment, s.intake.live.count()
	if first := s.intake.live.first(); first != nil && first.pieces[0].counts.Shed > 0 {
		return true // A read was thinned just as the last overload ended.
	}
	if a.short && queued > 0 && (a.rationed || s.held() > a.allowed*s.target().Seconds()) {
		return true
	}
	full := s.intake.live.bytes() > intakeBytes
	over := full || queued > 0 && !open && s.backlogged(now)
	switch {
	case queued == 0 || !over && now.Sub(s.window.closedAt) > s.Timers.Tick:
		s.overSince = time.Time{}
	case over && s.overSince.IsZero():
		s.overSince = now
	}
	if !over || s.overSince.IsZero() {
		return false
	}
	catchingUp := !full && s.window.throughput.rate(now) > s.intake.rate.rate(now)
	return a.short || now.Sub(s.overSince) >= reroutingGrace && !catchingUp
}

// backlogged reports whether more records are held than the target has time for.
func (s *shedder) backlogged(now time.Time) bool {
	w := s.window
	oldest := s.intake.live.first().pieces[0].arrived
	if len(w.flights) > 0 && len(w.flights[0].spans) > 0 {
		oldest = w.flights[0].spans[0].arrived
	}
	return now.Sub(oldest) > s.target()/2 && s.held() > w.throughput.rate(now)*s.target().Seconds()
}

// restart sets n for a throughput. Batches in flight then say nothing about it.
func (s *shedder) restart(throughput float64) {
	s.controller.Start(throughput)
	for _, b := range s.window.flights {
		b.admitted.limit = 0
	}
}

// followShare restarts the controller when a plan gives the flow a clearly different rate.
// Feedback would be too slow: at a hundredth of its share, a full window takes a hundred targets to drain.
func (s *shedder) followShare() {
	before, after := s.followed, s.allotment.carried()
	if after < before*shareJump && before < after*shareJump {
		return
	}
	s.followed = after
	if after < before {
		s.allotment.heldBelow = s.window.next()
	} else if after > 2*before {
		s.controller.Forget()
	}
	if s.active && (s.allotment.short || after > before) {
		s.restart(after)
	}
}

// alone reports whether the next batch's latency will show what an idle flow can do.
func (s *shedder) alone(now time.Time) bool {
	unqueued := !s.active && now.Sub(s.window.closedAt) > calmAfter
	return s.window.records == 0 || unqueued && 2*s.window.fastest > s.app.Shed.Latency
}

// observe tells the controller of a delivery, and reports a target that is out of reach.
func (s *shedder) observe(now time.Time, b *flight) {
	s.controller.Observe(planner.Delivery{
		Records: b.count(), Latency: b.latency(now), Transit: now.Sub(b.sentAt),
		Limit: b.admitted.limit, Limited: b.admitted.dropped, Alone: b.alone,
	})
	idle, unreachable := s.controller.Unreachable()
	switch {
	case !unreachable:
		s.probeAt = time.Time{}
	case s.probeAt.IsZero():
		s.probeAt = now.Add(probeEvery * s.target())
		if rate := s.allotment.carried(); s.active && rate > 0 {
			s.restart(rate)
		}
		s.warnOnce("unreachable",
			"the latency target of %v cannot be met: a record takes %v even with none ahead of it; aiming for %v instead",
			s.app.Shed.Latency, idle.Round(10*time.Microsecond), s.target().Round(10*time.Microsecond))
	}
}
