package store

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// tempSuffix ends the name of a file that is still being written. One that a crash left behind is rubbish.
const tempSuffix = ".tmp"

// WriteFile replaces a file durably. If it fails, the old content stays.
func WriteFile(path string, data []byte) error {
	dir := filepath.Dir(path)
	temp, err := os.CreateTemp(dir, filepath.Base(path)+".*"+tempSuffix)
	if err != nil {
		return err
	}
	if _, err = temp.Write(data); err == nil {
		err = temp.Sync()
	}
	if err = errors.Join(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return err
	}
	return syncDir(dir)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // it cannot sync a folder
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// RemoveTemporary deletes from dir what interrupted writes left behind.
func RemoveTemporary(dir string) {
	entries, _ := os.ReadDir(dir) // leftovers only cost space
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == tempSuffix {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}
