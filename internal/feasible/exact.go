package feasible

import (
	"math"
	"slices"

	"github.com/weir/weir/internal/simplex"
)

// Maximize returns the levels between base and top with the highest worth that
// the sites can carry, and of those the highest levels. Unlike Solve it reads the
// sites' limits, so they must be in this process. Only q's Forest, Held and Base are used.
func Maximize(sites []*Site, q *Query, top, worth []float64) ([]float64, error) {
	var resources []row
	for _, s := range sites {
		own, err := s.rows(q)
		if err != nil {
			return nil, err
		}
		resources = append(resources, own...)
	}
	rows := slices.Clone(resources)
	for b, p := range q.Forest.Parent {
		rows = append(rows, row{branch: []int{b}, load: []float64{1}, room: top[b]})
		if p != Trunk {
			rows = append(rows, row{branch: []int{b, p}, load: []float64{1, -1}})
		}
	}
	// The last row ties a variable to the worth, so that the worth can be held.
	limits, columns := make([]float64, len(rows)+1), make([][]simplex.Entry, len(q.Base))
	for i, r := range rows {
		scale := slices.Max(r.load)
		limits[i] = max(0, r.room-r.used(q.Base)) / scale
		for j, b := range r.branch {
			columns[b] = append(columns[b], simplex.Entry{Row: i, Value: r.load[j] / scale})
		}
	}
	lp, most := simplex.New(limits), max(slices.Max(worth), math.SmallestNonzeroFloat64)
	variables := make([]int, len(columns))
	for b, entries := range columns {
		variables[b] = lp.Add(0, append(entries, simplex.Entry{Row: len(rows), Value: -worth[b] / most}))
	}
	total := lp.Add(1, []simplex.Entry{{Row: len(rows), Value: 1}})
	if err := lp.Solve(); err != nil {
		return nil, err
	}
	lp.Hold(total, math.Inf(1))
	for _, b := range q.Forest.Outputs() {
		lp.SetCost(variables[b], 1)
	}
	if err := lp.Solve(); err != nil {
		return nil, err
	}
	levels := make([]float64, len(variables))
	for b, v := range variables {
		levels[b] = q.Base[b] + lp.Value(v)
		if levels[b] > top[b]*(1-tolerance) {
			levels[b] = top[b]
		}
	}
	return confine(q, resources, q.Forest.settle(levels)), nil
}

// confine takes off whatever the solver's rounding has put over a limit.
func confine(q *Query, rows []row, levels []float64) []float64 {
	fitted := slices.Clone(levels)
	for _, r := range rows {
		if r.used(levels) > r.room*(1+tolerance) {
			r.reach(q.Base, levels, fitted)
		}
	}
	return q.Forest.settle(fitted)
}
