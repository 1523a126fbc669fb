package sim

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir/planner"
)

type event struct {
	at    time.Duration
	order uint64
	fire  func()
}

type agenda []event

func (a agenda) Len() int { return len(a) }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(event)) }
func (a *agenda) Pop() any     { *a = (*a)[:len(*a)-1]; return nil }

type world struct {
	*Trial
	now    time.Duration
	agenda agenda
	events uint64
	err    error

	// Separate streams give every policy the same arrivals and the same measured costs.
	work, measuring *rand.Rand

	hosts  map[string]*host
	apps   []*app
	delays []Delay
	result Result
}

// Run simulates a trial until every record that was admitted is delivered.
func Run(ctx context.Context, t Trial) (Result, error) {
	if err := t.validate(); err != nil {
		return Result{}, err
	}
	t.Linger = cmp.Or(t.Linger, defaultLinger)
	w := &world{Trial: &t, hosts: map[string]*host{}, work: t.random(0), measuring: t.random(1)}
	for _, h := range t.Problem.Hosts {
		w.hosts[h.Name] = &host{Host: h, world: w, funded: -savings(h.CPU), shares: map[*app]*share{}}
	}
	for q := range t.Problem.Apps {
		w.apps = append(w.apps, newApp(w, &t.Problem.Apps[q], t.random(uint64(2+q))))
	}
	w.step(planner.Observation{Problem: t.Problem})
	w.after(ReportEvery, w.report)
	for fired := 0; len(w.agenda) > 0 && w.err == nil; fired++ {
		if fired%4096 == 0 && ctx.Err() != nil {
			return Result{}, ctx.Err()
		}
		next := w.agenda[0]
		heap.Pop(&w.agenda)
		w.now = next.at
		next.fire()
	}
	w.result.Summarize(w.delays, t.Deadline)
	return w.result, w.err
}

func (t *Trial) random(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(t.Seed, stream)) }

func (t *Trial) validate() error {
	if t.Buffer <= 0 || t.Duration <= t.Warmup {
		return errors.New("a trial needs a buffer, and must last longer than its warm-up")
	}
	for _, h := range t.Problem.Hosts {
		if h.CPU <= 0 || slices.ContainsFunc(t.CPU[h.Name], func(s Step) bool { return s.Value <= 0 }) {
			return fmt.Errorf("host %q has no CPU", h.Name)
		}
	}
	return t.Problem.Validate()
}

func (w *world) after(wait time.Duration, fire func()) {
	w.events++
	w.agenda = append(w.agenda, event{w.now + wait, w.events, fire})
	heap.Fix(&w.agenda, len(w.agenda)-1)
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// noisy returns v times a log-normal factor of mean 1.
func noisy(v float64, random *rand.Rand) float64 {
	return v * math.Exp(costNoise*random.NormFloat64()-costNoise*costNoise/2)
}

// report is the leader's tick.
func (w *world) report() {
	var o planner.Observation
	for _, a := range w.apps {
		o.Arrivals = append(o.Arrivals, planner.Arrivals{App: a.Name, Records: a.unreported, Span: ReportEvery})
		a.unreported = 0
	}
	if w.now%problemEvery == 0 {
		o.Problem = w.measure()
	}
	w.result.MissedBy = append(w.result.MissedBy, w.result.Missed)
	w.step(o)
	if w.now+ReportEvery < w.Duration {
		w.after(ReportEvery, w.report)
	}
}

// measure is the problem as a live leader would see it.
func (w *world) measure() *planner.Problem {
	p := *w.Problem
	p.Hosts = slices.Clone(p.Hosts)
	p.Apps = slices.Clone(p.Apps)
	for i, h := range p.Hosts {
		p.Hosts[i].CPU = w.CPU[h.Name].At(w.now, h.CPU)
	}
	for q := range p.Apps {
		stages := slices.Clone(p.Apps[q].Stages)
		for s := range stages {
			stages[s].CPU = noisy(stages[s].CPU, w.measuring)
		}
		p.Apps[q].Stages = stages
	}
	return &p
}

// step runs the policy. A job that can tell its cost comes back after that long.
func (w *world) step(o planner.Observation) {
	o.Now = w.now
	d := w.Policy.Step(o)
	if d.Plan != nil {
		// The report has travelled to the leader, and the plan travels back.
		w.after(2*transit, func() { w.install(d) })
	}
	for _, job := range d.Jobs {
		job.Run()
		cost := time.Millisecond
		if known, ok := job.(interface{ Cost() time.Duration }); ok {
			cost += known.Cost()
		}
		if w.now+cost < w.Duration {
			w.after(cost, func() { w.step(planner.Observation{Done: []planner.Job{job}}) })
		}
	}
}

func (w *world) install(d planner.Decision) {
	w.result.Replans = append(w.result.Replans, NewReplan(w.now, d))
	for q, planned := range d.Plan.Apps {
		if q >= len(w.apps) || w.apps[q].Name != planned.Name {
			w.err = fmt.Errorf("the plan has application %q out of place", planned.Name)
			return
		}
		w.err = cmp.Or(w.err, w.apps[q].setRoutes(planned.Routes))
	}
}
