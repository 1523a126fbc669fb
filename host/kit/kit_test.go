//go:build !race

// These tests start no goroutines, and compiling Wasm under the race detector takes minutes.

package kit_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/host/kit"
)

var brief = kit.ProfileOptions{Duration: 30 * time.Millisecond}

var buildFlawed = sync.OnceValues(func() (kit.Module, error) {
	return kit.Build(context.Background(), "testdata/flawed", os.Stderr)
})

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func flawed(t *testing.T, flaw string) kit.Service {
	t.Helper()
	module, err := buildFlawed()
	if err != nil {
		t.Fatal(err)
	}
	return kit.Service{Name: write(t, flaw+".wasm", string(module.Wasm)), Config: fmt.Appendf(nil, `{"flaw":%q}`, flaw), Memory: 32 << 20}
}

// numbers has the records {"n":1} to {"n":count}.
func numbers(t *testing.T, count int) kit.Input {
	t.Helper()
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, "{\"n\":%d}\n", n+1)
	}
	return kit.Input{File: write(t, "numbers.jsonl", text.String())}
}

func run(t *testing.T, service kit.Service, input kit.Input, batch int) (output, notes string, counts kit.Counts) {
	t.Helper()
	var out, said strings.Builder
	counts, err := kit.Test(t.Context(), service, input, kit.TestOptions{Output: &out, Notes: &said, Batch: batch})
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), said.String(), counts
}

func TestTestNamesEachRejectedRecord(t *testing.T) {
	input := kit.Input{File: write(t, "in.jsonl", "{\"n\":1}\n{\"n\":2}\n{oops}\n{\"n\":3}\n{\"n\":4}\n")}
	output, notes, counts := run(t, flawed(t, "picky"), input, 2)
	if output != "{\"n\":1}\n{\"n\":4}\n" || counts != (kit.Counts{Read: 5, Emitted: 2, Rejected: 3}) {
		t.Errorf("output %q, counts %+v", output, counts)
	}
	for _, want := range []string{
		"in.jsonl line 2: not two", "source: rejected", "in.jsonl line 3", "in.jsonl line 4: panic: three is a crowd",
		`record: {"n":3}`, "flawed/main.go:", `picky: warn: \x1b[2Jfour`,
	} {
		if !strings.Contains(notes, want) {
			t.Errorf("no %q in:\n%s", want, notes)
		}
	}
}

func TestAggregateOfCSVDoesNotDependOnBatches(t *testing.T) {
	service := kit.Service{Name: "aggregate", Config: []byte(`{"by":"k","values":{"total":"sum(v)"}}`)}
	for _, batch := range []int{0, 1} {
		output, _, _ := run(t, service, kit.Input{File: "-", Format: "csv", Stdin: strings.NewReader("k,v\nb,1\na,2\nb,3\n")}, batch)
		if want := "{\"k\":\"a\",\"total\":2}\n{\"k\":\"b\",\"total\":4}\n"; output != want {
			t.Errorf("batches of %d: %q", batch, output)
		}
	}
}

func TestTheFormatIsGuessedAsInAnApplication(t *testing.T) {
	const text = "Readings\nk,v\na,1\nb,2\n"
	for want, service := range map[string]kit.Service{
		"{\"k\":\"b\",\"v\":2}\n": {Name: "filter", Config: []byte(`{"where":"v > 1"}`)},
		text:                      flawed(t, "garbage"),
	} {
		if output, _, _ := run(t, service, kit.Input{File: "-", Stdin: strings.NewReader(text)}, 0); output != want {
			t.Errorf("%s emitted %q, want %q", service.Name, output, want)
		}
	}
}

func TestClockAndSeedAreGiven(t *testing.T) {
	service, input := flawed(t, "clock"), numbers(t, 1)
	input.Clock = time.Date(1999, 6, 1, 0, 0, 0, 0, time.UTC)
	first, _, _ := run(t, service, input, 0)
	again, _, _ := run(t, service, input, 0)
	input.Seed++
	other, _, _ := run(t, service, input, 0)
	if !strings.HasPrefix(first, "1999 ") || again != first || other == first {
		t.Errorf("%q, then %q, then with another seed %q", first, again, other)
	}
}

func TestMistakesAreExplained(t *testing.T) {
	input := numbers(t, 1)
	for want, service := range map[string]kit.Service{
		`did you mean "filter"?`:    {Name: "fitler"},
		"filter refused its config": {Name: "filter", Config: []byte(`{"where":"n >"}`)},
		"absent.wasm":               {Name: "absent.wasm"},
		"holds no operator":         {Name: t.TempDir()},
		"numbers.jsonl: ":           {Name: input.File},
	} {
		if _, err := kit.Profile(t.Context(), []kit.Service{service}, input, brief); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", service.Name, err, want)
		}
	}
	if _, err := kit.Profile(t.Context(), []kit.Service{flawed(t, "garbage")}, numbers(t, 0), brief); err == nil {
		t.Error("an empty input was profiled")
	}
}

func TestOptionsMayBeZeroButNotNegative(t *testing.T) {
	service, input := flawed(t, "picky"), numbers(t, 4)
	if counts, err := kit.Test(t.Context(), service, input, kit.TestOptions{}); err != nil || counts != (kit.Counts{Read: 4, Emitted: 2, Rejected: 2}) {
		t.Errorf("with no writers: %+v, %v", counts, err)
	}
	if _, err := kit.Test(t.Context(), service, input, kit.TestOptions{Batch: -1}); err == nil {
		t.Error("a negative batch was accepted")
	}
	for _, options := range []kit.ProfileOptions{{Duration: -1}, {Records: -1}} {
		if _, err := kit.Profile(t.Context(), []kit.Service{service}, input, options); err == nil || !strings.Contains(err.Error(), "negative") {
			t.Errorf("%+v: got %v", options, err)
		}
	}
	if _, err := kit.Build(t.Context(), filepath.Dir(write(t, "main.go", "not Go")), nil); err == nil {
		t.Error("a broken source was built")
	}
}

func TestBuildRefusesAnOperatorRegisteredInMain(t *testing.T) {
	source := write(t, "main.go", `package main
import "github.com/weir/weir/sdk"
func main() { sdk.Register(nil) }`)
	if _, err := kit.Build(t.Context(), filepath.Dir(source), nil); err == nil || !strings.Contains(err.Error(), "init function") {
		t.Errorf("got %v", err)
	}
}

func TestProfileWarns(t *testing.T) {
	wants := map[string]string{
		"garbage": "", "leak": "memory keeps growing", "picky": "it rejected 2 of",
		"alternate": "declared stateless", "distinct": "declared stateless", "total": "declared stateless",
	}
	for _, size := range []int{5, 3000} {
		var services []kit.Service
		for flaw := range wants {
			services = append(services, flawed(t, flaw))
		}
		costs, err := kit.Profile(t.Context(), services, numbers(t, size), kit.ProfileOptions{Duration: 250 * time.Millisecond})
		if err != nil {
			t.Fatal(err)
		}
		for _, cost := range costs {
			want := wants[cost.Name]
			if len(cost.Warnings) != min(len(want), 1) || !strings.Contains(strings.Join(cost.Warnings, ""), want) {
				t.Errorf("%s on %d records: warnings %q, want %q", cost.Name, size, cost.Warnings, want)
			}
		}
	}
}

// The warm-up alone is long enough to use up the memory, on any machine.
func TestProfileStopsALeakShortOfItsLimit(t *testing.T) {
	costs, err := kit.Profile(t.Context(), []kit.Service{flawed(t, "leak")}, numbers(t, 5), kit.ProfileOptions{Duration: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	if warnings := costs[0].Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "memory keeps growing") {
		t.Errorf("warnings %q", warnings)
	}
}

func TestProfileOfStateThatOutlastsTheDuration(t *testing.T) {
	const keys, leastPerKey = 100_000, 100
	service := kit.Service{Name: "aggregate", Config: []byte(`{"by":"n","values":{"c":"count()"}}`)}
	costs, err := kit.Profile(t.Context(), []kit.Service{service}, numbers(t, keys), kit.ProfileOptions{Duration: 40 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	if merge := costs[1]; merge.Memory < keys*leastPerKey || len(merge.Warnings) > 0 {
		t.Errorf("the merge had %d bytes, and the warnings %q", merge.Memory, merge.Warnings)
	}
}

func TestProfileAppFollowsTheTree(t *testing.T) {
	input := numbers(t, 4000)
	sink := filepath.Join(t.TempDir(), "out.jsonl")
	app := write(t, "app.yaml", fmt.Sprintf(`
source: {file: %q, pace: 1, repeat: forever}
stages:
  - {service: filter, config: {where: n > 3000}}
  - split:
      - stages: [{service: filter, config: {where: n < 0}}, {service: filter, config: {where: n > 0}}]
        sink: {file: "-"}
      - stages: [{service: aggregate, config: {values: {n: count()}}}]
        sink: {file: %q}
`, input.File, sink))
	costs, err := kit.ProfileApp(t.Context(), app, kit.Input{}, brief)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range costs {
		got = append(got, fmt.Sprint(c.Name, " ", c.Stateful, " ", len(c.Warnings)))
		if c.Records > 0 && (c.CPULow > c.CPU || c.CPUHigh < c.CPU || c.CPU <= 0) || c.Memory <= 0 {
			t.Errorf("%+v", c)
		}
	}
	want := []string{"filter false 0", "filter-2 false 0", "filter-3 false 1", "aggregate.partial false 0", "aggregate.merge true 0"}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	outline, err := kit.OutlineApp(app)
	stages := slices.DeleteFunc(outline.Steps, func(s kit.OutlineStep) bool { return s.Service == "" })
	if err != nil || !slices.EqualFunc(stages, costs, func(s kit.OutlineStep, c kit.Cost) bool { return s.Row == c.Name }) {
		t.Errorf("the outline has %+v (%v)", stages, err)
	}
	// Only the end of the file passes the filter, so a part of it would give another selectivity.
	if c := costs[0]; c.Records != 4000 || c.Selectivity != 0.25 || c.Bytes != float64(len(`{"n":3001}`)) {
		t.Errorf("%+v", c)
	}
	if costs[1].Records != 1000 || costs[3].Records != 1000 {
		t.Errorf("the branches got %d and %d records", costs[1].Records, costs[3].Records)
	}
	if _, err := os.Stat(sink); err == nil {
		t.Error("a sink was written")
	}
	limited, err := kit.ProfileApp(t.Context(), app, kit.Input{}, kit.ProfileOptions{Duration: time.Millisecond, Records: 100})
	if err != nil || limited[0].Records != 100 {
		t.Errorf("with a limit of 100: %+v, %v", limited, err)
	}
}

// Spin hashes each record, so its cost follows their size.
func TestProfileFindsWhatAByteCosts(t *testing.T) {
	var lines strings.Builder
	for i := range 64 {
		fmt.Fprintln(&lines, strings.Repeat("x", 100+500*(i*7%64)))
	}
	spin := kit.Service{Name: "spin", Config: []byte(`{"rounds":0}`)}
	costs, err := kit.Profile(t.Context(), []kit.Service{spin}, kit.Input{File: write(t, "in.txt", lines.String()), Format: "lines"}, brief)
	if err != nil {
		t.Fatal(err)
	}
	if c := costs[0]; c.CPURead <= 0 || math.Abs((c.CPUBase+c.BytesIn*c.CPUPerByte)/c.CPU-1) > 1e-9 || c.BytesIn*c.CPUPerByte < c.CPUBase {
		t.Errorf("got %+v", c)
	}
}
