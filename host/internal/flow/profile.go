package flow

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/planner"
)

// Profile is a flow as the planner sees it.
type Profile struct {
	App        planner.App `json:"app"`
	Components []Component `json:"components"`
	// Rehearsed lists the stages whose CPU is at the speed of the ingress, wherever they run.
	Rehearsed []int `json:"rehearsed,omitempty"`
}

// Component is the recent work of one stage on one host, with the CPU that it would have taken in full batches.
type Component struct {
	Stage   int     `json:"stage"`
	Host    string  `json:"host"`
	Records float64 `json:"records"`
	CPU     float64 `json:"cpu"`
}

// Profile returns the flow's costs and where its steps can run. It reports false until there is something to plan.
func (f *Flow) Profile() (Profile, bool) {
	c, d := &f.costs, f.app
	if f.epoch.crew == nil || c.perRecord == 0 || len(f.router.routes) == 0 {
		return Profile{}, false
	}
	p := Profile{App: planner.App{
		Name: f.name, Rate: d.Rate / float64(len(d.Ingresses)), Host: f.Self, Bytes: c.source.Cost().Bytes,
		HopCPU: f.seen.Hop.PerMessage, Lossless: f.shedder == nil, Stages: make([]planner.Stage, 0, len(d.Steps)),
		// Under load batches grow to their limits, so those are what the cost of a batch is spread over.
		Batch: f.fullBatch(),
	}}
	source, steps := f.busyCosts(p.App.Batch)
	p.App.CPU = source.cpu
	p.App.BatchCPU = source.perBatch
	if f.Live() {
		p.App.Linger = cmp.Or(f.Linger, maxLinger).Seconds()
	}
	if f.shedder != nil {
		p.App.MinShare = f.shedder.minShare()
	}
	for i, step := range d.Steps {
		full := steps[i]
		stage := planner.Stage{
			Name: step.Service, Parent: step.Parent, Serial: step.Stateful, Hosts: f.epoch.crew.candidates[i],
			CPU: full.cpu, BatchCPU: full.perBatch, Selectivity: full.selectivity, Bytes: full.bytes,
		}
		if full.rehearsed {
			p.Rehearsed = append(p.Rehearsed, i)
		}
		if step.Sink != nil {
			stage.Name = "sink"
			// An output is worth the input behind it, however little a filter or an aggregate leaves of that.
			stage.Worth = step.Worth
		} else {
			for _, component := range c.components[i] {
				cpu := component.In * stage.CPU * c.steps[i].Slowness(component.Sums)
				p.Components = append(p.Components, Component{Stage: i, Host: component.host, Records: component.In, CPU: cpu})
			}
		}
		f.profileKeys(i, &stage)
		p.App.Stages = append(p.App.Stages, stage)
	}
	return p, true
}

// busyCosts returns the costs in full batches of so many records. Those of a flow that is shedding will grow no further.
func (f *Flow) busyCosts(full float64) (source fullCost, steps []fullCost) {
	if f.shedder == nil || !f.shedder.active {
		return f.costs.inBatchesOf(full)
	}
	source, steps = f.costs.inBatchesOf(0)
	source.perBatch = 0
	for i := range steps {
		steps[i].perBatch = 0
	}
	return source, steps
}

// TakeArrivals returns what was offered since the last call. It changes no decision of the flow's.
func (f *Flow) TakeArrivals(now time.Time) planner.Arrivals { return f.intake.arrivals(now) }

// Rate returns the recent arrivals a second.
func (f *Flow) Rate(now time.Time) float64 { return f.intake.rate.rate(now) }

// Live reports whether records arrive whether or not they are read.
func (f *Flow) Live() bool { return len(f.intake.live) > 0 }

// Routes returns the routes in use.
func (f *Flow) Routes() []planner.Route { return f.router.inUse() }

// RoutesOfWork returns the routes in use, with a keyed stage's holders in place of its home.
func (f *Flow) RoutesOfWork() []planner.Route {
	routes := f.Routes()
	for step := range f.app.Steps {
		if s := f.keys.stage(step); s != nil && f.epoch.crew != nil {
			routes = divided(routes, step, s.fractions(f.epoch.crew))
		}
	}
	return routes
}

func divided(routes []planner.Route, step int, fractions map[string]float64) (parts []planner.Route) {
	for _, route := range routes {
		for _, host := range slices.Sorted(maps.Keys(fractions)) {
			part := planner.Route{Hosts: slices.Clone(route.Hosts), Share: route.Share * fractions[host]}
			part.Hosts[step] = host
			parts = append(parts, part)
		}
	}
	return parts
}

// Moves reports whether a plan would give some host clearly more of a step than it has.
func (f *Flow) Moves(plan planner.AppPlan) bool {
	if f.epoch.crew == nil {
		return false
	}
	if f.keys.sharesMore(plan, f.epoch.crew) {
		return true
	}
	routes, steps := within(f.keys.byHomes(plan, f.epoch.crew).Routes, f.epoch.crew.candidates), len(f.app.Steps)
	before, after := shares(f.Routes(), steps), shares(routes, steps)
	for _, route := range routes {
		for step, host := range route.Hosts {
			if after[step][host] > before[step][host]+0.01 {
				return true
			}
		}
	}
	return false
}

// Holds says what the flow still has on a host that was last seen draining: whether work
// is on its way off it, and which steps can go nowhere else.
func (f *Flow) Holds(host string) (moving bool, pinned []string) {
	if f.phase == opening || f.phase.over() {
		return false, nil
	}
	copies := &f.saver.copies
	moving = f.waiting == "" && (f.epoch.handover || !f.phase.sending()) || slices.Contains(copies.bound, host) && copies.changing()
	if f.epoch.crew == nil {
		return moving, pinned
	}
	for step, candidates := range f.epoch.crew.candidates {
		if home := f.epoch.crew.homes[step]; home == host && !f.epoch.handover && f.chooseHome(step, f.epoch.crew.homes, nil) != host {
			moving = moving || f.waiting == ""
			continue
		}
		if slices.Contains(candidates, host) {
			pinned = append(pinned, f.app.Describe(step))
			continue
		}
		moving = moving || slices.Contains(f.epoch.crew.usable[step], host) ||
			slices.ContainsFunc(f.window.flights, func(b *flight) bool { return b.route != nil && b.route[step].Host == host })
	}
	return moving || f.holdsKeys(host), pinned
}
