package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/sdk/abi"
)

// testDir holds the built guest, and the cache unless WEIR_CACHE names one.
var testDir string

func TestMain(m *testing.M) {
	var err error
	if testDir, err = os.MkdirTemp("", "sandbox-test-"); err != nil {
		panic(err)
	}
	if os.Getenv("WEIR_CACHE") == "" {
		_ = os.Setenv("WEIR_CACHE", testDir)
	}
	code := m.Run()
	_ = os.RemoveAll(testDir)
	os.Exit(code)
}

var goWasm = sync.OnceValues(func() ([]byte, error) {
	file := filepath.Join(testDir, "guest.wasm")
	build := exec.Command("go", "build", "-buildmode=c-shared", "-buildvcs=false", "-tags=weirrand", "-ldflags=-checklinkname=0", "-o", file, "./testdata/guest")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "GOFLAGS=")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, output)
	}
	return os.ReadFile(file)
})

const statelessGo, statefulGo = false, true

// goGuest loads the Go guest as either kind. Compiling is slow, so both share
// one program, which stays loaded.
func goGuest(tb testing.TB, stateful bool) *Module {
	tb.Helper()
	wasm, err := goWasm()
	must(tb, err)
	m, err := Load(context.Background(), wasm)
	must(tb, err)
	if stateful {
		return m
	}
	stateless := *m.program
	stateless.facts.Stateful = false
	return &Module{hash: m.hash, refs: 1, program: &stateless}
}

func load(tb testing.TB, wasm []byte) *Module {
	tb.Helper()
	m, err := Load(tb.Context(), wasm)
	must(tb, err)
	tb.Cleanup(m.Close)
	return m
}

func start(tb testing.TB, m *Module, options Options) *Operator {
	tb.Helper()
	o, err := m.Start(tb.Context(), options)
	must(tb, err)
	tb.Cleanup(o.Close)
	return o
}

// batch numbers its records' origins from 0.
func batch(records ...string) Input {
	in := Input{Header: abi.Header{Clock: 1e18, Seed: 42, Weight: 1}}
	for i, record := range records {
		in.Records = in.Records.Append(uint32(i), []byte(record))
	}
	return in
}

func process(tb testing.TB, o *Operator, in Input) Result {
	tb.Helper()
	result, err := o.Process(tb.Context(), in, nil)
	must(tb, err)
	if n, valid := result.Records.Count(); n != result.Count || !valid {
		tb.Fatalf("Count is %d, but there are %d records (valid: %v)", result.Count, n, valid)
	}
	return result
}

func texts(result Result) (records []string) {
	for _, record := range result.Records.All() {
		records = append(records, string(record))
	}
	return records
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantTexts(tb testing.TB, result Result, want ...string) {
	tb.Helper()
	if got := texts(result); !slices.Equal(got, want) {
		tb.Fatalf("outputs are %.200q, want %.200q; rejected: %.600q", got, want, fmt.Sprint(result.Rejected))
	}
}

func wantError(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			tb.Fatalf("error is %v, want one with %q", err, part)
		}
	}
}

// wantFault checks that exactly the record with origin was set aside, for reason.
func wantFault(tb testing.TB, result Result, origin uint32, reason string) Rejected {
	tb.Helper()
	if len(result.Rejected) != 1 {
		tb.Fatalf("rejected %+v, want only record %d", result.Rejected, origin)
	}
	r := result.Rejected[0]
	if r.Origin != origin || !r.Fault || !strings.Contains(r.Reason, reason) {
		tb.Fatalf("rejected record %d (fault: %v) for %q, want record %d for %q", r.Origin, r.Fault, r.Reason, origin, reason)
	}
	return r
}
