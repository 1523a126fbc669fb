//go:build !race

// These tests start no goroutines, and compiling Wasm under the race detector takes minutes.

package project

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

// Each language has a stateful probe in testdata. It emits "batch" and "end"
// from its hooks, and the first letter of a record says what to do with the rest:
//
//	e  emit it                              l  log it at each level
//	r  emit it, then reject with it         b  emit the facts of the batch
//	k  keep it, and emit all that is kept   m  mark the batch, and count 3 late
//	p  keep it, then panic with it          z  emit that many zeros
//	f  fail the end of the batch with it    q  emit it as a JSON string
//	j  read it as JSON, and describe five fields
//	o  emit the metadata of that name       d  emit a salt, and a draw from each generator
//	s  emit the next 3 bytes of /side       w  emit the whole file at that path, or "none"
func TestConformance(t *testing.T) {
	for _, language := range Languages {
		t.Run(language.Name, func(t *testing.T) {
			probe := load(t, filepath.Join("testdata/probe", language.Name), language)
			for name, check := range map[string]func(*testing.T, *sandbox.Module){
				"records": checkRecords, "hooks": checkHooks, "config": checkConfig, "errors": checkErrors,
				"panic": checkPanic, "snapshot": checkSnapshot, "logs": checkLogs, "header": checkHeader,
				"sizes": checkSizes, "fields": checkFields, "quoting": checkQuoting, "memory": checkFlatMemory,
				"metadata": checkMetadata, "chance": checkChance, "files": checkFiles,
			} {
				t.Run(name, func(t *testing.T) { check(t, probe) })
			}
		})
	}
}

func TestExamples(t *testing.T) {
	input := []string{`{"s":"a\"","v":31}`, `{"s":"b","v":30}`, `{"v":"40"}`, `{"v":99`, `{"v":3.5e1,"s":"\u0061\""}`}
	for _, language := range Languages {
		for _, example := range []struct {
			name, config string
			stateful     bool
			want         []string
			rejected     int
		}{
			{"threshold", `{"field":"v","above":30}`, false, []string{input[0], input[4]}, 1},
			{"count", `{"by":"s"}`, true, []string{`{"key":"a\"","count":2}`, `{"key":"b","count":1}`}, 2},
		} {
			t.Run(language.Name+"/"+example.name, func(t *testing.T) {
				module := load(t, filepath.Join("../../../examples/operators", language.Name, example.name), language)
				o := start(t, module, sandbox.Options{Config: []byte(example.config)})
				result := feed(t, o, abi.Header{Flags: abi.EndOfInput}, input...)
				wantRecords(t, result, example.want...)
				if len(result.Rejected) != example.rejected || module.Stateful() != example.stateful {
					t.Errorf("stateful %t, rejected %v", module.Stateful(), result.Rejected)
				}
				if needs := o.Needs(false); needs.Inputs || needs.Metadata != nil {
					t.Errorf("its batches would carry %+v, which it never reads", needs)
				}
				if _, err := module.Start(t.Context(), sandbox.Options{}); err == nil || !strings.Contains(err.Error(), "the config needs") {
					t.Errorf("with no config: %v", err)
				}
			})
		}
	}
}

func load(t *testing.T, dir string, language *Language) *sandbox.Module {
	t.Helper()
	module, err := sandbox.Load(t.Context(), build(t, dir, language))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(module.Close)
	return module
}

func start(t *testing.T, module *sandbox.Module, options sandbox.Options) *sandbox.Operator {
	t.Helper()
	o, err := module.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(o.Close)
	return o
}

func batch(header abi.Header, records ...string) sandbox.Input {
	in := sandbox.Input{Header: header}
	for i, record := range records {
		in.Records = in.Records.Append(uint32(i), []byte(record))
	}
	return in
}

func feed(t *testing.T, o *sandbox.Operator, header abi.Header, records ...string) sandbox.Result {
	t.Helper()
	result, err := o.Process(t.Context(), batch(header, records...), nil)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func texts(result sandbox.Result) (records []string) {
	for _, record := range result.Records.All() {
		records = append(records, string(record))
	}
	return records
}

func wantRecords(t *testing.T, result sandbox.Result, want ...string) {
	t.Helper()
	if got := texts(result); !slices.Equal(got, want) {
		t.Errorf("emitted %.80q, want %.80q; rejected %.200v", got, want, result.Rejected)
	}
}

func checkRecords(t *testing.T, probe *sandbox.Module) {
	result := feed(t, start(t, probe, sandbox.Options{}), abi.Header{}, "ea", "-", "e", "e\x00\xff\n")
	want := abi.Records{}.Append(0, []byte("a")).Append(2, nil).Append(3, []byte("\x00\xff\n")).Append(abi.NoOrigin, []byte("batch"))
	if !slices.Equal(result.Records, want) {
		t.Errorf("emitted %q, want %q", result.Records, want)
	}
}

func checkHooks(t *testing.T, probe *sandbox.Module) {
	o := start(t, probe, sandbox.Options{})
	wantRecords(t, feed(t, o, abi.Header{}), "batch")
	// This batch takes several calls, and several flushes in each.
	var input, want []string
	for i := range 30000 {
		want = append(want, fmt.Sprintf("%020d", i))
		input = append(input, "e"+want[i])
	}
	wantRecords(t, feed(t, o, abi.Header{Flags: abi.EndOfInput}, input...), append(want, "batch", "end")...)
}

func checkConfig(t *testing.T, probe *sandbox.Module) {
	wantRecords(t, feed(t, start(t, probe, sandbox.Options{Config: []byte(`{"é":1}`)}), abi.Header{}, "k"), `{"é":1}`, "batch")
	_, err := probe.Start(t.Context(), sandbox.Options{Config: []byte(`{"refuse":"no \u00e9"}`)})
	if refusal, ok := errors.AsType[*sandbox.ConfigError](err); !ok || refusal.Reason != "no é" {
		t.Errorf("got %v, want the probe's refusal", err)
	}
}

func checkErrors(t *testing.T, probe *sandbox.Module) {
	o := start(t, probe, sandbox.Options{})
	result := feed(t, o, abi.Header{}, "ea", "r100% bad", "eb")
	wantRecords(t, result, "a", "b", "batch")
	if r := result.Rejected; len(r) != 1 || r[0].Origin != 1 || r[0].Reason != "100% bad" || r[0].Fault {
		t.Errorf("rejected %+v", r)
	}
	if _, err := o.Process(t.Context(), batch(abi.Header{}, "fhook broke"), nil); err == nil || !strings.Contains(err.Error(), "hook broke") {
		t.Errorf("got %v, want the hook's error", err)
	}
}

func checkPanic(t *testing.T, probe *sandbox.Module) {
	o := start(t, probe, sandbox.Options{})
	feed(t, o, abi.Header{}, "ka")
	result := feed(t, o, abi.Header{}, "kb", "pmy own wörds", "kc")
	wantRecords(t, result, "{}ab", "{}abc", "batch")
	r := result.Rejected
	if len(r) != 1 || r[0].Origin != 1 || !r[0].Fault || !strings.Contains(r[0].Reason, "my own wörds") {
		t.Fatalf("rejected %+v", r)
	}
	if mangled := regexp.MustCompile(`(?m)^_(ZN|R)`); !strings.Contains(r[0].Stack, "process") || mangled.MatchString(r[0].Stack) {
		t.Errorf("the stack does not name functions as their source does:\n%s", r[0].Stack)
	}
}

func checkSnapshot(t *testing.T, probe *sandbox.Module) {
	o := start(t, probe, sandbox.Options{})
	large := strings.Repeat("x", 2<<20) // so that memory has grown
	feed(t, o, abi.Header{}, "k"+large)
	snapshot, err := o.Snapshot(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	feed(t, o, abi.Header{}, "klost")
	restored := start(t, probe, sandbox.Options{Snapshot: snapshot})
	wantRecords(t, feed(t, restored, abi.Header{Flags: abi.EndOfInput}, "ky"), "{}"+large+"y", "batch", "end")
}

func checkFiles(t *testing.T, probe *sandbox.Module) {
	const side = "onetwosixten"
	options := sandbox.Options{Files: sandbox.Files{"side": io.NewSectionReader(strings.NewReader(side), 0, int64(len(side)))}}
	o := start(t, probe, options)
	wantRecords(t, feed(t, o, abi.Header{}, "s", "w/side", "w/other"), "one", side, "none", "batch")
	wantRecords(t, feed(t, o, abi.Header{}, "s", "pand replay"), "two", "batch")
	var err error
	options.Snapshot, err = o.Snapshot(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	wantRecords(t, feed(t, start(t, probe, options), abi.Header{}, "s", "pand restore", "s"), "six", "ten", "batch")
	wantRecords(t, feed(t, start(t, probe, sandbox.Options{}), abi.Header{}, "w/side"), "none", "batch")
}

func checkLogs(t *testing.T, probe *sandbox.Module) {
	var want []sandbox.Log
	for _, level := range []slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError} {
		want = append(want, sandbox.Log{Level: level, Text: "5% é"})
	}
	if got := feed(t, start(t, probe, sandbox.Options{}), abi.Header{}, "l5% é").Logs; !slices.Equal(got, want) {
		t.Errorf("logged %v, want %v", got, want)
	}
}

func checkHeader(t *testing.T, probe *sandbox.Module) {
	o := start(t, probe, sandbox.Options{})
	header := abi.Header{Flags: abi.Sampled | abi.WholeWindows, Clock: 1<<60 + 1, Seed: 1<<63 + 1, Weight: 2.5, Sample: 7}
	result := feed(t, o, header, "b")
	wantRecords(t, result, "1152921504606846977 9223372036854775809 2.5 7 true true", "batch")
	if h := result.Header; h.Flags != abi.EndOfBatch|abi.Sampled || h.Weight != 2.5 || h.Late != 0 {
		t.Errorf("an unmarked batch left as %+v", h)
	}
	header.Flags = abi.Sampled
	if h := feed(t, o, header, "m", "m").Header; h.Flags != abi.EndOfBatch|abi.WholeWindows || h.Weight != 1 || h.Late != 6 {
		t.Errorf("a marked batch left as %+v", h)
	}
	if h := feed(t, o, header).Header; h.Flags&abi.WholeWindows != 0 {
		t.Errorf("the mark outlived its batch: %+v", h)
	}
}

func checkMetadata(t *testing.T, probe *sandbox.Module) {
	o := start(t, probe, sandbox.Options{})
	needs := o.Needs(false)
	if needs.Inputs || !slices.Equal(needs.Metadata, []string{"key"}) {
		t.Errorf("it needs %+v", needs)
	}
	long := strings.Repeat("é", 300)
	w := provenance.NewWriter(needs, []string{""})
	in := batch(abi.Header{Flags: abi.Finite}, "okey", "okey", "otopic")
	w.Records(0, &provenance.Reading{Metadata: []provenance.Metadata{{Key: []byte{}}, {Origin: 1, Key: []byte(long)}}}, 0, in.Records)
	in.Table = w.Table(1)
	result, err := o.Process(t.Context(), in, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantRecords(t, result, "true  true false", "true "+long+" true false", "false  true false", "batch")
	wantRecords(t, feed(t, o, abi.Header{Flags: abi.EndOfInput | abi.Stopped}, "okey"), "false  false true", "batch", "end")
}

func checkChance(t *testing.T, probe *sandbox.Module) {
	draw := func(o *sandbox.Operator, seed uint64, records ...string) []string {
		drawn := texts(feed(t, o, abi.Header{Seed: seed}, records...))
		return strings.Fields(drawn[len(drawn)-2])
	}
	instance := func(secret string) *sandbox.Operator { return start(t, probe, sandbox.Options{Secret: []byte(secret)}) }
	want, used := draw(instance("one"), 1, "d", "d"), instance("one")
	first, next, foreign := draw(used, 1, "d"), draw(used, 2, "d", "d"), draw(instance("two"), 1, "d", "d")
	// The fault divides the batch into calls.
	if again := draw(used, 1, "d", "p", "d"); !slices.Equal(again, want) {
		t.Errorf("the same batch drew %q, and then %q", want, again)
	}
	for i := range want {
		if salt := i == 0; (first[i] == want[i]) != salt || (next[i] == want[i]) != salt || foreign[i] == want[i] {
			t.Errorf("drew %q; just before %q; in another batch %q; with another secret %q", want, first, next, foreign)
		}
	}
}

func checkSizes(t *testing.T, probe *sandbox.Module) {
	largest := strings.Repeat("\x00", abi.MaxRecord)
	result := feed(t, start(t, probe, sandbox.Options{}), abi.Header{},
		fmt.Sprint("z", abi.MaxRecord+1), fmt.Sprint("z", abi.MaxRecord), "e"+largest[1:])
	wantRecords(t, result, largest, largest[1:], "batch")
	if r := result.Rejected; len(r) != 1 || r[0].Fault || !strings.Contains(r[0].Reason, "larger than 16 MiB") {
		t.Errorf("rejected %.200v", r)
	}
}

func checkFlatMemory(t *testing.T, probe *sandbox.Module) {
	o := start(t, probe, sandbox.Options{})
	kilobyte := strings.Repeat("x", 1000)
	input := slices.Repeat([]string{"e" + kilobyte, "r" + kilobyte, `j{"a":"\n` + kilobyte + `"}`}, 20)
	for range 400 { // 24 MB
		feed(t, o, abi.Header{}, input...)
	}
	if o.Memory() > 12<<20 {
		t.Errorf("memory grew to %d bytes", o.Memory())
	}
}
