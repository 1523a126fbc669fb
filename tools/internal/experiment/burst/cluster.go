package burst

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/weir/weir/planner"
)

const (
	// leastRate and mostRate bound an application's base rate.
	leastRate, mostRate = 1000, 2000
	// recordBytes is the size of every record.
	recordBytes = 64
)

// Cluster draws the paper's setting. Each application has 4 to 6 services, each service is
// offered by 2 to 5 hosts, and hosts differ in size by up to four times and have cores in all.
// Costs are scaled so that the cluster can carry exactly twice the base rates.
func Cluster(seed uint64, apps, hosts int, cores float64) (*planner.Problem, error) {
	random, p, total := rand.New(rand.NewPCG(seed, 0)), new(planner.Problem), 0.0
	for h := range hosts {
		size := float64(int(1) << random.IntN(3))
		p.Hosts = append(p.Hosts, planner.Host{Name: fmt.Sprint("h", h+1), CPU: size})
		total += size
	}
	for h := range p.Hosts {
		p.Hosts[h].CPU *= cores / total
	}
	services := make([]planner.Stage, max(6, 2*apps))
	for i := range services {
		services[i] = drawService(random, fmt.Sprint("s", i+1), p.Hosts)
	}
	for q := range apps {
		app := planner.App{Name: fmt.Sprint("a", q+1), Rate: float64(leastRate + random.IntN(mostRate-leastRate)), Bytes: recordBytes}
		for s, i := range random.Perm(len(services))[:4+random.IntN(3)] {
			app.Stages = append(app.Stages, services[i])
			app.Stages[s].Parent = s - 1
		}
		p.Apps = append(p.Apps, app)
	}
	plan, err := planner.Solve(p, planner.Relative)
	if err != nil {
		return nil, err
	}
	for _, app := range p.Apps {
		for s := range app.Stages {
			app.Stages[s].CPU *= (1 + plan.Headroom) / 2
		}
	}
	return p, nil
}

func drawService(random *rand.Rand, name string, hosts []planner.Host) planner.Stage {
	service := planner.Stage{
		Name: name, CPU: (1 + 4*random.Float64()) * 1e-5, Bytes: recordBytes,
		Selectivity: []float64{0.5, 0.8, 0.9, 1, 1}[random.IntN(5)],
	}
	for _, h := range random.Perm(len(hosts))[:min(len(hosts), 2+random.IntN(4))] {
		service.Hosts = append(service.Hosts, hosts[h].Name)
	}
	return service
}

// withRates returns a copy of p with each application at the given rate.
func withRates(p *planner.Problem, rate func(q int) float64) *planner.Problem {
	c := *p
	c.Apps = slices.Clone(p.Apps)
	for q := range c.Apps {
		c.Apps[q].Rate = rate(q)
	}
	return &c
}

// utmost returns the factor at which p's rates just fit, given an estimate that takes
// the cost of hops as they are at one factor. It is exact at once if hops are free.
func utmost(p *planner.Problem, estimate func(at float64) (float64, error)) (factor float64, err error) {
	const rounds = 12
	factor = 1
	for range rounds {
		factor, err = estimate(factor)
		if err != nil || p.Apps[0].HopCPU == 0 {
			break
		}
	}
	return factor, err
}

// capacity is the factor by which all of p's rates can be multiplied at today's costs.
func capacity(p *planner.Problem) (float64, error) {
	plan, err := planner.Solve(p, planner.Relative)
	if err != nil {
		return 0, err
	}
	return 1 + plan.Headroom, nil
}
