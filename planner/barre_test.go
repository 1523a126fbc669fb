package planner

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat/distuv"
)

const reportSpan = 50 * time.Millisecond

// leader drives a policy as a live leader does. Jobs take one report to run.
type leader struct {
	policy  Policy
	problem *Problem
	random  *rand.Rand
	rates   map[string]float64 // the declared ones unless set
	held    map[string]bool
	clump   float64 // records that arrive together
	noise   float64 // of each measured cost

	now       time.Duration
	running   []Job
	jobs      map[string]int
	decisions []Decision // those with a plan, since the last run
	plan      *Plan
}

func newLeader(p *Problem, options BARREOptions) *leader {
	return &leader{
		policy: NewBARRE(options), problem: p, random: rand.New(rand.NewPCG(3, 4)), clump: 1,
		rates: map[string]float64{}, held: map[string]bool{}, jobs: map[string]int{},
	}
}

func (l *leader) rate(app App) float64 {
	if rate, set := l.rates[app.Name]; set {
		return rate
	}
	return app.Rate
}

func (l *leader) observe() Observation {
	o := Observation{Now: l.now, Done: l.running}
	if l.noise == 0 {
		o.Problem = l.problem
	} else if l.now%(5*reportSpan) == 0 {
		o.Problem = l.problem.Tidy()
		o.Problem.measures(func(v *float64, what, _ string) {
			if what == "cost" && *v < 0.1 { // CPU, not selectivity
				*v *= 1 + l.noise*l.random.NormFloat64()
			}
		})
	}
	for _, app := range l.problem.Apps {
		a := Arrivals{App: app.Name, Span: reportSpan, HeldBack: l.held[app.Name]}
		if mean := l.rate(app) * reportSpan.Seconds(); mean > 0 {
			a.Records = l.clump * distuv.Poisson{Lambda: mean / l.clump, Src: l.random}.Rand()
		}
		if l.now > 0 {
			o.Arrivals = append(o.Arrivals, a)
		}
	}
	return o
}

// run steps the policy for a while and returns the decisions that had a plan.
func (l *leader) run(length time.Duration) []Decision {
	l.decisions = nil
	for end := l.now + length; l.now < end; l.now += reportSpan {
		d := l.policy.Step(l.observe())
		if l.running = d.Jobs; d.Plan != nil {
			l.plan, l.decisions = d.Plan, append(l.decisions, d)
		}
		for _, job := range d.Jobs {
			job.Run()
			l.jobs[fmt.Sprintf("%T", job)]++
		}
	}
	return l.decisions
}

// truth is the problem at the rates really offered.
func (l *leader) truth() *Problem {
	rates := l.problem.rates()
	for q, app := range l.problem.Apps {
		rates[q] = l.rate(app)
	}
	return l.problem.withRates(rates)
}

// quality is the 1 + headroom of the routes in force over that of the best ones.
func (l *leader) quality() float64 {
	return (1 + solved(Assess(l.truth(), l.plan)).Headroom) / (1 + solved(Solve(l.truth(), Relative)).Headroom)
}

func (l *leader) wantQuality(t *testing.T, least float64) {
	t.Helper()
	if q := l.quality(); q < least {
		t.Errorf("the routes reach %.3f of the best, want %v; decisions: %v", q, least, causes(l.decisions))
	}
}

func causes(decisions []Decision) []string {
	var list []string
	for _, d := range decisions {
		list = append(list, d.Method+": "+d.Cause)
	}
	return list
}

func TestBurstIsAnsweredFromTheIndexThenExactly(t *testing.T) {
	slow := 0
	for seed := range uint64(20) {
		l := newLeader(sharedMiddle(1000, 1000), BARREOptions{})
		l.random = rand.New(rand.NewPCG(seed, 0))
		l.run(2 * time.Second)
		l.rates["one"] = 1800
		first := l.run(2 * reportSpan)
		if first == nil { // chance can hide a burst for a report more
			first, slow = l.run(reportSpan), slow+1
		}
		if len(first) == 0 || slow > 2 || first[0].Method != "index" || !strings.HasPrefix(first[0].Cause, "burst in one") || first[0].Reaction <= 0 {
			t.Fatalf("seed %d: after 100 ms: %v", seed, causes(first))
		}
		l.wantQuality(t, 0.87)
		all := slices.Concat(first, l.run(2*time.Second))
		if len(all) < 2 || len(all) > 6 || all[1].Method != "exact" {
			t.Errorf("seed %d: %v", seed, causes(all))
		}
		l.wantQuality(t, 0.93)
	}
}

func TestNoiseChangesNoPlan(t *testing.T) {
	for name, c := range map[string]struct {
		problem *Problem
		clump   float64
	}{
		"paper":           {paperProblem(1, 11, 12), 1},
		"nearly full":     {sharedMiddle(1450, 1450), 1},
		"overloaded":      {sharedMiddle(2500, 2500), 1},
		"a trickle":       {sharedMiddle(3, 1000), 1},
		"clumps of fifty": {sharedMiddle(1000, 1000), 50},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLeader(c.problem, BARREOptions{Solver: true})
			l.clump, l.noise = c.clump, 0.1
			l.run(10 * time.Second)
			clear(l.jobs)
			if late := l.run(2 * time.Minute); len(late) > 5 {
				t.Errorf("%d plans in two minutes: %v", len(late), causes(late))
			}
			if l.jobs["*planner.exactJob"] > 140 || l.jobs["*planner.indexJob"] > 12 {
				t.Errorf("jobs in two minutes: %v", l.jobs)
			}
			if l.plan.Apps[0].Keep == nil {
				l.wantQuality(t, 0.85)
			}
		})
	}
}

func TestSlowDriftIsFollowed(t *testing.T) {
	l := newLeader(sharedMiddle(1000, 1000), BARREOptions{})
	for i := range 60 {
		l.rates["one"] = 1000 + 10*float64(i)
		l.problem.Hosts[0].CPU = 1 - 0.005*float64(i)
		l.run(time.Second)
	}
	l.wantQuality(t, 0.9)
}

func TestChangesOfTheClusterAreAnsweredInTheSameStep(t *testing.T) {
	for cause, change := range map[string]func(p *Problem){
		"host b is no longer usable":      func(p *Problem) { p.Hosts = oneCoreHosts("a", "c") },
		"host d became usable":            func(p *Problem) { p.Hosts = oneCoreHosts("a", "b", "c", "d") },
		"application one stopped":         func(p *Problem) { p.Apps = p.Apps[1:] },
		"application new started":         func(p *Problem) { p.Apps = append(p.Apps, pipeline("new", 900, 0.001, []string{"a"})) },
		"application two changed":         func(p *Problem) { p.Apps[1].Stages[0].Name = "other" },
		"the usable hosts of two changed": func(p *Problem) { p.Apps[1].Stages[0].Hosts = []string{"a"} },
		"CPU of a changed":                func(p *Problem) { p.Hosts[0].CPU = 0.2 },
		"CPU of b changed":                func(p *Problem) { p.Hosts[1].CPU = 0 },
		"cost of one changed":             func(p *Problem) { p.Apps[0].Stages[0].CPU *= 3 },
	} {
		l := newLeader(sharedMiddle(500, 500), BARREOptions{})
		l.run(2 * time.Second)
		change(l.problem)
		if got := l.run(reportSpan); len(got) != 1 || got[0].Cause != cause {
			t.Errorf("got %v, want %q", causes(got), cause)
			continue
		}
		checkFeasible(t, l.problem, l.plan)
		l.wantQuality(t, 0.9)
	}
}

func TestOrderOfHostsIsNoChange(t *testing.T) {
	l := newLeader(sharedMiddle(500, 500), BARREOptions{})
	l.run(time.Second)
	l.problem = sharedMiddle(500, 500)
	slices.Reverse(l.problem.Hosts)
	slices.Reverse(l.problem.Apps[0].Stages[0].Hosts)
	if got := l.run(time.Second); got != nil {
		t.Errorf("got %v", causes(got))
	}
}

func TestALargeClusterIsBalancedAtOnceAndSolvedLater(t *testing.T) {
	l := newLeader(paperProblem(1, 60, 80), BARREOptions{})
	if got := l.run(reportSpan); len(got) != 1 || got[0].Method != "balance" {
		t.Fatalf("got %v", causes(got))
	}
	checkFeasible(t, l.problem, l.plan)
	l.wantQuality(t, 0.85)
	l.problem.Hosts = l.problem.Hosts[1:]
	l.run(reportSpan) // the job that comes back is for hosts that no longer exist
	checkFeasible(t, l.problem, l.plan)
	if got := l.run(reportSpan); !slices.ContainsFunc(got, func(d Decision) bool { return d.Method == "exact" }) {
		t.Errorf("got %v", causes(got))
	}
}

func TestHeldBackSourceGetsAllThatIsSpare(t *testing.T) {
	l := newLeader(sharedMiddle(0, 500), BARREOptions{Solver: true})
	l.problem.Apps[0].Lossless = true
	l.held["one"], l.rates["one"] = true, 20
	for range 4 {
		l.run(reportSpan)
		// The source gives what the routes can carry beside the other application.
		for l.rates["one"] = 2000; solved(Assess(l.truth(), l.plan)).Headroom < -1e-6; {
			l.rates["one"] -= 10
		}
	}
	if l.rates["one"] < 1950 {
		t.Errorf("it runs at %v of 2000", l.rates["one"])
	}
	if got := l.run(20 * time.Second); len(got) > 1 || l.plan.Apps[1].Keep != nil {
		t.Errorf("decisions %v, and the other keeps %v", causes(got), l.plan.Apps[1].Keep)
	}
}

func TestLosslessSourceThatIsPushedBackOnIsServedFirst(t *testing.T) {
	l := newLeader(&Problem{Hosts: oneCoreHosts("a"), Apps: []App{pipeline("one", 400, 0.001, nil), pipeline("two", 550, 0.001, nil)}}, BARREOptions{Solver: true})
	l.problem.Apps[0].Lossless = true
	l.run(time.Second)
	for range 60 { // it now has 800 a second to give
		room := 450.0
		if keep := l.plan.Apps[1].Keep; keep != nil {
			room = 1000 - 550*keep[0]
		}
		l.rates["one"], l.held["one"] = min(800, room), room < 800
		l.run(reportSpan)
	}
	if l.rates["one"] < 720 {
		t.Errorf("it runs at %v of 800", l.rates["one"])
	}
}

func TestUnknownRatesAndCostsStillGetRoutes(t *testing.T) {
	app := pipeline("new", 0, 0, nil, nil)
	app.Host = "b"
	l := newLeader(&Problem{Hosts: oneCoreHosts("a", "b"), Apps: []App{app}}, BARREOptions{})
	l.run(time.Second)
	if routes := l.plan.Apps[0].Routes; len(routes) != 1 || !slices.Equal(routes[0].Hosts, []string{"b", "b"}) {
		t.Errorf("routes are %v, want it to stay at its ingress", routes)
	}
	l.problem.Apps[0].Stages[0].CPU, l.problem.Apps[0].Stages[1].CPU = 0.001, math.NaN()
	l.run(time.Second)
	l.rates["new"] = 1500
	l.run(2 * reportSpan)
	if routes := l.plan.Apps[0].Routes; len(routes) != 2 || math.Abs(routes[0].Share-0.5) > 0.05 {
		t.Errorf("routes are %v, want both hosts", routes)
	}
}

func TestOneApplicationWithoutAHostBlocksNoOther(t *testing.T) {
	for _, solver := range []bool{false, true} {
		p := sharedMiddle(1200, 1200)
		p.Apps = append(p.Apps, pipeline("lost", 10, 0.001, []string{"gone"}))
		got := newLeader(p, BARREOptions{Solver: solver}).run(5 * time.Second)
		last := got[len(got)-1]
		if len(got) > 2 || last.Bottleneck != "no host can run lost's stage s0" || len(last.Plan.Apps[2].Routes) > 0 {
			t.Errorf("decisions %v, bottleneck %q", causes(got), last.Bottleneck)
		}
		for _, app := range last.Plan.Apps[:2] {
			if app.PlannedRate < 1400 || app.Keep != nil {
				t.Errorf("planned %+v", app)
			}
		}
	}
}

func TestOverloadNamesItsBottleneckUntilItEnds(t *testing.T) {
	l := newLeader(sharedMiddle(2500, 100), BARREOptions{})
	if got := l.run(time.Second); got[0].Bottleneck != "cpu of a, b" || l.plan.Headroom > 0 || l.plan.Apps[0].Keep != nil {
		t.Errorf("bottleneck %q with %+v", got[0].Bottleneck, l.plan)
	}
	l.problem.Hosts[0].CPU = 2
	if got := l.run(time.Second); len(got) == 0 || got[len(got)-1].Bottleneck != "" {
		t.Errorf("got %+v", got)
	}
}

func TestSheddingFollowsTheRatesAndEnds(t *testing.T) {
	l := newLeader(&Problem{Hosts: oneCoreHosts("a"), Apps: []App{pipeline("dear", 400, 0.001, nil), pipeline("cheap", 400, 0.001, nil)}}, BARREOptions{Solver: true})
	l.problem.Apps[0].Stages[0].Worth = 5
	wantKeep := func(want float64) {
		t.Helper()
		got := l.run(3 * time.Second)
		if len(got) == 0 || got[len(got)-1].Method != "solver" || !strings.HasPrefix(got[len(got)-1].Bottleneck, "cpu of a") {
			t.Fatalf("got %v", causes(got))
		}
		wantNear(t, "what the dear one keeps", l.plan.Apps[0].Keep[0], 1, 1e-6)
		wantNear(t, "what the cheap one keeps", l.plan.Apps[1].Keep[0], want, want/6)
	}
	l.run(time.Second)
	l.rates["cheap"] = 1200
	wantKeep(0.5)
	l.rates["cheap"] = 3000
	wantKeep(0.2)
	l.problem.Hosts = oneCoreHosts("a", "b")
	if l.run(reportSpan); l.plan.Apps[1].Keep == nil {
		t.Error("shedding stopped while the solver ran")
	}
	wantKeep(1600.0 / 3000)
	l.rates["cheap"] = 400
	if l.run(3 * reportSpan); l.plan.Apps[0].Keep != nil || l.plan.Apps[1].Keep != nil {
		t.Errorf("still shedding: %+v", l.plan)
	}
}

// Whatever changes, and however late its jobs come back, every plan fits the problem that the policy was last shown.
func TestPolicySurvivesRandomChanges(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 5))
		l := newLeader(wildProblem(random, 4, 4, 3, 2), BARREOptions{Solver: seed%2 == 0})
		for range 40 {
			p := l.problem.Tidy()
			app := &p.Apps[random.IntN(len(p.Apps))]
			switch random.IntN(6) {
			case 0:
				p = wildProblem(random, 4, 4, 3, 2)
			case 1:
				l.rates[app.Name] = 2000 * float64(random.IntN(3))
			case 2:
				l.held[app.Name] = !l.held[app.Name]
			case 3:
				p.Hosts[random.IntN(len(p.Hosts))].CPU = 1000 * float64(random.IntN(3))
			case 4:
				app.Stages[0].CPU, app.Lossless = float64(random.IntN(2)), random.IntN(2) == 0
			}
			l.problem = p
			l.run(time.Duration(1+random.IntN(6)) * reportSpan)
			checkRoutes(t, p, l.plan)
		}
	}
}

func checkRoutes(t *testing.T, p *Problem, plan *Plan) {
	t.Helper()
	if len(plan.Apps) != len(p.Apps) || math.IsNaN(plan.Headroom) || math.IsInf(plan.Headroom, 0) {
		t.Fatalf("the plan is %+v", plan)
	}
	idle := &Plan{Apps: slices.Clone(plan.Apps)}
	for q := range idle.Apps {
		if !(idle.Apps[q].PlannedRate <= Unlimited) {
			t.Errorf("planned %+v", idle.Apps[q])
		}
		idle.Apps[q].PlannedRate = 0
	}
	checkFeasible(t, p, idle)
}

func TestABurstIsBlamedOnItsOwnApplication(t *testing.T) {
	l := newLeader(sharedMiddle(1000, 1000), BARREOptions{})
	l.run(2 * time.Second)
	l.rates["one"] = 400
	l.rates["two"] = 5000
	if got := causes(l.run(reportSpan)); len(got) != 1 || !strings.Contains(got[0], "burst in two") {
		t.Errorf("got %v", got)
	}
}
