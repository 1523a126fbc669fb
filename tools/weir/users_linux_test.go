package main

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

// BenchmarkCommandsInOverload gives each command's slowest answer, while ten times as much arrives as the hosts can take.
func BenchmarkCommandsInOverload(b *testing.B) {
	const app = `{source: {file: in.jsonl, repeat: forever, pace: %d}, %s stages: [{service: spin, config: {rounds: %d}},
		{service: aggregate, config: {by: k, values: {n: count()}}}], sink: {file: /dev/null}}`
	const rounds = 20000
	for name, shed := range map[string]string{"lossless": "", "shedding": "shed: {latency: 500ms},"} {
		b.Run(name, func(b *testing.B) {
			c := weirtest.NewCluster(b, 3, "--cpu", "0.5")
			c.Append("in.jsonl", numbered(0, 10000))
			deploy := func(rate, rounds int) {
				weirtest.Check(b, os.WriteFile(c.Dir+"/job.yaml", fmt.Appendf(nil, app, rate, shed, rounds), 0o600))
				c.Run("h1", "deploy", "job.yaml")
			}
			deploy(2000, rounds)
			cost := c.Await("h1", "job", "a measured cost", func(a status.App) bool { return len(a.Stages) > 0 && a.Stages[0].In > 1000 }).Stages[0].CPU
			rate := int(10 * 1.5 / cost)
			deploy(rate, rounds)
			slowest := map[string]time.Duration{}
			overloaded := func(command string, give func()) {
				time.Sleep(1500 * time.Millisecond) // for the queues to fill
				start := time.Now()
				give()
				slowest[command] = max(slowest[command], time.Since(start))
			}
			for i := 1; b.Loop(); i++ {
				overloaded("pause", func() { c.Run("h1", "pause", "job") })
				c.Run("h1", "resume", "job")
				overloaded("deploy", func() { deploy(rate, rounds+i) })
				overloaded("drain", func() { c.Run("h1", "drain", "h2") })
				c.Run("h1", "drain", "h2", "--undo")
			}
			for command, took := range slowest {
				b.ReportMetric(took.Seconds(), command+"-s")
			}
		})
	}
}

// BenchmarkRunOnACluster filters 1 GB here and on two hosts, and gives the peak memory of each process.
func BenchmarkRunOnACluster(b *testing.B) {
	c := weirtest.NewCluster(b, 2)
	c.Append("mia", c.Run("h1", "user", "add", "mia", "--role", "deploy"))
	c.Append("job.yaml", `{source: {file: in.jsonl}, stages: [{service: filter, config: {where: v != 3}}], sink: {file: out.jsonl}}`)
	input, err := os.Create(c.Dir + "/in.jsonl")
	weirtest.Check(b, err)
	lines, padding := bufio.NewWriter(input), strings.Repeat("x", 200)
	for i, size := 0, 0; size < 1e9; i++ {
		n, _ := fmt.Fprintf(lines, `{"i":%d,"v":%d,"text":"%s"}`+"\n", i, i%5, padding) // Flush has the error.
		size += n
	}
	weirtest.Check(b, lines.Flush())
	weirtest.Check(b, input.Close())
	run := func(name string, flags ...string) (sum string) {
		start := time.Now()
		p := weirtest.Start(b, c.Dir, append([]string{"run", "job.yaml"}, flags...)...)
		var peak int64
		for ; !p.Exited(); time.Sleep(100 * time.Millisecond) {
			peak = max(peak, p.Peak())
		}
		b.ReportMetric(time.Since(start).Seconds(), name+"-s")
		b.ReportMetric(float64(peak)/1e6, name+"-MB")
		output, err := os.Open(c.Dir + "/out.jsonl")
		weirtest.Check(b, err)
		defer output.Close()
		defer os.Remove(output.Name())
		hash := sha256.New()
		_, err = io.Copy(hash, output)
		weirtest.Check(b, err)
		return fmt.Sprintf("status %d, %x", p.Wait(), hash.Sum(nil))
	}
	for b.Loop() {
		if here, there := run("local"), run("cluster", "--cluster", "--host", c.Addrs["h1"], "--token-file", "mia"); here != there {
			b.Fatalf("%s here, and %s on the cluster", here, there)
		}
	}
	b.ReportMetric(float64(c.Hosts["h1"].Peak())/1e6, "host-MB")
}
