package index

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/region"
)

const (
	// burstsPerApp and mostBursts bound the points solved near the given rates.
	burstsPerApp, mostBursts = 6, 96
	// mostSubdivisions bounds the facets examined, since subdivision need not end.
	mostSubdivisions = 32
	// flat is the relative bulge below which a simplex counts as a facet of the region.
	flat = 1e-7
)

// Options say what an index is for and what it may cost.
type Options struct {
	// Rates are where the applications are now.
	Rates []float64
	// Absolute selects the direction of headroom.
	Absolute bool
	// Ray gives the line along which headroom grows from some rates.
	Ray func(rates []float64) region.Ray
	// Known is the routing in force, or nil. It is the first point, and its routes are tried first.
	Known region.Routing
	// Meter bounds the work. The maxima are found regardless.
	Meter *simplex.Meter
}

// Build finds each application's maximum, then the points for the present rates
// and for bursts from there, then subdivides with the work that is left.
func Build(space *region.Space, o Options) *Index {
	ix := newIndex(space, o.Rates, o.Absolute)
	corners := ix.findMaxima(o.Meter)
	if len(corners) == 0 {
		return ix
	}
	if o.Known != nil && floats.Max(o.Rates) > 0 {
		ix.built = append(ix.built, ix.insert(o.Rates, space.Along(o.Known, o.Ray(o.Rates))))
	}
	solver := region.NewSolver(space, o.Known, o.Meter)
	rates, random := o.Rates, rand.New(rand.NewPCG(1, 1))
	for i := 0; i <= min(burstsPerApp*(len(corners)-1), mostBursts) && !o.Meter.Spent(); i++ {
		ix.explore(solver, rates, o.Ray(rates))
		rates = ix.burst(random, i%2 == 0)
	}
	ix.subdivide(solver, corners, o.Meter)
	return ix
}

// findMaxima is equation 7, for each limited application.
func (ix *Index) findMaxima(meter *simplex.Meter) (corners [][]float64) {
	n := len(ix.space.Apps)
	for q, app := range ix.space.Apps {
		if app.Class != region.Limited {
			continue
		}
		own := simplex.Meter{Limit: meter.Limit / int64(2*n)}
		solver := region.NewSolver(ix.space.Only(q), nil, &own)
		reach, _ := solver.Push(region.Ray{Slope: []float64{1}}) // cut short, it is still feasible
		alone, _ := solver.Cheapest(reach)
		meter.Used += own.Used
		if alone.Rates[0] == 0 {
			alone.Rates[0] = app.Unit
			alone.Routing[0] = []region.Flow{{Path: app.Lightest, Amount: 1}}
		}
		found := region.Point{Rates: make([]float64, n), Routing: make(region.Routing, n)}
		found.Rates[q] = alone.Rates[0]
		found.Routing[q] = alone.Routing[0]
		ix.maxima[q] = ix.insert(found.Rates, found)
		ix.built = append(ix.built, ix.maxima[q])
		corners = append(corners, found.Rates)
	}
	return corners
}

// burst draws rates near the typical ones: all a little higher, or a few much higher.
func (ix *Index) burst(random *rand.Rand, all bool) []float64 {
	rates := slices.Clone(ix.scale)
	if all {
		for q := range rates {
			rates[q] *= 1 + random.Float64()
		}
		return rates
	}
	for _, q := range random.Perm(len(rates))[:1+random.IntN(1+len(rates)/4)] {
		rates[q] *= 1.5 + 2.5*random.Float64()
	}
	return rates
}

// explore stores the Pareto point at the end of a ray.
func (ix *Index) explore(solver *region.Solver, rates []float64, ray region.Ray) {
	if _, err := solver.Push(ray); err != nil {
		return
	}
	found, _ := solver.Pareto() // cut short, it still reaches as far
	ix.built = append(ix.built, ix.insert(rates, found))
}

// subdivide is section 3.2: it pushes the middle of a simplex along its normal,
// and if that gains anything, examines the simplexes that the new point forms.
func (ix *Index) subdivide(solver *region.Solver, corners [][]float64, meter *simplex.Meter) {
	queue := [][][]float64{corners}
	for done := 0; done < mostSubdivisions && len(queue) > 0 && len(corners) > 1 && !meter.Spent(); done++ {
		facet := queue[0]
		queue = queue[1:]
		middle, normal := ix.middleAndNormal(facet)
		if normal == nil {
			continue
		}
		ray, at := region.Through(middle, normal)
		reach, err := solver.Push(ray)
		if err != nil || reach <= at*(1+flat) {
			continue
		}
		found, _ := solver.Pareto()
		p := ix.insert(ray.Rates(reach), found)
		ix.built = append(ix.built, p)
		dominated := slices.IndexFunc(facet, func(corner []float64) bool { return dominates(p.rates, corner) })
		for i := range facet {
			if (dominated < 0 || dominated == i) && len(queue) < mostSubdivisions {
				next := slices.Clone(facet)
				next[i] = p.rates
				queue = append(queue, next)
			}
		}
	}
}

func dominates(a, b []float64) bool {
	for q := range a {
		if a[q] < b[q]*(1-flat) {
			return false
		}
	}
	return true
}

// middleAndNormal returns no normal for a degenerate simplex. Components that
// point inwards are levelled, since a rate that falls gains nothing.
func (ix *Index) middleAndNormal(facet [][]float64) (middle, normal []float64) {
	n, size := len(ix.scale), len(facet)
	middle = make([]float64, n)
	var limited []int
	for q, p := range ix.maxima {
		if p != nil {
			limited = append(limited, q)
		}
	}
	// Rates are measured in each application's maximum, so that none drowns the others.
	system := mat.NewDense(size, size, nil)
	for i, corner := range facet {
		floats.AddScaled(middle, 1/float64(size), corner)
		for j, q := range limited {
			system.Set(i, j, corner[q]/ix.maxima[q].rates[q])
		}
	}
	var plane mat.VecDense
	if plane.SolveVec(system, mat.NewVecDense(size, slices.Repeat([]float64{1}, size))) != nil {
		return nil, nil
	}
	normal = slices.Repeat([]float64{1}, n)
	least := mat.Max(&plane) / 1000
	for j, q := range limited {
		normal[q] = max(plane.AtVec(j), least) * ix.maxima[q].rates[q]
	}
	return middle, normal
}
