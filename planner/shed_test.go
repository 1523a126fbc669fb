package planner_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/weir/weir/planner"
)

// shedChain is an application of one record a second, with a stage of the given cost on each host in turn.
func shedChain(name string, worth float64, hosts []string, costs ...float64) planner.App {
	app := planner.App{Name: name, Rate: 1}
	for s, cost := range costs {
		app.Stages = append(app.Stages, planner.Stage{Parent: s - 1, CPU: cost, Selectivity: 1, Hosts: hosts[s : s+1], Worth: worth})
	}
	return app
}

var hostsAB = []string{"a", "b"}

// onAB puts applications on two hosts of one core.
func onAB(apps ...planner.App) *planner.Problem {
	return &planner.Problem{Hosts: []planner.Host{{Name: "a", CPU: 1}, {Name: "b", CPU: 1}}, Apps: apps}
}

// firstHosts routes every stage to the first host that it may run on.
func firstHosts(p *planner.Problem) *planner.Plan {
	plan := &planner.Plan{}
	for _, app := range p.Apps {
		route := planner.Route{Share: 1}
		for _, stage := range app.Stages {
			route.Hosts = append(route.Hosts, stage.Hosts[0])
		}
		plan.Apps = append(plan.Apps, planner.AppPlan{Name: app.Name, Routes: []planner.Route{route}})
	}
	return plan
}

var shedMethods = map[string]func(*planner.Problem) (*planner.Plan, error){
	"solver": planner.SolveShedding,
	"local":  func(p *planner.Problem) (*planner.Plan, error) { return planner.ShedLocally(p, firstHosts(p)) },
	"fit": func(p *planner.Problem) (*planner.Plan, error) {
		result, err := planner.ShedByFIT(p, firstHosts(p), planner.FITOptions{})
		if err != nil {
			return nil, err
		}
		return result.Plan, nil
	},
}

func shedBy(t *testing.T, method string, p *planner.Problem) *planner.Plan {
	t.Helper()
	plan, err := shedMethods[method](p)
	if err != nil {
		t.Fatal(err)
	}
	checkShedPlan(t, p, plan)
	return plan
}

func wantKeeps(t *testing.T, plan *planner.Plan, want ...float64) {
	t.Helper()
	var got []float64
	for _, app := range plan.Apps {
		got = append(got, app.Keep...)
	}
	if !floats.EqualApprox(got, want, 1e-7) {
		t.Errorf("keeps %v, want %v", got, want)
	}
}

func TestEveryShedMethodKeepsItsPromises(t *testing.T) {
	a, b := hostsAB[:1], hostsAB[1:]
	lossless := func(app planner.App) planner.App { app.Lossless = true; return app }
	share := func(share float64, app planner.App) planner.App { app.MinShare = share; return app }
	reading := shedChain("x", 1, a, 2)
	reading.Host, reading.CPU = "a", 0.5
	idle := shedChain("idle", 1, a, 1)
	idle.Rate = 0
	for name, c := range map[string]struct {
		apps          []planner.App
		keep, planned []float64
	}{
		"no overload": {[]planner.App{shedChain("x", 1, hostsAB, 0.5, 1), shedChain("y", 0, a, 0.5)}, []float64{1, 1}, nil},
		"lossless first": {
			[]planner.App{lossless(shedChain("x", 0.1, a, 0.75)), share(0.5, shedChain("y", 9, a, 1))},
			[]float64{1, 0.25}, []float64{1, 0.25},
		},
		"lossless that does not fit frees other hosts": {
			[]planner.App{lossless(shedChain("x", 1, hostsAB, 4, 2)), shedChain("y", 9, a, 1), shedChain("z", 1, b, 1)},
			[]float64{1, 0, 0.5}, []float64{0.25, 0, 0.5},
		},
		"minimum share": {[]planner.App{share(0.1, shedChain("x", 1, a, 2)), shedChain("y", 9, a, 1)}, []float64{0.1, 0.8}, nil},
		"minimum shares shrink only where they do not fit": {
			[]planner.App{share(0.2, shedChain("x", 1, a, 5)), share(0.1, shedChain("y", 9, a, 10)), share(0.4, shedChain("z", 1, b, 1)), shedChain("w", 9, b, 1)},
			[]float64{0.1, 0.05, 0.4, 0.6}, nil,
		},
		"the worthless get what is left": {[]planner.App{shedChain("x", 0, a, 1), shedChain("y", 1, a, 0.5)}, []float64{0.5, 1}, nil},
		"reading is paid for all":        {[]planner.App{reading}, []float64{0.25}, nil},
		"no rate":                        {[]planner.App{idle, shedChain("y", 1, a, 2)}, []float64{1, 0.5}, nil},
		"no stages":                      {[]planner.App{{Name: "x", Rate: 1}, shedChain("y", 1, a, 2)}, []float64{0.5}, nil},
		"a millionfold overload":         {[]planner.App{shedChain("x", 1, a, 1e6), shedChain("y", 1, a, 0.5)}, []float64{5e-7, 1}, nil},
		"no applications":                {},
	} {
		for method := range shedMethods {
			t.Run(name+"/"+method, func(t *testing.T) {
				plan := shedBy(t, method, onAB(c.apps...))
				wantKeeps(t, plan, c.keep...)
				for q, want := range c.planned {
					if got := plan.Apps[q].PlannedRate; math.Abs(got-want) > 1e-7 {
						t.Errorf("%s is planned at %v, want %v", plan.Apps[q].Name, got, want)
					}
				}
			})
		}
	}
}

func TestShedMethodsRefuseNonsense(t *testing.T) {
	for method, shed := range shedMethods {
		if _, err := shed(onAB(shedChain("x", 1, hostsAB, math.NaN()))); err == nil {
			t.Errorf("%s took a cost of NaN", method)
		}
		if _, err := shed(onAB(shedChain("x", math.Inf(1), hostsAB, 2))); err == nil {
			t.Errorf("%s took an infinite worth", method)
		}
	}
}

func TestShedSolverKeepsTheMostAmongEqualScores(t *testing.T) {
	// Both score 1 a core, and the cheap one keeps more records.
	p := onAB(shedChain("dear", 4, hostsAB, 4), shedChain("cheap", 2, hostsAB, 2))
	wantKeeps(t, shedBy(t, "solver", p), 0, 0.5)
}

func TestShedSolverReroutesBeforeItSheds(t *testing.T) {
	app := shedChain("x", 1, hostsAB, 1.5)
	app.Stages[0].Hosts = nil
	plan := shedBy(t, "solver", onAB(app))
	if wantKeeps(t, plan, 1); len(plan.Apps[0].Routes) != 2 || math.Abs(plan.Headroom-1.0/3) > 1e-9 {
		t.Errorf("got %+v", plan)
	}
}

func TestShedSolverPassesOverWhatCannotRun(t *testing.T) {
	p := onAB(shedChain("gone", 9, []string{"dead"}, 1), shedChain("closed", 9, hostsAB[1:], 1), shedChain("x", 1, hostsAB, 2))
	p.Hosts[1].CPU = 0
	for q := range p.Apps {
		p.Apps[q].MinShare = 0.1
	}
	plan, err := planner.SolveShedding(p)
	if err != nil {
		t.Fatal(err)
	}
	wantKeeps(t, plan, 0, 0, 0.5)
}

func TestShedSolverMatchesNaivePrograms(t *testing.T) {
	for name, c := range map[string]struct {
		shape shedShape
		best  func(*testing.T, *planner.Problem, *planner.Plan) float64
	}{
		"one route": {shedShape{apps: 4, hosts: 4, stages: 4, routes: 1, splits: true, network: true, promises: true}, bestOnRoutes},
		"splits": {
			shedShape{apps: 4, hosts: 5, stages: 4, routes: 2, splits: true},
			func(t *testing.T, p *planner.Problem, _ *planner.Plan) float64 {
				t.Helper()
				return bestOnAnyHosts(t, p)
			},
		},
		"network": {
			shedShape{apps: 4, hosts: 4, stages: 3, routes: 2, network: true},
			func(t *testing.T, p *planner.Problem, _ *planner.Plan) float64 {
				t.Helper()
				return bestOfAllRoutes(t, p)
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(100) {
				p, routes := drawShedding(seed, c.shape)
				got, want := planner.ShedScore(p, shedBy(t, "solver", p)), c.best(t, p, routes)
				if math.Abs(got-want) > 1e-7*want {
					t.Fatalf("seed %d: score %v, want %v", seed, got, want)
				}
			}
		})
	}
}

// With splits, hop costs and a choice of hosts together, the solver is not exact.
func TestShedSolverIsBestOnItsOwnRoutes(t *testing.T) {
	for seed := range uint64(100) {
		p, drawn := drawShedding(seed, shedShape{apps: 4, hosts: 4, stages: 4, routes: 3, splits: true, network: true, promises: true})
		plan := shedBy(t, "solver", p)
		got := planner.ShedScore(p, plan)
		if own, other := bestOnRoutes(t, p, plan), bestOnRoutes(t, p, drawn); got < max(own, other)*(1-1e-6) {
			t.Fatalf("seed %d: score %v, but its own routes allow %v and random ones %v", seed, got, own, other)
		}
		for _, app := range plan.Apps {
			if slices.Min(app.Keep) < 0.01-1e-9 {
				t.Fatalf("seed %d: %s keeps %v", seed, app.Name, app.Keep)
			}
		}
	}
}

// Rates, costs and weights that span many powers of ten make the programs ill-conditioned.
func TestShedMethodsCopeWithWideRanges(t *testing.T) {
	seeds := []uint64{454, 2276, 2506, 2596, 2888, 3010, 3584, 5740, 7450} // These need the solver's last retries.
	for seed := range uint64(150) {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p, routes := drawShedding(seed, shedShape{
				apps: 2 + int(seed%23), hosts: 2 + int(seed%11), stages: 4, routes: 1, splits: seed%2 == 0, network: seed%3 == 0,
			})
			r := rand.New(rand.NewPCG(seed, 1))
			spread := func(low, high float64) float64 { return math.Pow(10, low+r.Float64()*(high-low)) }
			for q := range p.Apps {
				app := &p.Apps[q]
				app.Rate, app.CPU = app.Rate*spread(-1, 3), 0
				for s := range app.Stages {
					app.Stages[s].CPU *= spread(-3, 1)
					app.Stages[s].Worth *= spread(0, 3)
				}
			}
			best := planner.ShedScore(p, shedBy(t, "solver", p))
			if stated := checkedFIT(t, p, routes, planner.FITOptions{Size: 500}, best).Error; stated > planner.DefaultFITError {
				t.Errorf("FIT states an error of %v", stated)
			}
			for q := range p.Apps {
				p.Apps[q].MinShare, p.Apps[q].Lossless, p.Apps[q].Stages[1].Hosts = 0.05, r.IntN(9) == 0, nil
			}
			shedBy(t, "solver", p)
			local, err := planner.ShedLocally(p, routes)
			if err != nil {
				t.Fatal(err)
			}
			checkShedPlan(t, p, local)
		})
	}
}

func TestLocalSheddingIsFeasibleAndExactOnOneHost(t *testing.T) {
	for seed := range uint64(100) {
		hosts := 1 + int(seed%4)
		p, routes := drawShedding(seed, shedShape{apps: 4, hosts: hosts, stages: 4, routes: 2, splits: true, network: hosts > 1, promises: true})
		plan, err := planner.ShedLocally(p, routes)
		if err != nil {
			t.Fatal(err)
		}
		checkShedPlan(t, p, plan)
		got, best := planner.ShedScore(p, plan), bestOnRoutes(t, p, routes)
		if got > best*(1+1e-7) || hosts == 1 && got < best*(1-1e-7) {
			t.Fatalf("seed %d: score %v on %d hosts, and the best is %v", seed, got, hosts, best)
		}
	}
}

func BenchmarkShedding(b *testing.B) {
	for _, size := range [][2]int{{3, 4}, {10, 10}, {50, 25}, {200, 50}, {100, 200}} {
		p, routes := drawShedding(1, shedShape{apps: size[0], hosts: size[1], stages: 4, routes: 2, splits: true, promises: true})
		for name, method := range map[string]func() error{
			"solver": func() error { _, err := planner.SolveShedding(p); return err },
			"fit":    func() error { _, err := planner.ShedByFIT(p, routes, planner.FITOptions{}); return err },
			"local":  func() error { _, err := planner.ShedLocally(p, routes); return err },
		} {
			b.Run(fmt.Sprintf("%dx%d/%s", size[0], size[1], name), func(b *testing.B) {
				for b.Loop() {
					if err := method(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
