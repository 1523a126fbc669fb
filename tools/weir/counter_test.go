package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/weir/weir/tools/internal/weirtest"
)

// BenchmarkKeyedCounter runs a keyed counter and a stateful one in turn, and reports the whole process's CPU, less that of starting.
func BenchmarkKeyedCounter(b *testing.B) {
	const records = 2_000_000
	for _, keys := range []int{100, 100_000} {
		b.Run(fmt.Sprint(keys, "keys"), func(b *testing.B) {
			dir, random := b.TempDir(), rand.New(rand.NewPCG(1, 2))
			var input []byte
			for i := range records {
				input = fmt.Appendf(input, `{"time":%d,"sensor":"s-%d","celsius":%d.5,"unit":"C"}`+"\n", 1700000000+i, random.IntN(keys), random.IntN(40))
			}
			weirtest.Check(b, os.WriteFile(filepath.Join(dir, "all.jsonl"), input, 0o600))
			weirtest.Check(b, os.WriteFile(filepath.Join(dir, "one.jsonl"), []byte(`{"sensor":"s"}`), 0o600))
			cpu := map[string]time.Duration{}
			for b.Loop() {
				for _, kind := range []string{"keyed", "stateful"} {
					runCounter(b, dir, kind, "one.jsonl") // This compiles it.
					cpu[kind] -= runCounter(b, dir, kind, "one.jsonl")
					cpu[kind] += runCounter(b, dir, kind, "all.jsonl")
				}
			}
			if weirtest.Contents(filepath.Join(dir, "keyed.txt")) != weirtest.Contents(filepath.Join(dir, "stateful.txt")) {
				b.Fatal("the counters differ")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(cpu["keyed"])/float64(b.N*records), "keyed-ns/record")
			b.ReportMetric(float64(cpu["stateful"])/float64(b.N*records), "stateful-ns/record")
			b.ReportMetric(float64(cpu["keyed"])/float64(cpu["stateful"]), "ratio")
		})
	}
}

func runCounter(b *testing.B, dir, kind, input string) time.Duration {
	b.Helper()
	stage := fmt.Sprintf("module: %q", filepath.Join(weirtest.Root(b), "tools/weir/testdata/counter", kind))
	if kind == "keyed" {
		stage += ", key: sensor"
	}
	app := fmt.Sprintf("source: {file: %s}\nstages: [{%s}]\nsink: {file: %s.txt}\n", input, stage, kind)
	weirtest.Check(b, os.WriteFile(filepath.Join(dir, "app.yaml"), []byte(app), 0o600))
	run := exec.CommandContext(b.Context(), weirtest.Binary(b), "run", "app.yaml")
	run.Dir = dir
	if output, err := run.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	return run.ProcessState.UserTime() + run.ProcessState.SystemTime()
}
