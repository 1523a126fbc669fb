package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// draftOf names the file that is written while an earlier output has to stay. It is beside a link's target.
func draftOf(path string) (draft, target string) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return path + ".weir-partial", path
}

// Publish puts the draft of a sink's file in its place, if there is one.
func Publish(path string) error {
	draft, target := draftOf(path)
	if _, err := os.Lstat(draft); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.Rename(draft, target); err != nil {
		return err
	}
	syncFolder(target)
	return nil
}

// syncFolder makes a file's entry durable, on the systems that can.
func syncFolder(path string) {
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}
