package aggregate

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/operators/internal/optest"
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

func randomRecords(random *rand.Rand, n, seconds int) []string {
	orNull := func(value string) string { return optest.Pick(random, value, value, value, value, "null") }
	var records []string
	for id := range n {
		records = append(records, fmt.Sprintf(`{"id":%d,"t":%d,"k":%s,"name":%s,"a":%s,"b":%s}`, id, base+random.IntN(seconds),
			orNull(fmt.Sprint(random.IntN(4)-1)), orNull(optest.Pick(random, `"x"`, `"é"`, `"a name of some length"`)),
			orNull(fmt.Sprintf("%.*f", random.IntN(3), random.NormFloat64()*300)), orNull(fmt.Sprint(random.IntN(50)))))
	}
	return records
}

// comparison is one random query.
type comparison struct {
	config     string
	sql        optest.Query
	tolerances map[string]float64
}

// addValue fills in one of comparedValues.
func (c comparison) addValue(random *rand.Rand, name string, index int) (ours, theirs string) {
	v := comparedValues[index]
	fill := strings.NewReplacer("X", optest.Pick(random, "a", "b", "a * b", "a + b - 0.5", "abs(a)", "coalesce(a, b)", "id"),
		"(C)", optest.Pick(random, "(a > b)", "(a < 0 or b = 3)", "(name = 'x')"))
	c.tolerances[name] = v.tolerance
	return fill.Replace(v.ours), fill.Replace(v.theirs)
}

func randomComparison(random *rand.Rand) comparison {
	c, values := comparison{tolerances: map[string]float64{}}, map[string]string{}
	by := optest.Pick(random, []string{}, []string{"k"}, []string{"name"}, []string{"name", "k"})
	config, columns, order := map[string]any{"by": by, "values": values}, append([]string{}, by...), append([]string{}, by...)
	if window := optest.Pick(random, "", "", "day", "week", "month", "year"); window != "" {
		zone := optest.Pick(random, "UTC", "Europe/Rome", "Asia/Kolkata", "America/Santiago")
		maps.Copy(config, map[string]any{"window": window, "time": "t", "time_zone": zone})
		c.sql.Before = "SET TimeZone = '" + zone + "';"
		bound := func(after int, name string) string {
			return fmt.Sprintf("strftime((date_trunc('%s', to_timestamp(t)::TIMESTAMP) + INTERVAL %d %[1]s)::TIMESTAMPTZ AT TIME ZONE 'UTC', '%%xT%%XZ') AS %[3]s",
				window, after, name)
		}
		columns = append(columns, bound(0, "window_start"), bound(1, "window_end"))
		order = append([]string{"window_start"}, order...)
	}
	for i := range 1 + random.IntN(4) {
		name := fmt.Sprint("v", i)
		ours, theirs := c.addValue(random, name, random.IntN(len(comparedValues)))
		values[name] = ours
		columns = append(columns, theirs+" AS "+name)
	}
	text, _ := json.Marshal(config)
	c.config = string(text)
	c.sql.Select = fmt.Sprintf("SELECT %s FROM records GROUP BY ALL ORDER BY %s",
		strings.Join(columns, ", "), strings.Join(append(order, "v0"), ", "))
	return c
}

// compare checks some queries on one instance, and for a third of them that slots which move change no byte.
func compare(t *testing.T, records []string, all []comparison, start func(*testing.T, string) *optest.Keyed) {
	t.Helper()
	var queries []optest.Query
	for _, c := range all {
		queries = append(queries, c.sql)
	}
	answers := optest.AskDuckDB(t, records, "id: 'INT', t: 'BIGINT', k: 'INT', name: 'TEXT', a: 'DECIMAL(9, 2)', b: 'INT'", queries)
	for i, c := range all {
		random, finite := rand.New(rand.NewPCG(uint64(i), 0)), sdk.Batch{Finite: true}
		rows := start(t, c.config).Feed(finite, records, random).Records
		optest.Agree(t, c.config, rows, answers[i], c.tolerances)
		if i%3 != 0 {
			continue
		}
		if moved := start(t, c.config).Churn(uint64(i)).Feed(finite, records, random).Records; !slices.Equal(moved, rows) {
			t.Fatalf("%s: with slots that move, the rows differ: %s", c.config, firstDifference(moved, rows))
		}
	}
}

func firstDifference(got, want []string) string {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return got[i] + " for " + want[i]
		}
	}
	return fmt.Sprint(len(got), " for ", len(want))
}

func startAggregate(t *testing.T, config string) *optest.Keyed { return start(t, config).Keyed }

func TestRandomQueriesAgreeWithDuckDB(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(14, 14))
	var all []comparison
	for range 100 {
		all = append(all, randomComparison(random))
	}
	compare(t, randomRecords(random, 3000, 400*24*3600), all, startAggregate)
}

// The times are in no order, so sessions are joined again and again.
func TestSessionsAgreeWithDuckDB(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(16, 1))
	var all []comparison
	for i := range 2 * len(comparedValues) {
		c, gap, by := comparison{tolerances: map[string]float64{}}, optest.Pick(random, 4, 12, 40), optest.Pick(random, "k", "name", "name, k")
		ours, theirs := c.addValue(random, "v", i%len(comparedValues))
		c.config = fmt.Sprintf(`{"by":["%s"],"values":{"v":%q},"time":"t","gap":"%ds"}`, strings.ReplaceAll(by, ", ", `","`), ours, gap)
		c.sql.Select = fmt.Sprintf(`SELECT %[1]s, %[2]s AS v,
				strftime(make_timestamp(min(t) * 1000000), '%%xT%%XZ') AS window_start, strftime(make_timestamp((max(t) + %[3]d) * 1000000), '%%xT%%XZ') AS window_end
			FROM (SELECT *, count_if(opens) OVER (PARTITION BY %[1]s ORDER BY t) AS session
				FROM (SELECT *, coalesce(t - lag(t) OVER (PARTITION BY %[1]s ORDER BY t) >= %[3]d, true) AS opens FROM records))
			GROUP BY %[1]s, session ORDER BY window_end, %[1]s`, by, theirs, gap)
		all = append(all, c)
	}
	compare(t, randomRecords(random, 1500, 1200), all, startAggregate)
}

func TestRunningAgreesWithDuckDB(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(16, 2))
	frames := []struct{ config, order, frame string }{
		{``, "id", "UNBOUNDED"},
		{`,"rows":5`, "id", "4"},
		{`,"rows":37,"time":"t"`, "t, id", "36"},
		{`,"over":"40s","time":"t"`, "t, id", ""},
	}
	var all []comparison
	for i := range len(frames) * len(comparedValues) {
		c, f, lag := comparison{tolerances: map[string]float64{}}, frames[i%len(frames)], random.IntN(3)*4
		ours, theirs := c.addValue(random, "v", i/len(frames))
		within := "place > r.place - 1 - " + strings.Replace(f.frame, "UNBOUNDED", "1e9", 1)
		if f.frame == "" {
			within = "t > r.t - 40"
		}
		theirs = strings.NewReplacer("ORDER BY id)", "ORDER BY place)", ", id) FILTER", ", place) FILTER").Replace(theirs)
		earlier, lagged := "", ""
		if lag > 0 {
			earlier = fmt.Sprintf(`,"w":"lag(name, %d)"`, lag)
			lagged = fmt.Sprintf(", lag(name, %d) OVER (PARTITION BY k ORDER BY place) AS w", lag)
		}
		c.config = fmt.Sprintf(`{"by":"k","values":{"v":%q%s}%s}`, ours, earlier, f.config)
		c.sql.Select = fmt.Sprintf(`WITH placed AS (SELECT *, row_number() OVER (PARTITION BY k ORDER BY %[1]s) AS place FROM records)
			SELECT * EXCLUDE (place), (SELECT %[2]s FROM placed WHERE k IS NOT DISTINCT FROM r.k AND place <= r.place AND %[3]s) AS v%[4]s
			FROM placed r ORDER BY %[1]s`, f.order, theirs, within, lagged)
		all = append(all, c)
	}
	compare(t, randomRecords(random, 250, 250), all, startRunning)
}

func TestSketchesHoldTheirBoundsOnManyValues(t *testing.T) {
	p := start(t, `{"values":{"d":"approx_count_distinct(v)","q":"quantile(v, 0.99)"}}`)
	const n = 200_000
	for i := 0; i < n; {
		var records []string
		for ; len(records) < 1000; i++ {
			records = append(records, fmt.Sprintf(`{"v":%d}`, i*7%n+1))
		}
		p.Process(sdk.Batch{Records: records})
	}
	var row struct{ D, Q float64 }
	if err := json.Unmarshal([]byte(p.Process(sdk.Batch{Last: true}).Records[0]), &row); err != nil ||
		math.Abs(row.D/n-1) > 0.02 || math.Abs(row.Q/(0.99*n)-1) > 0.01 {
		t.Errorf("got %+v, %v", row, err)
	}
}
