package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"
)

//go:embed FlinkJob.java
var flinkSource string

// flinkJob has no runs if Flink is left out. Its output is a folder.
func (b *bench) flinkJob(name string, q sqlQuery, input string) (contender, error) {
	if b.flink == "" {
		return contender{}, nil
	}
	format := "'json'"
	if q.data.header != "" {
		format = "'csv', 'csv.ignore-parse-errors' = 'true'" // its only way past a header
	}
	output := name + ".out"
	script := fmt.Sprintf(`CREATE TABLE air (%s) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = %s);
CREATE TABLE answer (%s) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'json');
INSERT INTO answer %s;
`, airColumns.list("`%s` %s"), b.path(input), format, q.result.list("`%s` %s"), b.path(output), strings.ReplaceAll(cmp.Or(q.flink, q.sql), `"`, "`"))
	if err := b.write("FlinkJob.java", flinkSource); err != nil {
		return contender{}, err
	}
	classes := filepath.Join(b.flink, "lib", "*")
	return contender{
		program: java, output: output, runs: min(b.repeats, 3),
		args: []string{
			"-XX:+UseSerialGC", "-Xmx3g", "--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED",
			"-cp", classes, "FlinkJob.java", name + ".sql",
		},
	}, b.write(name+".sql", script)
}
