package aggregate

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/sdk"
)

// A trial's values, as we write them and as DuckDB does, and the relative error allowed.
// X stands for a random number, and C for a condition.
var comparedValues = []struct {
	ours, theirs string
	tolerance    float64
}{
	{"count()", "count(*)", 0},
	{"count(X)", "count(X)", 0},
	{"count_if(C)", "count(*) FILTER (C)", 0},
	{"sum(X)", "coalesce(sum(X), 0)", 1e-12},
	{"avg(X)", "avg(X)", 1e-12},
	{"min(X)", "min(X)", 1e-15},
	{"max(X)", "max(X)", 1e-15},
	{"first(X)", "first(X ORDER BY id)", 1e-15},
	{"last(name)", "last(name ORDER BY id)", 0},
	{"arg_min(id, X)", "first(id ORDER BY X, id) FILTER (X IS NOT NULL)", 0},
	{"arg_max(name, id % 1009 * 10000 + id)", "arg_max(name, id % 1009 * 10000 + id)", 0},
	{"stddev(X)", "stddev_samp(X)", 1e-9},
	{"quantile(X, 0.95)", "quantile_disc(X, 0.95)", 0.01},
	{"quantile(X, 0.07)", "quantile_disc(X, 0.07)", 0.01},
	{"count_distinct(X)", "count(DISTINCT X)", 0},
	{"approx_count_distinct(X)", "count(DISTINCT X)", 0.02},
}

func pick[T any](random *rand.Rand, all ...T) T { return all[random.IntN(len(all))] }

func randomRecords(random *rand.Rand, n int) []string {
	orNull := func(value string) string { return pick(random, value, value, value, value, "null") }
	var records []string
	for id := range n {
		records = append(records, fmt.Sprintf(`{"id":%d,"t":%d,"k":%s,"name":%s,"a":%s,"b":%s}`, id, base+random.IntN(400*24*3600),
			orNull(fmt.Sprint(random.IntN(4)-1)), orNull(pick(random, `"x"`, `"é"`, `"a name of some length"`)),
			orNull(fmt.Sprintf("%.*f", random.IntN(3), random.NormFloat64()*300)), orNull(fmt.Sprint(random.IntN(50)))))
	}
	return records
}

// comparison is one random query.
type comparison struct {
	config, sql string
	tolerances  map[string]float64
}

func randomComparison(random *rand.Rand) comparison {
	c, values := comparison{tolerances: map[string]float64{}}, map[string]string{}
	by := pick(random, []string{}, []string{"k"}, []string{"name"}, []string{"name", "k"})
	config, columns, order := map[string]any{"by": by, "values": values}, append([]string{}, by...), append([]string{}, by...)
	if window := pick(random, "", "", "day", "week", "month", "year"); window != "" {
		zone := pick(random, "UTC", "Europe/Rome", "Asia/Kolkata", "America/Santiago")
		maps.Copy(config, map[string]any{"window": window, "time": "t", "time_zone": zone})
		c.sql = "SET TimeZone = '" + zone + "';"
		bound := func(after int, name string) string {
			return fmt.Sprintf("strftime((date_trunc('%s', to_timestamp(t)::TIMESTAMP) + INTERVAL %d %[1]s)::TIMESTAMPTZ AT TIME ZONE 'UTC', '%%xT%%XZ') AS %[3]s",
				window, after, name)
		}
		columns = append(columns, bound(0, "window_start"), bound(1, "window_end"))
		order = append([]string{"window_start"}, order...)
	}
	for i := range 1 + random.IntN(4) {
		v, name := pick(random, comparedValues...), fmt.Sprint("v", i)
		fill := strings.NewReplacer("X", pick(random, "a", "b", "a * b", "a + b - 0.5", "abs(a)", "coalesce(a, b)", "id"),
			"(C)", pick(random, "(a > b)", "(a < 0 or b = 3)", "(name = 'x')"))
		values[name] = fill.Replace(v.ours)
		columns = append(columns, fill.Replace(v.theirs)+" AS "+name)
		c.tolerances[name] = v.tolerance
	}
	text, _ := json.Marshal(config)
	c.config = string(text)
	c.sql += fmt.Sprintf("SELECT coalesce(json_group_array(q), '[]') FROM (SELECT %s FROM records GROUP BY ALL ORDER BY %s) q;\n",
		strings.Join(columns, ", "), strings.Join(append(order, "v0"), ", "))
	return c
}

// askDuckDB returns the rows of each comparison.
func askDuckDB(t *testing.T, records []string, all []comparison) [][]map[string]any {
	t.Helper()
	if _, err := exec.LookPath("duckdb"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	file := filepath.Join(t.TempDir(), "records.jsonl")
	if err := os.WriteFile(file, []byte(strings.Join(records, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	script := `SET threads = 1; SET autoinstall_known_extensions = false; SET default_null_order = nulls_first; CREATE TABLE records AS FROM read_json('` +
		file + `', columns = {id: 'INT', t: 'BIGINT', k: 'INT', name: 'TEXT', a: 'DECIMAL(9, 2)', b: 'INT'});`
	for _, c := range all {
		script += c.sql
	}
	cmd := exec.CommandContext(t.Context(), "duckdb", "-no-init", "-bail", "-list", "-noheader")
	cmd.Stdin = strings.NewReader(script)
	text, err := cmd.CombinedOutput()
	var answers [][]map[string]any
	if err != nil || json.Unmarshal([]byte("["+strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", ",")+"]"), &answers) != nil {
		t.Fatalf("%v: %s", err, text[max(0, len(text)-1000):])
	}
	return answers
}

func (c comparison) agree(got, want map[string]any) bool {
	for name, value := range want {
		x, isNumber := got[name].(float64)
		y, wantNumber := value.(float64)
		if got[name] != value && (!isNumber || !wantNumber || math.Abs(x-y) > c.tolerances[name]*math.Abs(y)) {
			return false
		}
	}
	return len(got) == len(want)
}

func TestRandomQueriesAgreeWithDuckDB(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(14, 14))
	records := randomRecords(random, 4000)
	var all []comparison
	for range 100 {
		all = append(all, randomComparison(random))
	}
	answers := askDuckDB(t, records, all)
	for i, c := range all {
		p := start(t, c.config)
		for rest := records; len(rest) > 0; {
			n := min(len(rest), random.IntN(900))
			p.process(sdk.Batch{Records: rest[:n], Finite: true})
			rest = rest[n:]
		}
		rows := p.process(sdk.Batch{Finite: true, Last: true}).Records
		if len(rows) != len(answers[i]) {
			t.Fatalf("%s: %d rows, but DuckDB has %d", c.config, len(rows), len(answers[i]))
		}
		for j, text := range rows {
			var row map[string]any
			if err := json.Unmarshal([]byte(text), &row); err != nil || !c.agree(row, answers[i][j]) {
				t.Fatalf("%s: %s, but DuckDB has %v", c.config, text, answers[i][j])
			}
		}
	}
}

func TestSketchesHoldTheirBoundsOnManyValues(t *testing.T) {
	p := start(t, `{"values":{"d":"approx_count_distinct(v)","q":"quantile(v, 0.99)"}}`)
	const n = 200_000
	for i := 0; i < n; {
		var records []string
		for ; len(records) < 1000; i++ {
			records = append(records, fmt.Sprintf(`{"v":%d}`, i*7%n+1))
		}
		p.process(sdk.Batch{Records: records})
	}
	var row struct{ D, Q float64 }
	if err := json.Unmarshal([]byte(p.process(sdk.Batch{Last: true}).Records[0]), &row); err != nil ||
		math.Abs(row.D/n-1) > 0.02 || math.Abs(row.Q/(0.99*n)-1) > 0.01 {
		t.Errorf("got %+v, %v", row, err)
	}
}
