package feasible

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	// fairPasses bounds the passes that share out too little room among lossless
	// inputs or minimum shares. One is enough when they fit.
	fairPasses = 32
	// topUpPasses bounds the passes that hand out the room an entry leaves unused.
	topUpPasses = 8
	// maxCoarseAxes is the most outputs for which a table too coarse for the
	// error bound is still a useful start.
	maxCoarseAxes = 6
	// With more outputs, prices decide, and a table of contestedSize cells then
	// divides what the contestedAxes closest calls were given.
	contestedAxes, contestedSize = 3, 1024
	// The first price passes gain most, so once they have begun, eagerPasses of
	// them aim for the fraction eagerness of the error bound.
	eagerPasses, eagerness = 16, 0.1
	// inertia is the part of the error bound that is spent on keeping the previous shares.
	inertia = 0.25
)

// round finds the levels of one group of competing inputs.
type round struct {
	Group
	ask     Ask
	inputs  []Input
	forest  Forest
	outputs []int
	worth   []float64
	held    map[string]float64

	// Every level lies between base and top. levels is the best found so far,
	// and nothing feasible scores above ceiling.
	base, top, levels []float64
	ceiling           float64
}

func newRound(inputs []Input, chain []string, ask Ask) *round {
	r := &round{ask: ask, inputs: inputs, forest: NewForest(inputs)}
	r.Inputs = r.forest.Names
	r.Chain = chain
	r.outputs = r.forest.Outputs()
	for _, in := range inputs {
		r.worth = append(r.worth, in.Worth...)
	}
	return r
}

func (r *round) score(levels []float64) float64 { return floats.Dot(r.worth, levels) }

// offer takes feasible levels if they are the best so far.
func (r *round) offer(levels []float64) {
	if r.score(levels) > r.score(r.levels) {
		r.levels = levels
	}
}

// shortfall is the most by which levels can miss the best score, as a fraction of it.
func (r *round) shortfall(levels []float64) float64 {
	if gap := r.ceiling - r.score(levels); gap > roundoff*r.ceiling {
		return gap / r.ceiling
	}
	return 0
}

func (r *round) pass(q *Query) (*Reply, error) {
	q.Forest = r.forest
	q.Held = r.held
	r.Passes++
	reply, err := r.ask(r.Chain, q)
	if err == nil {
		err = q.checkReply(reply)
	}
	if err == nil && q.Toward != nil {
		r.forest.settle(reply.Reach)
	}
	return reply, err
}

// fill raises all levels toward target in proportion. An output that meets a
// full resource stays there, and the others go on.
func (r *round) fill(levels, target []float64, passes int) ([]float64, error) {
	target = slices.Clone(target)
	for ; passes > 0 && !slices.Equal(levels, target); passes-- {
		reply, err := r.pass(&Query{Base: levels, Toward: target})
		if err != nil {
			return nil, err
		}
		for _, o := range r.outputs {
			if reply.Reach[o] <= levels[o]*(1+tolerance) {
				target[o] = reply.Reach[o]
			}
		}
		levels = reply.Reach
		target = r.forest.lift(target)
	}
	return levels, nil
}

// floor returns the minimum shares, or as much of them as fits.
func (r *round) floor() ([]float64, error) {
	shares := make([]float64, len(r.worth))
	for b := range shares {
		shares[b] = r.inputs[r.forest.owner(b)].MinShare
	}
	return r.fill(make([]float64, len(shares)), shares, fairPasses)
}

func (r *round) best(o Options) (levels []float64, err error) {
	if err = r.explore(); err != nil {
		return nil, err
	}
	if err = r.search(o); err != nil {
		return nil, err
	}
	r.levels, err = r.fill(r.levels, filled(len(r.worth), 1), topUpPasses)
	if err != nil {
		return nil, err
	}
	if err = r.preferPrevious(o); err != nil {
		return nil, err
	}
	r.Error = r.shortfall(r.levels)
	return r.levels, nil
}

// explore finds each output's range, and a first score to set the spread by.
func (r *round) explore() (err error) {
	r.base, err = r.floor()
	if err != nil {
		return err
	}
	reply, err := r.pass(&Query{Base: r.base, Toward: filled(len(r.base), 1), Alone: true})
	if err != nil {
		return err
	}
	r.levels = reply.Reach
	r.top = reply.Alone
	for _, o := range r.outputs {
		if r.worth[o] == 0 {
			r.top[o] = r.base[o] // It gets only what is left at the end.
		}
		alone := slices.Clone(r.base)
		alone[o] = r.top[o]
		r.offer(r.forest.lift(alone))
	}
	r.ceiling = r.score(r.forest.lift(r.top))
	return nil
}

// stake is the score that hangs on an output's level.
func (r *round) stake(output int) float64 {
	return r.worth[output] * (r.top[output] - r.base[output])
}

// search narrows the gap between levels and ceiling to the error bound.
func (r *round) search(o Options) error {
	open := slices.DeleteFunc(slices.Clone(r.outputs), func(b int) bool { return r.stake(b) <= 0 })
	if len(open) == 0 {
		return nil
	}
	// The output with most at stake would need most steps, so it is the one solved for.
	slices.SortStableFunc(open, func(a, b int) int { return cmp.Compare(r.stake(a), r.stake(b)) })
	axes, fine := spread(open, r.base, r.top, r.worth, o.Error*r.score(r.levels), o.Size)
	if fine || len(open) <= maxCoarseAxes || o.Passes == 0 {
		if err := r.tabulateAll(axes); err != nil {
			return err
		}
		_, err := r.haggle(o)
		return err
	}
	charge, err := r.haggle(o)
	if err != nil {
		return err
	}
	return r.tabulateContested(open, charge, o)
}

// tabulateAll looks up a table over every open output, and lowers the ceiling by it.
func (r *round) tabulateAll(axes []Axis) error {
	last, unspread := axes[len(axes)-1], 0.0
	axes = slices.DeleteFunc(axes[:len(axes)-1], func(a Axis) bool {
		if a.Steps == 0 {
			unspread += r.stake(a.Output)
		}
		return a.Steps == 0
	})
	ceiling, err := r.tabulate(r.base, append(axes, last))
	r.ceiling = min(r.ceiling, ceiling+unspread)
	return err
}

// tabulateContested looks up a table over the outputs whose charge is nearest
// to their worth, with all others held at their levels.
func (r *round) tabulateContested(open []int, charge []float64, o Options) error {
	doubt := func(b int) float64 { return math.Abs(1 - charge[b]/r.worth[b]) }
	slices.SortStableFunc(open, func(a, b int) int { return cmp.Compare(doubt(a), doubt(b)) })
	open = open[:contestedAxes]
	base, stake := slices.Clone(r.levels), 0.0
	for _, b := range open {
		base[b] = r.base[b]
		stake += r.stake(b)
	}
	axes, _ := spread(open, base, r.top, r.worth, o.Error*stake, min(o.Size, contestedSize))
	_, err := r.tabulate(r.forest.lift(base), axes)
	return err
}

func (r *round) tabulate(base []float64, axes []Axis) (ceiling float64, err error) {
	q := &Query{Base: base, Axes: axes}
	reply, err := r.pass(q)
	if err != nil {
		return 0, err
	}
	c := lookUp(q, reply.Table, r.worth)
	r.Cells = len(reply.Table)
	r.Entries = c.entries
	r.offer(c.levels)
	return c.ceiling, nil
}

// haggle runs price passes until the error bound is proven, and returns the
// last charges. Each pass also trims the previous one's demand to what fits.
func (r *round) haggle(o Options) ([]float64, error) {
	a := newAuction(r.forest, r.base, r.top, r.worth, r.levels)
	var demand []float64
	for r.PricePasses < o.Passes && r.shortfall(r.levels) > r.aim(o) {
		reply, err := r.pass(&Query{Base: r.base, Toward: demand, Market: &a.Market})
		if err != nil {
			return nil, err
		}
		if demand != nil {
			r.offer(reply.Reach)
		}
		demand = a.accept(reply.Ledger)
		r.ceiling = min(r.ceiling, a.ceiling())
		r.PricePasses++
		if r.PricePasses%passesPerStep == 0 {
			a.stepFrom(demand)
		}
		r.forest.settle(demand)
	}
	return a.Ledger.Charge, nil
}

// aim is the error at which price passes stop.
func (r *round) aim(o Options) float64 {
	if r.PricePasses > 0 && r.PricePasses < eagerPasses {
		return o.Error * eagerness
	}
	return o.Error
}

// preferPrevious goes back to the previous shares, refitted, if they are nearly
// as good. Entries with close scores can be far apart, and noise in the rates
// would otherwise make the shares jump between them.
func (r *round) preferPrevious(o Options) (err error) {
	if !slices.ContainsFunc(r.Inputs, func(name string) bool { return o.Previous[name] != nil }) {
		return nil
	}
	levels := r.forest.Levels(o.Previous)
	for b := range levels {
		levels[b] = max(r.base[b], min(levels[b], 1))
	}
	levels, err = r.fill(r.base, levels, 1)
	if err != nil {
		return err
	}
	levels, err = r.fill(levels, filled(len(levels), 1), topUpPasses)
	if err != nil {
		return err
	}
	if r.shortfall(levels) <= o.Error && r.score(levels) >= (1-inertia*o.Error)*r.score(r.levels) {
		r.levels = levels
	}
	return nil
}
