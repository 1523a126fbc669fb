package feasible

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// MaxSize is the most cells that a table may have: 32 MiB of them.
const MaxSize = 1 << 22

// Axis spreads one output evenly from its level in Query.Base to Top.
type Axis struct {
	Output int
	Top    float64
	// Steps is 0 on the last axis, which is not spread but solved for.
	Steps int
}

// Table is a feasible input table. It has a cell for each combination of
// steps on the axes, the first axis changing fastest. A cell holds the highest
// feasible level of the last axis, or is eliminated.
type Table []float64

const eliminated = -1

// cells is a float because a fine spread overflows any integer.
func cells(axes []Axis) float64 {
	n := 1.0
	for _, a := range axes {
		n *= float64(a.Steps) + 1
	}
	return n
}

func checkAxes(axes []Axis, branches int) error {
	if len(axes) == 0 || axes[len(axes)-1].Steps != 0 {
		return fmt.Errorf("a table's last axis must have no steps")
	}
	for _, a := range axes {
		if a.Output < 0 || a.Output >= branches || a.Steps < 0 {
			return fmt.Errorf("malformed axis for branch %d", a.Output)
		}
	}
	if n := cells(axes); n > MaxSize {
		return fmt.Errorf("a table of %.0f cells is over the limit of %d", n, MaxSize)
	}
	return nil
}

// grid walks the cells of a table.
type grid struct {
	*Query
	// moving lists the branches at or before an axis. No other level changes.
	moving []int
	// steps and levels describe the current cell, with the last axis at Base.
	steps  []int
	levels []float64
}

func newGrid(q *Query) *grid {
	g := &grid{Query: q, steps: make([]int, len(q.Axes)), levels: slices.Clone(q.Base)}
	for _, a := range q.Axes {
		for b := a.Output; b != Trunk && !slices.Contains(g.moving, b); b = q.Forest.Parent[b] {
			g.moving = append(g.moving, b)
		}
	}
	return g
}

func (g *grid) last() int { return g.Axes[len(g.Axes)-1].Output }

// stride is the distance between two steps of an axis.
func (g *grid) stride(a Axis) float64 {
	return (a.Top - g.Base[a.Output]) / float64(max(a.Steps, 1))
}

// all visits every cell in order.
func (g *grid) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for cell := range int(cells(g.Axes)) {
			g.visit(cell)
			if !yield(cell) {
				return
			}
		}
	}
}

func (g *grid) visit(cell int) {
	for _, b := range g.moving {
		g.levels[b] = g.Base[b]
	}
	for i, a := range g.Axes {
		g.steps[i] = cell % (a.Steps + 1)
		cell /= a.Steps + 1
		level := min(a.Top, g.Base[a.Output]+float64(g.steps[i])*g.stride(a))
		// Only the largest level below a split travels upstream. The
		// smaller ones are the split's local plan.
		for b := a.Output; b != Trunk && g.levels[b] < level; b = g.Forest.Parent[b] {
			g.levels[b] = level
		}
	}
}

// rise is how much a weighted sum of levels has grown since Base.
func (g *grid) rise(weight []float64) float64 {
	sum := 0.0
	for _, b := range g.moving {
		sum += weight[b] * (g.levels[b] - g.Base[b])
	}
	return sum
}

// generate makes the table of one site.
func generate(q *Query, rows []row) Table {
	loads, slacks := make([][]float64, len(rows)), make([]float64, len(rows))
	for i, r := range rows {
		loads[i] = r.dense(len(q.Base))
		slacks[i] = r.room - r.used(q.Base)
	}
	g, table := newGrid(q), filled(int(cells(q.Axes)), 1)
	for cell := range g.all() {
		for i, r := range rows {
			slack := slacks[i] - g.rise(loads[i])
			if slack < -roundoff*r.room {
				table[cell] = eliminated
				break
			}
			table[cell] = min(table[cell], highest(q.Forest, g.last(), g.levels, loads[i], slack))
		}
	}
	return table
}

// roundoff keeps a cell that fills a resource exactly from being eliminated.
const roundoff = 1e-12

// merge pairs the entries of two tables, and keeps what is feasible in both.
func merge(downstream, own Table) Table {
	for cell, level := range downstream {
		own[cell] = min(own[cell], level)
	}
	return own
}

// choice is what a table says about the best levels.
type choice struct {
	levels []float64
	// ceiling bounds the score of all levels that differ from Base only on the axes.
	ceiling float64
	entries int
}

// lookUp finds the entry with the highest score. Feasible levels stay feasible
// when rounded down to a cell, so none scores more than its cell's entry plus
// one step on each axis: that gives the ceiling.
func lookUp(q *Query, table Table, worth []float64) choice {
	g, base := newGrid(q), floats.Dot(worth, q.Base)
	last := g.last()
	c, best, bestCell := choice{levels: slices.Clone(q.Base), ceiling: base}, math.Inf(-1), -1
	for cell := range g.all() {
		if table[cell] < 0 {
			continue
		}
		c.entries++
		score := base + g.rise(worth) + worth[last]*(table[cell]-q.Base[last])
		if score > best {
			best = score
			bestCell = cell
		}
		for i, a := range q.Axes {
			if g.steps[i] < a.Steps {
				score += worth[a.Output] * g.stride(a)
			}
		}
		c.ceiling = max(c.ceiling, score)
	}
	if bestCell >= 0 {
		g.visit(bestCell)
		g.levels[last] = table[bestCell]
		c.levels = q.Forest.lift(g.levels)
	}
	return c
}

// spread gives outputs, the last of which is solved for, steps that lose at
// most loss of the score in all. If that takes more than size cells, it returns
// the finest spread that does not, and false.
func spread(outputs []int, base, top, worth []float64, loss float64, size int) ([]Axis, bool) {
	axes := make([]Axis, len(outputs))
	perAxis := loss / float64(max(len(outputs)-1, 1))
	for i, o := range outputs {
		axes[i] = Axis{Output: o, Top: top[o]}
		if i < len(outputs)-1 {
			axes[i].Steps = int(min(math.Ceil(worth[o]*(top[o]-base[o])/perAxis), MaxSize))
		}
	}
	if cells(axes) <= float64(size) {
		return axes, true
	}
	shrink(axes, size)
	return axes, false
}

// shrink divides all steps by the least factor that leaves at most size cells.
func shrink(axes []Axis, size int) {
	wanted := slices.Clone(axes)
	divide := func(by float64) {
		for i := range axes {
			axes[i].Steps = int(float64(wanted[i].Steps) / by)
		}
	}
	low, high := 1.0, float64(MaxSize+1)
	for range bisections {
		middle := math.Sqrt(low * high)
		divide(middle)
		if cells(axes) > float64(size) {
			low = middle
		} else {
			high = middle
		}
	}
	divide(high)
}
