//go:build !release

package builtin

import (
	"archive/zip"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/weir/weir/internal"
	"github.com/weir/weir/operators"
	"github.com/weir/weir/sdk"
)

// libraries is a go.mod and its vendor folder, so a build needs neither a
// network nor a module cache. The program in ./pack writes it.
//
//go:embed libraries.zip
var libraries string

// tree is a Go module that holds the SDK and the built-ins.
type tree struct {
	files []sourceFile
	hash  string // of the files and of how they are built
}

type sourceFile struct {
	name string
	data []byte
}

var embeddedSource = sync.OnceValues(func() (*tree, error) {
	t := new(tree)
	if err := t.add("sdk", sdk.Source); err != nil {
		return nil, err
	}
	if err := t.add("internal", internal.Source); err != nil {
		return nil, err
	}
	if err := t.add("operators", operators.Source); err != nil {
		return nil, err
	}
	h := sha256.New()
	_, _ = fmt.Fprintln(h, buildFlags, buildEnv, libraries)
	for _, f := range t.files {
		_, _ = fmt.Fprintln(h, f.name, len(f.data))
		h.Write(f.data)
	}
	t.hash = hex.EncodeToString(h.Sum(nil)[:12])
	return t, nil
})

func (t *tree) add(folder string, files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" && path.Ext(name) != ".s" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		data, err := fs.ReadFile(files, name)
		t.files = append(t.files, sourceFile{path.Join(folder, name), data})
		return err
	})
}

// fileName is that of a stage's module in the cache.
func (t *tree) fileName(stage string) string { return stage + "-" + t.hash + ".wasm" }

func (t *tree) write(dir string) error {
	archive, err := zip.NewReader(strings.NewReader(libraries), int64(len(libraries)))
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, archive); err != nil {
		return err
	}
	for _, f := range t.files {
		name := filepath.Join(dir, filepath.FromSlash(f.name))
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(name, f.data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
