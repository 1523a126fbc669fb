package planner_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/weir/weir/planner"
)

// checkedFIT fails unless FIT's plan is feasible, keeps the minimum shares, and scores what it claims.
func checkedFIT(t *testing.T, p *planner.Problem, routes *planner.Plan, o planner.FITOptions, best float64) *planner.FITResult {
	t.Helper()
	result, err := planner.ShedByFIT(p, routes, o)
	if err != nil {
		t.Fatal(err)
	}
	checkShedPlan(t, p, result.Plan)
	if score := planner.ShedScore(p, result.Plan); score < best*(1-result.Error-1e-7) || score > best*(1+1e-7) {
		t.Fatalf("score %v with a stated error of %v, but the best is %v", score, result.Error, best)
	}
	for q, app := range result.Plan.Apps {
		for _, keep := range app.Keep {
			if keep < p.Apps[q].MinShare-1e-9 {
				t.Fatalf("%s keeps %v", app.Name, app.Keep)
			}
		}
	}
	return result
}

func TestFITHoldsItsStatedBound(t *testing.T) {
	for seed := range uint64(300) {
		shape := shedShape{
			apps: 1 + int(seed%5), hosts: 2 + int(seed%3), stages: 4, routes: 1 + int(seed%7%3),
			splits: seed%2 == 0, network: seed%4 < 2, promises: seed%8 < 4,
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p, routes := drawShedding(seed, shape)
			best := bestOnRoutes(t, p, routes)
			for _, bound := range []float64{0.2, 0.05, 0.01} {
				if got := checkedFIT(t, p, routes, planner.FITOptions{Error: bound, Size: 2000}, best).Error; got > bound {
					t.Errorf("asked for an error of %v, got %v", bound, got)
				}
			}
			// A table alone may miss the bound, but what it states is still true.
			for _, size := range []int{1, 30, 2000} {
				for _, group := range checkedFIT(t, p, routes, planner.FITOptions{Size: size, Passes: -1}, best).Groups {
					if group.Cells > size || group.PricePasses > 0 {
						t.Errorf("asked for at most %d cells and no prices, got %+v", size, group)
					}
				}
			}
		})
	}
}

func TestFITStaysUsefulWithManyInputs(t *testing.T) {
	for _, size := range [][2]int{{10, 5}, {10, 20}, {50, 3}, {50, 25}, {200, 10}, {200, 50}} {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(size, seed), func(t *testing.T) {
				shape := shedShape{apps: size[0], hosts: size[1], stages: 3, routes: 1, splits: seed%2 == 0, network: seed < 2, promises: true}
				p, routes := drawShedding(seed, shape)
				best := planner.ShedScore(p, shedBy(t, "solver", p))
				result := checkedFIT(t, p, routes, planner.FITOptions{}, best)
				if result.Error > planner.DefaultFITError {
					t.Errorf("the error is %v", result.Error)
				}
				for _, group := range result.Groups {
					if group.Passes > 100 {
						t.Errorf("took %d passes", group.Passes)
					}
				}
				checkedFIT(t, p, routes, planner.FITOptions{Passes: 2}, best)
			})
		}
	}
}

func TestFITKeepsApartWhatDoesNotCompete(t *testing.T) {
	p := &planner.Problem{Hosts: []planner.Host{{Name: "roomy", CPU: 1000}}}
	lossless := planner.App{Name: "everywhere", Rate: 1, Lossless: true}
	for i := range 50 {
		host := fmt.Sprint("h", i)
		p.Hosts = append(p.Hosts, planner.Host{Name: host, CPU: 1})
		hosts := []string{"roomy", host}
		p.Apps = append(p.Apps, shedChain(host+"x", 1, hosts, 1, 1), shedChain(host+"y", 3, hosts, 1, 2))
		lossless.Stages = append(lossless.Stages, planner.Stage{Parent: i - 1, CPU: 0.5, Selectivity: 1, Hosts: hosts[1:]})
	}
	p.Apps = append(p.Apps, lossless)
	result := checkedFIT(t, p, firstHosts(p), planner.FITOptions{}, 50*0.75)
	if len(result.Groups) != 50 {
		t.Fatalf("got %d groups, want 50", len(result.Groups))
	}
	for _, group := range result.Groups {
		if len(group.Inputs) != 2 || len(group.Chain) != 1 || group.Cells > 21 || group.PricePasses > 0 {
			t.Fatalf("got %+v", group)
		}
	}
}

func TestFITSharesDoNotJumpWithNoise(t *testing.T) {
	previous := map[string][]float64{"x": {0.25}, "y": {0.25}}
	for _, noise := range []float64{0.998, 1.002} {
		p := onAB(shedChain("x", noise, hostsAB, 2), shedChain("y", 1, hostsAB, 2))
		wantKeeps(t, checkedFIT(t, p, firstHosts(p), planner.FITOptions{Previous: previous}, max(noise, 1)/2).Plan, 0.25, 0.25)
	}
	p := onAB(shedChain("x", 2, hostsAB, 2), shedChain("y", 1, hostsAB, 2))
	wantKeeps(t, checkedFIT(t, p, firstHosts(p), planner.FITOptions{Previous: previous}, 1).Plan, 0.5, 0)
}

func TestFITExplainsBadInput(t *testing.T) {
	p := onAB(shedChain("x", 1, hostsAB, 1, 2))
	routed := func(hosts ...string) *planner.Plan {
		return &planner.Plan{Apps: []planner.AppPlan{{Name: "x", Routes: []planner.Route{{Hosts: hosts, Share: 1}}}}}
	}
	for want, c := range map[string]struct {
		routes  *planner.Plan
		options planner.FITOptions
	}{
		"routes are needed":    {nil, planner.FITOptions{}},
		"1 hosts for 2 stages": {routed("a"), planner.FITOptions{}},
		`unknown host "c"`:     {routed("a", "c"), planner.FITOptions{}},
		"error bound":          {routed("a", "b"), planner.FITOptions{Error: math.NaN()}},
		"table size":           {routed("a", "b"), planner.FITOptions{Size: planner.MaxFITSize + 1}},
	} {
		if _, err := planner.ShedByFIT(p, c.routes, c.options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// What the stage cannot use of a host goes to an application that is worth less.
func TestFITGivesAStatefulStageOneCoreOnEachHost(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stage planner.Stage
		hosts []string
		want  [2]float64
	}{
		"serial": {planner.Stage{Serial: true}, []string{"a"}, [2]float64{0.25, 0.5}},
		"keyed":  {planner.Stage{Serial: true, Keyed: &planner.Keyed{Home: "a"}}, []string{"a", "fast"}, [2]float64{0.5, 0.5}},
		"fast":   {planner.Stage{Serial: true}, []string{"fast"}, [2]float64{0.5, 0.75}},
	} {
		c.stage.Parent = planner.Ingress
		c.stage.CPU = 0.001
		c.stage.Worth = 10
		p := &planner.Problem{Hosts: []planner.Host{{Name: "a", CPU: 3}, {Name: "fast", CPU: 3, Speed: 2}}, Apps: []planner.App{
			{Name: "stateful", Rate: 4000, Stages: []planner.Stage{c.stage}},
			{Name: "plain", Rate: 4000, Stages: []planner.Stage{{Parent: planner.Ingress, CPU: 0.001, Worth: 1}}},
		}}
		routes := &planner.Plan{Apps: []planner.AppPlan{{}, {Routes: []planner.Route{{Hosts: []string{"a"}, Share: 1}}}}}
		for _, host := range c.hosts {
			routes.Apps[0].Routes = append(routes.Apps[0].Routes, planner.Route{Hosts: []string{host}, Share: 1 / float64(len(c.hosts))})
		}
		result, err := planner.ShedByFIT(p, routes, planner.FITOptions{Error: 0.001})
		if err != nil {
			t.Fatal(err)
		}
		for q, app := range result.Plan.Apps {
			if math.Abs(app.Keep[0]-c.want[q]) > 0.01 {
				t.Errorf("%s: %s keeps %v, not %v", name, app.Name, app.Keep, c.want[q])
			}
		}
	}
}
