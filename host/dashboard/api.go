package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/host/status"
)

// viewVersion is the version of what the page reads. A page left open over an upgrade checks it.
const viewVersion = 1

// question is what a request asks.
type question struct {
	url.Values
	access.Caller
}

// answer serves a question's result as JSON.
func answer[T any](s *Server, ask func(*cluster, context.Context, question) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := s.cluster.Load()
		if c == nil {
			http.Error(w, errStarting.Error(), http.StatusServiceUnavailable)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), askTimeout)
		defer cancel()
		var body []byte
		result, err := ask(c, ctx, question{r.URL.Query(), access.From(ctx)})
		if err == nil {
			body, err = json.Marshal(result)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // It fails only if the client has gone.
	})
}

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
}

// outline is one line of the list of applications.
type outline struct {
	Name     string       `json:"name"`
	State    status.State `json:"state"`
	Error    string       `json:"error,omitempty"`
	Waiting  string       `json:"waiting,omitempty"`
	Starting bool         `json:"starting"`
	Shedding bool         `json:"shedding"`
	Progress float64      `json:"progress"`
	Now      point        `json:"now"`
}

func (c *cluster) view(_ context.Context, query question) (view, error) {
	c.viewed.Store(time.Now().UnixNano())
	h := c.history.Load()
	if h.at.IsZero() {
		return view{}, h.failure
	}
	v := h.view(query.Get("app"), query.Caller)
	v.Trusted = query.Role == status.Admin || v.App != nil && query.Controls(v.App.Owner)
	return v, nil
}

// view shows the named application or, if there is none such, the first.
func (h *history) view(name string, caller access.Caller) view {
	v := view{Version: viewVersion, Time: unixSeconds(h.at), Hosts: h.report.Hosts, Apps: []outline{}, Replans: h.replans}
	if h.failure != nil {
		v.Failure = h.failure.Error()
	}
	if h.report.Plan != nil {
		plan := *h.report.Plan
		plan.Replans, v.Plan = nil, &plan
	}
	for i, app := range h.report.Apps {
		app = caller.Visible(app)
		line := outline{
			Name: app.Name, State: app.State, Error: app.Error, Waiting: app.Waiting,
			Starting: app.Starting, Shedding: app.Shedding, Progress: app.Progress,
		}
		if last := h.recent(app.Name, 1); len(last) > 0 && app.State == status.Running {
			line.Now = last[0]
		}
		v.Apps = append(v.Apps, line)
		if i == 0 || app.Name == name {
			v.App, v.Points = &app, h.points[app.Name]
		}
	}
	return v
}

func (c *cluster) status(ctx context.Context, query question) (status.Report, error) {
	report, err := c.client.Status(ctx)
	for i, app := range report.Apps {
		report.Apps[i] = query.Visible(app)
	}
	return report, err
}

func (c *cluster) logs(ctx context.Context, query question) ([]status.LogLine, error) {
	lines, err := c.client.Logs(ctx, query.Get("app"), time.Time{})
	return lines[max(0, len(lines)-shownLogLines):], err
}

// services is the cost table, most costly first, without the stages that a scenario adds to it.
func (c *cluster) services(ctx context.Context, _ question) ([]status.Service, error) {
	table, err := c.client.Services(ctx)
	services := slices.DeleteFunc(table.Services, func(s status.Service) bool { return strings.Contains(s.Name, "/") })
	slices.SortStableFunc(services, func(a, b status.Service) int { return cmp.Compare(b.CPU, a.CPU) })
	return services, err
}
