package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/sdk/abi"
)

func wholeFiles(dir string) SourceOptions {
	return SourceOptions{File: filepath.Join(dir, "*"), Options: decode.Options{Format: decode.Bytes}}
}

func startInbox(t *testing.T, dir string, settle time.Duration) *reading {
	t.Helper()
	opts := wholeFiles(dir)
	opts.Follow = true
	opts.Settle = strict.Duration(settle)
	return startReading(t, opts, connector.Env{Dir: t.TempDir(), Metadata: true}, nil)
}

// age makes a file look as if it was last written long ago.
func age(t *testing.T, path string) {
	t.Helper()
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-24*time.Hour)))
}

func TestBytesAreOneRecordForEachFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	want := []string{"\xef\xbb\xbfa,b\r\n1,2\r\n", zip(t, "packed"), "", "\x89PNG\x00\n"}
	for i, content := range want {
		put(t, dir, fmt.Sprint(i, ".csv"), content)
	}
	must(t, os.Truncate(put(t, dir, "2-large", ""), abi.MaxRecord+1))
	env := connector.Env{Dir: t.TempDir(), Metadata: true}
	r := startReading(t, wholeFiles(dir), env, nil)
	for i := range want {
		r.expect(want[i])
		if got := r.last.Metadata[0].File; got != filepath.Join(dir, fmt.Sprint(i, ".csv")) {
			t.Errorf("record %d is from %s", i, got)
		}
		wantList(t, startReading(t, r.opts, env, r.last.Mark).rest(), want[i+1:]...)
	}
	if len(r.rest()) > 0 || len(r.rejected) != 1 || r.last.Done != 1 {
		t.Errorf("%d set aside, done %v", len(r.rejected), r.last.Done)
	}
}

func TestBytesOfAStreamAreOneRecord(t *testing.T) {
	t.Parallel()
	opts := SourceOptions{File: "-", Options: decode.Options{Format: decode.Bytes}}
	largest := strings.Repeat("\n", abi.MaxRecord)
	r := startReading(t, opts, connector.Env{Inputs: map[string]io.Reader{"-": strings.NewReader(largest)}}, nil)
	if got := r.rest(); len(got) != 1 || got[0] != largest {
		t.Errorf("got %d records", len(got))
	}
}

func TestInboxReadsEachFileOnceThroughRestarts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := startInbox(t, dir, time.Millisecond)
	drop := func(name, content string) string {
		path := filepath.Join(dir, name)
		must(t, os.Rename(put(t, dir, name+".part", content), path))
		return path
	}
	put(t, dir, "0.part", "unfinished")
	var want []string
	for i := range 2 * markedFiles {
		want = append(want, fmt.Sprintf("%03d", i))
		drop(want[i], want[i])
	}
	r.expect(want[:markedFiles+9]...)
	r = startReading(t, r.opts, r.env, r.last.Mark)
	r.expect(want[markedFiles+9:]...)

	age(t, filepath.Join(dir, "001"))
	must(t, os.Rename(filepath.Join(dir, "002"), filepath.Join(dir, "002-renamed")))
	drop("003", "003")
	drop("004", "changed")
	r = startReading(t, r.opts, r.env, r.last.Mark)
	r.expect("changed")

	// A file that was deleted and comes again is a new one.
	must(t, os.Remove(filepath.Join(dir, "005")))
	drop("z1", "z1")
	r.expect("z1")
	age(t, drop("005", "005"))
	r.expect("005")

	// What only looks like a renamed file is read.
	renamed := filepath.Join(dir, "006-renamed")
	info, err := os.Stat(filepath.Join(dir, "006"))
	must(t, err, os.Rename(put(t, dir, "006", "six"), renamed), os.Chtimes(renamed, time.Time{}, info.ModTime()))
	r.expect("six")

	// A folder that was away for a while is the same.
	must(t, os.Rename(dir, dir+"-away"), r.Source.(*inbox).scan(), os.Rename(dir+"-away", dir))
	last := drop("z2", "z2")
	r.expect("z2")
	if got := r.last.Metadata[0].File; got != last {
		t.Errorf("the record is from %s", got)
	}
}

func TestInboxWaitsForASlowCopy(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	open, err := os.Create(filepath.Join(dir, "a"))
	must(t, err)
	reader, err := os.Open(open.Name())
	must(t, err)
	defer reader.Close()
	if writers := writersOf(reader); writers == unknownWriters && (runtime.GOOS != "linux" || os.Getenv("CI") != "true") {
		t.Skip("this file system does not tell who writes a file")
	}
	_, err = open.WriteString("half")
	must(t, err)
	age(t, open.Name())
	appended := put(t, dir, "b", "half")
	age(t, put(t, dir, "c", ""))
	age(t, put(t, dir, "d", "complete"))
	r := startInbox(t, dir, time.Hour)
	r.expect("complete")

	_, err = open.WriteString(" and half")
	must(t, err, open.Close())
	age(t, open.Name())
	r.expect("half and half")
	grow(t, appended, " and more")
	age(t, appended)
	r.expect("half and more")
}

func TestInboxSetsAsideOnceWhatItCannotTake(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.Truncate(put(t, dir, "large", ""), 1<<30))
	locked := put(t, dir, "locked", "locked")
	must(t, os.Chmod(locked, 0))
	r := startInbox(t, dir, time.Millisecond)
	want := []string{"larger than 16 MiB", "permission denied"}
	if _, err := os.ReadFile(locked); err == nil { // as for root
		want = want[:1]
	}
	for _, reason := range want {
		var chunk connector.Chunk
		must(t, r.Read(t.Context(), &chunk, 1))
		if len(chunk.Rejected) != 1 || !strings.Contains(chunk.Rejected[0].Reason, reason) {
			t.Fatalf("got %d records, not one set aside as %s", chunk.Count, reason)
		}
	}
	must(t, os.Chmod(locked, 0o600))
	r.expect("locked")
	ctx, cancel := context.WithTimeout(t.Context(), 2*scanEvery)
	defer cancel()
	if got, err := r.takeIn(ctx, 1); !errors.Is(err, context.DeadlineExceeded) || len(r.rejected) > 0 {
		t.Errorf("then came %q and %d set aside, %v", got, len(r.rejected), err)
	}
}
