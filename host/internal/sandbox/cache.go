package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/weir/weir/host/internal/cachedir"
	"github.com/weir/weir/host/internal/sandbox/rewrite"
	"github.com/weir/weir/sdk/abi"
)

// entry is one module's folder in the cache: its outline and data, its facts, wazero's
// machine code, and a checksum of them all, since wazero checks only part of
// its file. It is written under another name and renamed, so that processes can
// share the cache without locks. The zero entry is no cache.
//
// wazero validates every function before it looks in its cache, which is most of
// the cost of a hit. So the machine code is filed under the outline's name, and
// only the outline is given to wazero.
type entry struct{ dir string }

const (
	cacheVersion = 1
	outlineFile  = "outline.wasm"
	dataFile     = "data"
	factsFile    = "facts.json"
	checksumFile = "checksum"
	codeDir      = "code"
	draftCodeDir = "compiled"
)

func findEntry(hash string) entry {
	root, err := cachedir.Path("compiled")
	if err != nil {
		return entry{}
	}
	name := fmt.Sprintf("%s-%d.%d.%d-%s-%s", hash, cacheVersion, abi.Version, rewrite.Version, compilerVersion(), runtime.GOARCH)
	return entry{filepath.Join(root, name)}
}

func compilerVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range build.Deps {
			if dependency.Path == "github.com/tetratelabs/wazero" {
				return dependency.Version
			}
		}
	}
	return "unknown"
}

func (e entry) file(name string) string {
	if e.dir == "" {
		return ""
	}
	return filepath.Join(e.dir, name)
}

func (e entry) load(ctx context.Context) (*program, bool) {
	if !e.intact() {
		return nil, false
	}
	var known facts
	text, err := os.ReadFile(e.file(factsFile))
	if err != nil || json.Unmarshal(text, &known) != nil {
		return nil, false
	}
	outline, err := os.ReadFile(e.file(outlineFile))
	if err != nil {
		return nil, false
	}
	data, err := os.ReadFile(e.file(dataFile))
	if err != nil {
		return nil, false
	}
	p, err := compile(ctx, outline, known, e.file(codeDir))
	if err != nil {
		return nil, false
	}
	p.initial.apart = data
	// If wazero did not take the file, as on another model of CPU, it has compiled the outline's traps.
	if p.try(ctx, (*guest).save) != nil {
		p.close()
		return nil, false
	}
	cachedir.Used(e.dir)
	return p, true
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
func (e entry) publish(ctx context.Context, final entry, rewritten rewrite.Result, known facts) {
	if e.dir == "" || e.refile(ctx, rewritten.Outline, known) != nil || e.write(rewritten, known) != nil || final.intact() {
		return
	}
	final.remove()
	if os.Rename(e.dir, final.dir) == nil {
		cachedir.Prune(filepath.Dir(final.dir), maxCached)
	}
}

// refile puts the module's machine code where wazero looks for the outline's.
func (e entry) refile(ctx context.Context, outline []byte, known facts) error {
	p, err := compile(ctx, outline, known, e.file(codeDir))
	if err != nil {
		return err
	}
	p.close()
	from, _ := fs.Glob(os.DirFS(e.dir), draftCodeDir+"/*/*")
	to, _ := fs.Glob(os.DirFS(e.dir), codeDir+"/*/*")
	if len(from) != 1 || len(to) != 1 {
		return errors.New("wazero wrote no machine code")
	}
	if err := os.Rename(e.file(from[0]), e.file(to[0])); err != nil {
		return err
	}
	return os.RemoveAll(e.file(draftCodeDir))
}

func (e entry) write(rewritten rewrite.Result, known facts) error {
	text, err := json.Marshal(known)
	if err != nil {
		return err
	}
	if err := os.WriteFile(e.file(factsFile), text, 0o600); err != nil {
		return err
	}
	if err := os.WriteFile(e.file(outlineFile), rewritten.Outline, 0o600); err != nil {
		return err
	}
	if err := os.WriteFile(e.file(dataFile), rewritten.Data, 0o600); err != nil {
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
