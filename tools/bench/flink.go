package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
)

// flinkConfig is Flink's cheapest way to run a job on files: in one process, as a
// batch, with no shuffle between threads, no copies between operators and room for its hash tables.
const flinkConfig = `execution.target: local
execution.runtime-mode: batch
parallelism.default: 1
pipeline.object-reuse: true
taskmanager.memory.managed.size: 1g
table.dml-sync: true
table.local-time-zone: UTC
rest.bind-address: 127.0.0.1
jobmanager.bind-host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
`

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
	if err := b.write("config.yaml", flinkConfig); err != nil {
		return contender{}, err
	}
	classes := filepath.Join(b.flink, "lib", "*") + string(filepath.ListSeparator) + filepath.Join(b.flink, "opt", "*")
	return contender{
		program: java, output: output, runs: min(b.repeats, 3), env: []string{"FLINK_CONF_DIR=" + b.dir},
		args: []string{
			"-XX:+UseSerialGC", "-Xmx3g", "--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED",
			"-cp", classes, "org.apache.flink.table.client.SqlClient", "embedded", "--history", name + ".history", "-f", name + ".sql",
		},
	}, b.write(name+".sql", script)
}
