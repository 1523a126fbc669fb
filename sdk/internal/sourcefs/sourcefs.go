// Package sourcefs hides the tests in embedded source, which go:embed cannot leave out.
package sourcefs

import (
	"embed"
	"io/fs"
	"slices"
	"strings"
)

// WithoutTests returns files without those whose names end in _test.go.
func WithoutTests(files embed.FS) fs.FS { return filtered{files} }

type filtered struct{ files embed.FS }

func (f filtered) Open(name string) (fs.File, error) {
	if isTest(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	file, err := f.files.Open(name)
	if dir, ok := file.(fs.ReadDirFile); ok {
		return folder{dir}, nil
	}
	return file, err
}

type folder struct{ fs.ReadDirFile }

func (d folder) ReadDir(n int) ([]fs.DirEntry, error) {
	for {
		entries, err := d.ReadDirFile.ReadDir(n)
		entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return isTest(e.Name()) })
		if len(entries) > 0 || err != nil || n <= 0 {
			return entries, err
		}
	}
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.go") }
