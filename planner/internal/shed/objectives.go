package shed

import (
	"math"
	"slices"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/region"
)

// negligible is the fraction that rounding can explain.
const negligible = 1e-9

// run meets each objective in turn without giving up what the earlier ones won.
// Holding an optimum exactly can be ill-conditioned, so after a failure it
// starts again, and holds a little less.
func run(space *region.Space, apps []App) (p *program, err error) {
	for _, give := range [...]float64{0, 1e-10, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4} {
		p = newProgram(space, apps)
		p.give = give
		if err = p.serve(true, losslessRow); err == nil {
			err = p.serve(false, floorRow)
		}
		if err == nil {
			err = p.score()
		}
		if err == nil {
			p.breakTies(p.keepMost)
			p.breakTies(p.economize)
			break
		}
	}
	return p, err
}

// breakTies runs an objective that only chooses among equal scores. If rounding
// defeats it, the solution stays as it was.
func (p *program) breakTies(objective func() error) {
	lp, columns := p.lp.Clone(), slices.Clone(p.columns)
	if objective() != nil {
		p.lp = lp
		p.columns = columns
	}
}

func (p *program) hold(variable int) {
	p.lp.Hold(variable, p.lp.Value(variable)*(1-p.give))
	p.lp.SetCost(variable, 0)
}

// maximize raises a variable as far as it goes, and keeps it there.
func (p *program) maximize(variable int) error {
	p.lp.SetCost(variable, 1)
	err := p.optimize()
	p.hold(variable)
	return err
}

// serve gives one class its floors. If they do not fit it is max-min fair: all
// get the same fraction of their floor, and those that are not in the
// bottleneck then go on.
func (p *program) serve(lossless bool, row int) error {
	rising := slices.DeleteFunc(slices.Clone(p.outputs), func(o *output) bool {
		return o.app.Lossless != lossless || o.Floor == 0
	})
	for reached := 0.0; len(rising) > 0 && reached < 1-negligible; {
		step := 1.0
		for _, o := range rising {
			step = min(step, o.app.unit/o.Floor)
		}
		entries := []simplex.Entry{{Row: row, Value: step}}
		for _, o := range rising {
			entries = o.ask(entries, step*o.Floor)
		}
		variable := p.lp.Add(0, entries)
		if err := p.maximize(variable); err != nil {
			return err
		}
		reached += step * p.lp.Value(variable)
		blame, most := func(o *output) float64 { return p.lp.Duals()[o.link] * o.Floor / o.app.unit }, 0.0
		for _, o := range rising {
			o.floor = reached * o.Floor
			most = max(most, blame(o))
		}
		if most == 0 {
			break
		}
		rising = slices.DeleteFunc(rising, func(o *output) bool { return blame(o) > 1e-6*most })
	}
	return nil
}

// score maximises the weighted output.
func (p *program) score() error {
	most := math.SmallestNonzeroFloat64
	for _, o := range p.outputs {
		most = max(most, o.Worth*o.app.unit)
	}
	for _, o := range p.outputs {
		entries := o.ask(nil, o.app.unit)
		if o.Worth > 0 {
			entries = append(entries, simplex.Entry{Row: scoreRow, Value: -o.Worth * o.app.unit / most})
		}
		o.variable = p.lp.Add(0, entries)
	}
	return p.maximize(p.lp.Add(0, []simplex.Entry{{Row: scoreRow, Value: 1}}))
}

// keepMost keeps as many records as the best score allows.
func (p *program) keepMost() error {
	most := 0.0
	for _, d := range p.demands {
		most = max(most, d.Rate*d.unit)
	}
	for _, o := range p.outputs {
		// A floor under the cost keeps a slow application from vanishing in the tolerances.
		p.lp.SetCost(o.variable, max(o.app.Rate*o.app.unit/most, 1e-6))
	}
	return p.optimize()
}

// economize carries what is kept with the least CPU and the fewest hops.
func (p *program) economize() error {
	for _, o := range p.outputs {
		p.hold(o.variable)
	}
	p.effort = 1
	most := 0.0
	for _, c := range p.columns {
		most = max(most, -p.cost(c))
	}
	if most == 0 {
		return nil
	}
	p.effort = 1 / most
	for _, c := range p.columns {
		p.lp.SetCost(c.variable, p.cost(c))
	}
	return p.optimize()
}

// kept is the fraction of o in the present solution.
func (p *program) kept(o *output) float64 {
	switch kept := o.floor + o.app.unit*p.lp.Value(o.variable); {
	case kept > 1-negligible-2*p.give:
		return 1
	case kept < o.app.unit*negligible && o.floor == 0:
		return 0
	default:
		return kept
	}
}
