package rewrite_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/weir/weir/host/internal/sandbox/rewrite"
)

// specCommand is a step of a script in the WebAssembly test suite.
type specCommand struct {
	Type, Filename string
	Line           int
	Action         struct {
		Type, Module, Field string
		Args                []specValue
	}
}

type specValue struct {
	Type  string
	Value json.RawMessage
}

// words encodes v as wazero takes it.
func (v specValue) words() []uint64 {
	var lanes []string
	if v.Type != "v128" {
		n, _ := strconv.ParseUint(strings.Trim(string(v.Value), `"`), 10, 64) // null is 0
		return []uint64{n}
	}
	_ = json.Unmarshal(v.Value, &lanes)
	words, width := make([]uint64, 2), 128/len(lanes)
	for i, lane := range lanes {
		n, _ := strconv.ParseUint(lane, 10, 64)
		words[i*width/64] |= n << (i * width % 64)
	}
	return words
}

// specRun plays a script on each module and on its rewrite.
type specRun struct {
	*testing.T
	runtime          wazero.Runtime
	plain, rewritten api.Module
	compared         *int
}

// TestSpecSuite uses the copy of the WebAssembly 2.0 test suite that comes with wazero.
func TestSpecSuite(t *testing.T) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/tetratelabs/wazero").Output()
	must(t, err)
	dir := filepath.Join(strings.TrimSpace(string(root)), "internal", "integration_test", "spectest", "v2", "testdata")
	scripts, err := filepath.Glob(filepath.Join(dir, "*.json"))
	must(t, err)
	compared := 0
	for _, file := range scripts {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			must(t, err)
			var script struct{ Commands []specCommand }
			must(t, json.Unmarshal(text, &script))
			run := specRun{T: t, runtime: newRuntime(t, wazero.NewRuntimeConfig(), func() int32 { return 20 }), compared: &compared}
			for _, c := range script.Commands {
				if filepath.Ext(c.Filename) == ".wasm" {
					run.load(c, filepath.Join(dir, c.Filename))
				} else if c.Action.Type == "invoke" && c.Action.Module == "" && c.Type != "assert_exhaustion" && run.plain != nil {
					run.invoke(c)
				}
			}
		})
	}
	if t.Logf("%d calls compared", compared); compared < 40_000 {
		t.Errorf("only %d calls were compared", compared)
	}
}

func (r *specRun) load(c specCommand, file string) {
	wasm, err := os.ReadFile(file)
	must(r, err)
	result, err := rewrite.Rewrite(wasm)
	if c.Type == "assert_malformed" && err == nil {
		if _, err := r.runtime.CompileModule(r.Context(), result.Wasm); err == nil {
			r.Errorf("line %d: a malformed module was accepted", c.Line)
		}
	}
	if c.Type != "module" {
		return
	}
	r.plain = nil
	if err != nil {
		r.Errorf("line %d: a valid module was refused: %v", c.Line, err)
		return
	}
	if _, err := r.runtime.CompileModule(r.Context(), result.Wasm); err != nil {
		r.Errorf("line %d: the rewrite is invalid: %v", c.Line, err)
		return
	}
	if len(result.Imports) > 0 {
		return
	}
	r.plain, err = instantiate(r.runtime, wasm)
	must(r, err)
	r.rewritten, err = instantiate(r.runtime, result.Wasm)
	must(r, err)
	if r.rewritten.ExportedFunction(rewrite.Start) != nil {
		_, err = call(r.rewritten, rewrite.Start)
		must(r, err)
	}
}

func (r *specRun) invoke(c specCommand) {
	var arguments []uint64
	for _, argument := range c.Action.Args {
		arguments = append(arguments, argument.words()...)
	}
	if got, want := outcome(r.rewritten, c.Action.Field, arguments), outcome(r.plain, c.Action.Field, arguments); got != want {
		r.Errorf("line %d: %s gave %s, want %s", c.Line, c.Action.Field, got, want)
	}
	*r.compared++
}

// outcome describes a call's results, or its trap.
func outcome(m api.Module, name string, arguments []uint64) string {
	const funcref, vector = 0x70, 0x7b
	results, err := call(m, name, arguments...)
	if err != nil {
		trap, _, _ := strings.Cut(err.Error(), "\n")
		return trap
	}
	rest := results
	for _, t := range m.ExportedFunction(name).Definition().ResultTypes() {
		switch t {
		case api.ValueTypeI32, api.ValueTypeF32:
			rest[0] = uint64(uint32(rest[0]))
		case funcref:
			rest[0] = min(rest[0], 1) // an address
		case vector:
			rest = rest[1:]
		}
		rest = rest[1:]
	}
	return fmt.Sprint(results)
}
