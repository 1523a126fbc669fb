//go:build unix

package connectortest

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/host/brokertest"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

// wantDuckDB runs SQL in a folder, and compares its rows.
func wantDuckDB(t *testing.T, dir, sql string, rows ...string) {
	t.Helper()
	weirtest.Need(t, "duckdb")
	command := exec.Command("duckdb", "-init", os.DevNull, "-batch", "-list", "-noheader", "-nullvalue", "", "-c", sql)
	command.Dir = dir
	command.Env = append(os.Environ(), "TZ=UTC")
	out, err := command.CombinedOutput()
	if got, want := strings.TrimSuffix(string(out), "\n"), strings.Join(rows, "\n"); err != nil || got != want {
		t.Errorf("%s gives %v\n%s\nnot\n%s", sql, err, got, want)
	}
}

func typesOf(from string) string {
	return "SELECT string_agg(column_name || ' ' || column_type, ', ') FROM (DESCRIBE FROM " + from + ")"
}

func TestParquetColumnsGetTypesThatLoseNothing(t *testing.T) {
	t.Parallel()
	const first = `{"z":1,"v":1,"at":"2024-07-01T10:00:00+02:00","day":"1969-12-31","local":"2024-07-01 10:00","ok":true,"code":7,"id":1,"none":null}` + "\n"
	const last = `{"z": 2, "v": 2.5, "at": "2024-07-02", "local": "2024-07-01T10:00:00.000000001", "code": "é\"", "id": 18446744073709551615, "a.b": {"c": [1]}}` + "\n"
	dir := folder(t, "in.jsonl", strings.Repeat(first, 3000)+"[1]\n"+last, "out.parquet", "earlier", "app.yaml", `
source: {file: in.jsonl}
stages:
  - split:
      - sink: {file: out.parquet}
      - sink: {file: picked.parquet, columns: [v, absent]}
      - sink: {folder: parts, format: parquet, by: z, roll: {size: 200KiB}}
      - {stages: [{service: filter, config: {where: z > 2}}], sink: {file: empty.parquet}}
`)
	for range 2 {
		wantResult(t, weirtest.Run(t, dir, "run", "app.yaml"), 3, "not a JSON object")
	}
	const types = `z BIGINT, v DOUBLE, at TIMESTAMP WITH TIME ZONE, day DATE, local TIMESTAMP_NS, ok BOOLEAN, code VARCHAR, id VARCHAR, none INTEGER, a.b JSON`
	for _, from := range []string{"'out.parquet'", "read_parquet('parts/*/*', hive_partitioning = false)"} {
		wantDuckDB(t, dir, typesOf(from)+"; SELECT count(*), * FROM "+from+" GROUP BY ALL ORDER BY z", types,
			"3000|1|1.0|2024-07-01 08:00:00+00|1969-12-31|2024-07-01 10:00:00|true|7|1||",
			`1|2|2.5|2024-07-02 00:00:00+00||2024-07-01 10:00:00.000000001||é"|18446744073709551615||{"c": [1]}`)
	}
	wantDuckDB(t, dir, "SELECT sum(v), count(absent), count(*) FROM 'picked.parquet'; SELECT count(*) FROM 'empty.parquet'; SELECT count(*) FROM glob('parts/z=1/*')", "3002.5|0|3001", "0", "2")
	if left, _ := filepath.Glob(filepath.Join(dir, "*.weir-*")); left != nil {
		t.Errorf("%v is left", left)
	}
}

func TestAParquetFileNeedsAnInputThatEnds(t *testing.T) {
	t.Parallel()
	dir := folder(t, "app.yaml", "source: {file: in.jsonl, follow: true}\nsink: {file: out.parquet}\n")
	wantResult(t, weirtest.Run(t, dir, "check", "app.yaml"), 1, "app.yaml:2")
	write(t, dir, "app.yaml", "source: {file: in.jsonl, repeat: 2000000000}\nsink: {file: out.parquet}\n", "in.jsonl", lines(0, 1), "out.parquet", "earlier")
	run := start(t, dir)
	weirtest.Eventually(t, "rows", func() bool {
		info, err := os.Stat(filepath.Join(dir, "out.parquet.weir-rows"))
		return err == nil && info.Size() > 0
	})
	run.Signal(syscall.SIGINT)
	if status := run.Wait(); status != 130 {
		t.Errorf("the status is %d", status)
	}
	wantFile(t, dir, "out.parquet", "earlier")
	wantDuckDB(t, dir, "SELECT DISTINCT n FROM read_parquet('out.parquet.weir-partial')", "0")
}

func TestParquetAndPostgresHaveEachRecordOnceAfterKills(t *testing.T) {
	t.Parallel()
	var hook webhook
	server := httptest.NewServer(&hook)
	defer server.Close()
	db, c := brokertest.NewPostgres(t), weirtest.NewCluster(t, 1)
	c.Append("url", db.URL())
	c.Append("app.yaml", fmt.Sprintf(`
source: {file: in.jsonl, follow: true}
stages:
  - split:
      - sink: {postgres: {url: {file: url}, table: readings}}
      - sink: {postgres: {url: {file: url}, table: latest, key: station}}
      - sink: {folder: slow, format: parquet, roll: {every: 1h}}
      - sink: {folder: quick, format: parquet, roll: {size: 4KiB}}
      - sink: {http: '%s'}
`, server.URL))
	c.Append("in.jsonl", "")
	c.Run("h1", "deploy", "app.yaml")
	const rounds, each = 4, 300
	for round := range rounds {
		// While a sink refuses them, no checkpoint can cover the records.
		doomed, sent := round%2 == 0, int64(round+1)*each
		hook.refuse(doomed)
		c.Append("in.jsonl", lines(round*each, int(sent)))
		if !doomed {
			c.Await("h1", "app", "a checkpoint", func(a status.App) bool { return a.Checkpointed == sent })
			continue
		}
		weirtest.Eventually(t, "rows that no checkpoint covers", func() bool {
			return db.Query("SELECT to_regclass('readings')") != "" && db.Query(fmt.Sprintf("SELECT max(n) >= %d FROM readings", round*each)) == "t"
		})
		c.Hosts["h1"].Kill()
		c.StartHost("h1")
	}
	c.Append("in.jsonl", `{"n":0.5,"station":"north","note":"late"}`+"\n")
	c.Await("h1", "app", "the last record", func(a status.App) bool { return a.Read == rounds*each+1 })
	c.Run("h1", "remove", "app")
	const totals, want = "SELECT count(*), count(DISTINCT n), sum(n), count(note) FROM ", "1201|1201|719400.5|1"
	if got := db.Query(totals + "readings"); got != want {
		t.Errorf("the table has %s", got)
	}
	if got := db.Query("SELECT n FROM latest WHERE station = 'north'"); got != "0.5" {
		t.Errorf("the latest is %s", got)
	}
	wantDuckDB(t, c.Dir, totals+"'slow/*.parquet'; "+totals+"read_parquet('quick/*', union_by_name = true)", want, want)
}

func TestTheNextRunFinishesOneThatWasKilled(t *testing.T) {
	t.Parallel()
	var hook webhook
	server := httptest.NewServer(&hook)
	defer server.Close()
	db, c := brokertest.NewPostgres(t), weirtest.NewCluster(t, 1)
	c.Append("url", db.URL())
	c.Append("in.jsonl", lines(0, 300))
	c.Append("app.yaml", fmt.Sprintf(`{source: {file: in.jsonl}, stages: [{split: [{sink: {postgres: {url: {file: url}, table: t}}}, {sink: {http: '%s'}}]}]}`, server.URL))
	db.Query("CREATE TABLE t (n int, station text, co int)")
	local := []string{"run", "app.yaml"}
	for _, args := range [][]string{local, append(local, "--cluster", "--host", c.Addrs["h1"], "--token-file", "token")} {
		hook.refuse(true)
		killed := weirtest.Start(t, c.Dir, args...)
		weirtest.Eventually(t, "rows", func() bool { return db.Query("SELECT count(*) FROM t") != "0" })
		killed.Kill()
		hook.refuse(false)
		wantResult(t, weirtest.Run(t, c.Dir, args...), 0, "the last run did not finish")
		if got := db.Query("SELECT count(*), count(DISTINCT n), (SELECT count(*) FROM weir_positions) FROM t; TRUNCATE t"); got != "300|300|0" {
			t.Errorf("after %v the rows, the distinct ones and the entries are %s", args, got)
		}
	}
}
