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
	var toRun []string
	for _, q := range queries {
		if b.flink == "" || q.byClock {
			continue
		}
		for _, pass := range flinkPasses {
			output := q.name + "." + pass.name
			script, text, err := b.flinkScript(q, output, pass.small)
			if err != nil {
				return nil, err
			}
			scripts[q.name] = append(scripts[q.name], script)
			if was, _ := os.ReadFile(b.path(script)); b.reuse && string(was) == text && b.has(script+".cpu") {
				continue
			}
			toRun = append(toRun, script)
			if err := errors.Join(os.RemoveAll(b.path(output)), os.RemoveAll(b.path(script+".cpu")), b.write(script, text)); err != nil {
				return nil, err
			}
		}
	}
	if err := b.runFlinkScripts(toRun); err != nil {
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

func (b *bench) runFlinkScripts(scripts []string) error {
	if len(scripts) == 0 {
		return nil
	}
	fmt.Fprintln(b.progress, "running Flink")
	if err := b.write("FlinkJob.java", flinkSource); err != nil {
		return err
	}
	_, err := b.measure(contender{program: java, args: append([]string{
		"-XX:+UseSerialGC", "-Xmx3g", "--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED",
		"-cp", filepath.Join(b.flink, "lib", "*"), "FlinkJob.java",
	}, scripts...)})
	return err
}

func (b *bench) flinkCPU(script string) (time.Duration, error) {
	text, err := os.ReadFile(b.path(script + ".cpu"))
	if err != nil {
		return 0, err
	}
	nanoseconds, err := strconv.ParseInt(string(text), 10, 64)
	return time.Duration(nanoseconds), err
}

// flinkScript returns a script whose result goes to the folder output.
func (b *bench) flinkScript(q sqlQuery, output string, small bool) (name, text string, err error) {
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
			return "", "", err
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
	return name, strings.ReplaceAll(script.String(), `"`, "`"), nil
}
