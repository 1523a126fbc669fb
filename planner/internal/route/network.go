// Package route knows what a route uses and finds the cheapest one. It works on
// numbers only: hosts, resources and stages are indices.
package route

import "github.com/weir/weir/internal/simplex"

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
	// Core is the one core that a serial stage can use.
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
}

// Network is a cluster.
type Network struct {
	Hosts     []Host
	Resources []Resource
}

// Stage gives the costs of a stage for each record that enters the application.
type Stage struct {
	// Parent is an earlier stage, or None.
	Parent int
	CPU    float64
	// Bytes cross the network, and each end spends HopCPU, if the parent is on another host.
	Bytes, HopCPU float64
	// Core is the resource that bounds a serial stage. It is 0, which is always a host's CPU, for any other.
	Core int
	// Hosts are where it may run.
	Hosts []int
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
		cpu := stage.CPU
		if from := t.source(s, hosts); from != None && from != h {
			cpu += stage.HopCPU
			dst = n.addCPU(dst, from, stage.HopCPU)
			dst = n.add(dst, n.Hosts[from].Out, stage.Bytes)
			dst = n.add(dst, n.Hosts[h].In, stage.Bytes)
		}
		dst = n.addCPU(dst, h, cpu)
		if stage.Core > 0 {
			dst = n.add(dst, stage.Core, stage.CPU*n.Hosts[h].Slowness)
		}
	}
	return dst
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
	for s := range t.Stages {
		stage, h := &t.Stages[s], hosts[s]
		if h == None {
			continue
		}
		sum += stage.CPU * n.Hosts[h].Slowness
		if from := t.source(s, hosts); from != None && from != h {
			sum += toll + stage.HopCPU*(n.Hosts[from].Slowness+n.Hosts[h].Slowness)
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
		return hosts[parent]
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
