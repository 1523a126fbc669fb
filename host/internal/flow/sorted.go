package flow

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/internal/sampling"
)

// This file is how a flow sheds records that the ingress has sorted into classes.

const (
	// firmness is how fast the budget falls as the flow fills. Filling it up each
	// time, as a random sample does, would make the weights jump and widen the estimates.
	firmness = 1.5
	// It falls to gentlePart, and to leastPart only if the flow is far too full. A record with no chance would have no weight.
	gentlePart, leastPart = 0.3, 0.02
	// At first every key is new, and rare for all that is known. For learning, their first records may pile up to half of that.
	// The others keep learningPart meanwhile, since one heavy weight would spoil a rare key's whole count.
	learning, learningPart = 3 * time.Second, 0.7
	// Protected records that the plan has room for may pile up to so many targets' worth.
	pileUp = 8
)

// sorter is the shedder's part where records have classes.
type sorter struct {
	sampler *sampling.Sampler
	// loss describes what was dropped from among the queued records.
	loss      sampling.Loss
	protected meter
	// crowdedSince is when the protected records alone ceased to fit, or zero. crowded says that they are being shed.
	crowdedSince time.Time
	crowded      bool
}

// cutSorted decides on the records that have come since the last time, and cuts those that there is room for.
func (f *Flow) cutSorted(now time.Time) {
	s, live := f.shedder, f.intake.live
	dropped := s.choose(now)
	admitted, size := admission{limit: s.controller.Limit(), dropped: dropped}, s.sampleBatch()
	// The limit only steers this budget. Far from it, latency tells of what the flow really holds.
	if held := s.held() + 1; held > admitted.limit*shareJump || held*shareJump < admitted.limit && dropped {
		admitted.limit = held
	}
	size = max(1, live.count()/max(1, (live.count()+size/2)/size)+1)
	for probe := s.probing(now); !live.empty() && f.mayCut() && f.windowOpen(now); probe = false {
		limit := size
		if probe {
			limit = 1
		}
		b := f.cut(now, live.take(limit))
		admitted.protected = b.admitted.protected
		b.admitted = admitted
		f.launch(now, b)
	}
	s.sampled(now)
}

// choose reports whether it has dropped any.
func (s *shedder) choose(now time.Time) bool {
	pieces := slices.DeleteFunc(slices.Collect(s.intake.live.pieces()), func(p *piece) bool { return p.picks != nil || p.count == 0 })
	if len(pieces) == 0 {
		return false
	}
	slices.SortFunc(pieces, func(a, b *piece) int { return cmp.Compare(a.turn, b.turn) })
	var classes []sampling.Class
	for _, p := range pieces {
		classes = append(classes, p.sorted()...)
	}
	picks, loss := s.sampler.Choose(classes, s.budget(now, classes, max(now.Sub(s.sampledAt), now.Sub(pieces[0].arrived))))
	s.loss.Join(loss)
	for _, p := range pieces {
		p.picks = picks[:p.count:p.count]
		picks = picks[p.count:]
	}
	for _, q := range s.intake.live {
		s.dropped(now, q.thin((*piece).keepPicked))
	}
	return loss.Records > 0
}

// budget is for the arrivals of a span.
func (s *shedder) budget(now time.Time, arrivals []sampling.Class, span time.Duration) sampling.Budget {
	limit, usual := s.controller.Limit(), s.usual(span)
	held := s.inFlight() + float64(s.intake.live.count()-len(arrivals))
	roomy, least := 2*limit, gentlePart
	if len(s.app.Shed.By) > 0 && now.Sub(s.engagedAt) < learning {
		roomy = max(roomy, s.carried(now)*learning.Seconds()/2)
		least = max(least, learningPart*s.window.throughput.rate(now)*s.target().Seconds()/limit)
	}
	if held > 2*roomy {
		least = leastPart
	}
	all := min(usual*max(least, math.Exp(firmness*(1-(held+usual)/limit))), s.ration(span))
	protected := float64(countProtected(arrivals))
	s.protected.add(now, protected)
	budget := sampling.Budget{Ordinary: max(leastPart*min(usual, s.ration(span)), all-protected), Protected: math.Inf(1), Roomy: held < roomy && !s.allotment.rationed}
	if s.judgeCrowding(now) {
		budget.Protected = all
	}
	return budget
}

// carried is the highest guess at the records a second that the flow can deliver.
func (s *shedder) carried(now time.Time) float64 {
	return max(s.window.throughput.rate(now), s.allotment.carried(), s.controller.Limit()/s.target().Seconds())
}

// judgeCrowding reports whether the protected records alone do not fit: they come faster than
// records are delivered, and for longer than re-routing takes there have been more than the target has time for.
func (s *shedder) judgeCrowding(now time.Time) bool {
	rate, delivered := s.protected.rate(now), s.window.throughput.rate(now)
	held := 0
	for _, b := range s.window.flights {
		held += b.admitted.protected
	}
	for p := range s.intake.live.pieces() {
		held += countProtected(p.classes)
	}
	carried := s.carried(now)
	bearable := carried * s.target().Seconds()
	if rate <= carried {
		bearable *= pileUp
	}
	switch {
	case rate < delivered*netFill || !s.crowded && float64(held) <= bearable:
		s.crowded = false
		s.crowdedSince = time.Time{}
	case s.crowdedSince.IsZero():
		s.crowdedSince = now
	case !s.crowded && now.Sub(s.crowdedSince) >= reroutingGrace:
		s.crowded = true
		s.restart(delivered)
		s.warnOnce("crowded", "the protected records alone do not fit, so some of them are shed too")
	}
	return s.crowded
}

// minShare is the part of the input that other applications may not crowd out. It has room for the protected records.
func (s *shedder) minShare() float64 {
	at := s.intake.rate.at
	return max(s.app.Shed.MinShare, min(1, surplus*s.protected.rate(at)/max(1, s.intake.rate.rate(at))))
}

func countProtected(classes []sampling.Class) (records int) {
	for _, class := range classes {
		records += int(class & sampling.Protected)
	}
	return records
}

// describe adds to a batch how its records were chosen, unless all stand for themselves and go down every branch.
func (s *shedder) describe(b *flight, pieces []piece) {
	design := sampling.Design{Loss: s.loss, AfterJoin: s.app.afterJoin}
	if s.intake.live.empty() {
		s.loss = sampling.Loss{}
	}
	needed := design.Loss.Records > 0 || slices.ContainsFunc(b.keep, func(keep float64) bool { return keep < 1 })
	for i := range pieces {
		p := &pieces[i]
		b.admitted.protected += countProtected(p.classes)
		if p.picks != nil {
			design.Picks = append(design.Picks, p.picks...)
			continue
		}
		for _, class := range p.sorted() {
			design.Picks = append(design.Picks, s.sampler.Pass(class))
		}
	}
	if !needed && !slices.ContainsFunc(design.Picks, func(p sampling.Pick) bool { return p.Paired > 1 }) {
		return
	}
	i := 0
	for origin := range b.records.All() {
		design.Picks[i].Origin = origin
		i++
	}
	b.header.Sample = 0
	b.table = b.table.WithDesign(&design)
}

// sorted returns the class of each record. Those read before the application had classes are all alike.
func (p *piece) sorted() []sampling.Class {
	if len(p.classes) != p.count {
		p.classes = make([]sampling.Class, p.count)
	}
	return p.classes
}

// keepPicked drops the records whose picks have no weight, and returns how many.
func (p *piece) keepPicked() (shed int) {
	unpicked := func(pick sampling.Pick) bool { return pick.Weight == 0 }
	if !slices.ContainsFunc(p.picks, unpicked) {
		return 0
	}
	i := -1
	shed = p.keep(func() bool {
		i++
		return !unpicked(p.picks[i])
	})
	p.picks = slices.Clone(slices.DeleteFunc(p.picks, unpicked))
	p.classes = nil
	for _, pick := range p.picks {
		p.classes = append(p.classes, pick.Class)
	}
	return shed
}
