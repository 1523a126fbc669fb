package host_test

import (
	"os"
	"strings"
	"testing"

	"github.com/weir/weir/host"
	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/host/status"
)

// sideReader is stateful. It opens /side at an offset with its config, or refuses that. After each record it emits the next four bytes.
func sideReader(offset int32) []byte {
	const wasi, name, fd, vector, spare = "wasi_snapshot_preview1", 100, 200, 208, 216
	const open, seek, read = w.Write, w.Exit, w.Poll // They take the places of imports that it does not use.
	i64 := func(n int32) w.Code { return w.Join(w.I32(n), w.Code{0xad}) }
	file := w.Load(w.I32(fd), 0)
	m := w.Operator{Stateful: true, OnRecord: w.Join(
		w.Store(w.I32(vector), 0, w.I32(8)), w.Store(w.I32(vector), 4, w.I32(4)),
		w.Call(read, file, w.I32(vector), w.I32(1), w.I32(spare)), w.Drop,
		w.EmitValue(w.Load(w.I32(8), 0)),
	)}.Module()
	m.Imports[open] = w.Import{Module: wasi, Name: "path_open", Type: "iiiiiIIii:i"}
	m.Imports[seek] = w.Import{Module: wasi, Name: "fd_seek", Type: "iIii:i"}
	m.Imports[read] = w.Import{Module: wasi, Name: "fd_read", Type: "iiii:i"}
	m.Data = append(m.Data, w.DataAt(name, "side"))
	m.Set(w.Function{Name: "weir_configure", Type: "ii:i", Body: w.Join(
		w.Call(open, w.I32(3), w.I32(0), w.I32(name), w.I32(4), w.I32(0), i64(0), i64(0), w.I32(0), w.I32(fd)),
		w.Call(seek, file, i64(offset), w.I32(0), w.I32(spare)), w.Add,
	)})
	return m.Bytes()
}

func TestASideFileOutlastsItsOriginalAndItsHosts(t *testing.T) {
	t.Parallel()
	const offset = 16<<20 - 6 // The second read spans two blobs.
	const text = `{name: app, source: {file: in.txt, follow: true, format: lines}, sink: {file: out},
  stages: [{module: reader.wasm, files: {side: side.bin}, hosts: h2}]}`
	c := newCluster(t, 2, nil)
	c.append("reader.wasm", string(sideReader(offset)))
	c.append("side.bin", strings.Repeat(".", offset)+"aaaabbbbccccdddd")
	c.append("in.txt", "1\n2\n")
	c.deploy("h1", text)
	delivered := func(want string) {
		t.Helper()
		c.await("h1", "app", want, func(status.App) bool { return c.read("out") == want })
	}
	delivered("1\naaaa\n2\nbbbb\n")
	if outcome := c.deploy("h1", text); outcome != host.Unchanged {
		t.Errorf("the same file again: %s", outcome)
	}
	c.append("side.bin", "more")
	if _, err := c.tryDeploy("h1", text, host.DeployOptions{}); err == nil || !strings.Contains(err.Error(), "its file side changed") {
		t.Errorf("another file for a stateful stage: %v", err)
	}
	if blobs := c.glob("h2/blobs/*"); len(blobs) != 4 {
		t.Errorf("h2 holds %d blobs, want the module, the part that both files share, and the end of each", len(blobs))
	}

	c.must(os.Remove(c.path("side.bin")))
	c.crash("h2")
	c.must(os.RemoveAll(c.path("h2/blobs")))
	c.start("h2")
	c.append("in.txt", "3\n")
	delivered("1\naaaa\n2\nbbbb\n3\ncccc\n")
}

func TestFilesThatAStageCannotHaveAreRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0, nil)
	c.append("reader.wasm", string(sideReader(0)))
	c.append("huge", "")
	c.must(os.Truncate(c.path("huge"), 1<<30+1))
	for stage, want := range map[string]string{
		`{module: reader.wasm, files: {side: huge}}`:   "larger than the limit of 1GiB",
		`{module: reader.wasm, files: {side: absent}}`: "app.yaml:1: the file side",
		`{module: reader.wasm, files: {side: .}}`:      "name a regular file",
		`{module: reader.wasm, files: {../up: huge}}`:  "must start with a letter",
		`{module: reader.wasm, files: {side: out}}`:    "both written and read",
		`{module: reader.wasm, args: [-n, 3]}`:         "this module is an operator",
		`{service: filter, files: {side: huge}}`:       "filter reads no files",
		`{service: lookup, files: {side: huge}}`:       "named table",
	} {
		app, err := host.ParseApplication(c.path("app.yaml"), []byte(`{source: {file: in}, stages: [`+stage+`], sink: {file: out}}`))
		if err == nil {
			_, err = app.Check(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", stage, err)
		}
	}
}
