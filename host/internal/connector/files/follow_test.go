//go:build unix

package files

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/host/internal/connector"
)

func follow(t *testing.T, path string, from connector.Mark) *reading {
	t.Helper()
	return startReading(t, SourceOptions{File: path, Follow: true}, connector.Env{}, from)
}

func TestFollowGrowth(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.log")
	r := follow(t, path, nil)
	grow(t, path, "one\ntw")
	r.expect("one")
	grow(t, path, "o\nthr")
	r.expect("two")
	go r.Stop()
	wantList(t, r.rest())
	wantList(t, r.rejected)

	grow(t, path, "ee\n")
	follow(t, path, r.last.Mark).expect("three")
	if !strings.Contains(r.log.String(), "waiting for it") {
		t.Fatal(r.log.String())
	}
}

func TestAStopBeforeTheFirstRowSettlesNoLayout(t *testing.T) {
	for name, head := range map[string]string{"data.txt": "a,b\n", "data.csv": "Air, daily\na,b\n"} {
		synctest.Test(t, func(t *testing.T) {
			path := put(t, t.TempDir(), name, head)
			r := follow(t, path, nil)
			time.AfterFunc(time.Second, r.Stop)
			wantList(t, r.rest())
			grow(t, path, "1,2\n")
			follow(t, path, r.last.Mark).expect(`{"a":1,"b":2}`)
		})
	}
}

func TestFollowRenames(t *testing.T) {
	path := put(t, t.TempDir(), "app.csv", "a,b\n1,2\n")
	r := follow(t, path, nil)
	r.expect(`{"a":1,"b":2}`)
	mark := r.last.Mark
	must(t, os.Rename(path, path+".1"))
	grow(t, path, "")
	grow(t, path+".1", "3,4\n")
	r.expect(`{"a":3,"b":4}`)

	grow(t, path, "b,c\n5,6")
	must(t, os.Rename(path+".1", path+".2"), os.Rename(path, path+".1"))
	grow(t, path, "a,b\n7,8\n")
	r.expect(`{"b":5,"c":6}`, `{"a":7,"b":8}`)
	follow(t, path, mark).expect(`{"a":3,"b":4}`, `{"b":5,"c":6}`, `{"a":7,"b":8}`)
}

func TestFollowIntoCompressedFiles(t *testing.T) {
	dir := t.TempDir()
	path := put(t, dir, "app.log", "1\n")
	put(t, dir, "app.log.bak", "no\n")
	put(t, dir, "app-2.log", "no\n")
	r := follow(t, path, nil)
	r.expect("1")
	mark := r.last.Mark
	grow(t, path, "2\n")
	must(t, os.Remove(path))
	for i, text := range []string{"1\n2\n", "3\n"} {
		at := time.Now().Add(time.Duration(i+1) * time.Minute)
		must(t, os.Chtimes(put(t, dir, "app-2024-01-3"+strconv.Itoa(i)+".log.gz", zip(t, text)), at, at))
	}
	grow(t, path, "4\n")
	r.expect("2", "3", "4")
	follow(t, path, mark).expect("2", "3", "4")
}

func TestFollowTruncation(t *testing.T) {
	dir := t.TempDir()
	path := put(t, dir, "app.log", "first\nhalf")
	yesterday := time.Now().Add(-24 * time.Hour)
	must(t, os.Chtimes(put(t, dir, "app.log.2", "first\nhalf of an older file that began alike\n"), yesterday, yesterday))
	r := follow(t, path, nil)
	r.expect("first")
	put(t, dir, "app.log", "longer than before\ntw")
	r.expect("longer than before")
	wantList(t, r.rejected, "half")

	// A copy made before the truncation has what was not read in time.
	put(t, dir, "app.log.1", "longer than before\ntwo\n")
	put(t, dir, "app.log", "\x00\x00\x00\x00\x00three\n")
	r.expect("two", "three")

	put(t, dir, "app.log", "new\n")
	r = follow(t, path, r.last.Mark)
	r.expect("new")
	if !strings.Contains(r.log.String(), "is lost") {
		t.Fatal(r.log.String())
	}
}

func TestFollowKeepsUpWithRotations(t *testing.T) {
	const files, lines = 30, 50
	path := filepath.Join(t.TempDir(), "app.log")
	r := follow(t, path, nil)
	grow(t, path, "start\n")
	r.expect("start")
	var want []string
	for i := range files * lines {
		want = append(want, strconv.Itoa(i))
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		for file := range files {
			for _, line := range want[file*lines:][:lines] {
				grow(t, path, line+"\n")
			}
			for age := file; age > 0; age-- {
				must(t, os.Rename(path+"."+strconv.Itoa(age), path+"."+strconv.Itoa(age+1)))
			}
			must(t, os.Rename(path, path+".1"))
		}
		grow(t, path, "end\n")
	}()
	r.expect(append(want[:len(want):len(want)], "end")...)
	<-written
}

func TestFollowKeepsUpWithCopiesAndCompression(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := put(t, dir, "app.log", "start\n")
	r := follow(t, path, nil)
	r.expect("start")
	want := make([]string, 60)
	for i := range want {
		want[i] = "line " + strconv.Itoa(i)
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		for i, line := range want {
			grow(t, path, line+"\n")
			content, readErr := os.ReadFile(path)
			old := "app.log." + strconv.Itoa(20240100+i)
			if i%3 == 0 {
				put(t, dir, old, string(content))
				must(t, readErr, os.Truncate(path, 0))
			} else {
				must(t, readErr, os.Rename(path, filepath.Join(dir, old)))
			}
			if i%2 == 1 {
				put(t, dir, old+".gz", zip(t, string(content)))
				must(t, os.Remove(filepath.Join(dir, old)))
			}
		}
	}()
	r.expect(want...)
	<-written
	if r.lost > 0 {
		t.Fatal(r.log.String())
	}
}
