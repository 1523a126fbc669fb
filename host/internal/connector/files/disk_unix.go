//go:build unix

package files

import (
	"errors"
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

func isDiskFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// truncate spares another file that has taken the path.
func (f *fileOutput) truncate(size int64) error { return f.file.Truncate(size) }

// fileID is the same for a file under any name. It may be given to another once the file is deleted and closed.
type fileID [2]uint64

func idOf(info fs.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev differs between systems
}
