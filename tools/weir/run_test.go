//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

// folder makes a folder of files from names and contents in turn.
func folder(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		weirtest.Check(t, os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600))
	}
	return dir
}

func readReport(t *testing.T, dir string) (report status.Report) {
	t.Helper()
	weirtest.Check(t, json.Unmarshal([]byte(weirtest.Contents(filepath.Join(dir, "report.json"))), &report))
	return report
}

// numbered returns records from one number up to another, a second apart in eights.
func numbered(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, `{"k":"s%d","v":%d,"t":%d}`+"\n", i%7, i, 1_700_000_000+i/8)
	}
	return text.String()
}

func TestTheDemoAccountsForEveryReading(t *testing.T) {
	t.Parallel()
	result := weirtest.Run(t, t.TempDir(), "demo", "--beat", "300ms")
	for _, want := range []string{
		`spin +\S+ .s of CPU a record`, `Re-routed \S+ \S+ after the burst`, `[1-9]\d* slots of its keys moved`,
		`Mean CO, from \d+% of the last second's readings: [\w ]+ \d+ ± \d+`,
		`alerts: +[\d,]+ readings sent = [\d,]+ processed \+ 0 shed`, `ranking: +[\d,]+ readings sent = [\d,]+ processed \+ [1-9][\d,]* shed`,
	} {
		if result.Status != 0 || !regexp.MustCompile(want).MatchString(result.Stdout) {
			t.Fatalf("want status 0 and %s, got %+v", want, result)
		}
	}
	if over := regexp.MustCompile(`(10[1-9]|1[1-9]\d|[2-9]\d\d)%`).FindString(result.Stdout); over != "" {
		t.Errorf("a share is %s:\n%s", over, result.Stdout)
	}
}

// stationFiles writes a CSV file for each of twelve stations, with quoted headers and gaps. The mean of CO at station n is 100n + 0.5.
func stationFiles(t *testing.T, hours int) (dir string) {
	dir = t.TempDir()
	for n := range 12 {
		var text strings.Builder
		text.WriteString(`"No","PM2.5","CO","wd","station"` + "\r\n")
		for hour := range hours {
			co := []string{fmt.Sprint(100*n - 20), "NA", fmt.Sprint(100*n + 21)}[hour%3]
			fmt.Fprintf(&text, "%d,%d.5,%s,\"NW\",\"s%d\"\r\n", hour, hour%90, co, n)
		}
		weirtest.Check(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("s%d.csv", n)), []byte(text.String()), 0o600))
	}
	return dir
}

func TestTheDirtiestStationsOfAFolder(t *testing.T) {
	t.Parallel()
	data := stationFiles(t, 2880)
	dir := folder(t, "app.yaml", fmt.Sprintf(`
source: {file: %q}
stages:
  - {service: aggregate, config: {by: station, values: {co: avg(CO)}}}
  - {service: top, config: {k: 10, by: co}}
sink: {file: "-"}`, filepath.Join(data, "*.csv")))
	result := weirtest.Run(t, dir, "run", "app.yaml", "--hosts", "3", "--report", "report.json")
	var got []string
	for line := range strings.Lines(result.Stdout) {
		var row struct {
			Station string
			CO      float64
		}
		weirtest.Check(t, json.Unmarshal([]byte(line), &row))
		got = append(got, fmt.Sprintf("%s %.1f", row.Station, row.CO))
	}
	const want = "s11 1100.5, s10 1000.5, s9 900.5, s8 800.5, s7 700.5, s6 600.5, s5 500.5, s4 400.5, s3 300.5, s2 200.5"
	if app := readReport(t, dir).Apps[0]; strings.Join(got, ", ") != want || app.Read != 34560 || app.Stages[0].Service != "aggregate.partial" {
		t.Errorf("got %v and %+v", got, app)
	}
}

func TestCostlyWorkSpreadsAndTheOutputIsTheSame(t *testing.T) {
	t.Parallel()
	dir := folder(t, "in.jsonl", numbered(0, 4000),
		"app.yaml", "source: {file: in.jsonl}\nstages: [{service: spin, config: {rounds: 2000, keep: 0.5}}]\nsink: {file: '-'}")
	one := weirtest.Run(t, dir, "run", "app.yaml")
	four := weirtest.Run(t, dir, "run", "--hosts", "4", "app.yaml", "--cpu", "0.1", "--report", "report.json")
	report := readReport(t, dir)
	if stage := report.Apps[0].Stages[0]; len(report.Hosts) != 4 || len(stage.Hosts) != 4 || stage.CPU <= 0 || math.Abs(stage.Selectivity-0.5) > 0.05 {
		t.Errorf("the report has %+v", stage)
	}
	if one.Status != 0 || one.Stdout == "" || four.Stdout != one.Stdout {
		t.Errorf("one host wrote %d bytes and four wrote %d\n%s", len(one.Stdout), len(four.Stdout), one.Stderr)
	}
}

func TestCtrlCDrainsAndFlushes(t *testing.T) {
	t.Parallel()
	dir := folder(t, "app.yaml", `
source: {file: "-"}
stages:
  - split:
    - sink: {file: copy.jsonl}
    - stages: [{service: aggregate, config: {values: {n: count()}}}]
      sink: {file: "-"}`)
	run := weirtest.Start(t, dir, "run", "app.yaml", "--hosts", "2", "--report", "report.json")
	_, err := io.WriteString(run.Stdin, numbered(0, 500))
	weirtest.Check(t, err)
	weirtest.Eventually(t, "the copy", func() bool { return weirtest.Contents(filepath.Join(dir, "copy.jsonl")) == numbered(0, 500) })
	run.Signal(os.Interrupt)
	if code := run.Wait(); code != 0 || run.Stdout() != `{"n":500}`+"\n" || !readReport(t, dir).Apps[0].Stopped {
		t.Errorf("status %d, and the output %q", code, run.Stdout())
	}
}

func TestABadRecordIsSetAsideInAFileThatStderrNames(t *testing.T) {
	t.Parallel()
	dir := folder(t, "in.jsonl", "{\"v\":1}\n{\"v\":12x}\x1b[2J\n{\"v\":3}\n", "app.yaml", "source: {file: in.jsonl}\nsink: {file: '-'}")
	result := weirtest.Run(t, dir, "run", "app.yaml")
	named := regexp.MustCompile(`set aside go to (\S+)`).FindStringSubmatch(result.Stderr)
	if result.Status != 3 || result.Stdout != "{\"v\":1}\n{\"v\":3}\n" || named == nil || !strings.Contains(result.Stderr, "in.jsonl:2") {
		t.Fatalf("%+v", result)
	}
	var rejected status.Rejection
	weirtest.Check(t, json.Unmarshal([]byte(weirtest.Contents(named[1])), &rejected))
	if rejected.Record != "{\"v\":12x}\x1b[2J" || rejected.Position != 2 || rejected.Reason == "" || strings.Contains(result.Stderr, "\x1b") {
		t.Errorf("%+v\n%q", rejected, result.Stderr)
	}
}

func TestOneApplicationFailsAndTheOtherFinishes(t *testing.T) {
	t.Parallel()
	dir := folder(t, "in.jsonl", numbered(0, 10),
		"good.yaml", "source: {file: in.jsonl}\nsink: {file: '-'}", "bad.yaml", "source: {file: missing.jsonl}\nsink: {file: '-'}")
	result := weirtest.Run(t, dir, "run", "bad.yaml", "good.yaml", "--report", "report.json")
	apps := readReport(t, dir).Apps
	if result.Status != 1 || result.Stdout != numbered(0, 10) || apps[0].State != status.Failed || apps[1].State != status.Done {
		t.Errorf("%+v\n%+v", result, apps)
	}
	if n := strings.Count(result.Stderr, "missing.jsonl"); n != 1 {
		t.Errorf("the cause is given %d times:\n%s", n, result.Stderr)
	}
}

func TestARunDestroysNoFileThatItNeeds(t *testing.T) {
	t.Parallel()
	const copyTo = "source: {file: in.jsonl}\nsink: {file: %s}\n"
	dir := folder(t, "in.jsonl", "{}\n", "out.jsonl", "{\"old\":1}\n",
		"a.yaml", fmt.Sprintf(copyTo, "out.jsonl"), "b.yaml", fmt.Sprintf(copyTo, "link.jsonl"), "self.yaml", fmt.Sprintf(copyTo, "self.yaml"),
		"rejects.yaml", fmt.Sprintf(copyTo, "'-'")+"rejected: out.jsonl", "glob.yaml", "source: {file: '*.jsonl'}\nsink: {file: '-'}",
		"stdin.yaml", "source: {file: '-'}\nsink: {file: out.jsonl}")
	weirtest.Check(t, os.Symlink("out.jsonl", filepath.Join(dir, "link.jsonl")))
	for call, want := range map[string]string{
		"a.yaml b.yaml":             "which b.yaml writes",
		"a.yaml rejects.yaml":       "which rejects.yaml writes",
		"glob.yaml a.yaml":          "which glob.yaml reads",
		"a.yaml --report in.jsonl":  "--report would write over in.jsonl",
		"a.yaml --report out.jsonl": "--report would write over out.jsonl",
		"a.yaml --report a.yaml":    "--report would write over a.yaml",
		"self.yaml":                 "its own file",
		"stdin.yaml < out.jsonl":    "stdin comes from a file",
		"glob.yaml >> out.jsonl":    "stdout goes to a file",
	} {
		shell := exec.CommandContext(t.Context(), "sh", "-c", `"$0" run `+call, weirtest.Binary(t))
		shell.Dir = dir
		said, err := shell.CombinedOutput()
		kept := weirtest.Contents(filepath.Join(dir, "in.jsonl")) + weirtest.Contents(filepath.Join(dir, "out.jsonl"))
		if err == nil || !strings.Contains(string(said), want) || kept != "{}\n{\"old\":1}\n" {
			t.Errorf("weir run %s: want %q, got %v and %q, and the files hold %q", call, want, err, said, kept)
		}
	}
}

func TestWrongCallsAndWrongFiles(t *testing.T) {
	t.Setenv("WEIR_TOKEN", "")
	t.Setenv("WEIR_HOST", "")
	dir := folder(t, "app.yaml", "source: {file: '-'}\nsink: {file: '-'}", "typo.yaml", "source: {file: '-'}\nsnik: {file: '-'}",
		"config.yaml", "source: {file: '-'}\nstages:\n- {service: top, config: {k: 0, by: v}}\nsink: {file: '-'}")
	for _, c := range []struct {
		call   string
		status int
		want   string
	}{
		{"run", 2, "application file"},
		{"run app.yaml --hosts 0", 2, "--hosts"},
		{"run app.yaml --cpu -1", 2, "--cpu"},
		{"run app.yaml --cpu NaN", 2, "--cpu"},
		{"run app.yaml --shedding luck", 2, "--shedding"},
		{"run app.yaml --report no/such/folder", 1, "no/such/folder"},
		{"run app.yaml app.yaml", 1, "both named"},
		{"run none.yaml", 1, "none.yaml"},
		{"run typo.yaml", 1, `typo.yaml:2: unknown key "snik"; did you mean "sink"?`},
		{"check config.yaml", 1, "config.yaml:3: top"},
		{"status", 2, "--host"},
		{"status --host 127.0.0.1:1", 2, "WEIR_TOKEN"},
		{"status --host lab", 2, "--host is an address with a port"},
		{"host --name a --listen 7400 --data d", 2, "--listen is an address with a port"},
		{"host --name a --listen 127.0.0.1:0 --join lab --data d", 2, "--join is an address with a port"},
		{"logs --host 127.0.0.1:1", 2, "missing APP"},
		{"host --name a --listen 127.0.0.1:0 --data d --net fast", 2, "--net"},
	} {
		if got := weirtest.Run(t, dir, strings.Fields(c.call)...); got.Status != c.status || !strings.Contains(got.Stderr, c.want) || got.Stdout != "" {
			t.Errorf("weir %s: want status %d and %q, got %+v", c.call, c.status, c.want, got)
		}
	}
}
