package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
)

func TestSnapshotRestoresInAnotherProcess(t *testing.T) {
	const handover = "SANDBOX_TEST_HANDOVER"
	next := batch("count", "runtime", "world", "sleep", "runtime")
	next.Header.Clock += 5e9
	if dir := os.Getenv(handover); dir != "" {
		read := func(name string) []byte {
			content, err := os.ReadFile(filepath.Join(dir, name))
			must(t, err)
			return content
		}
		o := start(t, load(t, read("module")), Options{Snapshot: read("snapshot")})
		must(t, os.WriteFile(filepath.Join(dir, "output"), process(t, o, next).Records, 0o600))
		return
	}

	o, dir := start(t, goGuest(t, statefulGo), Options{}), t.TempDir()
	process(t, o, batch("a", "b", "a", "keep", "keep", "keep", "keep", "keep", "runtime", "sleep"))
	snapshot, err := o.Snapshot()
	must(t, err)
	wasm, _ := goWasm()
	must(t, os.WriteFile(filepath.Join(dir, "module"), wasm, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "snapshot"), snapshot, 0o600))
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), handover+"="+dir)
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	got, err := os.ReadFile(filepath.Join(dir, "output"))
	must(t, err)
	if want := process(t, o, next).Records; !slices.Equal(got, want) || !strings.Contains(string(got), "a:2 b:1") {
		t.Errorf("the other process gave %q, want %q", got, want)
	}
}

func TestSnapshotHoldsWhatMemoryDoesNot(t *testing.T) {
	const vector, erased = 1, 8192
	high := w.Join(w.GetGlobal(vector), w.Code{0xfd, 27, 3})
	module := w.Operator{
		Stateful: true,
		OnRecord: w.Join(w.SetGlobal(vector, w.GetGlobal(vector), high, w.I32(5), w.Add, w.Code{0xfd, 28, 3}), w.Store(w.I32(erased), 0, w.I32(0))),
		OnPoison: w.Join(w.I32(100), w.I32(0), w.I32(4), w.Op(0xfc, 8, 1, 0), w.Op(0xfc, 9, 1)), // copies a segment, then drops it
		OnEnd:    w.Join(w.EmitValue(high), w.EmitValue(w.Load(w.I32(erased), 0))),
		Helper:   w.SetGlobal(vector, w.I32(100), w.Code{0xfd, 17}),
	}.Module()
	module.Start = w.U32(w.Helper)
	module.Globals = append(module.Globals, w.Join(w.Code{0x7b, 1, 0xfd, 12}, make(w.Code, 16), w.End))
	module.Data = []w.Code{w.DataAt(erased, "data"), w.Join(w.Code{1}, w.Sized("once"))}
	m := load(t, module.Bytes())
	o := start(t, m, Options{})
	wantTexts(t, process(t, o, batch("!")), "!", seen(105), seen(0))
	snapshot, err := o.Snapshot()
	must(t, err)

	result := process(t, start(t, m, Options{Snapshot: snapshot}), batch("!"))
	wantFault(t, result, 0, "out of bounds")
	wantTexts(t, result, seen(105), seen(0))
}

func TestBadSnapshotsAreRefused(t *testing.T) {
	m := load(t, w.Operator{Stateful: true, OnRecord: w.Join(w.I32(8), w.MemoryGrow, w.Drop), OnEnd: reportSeen}.Bytes())
	o := start(t, m, Options{})
	process(t, o, batch("a"))
	snapshot, err := o.Snapshot()
	must(t, err)

	_, err = load(t, w.Operator{Stateful: true}.Bytes()).Start(t.Context(), Options{Snapshot: snapshot})
	wantError(t, err, "fits only the same bytes")
	_, err = m.Start(t.Context(), Options{Snapshot: snapshot, Memory: 10 * pageSize})
	wantError(t, err, "holds 1 MiB", "raise `memory`")
	newer := slices.Clone(snapshot)
	newer[len(snapshotMagic)]++
	_, err = m.Start(t.Context(), Options{Snapshot: newer})
	wantError(t, err, "has version 2.")

	for i := 1; i < len(snapshot); i++ {
		if _, err := m.Start(t.Context(), Options{Snapshot: snapshot[:i]}); err == nil {
			t.Fatalf("the first %d of %d bytes were accepted", i, len(snapshot))
		}
		flipped := slices.Clone(snapshot)
		flipped[i] ^= 1
		if restored, err := m.Start(t.Context(), Options{Snapshot: flipped}); err == nil { // zstd ignores a few bits
			wantTexts(t, process(t, restored, batch()), seen(1))
			restored.Close()
		}
	}
}
