package burst

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/sim"
)

// bursting is the number of applications that burst in the workload "few".
const bursting = 2

// load is what a workload offers to a cluster.
type load struct {
	problem *planner.Problem
	rates   map[string]sim.Schedule
}

// workload is a kind of burst, which comes in levels.
type workload struct {
	name, title, level string
	levels             []float64
	// prepare does the work that all levels share, and returns the load at a level.
	prepare func(o *Options, p *planner.Problem, random *rand.Rand) (func(level float64) load, error)
}

var workloads = []workload{
	{"all", "All applications burst", "burst, % above the base rates", []float64{0, 20, 40, 60, 80, 100}, allBurst},
	{"few", "Two applications burst", "burst, % of the most that fits", []float64{30, 50, 70, 90}, fewBurst},
	{"trace", "Applications follow traces", "busiest moment, % of capacity", []float64{70, 90}, traceBurst},
}

// A burst starts a little after the warm-up, off the beat of the reports, and a quiet second follows it.
const lead, tail = 520 * time.Millisecond, time.Second

func (o *Options) burstStart() time.Duration { return o.Warmup + lead }
func (o *Options) duration() time.Duration   { return o.burstStart() + o.Length + tail }

func (o *Options) burst(base, factor float64) sim.Schedule {
	return sim.Schedule{{At: 0, Value: base}, {At: o.burstStart(), Value: base * factor}, {At: o.burstStart() + o.Length, Value: base}}
}

// allBurst is the paper's workload.
func allBurst(o *Options, p *planner.Problem, _ *rand.Rand) (func(float64) load, error) {
	return func(level float64) load {
		l := load{p, map[string]sim.Schedule{}}
		for _, app := range p.Apps {
			l.rates[app.Name] = o.burst(app.Rate, 1+level/100)
		}
		return l
	}, nil
}

// fewBurst raises two applications by the same factor, part of the way to the edge of the feasible region.
func fewBurst(o *Options, p *planner.Problem, random *rand.Rand) (func(float64) load, error) {
	pair := random.Perm(len(p.Apps))[:bursting]
	most, err := utmost(p, func(at float64) (float64, error) {
		return edge(withRates(p, func(q int) float64 {
			if slices.Contains(pair, q) {
				return at * p.Apps[q].Rate
			}
			return p.Apps[q].Rate
		}), p.Apps[pair[0]], p.Apps[pair[1]])
	})
	if err != nil {
		return nil, err
	}
	return func(level float64) load {
		l := load{p, map[string]sim.Schedule{}}
		for q, app := range p.Apps {
			l.rates[app.Name] = sim.Schedule{{At: 0, Value: app.Rate}}
			if slices.Contains(pair, q) {
				l.rates[app.Name] = o.burst(app.Rate, 1+(most-1)*level/100)
			}
		}
		return l
	}, nil
}

// edge returns the factor by which the rates of x and y can grow while p's others stay as they are.
func edge(p *planner.Problem, x, y planner.App) (float64, error) {
	corners, err := planner.Boundary(p, x.Name, y.Name)
	most := math.Inf(1)
	for i := 1; i < len(corners); i++ {
		a, b := corners[i-1], corners[i]
		normalX, normalY := a[1]-b[1], b[0]-a[0]
		if along := normalX*x.Rate + normalY*y.Rate; along > 0 {
			most = min(most, (normalX*a[0]+normalY*a[1])/along)
		}
	}
	return most, err
}
