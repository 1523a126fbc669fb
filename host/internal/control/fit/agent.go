// Package fit runs FIT between live hosts, with no leader.
//
// Each ingress announces its applications to the hosts on their routes, and
// learns whether those are overloaded. While none is, that is all the traffic.
// An ingress that meets overload runs a round: it finds the overloaded hosts
// that its applications compete for, has a table sent up through them, and
// gives every ingress concerned its shares. Any ingress may do so. The shares of
// the one whose name sorts first prevail for as long as it renews them.
package fit

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/overlay"
	"github.com/weir/weir/planner"
)

// Agent is one host's part in FIT. It is safe for concurrent use.
type Agent struct {
	node    *overlay.Node
	log     *slog.Logger
	timing  timing
	carrier *carrier

	// changed wakes the announcer, and overloaded the rounds.
	changed, overloaded signal
	stop                context.CancelFunc
	running             sync.WaitGroup

	mu sync.Mutex
	// local and answers are keyed by application, peers by host.
	local    map[string]Demand
	answers  map[string]answer
	peers    map[string]*peer
	machines []Machine
	// refused is why the last update left applications out, if it did.
	refused string
}

// answer is an application's share, and the ingress whose round found it.
type answer struct {
	share
	from string
	at   time.Time
}

// signal wakes a loop without blocking.
type signal chan none

func (s signal) raise() {
	select {
	case s <- none{}:
	default:
	}
}

// New starts an agent. Call it before node.Start, and Close it before the node.
func New(node *overlay.Node, log *slog.Logger) *Agent {
	return newAgent(node, log, liveTiming)
}

func newAgent(node *overlay.Node, log *slog.Logger, t timing) *Agent {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	ctx, stop := context.WithCancel(context.Background())
	a := &Agent{
		node: node, log: log, timing: t, carrier: newCarrier(node, t),
		changed: make(signal, 1), overloaded: make(signal, 1), stop: stop,
		answers: map[string]answer{}, peers: map[string]*peer{},
	}
	overlay.Handle(node, methodShares, a.receive)
	a.running.Go(func() { a.repeat(ctx, a.changed, a.announce) })
	a.running.Go(func() { a.repeat(ctx, a.overloaded, newRunner(a).step) })
	return a
}

// repeat calls step at every tick, and when woken. There are no ticks while the agent is idle.
func (a *Agent) repeat(ctx context.Context, wake signal, step func(context.Context)) {
	ticker := time.NewTicker(a.timing.tick)
	defer ticker.Stop()
	for ticks := ticker.C; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-wake:
		}
		ticks = ticker.C
		a.mu.Lock()
		if a.idle() {
			ticks = nil
		}
		a.mu.Unlock()
		step(ctx)
	}
}

// idle reports whether the agent has nothing to announce or to take back. The caller holds mu.
func (a *Agent) idle() bool { return len(a.local)+len(a.peers) == 0 }

// Close stops the agent and waits for its calls to end.
func (a *Agent) Close() {
	a.stop()
	a.running.Wait()
}

// Update gives what this host lends, and the applications whose ingress is
// here. Every host calls it at least once a second. It waits for no other host,
// and keeps none of its arguments.
func (a *Agent) Update(self planner.Host, hopCPU float64, local []Demand) {
	self.Name = a.node.Name()
	a.mu.Lock()
	machines := a.machines
	a.mu.Unlock()
	a.carrier.lend(self, spokenFor(self.Name, machines), hopCPU)
	demands, refused := map[string]Demand{}, ""
	for _, d := range local {
		d = d.clone(self.Name)
		d.Speakers = speakersFor(d.hosts(), machines)
		if err := checkDemands([]Demand{d}); err != nil {
			refused = err.Error()
			continue
		}
		demands[d.App.Name] = d
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if refused != "" && refused != a.refused {
		a.log.Warn("FIT leaves an application out", "error", refused)
	}
	if len(a.local) == 0 && len(demands) > 0 {
		a.overloaded.raise()
	}
	a.local = demands
	a.refused = refused
	maps.DeleteFunc(a.answers, func(app string, _ answer) bool { _, here := demands[app]; return !here })
	if !a.idle() {
		a.changed.raise()
	}
}

// Keep returns, for each output of an application whose ingress is here, the
// fraction of the input to keep. It is all ones when nothing need be shed. It
// reports false while there is no answer, or the last one has expired.
func (a *Agent) Keep(app string) ([]float64, bool) {
	s, ok := a.share(app)
	return slices.Clone(s.Keep), ok
}

// Guarantee returns the error proven for the shares that Keep returns: the
// applications that compete with app score at least 1 − error of the best.
func (a *Agent) Guarantee(app string) (float64, bool) {
	s, ok := a.share(app)
	return s.Error, ok
}

func (a *Agent) share(app string) (share, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	d, here := a.local[app]
	if !here {
		return share{}, false
	}
	if d.outputs() == 0 || a.outlook(d) == calm {
		return share{Keep: d.App.KeepAll()}, true
	}
	if ans := a.answers[app]; len(ans.Keep) == d.outputs() && time.Since(ans.at) < a.timing.expiry {
		return ans.share, true
	}
	return share{}, false
}

// receive takes shares, unless an earlier-named ingress holds the lease on them.
func (a *Agent) receive(_ context.Context, req sharesRequest) (none, error) {
	if err := req.check(); err != nil {
		return none{}, err
	}
	for app, s := range req.Apps {
		if len(s.Keep) == 0 || slices.Min(s.Keep) < 0 || slices.Max(s.Keep) > 1 {
			return none{}, fmt.Errorf("the shares of %q are not fractions", app)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for app, s := range req.Apps {
		d, here := a.local[app]
		if !here || len(s.Keep) != d.outputs() || a.leased(d, req.Ingress) {
			continue
		}
		a.answers[app] = answer{s, req.Ingress, time.Now()}
		if a.outlook(d) != overloaded {
			a.recheck(d) // Another ingress has met the overload first.
		}
	}
	return none{}, nil
}

// leased reports whether an ingress named before this one is renewing d's
// shares. The caller holds mu.
func (a *Agent) leased(d Demand, ingress string) bool {
	ans := a.answers[d.App.Name]
	return len(ans.Keep) == d.outputs() && ans.from < ingress && time.Since(ans.at) < a.timing.lease
}

// undecided returns the hosts of the applications for which this ingress should run a round.
func (a *Agent) undecided() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var hosts []string
	for _, d := range a.local {
		if d.outputs() > 0 && a.outlook(d) == overloaded && !a.leased(d, a.node.Name()) {
			hosts = append(hosts, d.hosts()...)
		}
	}
	return hosts
}

func (a *Agent) header() header { return header{version, a.node.Name()} }

// call makes one call, within the time limit.
func call[Resp, Req any](ctx context.Context, a *Agent, host, method string, req Req) (Resp, error) {
	ctx, cancel := context.WithTimeout(ctx, a.timing.call)
	defer cancel()
	return overlay.Call[Req, Resp](ctx, a.node, host, method, req)
}
