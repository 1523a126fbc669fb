package files

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/testwait"
	"github.com/weir/weir/internal/strict"
)

func openFolder(t *testing.T, o FolderSink, env connector.Env, from connector.Mark) *folder {
	t.Helper()
	must(t, o.Validate())
	s, err := o.Open(t.Context(), env, from)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s.(*folder)
}

// visible returns the files that are in view, by their paths below dir.
func visible(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case strings.HasPrefix(entry.Name(), stagingPrefix):
			return fs.SkipDir
		case !entry.IsDir():
			content, err := os.ReadFile(filepath.Join(dir, path))
			files[path] = string(content)
			return err
		}
		return nil
	}))
	return files
}

// byFolder lists each file's folder and content, in the order of their paths.
func byFolder(t *testing.T, dir string) (list []string) {
	t.Helper()
	files := visible(t, dir)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		list = append(list, filepath.Dir(path)+": "+files[path])
	}
	return list
}

func finish(t *testing.T, f *folder) {
	t.Helper()
	must(t, f.End(context.Background(), false), f.Close(), Settlement{Folder: f.Folder, Ended: true, Whole: true}.Settle(allow.FS{}))
	if left := stagingsOf(allow.FS{}, f.Folder); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestAFolderHasEachRecordOnceThroughCrashesAndNoVisibleFileChanges(t *testing.T) {
	t.Parallel()
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		o := FolderSink{FolderOptions{Folder: t.TempDir(), By: []string{"k"}, Roll: Roll{Size: 60}}, SinkOptions{}}
		if seed%3 == 0 {
			o = FolderSink{FolderOptions{Folder: o.Folder}, SinkOptions{Format: decode.Bytes}}
		}
		env := connector.Env{Recovers: true}
		f := openFolder(t, o, env, nil)
		stored, storedAt, seen := syncMark(t, f), 0, map[string]string{}
		var want []string
		for n := 0; n < 30; n++ {
			want = append(want[:n], fmt.Sprintf(`{"k":%d,"n":%d}`, n%3, n))
			send(t, f, want[n])
			switch fate := random.IntN(12); {
			case fate < 3:
				stored, storedAt = syncMark(t, f), n+1
				if fate > 0 { // Else the news is lost.
					must(t, Settlement{Folder: o.Folder, Mark: stored}.Settle(allow.FS{}))
				}
			case fate < 5:
				if fate == 3 { // This mark is never stored.
					syncMark(t, f)
				}
				must(t, f.Close())
				f, n = openFolder(t, o, env, stored), storedAt-1
			}
			now := visible(t, o.Folder)
			for path, content := range seen {
				if now[path] != content {
					t.Fatalf("seed %d: %s went from %q to %q", seed, path, content, now[path])
				}
			}
			seen = now
		}
		must(t, f.End(t.Context(), false))
		must(t, Settlement{Folder: o.Folder, Mark: syncMark(t, f), Ended: true, Whole: true}.Settle(allow.FS{}))
		got := strings.Fields(strings.Join(slices.Collect(maps.Values(visible(t, o.Folder))), "\n"))
		wantList(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
	}
}

func TestValuesNameFoldersAndCannotLeaveThem(t *testing.T) {
	o := FolderSink{FolderOptions{Folder: t.TempDir(), By: []string{"day", "a/b"}}, SinkOptions{Format: "csv", Columns: []string{"n"}}}
	f := openFolder(t, o, connector.Env{}, nil)
	misfits := []string{`{"day":[1]}`, `{"day":"` + strings.Repeat("x", 300) + `"}`, `text`}
	wantList(t, send(t, f, misfits...), misfits...)
	wantList(t, send(t, f, `{"day":"2024-07-01","a/b":1,"n":1}`, `{"day":"../../x y","n":2}`, `{"day":"2024-07-01","a/b":1,"n":3}`))
	wantList(t, byFolder(t, o.Folder))
	finish(t, f)
	wantList(t, byFolder(t, o.Folder), "day=..%2F..%2Fx%20y/a%2Fb="+noValue+": n\n2\n", "day=2024-07-01/a%2Fb=1: n\n1\n3\n")
}

func TestNamesOfFilesStayInTheFolder(t *testing.T) {
	named := func(name string) FolderSink {
		return FolderSink{FolderOptions{Folder: "out", Name: name}, SinkOptions{Format: decode.Bytes}}
	}
	for name, says := range map[string]string{"../{name}": "not the name", "/a": "not the name", "..": "not the name", "{size}": "not {size}"} {
		wantError(t, named(name).Validate(), says)
	}
	for input, want := range map[string]string{"/in/a.b.png": "a.b", "/in/{name}.png": "{name}", "/in/...png": "", "/in/.png": "", "": ""} {
		if got, reason := named("{stem}").fileName(input, 1); got != want || (reason == "") != (want != "") {
			t.Errorf("%q gives %q, %q", input, got, reason)
		}
	}
}

func TestAFileOfAnEarlierRunIsReplacedButNotOneOfThisRun(t *testing.T) {
	for lasting, want := range map[bool]map[string]string{
		false: {"a.bin": "one", "a-2.bin": "two"},
		true:  {"a.bin": "earlier", "a-1.bin": "one", "a-2.bin": "two"},
	} {
		o := FolderSink{FolderOptions{Folder: t.TempDir(), Name: "a.bin"}, SinkOptions{Format: decode.Bytes}}
		must(t, os.Chtimes(put(t, o.Folder, "a.bin", "earlier"), time.Time{}, time.Now().Add(-time.Minute)))
		f := openFolder(t, o, connector.Env{Feed: connector.Feed{Lasting: lasting}}, nil)
		send(t, f, "one", "two")
		if got := visible(t, o.Folder); !maps.Equal(got, want) {
			t.Errorf("the folder has %v, not %v", got, want)
		}
	}
}

func TestWhatBecomesOfAFoldersEarlierFiles(t *testing.T) {
	const earlier, later = ".: 1\n", ".: 2\n"
	for name, c := range map[string]struct {
		env           connector.Env
		during, after []string
		kept          int
	}{
		"finite":  {connector.Env{Feed: connector.Feed{Finite: true}}, []string{earlier}, []string{later}, 0},
		"open":    {connector.Env{}, []string{later}, []string{later}, 0},
		"lasting": {connector.Env{Feed: connector.Feed{Lasting: true}}, []string{earlier, later}, []string{earlier, later}, 0},
		"restart": {connector.Env{Feed: connector.Feed{Lasting: true}, KeepOld: true}, []string{later}, []string{later}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			o := FolderSink{FolderOptions{Folder: t.TempDir(), Roll: Roll{Size: 1}}, SinkOptions{}}
			put(t, o.Folder, "part-20240101T000000000-000001.jsonl", "1\n")
			put(t, o.Folder, "z.txt", "mine")
			f := openFolder(t, o, c.env, nil)
			send(t, f, "2")
			wantList(t, byFolder(t, o.Folder), append(c.during, ".: mine")...)
			finish(t, f)
			wantList(t, byFolder(t, o.Folder), append(c.after, ".: mine")...)
			if kept, _ := filepath.Glob(o.Folder + ".old-*/part-*"); len(kept) != c.kept {
				t.Errorf("%v are kept", kept)
			}
		})
	}
}

func TestAnIdleFolderRollsOnceACheckpointCoversItsFile(t *testing.T) {
	o := FolderSink{FolderOptions{Folder: t.TempDir(), Roll: Roll{Every: strict.Duration(time.Hour)}}, SinkOptions{}}
	f := openFolder(t, o, connector.Env{Recovers: true}, nil)
	send(t, f, "1")
	mark := syncMark(t, f)
	f.mu.Lock()
	f.parts[""].begun = time.Now().Add(-time.Hour)
	f.mu.Unlock()
	f.roll(t.Context())
	wantList(t, byFolder(t, o.Folder))
	must(t, Settlement{Folder: o.Folder, Mark: mark}.Settle(allow.FS{}))
	f.roll(t.Context())
	wantList(t, byFolder(t, o.Folder), ".: 1\n")

	must(t, f.Close())
	o.Roll.Every = strict.Duration(time.Millisecond)
	send(t, openFolder(t, o, connector.Env{}, mark), "2")
	testwait.Until(t, "the second file", func() bool { return len(visible(t, o.Folder)) == 2 })
}

func TestAFolderKeepsWhatWillNotComeAgain(t *testing.T) {
	o := FolderSink{FolderOptions{Folder: t.TempDir()}, SinkOptions{}}
	env := connector.Env{Recovers: true, Feed: connector.Feed{Piped: true, Lasting: true}}
	f := openFolder(t, o, env, nil)
	mark := syncMark(t, f)
	send(t, f, "1")
	grow(t, f.path(f.parts[""].file.staged), "torn")
	must(t, f.Close())

	f = openFolder(t, o, env, mark)
	send(t, f, "2")
	must(t, f.Close())

	// The application was removed by force, and is deployed again.
	finish(t, openFolder(t, o, env, nil))
	wantList(t, byFolder(t, o.Folder), ".: 1\n", ".: 2\n")
}

func TestADraftThatIsNotWholeNeverJoinsTheEarlierFiles(t *testing.T) {
	o := FolderSink{FolderOptions{Folder: t.TempDir()}, SinkOptions{}}
	put(t, o.Folder, "part-20240701T080000123-000001.jsonl", "{\"n\":1}\n")
	f := openFolder(t, o, connector.Env{Feed: connector.Feed{Finite: true}}, nil)
	send(t, f, `{"n":2}`)
	must(t, f.End(t.Context(), false), f.Close(), Settlement{Folder: o.Folder, Ended: true}.Settle(allow.FS{}))
	wantList(t, byFolder(t, o.Folder), ".: {\"n\":1}\n")
}
