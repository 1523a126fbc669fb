package control

import (
	"context"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/cluster/supervisor"
	"github.com/weir/weir/host/internal/control/fit"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/run/cpushare"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/planner"
)

const (
	reportTimeout = 500 * time.Millisecond
	// A host that has had no flow for dozeAfter wakes only every costInterval, or every idleInterval if it has
	// run no stage either. Waking is most of what an idle host costs.
	dozeAfter = 3 * time.Second
	// trifle is the share of its CPU that a host may gain or lose without a report.
	trifle = 0.02
	// shortfallAfter is how long a plan must fall short before that is worth a warning.
	shortfallAfter = time.Second
	// costsSettle is how long the costs and the recent rates take to forget the time before an overload.
	costsSettle = 5 * time.Second
	// settling is how long a new flow's re-plans are routine: its hosts get ready one by one, and its costs are unknown.
	settling = 2 * time.Second
	// A re-plan of a flow that reads files is routine unless it moves fileShift of a stage.
	fileShift = 0.2
	// FIT hears at once of a rate that has grown by the factor surge, and is at least surgeRate.
	surge, surgeRate = 1.25, 100
	// Flows below surgeRate are quiet if their stages together need under quietShare of the host.
	quietShare = 0.1
)

// Reporter is a host's side of the loop.
type Reporter struct {
	Node       *overlay.Node
	Supervisor *supervisor.Supervisor
	Pool       *cpushare.Pool
	Net        float64
	// Agent takes part in FIT. This host's own flows follow it if UseFIT is set.
	Agent  *fit.Agent
	UseFIT bool

	flows    map[*supervisor.Flow]*tracked
	profiles map[string]flow.Profile
	plan     answer
	// costsAt is when the leader last got profiles, and leader who that was.
	costsAt, reportedAt, agentAt time.Time
	leader                       string
	// available is the CPU that was last reported.
	available float64
}

// tracked is what a flow was last given.
type tracked struct {
	since      time.Time
	plan       uint64
	app        planner.AppPlan
	shortSince time.Time
	warned     bool
	// fitRate is the rate that FIT was last given.
	fitRate float64
	// fitError is the largest error that FIT has been said to guarantee in this overload.
	fitError float64
}

// Run reports until ctx ends. Without a leader the flows keep their plans.
func (r *Reporter) Run(ctx context.Context) {
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	var seatedAt, workedAt time.Time
	var used time.Duration
	for interval, changed := reportInterval, r.Supervisor.Catalog.Changed(); ; {
		select {
		case <-ctx.Done():
			return
		case <-changed:
			changed = r.Supervisor.Catalog.Changed()
		case <-ticker.C:
			r.tick(ctx, time.Now())
		}
		now, wanted := time.Now(), idleInterval
		if r.Supervisor.Catalog.State().Seats(r.Node.Name()) {
			seatedAt = now
		}
		if usage := r.Pool.Usage(); usage.Used != used {
			used = usage.Used
			workedAt = now
		}
		if now.Sub(seatedAt) < dozeAfter {
			wanted = reportInterval
		} else if now.Sub(workedAt) < dozeAfter {
			wanted = costInterval
		}
		if wanted != interval {
			interval = wanted
			ticker.Reset(interval)
		}
	}
}

func (r *Reporter) tick(ctx context.Context, now time.Time) {
	if now.Sub(r.reportedAt) < costInterval-reportInterval/2 && r.quiet() {
		return
	}
	usage := r.Pool.Usage()
	rep := report{Host: r.Node.Name(), Available: usage.Available, Plan: r.plan.Plan}
	r.gather(now, &rep)
	if leader := r.Node.Leader(); leader != "" && r.due(now, leader, rep) {
		r.send(ctx, now, leader, rep)
	}
	if now.Sub(r.agentAt) >= costInterval || r.UseFIT && r.surging() {
		r.agentAt = now
		r.updateAgent(usage)
	}
	for flow, t := range r.flows {
		r.apply(now, flow, t)
		r.warnOfShortfall(now, flow, t)
	}
}

// due reports whether the leader needs a report. It takes a host that says nothing to have no flow, and all the CPU that it lends.
func (r *Reporter) due(now time.Time, leader string, rep report) bool {
	cores := r.Pool.Cores()
	if len(r.profiles) > 0 || rep.Profiles != nil || math.Abs(rep.Available-r.available) > trifle*cores {
		return true
	}
	// The leader's own reports make it notice an ingress that has fallen silent.
	return (leader == rep.Host || rep.Available < (1-trifle)*cores) && now.Sub(r.reportedAt) >= idleInterval-reportInterval
}

// quiet reports whether no plan can matter to this host's flows just now, so that it may report less often.
func (r *Reporter) quiet() bool {
	work := 0.0
	for _, f := range r.Supervisor.Flows("") {
		rate := f.Rate()
		profile, known := r.profiles[f.Name]
		if rate >= surgeRate || rate >= 1 && (!known || !f.Live()) {
			return false
		}
		for _, stage := range profile.App.Stages {
			work += rate * stage.CPU
		}
	}
	return work < quietShare*r.Pool.Cores()
}

// gather fills in the arrivals and, when they are due or their shape has changed, the profiles.
func (r *Reporter) gather(now time.Time, rep *report) {
	flows, profiles := map[*supervisor.Flow]*tracked{}, map[string]flow.Profile{}
	for _, flow := range r.Supervisor.Flows("") {
		profile, ok := flow.Profile()
		if !ok {
			select {
			case <-flow.Done():
			default:
				rep.Waiting = append(rep.Waiting, flow.Name)
			}
			continue
		}
		profiles[flow.Name] = profile
		flows[flow] = r.flows[flow]
		if flows[flow] == nil {
			flows[flow] = &tracked{since: now}
		}
		rep.Arrivals = append(rep.Arrivals, flow.Arrivals())
	}
	if !maps.EqualFunc(profiles, r.profiles, sameShape) || r.leader != r.Node.Leader() {
		r.costsAt = time.Time{}
	}
	if r.costsAt.IsZero() || len(profiles) > 0 && now.Sub(r.costsAt) >= costInterval {
		rep.Profiles = profiles
	}
	r.flows = flows
	r.profiles = profiles
}

func (r *Reporter) send(ctx context.Context, now time.Time, leader string, rep report) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	a, err := overlay.Call[report, answer](ctx, r.Node, leader, methodReport, rep)
	if err != nil {
		return
	}
	r.reportedAt = now
	r.leader = leader
	r.available = rep.Available
	if rep.Profiles != nil {
		r.costsAt = now
	}
	if a.Plan != r.plan.Plan {
		r.plan = a
	}
}

func (r *Reporter) surging() bool {
	for flow, t := range r.flows {
		if flow.Rate() > max(surgeRate, surge*t.fitRate) {
			return true
		}
	}
	return false
}

func (r *Reporter) updateAgent(usage cpushare.Usage) {
	var demands []fit.Demand
	for flow, t := range r.flows {
		app := r.profiles[flow.Name].App
		app.Rate = flow.Rate()
		if r.UseFIT {
			demands = append(demands, fit.Demand{App: app.AtRate(), Routes: flow.RoutesOfWork()})
			t.fitRate = app.Rate
		}
	}
	r.Agent.SetMachines(sharedMachines(catalog.Members(r.Node)))
	r.Agent.Update(planner.Host{Name: r.Node.Name(), CPU: usage.Available, Net: r.Net}, profiler.Process.HopCost().PerByte, demands)
}

// apply gives a flow the leader's routes, with the leader's shares or FIT's.
func (r *Reporter) apply(now time.Time, flow *supervisor.Flow, t *tracked) {
	app, replanned := t.app, false
	if t.plan != r.plan.Plan {
		t.plan = r.plan.Plan
		if i := slices.IndexFunc(r.plan.Apps, func(p planner.AppPlan) bool { return p.Name == flow.Name }); i >= 0 {
			app = r.plan.Apps[i]
			replanned = true
		}
	}
	if r.UseFIT {
		app.Keep = t.app.Keep
		if keep, known := r.Agent.Keep(flow.Name); known && !slices.Equal(keep, app.Keep) {
			app.Keep = keep
			app.Rate = flow.Rate()
		}
		if bound, known := r.Agent.Guarantee(flow.Name); known {
			if warning := t.guarantee(bound); warning != "" {
				flow.Log.Printf(slog.LevelWarn, "%s", warning)
			}
		}
	}
	if !replanned && slices.Equal(app.Keep, t.app.Keep) {
		return
	}
	level := replanLevel(now.Sub(t.since), flow.Live(), planner.Shift(t.app.Routes, app.Routes))
	t.app = app
	if flow.SetPlan(app) && replanned {
		replan := r.plan.Replan
		reaction := time.Duration(replan.Reaction*float64(time.Second)) + min(max(0, time.Since(replan.Time)), reportInterval)
		flow.Log.Printf(level, "re-planned (%s) in %d ms: %s", replan.Method, max(1, reaction.Milliseconds()), replan.Cause)
	}
}

// replanLevel keeps routine re-plans out of the host's log. The application's own log has them all.
func replanLevel(age time.Duration, live bool, shift float64) slog.Level {
	if age < settling || !live && shift < fileShift {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

// warnOfShortfall names the bottleneck of a live flow that does not fit, once for each overload.
// A plan that does not fit is short for all flows, but hosts share their CPU fairly, so a modest one may well keep up.
func (r *Reporter) warnOfShortfall(now time.Time, flow *supervisor.Flow, t *tracked) {
	short := t.app.PlannedRate < t.app.Rate && r.plan.Bottleneck != "" && (flow.Live() || r.profiles[flow.Name].App.Rate > t.app.PlannedRate)
	switch {
	case !short:
		t.shortSince = time.Time{}
		t.warned = false
	case t.shortSince.IsZero():
		t.shortSince = now
	case !t.warned && now.Sub(t.shortSince) >= shortfallAfter:
		carried, sure := t.app.PlannedRate, true
		if flow.Live() {
			app := flow.Report().App
			if app.Health == status.Healthy {
				t.shortSince = t.shortSince.Add(costInterval)
				return
			}
			carried, sure = capacity(carried, app.Recent.Delivered, now.Sub(t.shortSince))
		}
		if sure {
			t.warned = true
			flow.Log.Printf(slog.LevelWarn, "does not fit: the hosts can carry about %.0f of its records a second; the bottleneck is %s", carried, r.plan.Bottleneck)
		}
	}
}

// capacity returns the rate that the hosts carry of a live flow whose plan has been short for so long, if that is worth telling yet.
// Reading gets cheaper once records are dropped unparsed, so at first a plan may promise far less than is delivered.
func capacity(planned, delivered float64, short time.Duration) (rate float64, sure bool) {
	return max(planned, delivered), planned >= delivered || short >= costsSettle
}
