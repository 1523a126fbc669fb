package sandbox

import (
	"fmt"
	"os"
	"runtime/debug"
	"testing"

	"github.com/weir/weir/sdk/abi"
)

const mebibyte = 1 << 20

// resident returns the process's resident memory in MiB.
func resident(tb testing.TB) float64 {
	tb.Helper()
	debug.FreeOSMemory()
	text, err := os.ReadFile("/proc/self/statm")
	must(tb, err)
	var total, pages int
	_, err = fmt.Sscan(string(text), &total, &pages)
	must(tb, err)
	return float64(pages*os.Getpagesize()) / mebibyte
}

func BenchmarkTenMillionAllocatingRecords(b *testing.B) {
	o, in := start(b, goGuest(b, statefulGo), Options{Config: []byte(`"allocate"`)}), readings(1000)
	var dst abi.Records
	run := func(batches int) {
		for range batches {
			result, err := o.Process(b.Context(), in, dst[:0])
			must(b, err)
			dst = result.Records
		}
	}
	run(1000)
	before := resident(b)
	reportCPU(b, 1e7, "record", func() { run(10_000) })
	growth := resident(b) - before
	b.ReportMetric(growth, "MiB-growth")
	if growth > 16 {
		b.Errorf("resident memory grew by %.1f MiB", growth)
	}
}

func BenchmarkResidentPerOperator(b *testing.B) {
	const operators = 200
	m, in := goGuest(b, statelessGo), readings(800)
	for b.Loop() {
		before := resident(b)
		running := make([]*Operator, operators)
		for i := range running {
			running[i] = start(b, m, Options{Config: []byte(`"filter"`)})
			process(b, running[i], in)
		}
		b.ReportMetric((resident(b)-before)/operators, "MiB/operator")
		for _, o := range running {
			o.Close()
		}
	}
}
