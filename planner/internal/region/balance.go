package region

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/route"
)

const (
	// Sharpness starts flat, and stays within these bounds. It changes when one part of the gap is lopsided times the other.
	firstSharpness, leastSharpness, mostSharpness, lopsided = 2, 1, 64, 3
	// leastWeight, as a fraction of its first, lets a resource that was idle become dear in a few rounds.
	leastWeight = 1e-5
	// balanceRounds is what Balance does, and mostRounds bounds Approach, should a gap never close.
	balanceRounds, mostRounds = 24, 1000
	// A proof follows at least proofRounds, which together took as much work as the last.
	proofRounds = 3
	// Approach accepts a gap of gapPerRound for each round that it has done.
	gapPerRound = 0.001
	// MostGap is the widest that it accepts.
	MostGap = 0.018
)

// Estimate is a routing that is proven to be near the best.
type Estimate struct {
	Routing Routing
	// Reach is the t that it carries. No routing reaches beyond Bound, as Prices show.
	Reach, Bound float64
	// Prices are of the whole of each resource, and sum to 1. They are nil if nothing was proven.
	Prices []float64
}

// Gap is the fraction of the best reach by which the routing may fall short.
func (e Estimate) Gap() float64 {
	if e.Reach >= e.Bound {
		return 0
	}
	return 1 - e.Reach/e.Bound
}

// Balance improves a routing along a ray in a fixed, small number of steps. It
// moves shares among the paths that start lists, those of share 0 included, and
// with explore also among new ones. The result never reaches less than start.
func (s *Space) Balance(start Routing, ray Ray, explore bool) Routing {
	d := newDescent(s, start, ray, explore, new(simplex.Meter))
	for round := 0; round < balanceRounds && d.round(); round++ {
		d.sharpness = min(2*d.sharpness, mostSharpness)
	}
	return d.best.Routing
}

// Approach improves a routing until it is proven to be near the best, or the meter is spent.
// Its time grows with the routes in use, where the simplex method's grows with the cube of the resources.
func (s *Space) Approach(start Routing, ray Ray, meter *simplex.Meter) Estimate {
	d := newDescent(s, start, ray, true, meter)
	nextRound, nextWork := proofRounds, int64(0)
	for round := 1; d.round(); round++ {
		last := round == mostRounds || meter.Spent()
		if last || round >= nextRound && meter.Used >= nextWork {
			before := meter.Used
			d.adapt(d.prove())
			nextRound = round + proofRounds
			nextWork = 2*meter.Used - before
		}
		if last || d.best.Gap() <= min(MostGap, gapPerRound*float64(round)) {
			s.thin(d.best.Routing, ray.Rates(d.best.Reach))
			d.best.Reach = s.Reach(d.best.Routing, ray)
			break
		}
	}
	return d.best
}

// descent is the exponential method of multipliers. A resource's price is its weight times exp(sharpness · load).
// Applications move shares to cheaper routes in turn, and after each round the prices become the weights.
type descent struct {
	space   *Space
	ray     Ray
	routing Routing
	best    Estimate
	meter   *simplex.Meter
	scout   *scout // nil unless it explores

	rates, load []float64
	fullest     float64
	// steepness is the sharpness for a unit of load. It is set for each round.
	sharpness, steepness float64
	// By resource. size is the first weight, and shift is zero between moves.
	size, weights, prices, shift []float64
	offers                       []offer
}

func newDescent(s *Space, start Routing, ray Ray, explore bool, meter *simplex.Meter) *descent {
	n := len(s.Net.Resources)
	d := &descent{space: s, ray: ray, routing: start.clone(), meter: meter, size: s.sizes(), prices: make([]float64, n), shift: make([]float64, n)}
	d.weights = slices.Clone(d.size)
	d.sharpness = firstSharpness
	if explore {
		d.scout = newScout(s.Net)
	}
	d.best = Estimate{Routing: start.inUse(), Reach: d.measure(), Bound: math.Inf(1)}
	return d
}

// sizes gives each resource the work that its host can do, so that at equal loads a record costs the same everywhere.
func (s *Space) sizes() []float64 {
	sizes := make([]float64, len(s.Net.Resources))
	for r, resource := range s.Net.Resources {
		sizes[r] = resource.Capacity
	}
	for _, h := range s.Net.Hosts {
		sizes[h.CPU] /= h.Slowness
		if h.In != route.None {
			sizes[h.In] = sizes[h.CPU]
			sizes[h.Out] = sizes[h.CPU]
		}
	}
	normalize(sizes)
	for r := range sizes {
		sizes[r] = max(sizes[r], 1e-30)
	}
	return sizes
}

func normalize(values []float64) {
	sum := math.SmallestNonzeroFloat64
	for _, v := range values {
		sum += v
	}
	for i := range values {
		values[i] /= sum
	}
}

// round reports false if there is nothing to balance.
func (d *descent) round() bool {
	if d.fullest == 0 {
		return false
	}
	d.steepness = d.sharpness / d.fullest
	for r, load := range d.load {
		d.prices[r] = d.weights[r] * math.Exp(d.steepness*load-d.sharpness)
	}
	if d.scout != nil {
		d.scout.pricer.SetPrices(d.prices)
	}
	for _, explore := range [...]bool{d.scout != nil, false} {
		for q := range d.routing {
			if d.space.Apps[q].Class == Limited && d.rates[q] > 0 {
				d.improve(q, explore)
			}
		}
	}
	copy(d.weights, d.prices)
	normalize(d.weights)
	for r, size := range d.size {
		d.weights[r] = max(d.weights[r], leastWeight*size)
	}
	d.meter.Used += int64(resourceWork * len(d.prices))
	if reach := d.measure(); reach > d.best.Reach*(1+1e-9) {
		d.best.Routing = d.routing.inUse()
		d.best.Reach = reach
	}
	return true
}

// measure moves the rates to the end of the ray, finds the loads there, and returns that t.
func (d *descent) measure() float64 {
	reach := d.space.Reach(d.routing, d.ray)
	d.fullest = 0
	if !math.IsInf(reach, 1) {
		d.rates = d.ray.Rates(reach)
		d.load = d.space.Load(d.routing, d.rates)
		d.fullest = slices.Max(d.load)
	}
	return reach
}

// prove lowers the bound. Whatever the prices, the records can pay no more than all resources are worth, and
// each pays at least for its cheapest route. Those routes are then offered, since the scout may have missed them.
// It returns the parts of the gap that are due to uneven loads, and to routes that are not the cheapest.
func (d *descent) prove() (uneven, wasted float64) {
	normalize(d.prices)
	d.scout.pricer.SetPrices(d.prices)
	shortlist := d.scout.pricer.Shortlist()
	least := make([]float64, len(d.routing))
	for q := range d.space.Apps {
		app := &d.space.Apps[q]
		if app.Class != Limited {
			continue
		}
		hosts := make([]int, len(app.Stages))
		shortlist.Cheapest(&app.Tree, hosts)
		path := d.space.Path(q, hosts)
		least[q] = d.price(path)
		if path.Open() {
			d.routing[q] = Merge(d.routing[q], path, 0)
		}
	}
	d.meter.Used += int64(hostWork * shortlist.Tried)
	if bound := d.ray.affordable(least); bound < d.best.Bound {
		d.best.Bound = bound
		d.best.Prices = slices.Clone(d.prices)
	}
	paid := floats.Dot(d.prices, d.load)
	return 1 - paid/d.fullest, 1 - floats.Dot(least, d.rates)/paid
}

// adapt turns to the larger part of the gap. Sharp prices even out loads, and flat ones let much move to a cheaper route.
func (d *descent) adapt(uneven, wasted float64) {
	switch {
	case uneven > lopsided*wasted:
		d.sharpness = min(2*d.sharpness, mostSharpness)
	case wasted > lopsided*uneven:
		d.sharpness = max(d.sharpness/2, leastSharpness)
	}
}

// affordable is the t at which the rates cost 1 in all, if a record a second of each application has the given price.
func (r Ray) affordable(prices []float64) float64 {
	// The bill is convex in t, so Newton's method comes down to it from above in a step for each corner.
	for t := math.Inf(1); ; {
		growth, credit := 0.0, 0.0
		for q, price := range prices {
			if r.Rate(q, t) > 0 {
				growth += price * r.Slope[q]
				credit += price * r.lag(q)
			}
		}
		next := max(0, (1+credit)/growth)
		if !(next < t) {
			return t
		}
		t = next
	}
}

func (r Routing) clone() Routing {
	c := make(Routing, len(r))
	for q := range r {
		c[q] = slices.Clone(r[q])
	}
	return c
}

func (r Routing) inUse() Routing {
	c := r.clone()
	for q := range c {
		c[q], _ = Normalize(c[q], 0)
	}
	return c
}
