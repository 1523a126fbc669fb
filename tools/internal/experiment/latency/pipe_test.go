package latency

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/experiment/live"
	"github.com/weir/weir/tools/internal/weirtest"
)

// BenchmarkPipe feeds the real binary three times its capacity through stdin, and times stdout.
func BenchmarkPipe(b *testing.B) {
	spin, err := live.Calibrate(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	for _, c := range []pipeCase{{1, 0}, {3, 0}, {1, 0.25}, {4, 0.25}} {
		b.Run(fmt.Sprintf("hosts=%d,cpu=%v", c.hosts, c.cpu), func(b *testing.B) {
			for b.Loop() {
				c.measure(b, spin)
			}
		})
	}
}

// pipeCase has a cpu of 0 to lend the whole machine.
type pipeCase struct {
	hosts int
	cpu   float64
}

func (c pipeCase) measure(b *testing.B, spin live.Spin) {
	b.Helper()
	const cost, target, settle, hold = 100 * time.Microsecond, 300 * time.Millisecond, 3 * time.Second, 4 * time.Second
	dir, feed, probe := b.TempDir(), &live.Feed{Every: time.Millisecond}, &live.Probe{}
	app := fmt.Sprintf("name: a\nsource: {file: \"-\"}\nstages: [%s]\nsink: {file: \"-\"}\nshed: {latency: %v}", spin.Stage(cost), target)
	if err := os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(app), 0o600); err != nil {
		b.Fatal(err)
	}
	args, lent := []string{"run", "a.yaml", "--report", "report.json", "--hosts", fmt.Sprint(c.hosts)}, float64(runtime.NumCPU())
	if c.cpu > 0 {
		args, lent = append(args, "--cpu", fmt.Sprint(c.cpu)), c.cpu*float64(c.hosts)
	}
	command := exec.CommandContext(b.Context(), weirtest.Binary(b), args...)
	command.Dir, command.Stdin, command.Stdout = dir, feed, probe
	feed.SetRate(3 * lent / cost.Seconds())
	began := time.Now()
	time.AfterFunc(settle+hold, feed.End)
	if err := command.Run(); err != nil {
		b.Fatal(err)
	}
	var report status.Report
	text, err := os.ReadFile(filepath.Join(dir, "report.json"))
	if err == nil {
		err = json.Unmarshal(text, &report)
	}
	if err != nil {
		b.Fatal(err)
	}
	got, all := report.Apps[0], live.Between(began, time.Now(), probe)
	if got.Read != feed.Sent() || got.Read != got.Shed+got.Rejected+got.Written || got.Written != all.Count {
		b.Errorf("%d went in and %d came out, but the report is %+v", feed.Sent(), all.Count, got)
	}
	steady := live.Between(began.Add(settle), began.Add(settle+hold), probe)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(all.Mean/target.Seconds(), "overall/target")
	b.ReportMetric(steady.Mean/target.Seconds(), "mean/target")
	b.ReportMetric(steady.P99/target.Seconds(), "p99/target")
	b.ReportMetric(100*steady.Rate*got.Stages[0].CPU/lent, "useful%")
}
