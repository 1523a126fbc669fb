// Package control is the control loop: hosts report rates and costs to the
// leader, which steps the planner's policy and answers with their plans.
package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/planner"
)

const (
	methodReport = "control.report/1"
	// reportInterval is how often a host with flows reports their arrivals, and so how soon it hears of a plan.
	reportInterval = 50 * time.Millisecond
	// costInterval is how often costs are reported and given to the policy.
	costInterval = 250 * time.Millisecond
	// idleInterval is how often a host that is short of CPU repeats that, and reportAge how long a report counts.
	idleInterval, reportAge = time.Second, 3 * time.Second
	keptReplans             = 100
)

// report is what a host tells the leader.
type report struct {
	Host      string  `json:"host"`
	Available float64 `json:"available"`
	// Profiles replaces the host's earlier ones, unless it is nil.
	Profiles map[string]flow.Profile `json:"profiles"`
	Arrivals []planner.Arrivals      `json:"arrivals,omitempty"`
	// Waiting names the flows that have not ended, but have no hosts to be planned for.
	Waiting []string `json:"waiting,omitempty"`
	// Plan identifies the plan that the host has.
	Plan uint64 `json:"plan"`

	at time.Time
}

// answer has only Plan set if the host has that plan already.
type answer struct {
	Plan       uint64            `json:"plan"`
	Apps       []planner.AppPlan `json:"apps,omitempty"`
	Replan     status.Replan     `json:"replan,omitzero"`
	Bottleneck string            `json:"bottleneck,omitempty"`
}

// Leader plans for the cluster while its host leads. It stores nothing: a new leader learns all from the next reports.
type Leader struct {
	node      *overlay.Node
	newPolicy func() planner.Policy

	mu   sync.Mutex
	term *term // nil while another host leads
}

type term struct {
	policy  planner.Policy
	began   time.Time
	reports map[string]*report
	// problem is the last given to the policy. reshaped says that flows or their hosts have changed since.
	problem   *planner.Problem
	problemAt time.Time
	reshaped  bool
	// lost is the cause for a flow that waits or whose ingress fell silent, by what the policy calls that. The solver tells of it again later.
	lost map[string]string

	plan   *planner.Plan
	id     uint64
	status status.Plan
}

// NewLeader must be called before the node starts.
func NewLeader(node *overlay.Node, newPolicy func() planner.Policy) *Leader {
	l := &Leader{node: node, newPolicy: newPolicy}
	overlay.Handle(node, methodReport, l.report)
	return l
}

// current returns the term, or nil if this host does not lead.
func (l *Leader) current() *term {
	if l.node.Leader() != l.node.Name() {
		l.term = nil
	} else if l.term == nil {
		l.term = &term{policy: l.newPolicy(), began: time.Now(), reports: map[string]*report{}, lost: map[string]string{}}
	}
	return l.term
}

func (l *Leader) report(_ context.Context, r report) (answer, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.current()
	if t == nil {
		return answer{}, errors.New("this host is not the leader")
	}
	t.take(r)
	l.step(t, planner.Observation{Arrivals: r.Arrivals})
	if t.plan == nil || t.id == r.Plan {
		return answer{Plan: r.Plan}, nil
	}
	a := answer{Plan: t.id, Replan: t.status.Replans[len(t.status.Replans)-1], Bottleneck: t.status.Bottleneck}
	for _, app := range t.plan.Apps {
		if _, here := t.reports[r.Host].Profiles[app.Name]; here {
			a.Apps = append(a.Apps, app)
		}
	}
	return a, nil
}

func (t *term) take(r report) {
	r.at = time.Now()
	var before map[string]flow.Profile
	if old := t.reports[r.Host]; old != nil {
		before = old.Profiles
	}
	if r.Profiles == nil {
		r.Profiles = before
	} else if !maps.EqualFunc(before, r.Profiles, sameShape) {
		t.reshaped = true
		t.explainAbsences(before, r)
	}
	t.reports[r.Host] = &r
}

// stopped is what the policy calls the absence of a flow.
func stopped(flow string) string { return "application " + flow + " stopped" }

func (t *term) explainAbsences(before map[string]flow.Profile, r report) {
	for flow := range before {
		if slices.Contains(r.Waiting, flow) {
			t.lost[stopped(flow)] = "application " + flow + " waits for its hosts"
		} else if _, present := r.Profiles[flow]; !present {
			delete(t.lost, stopped(flow))
		}
	}
}

func sameShape(a, b flow.Profile) bool {
	return slices.EqualFunc(a.App.Stages, b.App.Stages, func(a, b planner.Stage) bool {
		return a.Parent == b.Parent && slices.Equal(a.Hosts, b.Hosts) && (a.Keyed == nil || b.Keyed == nil || a.Keyed.Home == b.Keyed.Home)
	})
}

func (l *Leader) step(t *term, seen planner.Observation) {
	now, lost := time.Now(), ""
	if t.reshaped || now.Sub(t.problemAt) >= costInterval {
		lost = t.dropSilent(now)
		problem := buildProblem(catalog.Members(l.node), t.reports)
		if len(problem.Apps) > 0 || t.problem != nil && len(t.problem.Apps) > 0 {
			seen.Problem = problem
		}
		t.problem = problem
		t.problemAt = now
		t.reshaped = false
	}
	seen.Now = now.Sub(t.began)
	decision := t.policy.Step(seen)
	if decision.Plan != nil {
		decision.Cause = cmp.Or(lost, t.lost[decision.Cause], decision.Cause)
		t.adopt(now, decision)
	}
	for _, job := range decision.Jobs {
		go func() {
			job.Run()
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.term == t {
				l.step(t, planner.Observation{Done: []planner.Job{job}})
			}
		}()
	}
}

// dropSilent forgets the hosts that no longer report. If one had a flow it says so, since that flow did not just stop.
func (t *term) dropSilent(now time.Time) (cause string) {
	for host, r := range t.reports {
		if now.Sub(r.at) <= reportAge {
			continue
		}
		delete(t.reports, host)
		for _, flow := range slices.Backward(slices.Sorted(maps.Keys(r.Profiles))) {
			cause = fmt.Sprintf("host %s, the ingress of %s, does not answer", host, flow)
			t.lost[stopped(flow)] = cause
		}
	}
	return cause
}

func (t *term) adopt(now time.Time, d planner.Decision) {
	t.plan = d.Plan
	t.id = rand.Uint64()
	replan := status.Replan{Time: now, Cause: d.Cause, Method: d.Method, Reaction: d.Reaction.Seconds(), Headroom: d.Plan.Headroom}
	t.status = status.Plan{
		Headroom: d.Plan.Headroom, Bottleneck: d.Bottleneck, Count: t.status.Count + 1,
		Replans: append(t.status.Replans[max(0, len(t.status.Replans)+1-keptReplans):], replan),
	}
}

// Status describes the plan in force, or is nil if this host has made none.
func (l *Leader) Status() *status.Plan {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.current()
	if t == nil || t.plan == nil {
		return nil
	}
	s := t.status
	s.Replans = slices.Clone(s.Replans)
	return &s
}

// Problem returns the cluster as measured, with the rates last planned for.
func (l *Leader) Problem() (*planner.Problem, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.current()
	if t == nil {
		return nil, errors.New("this host is not the leader")
	}
	problem := buildProblem(catalog.Members(l.node), t.reports)
	for i := range problem.Apps {
		if t.plan == nil {
			break
		}
		if at := slices.IndexFunc(t.plan.Apps, func(p planner.AppPlan) bool { return p.Name == problem.Apps[i].Name }); at >= 0 {
			problem.Apps[i].Rate = t.plan.Apps[at].Rate
		}
	}
	return problem.Tidy(), nil
}

// Close stops planning. Jobs that are running finish unheard.
func (l *Leader) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.term = nil
}
