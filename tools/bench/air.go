package main

// This file is the queries that set the built-ins beside DuckDB and Flink, over the table "air".

func airIn(d dataset) []table {
	return []table{{"air", airColumns, func(b *bench, small bool) (string, error) {
		if small {
			return b.input(d, 1, false)
		}
		return b.input(d, b.records, false)
	}}}
}

func stagesOver(d dataset, stages string) func(*bench) (contender, error) {
	return func(b *bench) (contender, error) {
		c, _, err := b.ready(query{data: d, stages: stages}, b.records)
		return c, err
	}
}

var (
	airColumns = columnsOf("ts BIGINT, sensor STRING, user STRING, zone STRING, co DOUBLE, temp DOUBLE")

	airQueries = []sqlQuery{
		{
			name: "sql-filter", tables: airIn(air), result: airColumns, goal: 1.25,
			weir: stagesOver(air, `{service: filter, config: {where: co > 900}}`), sql: `SELECT * FROM air WHERE co > 900`,
		},
		{
			name: "sql-csv", tables: airIn(airTable), result: airColumns, goal: 1.25,
			weir: stagesOver(airTable, `{service: filter, config: {where: co > 900}}`), sql: `SELECT * FROM air WHERE co > 900`,
		},
		{
			name: "sql-select", tables: airIn(air), result: columnsOf("ts BIGINT, sensor STRING, grams DOUBLE, f DOUBLE"), goal: 1.25,
			weir: stagesOver(air, `{service: select, config: {fields: {ts: ts, sensor: sensor, grams: co / 1000, f: temp * 1.8 + 32}}}`),
			sql:  `SELECT ts, sensor, co / 1000 AS grams, temp * 1.8 + 32 AS f FROM air`,
		},
		{
			name: "sql-window", tables: airIn(air),
			result: columnsOf("window_start TIMESTAMP, window_end TIMESTAMP, sensor STRING, mean DOUBLE"), goal: 1.25,
			weir: stagesOver(air, `{service: aggregate, config: {by: sensor, values: {mean: avg(co)}, window: 1s, time: ts}}`),
			sql: `SELECT epoch_ms(s * 1000) AS window_start, epoch_ms(s * 1000 + 1000) AS window_end, sensor, mean
				FROM (SELECT ts // 1000 AS s, sensor, avg(co) AS mean FROM air GROUP BY ALL)`,
			flink: "SELECT CAST(TO_TIMESTAMP_LTZ(s * 1000, 3) AS TIMESTAMP), CAST(TO_TIMESTAMP_LTZ(s * 1000 + 1000, 3) AS TIMESTAMP), sensor, mean\n" +
				"FROM (SELECT ts / 1000 AS s, sensor, avg(co) AS mean FROM air GROUP BY ts / 1000, sensor)",
		},
		{
			name: "sql-keys", tables: airIn(air), result: columnsOf("user STRING, n BIGINT, mean DOUBLE"), goal: 2,
			weir: stagesOver(air, `{service: aggregate, config: {by: user, values: {n: count(), mean: avg(co)}}}`),
			sql:  `SELECT "user", count(*) AS n, avg(co) AS mean FROM air GROUP BY "user"`,
		},
		{
			name: "sql-chain", tables: airIn(air), result: columnsOf("zone STRING, n BIGINT, mean DOUBLE"), goal: 1.25,
			weir: stagesOver(air, `{service: filter, config: {where: co > 500}}, {service: select, config: {fields: {zone: zone, f: temp * 1.8 + 32}}},
				{service: aggregate, config: {by: zone, values: {n: count(), mean: avg(f)}}}`),
			sql: `SELECT "zone", count(*) AS n, avg(temp * 1.8 + 32) AS mean FROM air WHERE co > 500 GROUP BY "zone"`,
		},
	}
)
