package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/feasible"
)

// The defaults and limits of FITOptions.
const (
	DefaultFITError  = 0.05
	DefaultFITSize   = 1 << 16
	DefaultFITPasses = 400
	MaxFITSize       = feasible.MaxSize
)

// FITOptions set the spread of feasible input tables. A zero takes the default.
type FITOptions struct {
	// Error is the fraction of the best score that may be given up.
	Error float64
	// Size is the most cells in a table.
	Size int
	// Passes is the most passes in which hosts exchange prices, when a table of
	// Size cells cannot prove Error. If it is negative, the table alone decides.
	Passes int
	// Previous holds the Keep in force for each application. It is refitted and
	// kept if it is nearly as good, so that noise does not make shares jump.
	Previous map[string][]float64
}

func (o FITOptions) resolve() (feasible.Options, error) {
	if !(o.Error >= 0 && o.Error < 1) {
		return feasible.Options{}, fmt.Errorf("the error bound must be between 0 and 1, not %v", o.Error)
	}
	if o.Size < 0 || o.Size > MaxFITSize {
		return feasible.Options{}, fmt.Errorf("the table size must be between 1 and %d, not %d", MaxFITSize, o.Size)
	}
	return feasible.Options{
		Error:    cmp.Or(o.Error, DefaultFITError),
		Size:     cmp.Or(o.Size, DefaultFITSize),
		Passes:   max(cmp.Or(o.Passes, DefaultFITPasses), 0),
		Previous: o.Previous,
	}, nil
}

// FITGroup says how the shares of some competing applications were found.
type FITGroup = feasible.Group

// FITResult is a plan found by FIT.
type FITResult struct {
	Plan *Plan
	// Error is proven: Plan scores at least 1 − Error of the best on the same routes.
	// It exceeds the bound asked for only if Size and Passes were too small.
	Error  float64
	Groups []FITGroup
}

// ShedByFIT decides whose records are shed on the given routes, by running the
// exchange of live hosts inside one process.
func ShedByFIT(p *Problem, routes *Plan, o FITOptions) (*FITResult, error) {
	loads, err := checkedLoads(p, routes)
	if err != nil {
		return nil, err
	}
	sites, surveys := loads.overloaded()
	outcome, err := RunFIT(surveys, feasible.Direct(sites), o)
	if err != nil {
		return nil, err
	}
	result := &FITResult{Plan: shedPlan(p, routes, outcome), Groups: outcome.Groups}
	for _, group := range outcome.Groups {
		result.Error = max(result.Error, group.Error)
	}
	return result, nil
}

// checkedLoads is newSiteLoads for a whole cluster.
func checkedLoads(p *Problem, routes *Plan) (*siteLoads, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	loads, err := newSiteLoads(p, routes)
	if err != nil {
		return nil, err
	}
	for _, app := range routes.Apps {
		for _, route := range app.Routes {
			for _, host := range route.Hosts {
				if _, listed := loads.hosts[host]; !listed {
					return nil, fmt.Errorf("a route of %q names the unknown host %q", app.Name, host)
				}
			}
		}
	}
	return loads, nil
}

// shedPlan puts an outcome on the routes that it was found for.
func shedPlan(p *Problem, routes *Plan, outcome *feasible.Outcome) *Plan {
	plan := &Plan{Headroom: routes.Headroom, Apps: make([]AppPlan, len(p.Apps))}
	for i := range p.Apps {
		app := &p.Apps[i]
		keep, shed := outcome.Keep[app.Name]
		carried := 1.0
		if shed {
			carried = slices.Max(keep)
		} else if served, held := outcome.Served[app.Name]; held {
			carried = served
		}
		if !shed || len(app.Stages) == 0 {
			keep = app.KeepAll()
		}
		if len(app.Stages) > 0 && len(routes.Apps[i].Routes) == 0 {
			carried = 0 // No host can run it.
			if !app.Lossless {
				keep = make([]float64, len(keep))
			}
		}
		plan.Apps[i] = AppPlan{
			Name: app.Name, Rate: app.Rate, PlannedRate: app.Rate * carried,
			Routes: routes.Apps[i].Routes, Keep: keep,
		}
	}
	return plan
}

// Outputs lists the stages that have no child, in the order of AppPlan.Keep.
func (a *App) Outputs() []int { return newBranching(a).outputs }

// KeepAll returns the Keep that sheds nothing: a 1 for each output.
func (a *App) KeepAll() []float64 {
	return slices.Repeat([]float64{1}, len(a.Outputs()))
}

// ShedScore is the weighted output rate of a plan for p. A lossless application
// that does not fit counts at its planned rate.
func ShedScore(p *Problem, plan *Plan) float64 {
	score := 0.0
	for i := range p.Apps {
		app, planned := &p.Apps[i], plan.Apps[i]
		for o, s := range app.Outputs() {
			rate := min(app.Rate, planned.PlannedRate)
			if planned.Keep != nil && !app.Lossless {
				rate = app.Rate * planned.Keep[o]
			}
			score += app.Stages[s].Worth * rate
		}
	}
	return score
}

// The rest of this file is FIT in parts, for Weir's own hosts. Its types are internal, and may change in any release.

// NewFITSite returns the part of one host of p, which need list no other host,
// and the load on its busiest resource as a fraction of the room there.
// If the host is on one of p.Machines, its part includes that machine's cores.
func NewFITSite(p *Problem, routes *Plan, host string) (site *feasible.Site, load float64, err error) {
	loads, err := newSiteLoads(p, routes)
	if err != nil {
		return nil, 0, err
	}
	limits := append(loads.limitsOf(host), loads.limitsOf(machineSite(loads.hosts[host].Machine))...)
	for _, limit := range limits {
		load = max(load, limit.Fullness())
	}
	return loads.site(host, limits), load, nil
}

// RunFIT finds the shares from the surveys of all the overloaded hosts that
// share applications, directly or through others.
func RunFIT(surveys []feasible.Survey, ask feasible.Ask, o FITOptions) (*feasible.Outcome, error) {
	options, err := o.resolve()
	if err != nil {
		return nil, err
	}
	return feasible.Solve(surveys, ask, options)
}
