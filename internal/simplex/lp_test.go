package simplex

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"
)

func dense(values ...float64) []Entry {
	var entries []Entry
	for row, v := range values {
		entries = append(entries, Entry{row, v})
	}
	return entries
}

func wantOptimum(t *testing.T, lp *LP, want float64) {
	t.Helper()
	if err := lp.Solve(); err != nil || math.Abs(lp.Objective()-want) > 1e-9 {
		t.Errorf("got %v, %v; want %v", lp.Objective(), err, want)
	}
}

// Beale's example makes the textbook rule cycle.
func TestDoesNotCycle(t *testing.T) {
	lp := New([]float64{0, 0, 1})
	lp.Add(0.75, dense(0.25, 0.5, 0))
	lp.Add(-150, dense(-60, -90, 0))
	lp.Add(0.02, dense(-0.04, -0.02, 1))
	lp.Add(-6, dense(9, 3, 0))
	wantOptimum(t, lp, 0.05)
}

// A solution is optimal if it and its duals are feasible and of equal value. Small whole numbers make many ties.
func TestDualsProveEachOptimumAsColumnsAreAdded(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		limits := make([]float64, 2+random.IntN(12))
		for i := range limits {
			limits[i] = float64(random.IntN(2))
		}
		lp := New(limits)
		for round := range 4 {
			for range 1 + random.IntN(10) {
				column := dense(1) // the first row bounds everything
				for row := 1; row < len(limits); row++ {
					column = append(column, Entry{row, float64(random.IntN(4) - 1)})
				}
				lp.Add(float64(random.IntN(5)-1), column)
			}
			if round == 2 {
				lp.reinvert()
			}
			if err := lp.Solve(); err != nil {
				t.Fatal(seed, err)
			}
			checkCertificate(t, lp, limits)
		}
	}
}

func checkCertificate(t *testing.T, lp *LP, limits []float64) {
	t.Helper()
	used, bound := make([]float64, len(limits)), 0.0
	for v, x := range lp.vars {
		if gain(x.cost, x.entries, lp.Duals()) > 1e-9 {
			t.Errorf("variable %d would still gain", v)
		}
		for _, e := range x.entries {
			used[e.Row] += e.Value * lp.Value(v)
		}
	}
	for row, limit := range limits {
		if bound += limit * lp.Duals()[row]; math.Abs(used[row]-limit) > 1e-9 {
			t.Errorf("row %d sums to %v with its slack, not %v", row, used[row], limit)
		}
	}
	wantOptimum(t, lp, bound)
}

func TestHoldOrdersObjectivesAndSparesTheOriginal(t *testing.T) {
	lp := New([]float64{3, 2})
	x, y := lp.Add(1, dense(1, 1)), lp.Add(0, dense(1, 0))
	wantOptimum(t, lp, 2)
	second := lp.Clone()
	second.Hold(x, 1.5)
	second.SetCost(x, 0)
	second.SetCost(y, 1)
	wantOptimum(t, second, 1.5)
	wantOptimum(t, lp, 2)
}

func TestUnboundedAndOutOfBudget(t *testing.T) {
	lp := New([]float64{1})
	lp.Add(1, dense(-1))
	if err := lp.Solve(); !errors.Is(err, ErrUnbounded) {
		t.Errorf("got %v", err)
	}
	lp.Meter.Limit = 1
	if err := lp.Solve(); !errors.Is(err, ErrBudget) {
		t.Errorf("got %v", err)
	}
}
