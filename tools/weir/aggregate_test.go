//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/tools/internal/weirtest"
)

func TestLocalDaysAndMonthsEqualDuckDBs(t *testing.T) {
	t.Parallel()
	weirtest.Need(t, "duckdb")
	dir := t.TempDir()
	weirtest.Check(t, os.CopyFS(dir, os.DirFS(filepath.Join(weirtest.Root(t), "examples/apps"))))
	if result := weirtest.Run(t, dir, "run", "local-days.yaml", "--hosts", "3"); result.Status != 0 {
		t.Fatal(result.Stderr)
	}
	// It prints the numbers of rows that DuckDB has, that are the same in Weir's, and that Weir has.
	const compare = `
CREATE VIEW r AS SELECT *, "PM2.5" AS x, make_timestamp(year, month, day, hour, 0, 0) AS t FROM read_csv('stations/*.csv', nullstr = 'NA');
CREATE VIEW theirs AS
  SELECT station, date_trunc('day', t) - INTERVAL 8 HOUR, round(avg(x), 9), max(CO), first(hour ORDER BY CO DESC, hour), count(x) FROM r GROUP BY ALL
  UNION ALL SELECT station, date_trunc('month', t) - INTERVAL 8 HOUR, round(avg(x), 9), quantile_disc(x, 0.5), count_if(x > 75), -1 FROM r GROUP BY ALL;
SET TimeZone = 'UTC';
CREATE VIEW ours AS
  SELECT station, window_start::TIMESTAMP, round(pm, 9), co, worst_hour, measured FROM 'days.csv'
  UNION ALL SELECT station, window_start::TIMESTAMP, round(pm, 9), median, hours_over_75, -1 FROM 'months.csv';
SELECT (SELECT count(*) FROM theirs), (SELECT count(*) FROM (FROM theirs INTERSECT FROM ours)), (SELECT count(*) FROM ours);`
	duck := exec.CommandContext(t.Context(), "duckdb", "-no-init", "-bail", "-list", "-noheader", "-c", compare)
	duck.Dir = dir
	if got, err := duck.CombinedOutput(); strings.TrimSpace(string(got)) != "18|18|18" {
		t.Errorf("got %s (%v)\n%s", got, err, weirtest.Contents(filepath.Join(dir, "days.csv")))
	}
}

func TestFilesMayCoverTheSameHoursInAnyOrder(t *testing.T) {
	t.Parallel()
	dir := folder(t,
		"app.log", `{"ts":"2024-03-05T03:00:00Z"}`+"\n"+`{"ts":"2024-03-05T02:00:00Z"}`+"\n",
		"app.log.1", `{"ts":"2025-03-05T01:00:00Z"}`+"\n"+`{"ts":"2024-03-05T02:30:00Z"}`+"\n",
		"app.yaml", `{source: {file: app.log*}, sink: {file: "-"}, stages: [
			{service: aggregate, config: {values: {n: count()}, window: 1h, time: ts}}, {service: top, config: {k: 1, by: n, per: []}}]}`)
	const want = `{"n":2,"window_start":"2024-03-05T02:00:00Z","window_end":"2024-03-05T03:00:00Z"}` + "\n"
	if result := weirtest.Run(t, dir, "run", "app.yaml"); result.Status != 0 || result.Stdout != want {
		t.Errorf("got %+v", result)
	}
}

func TestAnAggregateThatWouldMisleadIsRefusedBeforeItRuns(t *testing.T) {
	t.Parallel()
	for want, app := range map[string]string{
		"needs `time`":  `source: {file: in.jsonl}, stages: [{service: aggregate, config: {values: {n: count()}, window: 1h}}]`,
		"remove `shed`": `source: {file: in.jsonl, pace: 10}, shed: {latency: 1s}, stages: [{service: aggregate, config: {values: {n: count_distinct(k)}}}]`,
	} {
		dir := folder(t, "in.jsonl", "{}\n", "app.yaml", "{"+app+", sink: {file: out}}")
		if result := weirtest.Run(t, dir, "check", "app.yaml"); result.Status != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("want a refusal with %q, got %+v", want, result)
		}
	}
}
