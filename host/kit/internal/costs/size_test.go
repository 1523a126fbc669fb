package costs

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"
)

func TestALinePredictsLargerRecordsOrSaysThatItFitsBadly(t *testing.T) {
	for name, c := range map[string]struct {
		cpu      func(bytes float64) float64
		straight bool
	}{
		"flat":      {func(float64) float64 { return 50 }, true},
		"linear":    {func(n float64) float64 { return 300 + n }, true},
		"by byte":   {func(n float64) float64 { return n }, true},
		"quadratic": {func(n float64) float64 { return n * n }, false},
		"bent":      {func(n float64) float64 { return 1000 + n*n/1000 }, false},
		"root":      {math.Sqrt, false},
		"capped":    {func(n float64) float64 { return min(n, 900) }, false},
	} {
		random := rand.New(rand.NewPCG(1, 2)) // for each case, since they come in any order
		for range 20 {
			var timed bySize
			for g := range sizeGroups {
				bytes := float64(100 + 250*g)
				timed.bytes = append(timed.bytes, bytes)
				timed.cpu = append(timed.cpu, c.cpu(bytes)*(1+0.005*random.NormFloat64()))
			}
			row := Service{CPU: stat.Mean(timed.cpu, nil), BytesIn: stat.Mean(timed.bytes, nil)}
			row.fitLine(timed)
			far := farSize * row.BytesIn
			off := math.Abs((row.CPUBase+far*row.CPUPerByte)/c.cpu(far) - 1)
			if row.FollowsSize() != c.straight || c.straight && off > maxMiss {
				t.Fatalf("%s: off by %.2f with %+v", name, off, row)
			}
		}
	}
}

func TestRecordsOfOneSizeGiveNoLine(t *testing.T) {
	row := Service{CPU: 3, BytesIn: 10}
	row.fitLine(bySize{})
	if row.CPUBase != 3 || row.CPUPerByte != 0 || row.FollowsSize() || len(row.Warnings) > 0 {
		t.Errorf("got %+v", row)
	}
}

func TestASlowSpellDoesNotMakeAFlatCostFitBadly(t *testing.T) {
	random, sizes := rand.New(rand.NewPCG(1, 2)), []float64{100, 350, 600, 850, 1100, 1350, 1600, 1850}
	for range 50 {
		times := make([][]time.Duration, len(sizes))
		for range 12 {
			spell := 1 + random.Float64()
			for g := range times {
				times[g] = append(times[g], time.Duration(5e6*spell*(1+0.03*random.NormFloat64())))
			}
		}
		row := Service{CPU: 50e-6, BytesIn: stat.Mean(sizes, nil)}
		row.fitLine(summarize(sizes, slices.Repeat([]int{100}, len(sizes)), times))
		if len(row.Warnings) > 0 {
			t.Fatalf("got %+v", row)
		}
	}
}
