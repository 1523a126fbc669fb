package index

import (
	"slices"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/region"
)

// Lookup answers rates from the stored routes alone. It starts from Mix, and
// then lets each application choose its own blend of its neighbours' routes.
func (ix *Index) Lookup(rates []float64, ray region.Ray) region.Routing {
	return ix.space.Balance(ix.Mix(rates, ray), ray, false)
}

// Mix is the paper's look-up: the convex combination of the nearest points that
// reaches farthest along the ray. Their routes that it does not use have share 0.
func (ix *Index) Mix(rates []float64, ray region.Ray) region.Routing {
	points := ix.nearest(rates)
	weights := combine(points, ray)
	routing := make(region.Routing, len(rates))
	for q := range routing {
		sum := 0.0
		for i, p := range points {
			for _, f := range p.flows[q] {
				if path := ix.current(q, f.path); path != nil {
					amount := weights[i] * p.rates[q] * f.share
					routing[q] = merge(routing[q], path, amount)
					sum += amount
				}
			}
		}
		for i := range routing[q] {
			if sum > 0 {
				routing[q][i].Amount /= sum
			} else {
				routing[q][i].Amount = 1 / float64(len(routing[q]))
			}
		}
	}
	ix.space.Complete(routing, rates)
	return routing
}

// merge is region.Merge for paths that are equal only if they are the same.
func merge(flows []region.Flow, path *region.Path, amount float64) []region.Flow {
	for i := range flows {
		if flows[i].Path == path {
			flows[i].Amount += amount
			return flows
		}
	}
	return append(flows, region.Flow{Path: path, Amount: amount})
}

// current returns the path with today's costs, or nil if it can no longer be used.
func (ix *Index) current(q int, p *path) *region.Path {
	if p.space != ix.space {
		p.Path = ix.space.Path(q, p.Hosts)
		p.space = ix.space
	}
	if ix.space.Apps[q].Class != region.Limited || !p.Open() {
		return nil
	}
	return p.Path
}

// nearest returns the neighbours of the rates, and the maxima, with which every mix of rates is within reach.
func (ix *Index) nearest(rates []float64) []*point {
	var points []*point
	// NearestNeighbor, unlike NearestNeighbors, sometimes prunes the right answer.
	for _, found := range ix.tree.NearestNeighbors(neighbours, ix.key(rates)) {
		if p, ok := found.(*point); ok && !slices.Contains(ix.maxima, p) {
			points = append(points, p)
		}
	}
	for _, p := range ix.maxima {
		if p != nil {
			points = append(points, p)
		}
	}
	return points
}

// combine returns weights, summing to at most 1, whose combination of the points dominates the farthest point of the ray.
func combine(points []*point, ray region.Ray) []float64 {
	n := len(ray.Slope)
	scale, limits := make([]float64, n), make([]float64, n+1)
	for _, p := range points {
		for q, rate := range p.rates {
			scale[q] = max(scale[q], rate)
		}
	}
	var growth []simplex.Entry
	steepest := 0.0
	for q, slope := range ray.Slope {
		if scale[q] > 0 && slope > 0 {
			growth = append(growth, simplex.Entry{Row: q, Value: slope / scale[q]})
			steepest = max(steepest, slope/scale[q])
			if ray.Lag != nil {
				limits[q] = ray.Lag[q] / scale[q]
			}
		}
	}
	weights := make([]float64, len(points))
	if growth == nil {
		return weights
	}
	for i := range growth {
		growth[i].Value /= steepest
	}
	limits[n] = 1
	lp := simplex.New(limits)
	first := lp.Add(1, growth) + 1
	for _, p := range points {
		entries := []simplex.Entry{{Row: n, Value: 1}}
		for q, rate := range p.rates {
			if rate > 0 {
				entries = append(entries, simplex.Entry{Row: q, Value: -rate / scale[q]})
			}
		}
		lp.Add(0, entries)
	}
	_ = lp.Solve() // any solution is a valid mix, and the caller measures what it reaches
	for i := range weights {
		weights[i] = lp.Value(first + i)
	}
	return weights
}
