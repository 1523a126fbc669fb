//go:build unix

package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

var runStamp = regexp.MustCompile(`\d{8}[T-]\d{6}\.?\d{3}`)

// contentsOf returns what each file in a folder holds, by its name less the time of the run.
func contentsOf(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	weirtest.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[runStamp.ReplaceAllString(path, "")] = strings.ReplaceAll(weirtest.Contents(filepath.Join(dir, path)), dir, "")
		}
		return err
	}))
	return found
}

func TestARunOnAClusterEqualsTheLocalRun(t *testing.T) {
	t.Parallel()
	s := newShared(t, 2)
	s.write("job.yaml", `{source: {file: lab/noah/none.log, follow: true}, sink: {file: /dev/null}}`)
	s.do("noah", "deploy job.yaml") // The runs' name is taken.
	for status, app := range map[int]string{
		0: `{source: [{file: a.jsonl}, {file: "b.*"}], order: t, stages: [{split: [{sink: {file: "-", format: csv}}, {sink: {folder: parts, by: k}}, {sink: {file: all.parquet}},
			{stages: [{service: aggregate, config: {by: k, values: {v: sum(v)}}}], sink: {file: sums.csv}}]}]}`,
		1: `{source: {file: missing.csv}, sink: {file: sums.csv}}`,
		3: `{source: {file: bad.jsonl}, stages: [{service: filter, config: {where: v > 2}}], sink: {file: sums.csv}}`,
	} {
		var results []string
		for _, flags := range [][]string{nil, {"--cluster", "--host", weirtest.UnusedAddress(t) + "," + s.Addrs["h2"], "--token-file", s.path("mia")}} {
			dir := t.TempDir()
			for name, text := range map[string]string{
				"job.yaml": app, "a.jsonl": numbered(0, 3000), "b.jsonl": numbered(2000, 4000), "bad.jsonl": numbered(0, 50) + "{oops\n", "sums.csv": "earlier\n",
			} {
				weirtest.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
			}
			got := weirtest.Run(t, dir, slices.Concat([]string{"run", "job.yaml"}, flags)...)
			if got.Status != status {
				t.Errorf("%s %v: status %d\n%s", app, flags, got.Status, got.Stderr)
			}
			results = append(results, fmt.Sprint(got.Stdout, contentsOf(t, dir)))
		}
		if results[0] != results[1] {
			t.Errorf("%s gives\n%.600s\nand on the cluster\n%.600s", app, results[0], results[1])
		}
	}
	weirtest.Eventually(t, "the cluster to be left with noah's application alone", func() bool {
		apps := s.Status("h1").Apps
		return len(apps) == 1 && apps[0].Owner == "noah"
	})
}

func TestARunOnAClusterOutlivesAWorkerButNotItsClient(t *testing.T) {
	t.Parallel()
	s := newShared(t, 3)
	s.write("piped.yaml", `{source: {file: "-"}, stages: [{split: [{sink: {file: "-"}},
		{stages: [{service: aggregate, config: {values: {n: count()}}, hosts: [h2, h3]}], sink: {file: n.jsonl}}]}]}`)
	start := func() (*weirtest.Process, status.App) {
		run := weirtest.Start(t, s.Dir, append([]string{"run", "piped.yaml", "--cluster"}, s.flags("mia")...)...)
		_, err := io.WriteString(run.Stdin, numbered(0, 100))
		weirtest.Check(t, err)
		return run, s.Await("h1", "piped", "the first records", func(a status.App) bool { return a.Written == 100 })
	}
	run, app := start()
	s.Hosts[home(app)].Kill()
	_, err := io.WriteString(run.Stdin, numbered(100, 200))
	weirtest.Check(t, err)
	weirtest.Check(t, run.Stdin.Close())
	if run.Wait() != 0 || run.Stdout() != numbered(0, 200) || s.Read("n.jsonl") != `{"n":200}`+"\n" {
		t.Errorf("after the loss of a home it counts %q, and prints %d lines", s.Read("n.jsonl"), strings.Count(run.Stdout(), "\n"))
	}

	run, _ = start()
	run.Kill()
	weirtest.Eventually(t, "the run to be removed", func() bool {
		folders, _ := os.ReadDir(s.path("h1/flows"))
		return len(folders) == 0 && len(s.Status("h1").Apps) == 0
	})
}
