package scenario

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/planner"
)

const examples = "../../../examples/scenarios/"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type optimum struct {
	Headroom float64 `json:"headroom"`
	SumDelta float64 `json:"sum_delta"`
}

func TestExamplesMatchTheirOptima(t *testing.T) {
	wants := must(filepath.Glob(examples + "burst-*.want.json"))
	if len(wants) == 0 {
		t.Fatal("no examples")
	}
	for _, file := range wants {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".want.json"), func(t *testing.T) {
			var want struct {
				MaxRate            map[string]float64 `json:"max_rate"`
				Relative, Absolute *optimum
			}
			if err := json.Unmarshal(must(os.ReadFile(file)), &want); err != nil {
				t.Fatal(err)
			}
			p := must(Load(strings.Replace(file, ".want", "", 1)))
			for q, rate := range must(planner.MaxRates(p)) {
				near(t, "max_rate of "+p.Apps[q].Name, rate, want.MaxRate[p.Apps[q].Name], 1e-6)
			}
			for h, want := range map[planner.Headroom]*optimum{planner.Relative: want.Relative, planner.Absolute: want.Absolute} {
				if want == nil {
					continue
				}
				plan, sum := must(planner.Solve(p, h)), 0.0
				for _, app := range plan.Apps {
					if h == planner.Relative {
						sum += app.PlannedRate/app.Rate - 1
					} else {
						sum += app.PlannedRate - app.Rate
					}
				}
				near(t, "headroom", plan.Headroom, want.Headroom, 1e-6)
				near(t, "sum_delta", sum, want.SumDelta, 1e-4)
			}
		})
	}
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*math.Abs(want)) {
		t.Errorf("%s is %.10g, want %.10g", what, got, want)
	}
}

// burst returns p with each rate up to twice as high.
func burst(p *planner.Problem, random *rand.Rand) (*planner.Problem, []float64) {
	c, rates := *p, make([]float64, len(p.Apps))
	c.Apps = slices.Clone(p.Apps)
	for q := range rates {
		rates[q] = p.Apps[q].Rate * (1 + random.Float64())
		c.Apps[q].Rate = rates[q]
	}
	return &c, rates
}

// indexQuality returns, in rising order, the index's 1 + headroom over the exact plan's, for random bursts.
func indexQuality(p *planner.Problem, index *planner.Index, bursts int) []float64 {
	random, ratios := rand.New(rand.NewPCG(7, 7)), make([]float64, bursts)
	for i := range ratios {
		c, rates := burst(p, random)
		ratios[i] = (1 + must(index.Plan(rates)).Headroom) / (1 + must(planner.Solve(c, planner.Relative)).Headroom)
	}
	slices.Sort(ratios)
	return ratios
}

func TestIndexIsNearlyExactForBursts(t *testing.T) {
	for _, name := range []string{"3x4", "11x12", "11x12-everywhere", "11x12-network", "11x12-overloaded", "11x12-wide-costs"} {
		p := must(Load(examples + "burst-" + name + ".json"))
		ratios := indexQuality(p, must(planner.NewIndex(p, planner.Relative)), 100)
		t.Logf("%s: median %.4f, worst %.4f", name, ratios[50], ratios[0])
		if ratios[50] < 0.97 || ratios[0] < 0.9 || ratios[99] > 1+1e-7 {
			t.Errorf("%s: the index reaches from %.3f to %.3f of the exact plan, median %.3f", name, ratios[0], ratios[99], ratios[50])
		}
	}
}

// BenchmarkIndex compares a look-up with a cold exact plan, in time and in headroom.
func BenchmarkIndex(b *testing.B) {
	for _, name := range []string{"11x12", "30x50", "100x200"} {
		p := must(Load(examples + "burst-" + name + ".json"))
		var index *planner.Index
		b.Run(name+"/build", func(b *testing.B) {
			for b.Loop() {
				index = must(planner.NewIndex(p, planner.Relative))
			}
			b.ReportMetric(float64(index.Len()), "points")
			b.ReportMetric(float64(index.Bytes()), "bytes")
		})
		b.Run(name+"/exact", func(b *testing.B) {
			for random := rand.New(rand.NewPCG(1, 1)); b.Loop(); {
				c, _ := burst(p, random)
				must(planner.Solve(c, planner.Relative))
			}
		})
		b.Run(name+"/lookup", func(b *testing.B) {
			if index == nil {
				index = must(planner.NewIndex(p, planner.Relative))
			}
			for random := rand.New(rand.NewPCG(1, 1)); b.Loop(); {
				_, rates := burst(p, random)
				must(index.Plan(rates))
			}
			ratios := indexQuality(p, index, 21)
			b.ReportMetric(ratios[10], "median/exact")
			b.ReportMetric(ratios[0], "worst/exact")
		})
	}
}
