// Package index is BARRE's Index Point Database: points on the edge of the
// feasible region with their routings, found again by the mix of rates they serve.
package index

import (
	"slices"
	"unsafe"

	"github.com/dhconnelly/rtreego"
	"gonum.org/v1/gonum/floats"

	"github.com/weir/weir/planner/internal/region"
)

const (
	// neighbours is the number of points that a look-up mixes.
	neighbours = 16
	// mostJoined is the number of points added after the build that are kept. The oldest goes first.
	mostJoined = 32
	// leastChildren and mostChildren bound a node of the R-tree.
	leastChildren, mostChildren = 4, 12
)

// Index is for one goroutine at a time.
type Index struct {
	space    *region.Space
	absolute bool
	scale    []float64 // a typical rate of each application
	tree     *rtreego.Rtree
	maxima   []*point // by application; nil unless it is limited
	built    []*point
	joined   []*point
	routes   [][]*path // by application: every route that a point uses
}

// path is a route that points share. Its use is worked out again when the costs have changed.
type path struct {
	*region.Path
	space *region.Space
	users int
}

type flow struct {
	*path
	share float64
}

type point struct {
	bounds rtreego.Rect
	rates  []float64
	flows  [][]flow
}

func (p *point) Bounds() rtreego.Rect { return p.bounds }

func newIndex(space *region.Space, rates []float64, absolute bool) *Index {
	n := len(space.Apps)
	ix := &Index{
		space: space, absolute: absolute, scale: make([]float64, n), maxima: make([]*point, n),
		routes: make([][]*path, n), tree: rtreego.NewTree(max(1, n), leastChildren, mostChildren),
	}
	for q, app := range space.Apps {
		if app.Class == region.Limited {
			ix.scale[q] = max(rates[q], app.Unit/100)
		}
	}
	return ix
}

// key projects rates along the direction in which headroom grows, so that all rates with the same best plan share a key.
func (ix *Index) key(rates []float64) rtreego.Point {
	key := make(rtreego.Point, max(1, len(rates)))
	limited, typical := 0.0, floats.Sum(ix.scale)
	for q, scale := range ix.scale {
		if scale == 0 {
			continue
		}
		limited++
		if ix.absolute {
			scale = typical
		}
		key[q] = rates[q] / scale
	}
	sum := floats.Sum(key)
	for q, scale := range ix.scale {
		switch {
		case scale == 0 || sum == 0:
		case ix.absolute:
			key[q] -= sum / limited
		default:
			key[q] /= sum
		}
	}
	return key
}

// insert stores a point under the rates that it answers.
func (ix *Index) insert(asked []float64, found region.Point) *point {
	p := &point{bounds: ix.key(asked).ToRect(1e-9), rates: make([]float64, len(asked)), flows: make([][]flow, len(asked))}
	for q, flows := range found.Routing {
		if ix.space.Apps[q].Class != region.Limited || found.Rates[q] == 0 {
			continue
		}
		p.rates[q] = found.Rates[q]
		for _, f := range flows {
			p.flows[q] = append(p.flows[q], flow{ix.intern(q, f.Path), f.Amount})
		}
	}
	ix.tree.Insert(p)
	return p
}

func (ix *Index) intern(q int, route *region.Path) *path {
	i := slices.IndexFunc(ix.routes[q], func(p *path) bool { return slices.Equal(p.Hosts, route.Hosts) })
	if i < 0 {
		i = len(ix.routes[q])
		ix.routes[q] = append(ix.routes[q], &path{Path: route, space: ix.space})
	}
	ix.routes[q][i].users++
	return ix.routes[q][i]
}

// Join adds the exact answer for some rates, which was found in the index's current space.
func (ix *Index) Join(rates []float64, found region.Point) {
	ix.joined = append(ix.joined, ix.insert(rates, found))
	if len(ix.joined) <= mostJoined {
		return
	}
	oldest := ix.joined[0]
	ix.joined = slices.Delete(ix.joined, 0, 1)
	ix.tree.Delete(oldest)
	for q, flows := range oldest.flows {
		for _, f := range flows {
			f.users--
		}
		ix.routes[q] = slices.DeleteFunc(ix.routes[q], func(p *path) bool { return p.users == 0 })
	}
}

// Move makes later look-ups use the costs and capacities of another space with the same hosts and stages.
func (ix *Index) Move(space *region.Space) { ix.space = space }

// Len is the number of points.
func (ix *Index) Len() int { return ix.tree.Size() }

// Bytes estimates the memory that the points and their routes take.
func (ix *Index) Bytes() int {
	var bytes uintptr
	for _, p := range slices.Concat(ix.built, ix.joined) {
		bytes += unsafe.Sizeof(*p) + uintptr(len(p.rates))*(3*8+unsafe.Sizeof(p.flows))
		for _, flows := range p.flows {
			bytes += uintptr(len(flows)) * unsafe.Sizeof(flow{})
		}
	}
	for _, p := range slices.Concat(ix.routes...) {
		bytes += unsafe.Sizeof(*p) + unsafe.Sizeof(*p.Path) + uintptr(8*len(p.Hosts)+16*len(p.Use))
	}
	return int(bytes)
}
