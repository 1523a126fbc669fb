package spec

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/internal/strict"
)

func (a *App) resolve(dir string) {
	if a.Rejected != "-" {
		connector.Resolve(dir, &a.Rejected)
	}
	for i := range a.Sources {
		a.Sources[i].resolve(dir)
	}
	_ = a.walk(func(stage *Stage) error {
		resolveUnlessHeld(dir, &stage.Module)
		for name, path := range stage.Files {
			resolveUnlessHeld(dir, &path)
			stage.Files[name] = path
		}
		return nil
	}, func(sink *Sink) error {
		sink.kind().Resolve(dir)
		return nil
	})
}

func resolveUnlessHeld(dir string, path *string) {
	if _, held := HeldAs(*path); !held {
		connector.Resolve(dir, path)
	}
}

// checkFiles refuses to write a file twice, or over an input.
func (d *document) checkFiles() error {
	var written []string
	claim := func(path string) error {
		if path == "" || path == os.DevNull {
			return nil
		}
		for _, other := range written {
			if find(d.disk, "", path).is(find(d.disk, "", other)) {
				return fmt.Errorf("%s is already written by another sink", path)
			}
		}
		for _, source := range d.Sources {
			if source.isFile() && source.Reads(d.disk, path) {
				return fmt.Errorf("%s would be both written and read (by the source %s); write to another name or folder", path, source.File)
			}
		}
		if d.SendsAlong(d.disk, path) {
			return fmt.Errorf("%s would be both written and read (as a stage's file); write to another name", path)
		}
		written = append(written, path)
		return nil
	}
	if err := d.walk(nil, func(sink *Sink) error {
		if sink.Folder != "" {
			return strict.At("folder", cmp.Or(claim(sink.Folder), d.checkFolder(d.disk, sink.folder())))
		}
		return strict.At("file", claim(sink.Path()))
	}); err != nil {
		return err
	}
	if d.Rejected == "-" {
		return strict.At("rejected", errors.New("rejected must be a file"))
	}
	return strict.At("rejected", claim(d.Rejected))
}

// SendsAlong reports whether path is one of a stage's files.
func (a *App) SendsAlong(disk allow.FS, path string) (found bool) {
	_ = a.walk(func(stage *Stage) error {
		for _, file := range stage.Files {
			found = found || find(disk, "", path).is(find(disk, "", file))
		}
		return nil
	}, func(*Sink) error { return nil })
	return found
}

func (a *App) checkFolder(disk allow.FS, sink files.FolderSink) error {
	for _, source := range a.Sources {
		switch {
		case source.isFile() && sink.Feeds(disk, source.SourceOptions):
			return fmt.Errorf("%s would be both written and read (by the source %s); write to another folder", sink.Folder, source.File)
		case !source.isFile() && sink.NamesByInput():
			return fmt.Errorf("{name} and {stem} are those of an input file, and the source %s has none; use {number}", source)
		}
	}
	return nil
}
