package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/tools/internal/scenario"
	"github.com/weir/weir/tools/internal/weirtest"
)

func sampleFolder(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"in.csv":      "n,s\n1,a\n2,b\n3,c\n",
		"bad.jsonl":   "{\"n\":3}\n{oops}\n",
		"config.json": `{"where": "n > 1"}`,
		"crlf.jsonl":  "{\"n\":2,\"s\":\"b\"}\r\n{\"n\":3,\"s\":\"c\"}",
		"cheap.csv":   "name,cpu\nfilter,1e-15\n",
		"dear.csv":    "name,cpu\nfilter,1000\n",
		"large.json":  `{"where": "` + strings.Repeat(" ", 1<<20) + `n > 1"}`,
		"copy.yaml":   "source: {file: in.csv}\nsink: {file: never}\n",
		"live.yaml":   "source: {http: {listen: '127.0.0.1:1'}}\nstages: [{service: filter, config: {where: n > 1}}]\nsink: {file: '-'}\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestKitCommands(t *testing.T) {
	t.Parallel()
	const (
		test    = "test filter --config @config.json "
		profile = "profile filter --config @config.json -i in.csv --duration 5ms "
	)
	dir := sampleFolder(t)
	for _, step := range []struct {
		line           string
		status         int
		stdout, stderr string
	}{
		{test + "-i in.csv", 0, "{\"n\":2,\"s\":\"b\"}\n{\"n\":3,\"s\":\"c\"}\n", ""},
		{test + "-i in.csv --expect crlf.jsonl", 0, "", "ok: 2 records"},
		{`test lookup --config {"by":"n"} --file table=in.csv -i bad.jsonl`, 0, "{\"n\":3,\"s\":\"c\"}\n", "1 rejected"},
		{test + "-i in.csv --file in.csv", 2, "", "NAME=PATH"},
		{test + "-i in.csv --arg -x", 1, "", "for a WASI command"},
		{test + "-i in.csv --per line", 2, "", "record or batch"},
		{profile + "--pprof cpu.prof", 0, "filter", ""},
		{profile + "--pprof in.csv", 2, "", "would replace"},
		{test + "-i bad.jsonl --expect want", 1, "", "add --update"},
		{test + "-i bad.jsonl --expect want --update", 0, "", "2 read, 1 emitted, 1 rejected"},
		{test + "-i in.csv --expect ./in.csv --update", 2, "", "would replace"},
		{test + "-i in.csv --expect want", 1, "-{\"n\":3}\n+{\"n\":2,\"s\":\"b\"}\n", "differs from want"},
		{test + "-i bad.jsonl --strict", 1, `{"n":3}`, "bad.jsonl line 2"},
		{test + "-i absent.csv", 1, "", "absent.csv"},
		{test + "-i in.csv --format xml", 2, "", "jsonl, csv, lines"},
		{test + "-i in.csv --memory lots", 2, "", "--memory"},
		{test + "-i in.csv --memory 8GiB", 1, "", "memory must be from"},
		{"test filter -i in.csv --config @large.json", 1, "", "larger than the limit of 1MiB"},
		{test + "-i in.csv --origin", 0, "in.csv line 3\t{\"n\":2,", ""},
		{test + "-i crlf.jsonl --format rejected --strict", 1, "", "not a line of a file of rejected records"},
		{test + "-i in.csv --output out", 0, filepath.Join("out", "2"), ""},
		{test + "-i in.csv --output out --expect want", 2, "", "choose one"},
		{"test spin -i *.csv --format bytes -o .", 1, "", "could replace the input"},
		{"test live.yaml -i in.csv --expect crlf.jsonl", 0, "", "ok: 2 records"},
		{"test live.yaml", 1, "", "--input"},
		{"test copy.yaml", 0, `{"n":1,"s":"a"}`, ""},
		{"test copy.yaml --config {}", 2, "", "sets the config"},
		{"test copy.yaml --expect in.csv --update", 2, "", "would replace"},
		{"profile spin -i *.csv --format bytes --duration 5ms --json", 0, `"records": 3`, ""},
		{"new counter --stateful --lang c", 0, "", "weir test ./counter "},
		{"new tally --keyed --lang c", 0, "", "sample.jsonl --key sensor"},
		{"test spin -i in.csv --key s", 1, "", "keyed service of your own"},
		{test, 2, "", "--input is required"},
		{"test filter -i in.csv --config {where}", 2, "", "not JSON"},
		{profile + "--csv", 0, "name,cpu,selectivity,bytes,", ""},
		{profile + "--compare dear.csv", 0, "faster", ""},
		{profile + "--json --compare cheap.csv", 1, `"name": "filter"`, "regression"},
		{profile + "--compare cheap.csv", 1, "slower", "measuring again"},
		{profile + "--config {}", 2, "", "one for each service"},
		{profile + "--json --csv", 2, "", "choose one"},
		{"profile live.yaml", 1, "", "--input"},
		{"profile live.yaml -i in.csv --duration 5ms", 0, "0.6667", ""},
		{"new x --lang cobol", 2, "", "go, rust, c, assemblyscript"},
		{"build", 1, "", "holds no operator"},
		{"build -o in.csv", 1, "", "not a module"},
	} {
		got := weirtest.Run(t, dir, strings.Fields(step.line)...)
		if got.Status != step.status || !strings.Contains(got.Stdout, step.stdout) || !strings.Contains(got.Stderr, step.stderr) {
			t.Errorf("weir %s: got %+v", step.line, got)
		}
	}
}

func TestProfileIsUsableInAScenario(t *testing.T) {
	t.Parallel()
	got := weirtest.Run(t, sampleFolder(t), "profile", "filter", "filter", "-i", "in.csv", "--json", "--duration", "5ms",
		"--config", `{"where": "n > 0 or n < 0"}`, "--config", `{"where": "n > 9"}`)
	rest := `{"hosts": [{"name": "h", "cpu": 1}], "apps": [{"name": "a", "rate": 1, "stages": ["filter", "filter-2"]}],`
	if _, err := scenario.Read("scenario.json", strings.NewReader(strings.Replace(got.Stdout, "{", rest, 1))); err != nil {
		t.Errorf("%v\n%+v", err, got)
	}
}
