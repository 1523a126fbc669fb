package fit

import (
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/internal/feasible"
	"github.com/weir/weir/planner"
)

// Demand is what one application asks of the hosts on its routes.
type Demand struct {
	App    planner.App
	Routes []planner.Route
	// Speakers speak for the shared machines that it uses. The agent fills them in.
	Speakers []string `json:",omitempty"`
}

// clone copies what FIT needs of d, which enters at ingress.
func (d Demand) clone(ingress string) Demand {
	c := Demand{App: d.App}
	c.App.Host = ingress
	c.App.Stages = slices.Clone(d.App.Stages)
	for s := range c.App.Stages {
		c.App.Stages[s].Name = ""
		c.App.Stages[s].Hosts = nil
	}
	for _, route := range d.Routes {
		if route.Share != 0 {
			c.Routes = append(c.Routes, planner.Route{Hosts: slices.Clone(route.Hosts), Share: route.Share})
		}
	}
	return c
}

// hosts lists the ingress, the hosts on the routes and the speakers, sorted.
func (d Demand) hosts() []string {
	hosts := append([]string{d.App.Host}, d.Speakers...)
	for _, route := range d.Routes {
		hosts = append(hosts, route.Hosts...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// outputs is the length of the application's Keep, or 0 if it is never shed.
func (d Demand) outputs() int {
	if d.App.Lossless {
		return 0
	}
	return len(d.App.KeepAll())
}

// newSite returns the part that demands give one host, and its load.
func newSite(self planner.Host, machine Machine, hopCPU float64, demands []Demand) (*feasible.Site, float64, error) {
	p, routes := machine.problem(self), &planner.Plan{}
	p.HopCPU = hopCPU
	for _, d := range demands {
		p.Apps = append(p.Apps, d.App)
		routes.Apps = append(routes.Apps, planner.AppPlan{Name: d.App.Name, Routes: d.Routes})
	}
	return planner.NewFITSite(p, routes, self.Name)
}

func checkDemands(demands []Demand) error {
	if len(demands) > maxApps {
		return fmt.Errorf("%d applications are over FIT's limit of %d for an ingress", len(demands), maxApps)
	}
	stages := 0
	for _, d := range demands {
		stages += len(d.App.Stages) * max(len(d.Routes), 1)
	}
	if stages > maxRouteStages {
		return fmt.Errorf("routes of %d stages in all are over FIT's limit of %d for an ingress", stages, maxRouteStages)
	}
	_, _, err := newSite(planner.Host{}, Machine{}, 0, demands)
	return err
}

// drift estimates the largest relative change in load between two lists of
// demands. It is infinite if they differ in anything but their measurements.
func drift(before, after []Demand) float64 {
	if !slices.EqualFunc(before, after, sameShape) {
		return math.Inf(1)
	}
	most := 0.0
	for i, b := range before {
		a := after[i]
		cost := max(change(b.App.CPU, a.App.CPU), change(b.App.Bytes, a.App.Bytes), change(b.App.HopCPU, a.App.HopCPU), change(b.App.Batch, a.App.Batch))
		flow, shares := change(b.App.Rate, a.App.Rate), 0.0
		for s, was := range b.App.Stages {
			is := a.App.Stages[s]
			cost = max(cost, change(was.CPU, is.CPU), change(was.Bytes, is.Bytes), change(was.Worth, is.Worth))
			flow += change(was.Selectivity, is.Selectivity)
		}
		for r, was := range b.Routes {
			shares = max(shares, change(was.Share, a.Routes[r].Share))
		}
		most = max(most, (1+cost)*(1+flow)*(1+shares)-1)
	}
	return most
}

func change(a, b float64) float64 {
	if a == b {
		return 0
	}
	return math.Abs(a-b) / min(a, b)
}

func sameShape(a, b Demand) bool {
	return a.App.Name == b.App.Name && a.App.Lossless == b.App.Lossless && a.App.MinShare == b.App.MinShare &&
		slices.Equal(a.Speakers, b.Speakers) &&
		slices.EqualFunc(a.App.Stages, b.App.Stages, func(x, y planner.Stage) bool { return x.Parent == y.Parent }) &&
		slices.EqualFunc(a.Routes, b.Routes, func(x, y planner.Route) bool { return slices.Equal(x.Hosts, y.Hosts) })
}
