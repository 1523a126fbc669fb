package region

import (
	"errors"
	"math"
	"slices"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/route"
)

// leastShare is the share below which a route is rounding error.
const leastShare = 1e-9

// Point is a feasible combination of rates, with the routing that carries it.
type Point struct {
	// Reach is the t of the ray that the point was found along.
	Reach float64
	// Rates is infinite for a free application and 0 for a stuck one.
	Rates   []float64
	Routing Routing
}

// Solver finds where rays leave the feasible region. Each answer starts from the one before.
//
// An error from its methods means that the meter ran out or that rounding got in
// the way: what they return is then feasible, but may not be the best.
type Solver struct {
	space *Space
	meter *simplex.Meter
	known Routing

	program  *program
	ray      Ray
	variable int     // t, or None
	length   float64 // of a unit of that variable
}

// NewSolver returns a solver that tries the known routes first. Known and meter may be nil.
func NewSolver(s *Space, known Routing, meter *simplex.Meter) *Solver {
	if meter == nil {
		meter = new(simplex.Meter)
	}
	return &Solver{space: s, known: known, meter: meter}
}

// Push goes as far along the ray as the limited applications can, and returns that t.
func (s *Solver) Push(ray Ray) (float64, error) {
	switch {
	case s.program == nil:
		s.program = newProgram(s.space, ray, s.known, s.meter)
	case !slices.Equal(ray.Lag, s.ray.Lag):
		s.program = newProgram(s.space, ray, s.program.flows(), s.meter)
	case s.variable != route.None:
		// The old t becomes worthless but stays, so the basis is still feasible.
		s.program.lp.SetCost(s.variable, 0)
	}
	s.ray = ray
	s.variable, s.length = s.program.aim(ray.Slope)
	if s.variable == route.None {
		return math.Inf(1), nil
	}
	err := s.program.optimize()
	return s.reach(s.program), err
}

func (s *Solver) reach(p *program) float64 {
	if s.variable == route.None {
		return math.Inf(1)
	}
	return p.lp.Value(s.variable) * s.length
}

// Prices gives, after Push, how much t would grow per whole of each resource
// added, at the margin. Those above zero are the bottleneck.
func (s *Solver) Prices() []float64 {
	prices := s.program.prices()
	for r := range prices {
		if prices[r] < 1e-9 {
			prices[r] = 0
		}
		prices[r] *= s.length
	}
	return prices
}

// Grant returns, after Push, the t that would be reached if a resource grew by the given fraction.
func (s *Solver) Grant(resource int, fraction float64) (float64, error) {
	p := s.program.clone()
	if row := p.rowOf[resource]; row != route.None {
		scale := max(1, fraction)
		p.lp.Add(0, []simplex.Entry{{Row: row, Value: -fraction / scale}, {Row: p.lp.Rows() - 1, Value: 1 / scale}})
	}
	err := p.optimize()
	return s.reach(p), err
}

// Pareto goes on from the end of the last Push to the point with the highest
// sum of rate/slope, and returns the cheapest routing for it.
func (s *Solver) Pareto() (Point, error) {
	t := s.reach(s.program)
	p, point := s.program, s.settle(s.program, t)
	widened := s.improve(&p, &point, func(p *program, give float64) error {
		s.hold(p, t*(1-give))
		return p.widen(s.ray.Slope)
	})
	return point, errors.Join(widened, s.improve(&p, &point, func(p *program, give float64) error {
		s.hold(p, t*(1-give))
		for q := range s.space.Apps {
			p.lp.Hold(q, p.lp.Value(q)*(1-give)) // the slack of row q is what the application won
		}
		return p.economize()
	}))
}

// Cheapest returns the cheapest routing for the rates at t, or at the end of the last Push if that is nearer.
func (s *Solver) Cheapest(t float64) (Point, error) {
	t = min(t, s.reach(s.program))
	p, point := s.program, s.settle(s.program, t)
	err := s.improve(&p, &point, func(p *program, give float64) error {
		s.hold(p, t*(1-give))
		return p.economize()
	})
	return point, err
}

// improve runs a later objective on a copy of a program, and takes the result if it
// keeps what was won before. Holding an optimum exactly can be ill-conditioned, so it
// tries again with a little given up; if all tries fail, the point stays as it is.
func (s *Solver) improve(from **program, point *Point, objective func(p *program, give float64) error) error {
	for _, give := range [...]float64{0, 1e-10, 1e-9, 1e-8} {
		p := (*from).clone()
		err := objective(p, give)
		if err != nil && !s.meter.Spent() {
			continue
		}
		if next := s.settle(p, min(point.Reach, s.reach(p))); next.Reach >= point.Reach*(1-3e-8) {
			*from = p
			*point = next
			return err
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// widen maximises the sum of rate/slope.
func (p *program) widen(slope []float64) error {
	most := 0.0
	for q, app := range p.space.Apps {
		if app.Class == Limited && slope[q] > 0 {
			most = max(most, app.Unit/slope[q])
		}
	}
	for q, app := range p.space.Apps {
		if app.Class == Limited && slope[q] > 0 {
			p.worth[q] = 1 / (slope[q] * most)
		}
	}
	p.reprice()
	return p.optimize()
}

// hold keeps p from falling back from t, and from striving beyond it.
func (s *Solver) hold(p *program, t float64) *program {
	if s.variable != route.None {
		p.lp.Hold(s.variable, t/s.length)
		p.lp.SetCost(s.variable, 0)
	}
	return p
}

// economize minimises the effort of carrying what is held.
func (p *program) economize() error {
	most := 0.0
	for q := range p.space.Apps {
		if app := &p.space.Apps[q]; app.Class == Limited {
			most = max(most, app.Unit*p.space.Net.Effort(&app.Tree, app.Lightest.Hosts))
		}
	}
	if most == 0 {
		most = 1
	}
	clear(p.worth)
	p.effort = 1 / most
	p.reprice()
	return p.optimize()
}

// settle reads the solution and checks it against the capacities without trusting the solver's arithmetic.
func (s *Solver) settle(p *program, t float64) Point {
	point := Point{Reach: t, Rates: make([]float64, len(s.space.Apps)), Routing: p.flows()}
	for q, app := range s.space.Apps {
		// A rate too small for the solver to see must not be scaled up from noise on a dear path.
		if short := s.ray.Rate(q, t) - total(point.Routing[q]); app.Class == Limited && short > 1e-7*s.ray.Rate(q, t) {
			point.Routing[q] = Merge(point.Routing[q], app.Lightest, short)
		}
		point.Routing[q], point.Rates[q] = Normalize(point.Routing[q], leastShare)
	}
	s.space.Complete(point.Routing, point.Rates)
	if s.variable != route.None {
		point.Reach = min(t, s.space.Reach(point.Routing, s.ray))
	}
	s.space.trim(&point, s.ray)
	return point
}

// trim sets the rates to those of the ray plus as much of their surplus as fits.
func (s *Space) trim(point *Point, ray Ray) {
	base, surplus := make([]float64, len(s.Apps)), make([]float64, len(s.Apps))
	for q := range s.Apps {
		if s.Apps[q].Class == Limited {
			base[q] = ray.Rate(q, point.Reach)
			surplus[q] = max(0, point.Rates[q]-base[q])
		}
	}
	load := s.Load(point.Routing, base)
	extra := s.Load(point.Routing, surplus)
	for q := range s.Apps {
		keep := 1.0
		for _, f := range point.Routing[q] {
			for _, e := range f.Use {
				if r := e.Row; extra[r] > 0 {
					keep = min(keep, max(0, 1+1e-9-load[r])/extra[r])
				}
			}
		}
		point.Rates[q] = base[q] + keep*surplus[q]
	}
	s.Confine(point)
}

// Confine scales the point's rates down by whatever rounding has put them over a
// capacity, and fills in those of free and stuck applications.
func (s *Space) Confine(point *Point) {
	over := 1.0
	for _, load := range s.Load(point.Routing, point.Rates) {
		over = max(over, load)
	}
	for q := range s.Apps {
		switch s.Apps[q].Class {
		case Limited:
			point.Rates[q] /= over
		case Free:
			point.Rates[q] = math.Inf(1)
		case Stuck:
			point.Rates[q] = 0
		}
	}
}

// Complete gives each application that has no path one that disturbs the others little.
func (s *Space) Complete(routing Routing, rates []float64) {
	var first *firstFit
	for q := range s.Apps {
		app := &s.Apps[q]
		if len(routing[q]) > 0 || app.Lightest == nil {
			continue
		}
		path := app.Lightest
		if app.Class == Limited {
			if first == nil {
				first = newFirstFit(s, s.Load(routing, rates))
			}
			path = first.place(q, rates[q])
		}
		routing[q] = []Flow{{path, 1}}
	}
}

// Beyond returns a solver whose rays, which must have no lag, start at t on the ray of the last Push.
func (s *Solver) Beyond(t float64) *Solver {
	p := s.hold(s.program.clone(), t)
	return &Solver{space: s.space, meter: s.meter, program: p, variable: route.None}
}
