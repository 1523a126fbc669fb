package cachedir

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Used notes that a file or a folder in the cache is still wanted.
func Used(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) } // It only orders the pruning.

// Prune removes from a cache folder all but the entries that were made or used last.
func Prune(dir string, keep int) {
	listing, _ := os.ReadDir(dir) // Then they stay.
	var entries []fs.FileInfo
	for _, item := range listing {
		if info, err := item.Info(); err == nil {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range entries[min(len(entries), keep):] {
		_ = os.RemoveAll(filepath.Join(dir, old.Name())) // What stays is pruned later.
	}
}
