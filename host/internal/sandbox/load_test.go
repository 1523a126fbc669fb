package sandbox

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
)

func altered(alter func(*w.Module)) []byte {
	m := w.Operator{}.Module()
	alter(&m)
	return m.Bytes()
}

func withFunction(name, signature string, body ...w.Code) []byte {
	return altered(func(m *w.Module) { m.Set(w.Function{Name: name, Type: signature, Body: w.Join(body...)}) })
}

func withImport(module, name, signature string) []byte {
	return altered(func(m *w.Module) { m.Imports[w.Clock] = w.Import{Module: module, Name: name, Type: signature} })
}

func TestLoadErrorsGiveTheMend(t *testing.T) {
	changesTable := w.Operator{Stateful: true, Helper: w.Join(w.I32(0), w.Code{0xd0, 0x70}, w.Op(0x26, 0))}.Module()
	changesTable.Tables = []w.Code{{0x70, 0, 1}}
	for _, c := range []struct {
		wasm          []byte
		problem, mend string
	}{
		{make([]byte, MaxModule+1), "over the limit of 64 MiB", "without debug information"},
		{withFunction("_start", ":"), "a command", "-buildmode=c-shared"},
		{altered(func(m *w.Module) { m.Functions = m.Functions[:5] }), "does not export weir_process", "SDK"},
		{withFunction("weir_kind", "i:i", w.I32(0)), "weir_kind as (i32) -> (i32)", "make it a function () -> (i32)"},
		{altered(func(m *w.Module) { m.Pages = 0 }), "does not export its memory", `as "memory"`},
		{withImport("env", "fetch", ":"), `imports "env.fetch"`, "link that function in"},
		{withImport("env", "abort", "iiii:"), `"env.abort"`, "--use abort="},
		{withImport("gojs", "runtime.wasmExit", "i:"), "gojs", "GOOS=wasip1"},
		{withImport("weir", "future", ":"), "weir.future", "this version's SDK"},
		{withImport("weir", "emit", "I:"), "as (i64) -> ()", "declare it as (i32, i32) -> ()"},
		{withFunction("weir_abi", ":i", w.I32(2)), "built for ABI 2", "this version's SDK"},
		{withFunction("weir_kind", ":i", w.I32(5)), "returned 5", "0 for stateless"},
		{withFunction("weir_kind", ":i"), "not valid WebAssembly", "build it again"},
		{withFunction("_initialize", ":", w.Unreachable), "failed as it started", "_initialize()"},
		{altered(func(m *w.Module) { m.Start, m.Functions[0].Body = w.U32(w.Helper), w.Forever() }), "timed out", "$helper"},
		{altered(func(m *w.Module) { m.Data = []w.Code{w.DataAt(1<<30, "far")} }), "cannot be instantiated", "build it again"},
		{altered(func(m *w.Module) { m.Pages = 1 << 16 }), "starts with 4096 MiB", "link it with less"},
		{changesTable.Bytes(), "changes tables", "state in memory"},
		{[]byte(w.Header + "\x01\x05\xff\xff\xff\xff\x0f"), "4294967295 types are declared", "damaged"},
	} {
		_, err := Load(t.Context(), c.wasm)
		wantError(t, err, c.problem, c.mend)
	}
}

func TestTruncatedModulesAreRefused(t *testing.T) {
	wasm := w.Operator{}.Bytes()
	for n := range strings.LastIndex(string(wasm), "\x04name") - 8 { // later sections are optional
		if _, err := Load(t.Context(), wasm[:n]); err == nil {
			t.Fatalf("the first %d of %d bytes were accepted", n, len(wasm))
		}
	}
}

func TestStartErrors(t *testing.T) {
	_, err := load(t, w.Operator{}.Bytes()).Start(t.Context(), Options{Memory: pageSize})
	wantError(t, err, "starts with 512 KiB", "limit of 64 KiB")
	_, err = load(t, withFunction("weir_configure", "ii:i", w.Call(w.Emit, w.I32(0), w.I32(8)), w.I32(0))).Start(t.Context(), Options{})
	wantError(t, err, "failed on its config", "emit was called outside weir_process")
}

func TestModulesAreSharedByHash(t *testing.T) {
	wasm := w.Operator{OnEnd: busy(3)}.Bytes()
	first, err := Load(t.Context(), wasm)
	must(t, err)
	second, err := Load(t.Context(), slices.Clone(wasm))
	must(t, err)
	if first != second || first.Hash() != fmt.Sprintf("%x", sha256.Sum256(wasm)) {
		t.Errorf("got modules %s and %s", first.Hash(), second.Hash())
	}
	first.Close()
	start(t, second, Options{}).Close()
	second.Close()
	_, err = second.Start(t.Context(), Options{})
	wantError(t, err, "closed")
}

// cacheable is large enough to be kept on disk.
func cacheable() []byte {
	m := w.Operator{Stateful: true, OnPoison: w.Unreachable, OnEnd: reportSeen}.Module()
	m.Data = []w.Code{w.DataAt(1000, strings.Repeat("x", minCached))}
	return m.Bytes()
}

func TestCacheSurvivesDamage(t *testing.T) {
	t.Setenv("WEIR_CACHE", t.TempDir())
	wasm := cacheable()
	e := findEntry(fmt.Sprintf("%x", sha256.Sum256(wasm)))
	runAndHit := func() {
		for range 2 {
			must(t, runAlone(t, wasm))
		}
		p, ok := e.load(t.Context())
		if !ok {
			t.Fatal("the module is not in the cache")
		}
		p.close()
	}
	runAndHit()
	code, err := filepath.Glob(e.file(codeDir + "/*/*"))
	must(t, err)
	for _, file := range []string{code[0], e.file(outlineFile), e.file(factsFile), e.file(checksumFile)} {
		content, err := os.ReadFile(file)
		must(t, err)
		flipped := slices.Clone(content)
		flipped[min(len(content)-1, 40)] ^= 0x10
		for _, damaged := range [][]byte{flipped, content[:len(content)/2]} {
			must(t, os.WriteFile(file, damaged, 0o600))
			runAndHit()
		}
		must(t, os.Remove(file))
		runAndHit()
	}

	// An intact entry whose code wazero does not find, as on another model of CPU.
	must(t, os.Rename(code[0], code[0]+"0"))
	sum, err := e.checksum()
	must(t, err)
	must(t, os.WriteFile(e.file(checksumFile), sum, 0o600))
	runAndHit()

	t.Setenv("WEIR_CACHE", e.file(factsFile))
	must(t, runAlone(t, wasm))
}

func TestRacingBuildsLeaveOneEntry(t *testing.T) {
	t.Setenv("WEIR_CACHE", t.TempDir())
	e := findEntry("hash")
	for i := range maxCached + 5 {
		old := filepath.Join(filepath.Dir(e.dir), fmt.Sprint("old", i))
		must(t, os.Mkdir(old, 0o700))
		must(t, os.Chtimes(old, time.Time{}, time.Unix(int64(i+1), 0)))
	}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			p, err := build(t.Context(), "hash", cacheable())
			if err != nil {
				t.Error(err)
				return
			}
			p.close()
		})
	}
	group.Wait()
	all, _ := filepath.Glob(filepath.Join(filepath.Dir(e.dir), "*"))
	drafts, _ := filepath.Glob(filepath.Join(filepath.Dir(e.dir), "draft*"))
	if !e.intact() || len(all) > maxCached || len(drafts) > 0 {
		t.Errorf("intact: %v, with %d entries and %d drafts", e.intact(), len(all), len(drafts))
	}
}
