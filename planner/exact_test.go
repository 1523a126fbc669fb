package planner

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/optimize/convex/lp"
)

func TestExactPlanAgreesWithGonumOverEveryRoute(t *testing.T) {
	const problems = 300
	compared := 0
	for seed := range uint64(problems) {
		p := wildProblem(rand.New(rand.NewPCG(seed, 1)), 3, 3, 3, 1)
		h, rates := Headroom(seed%2), p.rates()
		plan := solved(Solve(p, h))
		checkFeasible(t, p, plan)

		// Rates are rate + slope·c, and the program's last variable is c + shift.
		slope, shift := rates, 1.0
		if h == Absolute {
			slope, shift = slices.Repeat([]float64{1}, len(rates)), slices.Max(rates)
		}
		floor, worth, growth, sum := make([]float64, len(rates)), make([]float64, len(rates)), map[string]float64{}, 0.0
		for q, app := range plan.Apps {
			// The tiny slack keeps gonum off a degenerate start, where it can cycle.
			floor[q], growth[app.Name] = rates[q]-shift*slope[q]-1e-9*float64(q+1), slope[q]
		}
		first := everyRoute(p, worth, floor)
		first.add(1, growth)
		reach, err := first.maximum()
		if err != nil {
			continue
		}
		for q, app := range plan.Apps {
			floor[q], worth[q] = (rates[q]+slope[q]*plan.Headroom)*(1-1e-9), 1/slope[q]
			sum += app.PlannedRate / slope[q]
		}
		best, err := everyRoute(p, worth, floor).maximum()
		if err != nil {
			continue
		}
		compared++
		wantNear(t, fmt.Sprint("the headroom of problem ", seed), plan.Headroom, reach-shift, 1e-6)
		wantNear(t, fmt.Sprint("the sum of problem ", seed), sum, best, 1e-4)
	}
	if compared < problems*9/10 {
		t.Errorf("gonum solved only %d of %d problems", compared, problems)
	}
}

func TestExactPlanAgreesWithGonumOverComponents(t *testing.T) {
	for seed := range uint64(10) {
		p := paperProblem(seed, 5, 6)
		wantNear(t, "1 + headroom", 1+solved(Solve(p, Relative)).Headroom, solved(everyComponent(p).maximum()), 1e-7)
	}
}

// Too hard for the reference, these are checked against the bound that the solver's own duals give.
func TestDegenerateAndBadlyScaledProblems(t *testing.T) {
	for _, decades := range []float64{0, 3, 6} {
		for seed := range uint64(150) {
			t.Run(fmt.Sprint(decades, "/", seed), func(t *testing.T) {
				p := wildProblem(rand.New(rand.NewPCG(seed, 2)), 12, 6, 4, decades)
				plan := solved(Solve(p, Relative))
				checkFeasible(t, p, plan)
				checkFeasible(t, p, solved(Solve(p, Absolute)))
				for _, app := range plan.Apps {
					if app.PlannedRate < app.Rate*(1+plan.Headroom)*(1-1e-6) {
						t.Errorf("%s is planned at %g, short of the headroom", app.Name, app.PlannedRate)
					}
				}
				if bound := dualBound(p); 1+plan.Headroom < bound*(1-1e-5) {
					t.Errorf("1 + headroom is %g, but the duals allow %g", 1+plan.Headroom, bound)
				}
			})
		}
	}
}

// dualBound is an upper bound on 1 + headroom, whatever the weights: all resources
// together are worth 1, and every record pays at least for its cheapest route.
func dualBound(p *Problem) float64 {
	prefix := map[string]string{"cpu": "cpu ", "net in": "in ", "net out": "out ", "machine cpu": "machine "}
	weights, bill := solved(Bottlenecks(p, Relative)), 0.0
	for q := range p.Apps {
		least := math.Inf(1)
		for _, hosts := range allRoutes(p, &p.Apps[q]) {
			use, price := plainUse(p, &p.Apps[q], hosts), 0.0
			for _, b := range weights {
				price += b.Weight * use[prefix[b.Resource]+b.Host]
			}
			least = min(least, price)
		}
		bill += least * p.Apps[q].Rate
	}
	return 1 / bill
}

func TestCheapStagesStayTogether(t *testing.T) {
	for _, hopCPU := range []float64{0, 1e-6} {
		app := pipeline("one", 100, 1e-3, nil, nil, nil)
		app.HopCPU = hopCPU
		plan := solved(Solve(&Problem{Hosts: oneCoreHosts("a", "b", "c"), Apps: []App{app}}, Relative))
		wantNear(t, "headroom", plan.Headroom, 9, 1e-9)
		for _, r := range plan.Apps[0].Routes {
			if len(slices.Compact(r.Hosts)) != 1 {
				t.Errorf("with hops at %g, a route changes host: %v", hopCPU, plan.Apps[0].Routes)
			}
		}
	}
}

func TestEdgesOfTheModel(t *testing.T) {
	busy, idle := pipeline("busy", 100, 0.001, nil), pipeline("idle", 0, 0.001, nil)
	free, lost := pipeline("free", 100, 0, nil), pipeline("lost", 100, 0.001, []string{"gone"})
	for name, c := range map[string]struct {
		hosts    []Host
		apps     []App
		headroom float64
		planned  []float64
	}{
		"no applications":      {oneCoreHosts("a"), nil, Unlimited, nil},
		"no hosts":             {nil, []App{busy}, -1, []float64{0}},
		"no stages":            {oneCoreHosts("a"), []App{{Name: "copy", Rate: 100, Host: "a", CPU: 0.002}}, 4, []float64{500}},
		"no rate":              {oneCoreHosts("a"), []App{idle}, Unlimited, []float64{0}},
		"no rate beside one":   {oneCoreHosts("a"), []App{idle, busy}, 9, []float64{0, 1000}},
		"no cost":              {oneCoreHosts("a"), []App{free}, Unlimited, []float64{Unlimited}},
		"no cost beside one":   {oneCoreHosts("a"), []App{free, busy}, 9, []float64{Unlimited, 1000}},
		"no host for a stage":  {oneCoreHosts("a"), []App{lost, busy}, -1, []float64{0, 1000}},
		"no cores":             {[]Host{{Name: "a"}}, []App{busy, free}, -1, []float64{0, Unlimited}},
		"no cores on one host": {[]Host{{Name: "a"}, {Name: "b", CPU: 1}}, []App{busy}, 9, []float64{1000}},
	} {
		t.Run(name, func(t *testing.T) {
			p := &Problem{Hosts: c.hosts, Apps: c.apps}
			for _, plan := range []*Plan{solved(Solve(p, Relative)), solved(solved(NewIndex(p, Relative)).Plan(p.rates()))} {
				wantNear(t, "headroom", plan.Headroom, c.headroom, 1e-9)
				for q, app := range plan.Apps {
					if app.Rate > 0 {
						wantNear(t, app.Name, app.PlannedRate, c.planned[q], 1e-9)
					}
					if placeable := app.Name != "lost" && c.hosts != nil; placeable != (len(app.Routes) > 0) {
						t.Errorf("%s has the routes %v", app.Name, app.Routes)
					}
				}
			}
			solved(MaxRates(p))
			solved(Bottlenecks(p, Absolute))
			solved(solved(NewIndex(p, Absolute)).Plan(p.rates()))
		})
	}
}

func TestAbsoluteOverloadStopsAtRateZero(t *testing.T) {
	p := &Problem{Hosts: oneCoreHosts("a"), Apps: []App{pipeline("big", 3000, 0.001, nil), pipeline("small", 10, 0.001, nil)}}
	plan := solved(Solve(p, Absolute))
	wantNear(t, "headroom", plan.Headroom, -2000, 1e-9)
	wantNear(t, "small", plan.Apps[1].PlannedRate, 0, 1e-9)
	checkFeasible(t, p, plan)
}

func TestCoreGainIsWhatOneMoreCoreBuys(t *testing.T) {
	for seed := range uint64(6) {
		p, h := paperProblem(seed, 6, 8), Headroom(seed%2)
		before, gains := solved(Solve(p, h)).Headroom, map[string]float64{}
		for _, b := range solved(Bottlenecks(p, h)) {
			gains[b.Host] = b.CoreGain
		}
		for i := range p.Hosts {
			p.Hosts[i].CPU++
			wantNear(t, "the gain on "+p.Hosts[i].Name, gains[p.Hosts[i].Name], solved(Solve(p, h)).Headroom-before, 1e-7)
			p.Hosts[i].CPU--
		}
	}
}

func TestCheapestCarriesTheRatesAndNoMore(t *testing.T) {
	p := sharedMiddle(1200, 100)
	p.Hosts[0].Speed = 1.1
	plan := solved(Cheapest(p))
	checkFeasible(t, p, plan)
	wantNear(t, "headroom", plan.Headroom, 0, 1e-9)
	wantNear(t, "the share of the faster host", plan.Apps[0].Routes[0].Share, 1100.0/1200, 1e-9)
	wantNear(t, "headroom at half the rate", solved(Assess(p.withRates([]float64{600, 0}), plan)).Headroom, 1, 1e-9)
}

func TestBoundaryLeavesRoomForTheOthers(t *testing.T) {
	p := sharedMiddle(1, 1)
	p.Apps = append(p.Apps, pipeline("third", 500, 0.001, []string{"b"}))
	corners, want := solved(Boundary(p, "one", "two")), [][2]float64{{0, 1500}, {1000, 1500}, {1500, 1000}, {1500, 0}}
	if !slices.EqualFunc(corners, want, func(a, b [2]float64) bool { return math.Hypot(a[0]-b[0], a[1]-b[1]) < 1e-6 }) {
		t.Errorf("corners are %v, want %v", corners, want)
	}
	if p.Apps[2].Rate = 2000; solved(Boundary(p, "one", "two")) != nil {
		t.Error("there is a region although the third application does not fit")
	}
	if _, err := Boundary(p, "one", "none"); err == nil {
		t.Error("an unknown application was accepted")
	}
}

func TestValidateNamesTheFault(t *testing.T) {
	for want, spoil := range map[string]func(*Problem){
		`host "b": cpu is -1`:                       func(p *Problem) { p.Hosts[1].CPU = -1 },
		`application "two": stage "s0": cpu is NaN`: func(p *Problem) { p.Apps[1].Stages[0].CPU = math.NaN() },
		`application "one": rate is +Inf`:           func(p *Problem) { p.Apps[0].Rate = math.Inf(1) },
		`its parent must be`:                        func(p *Problem) { p.Apps[0].Stages[0].Parent = 0 },
		`two hosts are named "a"`:                   func(p *Problem) { p.Hosts[1].Name = "a" },
		`that can be planned`:                       func(p *Problem) { p.Apps = make([]App, MaxSize) },
	} {
		p := sharedMiddle(1, 1)
		spoil(p)
		if _, err := Solve(p, Relative); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// BenchmarkExact gives Solve all three objectives and gonum only the first, with its matrix built beforehand.
func BenchmarkExact(b *testing.B) {
	var problems []*Problem
	for seed := range uint64(5) {
		problems = append(problems, paperProblem(seed, 11, 12))
	}
	b.Run("routes", func(b *testing.B) {
		for b.Loop() {
			for _, p := range problems {
				solved(Solve(p, Relative))
			}
		}
		b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*len(problems)), "ms/plan")
	})
	b.Run("lp.Simplex", func(b *testing.B) {
		for b.Loop() {
			for _, p := range problems {
				b.StopTimer()
				d := everyComponent(p)
				c, a, basis := d.standard()
				b.StartTimer()
				if _, _, err := lp.Simplex(c, a, d.limits, 1e-10, basis); err != nil {
					b.Fatal(err)
				}
			}
		}
		b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*len(problems)), "ms/plan")
	})
}
