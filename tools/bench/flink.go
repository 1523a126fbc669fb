package main

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

//go:embed FlinkJob.java
var flinkSource string

// flinkPasses are the runs of each query. The first loads its classes, and the last shows what a job costs to start.
var flinkPasses = [...]struct {
	name  string
	small bool
}{{"warm", true}, {"flink", false}, {"start", true}}

func flinkOutput(q sqlQuery) string { return q.name + ".flink" }

// runFlink runs the queries in one JVM, and returns the CPU of each, less that of starting it.
func (b *bench) runFlink(queries []sqlQuery) (map[string]time.Duration, error) {
	scripts := map[string][]string{}
	job := contender{program: java, args: []string{
		"-XX:+UseSerialGC", "-Xmx3g", "--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED",
		"-cp", filepath.Join(b.flink, "lib", "*"), "FlinkJob.java",
	}}
	for _, q := range queries {
		if b.flink == "" || q.byClock {
			continue
		}
		for _, pass := range flinkPasses {
			script, err := b.writeFlinkScript(q, q.name+"."+pass.name, pass.small)
			if err != nil {
				return nil, err
			}
			scripts[q.name] = append(scripts[q.name], script)
			job.args = append(job.args, script)
		}
	}
	if len(scripts) == 0 {
		return nil, nil
	}
	fmt.Fprintln(b.progress, "running Flink")
	if err := b.write("FlinkJob.java", flinkSource); err != nil {
		return nil, err
	}
	if _, err := b.measure(job); err != nil {
		return nil, err
	}
	used := map[string]time.Duration{}
	for name, ran := range scripts {
		whole, err := b.flinkCPU(ran[1])
		start, startErr := b.flinkCPU(ran[2])
		if err := errors.Join(err, startErr); err != nil {
			return nil, err
		}
		used[name] = whole - start
	}
	return used, nil
}

func (b *bench) flinkCPU(script string) (time.Duration, error) {
	text, err := os.ReadFile(b.path(script + ".cpu"))
	if err != nil {
		return 0, err
	}
	nanoseconds, err := strconv.ParseInt(string(text), 10, 64)
	return time.Duration(nanoseconds), err
}

// writeFlinkScript returns the name of a script whose result goes to the folder output.
func (b *bench) writeFlinkScript(q sqlQuery, output string, small bool) (string, error) {
	name, watermark, partitions := output+".sql", "", ""
	if q.flinkStreams {
		name = output + ".stream.sql"
		watermark = `, WATERMARK FOR "dateTime" AS "dateTime"`
	}
	if q.folders != "" {
		partitions = "PARTITIONED BY (" + q.folders + ") "
	}
	list := func(all columns) string { return strings.ReplaceAll(all.list(`"%s" %s`), "TIMESTAMP", "TIMESTAMP(3)") }
	var script strings.Builder
	for _, t := range q.tables {
		file, err := t.file(b, small)
		if err != nil {
			return "", err
		}
		format := "'json'"
		if strings.HasSuffix(file, ".csv") {
			format = "'csv', 'csv.ignore-parse-errors' = 'true'" // its only way past a header
		}
		fmt.Fprintf(&script, "CREATE TABLE %s (%s%s) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = %s);\n",
			t.name, list(t.columns), watermark, b.path(file), format)
	}
	fmt.Fprintf(&script, "CREATE TABLE answer (%s) %sWITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'json');\nINSERT INTO answer %s;\n",
		list(q.result), partitions, b.path(output), cmp.Or(q.flink, q.sql))
	return name, errors.Join(os.RemoveAll(b.path(output)), b.write(name, strings.ReplaceAll(script.String(), `"`, "`")))
}
