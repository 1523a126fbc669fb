package dashboard

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/weir/weir/host/status"
)

// viewVersion is the version of what the page reads. A page left open over an upgrade checks it.
const viewVersion = 2

// view is the cluster in outline, and one application in full.
type view struct {
	Version int     `json:"version"`
	Time    float64 `json:"time"`
	// Trusted means that rejected records are included.
	Trusted bool `json:"trusted"`
	// Failure says why this is not the present.
	Failure string        `json:"failure,omitempty"`
	Hosts   []status.Host `json:"hosts"`
	Apps    []outline     `json:"apps"`
	// Plan lacks its re-plans. Replans has those of every leader seen.
	Plan    *status.Plan    `json:"plan,omitempty"`
	Replans []status.Replan `json:"replans,omitempty"`
	App     *status.App     `json:"app,omitempty"`
	Points  []point         `json:"points,omitempty"`
	// Missing is the application that was asked for, if there is none such.
	Missing string `json:"missing,omitempty"`
}

// outline is one line of the list of applications.
type outline struct {
	Name     string        `json:"name"`
	State    status.State  `json:"state"`
	Health   status.Health `json:"health"`
	Cause    string        `json:"cause,omitempty"`
	Owner    string        `json:"owner,omitempty"`
	Waiting  string        `json:"waiting,omitempty"`
	Starting bool          `json:"starting,omitempty"`
	Progress float64       `json:"progress"`
	Rate     float64       `json:"rate"`
	Lag      float64       `json:"lag"`
	Target   float64       `json:"target"`
	status.Recent
}

// view shows the application "app" or else the one "shown", as of the time "at" or else now.
func (c *cluster) view(_ context.Context, query question) (view, error) {
	c.viewed.Store(time.Now().UnixNano())
	h := c.history.Load()
	if h.at.IsZero() {
		return view{}, h.failure
	}
	if at, err := strconv.ParseFloat(query.Get("at"), 64); err == nil {
		h = c.moments.hold(at)
	} else {
		c.moments.show(h)
	}
	if h == nil {
		return view{}, errors.New("the figures of that moment are no longer kept; press Resume")
	}
	return h.view(query), nil
}

func (h *history) view(query question) view {
	v := view{Version: viewVersion, Time: unixSeconds(h.at), Hosts: h.report.Hosts, Apps: []outline{}, Replans: h.replans}
	if h.failure != nil {
		v.Failure = h.failure.Error()
	}
	if h.report.Plan != nil {
		v.Plan = new(*h.report.Plan)
		v.Plan.Replans = nil
	}
	for _, app := range h.report.Apps {
		app = query.Visible(app)
		v.Apps = append(v.Apps, outline{
			Name: app.Name, State: app.State, Health: app.Health, Cause: app.Cause, Owner: app.Owner, Waiting: app.Waiting,
			Starting: app.Starting, Progress: app.Progress, Rate: app.Rate, Lag: app.Lag, Target: app.Target, Recent: app.Recent,
		})
	}
	app, found := h.choose(query.Get("app"), query.Get("shown"))
	if !found {
		v.Missing = query.Get("app")
		return v
	}
	v.App = new(query.Visible(app))
	v.Points = h.points[app.Name]
	v.Trusted = query.Controls(app.Owner)
	return v
}

// choose returns the application that is linked to. With no link it is the one shown so far, or else the worst.
func (h *history) choose(linked, shown string) (status.App, bool) {
	if linked != "" {
		return h.report.App(linked)
	}
	worst, found := h.report.App(shown)
	if found {
		return worst, true
	}
	for i, app := range h.report.Apps {
		if i == 0 || app.Health.Worse(worst.Health) || worst.State == status.Done && app.State != status.Done {
			worst = app
		}
	}
	return worst, len(h.report.Apps) > 0
}

// moments keeps the histories that pages were last shown, and those at which they were paused.
type moments struct {
	mu          sync.Mutex
	shown, held []*history
}

func keep(kept []*history, h *history) []*history {
	kept = append(slices.DeleteFunc(kept, func(other *history) bool { return other.at.Equal(h.at) }), h)
	return slices.Delete(kept, 0, max(0, len(kept)-keptMoments))
}

func (m *moments) show(h *history) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.shown = keep(m.shown, h)
}

// hold returns the history of a time, or nil.
func (m *moments) hold(at float64) *history {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, h := range slices.Concat(m.held, m.shown) {
		if unixSeconds(h.at) == at {
			m.held = keep(m.held, h)
			return h
		}
	}
	return nil
}
