package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/cachedir"
	"github.com/weir/weir/host/internal/sandbox/rewrite"
	"github.com/weir/weir/sdk/abi"
)

// entry is one module's folder in the cache: the rewritten bytes, the facts,
// wazero's machine code, and a checksum of them all, since wazero checks only
// part of its file. It is written under another name and renamed, so that
// processes can share the cache without locks. The zero entry is no cache.
type entry struct{ dir string }

const (
	cacheVersion = 1
	moduleFile   = "module.wasm"
	factsFile    = "facts.json"
	checksumFile = "checksum"
)

func findEntry(hash string) entry {
	root, err := cachedir.Path("compiled")
	if err != nil {
		return entry{}
	}
	name := fmt.Sprintf("%s-%d.%d.%d-%s", hash, cacheVersion, abi.Version, rewrite.Version, runtime.GOARCH)
	return entry{filepath.Join(root, name)}
}

func (e entry) file(name string) string { return filepath.Join(e.dir, name) }

func (e entry) read() (rewritten []byte, known facts, ok bool) {
	if !e.intact() {
		return nil, facts{}, false
	}
	text, err := os.ReadFile(e.file(factsFile))
	if err != nil || json.Unmarshal(text, &known) != nil {
		return nil, facts{}, false
	}
	_ = os.Chtimes(e.dir, time.Time{}, time.Now()) // only orders the pruning
	rewritten, err = os.ReadFile(e.file(moduleFile))
	return rewritten, known, err == nil
}

func (e entry) intact() bool {
	if e.dir == "" {
		return false
	}
	want, err := os.ReadFile(e.file(checksumFile))
	if err != nil {
		return false
	}
	got, err := e.checksum()
	return err == nil && bytes.Equal(got, want)
}

func (e entry) checksum() ([]byte, error) {
	sum, files := crc32.NewIEEE(), os.DirFS(e.dir)
	err := fs.WalkDir(files, ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || path == checksumFile {
			return err
		}
		file, err := files.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		_, _ = sum.Write([]byte(path))
		_, err = io.Copy(sum, file)
		return err
	})
	return sum.Sum(nil), err
}

// draft returns an empty folder beside e.
func (e entry) draft() entry {
	if e.dir == "" {
		return entry{}
	}
	dir, err := os.MkdirTemp(filepath.Dir(e.dir), "draft-")
	if err != nil {
		return entry{}
	}
	return entry{dir}
}

// publish completes the draft e and moves it to final, unless another process was quicker.
func (e entry) publish(final entry, rewritten []byte, known facts) {
	if e.dir == "" || e.write(rewritten, known) != nil || final.intact() {
		return
	}
	final.remove()
	if os.Rename(e.dir, final.dir) == nil {
		prune(filepath.Dir(final.dir))
	}
}

func (e entry) write(rewritten []byte, known facts) error {
	text, err := json.Marshal(known)
	if err != nil {
		return err
	}
	if err := os.WriteFile(e.file(factsFile), text, 0o600); err != nil {
		return err
	}
	if err := os.WriteFile(e.file(moduleFile), rewritten, 0o600); err != nil {
		return err
	}
	sum, err := e.checksum()
	if err != nil {
		return err
	}
	return os.WriteFile(e.file(checksumFile), sum, 0o600)
}

func (e entry) remove() {
	if e.dir != "" {
		_ = os.RemoveAll(e.dir) // what stays is pruned later
	}
}

// prune removes all but the maxCached entries used last.
func prune(root string) {
	listing, _ := os.ReadDir(root)
	var entries []fs.FileInfo
	for _, item := range listing {
		if info, err := item.Info(); err == nil {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range entries[min(len(entries), maxCached):] {
		entry{filepath.Join(root, old.Name())}.remove()
	}
}
