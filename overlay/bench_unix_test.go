//go:build unix

package overlay_test

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/overlay"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// plain starts a host on an ordinary socket, on which quic-go can batch its system calls.
func (c *cluster) plain(name string, join ...string) *host {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(c.t, err)
	return c.run(overlay.Config{Name: name, Conn: conn, Token: c.token, Join: join})
}

func (c *cluster) plainCluster(n int) []*host {
	hosts := []*host{c.plain("h1")}
	for i := 2; i <= n; i++ {
		hosts = append(hosts, c.plain(fmt.Sprint("h", i), hosts[0].Addr()))
	}
	return hosts
}

// loop runs a benchmark, and reports the CPU time of all hosts together.
func loop(b *testing.B, step func()) {
	b.Helper()
	before := cpuTime()
	for b.Loop() {
		step()
	}
	b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
}

func BenchmarkLifetime(b *testing.B) {
	for _, size := range []int{1, 4, 30} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			loop(b, func() {
				for _, h := range inMemory(b).plainCluster(size) {
					check(b, h.Close())
				}
			})
		})
	}
}

func BenchmarkPropose(b *testing.B) {
	c := inMemory(b)
	hosts := c.plainCluster(6)
	loop(b, func() { c.propose(hosts[5], "x") })
}

func BenchmarkCall(b *testing.B) {
	c := inMemory(b)
	c.prepare = serveEcho
	hosts := c.plainCluster(2)
	call := func() {
		_, err := overlay.Call[string, string](c.ctx, hosts[0].Node, "h2", "greet", "x")
		check(b, err)
	}
	b.Run("alone", func(b *testing.B) { loop(b, call) })
	b.Run("beside a blob", func(b *testing.B) {
		data := make([]byte, overlay.MaxBlob)
		var waits []time.Duration
		for b.Loop() {
			data[0]++
			stored := make(chan error, 1)
			go func() {
				_, err := overlay.PutBlob(c.ctx, hosts[0].Node, data)
				stored <- err
			}()
			for len(stored) == 0 {
				began := time.Now()
				call()
				waits = append(waits, time.Since(began))
			}
			check(b, <-stored)
		}
		slices.Sort(waits)
		b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "p99-ms/call")
	})
}

func BenchmarkStream(b *testing.B) {
	const size = 64 << 20
	for _, delay := range []time.Duration{0, 50 * time.Millisecond} {
		b.Run(fmt.Sprint("delay=", delay), func(b *testing.B) {
			c := inMemory(b)
			c.prepare = func(n *overlay.Node) {
				n.HandleStream("sink", func(s overlay.Stream) {
					for chunk := make([]byte, 64<<10); ; _, _ = s.Write([]byte{0}) {
						for range size / len(chunk) {
							if _, err := io.ReadFull(s, chunk); err != nil {
								return
							}
						}
					}
				})
			}
			form := c.plainCluster
			if delay > 0 {
				form = c.form
			}
			c.network.SetDelay(delay)
			s, err := form(2)[0].Open(c.ctx, "h2", overlay.Data, "sink")
			check(b, err)
			chunk := make([]byte, 64<<10)
			b.SetBytes(size)
			loop(b, func() {
				for range size / len(chunk) {
					_, err = s.Write(chunk)
					check(b, err)
				}
				_, err = s.Read(chunk[:1])
				check(b, err)
			})
		})
	}
}

// BenchmarkIdle lets 30 hosts do nothing for 5 s an iteration, once the connections of their joining have lapsed.
func BenchmarkIdle(b *testing.B) {
	hosts := inMemory(b).plainCluster(30)
	time.Sleep(36 * time.Second)
	before := cpuTime()
	for b.Loop() {
		time.Sleep(5 * time.Second)
	}
	b.ReportMetric(100*float64(cpuTime()-before)/float64(b.Elapsed())/float64(len(hosts)), "%core/host")
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc+memory.StackInuse)/float64(len(hosts))/(1<<20), "MiB/host")
}
