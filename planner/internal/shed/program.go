// Package shed finds the routes and kept fractions with the highest score. It is
// a linear program with a variable for each route and set of outputs served,
// generated as the duals ask for them.
package shed

import (
	"slices"

	"github.com/weir/weir/internal/simplex"
	"github.com/weir/weir/planner/internal/region"
	"github.com/weir/weir/planner/internal/route"
)

// idlePrice steers new routes to large hosts, and is too small to change an optimum.
const idlePrice = 1e-13

// The first rows of the program. The resources follow, then the applications' rows.
const (
	// losslessRow and floorRow end the fair filling of each class at its target.
	losslessRow = iota
	floorRow
	// scoreRow ties a variable to the score, so that the score can be held.
	scoreRow
	firstResource
)

// Output is a part of an application that is kept or shed as one.
type Output struct {
	// Stage is the output's last stage. It is unused if the application has one output.
	Stage int
	// Worth is the score of keeping all of it, and Floor the fraction served before any score.
	Worth, Floor float64
}

// App is a tree with a rate.
type App struct {
	route.Tree
	Rate    float64
	Outputs []Output
	// Lossless applications have one output, and their Floor is served before all others.
	Lossless bool
}

// output is an Output in the program.
type output struct {
	Output
	app *demand
	// Row link says that routes carry what is kept, and row most that at most all is.
	link, most int
	// floor is the fraction won by fair filling, and variable what is kept above it.
	floor    float64
	variable int
}

// demand is an App in the program.
type demand struct {
	*App
	index   int
	outputs []*output
	// unit is about the fraction that fits when it is alone: the scale of its variables.
	unit float64
	// input is the row that has the routes of several outputs share one input, or None.
	input int
}

// column is a route in the program. A unit of its variable is fraction of the input.
type column struct {
	app      *demand
	hosts    []int
	variable int
	fraction float64
}

type program struct {
	net     *route.Network
	lp      *simplex.LP
	pricer  *route.Pricer
	demands []*demand
	outputs []*output
	columns []column
	// effort is what a second of route.Network.Effort takes off the objective.
	effort float64
	// give is the fraction of an optimum that later objectives may take back.
	give float64
}

// newProgram leaves out the applications that have no rate or no host.
func newProgram(space *region.Space, apps []App) *program {
	p := &program{net: space.Net, pricer: route.NewPricer(space.Net)}
	limits := slices.Concat([]float64{losslessRow: 1, floorRow: 1, scoreRow: 0}, room(space.Net, apps))
	addRow := func(limit float64) int {
		limits = append(limits, limit)
		return len(limits) - 1
	}
	for q := range apps {
		d := &demand{App: &apps[q], index: q, unit: 1, input: route.None}
		if d.Rate == 0 || !d.Placeable() {
			continue
		}
		if alone := space.Apps[q].Unit; alone > 0 {
			d.unit = min(1, alone/d.Rate)
		}
		if len(d.Outputs) > 1 {
			d.input = addRow(1)
		}
		for _, o := range d.Outputs {
			d.outputs = append(d.outputs, &output{Output: o, app: d, link: addRow(0), most: addRow(1)})
		}
		p.demands = append(p.demands, d)
		p.outputs = append(p.outputs, d.outputs...)
	}
	p.lp = simplex.New(limits)
	return p
}

// room is the fraction of each resource left after reading the input of the
// applications that shed, which they do whatever they keep.
func room(net *route.Network, apps []App) []float64 {
	room := slices.Repeat([]float64{1}, len(net.Resources))
	for q := range apps {
		if app := &apps[q]; !app.Lossless {
			for _, e := range net.IngressUse(nil, &app.Tree) {
				room[e.Row] = max(0, room[e.Row]-app.Rate*e.Value)
			}
		}
	}
	return room
}

// use is what one record a second takes on a route.
func use(net *route.Network, app *App, hosts []int) route.Use {
	u := net.Use(nil, &app.Tree, hosts)
	if app.Lossless {
		u = net.IngressUse(u, &app.Tree)
	}
	return u
}

// optimize solves the program over all routes, known or not.
func (p *program) optimize() error {
	return simplex.Generate(p.lp, &p.columns, func(c column) int { return c.variable }, p.generate)
}

// generate adds each application's best route if it would help.
func (p *program) generate() {
	duals := p.lp.Duals()
	prices := slices.Clone(duals[firstResource:][:len(p.net.Resources)])
	for r := range prices {
		prices[r] = max(0, prices[r]) + idlePrice
	}
	p.pricer.SetPrices(prices)
	for _, d := range p.demands {
		var rewards []float64
		if len(d.outputs) > 1 {
			rewards = make([]float64, len(d.Stages))
			for _, o := range d.outputs {
				rewards[o.Stage] = duals[o.link] / (d.unit * d.Rate)
			}
		}
		c := column{app: d, hosts: make([]int, len(d.Stages))}
		p.pricer.Best(&d.Tree, p.effort, rewards, c.hosts)
		if entries := p.entries(&c); entries != nil && p.lp.Improves(p.cost(c), entries) {
			c.variable = p.lp.Add(p.cost(c), entries)
			p.columns = append(p.columns, c)
		}
	}
}

// entries sets c's fraction so that its largest entry is 1, and returns them.
// It returns nil if the route cannot carry a record.
func (p *program) entries(c *column) []simplex.Entry {
	d := c.app
	entries := use(p.net, d.App, c.hosts)
	c.fraction = d.unit
	for _, e := range entries {
		if e.Value >= route.Closed {
			return nil
		}
		c.fraction = min(c.fraction, 1/(e.Value*d.Rate))
	}
	for i, e := range entries {
		entries[i] = simplex.Entry{Row: firstResource + e.Row, Value: e.Value * d.Rate * c.fraction}
	}
	for _, o := range d.outputs {
		if len(d.outputs) == 1 || c.hosts[o.Stage] != route.None {
			entries = append(entries, simplex.Entry{Row: o.link, Value: -c.fraction / d.unit})
		}
	}
	if d.input != route.None {
		entries = append(entries, simplex.Entry{Row: d.input, Value: c.fraction})
	}
	return entries
}

func (p *program) cost(c column) float64 {
	return -p.effort * c.fraction * c.app.Rate * p.net.Effort(&c.app.Tree, c.hosts)
}

// ask appends the entries that keep a fraction of o.
func (o *output) ask(entries []simplex.Entry, fraction float64) []simplex.Entry {
	return append(entries,
		simplex.Entry{Row: o.link, Value: fraction / o.app.unit},
		simplex.Entry{Row: o.most, Value: fraction})
}
