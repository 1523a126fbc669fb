package shed

import (
	"slices"

	"github.com/weir/weir/planner/internal/region"
	"github.com/weir/weir/planner/internal/route"
)

// Solution gives, for each application, its routes and the fraction kept for each output.
type Solution struct {
	Keep    [][]float64
	Routing region.Routing
	// Short is set if splits may have left a floor or some score unclaimed: see Solve.
	Short bool
}

// Solve serves the lossless floors, the other floors, the score and the records
// kept, in that order.
//
// A plan thins a branch by the same fraction on all of its routes, which a linear
// program cannot say. So a first program lets each route serve any set of
// outputs, and a second finds whole routes for the proportions that it chose.
// The two score the same, and so are exact, unless hops cost something and an
// application with a split has a choice of hosts.
func Solve(net *route.Network, apps []App) (*Solution, error) {
	loose, err := solve(net, apps)
	if err != nil || !slices.ContainsFunc(apps, func(a App) bool { return len(a.Outputs) > 1 }) {
		return loose, err
	}
	whole, patterns := make([]App, len(apps)), make([][]float64, len(apps))
	for q := range apps {
		whole[q], patterns[q] = thinned(apps[q], loose.Keep[q])
	}
	s, err := solve(net, whole)
	if err != nil {
		return nil, err
	}
	best, score := 0.0, 0.0
	for q, pattern := range patterns {
		for i, o := range apps[q].Outputs {
			pattern[i] *= s.Keep[q][0]
			best += o.Worth * loose.Keep[q][i]
			score += o.Worth * pattern[i]
			s.Short = s.Short || pattern[i] < min(o.Floor, loose.Keep[q][i])*(1-100*negligible)
		}
		s.Keep[q] = pattern
	}
	s.Short = s.Short || score < best*(1-100*negligible)
	return s, nil
}

// thinned returns app with one output, whose branches get records in the
// proportions of keep, and those proportions.
func thinned(app App, keep []float64) (App, []float64) {
	pattern := slices.Repeat([]float64{1}, len(keep))
	if len(keep) == 1 {
		return app, pattern
	}
	var whole Output
	levels, most := make([]float64, len(app.Stages)), slices.Max(keep)
	for i, o := range app.Outputs {
		if most > 0 {
			pattern[i] = keep[i] / most
		}
		if pattern[i] > 0 {
			whole.Floor = max(whole.Floor, min(o.Floor, keep[i])/pattern[i])
		}
		whole.Worth += o.Worth * pattern[i]
		levels[o.Stage] = pattern[i]
	}
	app.Stages = slices.Clone(app.Stages)
	app.Outputs = []Output{whole}
	for s := len(levels) - 1; s >= 0; s-- {
		stage := &app.Stages[s]
		stage.CPU *= levels[s]
		stage.Bytes *= levels[s]
		stage.HopCPU *= levels[s]
		if stage.Parent != route.None {
			levels[stage.Parent] = max(levels[stage.Parent], levels[s])
		}
	}
	return app, pattern
}

// solve runs one program. It gives routes only if every application has one output.
func solve(net *route.Network, apps []App) (*Solution, error) {
	trees := make([]route.Tree, len(apps))
	s := &Solution{Keep: make([][]float64, len(apps)), Routing: make(region.Routing, len(apps))}
	for q := range apps {
		trees[q] = apps[q].Tree
		s.Keep[q] = make([]float64, len(apps[q].Outputs))
		if apps[q].Placeable() {
			s.Keep[q] = slices.Repeat([]float64{1}, len(apps[q].Outputs))
		}
	}
	space := region.NewSpace(net, trees)
	p, err := run(space, apps)
	if err != nil {
		return nil, err
	}
	for _, d := range p.demands {
		for i, o := range d.outputs {
			s.Keep[d.index][i] = p.kept(o)
		}
	}
	if !slices.ContainsFunc(apps, func(a App) bool { return len(a.Outputs) > 1 }) {
		p.route(space, s)
		s.confine(net, apps)
	}
	return s, nil
}

// route reads the routes. An application with nothing to carry gets the one that disturbs least.
func (p *program) route(space *region.Space, s *Solution) {
	for _, c := range p.columns {
		if x, q := p.lp.Value(c.variable), c.app.index; x > 0 {
			s.Routing[q] = region.Merge(s.Routing[q], space.Path(q, c.hosts), x*c.fraction)
		}
	}
	rates := make([]float64, len(s.Routing))
	for _, d := range p.demands {
		q := d.index
		s.Routing[q], _ = region.Normalize(s.Routing[q], negligible)
		rates[q] = d.Rate * s.Keep[q][0]
	}
	space.Complete(s.Routing, rates)
}

// confine checks the capacities without trusting the solver's arithmetic, and
// takes off whatever rounding has put over them.
func (s *Solution) confine(net *route.Network, apps []App) {
	const allowed = 10 * negligible
	room, load := room(net, apps), make([]float64, len(net.Resources))
	uses := make([]route.Use, len(apps))
	for q, flows := range s.Routing {
		for _, f := range flows {
			for _, e := range use(net, &apps[q], f.Hosts) {
				e.Value *= f.Amount * apps[q].Rate * s.Keep[q][0]
				load[e.Row] += e.Value
				uses[q] = append(uses[q], e)
			}
		}
	}
	for q := range uses {
		fits := 1.0
		for _, e := range uses[q] {
			if e.Value > 0 && load[e.Row] > room[e.Row]+allowed {
				fits = min(fits, room[e.Row]/load[e.Row])
			}
		}
		s.Keep[q][0] *= fits
	}
}
