// Package feasible implements feasible input tables (FIT).
//
// A Site is one host's view: the resources that cannot carry all that is
// offered to them. Solve sends a Query down a chain of sites. The last one
// starts the Reply, and each site on the way back merges its own into it. A
// site's costs and capacities never leave it.
//
// Everything is indexed by levels: the fraction of an application's input that
// is kept for a branch. Levels mean the same on every host, so a route may cross
// the hosts in any order, and return to one.
package feasible

import (
	"errors"
	"fmt"
	"slices"
)

// tolerance is the relative difference that rounding can explain.
const tolerance = 1e-9

// Trunk is the Parent of an input's first branch.
const Trunk = -1

// Input is one application, reduced to the places where records can be dropped.
type Input struct {
	Name string
	// Parent gives, for each branch, the earlier branch that feeds it. A branch
	// is a run of stages with no split. Those with no child are the outputs.
	Parent []int
	// Worth is the score of each branch when all its records are kept.
	Worth []float64
	// Lossless inputs are served before any other. They have one branch.
	Lossless bool
	MinShare float64
}

// Term is the load that a branch puts on a resource when nothing is dropped.
type Term struct {
	Input  string
	Branch int
	Load   float64
}

// Limit is one resource.
type Limit struct {
	Name string
	// Room is the capacity left after the load that shedding cannot remove.
	Room  float64
	Terms []Term
}

// Fullness is the offered load as a fraction of Room. It is infinite when there is load but no room.
func (l Limit) Fullness() float64 {
	load := 0.0
	for _, t := range l.Terms {
		load += t.Load
	}
	if load == 0 {
		return 0
	}
	return load / max(l.Room, 0)
}

// Overloaded reports whether the resource cannot carry all that is offered.
func (l Limit) Overloaded() bool { return l.Fullness() > 1+tolerance }

// Survey is what a site tells others about itself.
type Survey struct {
	Site string
	// Depth is how far downstream the site lies.
	Depth  float64
	Inputs []Input
	// Rivals names, for each overloaded resource, the inputs that use it.
	Rivals [][]string
}

func (in Input) check() error {
	if len(in.Parent) == 0 || in.Parent[0] != Trunk || len(in.Worth) != len(in.Parent) {
		return fmt.Errorf("input %q: malformed branches", in.Name)
	}
	for b := 1; b < len(in.Parent); b++ {
		if in.Parent[b] < 0 || in.Parent[b] >= b {
			return fmt.Errorf("input %q: branch %d does not follow its parent", in.Name, b)
		}
	}
	return nil
}

// Forest numbers the branches of several inputs, parents first.
type Forest struct {
	// Names is sorted. Input i has the branches from First[i] up to First[i+1].
	Names  []string
	First  []int
	Parent []int
}

// NewForest numbers the branches of inputs, which are sorted by name.
func NewForest(inputs []Input) Forest {
	f := Forest{First: []int{0}}
	for _, in := range inputs {
		first := len(f.Parent)
		for _, p := range in.Parent {
			if p != Trunk {
				p += first
			}
			f.Parent = append(f.Parent, p)
		}
		f.Names = append(f.Names, in.Name)
		f.First = append(f.First, len(f.Parent))
	}
	return f
}

func (f Forest) check() error {
	if len(f.First) != len(f.Names)+1 || f.First[0] != 0 || f.First[len(f.Names)] != len(f.Parent) ||
		!slices.IsSorted(f.First) || !slices.IsSorted(f.Names) {
		return errors.New("malformed list of inputs")
	}
	for b, p := range f.Parent {
		if p < Trunk || p >= b {
			return fmt.Errorf("branch %d does not follow its parent", b)
		}
	}
	return nil
}

// Outputs lists the branches that have no child.
func (f Forest) Outputs() []int {
	var outputs []int
	for b := range f.Parent {
		// Branches are depth first, so a first child follows its parent.
		if b+1 == len(f.Parent) || f.Parent[b+1] != b {
			outputs = append(outputs, b)
		}
	}
	return outputs
}

// owner returns the index of the input that a branch belongs to.
func (f Forest) owner(branch int) int {
	i, _ := slices.BinarySearch(f.First, branch+1)
	return i - 1
}

// Levels numbers the keeps of the forest's inputs. One that has none keeps all.
func (f Forest) Levels(keep map[string][]float64) []float64 {
	levels, next := filled(len(f.Parent), 1), map[string]int{}
	for _, b := range f.Outputs() {
		if name := f.Names[f.owner(b)]; next[name] < len(keep[name]) {
			levels[b] = keep[name][next[name]]
			next[name]++
		}
	}
	return f.lift(levels)
}

// Store is the reverse of Levels.
func (f Forest) Store(keep map[string][]float64, levels []float64) {
	for _, name := range f.Names {
		keep[name] = nil
	}
	for _, b := range f.Outputs() {
		name := f.Names[f.owner(b)]
		keep[name] = append(keep[name], levels[b])
	}
}

// lift gives every branch before a split the largest level below it, in place.
func (f Forest) lift(levels []float64) []float64 {
	for _, p := range f.Parent {
		if p != Trunk {
			levels[p] = 0
		}
	}
	for b, p := range slices.Backward(f.Parent) {
		if p != Trunk {
			levels[p] = max(levels[p], levels[b])
		}
	}
	return levels
}

// settle lowers levels, in place, until no branch gets more than its parent
// passes on and no parent passes on more than a child takes.
func (f Forest) settle(levels []float64) []float64 {
	for b, p := range f.Parent {
		if p != Trunk {
			levels[b] = min(levels[b], levels[p])
		}
	}
	return f.lift(levels)
}

func filled(n int, value float64) []float64 {
	return slices.Repeat([]float64{value}, n)
}
