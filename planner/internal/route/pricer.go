package route

import (
	"math"
	"slices"
)

// Pricer finds cheapest routes by dynamic programming from the outputs up. A
// hop's price is the sender's part plus the receiver's, so a stage takes time
// linear in its hosts. It is for one goroutine.
type Pricer struct {
	net *Network
	// unit is the price of a second or a byte of resource r, at r+1, so that None costs nothing.
	unit []float64

	below  []float64 // by stage and host: the price of the subtree with its root there. Infinite between searches.
	remote []option  // by stage: the best host to send to
	holder []int     // by stage: the best for a keyed one
	among  [][]int   // by stage: where its records may be sent
}

type option struct {
	host  int
	price float64
}

// NewPricer returns a Pricer. Call SetPrices before anything else.
func NewPricer(n *Network) *Pricer {
	return &Pricer{net: n, unit: make([]float64, len(n.Resources)+1)}
}

// SetPrices gives the price of the whole of each resource, as the duals of rows
// scaled to capacity 1 do. Resources of no capacity are avoided wherever possible.
func (p *Pricer) SetPrices(prices []float64) {
	for r, price := range prices {
		p.SetPrice(r, price)
	}
}

// SetPrice changes one of the prices.
func (p *Pricer) SetPrice(resource int, price float64) {
	p.unit[resource+1] = Closed
	if capacity := p.net.Resources[resource].Capacity; capacity > 0 {
		p.unit[resource+1] = max(0, price) / capacity
	}
}

// rates is what a host charges for a second of work, and for a byte each way.
type rates struct{ cpu, in, out float64 }

func (p *Pricer) ratesOf(host int) rates {
	h := &p.net.Hosts[host]
	return rates{(p.unit[h.CPU+1] + p.unit[h.Machine+1]) * h.Slowness, p.unit[h.In+1], p.unit[h.Out+1]}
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
	s := search{Pricer: p, tree: t, effort: effort, toll: effort * t.toll(), rewards: rewards}
	return s.run(hosts)
}

// Among is Cheapest with no effort, over some of each stage's hosts. None may be listed twice.
func (p *Pricer) Among(t *Tree, candidates [][]int, hosts []int) float64 {
	s := search{Pricer: p, tree: t, candidates: candidates}
	return s.run(hosts)
}

type search struct {
	*Pricer
	tree         *Tree
	effort, toll float64
	rewards      []float64
	candidates   [][]int
}

func (s *search) run(hosts []int) float64 {
	t, total := s.tree, 0.0
	s.start()
	for i := len(t.Stages) - 1; i >= 0; i-- {
		s.chooseRemote(i)
		parent := t.Stages[i].Parent
		if parent == None {
			total += s.choose(i, t.Ingress).price
			continue
		}
		above := s.subtree(parent)
		for _, h := range s.among[parent] {
			above[h] += s.choose(i, h).price
		}
	}
	for i := range t.Stages {
		from := t.source(i, hosts)
		hosts[i] = None
		if from != None || t.Stages[i].Parent == None {
			hosts[i] = s.choose(i, from).host
		}
		if hosts[i] != None && t.Stages[i].Keyed != nil {
			hosts[i] = s.holder[i]
		}
	}
	for i, among := range s.among {
		below := s.subtree(i)
		for _, h := range among {
			below[h] = math.Inf(1)
		}
	}
	return total
}

func (s *search) subtree(stage int) []float64 {
	return s.below[stage*len(s.net.Hosts) : (stage+1)*len(s.net.Hosts)]
}

func (s *search) second(host int) float64 {
	h := &s.net.Hosts[host]
	return (s.unit[h.CPU+1] + s.unit[h.Machine+1] + s.effort) * h.Slowness
}

// work is the price of a second on a host, and within a core unless that is 0.
func (s *search) work(host, core int) float64 { return s.second(host) + s.core(host, core) }

func (s *search) core(host, core int) float64 {
	if core == 0 {
		return 0
	}
	return s.unit[core+1] * s.net.Hosts[host].Slowness
}

func (s *search) send(host int, hop Hop) float64 {
	return hop.CPU*s.second(host) + hop.Bytes*s.unit[s.net.Hosts[host].Out+1]
}

func (s *search) receive(host int, hop Hop) float64 {
	return hop.CPU*s.second(host) + hop.Bytes*s.unit[s.net.Hosts[host].In+1]
}

func (s *search) start() {
	stages := len(s.tree.Stages)
	if size := stages * len(s.net.Hosts); size > len(s.below) {
		s.below = slices.Repeat([]float64{math.Inf(1)}, size)
	}
	s.remote = slices.Grow(s.remote[:0], stages)[:stages]
	s.holder = slices.Grow(s.holder[:0], stages)[:stages]
	s.among = slices.Grow(s.among[:0], stages)[:stages]
	for i := range s.tree.Stages {
		stage, below, reward := &s.tree.Stages[i], s.subtree(i), 0.0
		if s.rewards != nil {
			reward = s.rewards[i]
		}
		s.among[i] = stage.Hosts
		if s.candidates != nil {
			s.among[i] = s.candidates[i]
		}
		if k := stage.Keyed; k != nil {
			best := s.chooseHolder(stage, s.among[i])
			s.holder[i] = best.host
			s.among[i] = []int{k.Home}
			below[k.Home] = k.CPU*s.work(k.Home, k.Core) + best.price - reward
			continue
		}
		for _, h := range s.among[i] {
			below[h] = stage.CPU*s.work(h, stage.Core) - reward
		}
	}
}

// chooseHolder needs no other stage's host, since the records come back.
func (s *search) chooseHolder(stage *Stage, among []int) option {
	k := stage.Keyed
	priceAt := func(h int) float64 {
		price := stage.CPU * (s.work(h, stage.Core) + s.core(h, k.Cores[h]))
		if h != k.Home {
			price += s.send(k.Home, k.Out) + s.receive(h, k.Out) + s.send(h, k.Back) + s.receive(k.Home, k.Back) + s.toll
		}
		return price
	}
	if k.Fixed != nil {
		fixed := option{host: among[0]}
		for _, held := range k.Fixed {
			fixed.price += held.Share * priceAt(held.Host)
		}
		return fixed
	}
	best := option{host: None}
	for _, h := range among {
		if price := priceAt(h); best.host == None || price < best.price || price == best.price && h == k.Home {
			best = option{h, price}
		}
	}
	return best
}

func (s *search) chooseRemote(i int) {
	stage, below := &s.tree.Stages[i], s.subtree(i)
	free := stage.Parent == None && s.tree.Ingress == None
	best := option{None, math.Inf(1)}
	for _, h := range s.among[i] {
		price := below[h]
		if !free {
			price += s.receive(h, stage.hop()) + s.toll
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
		best.price += s.send(from, s.tree.Stages[i].hop())
		if stay := s.subtree(i)[from]; stay <= best.price && !math.IsInf(stay, 1) {
			best = option{from, stay}
		}
	}
	if s.rewards != nil && best.price >= 0 {
		return option{None, 0}
	}
	return best
}
