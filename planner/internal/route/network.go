// Package route knows what a route uses and finds the cheapest one. It works on
// numbers only: hosts, resources and stages are indices.
package route

import (
	"iter"
	"slices"

	"github.com/weir/weir/internal/simplex"
)

// None stands for no host or no resource, and for the ingress as a stage's parent.
const None = -1

// Kind is what a resource is made of.
type Kind int

// The kinds of resource.
const (
	CPU Kind = iota
	NetIn
	NetOut
	MachineCPU
	// Core is the one core that a serial stage can use, or one instance of a keyed stage.
	Core
)

// Resource is something of limited capacity: a row of the linear program.
type Resource struct {
	Kind Kind
	// Owner is the name of its host, machine or stage.
	Owner string
	// Capacity is in cores or bytes a second. It may be 0.
	Capacity float64
}

// Host gives the resources that a host draws on. All but CPU may be None.
type Host struct {
	CPU, In, Out, Machine int
	// Slowness multiplies every CPU cost.
	Slowness float64
	// Count is the number of equal hosts that it stands for.
	Count float64
}

// Network is a cluster.
type Network struct {
	Hosts     []Host
	Resources []Resource
}

// Add returns the number of a new resource.
func (n *Network) Add(kind Kind, owner string, capacity float64) int {
	n.Resources = append(n.Resources, Resource{Kind: kind, Owner: owner, Capacity: capacity})
	return len(n.Resources) - 1
}

// Stage gives the costs of a stage for each record that enters the application.
type Stage struct {
	// Parent is an earlier stage, or None.
	Parent int
	CPU    float64
	// Bytes cross the network, and each end spends HopCPU, if the parent is on another host.
	Bytes, HopCPU float64
	// Core is the resource that bounds a serial stage, or a keyed one's hottest key. It is 0, which is always a host's CPU, for any other.
	Core int
	// Hosts are where it may run, in order. Stages with the same long list share it.
	Hosts []int
	Keyed *Keyed
}

// Keyed describes a stage whose records come to Home and leave from there. A route's host for it only holds their keys.
type Keyed struct {
	Home int
	// CPU is what Home spends, within the resource Core unless that is 0.
	CPU  float64
	Core int
	// Out and Back are the way to another holder, and that of its output.
	Out, Back Hop
	// Cores gives, by host, the resource that bounds its instance, or 0.
	Cores []int
	// State is in bytes, and Room the largest share of it that a host may hold.
	State, Room float64
	// Fixed, unless it is nil, says where the work is done, whichever host a route names.
	Fixed []Holding
}

// Hop is what crosses the network, and what each end spends on that.
type Hop struct{ Bytes, CPU float64 }

// Holding is one host's share of a keyed stage.
type Holding struct {
	Host  int
	Share float64
}

// AllCores yields the resources that only this stage uses.
func (s *Stage) AllCores() iter.Seq[int] {
	cores := []int{s.Core}
	if k := s.Keyed; k != nil {
		cores = append(append(cores, k.Core), k.Cores...)
	}
	return slices.Values(slices.DeleteFunc(cores, func(core int) bool { return core == 0 }))
}

func (s *Stage) hop() Hop { return Hop{s.Bytes, s.HopCPU} }

// place is where the stage's records come and go, if a route names host.
func (s *Stage) place(host int) int {
	if s.Keyed == nil || host == None {
		return host
	}
	return s.Keyed.Home
}

// holdings is where the work is done, if a route names host.
func (k *Keyed) holdings(host int) []Holding {
	if k.Fixed != nil {
		return k.Fixed
	}
	return []Holding{{host, 1}}
}

// Tree is an application.
type Tree struct {
	// Ingress is the host where records enter, at a cost of CPU each, or None.
	Ingress int
	CPU     float64
	Stages  []Stage
}

// Placeable reports whether every stage has a host.
func (t *Tree) Placeable() bool {
	for i := range t.Stages {
		if len(t.Stages[i].Hosts) == 0 {
			return false
		}
	}
	return true
}

// Use lists, by resource, the fraction of its capacity taken by one record a second.
type Use = []simplex.Entry

// Closed is the fraction that stands for any use of a resource of no capacity.
const Closed = 1e100

// Use appends to dst what the stages use on the given hosts, without the
// ingress's own cost. A stage whose host is None is left out.
func (n *Network) Use(dst Use, t *Tree, hosts []int) Use {
	for s := range t.Stages {
		stage, h := &t.Stages[s], hosts[s]
		if h == None {
			continue
		}
		dst = n.addHop(dst, t.source(s, hosts), stage.place(h), stage.hop(), 1)
		k := stage.Keyed
		if k == nil {
			dst = n.addWork(dst, h, stage.CPU, stage.Core)
			continue
		}
		dst = n.addWork(dst, k.Home, k.CPU, k.Core)
		for _, held := range k.holdings(h) {
			dst = n.addWork(dst, held.Host, held.Share*stage.CPU, stage.Core, k.Cores[held.Host])
			dst = n.addHop(dst, k.Home, held.Host, k.Out, held.Share)
			dst = n.addHop(dst, held.Host, k.Home, k.Back, held.Share)
		}
	}
	return dst
}

// addWork adds CPU on a host, and on those of the cores that are not 0.
func (n *Network) addWork(dst Use, host int, cpu float64, cores ...int) Use {
	dst = n.addCPU(dst, host, cpu)
	for _, core := range cores {
		if core > 0 {
			dst = n.add(dst, core, cpu*n.Hosts[host].Slowness)
		}
	}
	return dst
}

func (n *Network) addHop(dst Use, from, to int, hop Hop, share float64) Use {
	if from == None || from == to {
		return dst
	}
	dst = n.addCPU(dst, from, share*hop.CPU)
	dst = n.add(dst, n.Hosts[from].Out, share*hop.Bytes)
	dst = n.add(dst, n.Hosts[to].In, share*hop.Bytes)
	return n.addCPU(dst, to, share*hop.CPU)
}

// IngressUse adds to dst what it takes to read the application's input.
func (n *Network) IngressUse(dst Use, t *Tree) Use {
	if t.Ingress == None {
		return dst
	}
	return n.addCPU(dst, t.Ingress, t.CPU)
}

// Effort is the measure by which otherwise equal routes are compared: the CPU
// that a record takes in all, with a token charge for each hop.
func (n *Network) Effort(t *Tree, hosts []int) float64 {
	sum, toll := 0.0, t.toll()
	hop := func(from, to int, cpu float64) float64 {
		if from == None || from == to {
			return 0
		}
		return toll + cpu*(n.Hosts[from].Slowness+n.Hosts[to].Slowness)
	}
	for s := range t.Stages {
		stage, h := &t.Stages[s], hosts[s]
		if h == None {
			continue
		}
		sum += stage.CPU*n.Hosts[h].Slowness + hop(t.source(s, hosts), stage.place(h), stage.HopCPU)
		if k := stage.Keyed; k != nil {
			sum += k.CPU*n.Hosts[k.Home].Slowness + hop(k.Home, h, k.Out.CPU+k.Back.CPU)
		}
	}
	return sum
}

// toll is the token charge for a hop: a hundredth of the application's own work, and never 0.
func (t *Tree) toll() float64 {
	sum := 0.0
	for s := range t.Stages {
		sum += t.Stages[s].CPU
	}
	return max(sum/100, 1e-15)
}

func (t *Tree) source(s int, hosts []int) int {
	if parent := t.Stages[s].Parent; parent != None {
		return t.Stages[parent].place(hosts[parent])
	}
	return t.Ingress
}

func (n *Network) addCPU(dst Use, host int, cpu float64) Use {
	h := &n.Hosts[host]
	return n.add(n.add(dst, h.CPU, cpu*h.Slowness), h.Machine, cpu*h.Slowness)
}

func (n *Network) add(dst Use, resource int, amount float64) Use {
	if resource == None || amount == 0 {
		return dst
	}
	fraction := Closed
	if capacity := n.Resources[resource].Capacity; capacity > 0 {
		fraction = amount / capacity
	}
	for i := range dst {
		if dst[i].Row == resource {
			dst[i].Value += fraction
			return dst
		}
	}
	return append(dst, simplex.Entry{Row: resource, Value: fraction})
}
