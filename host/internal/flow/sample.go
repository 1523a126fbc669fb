package flow

import (
	"iter"
	"log/slog"
	"time"
)

const (
	// A sample is drawn from the arrivals of a tenth of the target, within these bounds.
	minSampleSpan, maxSampleSpan = 5 * time.Millisecond, 50 * time.Millisecond
	// Where its hops would take over sampleHopBudget of the CPU, a sample stretches to the
	// target divided by fewestSamples, and its batches grow until each route holds fewestBatches.
	sampleHopBudget, fewestSamples, fewestBatches = 0.01, 6, 3
	// longBatch times the usual work may go in a batch of a sample, since it is going to queue anyway.
	longBatch = 4
	// maxHalvings keeps the chance of being kept within a word.
	maxHalvings = 62
)

// admission is what the controller needs to know of how a batch was let in.
type admission struct {
	limit   float64
	dropped bool
}

// sampleSpan is the time whose arrivals make one sample.
func (s *shedder) sampleSpan() time.Duration {
	return max(minSampleSpan, min(maxSampleSpan, s.target()/10), min(s.sizer.hopInterval(sampleHopBudget), s.target()/fewestSamples))
}

// deferral is how long records may stay in a pipe, since they would wait for a sample anyway. s may be nil.
func (s *shedder) deferral() time.Duration {
	if s == nil || !s.active {
		return 0
	}
	return min(maxSampleSpan, s.target()/10)
}

// sample empties the live queues into the batches of a sample, if one is due and there is room for it.
// Each must be in the window before the next is asked for.
func (s *shedder) sample(now time.Time, open bool) iter.Seq2[stratum, admission] {
	return func(yield func(stratum, admission) bool) {
		live := s.intake.live
		if live.bytes() > intakeBytes && live.count() > 1 && s.intake.halvings < maxHalvings {
			s.dropped(now, s.intake.halve())
		}
		// Waiting from the first arrival, not from the last sample, gathers all of a clump.
		if live.empty() || !s.reached(now, latest(s.sampledAt, live.first().pieces[0].arrived).Add(s.sampleSpan())) {
			return
		}
		room := s.room(now, open)
		if room == 0 {
			// A ration grows with no event to say so.
			s.reached(now, now.Add(s.Timers.Tick))
			return
		}
		keep := min(room, live.count())
		admitted := s.admit(now, keep)
		for batch := range live.strata(s.random, keep, s.sampleBatch(), s.probing(now)) {
			s.dropped(now, batch.shed)
			if !yield(batch, admitted) {
				return
			}
		}
		s.sampledAt = now
		s.intake.halvings = 0
		if s.probing(now) {
			s.probeAt = now.Add(probeEvery * s.target())
		}
	}
}

// admit takes keep of the queued records from the ration.
func (s *shedder) admit(now time.Time, keep int) admission {
	if s.allotment.rationed {
		s.ration = s.rationAt(now) - float64(keep)
	} else {
		s.ration = 0
	}
	a := admission{limit: s.controller.Limit(), dropped: keep < s.intake.live.count() || s.intake.halvings > 0}
	if a.dropped {
		// Bytes or a ration may bind before n does.
		a.limit = min(a.limit, float64(s.window.records+keep+1))
	}
	return a
}

// room returns how many of the queued records may be kept, or 0 if the sample should wait.
func (s *shedder) room(now time.Time, open bool) int {
	if !open || s.probing(now) && s.window.records > 0 {
		return 0
	}
	limit := s.controller.Limit()
	r := sampleRoom{now: int(limit) - s.window.records, most: int(limit)}
	if s.allotment.rationed {
		r = sampleRoom{now: min(r.now, int(s.rationAt(now))), most: min(r.most, int(s.fullRation()))}
	}
	// A few records that stood for a whole span would outweigh all others in an estimate, and waste a hop.
	usual := int(limit * float64(s.sampleSpan()) / float64(s.target()))
	return r.offer(min(s.intake.live.count(), max(usual/2, s.sampleBatch())))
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

func (s *shedder) rationAt(now time.Time) float64 {
	return min(s.ration+netFill*s.allotment.allowed*now.Sub(s.sampledAt).Seconds(), s.fullRation())
}

// fullRation lets at most a target's worth of an unused ration be made up for.
func (s *shedder) fullRation() float64 {
	return max(1, netFill*s.allotment.allowed*s.target().Seconds())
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

func (s *shedder) dropped(now time.Time, records int) {
	if records == 0 {
		return
	}
	if s.intake.arrived.Shed == s.shedBefore {
		s.logf(slog.LevelWarn, "overloaded: shedding records at random to hold the latency at %v", s.target().Round(10*time.Microsecond))
	}
	s.intake.arrived.Shed += int64(records)
	s.droppedAt = now
}
