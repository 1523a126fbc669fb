package files

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const zfsMagic = 0x2fc12fc1

// writersOf asks for a read lease, which Linux refuses while any process has the file open for writing.
// Only the file's owner may ask, and on a network's file system a refusal means something else.
func writersOf(file *os.File) writers {
	var system unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &system) != nil {
		return unknownWriters
	}
	switch uint32(system.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
	default:
		return unknownWriters
	}
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK); errors.Is(err, unix.EAGAIN) {
		return someWriter
	} else if err != nil {
		return unknownWriters
	}
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // Closing the file gives it up too.
	return noWriter
}
