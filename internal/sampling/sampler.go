package sampling

import (
	"maps"
	"math"
	"math/rand/v2"
)

const (
	// maxStrata bounds the keys that are told apart. Others share one stratum.
	maxStrata = 1 << 16
	// memory is about how many picks of a frequent key its frequency is judged by.
	memory = 16
	// witnesses is the least number of arrivals that the level is set by.
	witnesses = 1024
	// maxPartners bounds the keys of a join whose weights are remembered, to twice as many.
	maxPartners = 1 << 18
)

// Budget is how many of some arrivals to keep, on average. Both numbers are above 0.
type Budget struct {
	Ordinary, Protected float64
	// Roomy says that a key which is new keeps a record even beyond that.
	Roomy bool
}

// Sampler keeps all records of rare keys, and equally many of each frequent one.
//
// It cuts the records of a key into stretches whose chances add up to 1, and keeps one
// of each, at random and as it passes (Chromy's method). So no record waits, each
// weighs 1 on average, and a key's weights add up to nearly its true count.
type Sampler struct {
	random *rand.Rand
	salt   uint64
	// tiers are the ordinary records and the protected ones.
	tiers [2]tier
	// partners has the weight of the latest record of each side of a join's keys, if above 1. The second map is older.
	partners [2]map[Class]float32
	of       []*stratum // by arrival
	round    uint64
}

type tier struct {
	strata map[Class]*stratum
	// recent has the stratum of each of the latest arrivals, of which so many are in hand.
	recent   []*stratum
	arriving int
	// level is the frequency up to which a stratum keeps everything.
	level float64
}

type stratum struct {
	frequency float64
	chain
	// madeIn is its first round, and thinnedIn the last that dropped a record.
	madeIn, thinnedIn uint64
}

// NewSampler returns one that draws from random.
func NewSampler(random *rand.Rand) *Sampler {
	return &Sampler{random: random, salt: random.Uint64(), tiers: [2]tier{{strata: map[Class]*stratum{}}, {strata: map[Class]*stratum{}}}}
}

// Choose decides on the next arrivals. It returns a pick for each, with a Weight of 0 if it is dropped.
func (s *Sampler) Choose(arrivals []Class, budget Budget) ([]Pick, Loss) {
	s.round++
	s.of = s.of[:0]
	for _, class := range arrivals {
		s.of = append(s.of, s.tiers[class&Protected].count(class, s.round))
	}
	s.tiers[0].setLevel(budget.Ordinary)
	s.tiers[Protected].setLevel(budget.Protected)

	picks := make([]Pick, len(arrivals))
	var loss Loss
	anywhere := false
	for i, class := range arrivals {
		st := s.of[i]
		level := s.tiers[class&Protected].level
		if budget.Roomy && st.madeIn == s.round {
			level = max(level, 1+1e-9) // so that rounding leaves no stretch short
		}
		chance := min(1, level/st.frequency)
		weight := float32(1 / chance)
		picks[i] = s.draw(class, st, chance)
		if picks[i].Weight > 0 {
			continue
		}
		loss.Records++
		loss.Weight += (weight - loss.Weight) / loss.Records
		anywhere = anywhere || st == s.tiers[class&Protected].strata[shared]
		if st.thinnedIn != s.round {
			st.thinnedIn = s.round
			loss.Keys = append(loss.Keys, Thinned{class.Key(), weight})
		}
	}
	if anywhere {
		loss.Keys = nil
	}
	s.tiers[0].fade()
	s.tiers[Protected].fade()
	return picks, loss
}

// draw returns a pick with no Weight if the record is dropped.
func (s *Sampler) draw(class Class, st *stratum, chance float64) (p Pick) {
	switch {
	case chance == 1:
		st.owed = 0
		return s.pick(class, 1)
	case class&Joined == 0:
		if weight := st.next(s.random, chance); weight > 0 {
			p = s.pick(class, float32(weight))
			p.Number = st.picks
		}
	case class.Draw(s.salt) < chance:
		p = s.pick(class, float32(1/chance))
	}
	return p
}

// Pass returns the pick of an arrival that is kept for sure.
func (s *Sampler) Pass(class Class) Pick { return s.pick(class, 1) }

// pick also weighs a pair: both of its records are kept only if its key's draw is under both of their chances.
func (s *Sampler) pick(class Class, weight float32) Pick {
	p := Pick{Class: class, Weight: weight, Paired: weight}
	if class&Joined == 0 {
		return p
	}
	own := class &^ Protected
	p.Paired = max(weight, s.partners[0][own^Right], s.partners[1][own^Right])
	delete(s.partners[1], own)
	if weight == 1 {
		delete(s.partners[0], own)
		return p
	}
	if s.partners[0] == nil || len(s.partners[0]) >= maxPartners {
		s.partners = [2]map[Class]float32{{}, s.partners[0]}
	}
	s.partners[0][own] = weight
	return p
}

// shared is the stratum of a join's keys, and of those past maxStrata.
const shared = Joined

func (t *tier) count(class Class, round uint64) *stratum {
	key := class.Key()
	if class&Joined != 0 || len(t.strata) >= maxStrata && t.strata[key] == nil {
		key = shared
	}
	st := t.strata[key]
	if st == nil {
		st = &stratum{madeIn: round}
		t.strata[key] = st
	}
	st.frequency++
	t.recent = append(t.recent, st)
	t.arriving++
	return st
}

// setLevel finds the level that keeps a budget of the arrivals in hand, if they are like the recent ones.
func (t *tier) setLevel(budget float64) {
	arriving := t.arriving
	t.arriving = 0
	t.recent = t.recent[max(0, len(t.recent)-max(witnesses, arriving)):]
	if budget >= float64(arriving) {
		t.level = math.Inf(1)
		return
	}
	wanted := budget / float64(arriving) * float64(len(t.recent))
	t.level = 0
	for { // Newton's method, on a function that is made of lines
		var whole, slope float64
		for _, st := range t.recent {
			if st.frequency <= t.level {
				whole++
			} else {
				slope += 1 / st.frequency
			}
		}
		if slope == 0 || (wanted-whole)/slope <= t.level {
			break
		}
		t.level = (wanted - whole) / slope
	}
}

// fade scales all frequencies down, so that they follow a change, and forgets the keys that have not come for long.
func (t *tier) fade() {
	factor := 0.5
	switch {
	case t.level > memory && !math.IsInf(t.level, 1):
		factor = memory / 2 / t.level
	case len(t.strata) < maxStrata:
		return
	}
	maps.DeleteFunc(t.strata, func(_ Class, st *stratum) bool {
		st.frequency *= factor
		return st.frequency <= 0.5
	})
}
