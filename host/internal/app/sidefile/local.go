// Package sidefile takes a stage's files from the machine that has them to the sandboxes that read them.
package sidefile

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/internal/strict"
)

// maxSize bounds a file.
const maxSize = 1 << 30

// Local is a stage's files on this machine.
type Local struct {
	Files    sandbox.Files
	releases []func()
}

// Open opens the files that a stage names. They can be read until Close.
func Open(ctx context.Context, stage spec.Stage) (*Local, error) {
	if err := stage.CheckFiles(); err != nil {
		return nil, err
	}
	local := &Local{Files: sandbox.Files{}}
	for _, name := range slices.Sorted(maps.Keys(stage.Files)) {
		var err error
		if stage.Service == builtin.Lookup {
			local.Files[name], err = local.openTable(ctx, stage.Files[name])
		} else {
			local.Files[name], err = local.open(stage.Files[name])
		}
		if err != nil {
			local.Close()
			return nil, fmt.Errorf("the file %s: %w", name, err)
		}
	}
	return local, nil
}

// Close ends the use of the files.
func (l *Local) Close() {
	for _, release := range l.releases {
		release()
	}
	l.releases = nil
}

func (l *Local) open(path string) (*io.SectionReader, error) {
	info, err := os.Stat(path) // Opening a pipe would wait for its writer.
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a folder, a pipe or a device; name a regular file", path)
	case info.Size() > maxSize:
		return nil, fmt.Errorf("%s is larger than the limit of %v", path, strict.Size(maxSize))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	l.releases = append(l.releases, func() { _ = file.Close() }) // It was only read.
	return io.NewSectionReader(file, 0, info.Size()), nil
}

func (l *Local) openTable(ctx context.Context, path string) (*io.SectionReader, error) {
	content, memory, err := readTable(ctx, path)
	if err != nil {
		return nil, err
	}
	l.releases = append(l.releases, memory.Release)
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), nil
}
