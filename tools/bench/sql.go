package main

import (
	"cmp"
	"fmt"
	"strings"
)

// sqlQuery is a job that Weir does with built-ins, and DuckDB and Flink in SQL over the table "air".
type sqlQuery struct {
	name   string
	data   dataset
	stages string
	// sql is DuckDB's, and Flink's too unless flink is set.
	sql, flink string
	// result is the output's columns. In this order they sort its rows one way only.
	result columns
	// goal is the most CPU that Weir aims to take, as a multiple of DuckDB's. 0 means 1.25.
	goal float64
}

type column struct{ name, kind string }

type columns []column

// list joins the columns, each formatted from its name and type.
func (all columns) list(format string) string {
	var parts []string
	for _, c := range all {
		parts = append(parts, fmt.Sprintf(format, c.name, c.kind))
	}
	return strings.Join(parts, ", ")
}

var (
	airColumns = columns{{"ts", "BIGINT"}, {"sensor", "STRING"}, {"user", "STRING"}, {"zone", "STRING"}, {"co", "DOUBLE"}, {"temp", "DOUBLE"}}

	sqlQueries = []sqlQuery{
		{
			name: "sql-filter", data: air, result: airColumns,
			stages: `{service: filter, config: {where: co > 900}}`, sql: `SELECT * FROM air WHERE co > 900`,
		},
		{
			name: "sql-csv", data: airTable, result: airColumns,
			stages: `{service: filter, config: {where: co > 900}}`, sql: `SELECT * FROM air WHERE co > 900`,
		},
		{
			name: "sql-select", data: air, result: columns{{"ts", "BIGINT"}, {"sensor", "STRING"}, {"grams", "DOUBLE"}, {"f", "DOUBLE"}},
			stages: `{service: select, config: {fields: {ts: ts, sensor: sensor, grams: co / 1000, f: temp * 1.8 + 32}}}`,
			sql:    `SELECT ts, sensor, co / 1000 AS grams, temp * 1.8 + 32 AS f FROM air`,
		},
		{
			name: "sql-window", data: air,
			result: columns{{"window_start", "TIMESTAMP"}, {"window_end", "TIMESTAMP"}, {"sensor", "STRING"}, {"mean", "DOUBLE"}},
			stages: `{service: aggregate, config: {by: sensor, values: {mean: avg(co)}, window: 1s, time: ts}}`,
			sql: `SELECT epoch_ms(s * 1000) AS window_start, epoch_ms(s * 1000 + 1000) AS window_end, sensor, mean
				FROM (SELECT ts // 1000 AS s, sensor, avg(co) AS mean FROM air GROUP BY ALL)`,
			flink: "SELECT CAST(TO_TIMESTAMP_LTZ(s * 1000, 3) AS TIMESTAMP), CAST(TO_TIMESTAMP_LTZ(s * 1000 + 1000, 3) AS TIMESTAMP), sensor, mean\n" +
				"FROM (SELECT ts / 1000 AS s, sensor, avg(co) AS mean FROM air GROUP BY ts / 1000, sensor)",
		},
		{
			name: "sql-keys", data: air, result: columns{{"user", "STRING"}, {"n", "BIGINT"}, {"mean", "DOUBLE"}}, goal: 2,
			stages: `{service: aggregate, config: {by: user, values: {n: count(), mean: avg(co)}}}`,
			sql:    `SELECT "user", count(*) AS n, avg(co) AS mean FROM air GROUP BY "user"`,
		},
		{
			name: "sql-chain", data: air, result: columns{{"zone", "STRING"}, {"n", "BIGINT"}, {"mean", "DOUBLE"}},
			stages: `{service: filter, config: {where: co > 500}}, {service: select, config: {fields: {zone: zone, f: temp * 1.8 + 32}}},
				{service: aggregate, config: {by: zone, values: {n: count(), mean: avg(f)}}}`,
			sql: `SELECT "zone", count(*) AS n, avg(temp * 1.8 + 32) AS mean FROM air WHERE co > 500 GROUP BY "zone"`,
		},
	}
)

// besideSQL measures one query in Weir, DuckDB and Flink.
func (b *bench) besideSQL(q sqlQuery) error {
	ours, input, err := b.ready(query{data: q.data, stages: q.stages}, b.records)
	if err != nil {
		return err
	}
	first, err := b.input(q.data, 1, false)
	if err != nil {
		return err
	}
	duck := b.duckJob(q, input)
	flink, err := b.flinkJob("flink", q, input)
	if err != nil {
		return err
	}
	startUp, err := b.flinkJob("flink-start", q, first)
	if err != nil {
		return err
	}
	used, err := b.race(ours, duck, flink, startUp)
	if err != nil {
		return err
	}
	r := sqlRow{name: q.name, weir: used[0], duck: used[1], flink: used[2].cpu - used[3].cpu}
	b.sqlRows = append(b.sqlRows, r)
	b.atMost(q.name+": CPU over DuckDB's", ratio(r.weir.cpu, r.duck.cpu), cmp.Or(q.goal, 1.25))
	others := []string{duck.output}
	if flink.runs > 0 {
		b.atLeast(q.name+": Flink's CPU over Weir's", ratio(r.flink, r.weir.cpu), 4)
		others = append(others, flink.output+"/part-*")
	}
	return b.sameRows(q.result, ours.output, others)
}

// sameRows checks that the outputs hold the same rows. SQL promises no order, so it sorts them first.
func (b *bench) sameRows(result columns, ours string, others []string) error {
	sort := func(from, to string) error {
		_, err := b.measure(duckCommand(fmt.Sprintf(`SET threads = 1; COPY (FROM %s ORDER BY ALL) TO '%s' (FORMAT json)`, duckReader(from, result), to)))
		return err
	}
	if err := sort(ours, "weir.sorted"); err != nil {
		return err
	}
	for _, other := range others {
		if err := sort(other, "other.sorted"); err != nil {
			return err
		}
		if err := sameInOrder(b.path("weir.sorted"), b.path("other.sorted")); err != nil {
			return fmt.Errorf("beside %s: %w", other, err)
		}
	}
	return nil
}
