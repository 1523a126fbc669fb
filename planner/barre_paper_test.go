package planner

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/planner/internal/region"
)

// These tests follow Drougas and Kalogeraki, "Accommodating Bursts in Distributed
// Stream Processing Systems", claim by claim. Those of its section 5 on missed
// records and delay are with the experiment, in tools/internal/experiment/burst.
//
// The region of sharedMiddle has the corners (2000, 0), (2000, 1000), (1000, 2000) and (0, 2000).

func plannedRates(plan *Plan) []float64 {
	var rates []float64
	for _, app := range plan.Apps {
		rates = append(rates, app.PlannedRate)
	}
	return rates
}

func wantPlanned(t *testing.T, plan *Plan, want ...float64) {
	t.Helper()
	for q, app := range plan.Apps {
		wantNear(t, "the planned rate of "+app.Name, app.PlannedRate, want[q], 1e-6)
	}
}

// Section 2.1: a service may be run by several components, each taking part of the data.
func TestPaperAServiceSpreadsOverComponents(t *testing.T) {
	p := &Problem{Hosts: []Host{{Name: "a", CPU: 3}, {Name: "b", CPU: 1}}, Apps: []App{pipeline("one", 3500, 0.001, nil)}}
	routes := solved(Solve(p, Absolute)).Apps[0].Routes
	if len(routes) != 2 || math.Abs(routes[0].Share-0.75) > 1e-9 {
		t.Errorf("routes are %v", routes)
	}
}

// Equation 1: no node is asked for more of any resource than it has.
func TestPaperCapacityHoldsForEveryResource(t *testing.T) {
	app := pipeline("one", 1, 0.001, []string{"b"})
	app.Host, app.Bytes = "a", 100
	for want, hosts := range map[float64][]Host{
		1000: oneCoreHosts("a", "b"),
		500:  {{Name: "a", CPU: 1, Net: 5e4}, {Name: "b", CPU: 1}},
		200:  {{Name: "a", CPU: 1}, {Name: "b", CPU: 1, Net: 2e4}},
	} {
		wantPlanned(t, solved(Solve(&Problem{Hosts: hosts, Apps: []App{app}}, Absolute)), want)
	}
}

// Equation 2: a stage receives its parent's input times the parent's selectivity.
func TestPaperFlowIsConserved(t *testing.T) {
	app := pipeline("one", 1, 0.001, []string{"a"}, []string{"a"})
	app.Stages[0].Selectivity = 0.25
	wantPlanned(t, solved(Solve(&Problem{Hosts: oneCoreHosts("a"), Apps: []App{app}}, Absolute)), 800)
}

// Section 2.2: the feasible region is convex, and a point's assignment also works for the points that it dominates.
func TestPaperRegionIsConvexAndClosedDownwards(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	p := paperProblem(2, 4, 5)
	pareto := func() *Plan {
		return solved(Solve(p.withRates([]float64{random.Float64(), random.Float64(), random.Float64(), random.Float64()}), Relative))
	}
	for range 30 {
		a, b, weight := pareto(), plannedRates(pareto()), random.Float64()
		between, below := plannedRates(a), plannedRates(a)
		for q := range b {
			between[q] += weight * (b[q] - between[q])
			below[q] *= random.Float64()
		}
		if solved(Solve(p.withRates(between), Relative)).Headroom < -1e-7 || solved(Assess(p.withRates(below), a)).Headroom < -1e-7 {
			t.Fatalf("%v or %v does not fit", between, below)
		}
	}
}

// Equations 3 and 4: every application can burst by its δ at once, with no change of assignment.
func TestPaperBurstsWithinDeltaNeedNoNewAssignment(t *testing.T) {
	p := paperProblem(3, 11, 12)
	checkFeasible(t, p, solved(Solve(p, Absolute)))
}

// Equation 5 and figure 6: the δs are equal, and as large as they can be.
func TestPaperDeltasAreEqual(t *testing.T) {
	plan := solved(Solve(sharedMiddle(900, 500), Absolute))
	wantNear(t, "c", plan.Headroom, 800, 1e-9)
	wantPlanned(t, plan, 1700, 1300)
}

// Equation 6 and figure 7: a δ grows beyond c where that costs the others nothing.
func TestPaperSpareCapacityRaisesOneDelta(t *testing.T) {
	plan := solved(Solve(sharedMiddle(1800, 100), Absolute))
	wantNear(t, "c", plan.Headroom, 200, 1e-9)
	wantPlanned(t, plan, 2000, 1000)
}

// Section 2.2: maximising the sum ends on a Pareto point, so no rate can grow alone.
func TestPaperPlanIsAParetoPoint(t *testing.T) {
	p := paperProblem(4, 6, 8)
	rates := plannedRates(solved(Solve(p, Absolute)))
	for q := range rates {
		higher := slices.Clone(rates)
		higher[q] *= 1.01
		if solved(Solve(p.withRates(higher), Relative)).Headroom >= 0 {
			t.Errorf("application %d can grow", q)
		}
	}
}

// Equation 7: each application's maximum is a max-flow problem of its own.
func TestPaperMaximumOfEachApplication(t *testing.T) {
	for _, rate := range solved(MaxRates(sharedMiddle(1, 5000))) {
		wantNear(t, "the maximum", rate, 2000, 1e-9)
	}
}

// Section 3.1: the index points are the vertices that are also Pareto points.
func TestPaperParetoVertices(t *testing.T) {
	corners := solved(Boundary(sharedMiddle(1, 1), "one", "two"))
	for _, want := range [][2]float64{{1000, 2000}, {2000, 1000}} {
		if !slices.ContainsFunc(corners, func(c [2]float64) bool { return math.Hypot(c[0]-want[0], c[1]-want[1]) < 1e-6 }) {
			t.Errorf("%v is not among %v", want, corners)
		}
	}
}

// Sections 3.2 and 4: subdivision finds the facets, so a linear combination of index
// points is optimal for any rates, however far from those that the index was built for.
func TestPaperCombinedIndexPointsAreOptimal(t *testing.T) {
	for _, h := range []Headroom{Absolute, Relative} {
		p := sharedMiddle(1000, 1)
		index := solved(NewIndex(p, h))
		for angle := 0.05; angle < math.Pi/2; angle += 0.05 {
			rates := []float64{1200 * math.Cos(angle), 1200 * math.Sin(angle)}
			ray, now := h.ray(rates)
			mixed := index.points.Mix(rates, ray)
			wantNear(t, "headroom", index.space.Reach(mixed, ray)-now, solved(Solve(p.withRates(rates), h)).Headroom, 1e-3)
		}
	}
}

// Section 4, case 2: an index point that dominates the point sought is taken in its place.
func TestPaperDominatingIndexPointIsChosen(t *testing.T) {
	wantPlanned(t, solved(solved(NewIndex(sharedMiddle(500, 500), Absolute)).Plan([]float64{1800, 100})), 2000, 1000)
}

// Section 4: any combination of assignments is feasible, so no look-up can overload a node.
func TestPaperLookupsAreFeasible(t *testing.T) {
	for seed := range uint64(30) {
		random, h := rand.New(rand.NewPCG(seed, 6)), Headroom(seed%2)
		p := wildProblem(random, 5, 5, 4, 2)
		index := solved(NewIndex(p, h))
		for range 5 {
			rates := p.rates()
			for q := range rates {
				rates[q] *= float64(random.IntN(10)) * random.Float64()
			}
			plan := solved(index.Plan(rates))
			checkFeasible(t, p, plan)
			if best := solved(Solve(p.withRates(rates), h)).Headroom; plan.Headroom > best+1e-6*max(1, math.Abs(best)) {
				t.Errorf("seed %d: the index claims %v, more than the optimum %v", seed, plan.Headroom, best)
			}
		}
	}
}

// Figure 11: the number of index points grows no faster than the number of applications.
func TestPaperIndexGrowsLinearly(t *testing.T) {
	for _, apps := range []int{2, 4, 8, 16} {
		if n := solved(NewIndex(paperProblem(5, apps, 12), Relative)).Len(); n <= apps || n > 7*apps+32 {
			t.Errorf("%d points for %d applications", n, apps)
		}
	}
}

// Section 3: online, a burst is met from the stored assignments, and leaves room for the next one.
func TestPaperOnlinePhaseProvidesForFurtherBursts(t *testing.T) {
	l := newLeader(sharedMiddle(1000, 500), BARREOptions{})
	l.run(time.Second)
	l.rates["two"] = 1500
	got := l.run(2 * reportSpan)
	if len(got) == 0 || got[0].Method != "index" || solved(Assess(l.truth(), got[0].Plan)).Headroom < 0.05 {
		t.Errorf("got %v", causes(got))
	}
}

// Beyond the paper: exact answers join the index, which forgets the oldest.
func TestIndexKeepsABoundedNumberOfJoinedPoints(t *testing.T) {
	p := paperProblem(6, 5, 6)
	index, random := solved(NewIndex(p, Relative)), rand.New(rand.NewPCG(1, 7))
	built := index.Len()
	for range 100 {
		rates := p.rates()
		rates[random.IntN(len(rates))] *= 50 * random.Float64()
		point := solved(exact(index.space, Relative, rates, nil, nil))
		index.points.Join(rates, point)
		ray := region.Ray{Slope: rates}
		wantNear(t, "the reach at a joined point", index.space.Reach(index.points.Mix(rates, ray), ray), point.Reach, 1e-6)
	}
	if index.Len() > built+32 {
		t.Errorf("%d points after %d were built", index.Len(), built)
	}
}
