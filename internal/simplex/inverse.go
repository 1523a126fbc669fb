package simplex

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

func (lp *LP) slackBasis() {
	clear(lp.inverse)
	for i := range lp.rows {
		lp.inverse[i*lp.rows+i] = 1
		lp.vars[i].place = i
		lp.basis[i] = i
	}
}

// computeDuals corrects the duals by their residual, which also serves when costs have changed.
func (lp *LP) computeDuals() {
	for range 2 {
		for i, v := range lp.basis {
			lp.edge[i] = gain(lp.vars[v].cost, lp.vars[v].entries, lp.duals)
		}
		if floats.Norm(lp.edge, math.Inf(1)) < leastGain/1000 {
			break
		}
		for row := range lp.duals {
			lp.duals[row] += floats.Dot(lp.edge, lp.column(row))
		}
		lp.Meter.Used += int64(len(lp.inverse))
	}
	lp.minGain = max(leastGain, dualNoise*floats.Norm(lp.duals, math.Inf(1)))
}

// residual leaves in pivotRow what the solution misses each limit by, and returns the largest miss.
func (lp *LP) residual() float64 {
	miss := lp.pivotRow
	copy(miss, lp.limits)
	for i, v := range lp.basis {
		for _, e := range lp.vars[v].entries {
			miss[e.Row] -= lp.values[i] * e.Value
		}
	}
	worst := 0.0
	for row, r := range miss {
		worst = max(worst, math.Abs(r)/(1+math.Abs(lp.limits[row])))
	}
	return worst
}

// correct removes the rounding error that pivots have gathered.
func (lp *LP) correct() {
	worst := lp.residual()
	if worst > mostDrift {
		lp.reinvert()
		worst = lp.residual()
	}
	if worst > zeroValue/10 {
		for row, miss := range lp.pivotRow {
			floats.AddScaled(lp.values, miss, lp.column(row))
		}
		lp.Meter.Used += int64(len(lp.inverse))
	}
	lp.computeDuals()
}

// reinvert computes the inverse afresh, by Gauss-Jordan elimination with partial
// pivoting. A column that has become dependent on the others gives way to a slack.
func (lp *LP) reinvert() {
	old := slices.Clone(lp.basis)
	taken := make([]bool, lp.rows)
	for _, v := range old {
		lp.vars[v].place = -1
		if v < lp.rows {
			taken[v] = true
		}
	}
	lp.slackBasis()
	for _, v := range old {
		if v < lp.rows {
			continue
		}
		lp.computeEdge(v)
		place, largest := -1, 1e-14
		for i, d := range lp.edge {
			if !taken[i] && math.Abs(d) > largest {
				place = i
				largest = math.Abs(d)
			}
		}
		if place >= 0 {
			taken[place] = true
			lp.exchange(v, place)
		}
	}
	clear(lp.values)
	for row, limit := range lp.limits {
		floats.AddScaled(lp.values, limit, lp.column(row))
	}
	lp.stalled = false
}
