// These tests start no goroutines, and compiling seven modules under the race detector takes minutes.

//go:build !race

package builtin_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/keying"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

var today = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// service is the stages of a built-in, running in the sandbox.
type service []*keying.Whole

func load(tb testing.TB, stage string) *sandbox.Module {
	tb.Helper()
	wasm, err := builtin.Module(tb.Context(), stage)
	if err != nil {
		tb.Fatal(err)
	}
	module, err := sandbox.Load(tb.Context(), wasm)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(module.Close)
	return module
}

func start(tb testing.TB, name, config string) service {
	tb.Helper()
	stages, _ := builtin.Stages(name)
	table := append([]byte("weir table 1 json\n"), pack(`{"k":"b","w":7}`)...)
	options := sandbox.Options{Config: []byte(config)}
	if name == builtin.Lookup {
		options.Files = sandbox.Files{builtin.LookupTable: io.NewSectionReader(bytes.NewReader(table), 0, int64(len(table)))}
	}
	var s service
	for _, stage := range stages {
		s = append(s, startStage(tb, stage, options))
	}
	return s
}

func startStage(tb testing.TB, name string, options sandbox.Options) *keying.Whole {
	tb.Helper()
	module, step := load(tb, name), deployment.Step{Builtin: true}
	operator, err := module.Start(tb.Context(), builtin.Options(name, options))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(operator.Close)
	if err := stage.Learn(&step, module, operator); err != nil {
		tb.Fatal(err)
	}
	whole := &keying.Whole{Operator: operator}
	if step.Keyed != nil {
		whole.Stamper = keying.NewStamper(step.Keyed, false)
	}
	return whole
}

// process returns the last stage's result, with the CPU, logs and rejects of all.
func (s service) process(tb testing.TB, header abi.Header, records abi.Records) sandbox.Result {
	tb.Helper()
	header.Clock, header.Weight = today, max(header.Weight, 1)
	all := sandbox.Result{Header: header, Records: records}
	for _, operator := range s {
		result, err := operator.Process(tb.Context(), sandbox.Input{Header: all.Header, Records: all.Records}, nil)
		if err != nil {
			tb.Fatal(err)
		}
		all.Header, all.Records, all.CPU = result.Header, result.Records, all.CPU+result.CPU
		all.Logs, all.Rejected = append(all.Logs, result.Logs...), append(all.Rejected, result.Rejected...)
	}
	return all
}

func pack(lines ...string) abi.Records {
	var records abi.Records
	for i, line := range lines {
		records = records.Append(uint32(i), []byte(line))
	}
	return records
}

func unpack(records abi.Records) []string {
	var lines []string
	for _, record := range records.All() {
		lines = append(lines, string(record))
	}
	return lines
}

func TestEachBuiltinInTheSandbox(t *testing.T) {
	const a, b, broken = `{"k":"a","v":1,"t":"2024-07-01 02:00:00"}`, `{"k":"b","v":2.5,"t":"2024-07-01 02:30:00"}`, `{"v":007}`
	cases := map[string]struct {
		config   string
		want     []string
		rejected int
	}{
		"filter":     {`{"where":"v > 1"}`, []string{b}, 1},
		"select":     {`{"fields":{"twice":"v * 2"}}`, []string{`{"twice":2}`, `{"twice":5}`}, 1},
		"regex":      {`{"pattern":"\"k\":\"(?P<k>.)"}`, []string{`{"k":"a"}`, `{"k":"b"}`}, 1},
		"explode":    {`{"field":"v"}`, nil, 3},
		"lookup":     {`{"by":"k","unmatched":"drop"}`, []string{strings.Replace(b, "}", `,"w":7}`, 1)}, 1},
		"top":        {`{"k":1,"by":"v"}`, []string{b}, 1},
		"running":    {`{"values":{"s":"sum(v)"}}`, []string{strings.Replace(a, "}", `,"s":1}`, 1), strings.Replace(b, "}", `,"s":3.5}`, 1)}, 1},
		"dedupe":     {`{"by":"hour(t)"}`, []string{a}, 1},
		"join":       {`{"left":{"where":"v == 1","key":"hour(t)"},"right":{"where":"v > 1","key":"hour(t)"}}`, []string{`{"left":` + a + `,"right":` + b + `}`}, 1},
		"spin":       {`{"rounds":10}`, []string{a, broken, b}, 0},
		"keyed_spin": {`{"by":"k","rounds":1}`, []string{a, b}, 1},
		"aggregate": {
			`{"values":{"s":"sum(v)"},"window":"1h","time":"t","time_zone":"Europe/Rome"}`,
			[]string{`{"s":3.5,"window_start":"2024-07-01T00:00:00Z","window_end":"2024-07-01T01:00:00Z"}`}, 1,
		},
	}
	for _, name := range builtin.Names() {
		t.Run(name, func(t *testing.T) {
			c := cases[name]
			result := start(t, name, c.config).process(t, abi.Header{Flags: abi.EndOfInput}, pack(a, broken, b))
			if got := unpack(result.Records); !slices.Equal(got, c.want) || len(result.Rejected) != c.rejected {
				t.Errorf("got %q and rejected %+v, want %q and %d rejected", got, result.Rejected, c.want, c.rejected)
			}
			stages, _ := builtin.Stages(name)
			for i, stage := range stages {
				module := load(t, stage)
				if want := i > 0; module.Keyed() != want {
					t.Errorf("%s: keyed is %v", stage, !want)
				}
				_, err := module.Start(t.Context(), builtin.Options(stage, sandbox.Options{Config: []byte(`{"nonsense":1}`)}))
				if err == nil || !strings.Contains(err.Error(), `unknown key "nonsense"`) {
					t.Errorf("%s with an unknown key: %v", stage, err)
				}
			}
		})
	}
}

// The reader looks past the end of a record in Wasm alone, so this is where to
// check that what it sees there changes nothing.
func TestFilterIgnoresWhatFollowsARecord(t *testing.T) {
	const whole = `{"name":"a fairly long string","v":12345.678}`
	var lines, want []string
	for range 100 { // enough to end records all over several pages
		for end := range len(whole) {
			lines, want = append(lines, whole, whole[:end]), append(want, whole)
		}
	}
	result := start(t, "filter", `{"where":"v == 12345.678"}`).process(t, abi.Header{}, pack(lines...))
	if !slices.Equal(unpack(result.Records), want) || len(result.Rejected) != len(want) {
		t.Errorf("passed %d and rejected %d, want %d of each", len(unpack(result.Records)), len(result.Rejected), len(want))
	}
}

func TestUnknownNames(t *testing.T) {
	if _, ok := builtin.Stages("aggregate.merge"); ok {
		t.Error("a stage is not a service")
	}
	for _, stage := range []string{"aggregate", "internal", ""} {
		if _, err := builtin.Module(t.Context(), stage); err == nil {
			t.Errorf("Module(%q) succeeded", stage)
		}
	}
}

func TestTheSteadyPathDoesNotAllocate(t *testing.T) {
	for name, config := range map[string]string{
		"filter":    `{"where":"cpu > 50 and host != 'x' and ts >= '2020-01-01' and host like 'h%'"}`,
		"select":    `{"add":{"ratio":"cpu / mem","n":"upper(split_part(host, '-', 1))","long":"id * id * id * id"},"drop":"mem"}`,
		"aggregate": `{"by":"host","values":{"cpu":"avg(cpu)","most":"max(mem)"},"window":"1s","time":"ts"}`,
		"top":       `{"k":3,"by":"id"}`,
		"regex":     `{"pattern":"(?P<host>host-\\d+).*:(?P<mem>\\d+)"}`,
	} {
		t.Run(name, func(t *testing.T) {
			stages, sent := start(t, name, config), int64(0)
			memoryAfter := func(batches int) (total int64) {
				for range batches {
					records, count := readings(sent, 100, true)
					stages.process(t, abi.Header{}, records)
					sent += int64(count)
				}
				for _, operator := range stages {
					total += operator.Memory()
				}
				return total
			}
			// A Go guest grows by 4 MiB before it collects anything.
			if warm, later := memoryAfter(10), memoryAfter(150); later != warm {
				t.Errorf("memory grew from %d to %d bytes", warm, later)
			}
		})
	}
}

func TestTooManyGroupsFailRatherThanLoseRecords(t *testing.T) {
	const config = `{"by":"k","values":{"n":"count()"}}`
	partial := start(t, "aggregate", config)[:1]
	merge := startStage(t, "aggregate.merge", sandbox.Options{Config: []byte(config), Memory: 12 << 20})
	var err error
	for key := 0; err == nil && key < 1_000_000; {
		var records abi.Records
		for ; len(records) < 32<<10; key++ {
			records = records.Append(0, fmt.Appendf(nil, `{"k":%d}`, key))
		}
		cells := partial.process(t, abi.Header{}, records)
		var result sandbox.Result
		if result, err = merge.Process(t.Context(), sandbox.Input{Header: cells.Header, Records: cells.Records}, nil); len(result.Rejected) > 0 {
			t.Fatalf("cells were set aside: %s", result.Rejected[0].Reason)
		}
	}
	if err == nil || !strings.Contains(err.Error(), "memory limit of 12 MiB") || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v", err)
	}
}
