package dashboard_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/weir/weir/host/internal/testwait"
)

// addSeries adds up Weir's series by name.
func addSeries(t *testing.T, sums map[string]float64, exposition string) {
	t.Helper()
	for line := range strings.Lines(exposition) {
		if name, _, _ := strings.Cut(line, "{"); strings.HasPrefix(name, "weir_") {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			check(t, err)
			sums[name] += value
		}
	}
}

func TestMetricsOfAllHostsAddUpAndPassTheLinter(t *testing.T) {
	t.Parallel()
	c := startCluster(t, map[string]io.Reader{
		"one": strings.NewReader(strings.Repeat(`{"n":1}`+"\n", 70) + "no JSON\n"),
		"two": strings.NewReader(strings.Repeat(`{"n":2}`+"\n", 30)),
	})
	c.deploy(`{name: one, source: {stream: one, format: jsonl, host: h2}, stages: [{service: spin, config: {rounds: 1}, hosts: [h3]}], sink: {stream: one}}`)
	c.deploy(`{name: two, source: {stream: two, format: jsonl}, stages: [], sink: {stream: two}, shed: {latency: 1h}}`)
	check(t, c.Wait(t.Context(), "one"))
	check(t, c.Wait(t.Context(), "two"))

	sums := map[string]float64{}
	for _, h := range c.Hosts {
		_, exposition := get(t, c.serve(h).URL()+"metrics")
		if problems, err := promlint.New(strings.NewReader(exposition)).Lint(); err != nil || len(problems) > 0 {
			t.Errorf("%s: %v %v", h.Name(), err, problems)
		}
		addSeries(t, sums, exposition)
	}
	for name, want := range map[string]float64{
		"weir_app_read_records_total": float64(c.app("one").Read + c.app("two").Read), "weir_app_written_records_total": 100,
		"weir_app_rejected_records_total": 1, "weir_app_latency_seconds_count": 100, "weir_stage_in_records_total": 70,
		"weir_app_state": 2, "weir_app_latency_target_seconds": 3600,
	} {
		if sums[name] != want {
			t.Errorf("%s adds up to %v, want %v", name, sums[name], want)
		}
	}
}

func TestReadinessFollowsDrainingAndTheLeader(t *testing.T) {
	t.Parallel()
	c := startCluster(t, nil)
	url := c.serve(c.Hosts[0]).URL()
	awaitReadiness := func(code int, text string) {
		t.Helper()
		testwait.Until(t, "/readyz to say "+text, func() bool {
			got, body := get(t, url+"readyz")
			return got == code && strings.Contains(body, text)
		})
	}
	awaitReadiness(http.StatusOK, "ok")
	_, err := c.Drain(t.Context(), "h1")
	check(t, err)
	awaitReadiness(http.StatusServiceUnavailable, "draining")
	check(t, c.Undrain(t.Context(), "h1"))
	awaitReadiness(http.StatusOK, "ok")
	c.loseQuorum()
	awaitReadiness(http.StatusServiceUnavailable, "no leader")
	if code, _ := get(t, url+"healthz"); code != http.StatusOK {
		t.Errorf("with no leader /healthz gives %d", code)
	}
}
