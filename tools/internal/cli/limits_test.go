package cli

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/tools/internal/experiment/live"
	"github.com/weir/weir/tools/internal/scenario"
	"github.com/weir/weir/tools/internal/weirtest"
)

// The dashboard asks the leader for its problem, and weir services and weir plan read the scenario.
func TestTheScenarioOfAClusterHasTheLeadersLimit(t *testing.T) {
	feed := &live.Feed{}
	feed.SetRate(500)
	c, err := live.Start(t.Context(), 3, 0.1, nil, live.App{
		Name: "app", Input: feed, Outputs: map[string]io.Writer{"a": io.Discard, "b": io.Discard},
		Body: `stages:
  - {service: spin, config: {rounds: 100}, hosts: [h2, h3]}
  - split:
      - {stages: [{service: spin, config: {rounds: 1, keep: 0}}], sink: {stream: a}}
      - {stages: [{service: aggregate, config: {window: 1s, values: {n: count()}}}], sink: {stream: b, host: h2}}`,
	})
	weirtest.Check(t, err)
	defer c.Close()
	// Costs move, so the two are compared until they are asked between two reports.
	last := ""
	for end := time.Now().Add(time.Minute); time.Now().Before(end); weirtest.Check(t, sleep.For(t.Context(), 50*time.Millisecond)) {
		services, err := c.Services(t.Context())
		weirtest.Check(t, err)
		problem, err := c.Problem(t.Context())
		if err != nil || len(problem.Apps) == 0 || len(services.Apps) == 0 || services.Apps[0].Host == "" {
			continue
		}
		want, err := planner.MaxRates(problem)
		weirtest.Check(t, err)
		_, got, err := scenario.Limits(services)
		weirtest.Check(t, err)
		if math.Abs(got[0]/want[0]-1) < 1e-6 {
			var text strings.Builder
			weirtest.Check(t, printLimits(&text, services))
			if !strings.Contains(text.String(), planRate(got[0])) {
				t.Errorf("the limit of %v is not in %s", got[0], &text)
			}
			return
		}
		last = fmt.Sprint(got, " against ", want)
	}
	t.Errorf("the limits never agreed: %s", last)
}

func TestTheCapacityExperimentMeasuresAndPredicts(t *testing.T) {
	dir := t.TempDir()
	status, out, errs := planCall(t, "", "experiment", "capacity", "--cases", "large", "--hosts", "2", "--cpu", "0.2", "--hold", "100ms", "--repeats", "1", "--out", dir)
	rows, err := csv.NewReader(strings.NewReader(weirtest.Contents(filepath.Join(dir, "capacity.csv")))).ReadAll()
	if status != 0 || err != nil || len(rows) != 2 {
		t.Fatalf("status %d, %v: %s%s", status, err, out, errs)
	}
	for _, name := range []string{"measured", "from_profile", "from_live"} {
		// A record takes hundreds of microseconds on any machine.
		if rate, _ := strconv.ParseFloat(rows[1][slices.Index(rows[0], name)], 64); !(rate > 0 && rate < 1e5) {
			t.Errorf("%s is %v in\n%s", name, rate, out)
		}
	}
}
