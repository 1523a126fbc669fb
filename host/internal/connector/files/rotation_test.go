//go:build unix

package files

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
)

// settle returns what a source yields in some time. It is for a synctest bubble, where that passes at once.
func (r *reading) settle(wait time.Duration) []string {
	r.t.Helper()
	return r.takeWithin(wait, 1<<30)
}

func (r *reading) takeWithin(wait time.Duration, n int) []string {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), wait)
	defer cancel()
	records, err := r.takeIn(ctx, n)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		r.t.Fatal(err)
	}
	return records
}

// restart returns the same source, opened at its last mark after something has happened.
func (r *reading) restart(meanwhile func()) *reading {
	r.t.Helper()
	must(r.t, r.Close())
	meanwhile()
	return startReading(r.t, r.opts, r.env, r.last.Mark)
}

// bothWays runs a change to a log under a reader that is behind, and under one that is down.
func bothWays(t *testing.T, test func(t *testing.T, dir string, after func(*reading, func()) *reading)) {
	t.Helper()
	t.Parallel()
	for name, after := range map[string]func(*reading, func()) *reading{
		"behind": func(r *reading, change func()) *reading {
			change()
			return r
		},
		"down": (*reading).restart,
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, t.TempDir(), after) }) })
	}
}

func zstandardOf(t *testing.T, text string) string {
	t.Helper()
	w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstd.MinWindowSize))
	must(t, err)
	return string(w.EncodeAll([]byte(text), nil))
}

const moment = 5 * time.Second

func TestRotatedFilesAreReadThoughTheOldestIsDeleted(t *testing.T) {
	bothWays(t, func(t *testing.T, dir string, after func(*reading, func()) *reading) {
		put(t, dir, "app.log.1", "history\n")
		path := put(t, dir, "app.log", "1\n")
		r := follow(t, path, nil)
		wantList(t, r.settle(moment), "1")
		r = after(r, func() {
			must(t, os.Remove(path), os.Remove(path+".1"))
			put(t, dir, "app.log.2.zst", zstandardOf(t, "2\n"))
			put(t, dir, "app.log.1", "3\n")
			put(t, dir, "app.log", "4\n")
		})
		wantList(t, r.settle(moment), "2", "3", "4")
	})
}

func TestCompressionRepeatsNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, dir string, after func(*reading, func()) *reading) {
		put(t, dir, "app.log.1", "history\n")
		path := put(t, dir, "app.log", "1\n")
		r := follow(t, path, nil)
		wantList(t, r.settle(moment), "1")
		r = after(r, func() {
			grow(t, path, "2")
			put(t, dir, "app.log.2.gz", zip(t, "history\n"))
			must(t, os.Rename(path, path+".1"))
			put(t, dir, "app.log.1.zst", zstandardOf(t, "1\n2"))
			put(t, dir, "app.log", "3\n")
		})
		wantList(t, r.settle(moment), "2", "3")
		r = after(r, func() { must(t, os.Remove(path+".1")) })
		wantList(t, append(r.settle(moment), r.rejected...))
	})
}

func TestALinkIsFollowedThroughItsTargetsRotations(t *testing.T) {
	bothWays(t, func(t *testing.T, dir string, after func(*reading, func()) *reading) {
		target, link := put(t, dir, "pods/0.log", "1\n"), filepath.Join(dir, "app.log")
		must(t, os.Symlink("pods/0.log", link))
		r := follow(t, link, nil)
		wantList(t, r.settle(moment), "1")
		r = after(r, func() {
			for i := 2; i <= 3; i++ {
				grow(t, target, strconv.Itoa(i)+"\n")
				must(t, os.Rename(target, fmt.Sprintf("%s.20240305-0%d0000", target, i)))
			}
			grow(t, target, "4\n")
		})
		wantList(t, r.settle(moment), "2", "3", "4")
		r = after(r, func() {
			grow(t, target, "5\n")
			must(t, os.Remove(link), os.Symlink(put(t, dir, "other/new", "6\n"), link))
		})
		wantList(t, r.settle(moment), "5", "6")
	})
}

func TestASecondWriterStaysOnTheRenamedFile(t *testing.T) {
	for _, renamed := range []string{"app.log.1", "app.old"} {
		t.Run(renamed, func(t *testing.T) {
			bothWays(t, func(t *testing.T, dir string, after func(*reading, func()) *reading) {
				path, old := put(t, dir, "app.log", "1\n"), filepath.Join(dir, renamed)
				r := follow(t, path, nil)
				wantList(t, r.settle(moment), "1")
				r = after(r, func() {
					must(t, os.Rename(path, old))
					grow(t, path, "2\n")
				})
				wantList(t, r.settle(moment), "2")
				r = after(r, func() { grow(t, old, "3\n") })
				wantList(t, r.settle(linger+moment), "3")
				r = after(r, func() { grow(t, old, "4\n") })
				wantList(t, r.settle(moment), "4")
			})
		})
	}
}

func TestAWriterStartsOnAFileThatWasRenamedEmpty(t *testing.T) {
	bothWays(t, func(t *testing.T, dir string, after func(*reading, func()) *reading) {
		path := put(t, dir, "app.log", "")
		r := follow(t, path, nil)
		must(t, os.Rename(path, path+".1"))
		grow(t, path, "1\n")
		wantList(t, r.settle(moment), "1")
		r = after(r, func() { grow(t, path+".1", "2\n") })
		wantList(t, r.settle(moment), "2")
	})
}

func TestATableKeepsItsHeaderThroughRotations(t *testing.T) {
	bothWays(t, func(t *testing.T, dir string, after func(*reading, func()) *reading) {
		path := put(t, dir, "app.csv", "site,v\nwest,1\n")
		r := follow(t, path, nil)
		wantList(t, r.settle(moment), `{"site":"west","v":1}`)
		r = after(r, func() {
			put(t, dir, "app.csv.1", "site,v\nwest,1\neast,2\n")
			put(t, dir, "app.csv", strings.Repeat("\x00", 3*headBytes)+"north,3\n")
		})
		wantList(t, r.settle(moment), `{"site":"east","v":2}`, `{"site":"north","v":3}`)
		r = after(r, func() { put(t, dir, "app.csv", "") })
		wantList(t, r.settle(moment))
		r = after(r, func() { grow(t, path, "south,4\n") })
		wantList(t, r.settle(moment), `{"site":"south","v":4}`)
	})
}

func TestACopyThatIsShorterThanWhatWasReadIsNotReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		r := follow(t, put(t, dir, "app.log", "1\n2\n"), nil)
		put(t, dir, "app.log.1", "1\n")
		wantList(t, r.settle(moment), "1", "2")
		put(t, dir, "app.log", "3\n")
		wantList(t, r.settle(moment), "3")
	})
}

func TestBackupsAndStrangersBesideALogAreNotRead(t *testing.T) {
	bothWays(t, func(t *testing.T, dir string, after func(*reading, func()) *reading) {
		path := put(t, dir, "app.log", "1\n")
		r := follow(t, path, nil)
		wantList(t, r.settle(moment), "1")
		put(t, dir, "app.log.20240101", "1\n")
		put(t, dir, "app.log.gz", zip(t, "the sink's\n"))
		wantList(t, r.settle(moment))
		r = after(r, func() {
			put(t, dir, "app.log.1", "1\n2\n")
			put(t, dir, "app.log", "3\n")
		})
		wantList(t, r.settle(moment), "2", "3")
		put(t, dir, "app.log.0", "3\n4\n")
		wantList(t, r.settle(moment))
		r = after(r, func() { put(t, dir, "app.log", "5\n") })
		wantList(t, r.settle(moment), "4", "5")
	})
}

func TestALogThatWasEmptyAtTheStopIsReadFromItsFirstFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		r := follow(t, put(t, dir, "app.log", ""), nil)
		wantList(t, r.settle(moment))
		r = r.restart(func() { put(t, dir, "app.log.1", "1\n") })
		wantList(t, r.settle(moment), "1")
	})
}

func TestWhatIsDeletedUnreadIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := put(t, t.TempDir(), "app.log", "1\n2\n")
		r := follow(t, path, nil)
		r.expect("1")
		r = r.restart(func() { must(t, os.Remove(path)) })
		wantList(t, r.settle(moment))
		if r.lost != 1 || !strings.Contains(r.log.String(), "after its line 1 is lost") {
			t.Fatalf("%d lost: %s", r.lost, &r.log)
		}
	})
}

func TestALogThatIsReplacedUnseenIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		r := follow(t, put(t, dir, "app.log", "1\n"), nil)
		wantList(t, r.settle(moment), "1")
		r = r.restart(func() { put(t, dir, "app.log", "3\n") })
		wantList(t, r.settle(moment), "3")
		if r.lost != 1 {
			t.Fatalf("%d lost: %s", r.lost, &r.log)
		}
	})
}

func TestFollowAPattern(t *testing.T) {
	bothWays(t, func(t *testing.T, dir string, after func(*reading, func()) *reading) {
		r := follow(t, filepath.Join(dir, "**", "*.log*"), nil)
		wantList(t, r.settle(moment))
		b := filepath.Join(dir, "b.log")
		r = after(r, func() { grow(t, b, "b1\n") })
		wantList(t, r.settle(moment), "b1")
		r = after(r, func() {
			grow(t, b, "b2\n")
			must(t, os.Rename(b, b+".1"))
			grow(t, b, "b3\n")
			put(t, dir, "a/\xff.log", `{"whole":1}`)
			put(t, dir, "c.log", "PK\x03\x04")
		})
		got := r.settle(moment)
		if len(r.rejected) != 1 || len(got) != 3 {
			t.Fatalf("got %q, and set aside %q", got, r.rejected)
		}
		wantList(t, slices.DeleteFunc(got, func(record string) bool { return record == `{"whole":1}` }), "b2", "b3")
		r = after(r, func() {
			must(t, os.Remove(filepath.Join(dir, "c.log")), os.RemoveAll(filepath.Join(dir, "a")), os.Rename(b, filepath.Join(dir, "d.log")))
			grow(t, filepath.Join(dir, "d.log"), "no end")
		})
		wantList(t, r.settle(moment))
		wantList(t, r.settle(2*linger), "no end")
		if want := []provenance.Input{{Name: b, CaughtUp: true}, {Name: filepath.Join(dir, "d.log"), CaughtUp: true}}; !slices.Equal(r.inputs, want) || r.lost > 0 {
			t.Fatalf("the inputs are %v, with %d lost", r.inputs, r.lost)
		}
	})
}

func TestAPausedLogIsHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		a, b := put(t, dir, "a.log", "a\n"), put(t, dir, "b.log", "b\n")
		r := follow(t, filepath.Join(dir, "*.log"), nil)
		r.Source.(*follower).Pause(a, true)
		wantList(t, r.settle(moment), "b")
		if !slices.Equal(r.inputs, []provenance.Input{{Name: a}, {Name: b, CaughtUp: true}}) {
			t.Fatal(r.inputs)
		}
		r.Source.(*follower).Pause(a, false)
		r.expect("a")
		if r.last.Input != a || !r.inputs[0].CaughtUp {
			t.Fatal(r.last.Reading)
		}
	})
}

func TestMoreFilesThanMayBeOpen(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const files = maxOpenFiles + 20
		dir := t.TempDir()
		for i := range files {
			put(t, dir, fmt.Sprintf("f%03d.log", i), "old\n")
		}
		r := startReading(t, SourceOptions{File: filepath.Join(dir, "*.log"), Follow: true}, connector.Env{Dir: t.TempDir()}, nil)
		r.expect(slices.Repeat([]string{"old"}, files)...)
		grow(t, filepath.Join(dir, "f000.log"), "new\n")
		r.expect("new")
		if open := r.Source.(*follower).opened; open > maxOpenFiles {
			t.Errorf("%d files are open", open)
		}
		r = r.restart(func() { grow(t, filepath.Join(dir, "f001.log"), "newer\n") })
		wantList(t, r.settle(scanEvery), "newer")
	})
}

// Each line comes once and in order, whatever the mix of rotations, reads and restarts.
func TestRandomRotations(t *testing.T) {
	t.Parallel()
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			w := &logWriter{t: t, dir: t.TempDir(), random: rand.New(rand.NewPCG(seed, 0))}
			r := follow(t, filepath.Join(w.dir, []string{"app.log", "*.log", "app.log*"}[seed%3]), nil)
			got := r.settle(minPoll)
			for range 25 {
				switch w.random.IntN(4) {
				case 0:
					got = append(got, r.takeWithin(moment, w.random.IntN(3))...)
				case 1:
					got = append(got, r.settle(time.Duration(w.random.IntN(600))*time.Millisecond)...)
				case 2:
					r = r.restart(w.act)
				}
				w.act()
			}
			got = append(got, r.settle(moment)...)
			if !slices.Equal(got, w.lines) || len(r.rejected) > 0 {
				t.Fatalf("seed %d, after %v:\n got %q\nwant %q\n%s", seed, w.deeds, got, w.lines, &r.log)
			}
		})
	}
}

// logWriter writes and rotates a log at random.
type logWriter struct {
	t      *testing.T
	dir    string
	random *rand.Rand
	// rotated has the extension of each rotated file, newest first.
	rotated      []string
	lines, deeds []string
}

func (w *logWriter) act() {
	path := filepath.Join(w.dir, "app.log")
	content, _ := os.ReadFile(path) // else it is empty
	deed := []string{"write", "write", "rename", "copy", "compress"}[w.random.IntN(5)]
	switch {
	case deed == "write" || len(content) == 0:
		w.lines = append(w.lines, "line "+strconv.Itoa(len(w.lines)))
		grow(w.t, path, w.lines[len(w.lines)-1]+"\n")
		deed = "write"
	case deed == "compress" && len(w.rotated) > 0 && w.rotated[0] == "":
		info, statErr := os.Stat(path + ".1")
		old, err := os.ReadFile(path + ".1")
		must(w.t, statErr, err)
		put(w.t, w.dir, "app.log.1.gz", zip(w.t, string(old)))
		must(w.t, os.Chtimes(path+".1.gz", info.ModTime(), info.ModTime()), os.Remove(path+".1"))
		w.rotated[0] = ".gz"
	case deed != "compress":
		for i, ext := range slices.Backward(w.rotated) {
			must(w.t, os.Rename(fmt.Sprintf("%s.%d%s", path, i+1, ext), fmt.Sprintf("%s.%d%s", path, i+2, ext)))
		}
		w.rotated = slices.Insert(w.rotated, 0, "")
		if deed == "rename" {
			must(w.t, os.Rename(path, path+".1"))
		} else {
			must(w.t, os.WriteFile(path+".1", content, 0o600), os.Truncate(path, 0))
		}
	}
	w.deeds = append(w.deeds, deed)
}
