package files

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/internal/strict"
)

func TestResumeAfterEveryRecord(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data [old]")
	put(t, dir, "a.csv", "Title\nv;w\n1,5;x\n2;\"y\nz\"")
	put(t, dir, "b.csv.gz", zip(t, "w,v\r\nx,3\r\n"))
	put(t, dir, "c.csv", "")
	put(t, dir, "d.json", "\xff\xfe[\x004\x00,\x005\x00]\x00")
	put(t, dir, ".hidden", "no")
	put(t, dir, "folder/e.csv", "no")
	once := []string{`{"v":1.5,"w":"x"}`, `{"v":2,"w":"y\nz"}`, `{"w":"x","v":3}`, "4", "5"}
	want := slices.Repeat(once, 2)
	opts := SourceOptions{File: "*", Repeat: 2}
	opts.Resolve(dir)
	r, done := startReading(t, opts, connector.Env{}, nil), 0.0
	for i := range want {
		r.expect(want[i])
		if r.last.Done < done || r.last.Done > 1 || r.Live() {
			t.Fatalf("done went from %v to %v; live %v", done, r.last.Done, r.Live())
		}
		done = r.last.Done
		wantList(t, startReading(t, opts, connector.Env{}, r.last.Mark).rest(), want[i+1:]...)
	}
	wantList(t, append(r.rest(), r.rest()...))
	if place := r.last.Place; done < 0.9 || place != (connector.Place{Name: filepath.Join(dir, "d.json"), Unit: "line", First: 1}) {
		t.Fatalf("ended at %v of the input, in %+v", done, place)
	}
}

func TestChangedFileIsNoticed(t *testing.T) {
	dir := t.TempDir()
	opts := SourceOptions{File: filepath.Join(dir, "*.log")}
	path := put(t, dir, "a.log", "1\n2\n3\n")
	put(t, dir, "b.log", "9\n")
	r := startReading(t, opts, connector.Env{}, nil)
	r.expect("1", "2")
	mark := r.last.Mark

	grow(t, path, "4\n")
	wantList(t, startReading(t, opts, connector.Env{}, mark).rest(), "3", "4", "9")
	put(t, dir, "a.log", "1\n7\n3\n")
	_, err := opts.Open(t.Context(), connector.Env{}, mark)
	wantError(t, err, "a.log: the part that was already read has changed")
	must(t, r.Close(), os.Remove(path))
	_, err = opts.Open(t.Context(), connector.Env{}, mark)
	wantError(t, err, "not there any more")
	_, err = opts.Open(t.Context(), connector.Env{}, connector.Mark(`{"version":3}`))
	wantError(t, err, "version 3")
}

func TestARestartReadsFilesThatSortEarlier(t *testing.T) {
	t.Parallel()
	dir, env := t.TempDir(), connector.Env{Dir: filepath.Join(t.TempDir(), "state")}
	const files = 3 * markedFiles
	var names []string
	for i := range files {
		names = append(names, fmt.Sprintf("m%03d", i))
		put(t, dir, names[i]+".log", names[i]+"\n")
	}
	opts := SourceOptions{File: filepath.Join(dir, "*.log")}
	r := startReading(t, opts, env, nil)
	r.expect(names[:files/2]...)
	early := r.last.Mark
	r.expect(names[files/2 : files-1]...)
	if len(r.last.Mark) > len(dir)*(markedFiles+1)+30*markedFiles+200 {
		t.Errorf("the mark has %d bytes", len(r.last.Mark))
	}

	put(t, dir, "a.log", "a\n")
	r = startReading(t, opts, env, early)
	r.expect(append([]string{"a"}, names[files/2:files-1]...)...)
	must(t, r.Commit(t.Context(), r.last.Mark))
	put(t, dir, "b.log", "b\n")
	wantList(t, startReading(t, opts, env, r.last.Mark).rest(), "b", names[files-1])
	if left := journals(env.Dir); len(left) != 1 {
		t.Errorf("the journals %v are left", left)
	}
}

func TestChunksNameTheirFiles(t *testing.T) {
	dir := t.TempDir()
	a, b := put(t, dir, "a.csv", "v\n1\n2\n"), put(t, dir, "b[1].jsonl", "3\n")
	opts := SourceOptions{File: filepath.Join(dir, "*.{csv,jsonl}")}
	r := startReading(t, opts, connector.Env{Metadata: true}, nil)
	for _, want := range []provenance.Reading{
		{Input: a, Inputs: []provenance.Input{{Name: a}, {Name: b}}, CSV: true, Metadata: []provenance.Metadata{{File: a}}},
		{Input: a, CSV: true, Metadata: []provenance.Metadata{{File: a}}},
		{Input: b, Inputs: []provenance.Input{{Name: b}}, Metadata: []provenance.Metadata{{File: b}}},
	} {
		if r.take(1); !reflect.DeepEqual(r.last.Reading, want) {
			t.Errorf("got %+v, want %+v", r.last.Reading, want)
		}
	}
	wantList(t, startReading(t, SourceOptions{File: b}, connector.Env{}, nil).rest(), "3")
}

func TestAFarFileNameGetsNoGuess(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "out.jsonl", "")
	if _, err := (SourceOptions{File: filepath.Join(dir, "in.jsonl")}).Files(allow.FS{}); err == nil || strings.Contains(err.Error(), "mean") {
		t.Fatal(err)
	}
}

func TestTruncationWhileReadingFails(t *testing.T) {
	path := put(t, t.TempDir(), "a.log", strings.Repeat("line\n", 100_000))
	r := startReading(t, SourceOptions{File: path}, connector.Env{}, nil)
	must(t, os.Truncate(path, 0))
	var err error
	for err == nil {
		err = r.Read(t.Context(), &connector.Chunk{}, 1000)
	}
	wantError(t, err, "truncated")
}

func TestRepeatForever(t *testing.T) {
	dir := t.TempDir()
	r := startReading(t, SourceOptions{File: put(t, dir, "a", "1\n2"), Repeat: Forever}, connector.Env{}, nil)
	r.expect("1", "2", "1", "2", "1")
	r.Stop()
	wantList(t, r.rest())
	r = startReading(t, SourceOptions{File: put(t, dir, "b.jsonl", "junk"), Repeat: Forever}, connector.Env{}, nil)
	wantList(t, r.rest())
	wantList(t, r.rejected, "junk")
}

func TestOpenExplainsWhatIsWrong(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "readings.csv", "a,b\n")
	put(t, dir, "sheet.csv", "PK\x03\x04")
	for says, opts := range map[string]SourceOptions{
		"no file matches": {File: "*.jsonl"}, "is a folder": {File: "."}, "did you mean readings.csv?": {File: "reading.csv"},
		"sheet.csv: this is not text": {File: "*.csv"}, "syntax error in pattern": {File: "[a"}, "has no stream s": {Stream: "s"},
		"has no stdin": {File: "-"}, "did you mean sheet.csv?": {File: "sheet.tsv"}, "does not exist": {File: "no/a.log", Follow: true},
		"repeat needs a file": {File: "-", Repeat: 2}, "not both": {File: "a", Stream: "b"}, "is required": {},
	} {
		opts.Resolve(dir)
		_, err := opts.Open(t.Context(), connector.Env{}, nil)
		wantError(t, err, says)
	}
}

func TestFilesAndReads(t *testing.T) {
	dir := t.TempDir()
	top, deep := put(t, dir, "in/b.csv", ""), put(t, dir, "in/a/z/c.csv", "")
	other := put(t, dir, "out/x.csv", "")
	put(t, dir, "in/.hidden/d.csv", "")
	_ = os.Symlink(filepath.Dir(deep), dir+"/in/latest") // where there are links
	opts := SourceOptions{File: filepath.Join(dir, "in/**/*.csv")}
	paths, err := opts.Files(allow.FS{})
	must(t, err)
	wantList(t, paths, deep, top)
	reads := map[string]bool{top: true, other: false, "": false, dir + "/in/new/out.csv": true, dir + "/in/out.jsonl": false, dir + "/out.csv": false, dir + "/in/.draft.csv": false}
	if os.Symlink(filepath.Join(dir, "in"), dir+"/link") == nil && os.Link(top, dir+"/hard") == nil {
		reads[dir+"/link/b.csv"], reads[dir+"/link/new.csv"], reads[dir+"/hard"] = true, true, true
	}
	for path, want := range reads {
		if opts.Reads(allow.FS{}, path) != want {
			t.Errorf("Reads(%s) = %v", path, !want)
		}
	}
}

func TestOptionsAsUsersWriteThem(t *testing.T) {
	var got, again SourceOptions
	must(t, strict.Decode("app.yaml", []byte("file: a.csv\nrepeat: forever\nmissing: [-200, NA, 007]\ntext: true\ncolumns: v\n"), &got))
	stored, err := json.Marshal(got)
	must(t, err, json.Unmarshal(stored, &again))
	want := SourceOptions{File: "a.csv", Repeat: Forever}
	want.Options = decode.Options{Missing: decode.Words{"-200", "NA", "007"}, Text: decode.Words{"*"}, Columns: decode.Words{"v"}}
	if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(again, want) {
		t.Fatalf("got %+v, then %+v", got, again)
	}
	wantError(t, strict.Decode("app.yaml", []byte("file: a\nrepeat: 0\n"), &got), "app.yaml:2")
	wantError(t, strict.Decode("app.yaml", []byte("file: a\n\ndecimal: dot\n"), &SourceOptions{}), "app.yaml:3")
}

func stdin(in io.Reader) connector.Env { return connector.Env{Inputs: map[string]io.Reader{"-": in}} }

func TestRedirectedStdinIsNotLive(t *testing.T) {
	file, err := os.Open(put(t, t.TempDir(), "in", "Title\na,b\n1,2\n"))
	must(t, err)
	r := startReading(t, SourceOptions{File: "-"}, stdin(file), nil)
	wantList(t, r.rest(), `{"a":1,"b":2}`)
	if must(t, file.Close()); r.Live() || r.last.Done != 1 || r.last.Place.Name != "stdin" {
		t.Fatalf("live %v, last chunk %+v", r.Live(), r.last)
	}
}

func TestStopHandsOverWholeLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, out := io.Pipe()
		defer func() { must(t, out.Close()) }()
		r := startReading(t, SourceOptions{File: "-"}, stdin(in), nil)
		go func() { _, _ = io.WriteString(out, "1\n2\n3\nha") }()
		r.expect("1")
		go func() {
			_, _ = io.WriteString(out, "lf")
			r.Stop()
		}()
		wantList(t, r.rest(), "2", "3")
		wantList(t, r.rejected, "half")
		if !r.Live() || r.last.Mark != nil {
			t.Fatalf("live %v, mark %s", r.Live(), r.last.Mark)
		}
	})
}

func TestIdlePipeCanBeLeft(t *testing.T) {
	in, out := io.Pipe()
	defer func() { must(t, out.Close()) }()
	r := startReading(t, SourceOptions{File: "-"}, stdin(in), nil)
	go r.Stop()
	wantList(t, r.rest())

	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	r = startReading(t, SourceOptions{File: "-"}, stdin(in), nil)
	wantError(t, r.Read(ctx, &connector.Chunk{}, 1), "canceled")
}
