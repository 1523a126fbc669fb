// Package region explores the feasible region: the combinations of rates that a
// cluster can carry. It is one linear program with a variable for each route,
// in which routes are generated as the duals ask for them.
package region

import (
	"math"
	"slices"

	"github.com/weir/weir/planner/internal/route"
)

// Class says whether an application competes for resources.
type Class int

const (
	// Limited applications use something on every route.
	Limited Class = iota
	// Free applications have a route that uses nothing.
	Free
	// Stuck applications have no route that can carry a record.
	Stuck
)

// Path is a route and what it uses. It never changes.
type Path struct {
	Hosts []int
	Use   route.Use
}

// Flow is an amount sent along a path: a rate, or a share of one.
type Flow struct {
	*Path
	Amount float64
}

// App is an application in a Space.
type App struct {
	route.Tree
	Class Class
	// Lightest is the path that takes the least fraction of the cluster. It is nil
	// if some stage has no host.
	Lightest *Path
	// Unit is the rate that Lightest carries alone: the scale of this application's rates.
	Unit float64
}

// Space is a cluster and its applications. It never changes, so goroutines may share it.
type Space struct {
	Net  *route.Network
	Apps []App
}

// NewSpace classifies and scales the applications.
func NewSpace(net *route.Network, trees []route.Tree) *Space {
	s := &Space{Net: net, Apps: make([]App, len(trees))}
	pricer := route.NewPricer(net)
	pricer.SetPrices(slices.Repeat([]float64{1}, len(net.Resources)))
	shortlist := pricer.Shortlist()
	for q, tree := range trees {
		app := &s.Apps[q]
		app.Tree = tree
		app.Class = Stuck
		if !tree.Placeable() {
			continue
		}
		hosts := make([]int, len(tree.Stages))
		shortlist.Cheapest(&app.Tree, hosts)
		app.Lightest = s.Path(q, hosts)
		switch most := largest(app.Lightest.Use); {
		case most == 0:
			app.Class = Free
		case most < route.Closed:
			app.Class = Limited
			app.Unit = 1 / most
		}
	}
	return s
}

// Path works out what a route of application q uses. It keeps hosts.
func (s *Space) Path(q int, hosts []int) *Path {
	return &Path{Hosts: hosts, Use: s.use(make(route.Use, 0, len(hosts)+1), q, hosts)}
}

func (s *Space) use(dst route.Use, q int, hosts []int) route.Use {
	tree := &s.Apps[q].Tree
	return s.Net.IngressUse(s.Net.Use(dst, tree, hosts), tree)
}

// Open reports whether the path avoids every resource of no capacity.
func (p *Path) Open() bool { return largest(p.Use) < route.Closed }

// Only returns the space of application q alone.
func (s *Space) Only(q int) *Space { return &Space{Net: s.Net, Apps: s.Apps[q : q+1]} }

func largest(use route.Use) float64 {
	most := 0.0
	for _, e := range use {
		most = max(most, e.Value)
	}
	return most
}

// Ray is a half-line of rates: at t, application q has
// the rate max(0, t·Slope[q] − Lag[q]). Lag may be nil. The simplex method takes none that is negative.
type Ray struct{ Slope, Lag []float64 }

// Rate is the rate of application q at t.
func (r Ray) Rate(q int, t float64) float64 {
	if r.Slope[q] == 0 {
		return max(0, -r.lag(q))
	}
	return max(0, t*r.Slope[q]-r.lag(q))
}

// Rates is the point at t.
func (r Ray) Rates(t float64) []float64 {
	rates := make([]float64, len(r.Slope))
	for q := range rates {
		rates[q] = r.Rate(q, t)
	}
	return rates
}

func (r Ray) lag(q int) float64 {
	if r.Lag == nil {
		return 0
	}
	return r.Lag[q]
}

// Through returns the ray with the given positive slope that meets point, and the t at which it does.
func Through(point, slope []float64) (ray Ray, at float64) {
	for q := range point {
		at = max(at, point[q]/slope[q])
	}
	ray = Ray{Slope: slope, Lag: make([]float64, len(point))}
	for q := range point {
		ray.Lag[q] = max(0, at*slope[q]-point[q])
	}
	return ray, at
}

// Routing gives each application's paths, with shares that sum to 1.
type Routing [][]Flow

// Load is the fraction of each resource that the limited applications use at the given rates.
func (s *Space) Load(routing Routing, rates []float64) []float64 {
	load := make([]float64, len(s.Net.Resources))
	for q, flows := range routing {
		if s.Apps[q].Class == Limited {
			addLoad(load, flows, rates[q])
		}
	}
	return load
}

func addLoad(load []float64, flows []Flow, rate float64) {
	if rate == 0 {
		return
	}
	for _, f := range flows {
		for _, e := range f.Use {
			load[e.Row] += rate * f.Amount * e.Value
		}
	}
}

// Reach is the largest t at which routing carries the limited applications'
// rates on the ray. It is infinite if none of them grows.
func (s *Space) Reach(routing Routing, ray Ray) float64 {
	slope, lag := slices.Clone(ray.Slope), slices.Clone(ray.Lag)
	for {
		growth, credit := s.Load(routing, slope), make([]float64, len(s.Net.Resources))
		if lag != nil {
			credit = s.Load(routing, lag)
		}
		t := math.Inf(1)
		for r, g := range growth {
			if g > 0 {
				t = min(t, max(0, 1+credit[r])/g)
			}
		}
		// An application whose rate would be negative at t frees nothing: try again without it.
		settled := true
		for q := range lag {
			if slope[q] > 0 && t*slope[q] < lag[q] {
				slope[q] = 0
				lag[q] = 0
				settled = false
			}
		}
		if settled {
			return t
		}
	}
}

// Fill raises the rates of the limited applications, one after another, as far as routing allows.
func (s *Space) Fill(routing Routing, rates []float64) {
	load := s.Load(routing, rates)
	each := make([]float64, len(load))
	for q, flows := range routing {
		if s.Apps[q].Class != Limited {
			continue
		}
		addLoad(each, flows, 1)
		more := math.Inf(1)
		for _, f := range flows {
			for _, e := range f.Use {
				if each[e.Row] > 0 {
					more = min(more, max(0, 1-load[e.Row])/each[e.Row])
				}
				each[e.Row] = 0
			}
		}
		rates[q] += more
		addLoad(load, flows, more)
	}
}

// Normalize turns amounts into shares, largest first. It drops those of less
// than the fraction least of the sum, and returns the sum of the rest.
func Normalize(flows []Flow, least float64) ([]Flow, float64) {
	floor := least * total(flows)
	flows = slices.DeleteFunc(flows, func(f Flow) bool { return f.Amount <= floor })
	sum := total(flows)
	for i := range flows {
		flows[i].Amount /= sum
	}
	slices.SortStableFunc(flows, func(a, b Flow) int {
		switch {
		case a.Amount > b.Amount+1e-12:
			return -1
		case b.Amount > a.Amount+1e-12:
			return 1
		}
		return slices.Compare(a.Hosts, b.Hosts)
	})
	return flows, sum
}

// Merge adds amount to the flow with the same hosts as path, or appends one.
func Merge(flows []Flow, path *Path, amount float64) []Flow {
	for i := range flows {
		if flows[i].Path == path || slices.Equal(flows[i].Hosts, path.Hosts) {
			flows[i].Amount += amount
			return flows
		}
	}
	return append(flows, Flow{path, amount})
}

func total(flows []Flow) float64 {
	sum := 0.0
	for _, f := range flows {
		sum += f.Amount
	}
	return sum
}

// Along returns the farthest point of the ray that routing carries, with each
// application then raised as far as the others leave room.
func (s *Space) Along(routing Routing, ray Ray) Point {
	point := Point{Reach: s.Reach(routing, ray), Routing: routing}
	point.Rates = ray.Rates(point.Reach)
	s.Fill(routing, point.Rates)
	s.Confine(&point)
	return point
}

// Adopt works out anew what a routing uses that was made for a space with the
// same hosts and stages but other costs. It leaves out paths that have closed.
func (s *Space) Adopt(routing Routing) Routing {
	adopted := make(Routing, len(routing))
	for q, flows := range routing {
		for _, f := range flows {
			if path := s.Path(q, f.Hosts); s.Apps[q].Class == Limited && path.Open() {
				adopted[q] = append(adopted[q], Flow{path, f.Amount})
			}
		}
		adopted[q], _ = Normalize(adopted[q], 0)
	}
	return adopted
}
