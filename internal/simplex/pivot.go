package simplex

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Solve pivots until no variable improves the objective.
func (lp *LP) Solve() error {
	lp.priced = slices.DeleteFunc(lp.priced, func(v int) bool { return lp.vars[v].entries == nil && lp.vars[v].cost == 0 })
	for _, v := range lp.priced {
		lp.vars[v].weight = 1
	}
	lp.stalled = false
	lp.computeDuals()
	entering := lp.price(0)
	for pivots := 1; entering >= 0; pivots++ {
		if lp.Meter.Spent() || pivots > pivotsPerRow*(lp.rows+1) {
			return ErrBudget
		}
		lp.computeEdge(entering)
		place := lp.leaving()
		if place < 0 {
			return ErrUnbounded
		}
		entering = lp.price(lp.pivot(entering, place))
		if entering < 0 || pivots%checkEvery == 0 {
			lp.correct()
			if floats.Min(lp.values) < -mostStray*max(1, floats.Max(lp.values)) {
				return ErrUnstable
			}
			entering = lp.price(0)
		}
	}
	return nil
}

// price returns the variable with the steepest gain, or -1. In the same pass it
// updates the Devex weights for a pivot whose entering variable had the given weight.
func (lp *LP) price(weight float64) int {
	best, steepest, work := -1, 0.0, 0
	for _, v := range lp.priced {
		x := &lp.vars[v]
		if x.place >= 0 {
			continue
		}
		g, along := x.cost, 0.0
		for _, e := range x.entries {
			g -= lp.duals[e.Row] * e.Value
			along += lp.pivotRow[e.Row] * e.Value
		}
		work += len(x.entries)
		if w := along * along * weight; w > x.weight && w < math.MaxFloat32 {
			x.weight = w
		}
		if g > lp.minGain && g*g > steepest*x.weight {
			best = v
			steepest = g * g / x.weight
		}
	}
	lp.Meter.Used += int64(8 * work) // scattered reads cost more than a vector's
	return best
}

func (lp *LP) column(row int) []float64 { return lp.inverse[row*lp.rows : (row+1)*lp.rows] }

func (lp *LP) computeEdge(v int) {
	clear(lp.edge)
	for _, e := range lp.vars[v].entries {
		floats.AddScaled(lp.edge, e.Value, lp.column(e.Row))
	}
}

// leaving is Harris's ratio test: of the positions that block the edge within
// the tolerance, it takes the one with the largest pivot.
func (lp *LP) leaving() int {
	reach := math.Inf(1)
	for i, d := range lp.edge {
		if d > leastPivot {
			reach = min(reach, (max(0, lp.values[i])+zeroValue)/d)
		}
	}
	place, largest := -1, leastPivot
	for i, d := range lp.edge {
		if d > largest && lp.values[i] <= reach*d {
			place = i
			largest = d
		}
	}
	if place < 0 || lp.values[place] > zeroValue {
		lp.stalled = false
		return place
	}
	return lp.breakTie(largest)
}

// breakTie chooses among positions already at zero as if each held a random
// infinitesimal (Wolfe's rule). Every pivot then gains something, however
// small, so no basis comes round again.
func (lp *LP) breakTie(largest float64) int {
	if !lp.stalled {
		lp.stalled = true
		for i := range lp.nudge {
			lp.seed = lp.seed*6364136223846793005 + 1442695040888963407
			lp.nudge[i] = 1 + float64(lp.seed>>11)/(1<<53)
		}
	}
	place, step := -1, math.Inf(1)
	for i, d := range lp.edge {
		if d > leastPivot && d > largest*1e-3 && lp.values[i] <= zeroValue {
			if ratio := max(lp.nudge[i], zeroValue) / d; ratio < step {
				place = i
				step = ratio
			}
		}
	}
	if place < 0 || step > math.MaxFloat32 {
		lp.stalled = false
		return slices.Index(lp.edge, largest)
	}
	floats.AddScaled(lp.nudge, -step, lp.edge)
	lp.nudge[place] = step
	return place
}

// pivot brings v into the basis at place and returns the weight it had.
func (lp *LP) pivot(v, place int) float64 {
	in, out := &lp.vars[v], &lp.vars[lp.basis[place]]
	step := lp.values[place] / lp.edge[place]
	if lp.values[place] <= zeroValue {
		// The limits absorb the stray, so that values still solve the system.
		for _, e := range out.entries {
			lp.limits[e.Row] -= lp.values[place] * e.Value
		}
		step = 0
	}
	floats.AddScaled(lp.values, -step, lp.edge)
	lp.values[place] = step
	g := gain(in.cost, in.entries, lp.duals)
	out.weight = 1
	lp.exchange(v, place)
	floats.AddScaled(lp.duals, g, lp.pivotRow)
	return in.weight
}

// exchange updates the basis and its inverse. A row whose slack is basic has a
// unit column in the inverse, so idle resources cost almost nothing.
func (lp *LP) exchange(v, place int) {
	m, touched := lp.rows, 8
	scale := 1 / lp.edge[place]
	for row := range m {
		f := lp.inverse[row*m+place] * scale
		if math.Abs(f) < 1e-20 {
			f = 0
		} else {
			floats.AddScaled(lp.column(row), -f, lp.edge)
			touched++
		}
		lp.inverse[row*m+place] = f
		lp.pivotRow[row] = f
	}
	lp.vars[lp.basis[place]].place = -1
	lp.vars[v].place = place
	lp.basis[place] = v
	lp.Meter.Used += int64(m * (touched + 16))
}
