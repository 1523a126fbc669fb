package weirtest

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// FirstRelease is the commit that defines version 1 of every stored format, and the Go API that must keep working.
const FirstRelease = "ed2b3e1b7a49d54d9e763119ac3ad2552e95d65c"

// Parallel tests take turns, since they share the private names of their process.
var unpacking, building sync.Mutex

// Source returns a folder that holds the files of a commit. It needs git, and a clone with that history.
func Source(tb testing.TB, commit string) string {
	tb.Helper()
	unpacking.Lock()
	defer unpacking.Unlock()
	dir := filepath.Join(cacheDir(), commit)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	data, err := exec.Command("git", "-C", Root(tb), "archive", "--format=zip", "-0", commit).Output()
	if err != nil {
		Missing(tb, fmt.Errorf("git archive %s: %w", commit, err))
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	Check(tb, err)
	private := fmt.Sprintf("%s.%d", dir, os.Getpid())
	defer os.RemoveAll(private)
	Check(tb, os.CopyFS(private, archive))
	if err := os.Rename(private, dir); !os.IsExist(err) { // Another process may have been quicker.
		Check(tb, err)
	}
	return dir
}

// BinaryOf returns the path of a weir binary built from a commit.
func BinaryOf(tb testing.TB, commit string) string {
	tb.Helper()
	building.Lock()
	defer building.Unlock()
	path, err := build(Source(tb, commit))
	Check(tb, err)
	return path
}
