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
	return fmt.Sprintf("read_json('%s', format = 'newline_delimited', columns = %s, hive_types_autocast = false)", file, types)
}

// duckJob runs on one thread, where DuckDB takes the least CPU.
func (b *bench) duckJob(q sqlQuery) (contender, error) {
	const output = "duckdb.out"
	script := "SET threads = 1; SET preserve_insertion_order = false;"
	for _, t := range q.tables {
		file, err := t.file(b, false)
		if err != nil {
			return contender{}, err
		}
		script += fmt.Sprintf("CREATE VIEW %s AS FROM %s;", t.name, duckReader(file, t.columns))
	}
	c := duckCommand(script + fmt.Sprintf("COPY (%s) TO '%s' (FORMAT json)", q.sql, output))
	c.output = output
	c.runs = b.repeats
	return c, nil
}
