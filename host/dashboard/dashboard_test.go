package dashboard

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/planner"
)

const secret = "sixteen letters!"

// These configs are only checked: nothing listens on them.
func TestOnlyLoopbackGoesWithoutASecret(t *testing.T) {
	t.Parallel()
	for addr, want := range map[string]string{"": "127.0.0.1:0", ":8080": "127.0.0.1:8080", "[::1]:80": "[::1]:80"} {
		if got, _, err := (Config{Addr: addr}).check(); err != nil || got.String() != want {
			t.Errorf("%q gives %v, %v; want %s", addr, got, err, want)
		}
	}
	for _, addr := range []string{"0.0.0.0:80", "[::]:80", "192.0.2.1:80"} {
		if _, _, err := (Config{Addr: addr}).check(); !errors.Is(err, ErrNeedsSecret) {
			t.Errorf("%q without a secret gives %v", addr, err)
		}
		if _, _, err := (Config{Addr: addr, Secret: secret}).check(); err != nil {
			t.Errorf("%q with a secret gives %v", addr, err)
		}
	}
	for _, config := range []Config{{Secret: "short"}, {Addr: "8080"}, {Addr: ":99999"}} {
		if _, _, err := config.check(); err == nil {
			t.Errorf("%+v was accepted", config)
		}
	}
}

func TestWhoIsAnswered(t *testing.T) {
	t.Parallel()
	_, guard, err := Config{Secret: secret, Names: []string{"Weir.example"}}.check()
	if err != nil {
		t.Fatal(err)
	}
	routes := (&Server{guard: guard}).routes(nil)
	bearer, basic := "Bearer "+secret, "Basic YW55OnNpeHRlZW4gbGV0dGVycyE="
	for _, test := range []struct {
		request, host, authorization string
		want                         int
	}{
		{"GET /", "127.0.0.1:8080", bearer, 200},
		{"GET /main.js", "[::1]:8080", basic, 200},
		{"GET /metrics", "localhost", bearer, 200},
		{"GET /", "weir.EXAMPLE.:443", basic, 200},
		{"GET /", "other.example", bearer, 421},
		{"GET /", "localhost.other.example", bearer, 421},
		{"GET /", "localhost", "", 401},
		{"GET /metrics", "localhost", bearer + "x", 401},
		{"GET /api/status", "localhost", "Basic " + secret, 401},
		{"GET /debug/pprof/", "localhost", bearer, 404},
		{"POST /api/status", "localhost", bearer, 405},
		{"GET /api/view", "localhost", bearer, 503},
		{"GET /healthz", "other.example", "", 200},
		{"GET /readyz", "other.example", "", 503},
	} {
		method, path, _ := strings.Cut(test.request, " ")
		request, response := httptest.NewRequest(method, path, http.NoBody), httptest.NewRecorder()
		request.Host = test.host
		request.Header.Set("Authorization", test.authorization)
		routes.ServeHTTP(response, request)
		if response.Code != test.want || response.Header().Get("Content-Security-Policy") != contentPolicy {
			t.Errorf("%+v gives %d with %v", test, response.Code, response.Header())
		}
	}
}

func reportOf(read, shed int64, latency status.Latency) status.Report {
	return status.Report{Apps: []status.App{{Name: "a", State: status.Running, Read: read, Shed: shed, Latency: latency, Ingress: []string{"h1", "h2"}}}}
}

func TestPointsAreDifferencesAndSkipARestart(t *testing.T) {
	t.Parallel()
	h := (&history{}).extend(time.Unix(100, 0), reportOf(1000, 0, status.Latency{Mean: 1, Count: 1000}))
	h = h.extend(time.Unix(102, 0), reportOf(5000, 3000, status.Latency{Mean: 2, Count: 2000}))
	h = h.extend(time.Unix(103, 0), reportOf(10, 0, status.Latency{}))
	h = h.extend(time.Unix(104, 0), reportOf(30, 0, status.Latency{}))
	if want := []point{{Time: 102, Rate: 2000, arrivals: 2000, Shed: 0.75, Latency: 3}, {Time: 104, Rate: 20, arrivals: 20}}; !slices.Equal(h.points["a"], want) {
		t.Errorf("got %+v, want %+v", h.points["a"], want)
	}
	if h = h.extend(time.Unix(105, 0), status.Report{}); len(h.points) != 0 {
		t.Errorf("a removed application keeps %v", h.points)
	}
}

func TestHistoryIsBoundedAndOutlivesALeader(t *testing.T) {
	t.Parallel()
	h := &history{}
	for i := range int64(2000) {
		report := reportOf(i, 0, status.Latency{})
		report.Plan = &status.Plan{Replans: []status.Replan{{Time: time.Unix(i/2, 0)}}}
		h = h.extend(time.Unix(i, 0), report)
	}
	if points := len(h.points["a"]); points != int(historySpan/time.Second)+1 || len(h.replans) != keptReplans || h.replans[0].Time.Unix() != 500 {
		t.Errorf("%d points, and %d re-plans from %v", points, len(h.replans), h.replans[0].Time.Unix())
	}
}

func TestALargeClusterIsSampledLessOften(t *testing.T) {
	t.Parallel()
	report := status.Report{Hosts: make([]status.Host, 30)}
	for i := range 200 {
		report.Apps = append(report.Apps, status.App{Name: fmt.Sprint("app", i)})
	}
	h := (&history{}).extend(time.Unix(1, 0), report)
	if small := (&history{}).idleInterval(); small != sampleInterval || h.idleInterval() != slowestInterval {
		t.Errorf("the intervals are %v and %v", small, h.idleInterval())
	}
}

func TestRegionOfTwoShards(t *testing.T) {
	t.Parallel()
	h := (&history{}).extend(time.Unix(1, 0), reportOf(0, 0, status.Latency{})).extend(time.Unix(2, 0), reportOf(60, 0, status.Latency{}))
	problem := &planner.Problem{Hosts: []planner.Host{{Name: "h1", CPU: 1}}}
	for _, name := range []string{"a#0", "a#1"} {
		if r := h.region(problem, "", ""); r.Note == "" {
			t.Errorf("%d applications give %+v", len(problem.Apps), r)
		}
		problem.Apps = append(problem.Apps, planner.App{Name: name, Rate: 1, Stages: []planner.Stage{{Name: "s", Parent: planner.Ingress, CPU: 0.01}}})
	}
	r := h.region(problem, "a#1", "a#1")
	if r.X != "a#1" || r.Y != "a#0" || len(r.Corners) == 0 || math.Abs(r.Corners[0][1]-100) > 1e-3 || !slices.Equal(r.Trail, [][2]float64{{30, 30}}) {
		t.Errorf("got %+v", r)
	}
}
