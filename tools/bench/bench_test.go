package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/tools/internal/weirtest"
)

// Bento is left out, since it takes minutes to compile.
func TestWeirAgreesWithPlainGo(t *testing.T) {
	runSmall(t, "pass", "filter", "window", "q1", "q2", "q5", "q7")
}

// Flink is left out, since it takes longer to start than all of this does to run.
func TestWeirAgreesWithDuckDB(t *testing.T) {
	weirtest.Need(t, duckDB)
	runSmall(t, "sql-filter", "sql-csv", "sql-select", "sql-window", "sql-keys", "sql-chain")
}

// One process runs all the examples, since starting it costs more than any of them.
func TestNexmarkAgreesWithDuckDB(t *testing.T) {
	weirtest.Need(t, duckDB)
	b := &bench{options: smallOptions(t, "nexmark"), ctx: t.Context(), progress: io.Discard, made: map[string]bool{}}
	weirtest.Check(t, b.prepare())
	weirtest.Check(t, b.build(generator))
	all, queries := contender{program: weir, args: []string{"run"}}, nexmarkQueries()
	var outputs []string
	for _, q := range queries {
		c, err := b.example(strings.TrimPrefix(q.name, "nexmark-"), false)
		weirtest.Check(t, err)
		all.args = append(all.args, c.args[1])
		outputs = append(outputs, c.output)
	}
	_, err := b.measure(all)
	weirtest.Check(t, err)
	for i, q := range queries {
		duck, err := b.duckJob(q)
		weirtest.Check(t, err)
		_, err = b.measure(duck)
		weirtest.Check(t, err)
		if err := b.sameRows(q, []string{outputs[i], duck.output}); err != nil {
			t.Errorf("%s: %v", q.name, err)
		}
	}
}

func smallOptions(t *testing.T, workloads ...string) options {
	t.Helper()
	t.Parallel()
	o, err := parse([]string{
		"-dir", t.TempDir(), "-reuse", "-records", "30000", "-events", "17000", "-repeats", "1", "-bento-repeats", "0", "-flink", "",
		"-workloads", strings.Join(workloads, ","),
	})
	weirtest.Check(t, err)
	weirtest.Check(t, os.Symlink(weirtest.Binary(t), (&bench{options: o}).program(weir)))
	return o
}

func runSmall(t *testing.T, workloads ...string) {
	t.Helper()
	var out strings.Builder
	weirtest.Check(t, run(t.Context(), smallOptions(t, workloads...), &out, io.Discard))
	for _, name := range workloads {
		if !strings.Contains(out.String(), "\n| "+name+" |") {
			t.Errorf("%s has no row in\n%s", name, &out)
		}
	}
}

func TestDifferentOutputsAreNoticed(t *testing.T) {
	const a, b = `{"n":1,"mean":0.3}` + "\n", `{"n":9007199254740992}` + "\n"
	for text, want := range map[string]struct{ inOrder, inAnyOrder bool }{
		a + b:     {true, true},
		b + a:     {false, true},
		a:         {},
		a + b + b: {},
		strings.Replace(a, "0.3", "0.30000000000000004", 1) + b: {true, false},
		strings.Replace(a, "0.3", "0.3001", 1) + b:              {},
		a + strings.Replace(b, "2}", "3}", 1):                   {},
	} {
		dir := t.TempDir()
		got, right := filepath.Join(dir, "got"), filepath.Join(dir, "right")
		weirtest.Check(t, os.WriteFile(got, []byte(text), 0o600))
		weirtest.Check(t, os.WriteFile(right, []byte(a+b), 0o600))
		inOrder, inAnyOrder := sameInOrder(got, right), sameInAnyOrder(got, right)
		if (inOrder == nil) != want.inOrder || (inAnyOrder == nil) != want.inAnyOrder {
			t.Errorf("%q: in order %v, in any order %v", text, inOrder, inAnyOrder)
		}
	}
}
