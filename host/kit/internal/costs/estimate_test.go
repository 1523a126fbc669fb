package costs

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const microsecond = 1e-6

func costing(perRecord float64, records int) timing {
	return timing{time.Duration(math.Round(perRecord * 1e9 * float64(records))), records}
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6*math.Abs(b) }

func TestDisturbedRoundsDoNotMoveTheCost(t *testing.T) {
	rounds := slices.Repeat([]round{{costing(microsecond, 100)}}, 9)
	rounds[2], rounds[3] = round{costing(50*microsecond, 100)}, round{costing(3*microsecond, 100)}
	if cpu, _, _ := estimate(rounds); !near(cpu, microsecond) {
		t.Errorf("cost %g", cpu)
	}
}

func TestRareCostlyBatchCounts(t *testing.T) {
	one := append(slices.Repeat(round{costing(microsecond, 100)}, 10), timing{cpu: time.Millisecond})
	for _, passes := range []int{1, minRounds, 100} {
		if cpu, _, _ := estimate(slices.Repeat([]round{one}, passes)); !near(cpu, 2*microsecond) {
			t.Errorf("%d passes: cost %g", passes, cpu)
		}
	}
}

func TestIntervalsCoverTheTruth(t *testing.T) {
	const trials = 500
	random := rand.New(rand.NewPCG(1, 1))
	for _, passes := range []int{1, 9, 60} {
		covered := 0
		for range trials {
			rounds := make([]round, passes)
			for i := range passes * 30 {
				rounds[i%passes] = append(rounds[i%passes], costing(microsecond*(1+0.2*random.NormFloat64()), 50+random.IntN(50)))
			}
			if _, low, high := estimate(rounds); low <= microsecond && microsecond <= high {
				covered++
			}
		}
		if share := float64(covered) / trials; share < 0.92 || share > 0.99 {
			t.Errorf("%d passes: %.0f%% of intervals hold the truth", passes, 100*share)
		}
	}
}

func TestIntervalStaysAboveZero(t *testing.T) {
	disturbed := []round{{costing(microsecond, 100)}, {costing(1000*microsecond, 100)}}
	if cpu, low, high := estimate(disturbed); low < microsecond || low > cpu || high < cpu {
		t.Errorf("cost %g, from %g to %g", cpu, low, high)
	}
	if cpu, low, high := estimate([]round{{{records: 1}, {records: 1}}}); cpu != 0 || low != 0 || high != 0 {
		t.Errorf("on a clock that did not move: cost %g, from %g to %g", cpu, low, high)
	}
}

func TestSpread(t *testing.T) {
	if got := spread([]round{{costing(microsecond, 10), costing(3*microsecond, 10), {cpu: time.Second}}}); !near(got, 0.5) {
		t.Errorf("spread %g", got)
	}
}

func TestWarmUpIsDropped(t *testing.T) {
	for _, test := range []struct{ sizes, want []int }{
		{[]int{8, 0}, []int{8, 0}},
		{[]int{16, 20, 0}, []int{20, 0}},
		{[]int{16, 128, 900, 900, 0}, []int{900, 900, 0}},
		{[]int{0, 0, 12}, []int{12}},
	} {
		var r round
		for _, size := range test.sizes {
			r = append(r, timing{records: size})
		}
		if !slices.EqualFunc(r.warm(), test.want, func(t timing, size int) bool { return t.records == size }) {
			t.Errorf("%v kept %v", test.sizes, r.warm())
		}
	}
}

func TestGrowth(t *testing.T) {
	const start = 3 << 20
	for name, test := range map[string]struct {
		size  func(batch int64) int64
		warns bool
	}{
		"flat":                   {func(int64) int64 { return start }, false},
		"a cache that fills":     {func(batch int64) int64 { return start + min(batch, 200)<<17 }, false},
		"garbage, not yet swept": {func(batch int64) int64 { return start + batch<<12 }, false},
		"a steady leak":          {func(batch int64) int64 { return start + batch<<14 }, true},
		"an array that doubles":  {func(batch int64) int64 { return start + 1<<(15+math.Ilogb(float64(batch+1))) }, true},
	} {
		g, row := growth{start: start}, Service{}
		for batch := range int64(1000) {
			g.see(test.size(batch), false)
		}
		if g.warn(&row); (len(row.Warnings) > 0) != test.warns {
			t.Errorf("%s: warnings %q", name, row.Warnings)
		}
	}
}
