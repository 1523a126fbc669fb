package planner

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/region"
)

// shape says how to draw a large cluster.
type shape struct {
	name string
	// offered is the fraction of the hosts that offer each service. With 0 it is two to five of them.
	offered float64
	// placed gives applications an ingress, a sink and hops that cost CPU, and net gives hosts unequal links and speeds.
	placed, net bool
	// decades is the range of the rates.
	decades float64
	// mixed adds splits, stateful and keyed stages, and shared machines.
	mixed bool
}

var shapes = []shape{
	{name: "sparse"},
	{name: "sparse with links", placed: true, net: true},
	{name: "a twentieth", offered: 0.05, placed: true},
	{name: "half with links", offered: 0.5, placed: true, net: true},
	{name: "everywhere", offered: 1},
	{name: "everywhere with hops", offered: 1, placed: true},
	{name: "everywhere with links", offered: 1, placed: true, net: true},
	{name: "a few giants", offered: 1, decades: 4},
	{name: "mixed", offered: 0.3, placed: true, net: true, decades: 1, mixed: true},
}

func (s shape) draw(seed uint64, apps, hosts int) *Problem {
	random, p := rand.New(rand.NewPCG(seed, 7)), &Problem{Machines: map[string]float64{}}
	var names []string
	for h := range hosts {
		host := Host{Name: fmt.Sprint("h", h), CPU: float64(int(1) << random.IntN(3))}
		if s.net {
			host.Net = 1e6 * (0.5 + 4*random.Float64())
			host.Speed = 0.5 + random.Float64()
		}
		if s.mixed && h%8 < 2 {
			host.Machine = fmt.Sprint("m", h/8)
			p.Machines[host.Machine] = 3
		}
		p.Hosts = append(p.Hosts, host)
		names = append(names, host.Name)
	}
	services := make([]Stage, 2*apps)
	for i := range services {
		services[i] = Stage{CPU: (1 + 4*random.Float64()) * 1e-4, Selectivity: 0.5 + 0.7*random.Float64(), Bytes: 50 + 400*random.Float64(), Hosts: names}
		if s.offered < 1 {
			services[i].Hosts = nil
			for _, h := range random.Perm(hosts)[:max(2+random.IntN(4), int(s.offered*float64(hosts)))] {
				services[i].Hosts = append(services[i].Hosts, names[h])
			}
		}
	}
	for q := range apps {
		app := App{Name: fmt.Sprint("a", q), Rate: 100 * (1 + 2*random.Float64()) * math.Pow(10, s.decades*random.Float64()), Bytes: 50}
		for i := range 4 + random.IntN(3) {
			stage := services[random.IntN(len(services))]
			stage.Parent = i - 1
			switch kind := random.IntN(16); {
			case !s.mixed:
			case kind == 0:
				stage.Serial = true
				stage.CPU /= 50
				stage.Hosts = stage.Hosts[:1]
			case kind == 1:
				stage.Keyed = &Keyed{Home: stage.Hosts[0], CPU: 1e-6}
			case kind == 2 && i > 0:
				stage.Parent = app.Stages[i-1].Parent
			}
			app.Stages = append(app.Stages, stage)
		}
		if s.placed {
			app.Host = names[random.IntN(hosts)]
			app.CPU = 2e-6
			app.HopCPU = 1e-5
			app.Stages[len(app.Stages)-1].Bytes = 10
			app.Stages = append(app.Stages, Stage{Parent: len(app.Stages) - 1, CPU: 1e-6, Hosts: slices.Clone([]string{app.Host})})
		}
		p.Apps = append(p.Apps, app)
	}
	return p
}

// The simplex method is the reference, on clusters that it can still solve.
func TestApproachIsWithinItsGap(t *testing.T) {
	check := func(t *testing.T, p *Problem, h Headroom) {
		t.Helper()
		space, rates := p.space(), p.rates()
		ray, _ := h.ray(rates)
		routing := make(region.Routing, len(rates))
		space.Complete(routing, rates)
		found, best := space.Approach(routing, ray, new(simplex.Meter)), solved(region.NewSolver(space, nil, nil).Push(ray))
		if found.Bound < best*(1-1e-6) || found.Reach > best*(1+1e-6) || found.Gap() > region.MostGap {
			t.Errorf("it reaches %g and proves %g, where the best is %g", found.Reach, found.Bound, best)
		}
		wantNear(t, "the reach of its routes", space.Reach(found.Routing, ray), found.Reach, 1e-6)
	}
	for _, s := range shapes {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			check(t, s.draw(1, 6, 52), Relative)
		})
	}
	for seed := range uint64(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			check(t, wildProblem(rand.New(rand.NewPCG(seed, 5)), 12, 10, 4, float64(seed%4)), Headroom(seed/4%2))
		})
	}
}

func TestPooledHostsGiveTheLimitOfSeparateOnes(t *testing.T) {
	for _, s := range shapes {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.offered = max(s.offered, 0.9)
			p := s.draw(2, 3, 56)
			p.Apps[0].Host = ""
			p.Apps[0].Stages = p.Apps[0].Stages[:3]
			p.Apps[0].Bytes = 1000
			p.Apps[0].Stages[0].Bytes = 2000
			space := p.space()
			for q := range p.Apps {
				want := solved(region.NewSolver(space.Only(q), nil, nil).Push(region.Ray{Slope: []float64{1}}))
				wantNear(t, "the exact limit", solved(space.Alone(q, true)), want, 1e-6)
				if got := solved(space.Alone(q, false)); got > want*(1+1e-6) || got < 0.98*want {
					t.Errorf("the limit of %s is %g, not about %g", p.Apps[q].Name, got, want)
				}
			}
		})
	}
}

func TestALargeClusterGetsAFeasiblePlanWithItsGap(t *testing.T) {
	t.Parallel()
	p := shape{offered: 1, placed: true, net: true}.draw(3, 60, 300)
	found := solved(Analyze(p, Relative, false))
	checkFeasible(t, p, found.Plan)
	if gap := found.Plan.Gap; found.Exact || gap <= 0 || gap > 0.02 || len(found.Bottlenecks) == 0 {
		t.Errorf("the gap is %v, with %d bottlenecks", gap, len(found.Bottlenecks))
	}
}

func TestThePolicyFollowsABurstAndAFileOnALargeCluster(t *testing.T) {
	t.Parallel()
	p := shape{offered: 1}.draw(4, 20, 740)
	l := newLeader(p, BARREOptions{})
	l.run(time.Second)
	l.rates["a3"] = 100 * p.Apps[3].Rate
	if got := l.run(reportSpan); len(got) != 1 || !strings.HasPrefix(got[0].Cause, "burst in a3") {
		t.Fatalf("got %v", causes(got))
	}
	l.run(time.Second)
	l.wantQuality(t, 0.8)
	l.held["a0"] = true
	l.run(time.Second)
	l.rates["a0"] = 0.7 * solved(MaxRates(p))[0]
	if headroom := solved(Assess(l.truth(), l.plan)).Headroom; headroom < 0 {
		t.Errorf("the routes leave a file too little of what is spare: headroom %g", headroom)
	}
}

func BenchmarkLarge(b *testing.B) {
	for _, size := range [][2]int{{300, 1000}, {1000, 5000}} {
		for _, s := range shapes {
			b.Run(fmt.Sprintf("%dx%d/%s", size[0], size[1], s.name), func(b *testing.B) {
				p := s.draw(1, size[0], size[1])
				var found *Analysis
				for b.Loop() {
					found = solved(Analyze(p, Relative, false))
				}
				b.ReportMetric(100*found.Plan.Gap, "%gap")
			})
		}
	}
}
