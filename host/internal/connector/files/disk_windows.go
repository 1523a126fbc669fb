package files

import (
	"errors"
	"hash/fnv"
	"io"
	"io/fs"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

func isDiskFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}

// truncate goes by the path, since a file that is open for appending may not be cut. No other can take its place meanwhile.
func (f *fileOutput) truncate(size int64) error { return f.disk.Truncate(f.path, size) }

// fileID tells the files of a log apart. An open file cannot be renamed, so one that was is known by its content.
type fileID [2]uint64

func idOf(info fs.FileInfo) fileID {
	name := fnv.New64a()
	_, _ = io.WriteString(name, strings.ToLower(info.Name())) // a hash does not fail
	return fileID{uint64(info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds()), name.Sum64()}
}
