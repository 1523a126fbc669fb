package dashboard_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/dashboard"
	"github.com/weir/weir/host/internal/testwait"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
)

// routesOf returns the paths that the dashboard serves, each of which must have a row.
func routesOf(t *testing.T, rows map[string]string) (paths []string) {
	t.Helper()
	source, err := os.ReadFile("dashboard.go")
	for _, route := range regexp.MustCompile(`Handle(?:Func)?\("\w+ ([^"]+)"`).FindAllSubmatch(source, -1) {
		paths = append(paths, string(route[1]))
		if rows[string(route[1])] == "" {
			t.Errorf("the table has no row for %s", route[1])
		}
	}
	if !slices.Contains(paths, "/api/logs") {
		t.Fatalf("the routes were not found: %v, %v", paths, err)
	}
	return paths
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	t.Parallel()
	const (
		private  = "card 4111"
		owner    = "secret root mia"
		everyone = owner + " noah vera"
	)
	allowed := map[string]string{
		"/healthz": everyone + " gone nobody", "/readyz": everyone + " gone nobody",
		"/": everyone, "/metrics": everyone, "/api/status": everyone, "/api/view": everyone, "/api/services": everyone, "/api/region": everyone,
		"/api/logs": owner, "/api/tail": owner, "/debug/": "secret root",
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	paths := routesOf(t, allowed)
	dir := t.TempDir()
	check(os.WriteFile(filepath.Join(dir, "in.jsonl"), []byte("{}\n"+private+"\n"), 0o600))
	h, err := host.Start(t.Context(), host.Config{Name: "a", Token: overlay.NewToken(), Allow: []string{dir}, RejectedDir: t.TempDir()})
	check(err)
	defer h.Close()
	passwords := map[string]string{"secret": "a secret of some length", "nobody": ""}
	for name, role := range map[string]status.Role{"root": status.Admin, "gone": status.Admin, "mia": status.Deploy, "noah": status.Deploy, "vera": status.View} {
		token, err := h.Client().AddUser(t.Context(), name, role)
		check(err)
		passwords[name] = token.Text()
	}
	_, err = h.Client().RemoveUser(t.Context(), "gone")
	check(err)
	token, _ := overlay.ParseToken(passwords["mia"])
	mia, err := host.Dial(t.Context(), h.Addr(), token)
	check(err)
	defer mia.Close()
	app, err := host.ParseApplication(filepath.Join(dir, "job.yaml"), []byte(`{source: {file: in.jsonl}, sink: {file: out.jsonl}}`))
	check(err)
	_, err = mia.Deploy(t.Context(), app, host.DeployOptions{})
	check(err)
	check(mia.Wait(t.Context(), "job"))
	server, err := dashboard.Listen(dashboard.Config{Secret: passwords["secret"], Debug: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})})
	check(err)
	defer server.Close()
	server.Watch(h.Client(), h)

	ask := func(user, path string) (int, string) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL()+path[1:]+"?app=job", nil)
		check(err)
		request.SetBasicAuth("anyone", passwords[user])
		response, err := http.DefaultClient.Do(request)
		check(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		check(err)
		return response.StatusCode, string(body)
	}
	testwait.Until(t, "mia to see her record", func() bool {
		_, body := ask("mia", "/api/view")
		return strings.Contains(body, private)
	})
	for _, path := range paths {
		for user := range passwords {
			code, body := ask(user, path)
			refused := code == http.StatusUnauthorized || code == http.StatusForbidden
			if refused == slices.Contains(strings.Fields(allowed[path]), user) || strings.Contains(body, private) && !slices.Contains(strings.Fields(owner), user) {
				t.Errorf("%s gets %d for %s: %.300s", user, code, path, body)
			}
		}
	}
}
