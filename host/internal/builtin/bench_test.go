//go:build !race

package builtin_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/sdk/abi"
)

// readings returns 64 KiB of lines of about 75 bytes, a millisecond apart.
func readings(first int64, keys int, rfc3339 bool) (records abi.Records, count int) {
	random := rand.New(rand.NewPCG(1, uint64(first)))
	for n := first; len(records) < 64<<10; n, count = n+1, count+1 {
		var when any = 1_700_000_000_000 + n
		if rfc3339 {
			when = time.UnixMilli(when.(int64)).UTC().Format(`"2006-01-02T15:04:05.000Z"`)
		}
		records = records.Append(0, fmt.Appendf(nil, `{"id":%d,"ts":%v,"host":"host-%d","cpu":%.1f,"mem":%d}`,
			1_000_000+n, when, random.IntN(keys), 100*random.Float64(), random.IntN(65536)))
	}
	return records, count
}

// BenchmarkBuiltins reports the median CPU per record in the sandbox, over all of a service's stages.
func BenchmarkBuiltins(b *testing.B) {
	const mean = `{"by":"host","values":{"cpu":"avg(cpu)"},"window":"10s","time":"ts"}`
	for _, c := range []struct {
		name, service, config string
		keys                  int
		rfc3339               bool
	}{
		{name: "filter", service: "filter", config: `{"where":"cpu > 90"}`},
		{name: "filter-two", service: "filter", config: `{"where":"host != 'host-7' and cpu > 90"}`},
		{name: "select", service: "select", config: `{"fields":{"host":"host","kb":"mem * 1024"}}`},
		{name: "select-decimals", service: "select", config: `{"fields":{"ts":"ts","host":"host","share":"cpu / 100","f":"cpu * 1.8 + 32"}}`},
		{name: "select-ratio", service: "select", config: `{"fields":{"ratio":"cpu / mem"}}`},
		{name: "select-add", service: "select", config: `{"add":{"kb":"mem * 1024"}}`},
		{name: "select-drop", service: "select", config: `{"drop":["id"]}`},
		{name: "select-text", service: "select", config: `{"fields":{"n":"upper(split_part(host, '-', 1))"}}`},
		{name: "filter-time", service: "filter", config: `{"where":"ts >= '2024-01-01'"}`, rfc3339: true},
		{name: "regex", service: "regex", config: `{"pattern":"\"host\":\"(?P<host>[^\"]+)\""}`},
		{name: "mean-100", service: "aggregate", config: mean},
		{name: "mean-1000", service: "aggregate", config: mean, keys: 1000},
		{name: "mean-rfc3339", service: "aggregate", config: mean, rfc3339: true},
		{name: "top", service: "top", config: `{"k":10,"by":"cpu"}`},
		{name: "running", service: "running", config: `{"by":"host","values":{"cpu":"avg(cpu)"}}`},
		{name: "running-rows", service: "running", config: `{"by":"host","values":{"cpu":"avg(cpu)"},"rows":10}`},
		{name: "dedupe", service: "dedupe", config: `{"by":"id","time":"ts","within":"10s"}`},
		{name: "sessions", service: "aggregate", config: `{"by":"host","values":{"cpu":"avg(cpu)"},"gap":"300ms","time":"ts"}`},
		{name: "join", service: "join", config: `{"left":{"where":"cpu < 50","key":"mem"},"right":{"where":"cpu >= 50","key":"mem"},"time":"ts","within":"10s"}`},
		{name: "spin-0", service: "spin", config: `{"rounds":0}`},
		{name: "spin-10", service: "spin", config: `{"rounds":10}`},
		{name: "spin-100", service: "spin", config: `{"rounds":100}`},
	} {
		b.Run(c.name, func(b *testing.B) {
			stages := start(b, c.service, c.config)
			var costs []float64
			for sent := int64(0); b.Loop(); {
				var cpu time.Duration
				total := 0
				for range 12 { // a window's worth
					records, count := readings(sent, max(c.keys, 100), c.rfc3339)
					cpu += stages.process(b, abi.Header{}, records).CPU
					sent, total = sent+int64(count), total+count
				}
				costs = append(costs, float64(cpu)/float64(total))
			}
			slices.Sort(costs)
			b.ReportMetric(costs[len(costs)/2], "cpu-ns/record")
			b.ReportMetric(0, "ns/op")
		})
	}
}
