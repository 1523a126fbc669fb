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
	minSampleSpan, maxSampleSpan = 5 * time.Millisecond, 100 * time.Millisecond
)

// shedder decides how many live records are kept. Until a backlog threatens
// the target it does nothing, and the flow runs as a lossless one.
type shedder struct {
	controller *planner.LatencyController
	active     bool
	// overSince is when the backlog first threatened the target, or zero.
	overSince, sampledAt, droppedAt time.Time
	// shedBefore is the count of shed records when shedding began.
	shedBefore int64
}

// limited is what the controller needs to know of how a batch was admitted.
type limited struct {
	limit          float64
	dropped, alone bool
}

// shed reports whether the flow is shedding. If so it has cut what may be kept.
func (in *Ingress) shed(now time.Time) bool {
	s := in.shedder
	in.reportUnreachable()
	if !s.active && !in.beginShedding(now) {
		return false
	}
	q := &in.intake.live
	if q.bytes > intakeBytes && q.count > 1 && q.halvings < 62 {
		in.dropped(now, q.halve())
	}
	span := min(maxSampleSpan, max(minSampleSpan, s.controller.Target()/10))
	room := int(s.controller.Limit()) - in.window.records
	switch wait := s.sampledAt.Add(span).Sub(now); {
	case wait > 0:
		in.alarm.Reset(wait)
	case len(q.pieces) > 0 && room > 0 && in.mayCut() && in.windowOpen(now):
		in.cutSample(now, room)
	}
	if len(q.pieces) == 0 && now.Sub(s.droppedAt) > calmAfter {
		s.active, s.overSince = false, time.Time{}
		in.Log.Printf(slog.LevelInfo, "the overload is over: shedding has stopped, after %d records", in.intake.arrived.Shed-s.shedBefore)
	}
	return s.active
}

func (in *Ingress) beginShedding(now time.Time) bool {
	s, q := in.shedder, &in.intake.live
	target, throughput := s.controller.Target(), in.window.throughput.rate(now)
	over := q.bytes > intakeBytes
	if q.count > 0 && !over && (!in.mayCut() || !in.windowOpen(now)) {
		oldest := q.pieces[0].arrived
		if len(in.window.flights) > 0 && len(in.window.flights[0].spans) > 0 {
			oldest = in.window.flights[0].spans[0].arrived
		}
		over = now.Sub(oldest) > target/2 && float64(in.held()) > throughput*target.Seconds()
	}
	switch {
	case q.count == 0 || !over && now.Sub(in.window.closedAt) > tickInterval:
		s.overSince = time.Time{}
	case over && s.overSince.IsZero():
		s.overSince = now
	}
	if !over || s.overSince.IsZero() || !in.router.overloaded && now.Sub(s.overSince) < reroutingGrace {
		return false
	}
	if cost := in.ledger.costs.perRecord; cost > 0 && now.Sub(in.window.movedAt) > target {
		throughput = in.Pool.Cores() / cost
	}
	s.controller.Start(throughput)
	s.active, s.droppedAt, s.shedBefore = true, now, in.intake.arrived.Shed
	in.Log.Printf(slog.LevelWarn, "overloaded: shedding records at random to hold the latency at %v", target)
	return true
}

// cutSample keeps at most room of the queued records, and cuts them all.
func (in *Ingress) cutSample(now time.Time, room int) {
	s, q := in.shedder, &in.intake.live
	if q.count > room {
		in.dropped(now, q.sample(room))
	}
	weight := q.weight()
	admitted := limited{limit: s.controller.Limit(), dropped: weight > 1}
	if admitted.dropped {
		// The window's bytes may bind before n does.
		admitted.limit = min(admitted.limit, float64(in.window.records+q.count+1))
	}
	// Several batches for each host keep them all busy and the latency even.
	limit := max(1, min(in.batchLimit(), int(s.controller.Limit())/(batchesPerHost*len(in.router.hosts))))
	// A checkpoint that ends the epoch must not come in the middle of a sample.
	for in.sampling = true; len(q.pieces) > 0; {
		f := in.cut(now, q.take(limit), weight)
		f.limit, f.dropped = admitted.limit, admitted.dropped
		in.launch(now, f)
	}
	in.sampling, s.sampledAt, q.halvings = false, now, 0
}

func (in *Ingress) dropped(now time.Time, records int) {
	in.intake.arrived.Shed += int64(records)
	in.shedder.droppedAt = now
}

// alone reports whether the next batch's latency will show what an idle flow can do.
func (in *Ingress) alone(now time.Time) bool {
	if in.shedder == nil {
		return false
	}
	unqueued := !in.shedder.active && now.Sub(in.window.closedAt) > calmAfter
	return in.window.records == 0 || unqueued && 2*in.window.fastest > time.Duration(in.d.Shed.Latency)
}

func (in *Ingress) reportUnreachable() {
	s := in.shedder
	if idle, unreachable := s.controller.Unreachable(); unreachable {
		in.ledger.warnOnce(in.Log, "unreachable",
			"the latency target of %v cannot be met: a record takes %v even with nothing queued; aiming for %v instead",
			time.Duration(in.d.Shed.Latency), idle.Round(10*time.Microsecond), s.controller.Target().Round(10*time.Microsecond))
	}
}
