package fit

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/overlay"
	"github.com/weir/weir/overlay/overlaytest"
	"github.com/weir/weir/planner"
)

var testTiming = timing{
	tick: 40 * time.Millisecond, heartbeat: 200 * time.Millisecond,
	call: 2 * time.Second, pass: 5 * time.Second,
	lease: 600 * time.Millisecond, silence: time.Second, expiry: 3 * time.Second,
}

const patience = 90 * time.Second

type noState struct{}

func (noState) Apply(uint64, []byte) []byte { return nil }
func (noState) Snapshot() ([]byte, error)   { return nil, nil }
func (noState) Restore([]byte) error        { return nil }

type testHost struct {
	*Agent
	crash func()
}

// cluster is hosts of one core on real overlay nodes.
type cluster struct {
	t       testing.TB
	network *overlaytest.Network
	token   overlay.Token
	seed    []string
	hosts   map[string]*testHost
	demands []Demand
}

func newCluster(tb testing.TB, pace timing, names ...string) *cluster {
	tb.Helper()
	c := &cluster{t: tb, network: overlaytest.NewNetwork(1), token: overlay.NewToken(), hosts: map[string]*testHost{}}
	for _, name := range names {
		c.start(name, pace)
	}
	c.until("all hosts know each other", func() bool {
		for _, h := range c.hosts {
			if len(h.node.Members()) < len(names) {
				return false
			}
		}
		return true
	})
	c.offer()
	return c
}

func (c *cluster) start(name string, pace timing) {
	c.t.Helper()
	conn, err := c.network.Listen("")
	if err != nil {
		c.t.Fatal(err)
	}
	log := slog.New(slog.DiscardHandler)
	node, err := overlay.New(overlay.Config{Name: name, Conn: conn, Token: c.token, Join: c.seed, State: noState{}, Log: log})
	if err != nil {
		c.t.Fatal(err)
	}
	agent := newAgent(node, log, pace)
	crash := sync.OnceFunc(func() { agent.Close(); node.Close() })
	c.t.Cleanup(crash)
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	if err := node.Start(ctx); err != nil {
		c.t.Fatal(err)
	}
	if c.seed == nil {
		c.seed = []string{node.Addr()}
	}
	c.hosts[name] = &testHost{agent, crash}
}

func (c *cluster) crash(name string) {
	c.hosts[name].crash()
	delete(c.hosts, name)
}

// offer gives each host the applications that enter there.
func (c *cluster) offer(demands ...Demand) {
	c.demands = demands
	for name, h := range c.hosts {
		var local []Demand
		for _, d := range demands {
			if d.App.Host == name {
				local = append(local, d)
			}
		}
		h.Update(planner.Host{Name: name, CPU: 1}, 0, local)
	}
}

func (c *cluster) until(what string, done func() bool) {
	c.t.Helper()
	poll, deadline := time.NewTicker(2*time.Millisecond), time.After(patience)
	defer poll.Stop()
	for !done() {
		select {
		case <-poll.C:
		case <-deadline:
			keeps, _ := c.keeps()
			c.t.Fatalf("gave up waiting until %s; the keeps are %v", what, keeps)
		}
	}
}

// keeps asks each application's ingress, and reports whether all had an answer.
func (c *cluster) keeps() (keeps [][]float64, all bool) {
	all = true
	for _, d := range c.demands {
		keep, ok := c.hosts[d.App.Host].Keep(d.App.Name)
		keeps, all = append(keeps, keep), all && ok
	}
	return keeps, all
}

// problem is the offered demands, each kept as given.
func (c *cluster) problem(keeps [][]float64) (*planner.Problem, *planner.Plan) {
	p, plan := &planner.Problem{}, &planner.Plan{}
	for name := range c.hosts {
		p.Hosts = append(p.Hosts, planner.Host{Name: name, CPU: 1})
	}
	for i, d := range c.demands {
		p.Apps = append(p.Apps, d.App)
		plan.Apps = append(plan.Apps, planner.AppPlan{Routes: d.Routes, PlannedRate: d.App.Rate, Keep: keeps[i]})
	}
	return p, plan
}

// untilScore waits until the ingresses' shares, taken together, fit on every
// live host and score within the error bound of best. It returns them.
func (c *cluster) untilScore(best float64) (keeps [][]float64) {
	c.t.Helper()
	c.until("the shares fit and are near the best", func() bool {
		var all bool
		if keeps, all = c.keeps(); !all {
			return false
		}
		score := planner.ShedScore(c.problem(keeps))
		return c.fits(keeps) && score >= best*(1-ErrorBound) && score <= best*(1+1e-6)
	})
	return keeps
}

// fits relies on the tests' selectivities being 1.
func (c *cluster) fits(keeps [][]float64) bool {
	load := map[string]float64{}
	for i, d := range c.demands {
		levels := make([]float64, len(d.App.Stages))
		for o, s := range d.App.Outputs() {
			for ; s != planner.Ingress; s = d.App.Stages[s].Parent {
				levels[s] = max(levels[s], keeps[i][o])
			}
		}
		for _, route := range d.Routes {
			for s, host := range route.Hosts {
				load[host] += d.App.Rate * route.Share * levels[s] * d.App.Stages[s].CPU
			}
		}
	}
	for name := range c.hosts {
		if load[name] > 1+1e-6 {
			return false
		}
	}
	return true
}

// chain is an application with a stage on each of hosts, which is a string of one-letter names.
func chain(name, ingress string, rate float64, hosts string, costs ...float64) Demand {
	d := Demand{App: planner.App{Name: name, Host: ingress, Rate: rate}, Routes: []planner.Route{{Share: 1}}}
	for s, cost := range costs {
		host := hosts[s : s+1]
		d.App.Stages = append(d.App.Stages, planner.Stage{Parent: s - 1, CPU: cost, Selectivity: 1, Worth: 1, Hosts: []string{host}})
		d.Routes[0].Hosts = append(d.Routes[0].Hosts, host)
	}
	return d
}

// twoServers is the slides' example, entering at two hosts.
func twoServers(first, second string, rate float64) []Demand {
	return []Demand{chain("one", first, rate, "ab", 1, 3), chain("two", second, rate, "ab", 2, 1)}
}
