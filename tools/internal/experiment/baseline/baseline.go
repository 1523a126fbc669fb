// Package baseline has the policies that BARRE is compared with. They get the
// same model, solver and rate estimator as BARRE, and solve within the step.
package baseline

import (
	"slices"
	"time"

	"github.com/weir/weir/planner"
)

// Reserve is the fraction of every resource that reservation holds back.
const Reserve = 0.2

// Each constructor takes the warm-up: the time, from the last change of applications, for which the
// policy plans for every fresh problem, because live costs are still being measured.
// It keeps the last of those, so that later noise in the costs does it no harm.

// NoHandling keeps the cheapest plan for the declared rates.
func NoHandling(warmup time.Duration) planner.Policy {
	return &policy{warmup: warmup, solve: planner.Cheapest}
}

// Reservation is NoHandling with Reserve of every resource left unused.
func Reservation(warmup time.Duration) planner.Policy {
	return &policy{warmup: warmup, solve: reserved}
}

// Dynamic solves for the cheapest plan again whenever a rate has changed by more than chance.
func Dynamic(warmup time.Duration) planner.Policy {
	return &policy{warmup: warmup, solve: planner.Cheapest, rates: map[string]*watched{}}
}

// DynamicReservation is Dynamic with Reserve left unused, as long as the rates allow.
func DynamicReservation(warmup time.Duration) planner.Policy {
	return &policy{warmup: warmup, solve: reserved, rates: map[string]*watched{}}
}

// EvenSplit gives each host that offers a stage the same share of its records.
func EvenSplit(warmup time.Duration) planner.Policy {
	return &policy{warmup: warmup, solve: even}
}

// Frozen keeps BARRE's first plan, which shows what its online phase adds.
func Frozen(warmup time.Duration) planner.Policy {
	return &policy{warmup: warmup, solve: func(p *planner.Problem) (*planner.Plan, error) {
		return planner.Solve(p, planner.Relative)
	}}
}

type watched struct {
	*planner.RateEstimator
	planned float64
}

type policy struct {
	warmup time.Duration
	solve  func(*planner.Problem) (*planner.Plan, error)
	rates  map[string]*watched // nil for a static policy

	problem *planner.Problem
	start   time.Duration
}

func (p *policy) Step(o planner.Observation) planner.Decision {
	var d planner.Decision
	if o.Problem != nil {
		if p.problem == nil || !sameApps(p.problem, o.Problem) {
			p.start = o.Now
		}
		if o.Now-p.start <= p.warmup || !sameHosts(p.problem, o.Problem) {
			d.Cause = "start"
			p.problem = o.Problem
		}
	}
	for _, a := range o.Arrivals {
		if w := p.rates[a.App]; w != nil {
			if ago := w.Observe(a); ago > 0 || w.Differs(w.planned) {
				d.Cause = "rate of " + a.App + " changed"
				d.Reaction = ago
			}
		}
	}
	if d.Cause == "" {
		return d
	}
	plan, err := p.solve(p.current())
	if err != nil {
		return planner.Decision{Bottleneck: err.Error()}
	}
	d.Plan = plan
	d.Method = "exact"
	return d
}

// current is the problem at the rates that the policy believes in.
func (p *policy) current() *planner.Problem {
	if p.rates == nil {
		return p.problem
	}
	c := *p.problem
	c.Apps = slices.Clone(c.Apps)
	for q, app := range c.Apps {
		if p.rates[app.Name] == nil {
			p.rates[app.Name] = &watched{RateEstimator: planner.NewRateEstimator(app.Rate)}
		}
		w := p.rates[app.Name]
		w.planned = w.Rate()
		c.Apps[q].Rate = w.planned
	}
	return &c
}

func sameHosts(a, b *planner.Problem) bool {
	return slices.EqualFunc(a.Hosts, b.Hosts, func(x, y planner.Host) bool { return x.Name == y.Name })
}

func sameApps(a, b *planner.Problem) bool {
	return slices.EqualFunc(a.Apps, b.Apps, func(x, y planner.App) bool { return x.Name == y.Name })
}

// reserved plans for hosts that are smaller by Reserve.
// When the rates do not fit those, the routes still spread the load as well as any can.
func reserved(p *planner.Problem) (*planner.Plan, error) {
	smaller := *p
	smaller.Hosts = slices.Clone(p.Hosts)
	for h := range smaller.Hosts {
		smaller.Hosts[h].CPU *= 1 - Reserve
		smaller.Hosts[h].Net *= 1 - Reserve
	}
	plan, err := planner.Cheapest(&smaller)
	if err != nil {
		return nil, err
	}
	return planner.Assess(p, plan)
}
