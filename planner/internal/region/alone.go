package region

import (
	"math"
	"slices"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/route"
)

// Unless it is to be exact, Alone may be low by poolSlack, and past poolRows it only approaches the rate, with aloneWork.
const poolSlack, poolRows, aloneWork = 0.005, 200, 2e9

// Alone returns the highest rate of application q with the cluster to itself.
//
// Hosts that may run the same stages are solved as one large host. That promises too much only if some
// lack CPU while others lack bandwidth. Such a pool is then divided by what its hosts lack, and solved again.
func (s *Space) Alone(q int, exactly bool) (float64, error) {
	if !s.Apps[q].Placeable() {
		return 0, nil
	}
	p, slack, best := newPooling(s.Net, &s.Apps[q].Tree, exactly), poolSlack, 0.0
	if exactly {
		slack = 1e-9
	}
	for {
		space := p.space()
		point, err := space.farthest(exactly)
		if err != nil || space.Apps[0].Class != Limited {
			return point.Rates[0], err
		}
		carried := p.divide(space, space.Load(point.Routing, []float64{point.Reach}), slack)
		best = max(best, point.Reach*carried)
		if carried >= 1-slack || best >= point.Reach*(1-slack) {
			return best, nil
		}
	}
}

// farthest solves a space of one application.
func (s *Space) farthest(exactly bool) (Point, error) {
	ray := Ray{Slope: []float64{1}}
	if !exactly && len(s.Net.Resources) > poolRows {
		routing := make(Routing, 1)
		s.Complete(routing, ray.Slope)
		return s.Housed(s.Along(s.Approach(routing, ray, &simplex.Meter{Limit: aloneWork}).Routing, ray), ray), nil
	}
	solver := NewSolver(s, nil, nil)
	reach, err := solver.Push(ray)
	return s.Housed(solver.settle(solver.program, reach), ray), err
}

// pooling is the hosts that one application can use, in pools.
type pooling struct {
	net   *route.Network
	tree  *route.Tree
	pools [][]int
	keyed []*route.Keyed
	// portion is, by resource, the part of its hosts' CPU that a machine has, if it is not solved for. It is nil if all are.
	portion []float64
	// parts has each pool's resources in the last space, in the order of capacities.
	parts [][]int
}

func newPooling(net *route.Network, tree *route.Tree, exactly bool) *pooling {
	p := &pooling{net: net, tree: tree}
	var singles []int
	var wide [][]int
	if tree.Ingress != route.None {
		singles = append(singles, tree.Ingress)
	}
	bySpeed := false
	for _, stage := range tree.Stages {
		if stage.Keyed != nil {
			p.keyed = append(p.keyed, stage.Keyed)
			singles = append(singles, stage.Keyed.Home)
		}
		if len(stage.Hosts) <= route.Wide {
			singles = append(singles, stage.Hosts...)
			continue
		}
		bySpeed = bySpeed || stage.Core > 0
		if !slices.ContainsFunc(wide, func(list []int) bool { return &list[0] == &stage.Hosts[0] }) {
			wide = append(wide, stage.Hosts)
		}
	}
	slices.Sort(singles)
	for _, h := range slices.Compact(singles) {
		p.pools = append(p.pools, []int{h})
	}
	if wide != nil {
		p.pool(wide, bySpeed, exactly)
	}
	return p
}

// pool adds the hosts of the wide lists that have no pool of their own.
func (p *pooling) pool(wide [][]int, bySpeed, exactly bool) {
	class, classes := make([]int, len(p.net.Hosts)), 1 // Class 0 is in no list.
	for _, list := range wide {
		within := make([]int, classes)
		for _, h := range list {
			if within[class[h]] == 0 {
				within[class[h]] = classes
				classes++
			}
			class[h] = within[class[h]]
		}
	}
	for _, single := range p.pools {
		class[single[0]] = 0
	}
	if !exactly {
		p.apportion(class)
	}
	type kind struct {
		class, machine int
		linked         bool
		slowness       float64
	}
	index, last, at := map[kind]int{}, kind{}, 0
	for h := range class {
		if class[h] == 0 {
			continue
		}
		host := &p.net.Hosts[h]
		k := kind{class: class[h], machine: p.machine(h), linked: host.In != route.None}
		if bySpeed || k.machine != route.None {
			k.slowness = host.Slowness
		}
		if k != last {
			if _, known := index[k]; !known {
				index[k] = len(p.pools)
				p.pools = append(p.pools, nil)
			}
			last = k
			at = index[k]
		}
		p.pools[at] = append(p.pools[at], h)
	}
}

// apportion shares out each machine among its hosts beforehand, unless one of them has a pool of its own.
func (p *pooling) apportion(class []int) {
	for h, host := range p.net.Hosts {
		if host.Machine == route.None || class[h] == 0 {
			continue
		}
		if p.portion == nil {
			p.portion = make([]float64, len(p.net.Resources))
		}
		p.portion[host.Machine] += p.net.Resources[host.CPU].Capacity
	}
	for r, lent := range p.portion {
		if lent > 0 {
			p.portion[r] = min(1, p.net.Resources[r].Capacity/lent)
		}
	}
	for _, single := range p.pools {
		if machine := p.net.Hosts[single[0]].Machine; machine != route.None && p.portion != nil {
			p.portion[machine] = 0
		}
	}
}

// machine is the host's, if that is solved for.
func (p *pooling) machine(h int) int {
	machine := p.net.Hosts[h].Machine
	if machine != route.None && p.portion != nil && p.portion[machine] > 0 {
		return route.None
	}
	return machine
}

// capacities appends a host's CPU, its bytes in and out, and its CPU for each keyed stage, as they count in a pool of some slowness.
func (p *pooling) capacities(dst []float64, h int, slowness float64) []float64 {
	host, resources := &p.net.Hosts[h], p.net.Resources
	speed := slowness / host.Slowness
	cpu := resources[host.CPU].Capacity * speed
	if p.machine(h) != host.Machine {
		cpu *= p.portion[host.Machine]
	}
	dst = append(dst, cpu, 0, 0)
	if host.In != route.None {
		dst[1] = resources[host.In].Capacity
		dst[2] = resources[host.Out].Capacity
	}
	for _, k := range p.keyed {
		own := cpu
		if core := k.Cores[h]; core > 0 {
			own = min(cpu, resources[core].Capacity*speed)
		}
		dst = append(dst, own)
	}
	return dst
}

// space has a host for each pool.
func (p *pooling) space() *Space {
	net, machines := &route.Network{}, map[int]int{route.None: route.None}
	p.parts = p.parts[:0]
	for _, pool := range p.pools {
		first, machine := p.net.Hosts[pool[0]], p.machine(pool[0])
		host := route.Host{Slowness: first.Slowness}
		sums, each := make([]float64, 3+len(p.keyed)), []float64(nil)
		for _, h := range pool {
			host.Count += p.net.Hosts[h].Count
			each = p.capacities(each[:0], h, first.Slowness)
			for i := range sums {
				sums[i] += each[i]
			}
		}
		parts := slices.Repeat([]int{route.None}, len(sums))
		for i, sum := range sums {
			if link := i == 1 || i == 2; !link || first.In != route.None {
				parts[i] = net.Add(route.CPU, "", sum)
			}
		}
		if _, known := machines[machine]; !known {
			machines[machine] = net.Add(route.MachineCPU, "", p.net.Resources[machine].Capacity)
		}
		host.CPU = parts[0]
		host.In = parts[1]
		host.Out = parts[2]
		host.Machine = machines[machine]
		net.Hosts = append(net.Hosts, host)
		p.parts = append(p.parts, parts)
	}
	return NewSpace(net, []route.Tree{p.treeOn(net)})
}

func (p *pooling) treeOn(net *route.Network) route.Tree {
	poolOf := func(host int) int { return slices.IndexFunc(p.pools, func(pool []int) bool { return pool[0] == host }) }
	copyCore := func(core int) int {
		if core == 0 {
			return 0
		}
		return net.Add(route.Core, "", p.net.Resources[core].Capacity)
	}
	tree := route.Tree{Ingress: poolOf(p.tree.Ingress), CPU: p.tree.CPU, Stages: slices.Clone(p.tree.Stages)}
	for s := range tree.Stages {
		stage, listed := &tree.Stages[s], p.tree.Stages[s].Hosts
		stage.Core = copyCore(stage.Core)
		stage.Hosts = nil
		for i, pool := range p.pools {
			if _, found := slices.BinarySearch(listed, pool[0]); found {
				stage.Hosts = append(stage.Hosts, i)
			}
		}
		if k := stage.Keyed; k != nil {
			stage.Keyed = new(*k)
			stage.Keyed.Home = poolOf(k.Home)
			stage.Keyed.Core = copyCore(k.Core)
			stage.Keyed.Cores = nil
			for _, parts := range p.parts {
				stage.Keyed.Cores = append(stage.Keyed.Cores, parts[3+slices.Index(p.keyed, k)])
			}
		}
	}
	return tree
}

// divide returns the fraction of a load on the pools that their hosts can really carry, and divides those that fall short by over slack.
func (p *pooling) divide(space *Space, load []float64, slack float64) float64 {
	least := 1.0
	for i, parts := range p.parts {
		if len(p.pools[i]) == 1 {
			continue
		}
		lacking, carried, each := make([][]int, len(parts)), 0.0, []float64(nil)
		for _, h := range p.pools[i] {
			each = p.capacities(each[:0], h, space.Net.Hosts[i].Slowness)
			lacks, share := 0, math.Inf(1)
			for j, r := range parts {
				if r == route.None || load[r] == 0 {
					continue
				}
				if part := each[j] / (load[r] * space.Net.Resources[r].Capacity); part < share {
					lacks = j
					share = part
				}
			}
			lacking[lacks] = append(lacking[lacks], h)
			carried += share
			if carried >= 1 {
				break
			}
		}
		lacking = slices.DeleteFunc(lacking, func(hosts []int) bool { return hosts == nil })
		if len(lacking) == 1 {
			continue // Only rounding can make it fall short.
		}
		least = min(least, carried)
		if carried < 1-slack {
			p.pools[i] = lacking[0]
			p.pools = append(p.pools, lacking[1:]...)
		}
	}
	return least
}
