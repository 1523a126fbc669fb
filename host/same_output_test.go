package host_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/planner"
)

// restless is a policy that replaces every route with random ones at every step.
type restless struct {
	random  *rand.Rand
	problem *planner.Problem
	plans   *atomic.Int64
}

func (r *restless) Step(seen planner.Observation) planner.Decision {
	if seen.Problem != nil {
		r.problem = seen.Problem
	}
	if r.problem == nil || len(r.problem.Apps) == 0 {
		return planner.Decision{}
	}
	plan := &planner.Plan{}
	for _, app := range r.problem.Apps {
		routes := make([]planner.Route, 1+r.random.IntN(4))
		for i := range routes {
			routes[i].Share = 1 / float64(len(routes))
			for _, stage := range app.Stages {
				routes[i].Hosts = append(routes[i].Hosts, stage.Hosts[r.random.IntN(len(stage.Hosts))])
			}
		}
		plan.Apps = append(plan.Apps, planner.AppPlan{Name: app.Name, Routes: routes})
	}
	r.plans.Add(1)
	return planner.Decision{Plan: plan, Cause: "the test", Method: "chance"}
}

// generator makes a random tree of stages, and what each of its sinks must hold.
type generator struct {
	*rand.Rand
	name  string
	hosts int
	want  map[string]string
	// stops says that the application will be stopped, which closes its last windows early.
	stops bool
}

func (g *generator) host() string { return fmt.Sprint("h", 1+g.IntN(g.hosts)) }

func (g *generator) stage(rows bool) stage {
	choices := []stage{filterAbove(g.IntN(60)), spin(1 + g.IntN(50)), top(1 + g.IntN(4))}
	if !rows {
		slide := int64(1 + g.IntN(10))
		windows := sumByWindow(slide*int64(1+g.IntN(3)), slide, int64(g.IntN(10)))
		choices = append(choices[:2], scale(1+g.IntN(3)), windows, windows, top(50))
	}
	s := choices[g.IntN(len(choices))]
	if g.IntN(3) == 0 {
		s = s.on(g.host())
	}
	return s
}

func (g *generator) branch(in []record, rows bool, depth int) string {
	var parts []string
	for range g.IntN(4) {
		s := g.stage(rows)
		in, rows, parts = s.apply(in), rows || s.Service == "aggregate", append(parts, s.String())
	}
	if depth < 2 && g.IntN(2+depth) == 0 {
		var branches []string
		for range 2 + g.IntN(2) {
			branches = append(branches, "{"+g.branch(in, rows, depth+1)+"}")
		}
		return fmt.Sprintf("stages: [%s]", strings.Join(append(parts, "{split: ["+strings.Join(branches, ", ")+"]}"), ", "))
	}
	file := fmt.Sprintf("%s-%d.out", g.name, len(g.want))
	if g.stops {
		in = stopped(slices.Clone(in))
	}
	g.want[file] = lines(in)
	return fmt.Sprintf("stages: [%s], sink: {file: %s, host: %s}", strings.Join(parts, ", "), file, g.host())
}

// The promise: whatever the hosts, cuts and plans, every output is what one thread would write.
func TestEveryOutputEqualsTheReference(t *testing.T) {
	var plans, spread atomic.Int64
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			hosts, batch := 1+int(seed)%4, []int{1, 7, 60, 0}[random.IntN(4)]
			c := newCluster(t, hosts, func(config *host.Config) {
				config.MaxBatch, config.CPU = batch, 1
				config.Policy = func() planner.Policy { return &restless{random: rand.New(rand.NewPCG(seed, 2)), plans: &plans} }
				if seed%2 == 0 {
					config.DataDir = ""
				}
			})
			in := readings(random, 800)
			c.append("in.jsonl", lines(in))
			var apps []*generator
			for i := range 3 {
				g := &generator{Rand: random, name: fmt.Sprint("app", i), hosts: hosts, want: map[string]string{}}
				pace := []string{"", ", pace: 1500", ", pace: 1000"}[i]
				text := fmt.Sprintf("{name: %s, source: {file: in.jsonl, host: %s%s}, %s}", g.name, g.host(), pace, g.branch(in, false, 0))
				t.Log(text)
				c.deploy("h1", text)
				apps = append(apps, g)
			}
			for _, g := range apps {
				app, written := c.awaitEnd("h1", g.name), 0
				for file, want := range g.want {
					wantSame(t, file, c.read(file), want)
					written += strings.Count(want, "\n")
				}
				if app.State != status.Done || app.Read != int64(len(in)) || app.Written != int64(written) || app.Rejected != late(app) {
					t.Errorf("%s: want %d read and %d written, got %+v", g.name, len(in), written, app)
				}
				for _, stage := range app.Stages {
					spread.Add(int64(max(0, len(stage.Hosts)-1)))
				}
			}
		})
	}
	if plans.Load() == 0 || spread.Load() == 0 {
		t.Errorf("the test proved little: %d plans, and stages spread over %d further hosts", plans.Load(), spread.Load())
	}
}
