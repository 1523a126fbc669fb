package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/host/status"
)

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

// services is the cost table of those in use, most costly first.
func (c *cluster) services(ctx context.Context, _ question) ([]status.Service, error) {
	table, err := c.client.Services(ctx)
	services := slices.DeleteFunc(table.Services, func(s status.Service) bool { return len(s.Apps) == 0 })
	slices.SortStableFunc(services, func(a, b status.Service) int { return cmp.Compare(b.CPU, a.CPU) })
	return services, err
}
