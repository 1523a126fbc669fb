package fit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/feasible"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/planner"
)

// carrier is a host's side as a place where stages run: it hears what the
// ingresses ask of it, and makes and merges tables.
type carrier struct {
	node   *overlay.Node
	timing timing

	mu      sync.Mutex
	self    planner.Host
	machine Machine // the one that this host speaks for, if any
	hopCPU  float64
	// heard and rounds are keyed by ingress.
	heard  map[string]heard
	rounds map[string]openRound
	// view is nil when it has to be rebuilt.
	view *view
}

type heard struct {
	demands []Demand
	at      time.Time
}

// openRound freezes the loads, so that all passes of a round agree.
type openRound struct {
	id   uint64
	site *feasible.Site
	at   time.Time
}

// view is all that follows from the demands and the host's capacity.
type view struct {
	site   *feasible.Site
	status status
	survey surveyReply
}

func newCarrier(node *overlay.Node, t timing) *carrier {
	c := &carrier{node: node, timing: t, heard: map[string]heard{}, rounds: map[string]openRound{}}
	overlay.Handle(node, methodAnnounce, c.announce)
	overlay.Handle(node, methodSurvey, c.survey)
	overlay.Handle(node, methodPass, c.pass)
	return c
}

func (c *carrier) lend(self planner.Host, machine Machine, hopCPU float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if self != c.self || hopCPU != c.hopCPU || !reflect.DeepEqual(machine, c.machine) {
		c.self = self
		c.machine = machine
		c.hopCPU = hopCPU
		c.view = nil
	}
}

func (c *carrier) announce(_ context.Context, req announcement) (status, error) {
	if err := req.check(); err != nil {
		return status{}, err
	}
	if err := checkDemands(req.Demands); err != nil {
		return status{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !reflect.DeepEqual(c.heard[req.Ingress].demands, req.Demands) {
		c.view = nil
	}
	c.heard[req.Ingress] = heard{req.Demands, time.Now()}
	v, err := c.current()
	if err != nil {
		return status{}, err
	}
	return v.status, nil
}

// current forgets silent ingresses and returns the view. The caller holds mu.
func (c *carrier) current() (*view, error) {
	if c.self.Name == "" {
		return nil, errors.New("the host has not yet measured its capacity")
	}
	maps.DeleteFunc(c.rounds, func(_ string, r openRound) bool { return time.Since(r.at) > c.timing.expiry })
	for ingress, h := range c.heard {
		if time.Since(h.at) > c.timing.silence {
			delete(c.heard, ingress)
			c.view = nil
		}
	}
	if c.view != nil {
		return c.view, nil
	}
	demands := c.demands()
	site, load, err := newSite(c.self, c.machine, c.hopCPU, demands)
	if err != nil {
		return nil, err
	}
	c.view = &view{site: site, status: status{site.Overloaded(), min(max(1/load-1, 0), maxDrift)}}
	if site.Overloaded() {
		c.view.survey = surveyReply{Survey: new(site.Survey()), Revision: rand.Uint64()}
		for _, d := range demands {
			c.view.survey.Riders = append(c.view.survey.Riders, rider{d.App.Name, d.App.Host, d.hosts(), d.outputs()})
		}
	}
	return c.view, nil
}

// demands lists the applications by name. One that has moved to another
// ingress counts once, where it was last heard of.
func (c *carrier) demands() []Demand {
	byName := map[string]Demand{}
	for _, h := range slices.SortedFunc(maps.Values(c.heard), func(a, b heard) int { return a.at.Compare(b.at) }) {
		for _, d := range h.demands {
			byName[d.App.Name] = d
		}
	}
	var demands []Demand
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		demands = append(demands, byName[name])
	}
	return demands
}

func (c *carrier) survey(_ context.Context, req surveyRequest) (surveyReply, error) {
	if err := req.check(); err != nil {
		return surveyReply{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	v, err := c.current()
	if err != nil {
		return surveyReply{}, err
	}
	c.rounds[req.Ingress] = openRound{req.Round, v.site, time.Now()}
	return v.survey, nil
}

// pass gets the reply of the hosts downstream, and merges this host's into it.
func (c *carrier) pass(ctx context.Context, req passRequest) (*feasible.Reply, error) {
	site, err := c.admit(req)
	if err != nil {
		return nil, err
	}
	var reply *feasible.Reply
	if len(req.Downstream) > 0 {
		ctx, cancel := context.WithTimeout(ctx, c.timing.pass)
		defer cancel()
		reply, err = forward(ctx, c.node, req)
		if err != nil {
			return nil, err
		}
	}
	return site.Answer(req.Query, reply)
}

func (c *carrier) admit(req passRequest) (*feasible.Site, error) {
	switch err := req.check(); {
	case err != nil:
		return nil, err
	case req.Query == nil:
		return nil, errors.New("the pass has no query")
	case len(req.Downstream) > maxChain:
		return nil, fmt.Errorf("a chain of %d hosts is over the limit of %d", len(req.Downstream), maxChain)
	case req.Query.Cells() > tableSize:
		return nil, fmt.Errorf("a table of %.0f cells is over the limit of %d", req.Query.Cells(), tableSize)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	round, ok := c.rounds[req.Ingress]
	if !ok || round.id != req.Round {
		return nil, errors.New("the round is over")
	}
	round.at = time.Now()
	c.rounds[req.Ingress] = round
	return round.site, nil
}

// forward sends a pass to the first of its downstream hosts.
func forward(ctx context.Context, node *overlay.Node, req passRequest) (*feasible.Reply, error) {
	next := req.Downstream[0]
	req.Downstream = req.Downstream[1:]
	reply, err := overlay.Call[passRequest, feasible.Reply](ctx, node, next, methodPass, req)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", next, err)
	}
	return &reply, nil
}
