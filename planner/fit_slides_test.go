package planner_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/weir/weir/internal/feasible"
	"github.com/weir/weir/planner"
)

// These tests follow "Dealing with Overload in Distributed Stream Processing
// Systems" (Tatbul and Zdonik), slide by slide.

// twoServers is the example of "Load Dependency".
func twoServers() *planner.Problem {
	return onAB(shedChain("one", 1, hostsAB, 1, 3), shedChain("two", 1, hostsAB, 2, 1))
}

// slideTable sends a table up through the hosts, the last one first. It has the
// first of two applications at 0, 1/5, ... 1, and gives the most that the second can keep.
func slideTable(t *testing.T, p *planner.Problem, hosts ...string) []float64 {
	t.Helper()
	query := &feasible.Query{
		Forest: feasible.Forest{Names: []string{"one", "two"}, First: []int{0, 1, 2}, Parent: []int{feasible.Trunk, feasible.Trunk}},
		Base:   []float64{0, 0},
		Axes:   []feasible.Axis{{Output: 0, Top: 1, Steps: 5}, {Output: 1, Top: 1}},
	}
	var reply *feasible.Reply
	for _, host := range slices.Backward(hosts) {
		site, _, err := planner.NewFITSite(p, firstHosts(p), host)
		if err == nil {
			reply, err = site.Answer(query, reply)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return reply.Table
}

const slideEliminated = -1

func wantTable(t *testing.T, got []float64, want ...float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, 1e-9) {
		t.Errorf("table %v, want %v", got, want)
	}
}

func TestSlidesThePlanBestForOneNodeIsNotBestForBoth(t *testing.T) {
	p := twoServers()
	wantKeeps(t, shedBy(t, "solver", onAB(shedChain("one", 1, hostsAB, 1), shedChain("two", 1, hostsAB, 2))), 1, 0)
	wantKeeps(t, shedBy(t, "local", p), 1.0/3, 0)
	best := shedBy(t, "solver", p)
	if wantKeeps(t, best, 0.2, 0.4); math.Abs(planner.ShedScore(p, best)-0.6) > 1e-9 {
		t.Errorf("score %v, want 0.6", planner.ShedScore(p, best))
	}
}

func TestSlidesALeafGeneratesItsFeasibleInputs(t *testing.T) {
	wantTable(t, slideTable(t, twoServers(), "b"), 1, 0.4, slideEliminated, slideEliminated, slideEliminated, slideEliminated)
}

func TestSlidesTheSpreadFollowsAMaximumError(t *testing.T) {
	p, cells := twoServers(), 0
	for _, bound := range []float64{0.3, 0.1, 0.01, 0.001} {
		group := checkedFIT(t, p, firstHosts(p), planner.FITOptions{Error: bound, Passes: -1}, 0.6).Groups[0]
		if group.Error > bound || group.Cells <= cells || float64(group.Cells) > 1/bound+2 {
			t.Errorf("a bound of %v gave %+v", bound, group)
		}
		cells = group.Cells
	}
}

func TestSlidesTheSpreadFollowsAFixedSize(t *testing.T) {
	p, stated := twoServers(), 1.0
	for _, size := range []int{2, 20, 200} {
		group := checkedFIT(t, p, firstHosts(p), planner.FITOptions{Error: 1e-6, Size: size, Passes: -1}, 0.6).Groups[0]
		if group.Cells != size || group.Error >= stated || group.Error <= 1e-6 {
			t.Errorf("a size of %d gave %+v", size, group)
		}
		stated = group.Error
	}
}

func TestSlidesAParentMapsEntriesFromItsOutputToItsInput(t *testing.T) {
	p := twoServers()
	p.Apps[0].Stages[0].Selectivity = 0.5 // b can now take twice as much of a's input.
	wantTable(t, slideTable(t, p, "b"), 1, 0.7, 0.4, 0.1, slideEliminated, slideEliminated)
}

func TestSlidesAParentEliminatesWhatIsInfeasibleForIt(t *testing.T) {
	p := onAB(shedChain("one", 1, hostsAB, 4, 1), shedChain("two", 1, hostsAB, 1, 2))
	wantTable(t, slideTable(t, p, "b"), 0.5, 0.4, 0.3, 0.2, 0.1, 0)
	wantTable(t, slideTable(t, p, "a", "b"), 0.5, 0.2, slideEliminated, slideEliminated, slideEliminated, slideEliminated)
}

func TestSlidesTablesOfSeveralChildrenMergePairwiseAndScoresAdd(t *testing.T) {
	p := onAB(shedChain("one", 1, hostsAB, 1, 2), shedChain("two", 3, []string{"a", "c"}, 1.25, 1.6))
	p.Hosts = append(p.Hosts, planner.Host{Name: "c", CPU: 1})
	for _, children := range [][]string{{"b", "c"}, {"c", "b"}} {
		wantTable(t, slideTable(t, p, children...), 0.625, 0.625, 0.625, slideEliminated, slideEliminated, slideEliminated)
	}
	wantTable(t, slideTable(t, p, "a", "b", "c"), 0.625, 0.625, 0.48, slideEliminated, slideEliminated, slideEliminated)
	checkedFIT(t, p, firstHosts(p), planner.FITOptions{Passes: -1}, 0.21875+3*0.625)
}

func TestSlidesASplitPropagatesTheMaximumRateAndKeepsALocalPlan(t *testing.T) {
	app := shedChain("x", 1, hostsAB, 1.25, 0.5)
	app.Stages = append(app.Stages, planner.Stage{Parent: 0, CPU: 3, Selectivity: 1, Hosts: hostsAB[1:], Worth: 1})
	p := onAB(app)
	// Without a local plan b could take only 1/3.5 of the input, for a score of 0.57.
	plan := checkedFIT(t, p, firstHosts(p), planner.FITOptions{Passes: -1}, 1).Plan
	if wantKeeps(t, plan, 0.8, 0.2); math.Abs(plan.Apps[0].PlannedRate-0.8) > 1e-9 {
		t.Errorf("a carries %v of the input, want 0.8", plan.Apps[0].PlannedRate)
	}
}

func TestSlidesNothingIsDoneWhenTheRatesAreFeasible(t *testing.T) {
	p := twoServers()
	p.Apps[0].Rate, p.Apps[1].Rate = 0.2, 0.4
	result := checkedFIT(t, p, firstHosts(p), planner.FITOptions{}, 0.6)
	if wantKeeps(t, result.Plan, 1, 1); len(result.Groups) > 0 {
		t.Errorf("made tables: %+v", result.Groups)
	}
}

func TestSlidesRatesAreReducedToTheBestEntry(t *testing.T) {
	for _, rate := range []float64{1, 2, 100} {
		p := twoServers()
		p.Apps[0].Rate, p.Apps[1].Rate = rate, rate
		result := checkedFIT(t, p, firstHosts(p), planner.FITOptions{Error: 0.001, Passes: -1}, 0.6)
		one, two := result.Plan.Apps[0].Keep[0]*rate, result.Plan.Apps[1].Keep[0]*rate
		if math.Abs(one-0.2) > 0.002 || math.Abs(two-0.4) > 0.002 || !slices.Equal(result.Groups[0].Chain, hostsAB) {
			t.Errorf("at %v a second, kept %v and %v by way of %v", rate, one, two, result.Groups[0].Chain)
		}
	}
}

// The slides leave server topology as an open challenge.
func TestSlidesARouteMayReturnToAHost(t *testing.T) {
	p := onAB(shedChain("one", 1, []string{"a", "b", "a"}, 0.5, 3, 0.5), shedChain("two", 1, []string{"b", "a"}, 1, 2))
	checkedFIT(t, p, firstHosts(p), planner.FITOptions{Error: 0.001, Passes: -1}, 0.6)
}
