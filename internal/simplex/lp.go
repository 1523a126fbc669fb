// Package simplex maximises c·x subject to Ax ≤ b and x ≥ 0, where b ≥ 0, by
// the revised primal simplex method.
//
// The solution is feasible from the start and stays so. Columns may be added
// and costs changed at any time, and the next Solve goes on from the basis it
// has. Callers scale rows, columns and costs so that the largest are about 1.
package simplex

import (
	"errors"
	"slices"
)

// Tolerances, for a problem scaled to about 1.
const (
	// zeroValue is how far below zero a variable may stray.
	zeroValue = 1e-11
	// leastPivot is the smallest entry that may be divided by.
	leastPivot = 1e-9
	// leastGain is the smallest reduced cost worth a pivot.
	leastGain = 1e-10
	// dualNoise is the rounding error of a reduced cost, relative to the largest dual.
	dualNoise = 1e-13
	// mostDrift is the residual at which the inverse is computed afresh.
	mostDrift = 1e-9
	// mostStray is how far below zero a corrected variable shows that the basis is ruined.
	mostStray = 1e-7
	// checkEvery is the number of pivots between looks at the residual.
	checkEvery = 100
	// pivotsPerRow bounds one Solve, should rounding defeat the rule against cycling.
	pivotsPerRow = 1000
)

var (
	// ErrUnbounded says that the objective can grow without limit.
	ErrUnbounded = errors.New("the objective is unbounded")
	// ErrUnstable says that rounding has made the solution infeasible.
	ErrUnstable = errors.New("the solver lost its precision")
	// ErrBudget says that the solution is feasible but was not proved optimal.
	ErrBudget = errors.New("the solver ran out of its budget")
)

// Entry is a non-zero coefficient of a column.
type Entry struct {
	Row   int
	Value float64
}

// Meter counts work in multiplications, roughly. Unlike time, the count is
// the same on every run.
type Meter struct {
	Used int64
	// Limit is the work at which solving stops. 0 means none.
	Limit int64
}

// Spent reports whether the limit is reached.
func (m *Meter) Spent() bool { return m.Limit > 0 && m.Used >= m.Limit }

type variable struct {
	entries []Entry
	cost    float64
	floor   float64
	weight  float64 // Devex estimate of the squared length of its edge
	place   int     // position in the basis, or -1
}

// LP is a linear program and its current solution. Variable i < Rows is the slack of row i.
type LP struct {
	// Meter is charged for every pivot. Clones share it.
	Meter *Meter

	rows    int
	limits  []float64 // less what the floors use
	vars    []variable
	priced  []int     // the variables that may enter
	basis   []int     // the variable at each position
	values  []float64 // of the basis, above their floors
	inverse []float64 // of the basis, by columns
	duals   []float64
	minGain float64

	edge, pivotRow []float64 // the entering column and the leaving row, in terms of the basis
	nudge          []float64 // an infinitesimal added to values, which breaks ties
	stalled        bool
	seed           uint64
}

// New returns a program with the given right-hand sides and only slack variables.
func New(limits []float64) *LP {
	m := len(limits)
	lp := &LP{
		Meter: new(Meter), rows: m, limits: slices.Clone(limits), values: slices.Clone(limits),
		vars: make([]variable, 0, 4*m), priced: make([]int, 0, 4*m), basis: make([]int, m),
		inverse: make([]float64, m*m), duals: make([]float64, m), minGain: leastGain,
	}
	lp.allocateScratch()
	units := make([]Entry, m)
	for i := range m {
		units[i] = Entry{i, 1}
		lp.Add(0, units[i:i+1])
	}
	lp.slackBasis()
	return lp
}

func (lp *LP) allocateScratch() {
	m := lp.rows
	scratch := make([]float64, 3*m)
	lp.edge = scratch[:m]
	lp.pivotRow = scratch[m : 2*m]
	lp.nudge = scratch[2*m:]
	lp.stalled = false
}

// Clone returns a copy that can be solved without disturbing lp.
func (lp *LP) Clone() *LP {
	c := *lp
	c.limits = slices.Clone(lp.limits)
	c.values = slices.Clone(lp.values)
	c.duals = slices.Clone(lp.duals)
	c.vars = slices.Clone(lp.vars)
	c.priced = slices.Clone(lp.priced)
	c.basis = slices.Clone(lp.basis)
	c.inverse = slices.Clone(lp.inverse)
	c.allocateScratch()
	lp.Meter.Used += int64(len(lp.inverse))
	return &c
}

// Rows is the number of constraints.
func (lp *LP) Rows() int { return lp.rows }

// Add adds a variable at zero and returns its number. It keeps entries.
func (lp *LP) Add(cost float64, entries []Entry) int {
	lp.vars = append(lp.vars, variable{entries: entries, cost: cost, weight: 1, place: -1})
	lp.priced = append(lp.priced, len(lp.vars)-1)
	return len(lp.vars) - 1
}

// SetCost changes what a unit of v adds to the objective.
func (lp *LP) SetCost(v int, cost float64) { lp.vars[v].cost = cost }

// Value is the level of v in the current solution.
func (lp *LP) Value(v int) float64 {
	x := &lp.vars[v]
	if x.place < 0 {
		return x.floor
	}
	return x.floor + max(0, lp.values[x.place])
}

// Hold keeps v from ever falling below floor, or below its present value if
// that is less. Holding what one objective won and then changing the costs
// optimises several objectives in order.
func (lp *LP) Hold(v int, floor float64) {
	x := &lp.vars[v]
	rise := min(floor, lp.Value(v)) - x.floor
	if rise <= 0 {
		return
	}
	x.floor += rise
	lp.values[x.place] -= rise
	for _, e := range x.entries {
		lp.limits[e.Row] -= rise * e.Value
	}
}

// Objective is the value of the current solution.
func (lp *LP) Objective() float64 {
	sum := 0.0
	for v := range lp.vars {
		sum += lp.vars[v].cost * lp.Value(v)
	}
	return sum
}

// Duals gives, after Solve, what a unit more of each limit would add to the
// objective. The slice is valid until the next Solve.
func (lp *LP) Duals() []float64 { return lp.duals }

// Improves reports whether, after Solve, a column would raise the objective.
func (lp *LP) Improves(cost float64, entries []Entry) bool {
	return gain(cost, entries, lp.duals) > 2*lp.minGain
}

// Retire drops v for good if it is at zero outside the basis, and reports whether it did.
func (lp *LP) Retire(v int) bool {
	x := &lp.vars[v]
	if v < lp.rows || x.place >= 0 || x.floor > 0 {
		return false
	}
	x.entries = nil
	x.cost = 0
	return true
}

func gain(cost float64, entries []Entry, duals []float64) float64 {
	for _, e := range entries {
		cost -= duals[e.Row] * e.Value
	}
	return cost
}
