package feasible

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Site is one host's part in FIT. It is safe for concurrent use.
type Site struct {
	survey Survey
	limits []Limit
}

// NewSite keeps the limits that are overloaded; the others can never bind.
// inputs must hold every input that a limit names.
func NewSite(name string, depth float64, inputs map[string]Input, limits []Limit) *Site {
	s := &Site{survey: Survey{Site: name, Depth: depth}}
	used := map[string]bool{}
	for _, l := range limits {
		if !l.Overloaded() {
			continue
		}
		rivals := map[string]bool{}
		for _, t := range l.Terms {
			rivals[t.Input] = true
			used[t.Input] = true
		}
		s.limits = append(s.limits, l)
		s.survey.Rivals = append(s.survey.Rivals, slices.Sorted(maps.Keys(rivals)))
	}
	for _, name := range slices.Sorted(maps.Keys(used)) {
		s.survey.Inputs = append(s.survey.Inputs, inputs[name])
	}
	return s
}

// Overloaded reports whether anything has to be shed for this site's sake.
func (s *Site) Overloaded() bool { return len(s.limits) > 0 }

// Survey describes the site. The caller must not change it.
func (s *Site) Survey() Survey { return s.survey }

// Query asks a chain of sites what they can carry. Toward, Alone, Axes and
// Market are separate questions, and each may be left out.
type Query struct {
	Forest Forest
	// Held gives the level of inputs outside Forest. The default is 0.
	Held map[string]float64 `json:",omitempty"`
	// Base holds levels that every site can carry.
	Base []float64
	// Toward asks how far levels can move from Base to these, all at once.
	Toward []float64 `json:",omitempty"`
	// Alone asks how far each output can rise while the others stay at Base.
	Alone bool `json:",omitempty"`
	// Axes asks for a table with this spread.
	Axes []Axis `json:",omitempty"`
	// Market asks each site to revise its prices.
	Market *Market `json:",omitempty"`
}

// Cells is the size of the table that q asks for.
func (q *Query) Cells() float64 { return cells(q.Axes) }

// Reply answers a Query for all the sites that it has passed through.
type Reply struct {
	Reach  []float64 `json:",omitempty"`
	Alone  []float64 `json:",omitempty"`
	Table  Table     `json:",omitempty"`
	Ledger *Ledger   `json:",omitempty"`
}

// Answer merges this site's answer into the reply from downstream, which it
// may overwrite. The last site of a chain passes nil.
func (s *Site) Answer(q *Query, downstream *Reply) (*Reply, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	reply := downstream
	if reply == nil {
		reply = q.unlimited()
	} else if err := q.checkReply(reply); err != nil {
		return nil, err
	}
	rows, err := s.rows(q)
	if err != nil {
		return nil, err
	}
	for _, r := range rows {
		if q.Toward != nil {
			r.reach(q.Base, q.Toward, reply.Reach)
		}
		if q.Alone {
			r.alone(q.Forest, q.Base, reply.Alone)
		}
	}
	if q.Axes != nil {
		reply.Table = merge(reply.Table, generate(q, rows))
	}
	if q.Market != nil {
		q.Market.trade(s.survey.Site, q.Base, rows, reply.Ledger)
	}
	return reply, nil
}

// unlimited is the reply of no site at all.
func (q *Query) unlimited() *Reply {
	reply := &Reply{Reach: slices.Clone(q.Toward)}
	if q.Alone {
		reply.Alone = filled(len(q.Base), 1)
	}
	if q.Market != nil {
		reply.Ledger = q.Market.Ledger.reopen()
	}
	return reply
}

func (q *Query) check() error {
	if err := q.Forest.check(); err != nil {
		return err
	}
	n := len(q.Forest.Parent)
	if len(q.Base) != n || q.Toward != nil && len(q.Toward) != n || q.Market != nil && !q.Market.covers(n) {
		return errors.New("the query does not have a level for each branch")
	}
	if q.Axes != nil {
		return checkAxes(q.Axes, n)
	}
	return nil
}

func (q *Query) checkReply(r *Reply) error {
	n := len(q.Base)
	if r == nil || len(r.Reach) != len(q.Toward) || q.Alone && len(r.Alone) != n ||
		q.Axes != nil && len(r.Table) != int(cells(q.Axes)) ||
		q.Market != nil && (r.Ledger == nil || len(r.Ledger.Charge) != n) {
		return errors.New("the reply does not match the query")
	}
	return nil
}

// row is a Limit in the numbering of a query: Σ load·level ≤ room.
type row struct {
	branch []int
	load   []float64
	room   float64
}

// rows returns the limits that the query's inputs use.
func (s *Site) rows(q *Query) ([]row, error) {
	var rows []row
	for _, l := range s.limits {
		r := row{room: l.Room}
		for _, t := range l.Terms {
			i, asked := slices.BinarySearch(q.Forest.Names, t.Input)
			if !asked {
				r.room -= t.Load * q.Held[t.Input]
				continue
			}
			b := q.Forest.First[i] + t.Branch
			if b >= q.Forest.First[i+1] {
				return nil, fmt.Errorf("%s has more branches of %q than the query", s.survey.Site, t.Input)
			}
			r.branch = append(r.branch, b)
			r.load = append(r.load, t.Load)
		}
		if r.branch != nil {
			// Base is granted even where lossless inputs leave less than nothing.
			r.room = max(r.room, r.used(q.Base))
			rows = append(rows, r)
		}
	}
	return rows, nil
}

func (r row) used(levels []float64) float64 {
	sum := 0.0
	for i, b := range r.branch {
		sum += r.load[i] * levels[b]
	}
	return sum
}

// dense returns the load of each of n branches.
func (r row) dense(n int) []float64 {
	load := make([]float64, n)
	for i, b := range r.branch {
		load[b] += r.load[i]
	}
	return load
}

// reach stops the row's branches where the line from base to toward fills it.
func (r row) reach(base, toward, reach []float64) {
	from, to := r.used(base), r.used(toward)
	if to <= r.room {
		return
	}
	part := (r.room - from) / (to - from)
	for _, b := range r.branch {
		reach[b] = min(reach[b], base[b]+part*(toward[b]-base[b]))
	}
}

// alone lowers each output's entry in most to what the row lets it reach alone.
func (r row) alone(f Forest, base, most []float64) {
	load := r.dense(len(base))
	slack := r.room - floats.Dot(load, base)
	for _, o := range f.Outputs() {
		most[o] = min(most[o], highest(f, o, base, load, slack))
	}
}

// highest returns the level to which slack can raise one output. A branch
// before a split costs nothing more until the output passes its siblings.
func highest(f Forest, output int, levels, load []float64, slack float64) float64 {
	level, slope := levels[output], 0.0
	slack = max(slack, 0)
	for b := output; b != Trunk; b = f.Parent[b] {
		slope += load[b]
		next := 1.0
		if p := f.Parent[b]; p != Trunk {
			next = levels[p]
		}
		cost := slope * (next - level)
		if cost > slack {
			return level + slack/slope
		}
		level = next
		slack -= cost
	}
	return 1
}
