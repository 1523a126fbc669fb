package route

import (
	"math"
	"slices"
)

// Pricer finds cheapest routes by dynamic programming from the outputs up. A
// hop's price is the sender's part plus the receiver's, so a stage takes time
// linear in its hosts. It is for one goroutine.
type Pricer struct {
	net          *Network
	cpu, in, out []float64 // by host: the price of a second of work, and of a byte
	whole        []float64 // by resource

	below  []float64 // by stage and host: the price of the subtree with its root there
	remote []option  // by stage: the best host to send to
}

type option struct {
	host  int
	price float64
}

// NewPricer returns a Pricer. Call SetPrices before anything else.
func NewPricer(n *Network) *Pricer {
	h := len(n.Hosts)
	prices := make([]float64, 3*h)
	return &Pricer{net: n, cpu: prices[:h], in: prices[h : 2*h], out: prices[2*h:]}
}

// SetPrices gives the price of the whole of each resource, as the duals of rows
// scaled to capacity 1 do. Resources of no capacity are avoided wherever possible.
func (p *Pricer) SetPrices(prices []float64) {
	p.whole = append(p.whole[:0], prices...)
	unit := func(resource int) float64 {
		if resource == None {
			return 0
		}
		if capacity := p.net.Resources[resource].Capacity; capacity > 0 {
			return max(0, prices[resource]) / capacity
		}
		return Closed
	}
	for i, h := range p.net.Hosts {
		p.cpu[i] = (unit(h.CPU) + unit(h.Machine)) * h.Slowness
		p.in[i], p.out[i] = unit(h.In), unit(h.Out)
	}
}

// Cheapest writes into hosts the route with the least price plus effort times
// Network.Effort, and returns that sum, without the ingress's own cost. Stages
// stay together where it makes no difference. The tree must be Placeable.
func (p *Pricer) Cheapest(t *Tree, effort float64, hosts []int) float64 {
	return p.Best(t, effort, nil, hosts)
}

// Best is Cheapest for a route that may serve only some outputs. Unless rewards
// is nil, each stage that runs takes its reward off the price, and a subtree
// that does not pay for itself is left out, with None for its hosts.
func (p *Pricer) Best(t *Tree, effort float64, rewards []float64, hosts []int) float64 {
	s := search{Pricer: p, tree: t, effort: effort, toll: effort * t.toll(), optional: rewards != nil}
	s.start(rewards)
	total := 0.0
	for i := len(t.Stages) - 1; i >= 0; i-- {
		s.chooseRemote(i)
		parent := t.Stages[i].Parent
		if parent == None {
			total += s.choose(i, t.Ingress).price
			continue
		}
		above := s.subtree(parent)
		for _, h := range t.Stages[parent].Hosts {
			above[h] += s.choose(i, h).price
		}
	}
	for i := range t.Stages {
		if from := t.source(i, hosts); from == None && t.Stages[i].Parent != None {
			hosts[i] = None
		} else {
			hosts[i] = s.choose(i, from).host
		}
	}
	return total
}

type search struct {
	*Pricer
	tree         *Tree
	effort, toll float64
	optional     bool
}

func (s *search) subtree(stage int) []float64 {
	return s.below[stage*len(s.cpu) : (stage+1)*len(s.cpu)]
}

func (s *search) second(host int) float64 {
	return s.cpu[host] + s.effort*s.net.Hosts[host].Slowness
}

func (s *search) start(rewards []float64) {
	stages := len(s.tree.Stages)
	s.below = slices.Grow(s.below[:0], stages*len(s.cpu))[:stages*len(s.cpu)]
	s.remote = slices.Grow(s.remote[:0], stages)[:stages]
	for i := range s.below {
		s.below[i] = math.Inf(1)
	}
	for i := range s.tree.Stages {
		stage, below, reward := &s.tree.Stages[i], s.subtree(i), 0.0
		if rewards != nil {
			reward = rewards[i]
		}
		core := 0.0
		if stage.Core > 0 {
			core = max(0, s.whole[stage.Core])
		}
		for _, h := range stage.Hosts {
			below[h] = stage.CPU*(s.second(h)+core*s.net.Hosts[h].Slowness) - reward
		}
	}
}

func (s *search) chooseRemote(i int) {
	stage, below := &s.tree.Stages[i], s.subtree(i)
	free := stage.Parent == None && s.tree.Ingress == None
	best := option{None, math.Inf(1)}
	for _, h := range stage.Hosts {
		price := below[h]
		if !free {
			price += stage.HopCPU*s.second(h) + stage.Bytes*s.in[h] + s.toll
		}
		if price < best.price || best.host == None {
			best = option{h, price}
		}
	}
	s.remote[i] = best
}

// choose places stage i, given the host that feeds it.
func (s *search) choose(i, from int) option {
	best := s.remote[i]
	if from != None {
		stage := &s.tree.Stages[i]
		best.price += stage.HopCPU*s.second(from) + stage.Bytes*s.out[from]
		if stay := s.subtree(i)[from]; stay <= best.price && !math.IsInf(stay, 1) {
			best = option{from, stay}
		}
	}
	if s.optional && best.price >= 0 {
		return option{None, 0}
	}
	return best
}
