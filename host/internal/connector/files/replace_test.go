package files

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
)

// beside returns what the files named after path hold.
func beside(t *testing.T, path string) (contents []string) {
	t.Helper()
	names, err := filepath.Glob(path + ".*")
	must(t, err)
	for _, name := range names {
		content, err := os.ReadFile(name)
		must(t, err)
		contents = append(contents, string(content))
	}
	return contents
}

func TestWhatBecomesOfAnEarlierOutput(t *testing.T) {
	lasting, finite := connector.Feed{Lasting: true}, connector.Feed{Finite: true}
	for name, c := range map[string]struct {
		opts          SinkOptions
		env           connector.Env
		before, after string
		beside        []string
	}{
		"followed file":    {SinkOptions{File: "out"}, connector.Env{}, "old\n", "{\"a\":1}\n", nil},
		"broker":           {SinkOptions{File: "out"}, connector.Env{Feed: lasting}, "old", "old\n{\"a\":1}\n", nil},
		"broker, table":    {SinkOptions{File: "out.csv"}, connector.Env{Feed: lasting}, "b,a\n5,6\n", "b,a\n5,6\n,1\n", nil},
		"restart":          {SinkOptions{File: "out"}, connector.Env{Feed: lasting, KeepOld: true}, "old\n", "{\"a\":1}\n", []string{"old\n"}},
		"restart, append":  {SinkOptions{File: "out", Append: true}, connector.Env{KeepOld: true}, "old\n", "old\n{\"a\":1}\n", nil},
		"other columns":    {SinkOptions{File: "out.csv", Columns: []string{"a"}}, connector.Env{Feed: lasting}, "b\n5\n", "a\n1\n", []string{"b\n5\n"}},
		"not compressed":   {SinkOptions{File: "out.gz"}, connector.Env{Feed: lasting}, "old\n", "{\"a\":1}\n", []string{"old\n"}},
		"finite":           {SinkOptions{File: "out"}, connector.Env{Feed: finite}, "old\n", "old\n", []string{"{\"a\":1}\n"}},
		"finite, no older": {SinkOptions{File: "out"}, connector.Env{Feed: finite}, "", "{\"a\":1}\n", nil},
	} {
		t.Run(name, func(t *testing.T) {
			c.opts.File = put(t, t.TempDir(), c.opts.File, c.before)
			s := startWriting(t, c.opts, c.env, nil)
			send(t, s, `{"a":1}`)
			must(t, s.Close())
			wantFile(t, c.opts.File, c.after)
			wantList(t, beside(t, c.opts.File), c.beside...)
		})
	}
}

func TestADraftOutlivesCrashesAndThenTakesItsPlace(t *testing.T) {
	dir := t.TempDir()
	target := put(t, dir, "target", "old\n")
	opts := SinkOptions{File: filepath.Join(dir, "link")}
	must(t, os.Chmod(target, 0o600), os.Symlink(target, opts.File))
	env := connector.Env{Feed: connector.Feed{Finite: true}, Recovers: true, Dir: t.TempDir()}
	s := startWriting(t, opts, env, nil)
	send(t, s, "one")
	mark := syncMark(t, s)
	for _, published := range []string{"old\n", "one\ntwo\n"} {
		must(t, s.Close())
		wantFile(t, target, published)
		s = startWriting(t, opts, env, mark)
		send(t, s, "two")
		must(t, s.Close(), Publish(allow.FS{}, opts.File))
		wantFile(t, target, "one\ntwo\n")
	}
	info, err := os.Stat(target)
	if must(t, err); info.Mode().Perm() != 0o600 {
		t.Errorf("the output's mode is %v", info.Mode())
	}
	wantList(t, beside(t, target))
}

func TestAFailedRunsDraftIsNeverPublished(t *testing.T) {
	opts := SinkOptions{File: put(t, t.TempDir(), "out", "old\n")}
	env := connector.Env{Feed: connector.Feed{Finite: true}}
	s := startWriting(t, opts, env, nil)
	send(t, s, "failed")
	must(t, s.Close(), os.Remove(opts.File))
	s = startWriting(t, opts, env, nil)
	send(t, s, "whole")
	must(t, s.Close(), Publish(allow.FS{}, opts.File))
	wantFile(t, opts.File, "whole\n")
}

func TestARotatedFileIsOpenedAnewWithItsHeader(t *testing.T) {
	for name, rotate := range map[string]func(path string) error{
		"renamed":   func(path string) error { return os.Rename(path, path+".1") },
		"deleted":   os.Remove,
		"truncated": func(path string) error { return os.Truncate(path, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			opts := SinkOptions{File: filepath.Join(t.TempDir(), "out.csv")}
			env := connector.Env{Reopen: &connector.Listeners{}}
			s := startWriting(t, opts, env, nil)
			send(t, s, `{"a":1}`)
			must(t, rotate(opts.File))
			send(t, s, `{"a":2}`)
			wantFile(t, opts.File, "a\n2\n")

			must(t, rotate(opts.File))
			env.Reopen.Call()
			wantFile(t, opts.File, "")
			send(t, s, `{"a":3}`)
			mark := syncMark(t, s)

			must(t, s.Close(), rotate(opts.File))
			send(t, startWriting(t, opts, env, mark), `{"a":4}`)
			wantFile(t, opts.File, "a\n4\n")
		})
	}
}

func TestRecoveryCutsOnlyWhatComesAgain(t *testing.T) {
	const all = "first\ntheirs 1\nours 1\ntheirs 2\nours 2\n"
	for name, c := range map[string]struct {
		piped  bool
		crash  func(t *testing.T, path, dir string)
		want   string
		beside []string
	}{
		"others' lines": {crash: func(t *testing.T, path, _ string) { grow(t, path, "theirs 3\n") }, want: "first\ntheirs 1\ntheirs 2\ntheirs 3\n"},
		"a pipe":        {piped: true, crash: func(*testing.T, string, string) {}, want: all},
		"a torn write": {crash: func(t *testing.T, path, _ string) { must(t, os.Truncate(path, int64(len(all)-3))) },
			want: "first\ntheirs 1\ntheirs 2\n", beside: []string{all[len("first\n") : len(all)-3]}},
		"a torn write from a pipe": {piped: true, crash: func(t *testing.T, path, _ string) { must(t, os.Truncate(path, int64(len(all)-3))) },
			want: strings.TrimSuffix(all, "ours 2\n"), beside: []string{"ours"}},
		"a write that never began": {crash: func(t *testing.T, path, _ string) {
			must(t, os.Truncate(path, int64(len(all)-len("ours 2\n"))))
			grow(t, path, "x\n")
		}, want: "first\ntheirs 1\ntheirs 2\nx\n", beside: []string{"theirs 1\nours 1\ntheirs 2\nx\n"}},
		"an edit": {crash: func(t *testing.T, path, _ string) {
			must(t, os.WriteFile(path, []byte(strings.ReplaceAll(all, "ours", "mine")), 0o600))
		}, want: "first\ntheirs 1\ntheirs 2\nmine 2\n", beside: []string{"theirs 1\nmine 1\ntheirs 2\nmine 2\n"}},
		"no journal": {crash: func(t *testing.T, _, dir string) { must(t, os.RemoveAll(dir)) }, want: "first\n", beside: []string{all[len("first\n"):]}},
	} {
		t.Run(name, func(t *testing.T) {
			opts := SinkOptions{File: filepath.Join(t.TempDir(), "out")}
			env := connector.Env{Recovers: true, Dir: t.TempDir()}
			s := startWriting(t, opts, env, nil)
			send(t, s, "first")
			mark := syncMark(t, s)
			for _, n := range []string{"1", "2"} {
				grow(t, opts.File, "theirs "+n+"\n")
				send(t, s, "ours "+n)
				syncMark(t, s) // Its checkpoint is never stored.
			}
			must(t, s.Close())
			c.crash(t, opts.File, env.Dir)
			env.Feed.Piped = c.piped
			// What the first recovery kept, a second from the same mark keeps too.
			for range 2 {
				s = startWriting(t, opts, env, mark)
				wantFile(t, opts.File, c.want)
				env.Feed.Piped = false
				send(t, s, "again")
				must(t, s.Close())
			}
			wantList(t, beside(t, opts.File), c.beside...)
		})
	}
}

func TestZstd(t *testing.T) {
	opts := SinkOptions{File: filepath.Join(t.TempDir(), "out.zst"), Format: "csv", Append: true}
	for _, c := range []struct {
		records []string
		want    string
	}{{nil, ""}, {[]string{`{"a":1}`}, "a\n1\n"}, {[]string{`{"a":2}`}, "a\n1\n2\n"}} {
		s := startWriting(t, opts, connector.Env{}, nil)
		send(t, s, c.records...)
		must(t, s.Close())
		file, err := os.Open(opts.File)
		must(t, err)
		in, err := zstandard.unpack(file)
		must(t, err)
		text, err := io.ReadAll(in)
		if must(t, err); string(text) != c.want || compressionOf(file) != zstandard {
			t.Errorf("the file is %s and holds %q, not %q", compressionOf(file), text, c.want)
		}
		must(t, file.Close())
	}
}

func TestNamesThatPromiseAnotherFormAreRefused(t *testing.T) {
	for _, name := range []string{"a.xlsx", "a.XLSX", "a.jsonl.bz2", "a.tar.gz"} {
		wantError(t, SinkOptions{File: name}.CheckName(), "cannot write a .")
	}
	wantError(t, SinkOptions{File: "a.zst", Gzip: true}.CheckName(), "not gzip")
	must(t, SinkOptions{File: "a.log.zst"}.CheckName())
}
