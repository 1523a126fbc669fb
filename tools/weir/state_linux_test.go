package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

var baseline = flag.String("baseline", "", "the weir `binary` to compare with (default: the first release, built from its commit)")

// compare runs a measurement on the baseline and on this checkout, and reports each figure of both, with their ratio.
func compare(b *testing.B, measure func(program string) map[string]float64) {
	b.Helper()
	if *baseline == "" {
		*baseline = weirtest.BinaryOf(b, weirtest.FirstRelease)
	}
	before, now := measure(*baseline), measure(weirtest.Binary(b))
	b.ReportMetric(0, "ns/op")
	for unit := range now {
		b.ReportMetric(now[unit], unit)
		b.ReportMetric(before[unit], unit+"-baseline")
		b.ReportMetric(now[unit]/before[unit], unit+"-ratio")
	}
}

// BenchmarkSmallApplications runs 100 counts of 10 records a second on one host, and measures half a minute after as long again.
// It needs an idle machine: a starved host cuts fewer batches and takes fewer checkpoints.
func BenchmarkSmallApplications(b *testing.B) {
	const applications, span = 100, 30 * time.Second
	compare(b, func(program string) map[string]float64 {
		c := weirtest.NewClusterOf(b, program, 1)
		defer c.Hosts["h1"].Kill()
		c.Append("in.jsonl", numbered(0, 10_000))
		for i := range applications {
			name := fmt.Sprintf("app%d.yaml", i)
			c.Append(name, fmt.Sprintf("{source: {file: in.jsonl, pace: 10}, "+
				"stages: [{service: aggregate, config: {window: 5s, values: {n: count()}}}], sink: {file: out%d.jsonl}}", i))
			c.Run("h1", "deploy", name)
		}
		time.Sleep(span)
		before := c.Hosts["h1"].Usage()
		time.Sleep(span)
		after := c.Hosts["h1"].Usage()
		for _, app := range c.Status("h1").Apps {
			if app.State != status.Running || app.Checkpointed < int64(10*span.Seconds()) {
				b.Fatalf("it did not keep up: %+v", app)
			}
		}
		return map[string]float64{
			"cores":        (after.CPU - before.CPU).Seconds() / span.Seconds(),
			"MB":           float64(after.Resident) / 1e6,
			"written-kB/s": float64(after.Written-before.Written) / 1e3 / span.Seconds(),
			"disk-kB/s":    float64(after.Dirtied-before.Dirtied) / 1e3 / span.Seconds(),
		}
	})
}

// BenchmarkManyGroups gives 250,000 groups to a count on another host, and then changes 100 of them a second for 40 s.
// Beside it another cluster takes only those changes, which shows what the hosts and hops cost with no large state.
func BenchmarkManyGroups(b *testing.B) {
	const groups, updates = 250_000, 4000
	records := func(n, stride int) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, "{\"k\":\"key-%08d\",\"v\":%d}\n", i*stride%groups, i%97)
		}
		return text.String()
	}
	start := func(program string, groups int) (finish func() (cpu, stages, sent float64)) {
		c := weirtest.NewClusterOf(b, program, 2)
		c.Append("in.jsonl", records(groups, 1))
		c.Append("live.jsonl", records(updates, groups/updates))
		c.Append("app.yaml", "{name: app, source: [{file: in.jsonl}, {file: live.jsonl, pace: 100}], sink: {file: out.jsonl}, "+
			"stages: [{service: aggregate, hosts: h2, config: {by: k, values: {n: count(), m: avg(v)}}}]}")
		c.Run("h1", "deploy", "app.yaml")
		used := func() float64 { return (c.Hosts["h1"].Usage().CPU + c.Hosts["h2"].Usage().CPU).Seconds() }
		before := used()
		return func() (cpu, stages, sent float64) {
			defer c.Hosts["h1"].Kill()
			defer c.Hosts["h2"].Kill()
			weirtest.Eventually(b, "the rows", func() bool { return strings.Count(c.Read("out.jsonl"), "\n") == groups })
			cpu = used() - before
			for _, stage := range c.Await("h1", "app", "the end", func(a status.App) bool { return a.State == status.Done }).Stages {
				stages += stage.CPU * float64(stage.In)
			}
			return cpu, stages, float64(c.Status("h1").Hosts[1].Sent)
		}
	}
	compare(b, func(program string) map[string]float64 {
		small, large := start(program, 1), start(program, groups)
		floor, floorStages, _ := small()
		cpu, stages, sent := large()
		return map[string]float64{"cpu-s": cpu, "stages-s": stages, "state-s": cpu - stages - (floor - floorStages), "sent-MB": sent / 1e6}
	})
}

// startHoard deploys stages, among them the module hoard.wasm, over the followed file in.jsonl and further sources.
func startHoard(b *testing.B, c *weirtest.Cluster, sources, stages string) {
	b.Helper()
	source := filepath.Join(weirtest.Root(b), "tools", "weir", "testdata", "hoard")
	if built := weirtest.Run(b, c.Dir, "build", source, "-o", "hoard.wasm"); built.Status != 0 {
		b.Fatal(built.Stderr)
	}
	c.Append("in.jsonl", "")
	c.Append("app.yaml", "{name: app, source: [{file: in.jsonl, follow: true}"+sources+"], "+stages+"}")
	c.Run("h1", "deploy", "app.yaml")
}

const grow, sum = `{"do":"grow"}` + "\n", `{"do":"sum"}` + "\n"

// BenchmarkMoveLargeState drains the home of 1.5 GiB of state. It reports the memory that any host needs besides the state.
func BenchmarkMoveLargeState(b *testing.B) {
	const mib = 1536
	c := weirtest.NewCluster(b, 3)
	startHoard(b, c, "", "stages: [{module: hoard.wasm, hosts: [h2, h3], memory: 2GiB, timeout: 1m}], sink: {file: out}")
	c.Append("in.jsonl", strings.Repeat(grow, mib)+sum)
	home := c.Await("h1", "app", "the state", func(a status.App) bool { return a.Written == 1 }).Stages[0].Home
	began := time.Now()
	c.Run("h1", "drain", home)
	c.Append("in.jsonl", sum)
	app := c.Await("h1", "app", "the second sum", func(a status.App) bool { return a.Written == 2 })
	if sums := strings.Fields(c.Read("out")); sums[0] != sums[1] || app.Stages[0].Home == home || app.Recoveries > 0 {
		b.Fatalf("the sums are %q: %+v", sums, app)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(time.Since(began).Seconds(), "move-s")
	b.ReportMetric(float64(c.Hosts["h1"].Usage().Peak>>20), "ingress-MiB")
	b.ReportMetric(float64(c.Hosts[home].Usage().Peak>>20-mib), "old-home-extra-MiB")
	b.ReportMetric(float64(c.Hosts[app.Stages[0].Home].Usage().Peak>>20-mib), "new-home-extra-MiB")
}

// BenchmarkSlowCheckpoint stores 200 MB of state over 10 MB/s, and reports the longest pause of another branch.
func BenchmarkSlowCheckpoint(b *testing.B) {
	const mib = 191
	c := weirtest.NewCluster(b, 2, "--net", "10MB")
	c.Append("live.jsonl", numbered(0, 100_000))
	startHoard(b, c, ", {file: live.jsonl, pace: 200}", "stages: [{split: ["+
		"{stages: [{module: hoard.wasm, hosts: h2, memory: 1GiB}], sink: {file: out}}, {sink: {file: live.out}}]}]")
	c.Await("h1", "app", "the first checkpoint", func(a status.App) bool { return a.Checkpointed > 0 })
	c.Append("in.jsonl", strings.Repeat(grow, mib))
	size := func(pattern string) int64 {
		paths, _ := filepath.Glob(filepath.Join(c.Dir, pattern))
		info, err := os.Stat(paths[0])
		weirtest.Check(b, err)
		return info.Size()
	}
	var longest time.Duration
	moved, last := time.Now(), size("live.out")
	weirtest.Eventually(b, "the state to be stored", func() bool {
		longest = max(longest, time.Since(moved))
		if now := size("live.out"); now != last {
			moved = time.Now()
			last = now
		}
		return size("h1/flows/*/checkpoint") > mib<<20
	})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(longest.Milliseconds()), "pause-ms")
	b.ReportMetric(float64(c.Status("h1").Hosts[1].Sent)/(mib<<20), "sent/state")
}
