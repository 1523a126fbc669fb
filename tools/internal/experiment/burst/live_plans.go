package burst

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/sim"
)

// loggedShift is how much of a stage must move to a host for the ingress to log the re-plan.
const loggedShift = 0.01

// planLog is a policy that notes the decisions of another, and when each ingress took new routes.
type planLog struct {
	policy planner.Policy

	mu        sync.Mutex
	decisions []decision
	rerouted  map[string][]time.Time
}

type decision struct {
	planner.Decision
	at time.Time
}

func newPlanLog(policy planner.Policy) *planLog {
	return &planLog{policy: policy, rerouted: map[string][]time.Time{}}
}

func (l *planLog) Step(o planner.Observation) planner.Decision {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.policy.Step(o)
	if d.Plan != nil {
		l.decisions = append(l.decisions, decision{d, time.Now()})
	}
	return d
}

// replans counts a plan as in force once every ingress whose routes it changed has it, or a later one.
func (l *planLog) replans(zero time.Time) (replans []sim.Replan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	routes := map[string][]planner.Route{}
	for _, d := range l.decisions {
		inForce := d.at
		for _, app := range d.Plan.Apps {
			times := l.rerouted[app.Name]
			next, _ := slices.BinarySearchFunc(times, d.at, time.Time.Compare)
			if next < len(times) && times[next].After(inForce) && planner.Shift(routes[app.Name], app.Routes) > loggedShift {
				inForce = times[next]
			}
			routes[app.Name] = app.Routes
		}
		replans = append(replans, sim.NewReplan(inForce.Sub(zero), d.Decision))
	}
	return replans
}

// replanHandler picks the re-plans out of the hosts' logs.
type replanHandler struct {
	plans *planLog
	app   string
}

func (h replanHandler) Enabled(context.Context, slog.Level) bool { return h.app != "" }

func (h replanHandler) Handle(_ context.Context, r slog.Record) error {
	if strings.HasPrefix(r.Message, "re-planned") {
		h.plans.mu.Lock()
		defer h.plans.mu.Unlock()
		h.plans.rerouted[h.app] = append(h.plans.rerouted[h.app], r.Time)
	}
	return nil
}

func (h replanHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, a := range attrs {
		if a.Key == "app" {
			h.app = a.Value.String()
		}
	}
	return h
}

func (h replanHandler) WithGroup(string) slog.Handler { return h }
