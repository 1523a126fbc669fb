package planner

import (
	"slices"

	"github.com/weir/weir/planner/internal/region"
	"github.com/weir/weir/planner/internal/route"
)

// compile turns names into indices and costs per stage record into costs per
// input record. Names that are not among the hosts are passed over: a host may have died.
func (p *Problem) compile() (*route.Network, []route.Tree) {
	lists := newHostLists(p)
	net, trees := p.network(), make([]route.Tree, len(p.Apps))
	for q := range p.Apps {
		trees[q] = p.tree(new(p.Apps[q].AtRate()), net, lists)
	}
	return net, trees
}

func (p *Problem) space() *region.Space { return region.NewSpace(p.compile()) }

// hostLists turns names into indices. It does so once for a long list that many stages have.
type hostLists struct {
	index      map[string]int
	everywhere []int
	long       map[listKey][]hostList
}

// longList is the length from which a list is worth looking for.
const longList = 16

type listKey struct {
	length      int
	first, last string
}

type hostList struct {
	names []string
	hosts []int
}

func newHostLists(p *Problem) *hostLists {
	l := &hostLists{index: p.hostIndex(), everywhere: make([]int, len(p.Hosts)), long: map[listKey][]hostList{}}
	for h := range l.everywhere {
		l.everywhere[h] = h
	}
	return l
}

func (l *hostLists) of(names []string) []int {
	if names == nil {
		return l.everywhere
	}
	if len(names) < longList {
		return l.lookUp(names)
	}
	key := listKey{len(names), names[0], names[len(names)-1]}
	for _, known := range l.long[key] {
		if sameNames(known.names, names) {
			return known.hosts
		}
	}
	hosts := l.lookUp(names)
	l.long[key] = append(l.long[key], hostList{names, hosts})
	return hosts
}

func sameNames(a, b []string) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}

func (l *hostLists) lookUp(names []string) []int {
	hosts := make([]int, 0, len(names))
	for _, name := range names {
		if h, known := l.index[name]; known {
			hosts = append(hosts, h)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func (p *Problem) hostIndex() map[string]int {
	index := make(map[string]int, len(p.Hosts))
	for h, host := range p.Hosts {
		index[host.Name] = h
	}
	return index
}

func (p *Problem) network() *route.Network {
	net := &route.Network{Hosts: make([]route.Host, len(p.Hosts))}
	add := net.Add
	machines := map[string]int{}
	for i, host := range p.Hosts {
		h := route.Host{CPU: add(route.CPU, host.Name, host.CPU), In: route.None, Out: route.None, Machine: route.None, Slowness: 1}
		h.Count = float64(max(1, host.Count))
		if host.Speed > 0 {
			h.Slowness = 1 / host.Speed
		}
		if host.Net > 0 {
			h.In = add(route.NetIn, host.Name, host.Net)
			h.Out = add(route.NetOut, host.Name, host.Net)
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

// tree adds to net the cores that bound the application's stateful stages.
func (p *Problem) tree(app *App, net *route.Network, lists *hostLists) route.Tree {
	tree := route.Tree{Ingress: route.None, CPU: app.CPU, Stages: make([]route.Stage, len(app.Stages))}
	if h, known := lists.index[app.Host]; known && app.Host != "" {
		tree.Ingress = h
	}
	records := make([]float64, len(app.Stages)) // that reach each stage, per input record
	for s, stage := range app.Stages {
		size := app.Bytes
		records[s] = 1
		if stage.Parent != Ingress {
			parent := &app.Stages[stage.Parent]
			records[s] = records[stage.Parent] * parent.Selectivity
			size = parent.Bytes
		}
		bytes := records[s] * size
		tree.Stages[s] = route.Stage{
			Parent: stage.Parent, CPU: records[s] * stage.CPU,
			Bytes: bytes, HopCPU: app.hopPerRecord() + p.HopCPU*bytes, Hosts: lists.of(stage.Hosts),
		}
		if stage.Keyed != nil {
			p.addKeyed(&tree.Stages[s], app, s, records[s], net, lists)
		} else if stage.Serial {
			tree.Stages[s].Core = net.Add(route.Core, stage.Name, 1)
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
