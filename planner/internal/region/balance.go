package region

import (
	"math"
	"slices"

	"github.com/weir/weir/planner/internal/route"
)

const (
	// sweeps is the number of passes over the applications at each sharpness.
	sweeps = 8
	// leastBalancedShare is the share below which a route is not worth its batches.
	leastBalancedShare = 1e-3
)

// sharpnesses rise, so that balancing first evens out all resources and then only the fullest.
var sharpnesses = [...]float64{8, 16, 32, 64, 128, 256}

// Balance improves a routing along a ray in a fixed, small number of steps. It
// moves shares among the paths that start lists, those of share 0 included, and
// with explore also among new ones. The result never reaches less than start.
func (s *Space) Balance(start Routing, ray Ray, explore bool) Routing {
	b := balancer{space: s, routing: start.clone(), prices: make([]float64, len(s.Net.Resources))}
	b.shift = make([]float64, len(b.prices))
	if explore {
		b.pricer = route.NewPricer(s.Net)
	}
	best := start.pruned(0)
	farthest := s.Reach(best, ray)
	if math.IsInf(farthest, 1) {
		return best
	}
	for _, b.sharpness = range sharpnesses {
		b.rates = ray.Rates(farthest)
		for sweep := range sweeps {
			b.sweep(explore && sweep%2 == 0)
		}
		next := b.routing.pruned(leastBalancedShare)
		if reach := s.Reach(next, ray); reach > farthest*(1+1e-9) {
			best, farthest = next, reach
		}
	}
	return best
}

func (r Routing) clone() Routing {
	c := make(Routing, len(r))
	for q := range r {
		c[q] = slices.Clone(r[q])
	}
	return c
}

func (r Routing) pruned(least float64) Routing {
	c := make(Routing, len(r))
	for q := range r {
		for _, f := range r[q] {
			if f.Amount > 0 {
				c[q] = append(c[q], f)
			}
		}
		c[q], _ = Normalize(c[q], least)
	}
	return c
}

// balancer descends on the sum over resources of exp(sharpness · load), a smooth stand-in for the highest load.
type balancer struct {
	space     *Space
	routing   Routing
	rates     []float64
	pricer    *route.Pricer
	sharpness float64
	steepness float64   // of the prices, per unit of load
	prices    []float64 // by resource
	shift     []float64 // by resource; zero between moves
}

func (b *balancer) sweep(explore bool) {
	load := b.space.Load(b.routing, b.rates)
	fullest := slices.Max(load)
	if fullest == 0 {
		return
	}
	Congestion(b.prices, load, b.sharpness)
	b.steepness = b.sharpness / fullest
	for q := range b.routing {
		app := &b.space.Apps[q]
		if app.Class != Limited || b.rates[q] == 0 {
			continue
		}
		if explore {
			hosts := make([]int, len(app.Stages))
			b.pricer.SetPrices(b.prices)
			b.pricer.Cheapest(&app.Tree, 0, hosts)
			b.routing[q] = Merge(b.routing[q], b.space.Path(q, hosts), 0)
		}
		b.move(b.routing[q], b.rates[q])
	}
}

// move takes one Newton step from the path that wastes most to the cheapest one.
func (b *balancer) move(flows []Flow, rate float64) {
	from, to, gap := b.extremes(flows)
	if gap <= 0 {
		return
	}
	for _, e := range to.Use {
		b.shift[e.Row] += e.Value * rate * b.steepness
	}
	for _, e := range from.Use {
		b.shift[e.Row] -= e.Value * rate * b.steepness
	}
	curvature, steepest := 0.0, 0.0
	for _, e := range to.Use {
		d := max(0, b.shift[e.Row])
		curvature, steepest = curvature+b.prices[e.Row]*d*d, max(steepest, d)
	}
	for _, e := range from.Use {
		d := min(0, b.shift[e.Row])
		curvature += b.prices[e.Row] * d * d
	}
	// The exponential is nearly a parabola only for a step of about 1.
	share := min(from.Amount, gap*rate*b.steepness/curvature, 2/steepest)
	if !(share > 0) {
		share = 0
	}
	from.Amount -= share
	to.Amount += share
	for _, use := range [...]route.Use{to.Use, from.Use} {
		for _, e := range use {
			if d := b.shift[e.Row]; d != 0 {
				b.prices[e.Row] *= math.Exp(d * share)
				b.shift[e.Row] = 0
			}
		}
	}
}

// extremes returns the dearest flow in use, the cheapest flow, and the difference in their prices.
func (b *balancer) extremes(flows []Flow) (dearest, cheapest *Flow, gap float64) {
	high, low := math.Inf(-1), math.Inf(1)
	for i := range flows {
		price := 0.0
		for _, e := range flows[i].Use {
			price += b.prices[e.Row] * e.Value
		}
		if price < low {
			cheapest, low = &flows[i], price
		}
		if price > high && flows[i].Amount > 0 {
			dearest, high = &flows[i], price
		}
	}
	return dearest, cheapest, high - low
}
