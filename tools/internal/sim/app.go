package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/weir/weir/internal/cost"
	"github.com/weir/weir/planner"
)

type route struct {
	hosts []*host
	share float64
	owed  float64 // records that it has had less than its share
}

type batch struct {
	app     *app
	hosts   []*host
	records float64
	arrived time.Duration // on average
	counted bool
	stages  int // that have yet to finish
}

// app is an application's ingress.
type app struct {
	*planner.App
	world    *world
	random   *rand.Rand
	reaching []float64 // records into each stage, per input record
	full     float64   // the records of a full batch

	routes      []route
	due         float64   // the fraction of a record carried over, when they are evenly spaced
	rates       []float64 // at each cut within the last Buffer
	unreported  float64
	held        float64
	outstanding []*batch
}

func newApp(w *world, spec *planner.App, random *rand.Rand) *app {
	a := &app{App: spec, world: w, random: random, reaching: make([]float64, len(spec.Stages))}
	for s, stage := range spec.Stages {
		a.reaching[s] = 1
		if stage.Parent != planner.Ingress {
			a.reaching[s] = a.reaching[stage.Parent] * spec.Stages[stage.Parent].Selectivity
		}
	}
	work := 0.0
	for s, stage := range spec.Stages {
		work += a.reaching[s] * stage.CPU
	}
	a.full = math.Floor(cost.FullBatch(work, spec.Bytes))
	w.after(w.Linger/2+time.Duration(random.Int64N(int64(w.Linger))), a.cut)
	return a
}

func (a *app) setRoutes(routes []planner.Route) error {
	a.routes = nil
	for _, r := range routes {
		var hosts []*host
		for _, name := range r.Hosts {
			if h := a.world.hosts[name]; h != nil {
				hosts = append(hosts, h)
			}
		}
		if len(hosts) != len(a.Stages) {
			return fmt.Errorf("the plan gives %q the impossible route %v", a.Name, r.Hosts)
		}
		a.routes = append(a.routes, route{hosts: hosts, share: r.Share})
	}
	return nil
}

func (a *app) arrivals(rate float64) float64 {
	mean := rate * a.world.Linger.Seconds()
	if a.world.Even || mean == 0 {
		whole, fraction := math.Modf(a.due + mean)
		a.due = fraction
		return whole
	}
	return distuv.Poisson{Lambda: mean, Src: a.random}.Rand()
}

// cut makes batches of the records that have arrived and fit the buffer.
func (a *app) cut() {
	w := a.world
	if w.now+w.Linger < w.Duration {
		w.after(w.Linger, a.cut)
	}
	rate := w.Rates[a.Name].At(w.now, a.Rate)
	offered := a.arrivals(rate)
	admitted := min(offered, max(0, math.Floor(a.buffer(rate)-a.held)+1))
	if len(a.routes) == 0 {
		admitted = 0
	}
	a.unreported += offered
	counted := w.now >= w.Warmup
	if counted {
		w.result.Offered += offered
		w.result.Missed += offered - admitted
	}
	if admitted == 0 {
		return
	}
	for admitted > 0 {
		records := min(admitted, a.full)
		b := &batch{app: a, hosts: a.deal(records), records: records, arrived: w.now - w.Linger/2, counted: counted, stages: len(a.Stages)}
		admitted -= records
		a.held += records
		a.outstanding = append(a.outstanding, b)
		b.forward(planner.Ingress, w.hosts[a.Host])
	}
	a.deliver()
}

// buffer takes the rate of the latest batch, and returns the records that were due within the last Buffer.
func (a *app) buffer(rate float64) float64 {
	a.rates = append(a.rates, rate)
	if time.Duration(len(a.rates)-1)*a.world.Linger >= a.world.Buffer {
		a.rates = a.rates[1:]
	}
	return stat.Mean(a.rates, nil) * a.world.Buffer.Seconds()
}

// deal picks the route that is farthest behind its share.
func (a *app) deal(records float64) []*host {
	best := &a.routes[0]
	for i := range a.routes {
		a.routes[i].owed += a.routes[i].share * records
		if a.routes[i].owed > best.owed {
			best = &a.routes[i]
		}
	}
	best.owed -= records
	return best.hosts
}

// deliver releases the finished batches that no earlier one holds up.
func (a *app) deliver() {
	for len(a.outstanding) > 0 && a.outstanding[0].stages == 0 {
		b := a.outstanding[0]
		a.held -= b.records
		a.outstanding = a.outstanding[1:]
		if b.counted {
			a.world.delays = append(a.world.delays, Delay{a.world.now - b.arrived, b.records})
		}
	}
}

// forward passes the output of a stage, or of the ingress, to each child. From is nil for an ingress on no host.
func (b *batch) forward(parent int, from *host) {
	a, size := b.app, b.app.Bytes
	if parent != planner.Ingress {
		size = a.Stages[parent].Bytes
	}
	for s, stage := range a.Stages {
		if stage.Parent != parent {
			continue
		}
		to, records := b.hosts[s], b.records*a.reaching[s]
		if from == nil || from == to {
			b.process(s, 0)
			continue
		}
		bytes := records * size
		hop := a.HopCPU + a.world.Problem.HopCPU*bytes
		from.run(a, hop, func() { from.send(to, bytes, func() { b.process(s, hop) }) })
	}
}

func (b *batch) process(s int, hop float64) {
	a := b.app
	b.hosts[s].run(a, hop+noisy(b.records*a.reaching[s]*a.Stages[s].CPU, a.world.work), func() {
		b.forward(s, b.hosts[s])
		b.stages--
		a.deliver()
	})
}
