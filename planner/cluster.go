package planner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/planner/internal/region"
	"github.com/weir/weir/planner/internal/watch"
)

// cluster is a policy's steady view of the noisy problems that it is shown.
// Problem and space are replaced, never changed, so jobs may hold them.
type cluster struct {
	problem *Problem
	space   *region.Space
	levels  []watch.Level // in the order of Problem.measures
	settled time.Duration
	// rows is the size of the space's linear program.
	rows int
}

// read takes a fresh problem. It returns what changed in its shape, or else what jumped in value, if anything.
// A change of shape leaves the space to be made by settle.
func (c *cluster) read(raw *Problem, now time.Duration) (reshaped, jumped string) {
	p := raw.Tidy()
	reshaped = p.difference(c.problem)
	if reshaped != "" {
		c.problem = p
		c.levels = c.levels[:0]
		c.settled = now
		p.measures(func(v *float64, _, _ string) { c.levels = append(c.levels, watch.NewLevel(*v)) })
		return reshaped, ""
	}
	i := 0
	p.measures(func(v *float64, what, whose string) {
		if c.levels[i].Read(*v) && jumped == "" && what != "" {
			jumped = what + " of " + whose + " changed"
		}
		i++
	})
	return "", jumped
}

// settle brings problem and space up to date with the levels, and with the rates that decide the size of batches.
func (c *cluster) settle(now time.Duration, rates []float64) {
	p, i, elapsed := c.problem.Tidy(), 0, (now - c.settled).Seconds()
	p.measures(func(v *float64, _, _ string) {
		c.levels[i].Settle(elapsed)
		*v = c.levels[i].Value
		i++
	})
	c.problem = p
	c.space = p.withRates(rates).space()
	c.settled = now
	c.rows = c.space.Rows()
}

// Beyond policyRows a policy approaches the best plan by prices, and keeps no index. Beyond shedRows it leaves shedding to the flows.
const policyRows, shedRows = 400, 1500

func (c *cluster) large() bool { return c.rows > policyRows }

// measures visits, in a fixed order, every number that is measured and so may be noisy.
// The cost of a batch has no name: it is rough, and matters only while there is room, so its jumps are no news.
func (p *Problem) measures(visit func(v *float64, what, whose string)) {
	for i := range p.Hosts {
		h := &p.Hosts[i]
		visit(&h.CPU, "CPU", h.Name)
		visit(&h.Net, "network", h.Name)
		visit(&h.Speed, "speed", h.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Machines)) {
		cores := p.Machines[name]
		visit(&cores, "CPU", name)
		p.Machines[name] = cores
	}
	visit(&p.HopCPU, "cost", "a hop")
	for q := range p.Apps {
		a := &p.Apps[q]
		for _, v := range [...]*float64{&a.CPU, &a.HopCPU, &a.Batch, &a.Linger, &a.Bytes} {
			visit(v, "cost", a.Name)
		}
		visit(&a.BatchCPU, "", a.Name)
		for s := range a.Stages {
			stage := &a.Stages[s]
			visit(&stage.BatchCPU, "", a.Name)
			for _, v := range [...]*float64{&stage.CPU, &stage.Selectivity, &stage.Bytes, &stage.Worth} {
				visit(v, "cost", a.Name)
			}
			if k := stage.Keyed; k != nil {
				for _, v := range [...]*float64{&k.CPU, &k.State, &k.Room, &k.Hot} {
					visit(v, "", a.Name)
				}
			}
		}
	}
}

// Tidy returns a copy that can be planned whatever was measured, with hosts in order
// of name. An application whose stages are no tree is left with no host to run on.
func (p *Problem) Tidy() *Problem {
	c := &Problem{Hosts: slices.Clone(p.Hosts), Apps: slices.Clone(p.Apps), Machines: maps.Clone(p.Machines), HopCPU: p.HopCPU}
	slices.SortFunc(c.Hosts, func(a, b Host) int { return cmp.Compare(a.Name, b.Name) })
	for q := range c.Apps {
		app := &c.Apps[q]
		app.Rate = plausible(app.Rate)
		app.MinShare = plausible(app.MinShare)
		app.Stages = slices.Clone(app.Stages)
		for s := range app.Stages {
			if stage := &app.Stages[s]; stage.Parent < Ingress || stage.Parent >= s {
				stage.Parent = Ingress
				stage.Hosts = []string{}
			}
			if k := app.Stages[s].Keyed; k != nil {
				app.Stages[s].Keyed = new(*k)
			}
		}
	}
	c.measures(func(v *float64, _, _ string) { *v = plausible(*v) })
	return c
}

// difference names a change since old that is more than one of degree. Both are tidy; old may be nil.
func (p *Problem) difference(old *Problem) string {
	if old == nil {
		return "start"
	}
	if change := p.turnoverSince(old); change != "" {
		return change
	}
	if !slices.EqualFunc(old.Hosts, p.Hosts, func(a, b Host) bool { return a.Machine == b.Machine }) ||
		!maps.EqualFunc(old.Machines, p.Machines, func(_, _ float64) bool { return true }) {
		return "machines changed"
	}
	for q := range p.Apps {
		a, b := &old.Apps[q], &p.Apps[q]
		if a.Lossless != b.Lossless || a.MinShare != b.MinShare || !slices.EqualFunc(a.Stages, b.Stages, sameStage) {
			return "application " + b.Name + " changed"
		}
		if a.Host != b.Host || !slices.EqualFunc(a.Stages, b.Stages, sameHosts) {
			return "the usable hosts of " + b.Name + " changed"
		}
	}
	return ""
}

// turnoverSince names a host or an application that has come or gone. A problem may list only the hosts
// that its applications can use, so a host that comes or goes with an application is not the cause.
func (p *Problem) turnoverSince(old *Problem) string {
	apps := turnover(old.Apps, p.Apps, func(a App) string { return "application " + a.Name }, "stopped", "started")
	needed := map[string]bool{}
	all := apps == "" || old.markNeeded(needed, p) || p.markNeeded(needed, old)
	incidental := func(h Host) bool { return !all && !needed[h.Name] }
	was, is := slices.DeleteFunc(slices.Clone(old.Hosts), incidental), slices.DeleteFunc(slices.Clone(p.Hosts), incidental)
	return cmp.Or(turnover(was, is, func(h Host) string { return "host " + h.Name }, "is no longer usable", "became usable"), apps)
}

// markNeeded marks the hosts that are open to those of p's applications that are also in other. It reports true if any host is.
func (p *Problem) markNeeded(needed map[string]bool, other *Problem) (all bool) {
	var last []string
	for _, a := range p.Apps {
		if !slices.ContainsFunc(other.Apps, func(b App) bool { return a.Name == b.Name }) {
			continue
		}
		needed[a.Host] = true
		for _, stage := range a.Stages {
			if stage.Hosts == nil {
				return true
			}
			if !sameNames(stage.Hosts, last) {
				last = stage.Hosts
				for _, host := range last {
					needed[host] = true
				}
			}
		}
	}
	return false
}

func turnover[T any](old, fresh []T, name func(T) string, gone, come string) string {
	same := func(a, b T) bool { return name(a) == name(b) }
	if slices.EqualFunc(old, fresh, same) {
		return ""
	}
	missing := func(from, in []T) string {
		names := make(map[string]bool, len(in))
		for _, a := range in {
			names[name(a)] = true
		}
		if i := slices.IndexFunc(from, func(a T) bool { return !names[name(a)] }); i >= 0 {
			return name(from[i])
		}
		return ""
	}
	if lost := missing(old, fresh); lost != "" {
		return lost + " " + gone
	}
	if gained := missing(fresh, old); gained != "" {
		return gained + " " + come
	}
	return "the order of the applications changed"
}

func sameStage(a, b Stage) bool {
	return a.Name == b.Name && a.Parent == b.Parent && a.Serial == b.Serial && (a.Keyed == nil) == (b.Keyed == nil)
}

func sameHosts(a, b Stage) bool {
	if (a.Hosts == nil) != (b.Hosts == nil) || a.Keyed != nil && a.Keyed.Home != b.Keyed.Home {
		return false
	}
	return sameNames(a.Hosts, b.Hosts) ||
		slices.Equal(slices.Sorted(slices.Values(a.Hosts)), slices.Sorted(slices.Values(b.Hosts)))
}
