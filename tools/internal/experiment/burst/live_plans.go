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

// planLog is a policy that notes the decisions of another, and when each ingress took new routes.
type planLog struct {
	policy planner.Policy

	mu        sync.Mutex
	decisions []decision
	// reported and rerouted hold, by application, when the leader heard from its ingress, and when that logged new routes.
	reported, rerouted map[string][]time.Time
}

type decision struct {
	planner.Decision
	at time.Time
}

func newPlanLog(policy planner.Policy) *planLog {
	return &planLog{policy: policy, reported: map[string][]time.Time{}, rerouted: map[string][]time.Time{}}
}

func (l *planLog) Step(o planner.Observation) planner.Decision {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.policy.Step(o)
	now := time.Now()
	if d.Plan != nil {
		l.decisions = append(l.decisions, decision{d, now})
	}
	for _, a := range o.Arrivals {
		l.reported[a.App] = append(l.reported[a.App], now)
	}
	return d
}

// replans counts a plan as in force once every ingress has it, or a later one.
func (l *planLog) replans(zero time.Time) (replans []sim.Replan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, d := range l.decisions {
		inForce := d.at.Sub(zero)
		for _, app := range d.Plan.Apps {
			inForce = max(inForce, l.taken(app.Name, d.at).Sub(zero))
		}
		replans = append(replans, sim.NewReplan(inForce, d.Decision))
	}
	return replans
}

// taken returns when an ingress had the plan of a moment. It comes in the answer to the
// next report, and if it changes the routes the ingress says so before it reports again.
func (l *planLog) taken(app string, decided time.Time) time.Time {
	reports := from(l.reported[app], decided)
	if len(reports) == 0 {
		return decided
	}
	if logged := from(l.rerouted[app], reports[0]); len(logged) > 0 && (len(reports) == 1 || logged[0].Before(reports[1])) {
		return logged[0]
	}
	return reports[0]
}

func from(times []time.Time, first time.Time) []time.Time {
	i, _ := slices.BinarySearchFunc(times, first, time.Time.Compare)
	return times[i:]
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
