package main

import (
	"fmt"
	"strings"
)

// sqlQuery is a job that Weir does with built-ins, and DuckDB and Flink in SQL.
type sqlQuery struct {
	name   string
	tables []table
	// weir returns Weir's run, with its input written and the cache warm.
	weir func(*bench) (contender, error)
	// sql is DuckDB's, and Flink's too unless flink is set.
	sql, flink string
	// flinkStreams says that Flink runs it as a stream, since it cannot as a batch, or only at more cost.
	flinkStreams bool
	// result is the output's columns. In this order they sort its rows one way only.
	result columns
	// folders names the columns that the output is filed by, if it is.
	folders string
	// byClock says that the windows follow the clock, so only the sum of the last column for each first can be compared.
	// Flink is left out, since it drops such windows when the input ends.
	byClock bool
	// goal is the most CPU that Weir aims to take, as a multiple of DuckDB's, or 0.
	goal float64
}

type table struct {
	name    string
	columns columns
	// file returns the name of its file, or of one with next to nothing in it, and writes it unless this run has.
	file func(b *bench, small bool) (string, error)
}

type column struct{ name, kind string }

type columns []column

// columnsOf reads "id BIGINT, name STRING". A column with no type is a BIGINT.
func columnsOf(text string) (all columns) {
	for part := range strings.SplitSeq(text, ",") {
		words := append(strings.Fields(part), "BIGINT")
		all = append(all, column{words[0], words[1]})
	}
	return all
}

// list joins the columns, each formatted from its name and type.
func (all columns) list(format string) string {
	var parts []string
	for _, c := range all {
		parts = append(parts, fmt.Sprintf(format, c.name, c.kind))
	}
	return strings.Join(parts, ", ")
}

// besideSQL measures one query in Weir and DuckDB, and sets them beside Flink's run of it.
func (b *bench) besideSQL(q sqlQuery) error {
	ours, err := q.weir(b)
	if err != nil {
		return err
	}
	duck, err := b.duckJob(q)
	if err != nil {
		return err
	}
	used, err := b.race(ours, duck)
	if err != nil {
		return err
	}
	flink, withFlink := b.flinkUsed[q.name]
	r := sqlRow{name: q.name, weir: used[0], duck: used[1], flink: flink}
	b.sqlRows = append(b.sqlRows, r)
	if q.goal > 0 {
		b.atMost(q.name+": CPU over DuckDB's", ratio(r.weir.cpu, r.duck.cpu), q.goal)
	}
	if q.goal > 0 && withFlink {
		b.atLeast(q.name+": Flink's CPU over Weir's", ratio(r.flink, r.weir.cpu), 4)
	}
	outputs := []string{ours.output, duck.output}
	if withFlink {
		outputs = append(outputs, flinkOutput(q)+"/**/part-*")
	}
	return b.sameRows(q, outputs)
}

// sameRows checks that the outputs, of which Weir's is the first, hold the same rows, and some. SQL promises no order, so it sorts them first.
func (b *bench) sameRows(q sqlQuery, outputs []string) error {
	if q.folders != "" {
		outputs[0] += "/**/*.jsonl"
	}
	sorted := func(i int) string { return fmt.Sprint("sorted-", i) }
	script, rows, groups := "SET threads = 1;", q.result.list(`"%[1]s"`), ""
	if q.byClock {
		rows = fmt.Sprintf("%s, sum(%s) AS total", q.result[0].name, q.result[len(q.result)-1].name)
		groups = "GROUP BY ALL"
	}
	for i, output := range outputs {
		script += fmt.Sprintf(`COPY (SELECT %s FROM %s %s ORDER BY ALL) TO '%s' (FORMAT json);`, rows, duckReader(output, q.result), groups, sorted(i))
	}
	if _, err := b.measure(duckCommand(script)); err != nil {
		return err
	}
	if b.checkSize(sorted(0), 0) == nil {
		return fmt.Errorf("%s has no rows, so it shows nothing; give it more input", outputs[0])
	}
	for i := 1; i < len(outputs); i++ {
		if err := sameInOrder(b.path(sorted(0)), b.path(sorted(i))); err != nil {
			return fmt.Errorf("beside %s: %w", outputs[i], err)
		}
	}
	return nil
}
