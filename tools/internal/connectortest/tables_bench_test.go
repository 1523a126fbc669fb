//go:build unix

package connectortest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/weir/weir/host/brokertest"
	"github.com/weir/weir/tools/internal/weirtest"
)

// sensorFiles writes the same readings as in.jsonl and in.csv, and an application that gives the first to a sink.
func sensorFiles(b *testing.B, records int, sink string) (dir string) {
	b.Helper()
	var jsonl, csv bytes.Buffer
	random, start := rand.New(rand.NewPCG(1, 1)), time.Date(2024, 7, 1, 0, 0, 0, 0, time.UTC)
	for i := range records {
		at := start.Add(time.Duration(i) * time.Millisecond).Format("2006-01-02T15:04:05.000Z")
		sensor, user, co, temp := random.IntN(100), random.IntN(1e6), random.IntN(2000), 40*random.Float64()
		fmt.Fprintf(&jsonl, `{"ts":%q,"sensor":"s%d","user":"u%d","co":%d,"temp":%.2f}`+"\n", at, sensor, user, co, temp)
		fmt.Fprintf(&csv, "%s,s%d,u%d,%d,%.2f\n", at, sensor, user, co, temp)
	}
	dir = b.TempDir()
	for name, content := range map[string][]byte{"in.jsonl": jsonl.Bytes(), "in.csv": csv.Bytes(), "app.yaml": []byte("source: {file: in.jsonl}\nsink: " + sink)} {
		weirtest.Check(b, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return dir
}

// spent is what processes took.
type spent struct{ cpu, wall float64 }

func (s *spent) run(b *testing.B, dir, program string, args ...string) {
	b.Helper()
	command, began := exec.Command(program, args...), time.Now()
	command.Dir = dir
	if out, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v: %s", program, err, out)
	}
	s.wall += time.Since(began).Seconds()
	s.cpu += (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
}

func BenchmarkParquetBesideDuckDB(b *testing.B) {
	weirtest.Need(b, "duckdb")
	program, dir := weirtest.Binary(b), sensorFiles(b, 3_000_000, "{file: weir.parquet}")
	var weir, duckdb spent
	for b.Loop() {
		weir.run(b, dir, program, "run", "app.yaml")
		duckdb.run(b, dir, "duckdb", "-c", "COPY (FROM 'in.jsonl') TO 'duckdb.parquet'")
	}
	size := func(name string) float64 { return float64(len(weirtest.Contents(filepath.Join(dir, name)))) }
	b.ReportMetric(weir.cpu/duckdb.cpu, "cpu/duckdb's")
	b.ReportMetric(size("weir.parquet")/size("duckdb.parquet"), "size/duckdb's")
}

func BenchmarkPostgresBesideCopy(b *testing.B) {
	weirtest.Need(b, "psql")
	db := brokertest.NewPostgres(b)
	program, dir := weirtest.Binary(b), sensorFiles(b, 1_000_000, "{postgres: {url: {env: DATABASE}, table: readings}}")
	b.Setenv("DATABASE", db.URL())
	var weir, psql spent
	for b.Loop() {
		weir.run(b, dir, program, "run", "app.yaml")
		db.Query("TRUNCATE readings; CHECKPOINT")
		psql.run(b, dir, "psql", "-c", `\copy readings FROM in.csv CSV`, db.URL())
		db.Query("TRUNCATE readings; CHECKPOINT")
	}
	b.ReportMetric(psql.wall/weir.wall, "rate/copy's")
}
