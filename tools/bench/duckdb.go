package main

import (
	"fmt"
	"strings"
)

func duckCommand(sql string) contender {
	return contender{program: duckDB, args: []string{"-no-init", "-bail", "-c", sql}}
}

// duckReader names the types, so that DuckDB spends nothing on guessing them.
func duckReader(file string, all columns) string {
	types := "{" + all.list("'%s': '%s'") + "}"
	if strings.HasSuffix(file, ".csv") {
		return fmt.Sprintf("read_csv('%s', auto_detect = false, header = true, columns = %s)", file, types)
	}
	return fmt.Sprintf("read_json('%s', format = 'newline_delimited', columns = %s)", file, types)
}

// duckJob runs on one thread, where DuckDB takes the least CPU.
func (b *bench) duckJob(q sqlQuery, input string) contender {
	const output = "duckdb.out"
	c := duckCommand(fmt.Sprintf(`SET threads = 1; SET preserve_insertion_order = false; CREATE VIEW air AS FROM %s; COPY (%s) TO '%s' (FORMAT json)`,
		duckReader(input, airColumns), q.sql, output))
	c.output = output
	c.runs = b.repeats
	return c
}
