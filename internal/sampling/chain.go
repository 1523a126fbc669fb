package sampling

import "math/rand/v2"

// A stretch is uneven if some of its records had uneven times the chance of others.
const uneven = 2.5

// chain cuts a stratum's records into stretches, and picks one of each.
//
// A pick weighs 1 over its chance. That can be far from the length of an uneven stretch: a short, hard overload
// mostly has no pick, and then no margin shows what it took. So the next picks make up the difference, whose mean is 0.
type chain struct {
	stretch
	picks uint32
	// owed is the records that earlier picks left uncounted, or counted too many.
	owed float64
}

type stretch struct {
	// passed is the part that has gone by, and picked says that it has had its pick.
	passed float64
	picked bool
	// uncounted is its records less the weight of its pick.
	uncounted float64
	// least and most are of its records' chances.
	least, most float64
}

// pass takes the part of a record that has so much of its chance.
func (s *stretch) pass(part, chance float64) {
	if s.passed == 0 {
		s.least = chance
	}
	s.passed += part
	s.uncounted += part / chance
	s.least = min(s.least, chance)
	s.most = max(s.most, chance)
}

// next returns the weight of a record with a chance under 1, or 0 if it is dropped. It may end one stretch and begin another.
func (c *chain) next(random *rand.Rand, chance float64) (weight float64) {
	before := c.passed
	if before+chance < 1 {
		c.pass(chance, chance)
		if !c.picked && random.Float64()*(1-before) < chance {
			weight = c.pick(chance)
		}
		return weight
	}
	c.pass(1-before, chance)
	if !c.picked {
		weight = c.pick(chance)
	}
	if c.most >= uneven*c.least {
		c.owed += c.uncounted
	}
	c.stretch = stretch{}
	c.pass(before+chance-1, chance)
	if weight == 0 && random.Float64()*before < c.passed {
		weight = c.pick(chance)
	}
	return weight
}

// pick returns a weight above 1.
func (c *chain) pick(chance float64) float64 {
	weight := 1 / chance
	repaid := max(c.owed, -(weight-1)/2)
	c.picked = true
	c.picks++
	c.uncounted -= weight
	c.owed -= repaid
	return weight + repaid
}
