package flow

import (
	"math"
	"time"
)

// Whatever is short, it comes down to one number: how many of the queued records may be kept now.

const (
	// A sample is drawn from the arrivals of a tenth of the target, within these bounds.
	minSampleSpan, maxSampleSpan = 5 * time.Millisecond, 50 * time.Millisecond
	// Where its hops would take over sampleHopBudget of the CPU, a sample stretches to the
	// target divided by fewestSamples, and its batches grow until each route holds fewestBatches.
	sampleHopBudget, fewestSamples, fewestBatches = 0.01, 6, 3
	// longBatch times the usual work may go in a batch of a sample, since it is going to queue anyway.
	longBatch = 4
)

// admission is what the controller needs to know of how a batch was let in.
type admission struct {
	limit   float64
	dropped bool
	// spared is the records beyond the budget, which only the branches that keep everything get.
	spared    int
	protected int
}

// sampleSpan is the time whose arrivals make one sample.
func (s *shedder) sampleSpan() time.Duration {
	return max(minSampleSpan, min(maxSampleSpan, s.target()/10), min(s.sizer.hopInterval(sampleHopBudget), s.target()/fewestSamples))
}

// sampleBatch is the size of a sample's batches. Several for each route keep all hosts busy and the latency even.
func (s *shedder) sampleBatch() int {
	limit, routes := int(s.controller.Limit()), max(1, len(s.sizer.router.routes))
	size := limit / (batchesPerHost * (1 + routes))
	if cost := s.sizer.costs.perRecord; cost > 0 {
		worthHops := s.sizer.hopInterval(sampleHopBudget).Seconds() * s.Cores / cost
		size = max(size, int(min(worthHops, float64(limit/max(fewestSamples, fewestBatches*routes)))))
	}
	if s.MaxBatch > 0 {
		size = min(size, s.MaxBatch)
	}
	return max(1, min(size, longBatch*s.sizer.limit()))
}

// inFlight is the records that count against the controller's limit.
func (s *shedder) inFlight() float64 {
	records := s.window.records
	for _, b := range s.window.flights {
		records -= b.admitted.spared
	}
	return float64(records)
}

// usual is the records kept in a time, if the flow holds its limit and meets its target.
func (s *shedder) usual(span time.Duration) float64 {
	return s.controller.Limit() * float64(min(span, s.target())) / float64(s.target())
}

// ration is the most records that the flow's share of the bandwidth lets it keep in a time. What it leaves unused lapses.
func (s *shedder) ration(span time.Duration) float64 {
	if !s.allotment.rationed {
		return math.Inf(1)
	}
	perSecond := netFill * s.allotment.allowed
	return min(perSecond*span.Seconds(), max(1, perSecond*s.target().Seconds()))
}

// room returns how many of the queued records fill the flow up to its limit, or 0 while waiting would make for a better sample.
func (s *shedder) room(now time.Time) int {
	limit := math.Floor(s.controller.Limit())
	room := min(limit-s.inFlight(), s.ration(now.Sub(s.sampledAt)))
	// A few records that stood for a whole span would outweigh all others in an estimate, and waste a hop.
	wanted := min(s.intake.live.count(), max(int(s.usual(s.sampleSpan())/2), s.sampleBatch()))
	if room < min(float64(wanted), limit, s.ration(time.Hour)) {
		return 0
	}
	return int(room + s.random.Float64())
}

// admit describes a sample that adds so many records to those in flight.
func (s *shedder) admit(kept int, dropped bool) admission {
	a := admission{limit: s.controller.Limit(), dropped: dropped}
	if dropped {
		// Bytes or a ration may bind before the limit does.
		a.limit = min(a.limit, s.inFlight()+float64(kept+1))
	}
	return a
}
