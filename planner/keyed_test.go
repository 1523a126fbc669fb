package planner

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// keyedOnFour has one keyed stage of a millisecond a record, at home on a.
func keyedOnFour(rate float64, keyed Keyed) *Problem {
	keyed.Home = "a"
	app := pipeline("keys", rate, 0.001, nil)
	app.Host = "a"
	app.Stages[0].Keyed = &keyed
	return &Problem{Hosts: oneCoreHosts("a", "b", "c", "d"), Apps: []App{app}}
}

func TestWhatBoundsAKeyedStage(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Problem, *Keyed)
		want   float64
	}{
		"the hosts":         {func(*Problem, *Keyed) {}, 4000},
		"a core on each":    {func(p *Problem, _ *Keyed) { p.Hosts[1].CPU = 8 }, 4000},
		"many hosts as one": {func(p *Problem, _ *Keyed) { p.Hosts[1] = Host{Name: "b", CPU: 12, Count: 3} }, 6000},
		"a hot key":         {func(_ *Problem, k *Keyed) { k.Hot = 0.5 }, 2000},
		"its home's core": {func(p *Problem, k *Keyed) {
			p.Hosts[0].CPU = 8
			k.CPU = 0.0005
		}, 2000},
		"the way back": {func(p *Problem, _ *Keyed) {
			p.Hosts[0].Net = 50_000
			p.Apps[0].Stages[0].Bytes = 100
		}, 1500},
		"memory, which forces hops": {func(p *Problem, k *Keyed) {
			p.Hosts[0].Net = 30_000
			p.Apps[0].Bytes = 100
			k.State = 4e9
			k.Room = 1e9
		}, 400},
		"folded batches, which every holder gets": {func(p *Problem, _ *Keyed) {
			app := &p.Apps[0]
			p.Hosts[0].Net = 400
			app.Batch = 100
			app.Stages[0].CPU = 0.1
			app.Stages[0].Parent = 0
			app.Stages = slices.Insert(app.Stages, 0, Stage{Parent: Ingress, Selectivity: 0.01, Bytes: 100, Hosts: []string{"a"}})
		}, 1100},
		"a home that is gone": {func(_ *Problem, k *Keyed) { k.Home = "z" }, 0},
	} {
		p := keyedOnFour(100, Keyed{})
		c.change(p, p.Apps[0].Stages[0].Keyed)
		wantNear(t, "the limit with "+name, solved(MaxRates(p))[0], c.want, 1e-6)
		wantNear(t, "the plan with "+name, solved(Solve(p, Relative)).Apps[0].PlannedRate, c.want, 1e-6)
	}
}

// A keyed stage is a split at its home, a stage anywhere, and a merge at its home.
func TestAKeyedStagePlansAsThreeStages(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 9))
		keyed := wildProblem(random, 3, 5, 1, 1)
		for h := range keyed.Hosts {
			keyed.Hosts[h].CPU = min(1, keyed.Hosts[h].CPU)
		}
		plain := keyed.Tidy()
		for q := range keyed.Apps {
			app, home := &keyed.Apps[q], []string{keyed.Hosts[random.IntN(len(keyed.Hosts))].Name}
			work, after := app.Stages[0], Stage{CPU: random.Float64(), Selectivity: 1}
			app.HopCPU = 0
			app.Stages[0].Keyed = &Keyed{Home: home[0], CPU: 0.1}
			app.Stages = append(app.Stages, after)
			work.Parent = 0
			after.Parent = 2
			plain.Apps[q].HopCPU = 0
			plain.Apps[q].Stages = []Stage{
				{Parent: Ingress, CPU: 0.1, Selectivity: 1, Bytes: app.Bytes, Hosts: home}, work, {Parent: 1, Selectivity: 1, Bytes: work.Bytes, Hosts: home}, after,
			}
		}
		wantNear(t, fmt.Sprint("seed ", seed), 1+solved(Solve(keyed, Relative)).Headroom, 1+solved(Solve(plain, Relative)).Headroom, 1e-6)
	}
}

func TestStateMovesOnlyForAGainThatRepaysIt(t *testing.T) {
	for name, c := range map[string]struct {
		state, neighbour float64
		moves            bool
	}{
		"little state":           {1e6, 600, true},
		"much state":             {1e10, 600, false},
		"much state in overload": {1e10, 900, true},
		"a small gain":           {1e6, 8, false},
	} {
		p := keyedOnFour(1000, Keyed{State: c.state})
		p.Apps = append(p.Apps, pipeline("other", 1, 0.001, []string{"d"}))
		l := newLeader(p, BARREOptions{})
		l.run(3 * time.Second)
		before := l.plan.Apps[0].Shares(0)
		l.rates["other"] = c.neighbour
		l.run(3 * time.Second)
		after := l.plan.Apps[0].Shares(0)
		if moved := before["d"]-after["d"] > 1e-6; moved != c.moves || before["d"] < 0.2 {
			t.Errorf("%s: from %v to %v", name, before, after)
		}
	}
}

func TestGrowingStateLeavesAFullHost(t *testing.T) {
	p := keyedOnFour(100, Keyed{State: 1e8, Room: 1e9})
	p.Apps[0].HopCPU = 0.001
	l := newLeader(p, BARREOptions{})
	l.run(time.Second)
	if shares := l.plan.Apps[0].Shares(0); len(shares) != 1 {
		t.Errorf("hops cost more than the stage, yet it is on %v", shares)
	}
	p.Apps[0].Stages[0].Keyed.State = 2e9
	l.run(2 * time.Second)
	plan := l.plan.Apps[0]
	if most := slices.Max(slices.Collect(maps.Values(plan.Shares(0)))); most > 0.5 {
		t.Errorf("got %v", plan.Routes)
	}
	if routes := plan.Through(0, "a").Routes; len(routes) != 1 || routes[0].Hosts[0] != "a" || routes[0].Share < 0.999 {
		t.Errorf("through its home: %v", routes)
	}
}
