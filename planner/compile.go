package planner

import (
	"slices"

	"github.com/weir/weir/planner/internal/region"
	"github.com/weir/weir/planner/internal/route"
)

// compile turns names into indices and costs per stage record into costs per
// input record. Names that are not among the hosts are passed over: a host may have died.
func (p *Problem) compile() (*route.Network, []route.Tree) {
	index := p.hostIndex()
	everywhere := make([]int, len(p.Hosts))
	for h := range everywhere {
		everywhere[h] = h
	}
	net, trees := p.network(), make([]route.Tree, len(p.Apps))
	for q := range p.Apps {
		app := p.Apps[q].AtRate()
		trees[q] = p.tree(&app, index, everywhere)
		for s, stage := range app.Stages {
			if stage.Serial {
				trees[q].Stages[s].Core = len(net.Resources)
				net.Resources = append(net.Resources, route.Resource{Kind: route.Core, Owner: stage.Name, Capacity: 1})
			}
		}
	}
	return net, trees
}

func (p *Problem) space() *region.Space { return region.NewSpace(p.compile()) }

func (p *Problem) hostIndex() map[string]int {
	index := make(map[string]int, len(p.Hosts))
	for h, host := range p.Hosts {
		index[host.Name] = h
	}
	return index
}

func (p *Problem) network() *route.Network {
	net := &route.Network{Hosts: make([]route.Host, len(p.Hosts))}
	add := func(kind route.Kind, owner string, capacity float64) int {
		net.Resources = append(net.Resources, route.Resource{Kind: kind, Owner: owner, Capacity: capacity})
		return len(net.Resources) - 1
	}
	machines := map[string]int{}
	for i, host := range p.Hosts {
		h := route.Host{CPU: add(route.CPU, host.Name, host.CPU), In: route.None, Out: route.None, Machine: route.None, Slowness: 1}
		if host.Speed > 0 {
			h.Slowness = 1 / host.Speed
		}
		if host.Net > 0 {
			h.In, h.Out = add(route.NetIn, host.Name, host.Net), add(route.NetOut, host.Name, host.Net)
		}
		if cores, shared := p.Machines[host.Machine]; shared {
			if _, seen := machines[host.Machine]; !seen {
				machines[host.Machine] = add(route.MachineCPU, host.Machine, cores)
			}
			h.Machine = machines[host.Machine]
		}
		net.Hosts[i] = h
	}
	return net
}

func (p *Problem) tree(app *App, index map[string]int, everywhere []int) route.Tree {
	tree := route.Tree{Ingress: route.None, CPU: app.CPU, Stages: make([]route.Stage, len(app.Stages))}
	if h, known := index[app.Host]; known && app.Host != "" {
		tree.Ingress = h
	}
	records := make([]float64, len(app.Stages)) // that reach each stage, per input record
	for s, stage := range app.Stages {
		size := app.Bytes
		records[s] = 1
		if stage.Parent != Ingress {
			parent := &app.Stages[stage.Parent]
			records[s], size = records[stage.Parent]*parent.Selectivity, parent.Bytes
		}
		hosts := everywhere
		if stage.Hosts != nil {
			hosts = make([]int, 0, len(stage.Hosts))
			for _, name := range stage.Hosts {
				if h, known := index[name]; known {
					hosts = append(hosts, h)
				}
			}
			slices.Sort(hosts)
			hosts = slices.Compact(hosts)
		}
		bytes := records[s] * size
		tree.Stages[s] = route.Stage{
			Parent: stage.Parent, CPU: records[s] * stage.CPU,
			Bytes: bytes, HopCPU: app.hopPerRecord() + p.HopCPU*bytes, Hosts: hosts,
		}
	}
	return tree
}

func (p *Problem) rates() []float64 {
	rates := make([]float64, len(p.Apps))
	for q := range p.Apps {
		rates[q] = p.Apps[q].Rate
	}
	return rates
}

// withRates returns a copy of p that shares all but the list of applications.
func (p *Problem) withRates(rates []float64) *Problem {
	c := *p
	c.Apps = slices.Clone(p.Apps)
	for q := range c.Apps {
		c.Apps[q].Rate = rates[q]
	}
	return &c
}

// routes names the hosts of the flows.
func (p *Problem) routes(flows []region.Flow) []Route {
	routes := make([]Route, len(flows))
	for i, f := range flows {
		routes[i] = Route{Hosts: make([]string, len(f.Hosts)), Share: f.Amount}
		for s, h := range f.Hosts {
			routes[i].Hosts[s] = p.Hosts[h].Name
		}
	}
	return routes
}

// routing translates the routes of a plan, which may be nil or made for another
// problem. It leaves out those that are not possible in this one.
func (p *Problem) routing(space *region.Space, plan *Plan) region.Routing {
	routing := make(region.Routing, len(p.Apps))
	if plan == nil {
		return routing
	}
	index, planned := p.hostIndex(), make(map[string][]Route, len(plan.Apps))
	for _, app := range plan.Apps {
		planned[app.Name] = app.Routes
	}
	for q := range p.Apps {
		if space.Apps[q].Class != region.Limited {
			continue
		}
		for _, r := range planned[p.Apps[q].Name] {
			if hosts, ok := place(&space.Apps[q].Tree, r.Hosts, index); ok {
				if path := space.Path(q, hosts); path.Open() {
					routing[q] = append(routing[q], region.Flow{Path: path, Amount: r.Share})
				}
			}
		}
		routing[q], _ = region.Normalize(routing[q], 0)
	}
	return routing
}

func place(tree *route.Tree, names []string, index map[string]int) ([]int, bool) {
	if len(names) != len(tree.Stages) {
		return nil, false
	}
	hosts := make([]int, len(names))
	for s, name := range names {
		h, known := index[name]
		if _, allowed := slices.BinarySearch(tree.Stages[s].Hosts, h); !known || !allowed {
			return nil, false
		}
		hosts[s] = h
	}
	return hosts, true
}
