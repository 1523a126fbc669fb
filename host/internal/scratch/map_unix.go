//go:build unix

package scratch

import (
	"golang.org/x/sys/unix"

	"github.com/weir/weir/host/internal/buffer"
)

// Map closes a file that is not empty, and returns its content as read-only
// memory that the system can take back at any time. It lasts until its buffer is released.
func (f *File) Map() ([]byte, *buffer.Buffer, error) {
	defer f.Close()
	data, err := unix.Mmap(int(f.file.Fd()), 0, f.size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, nil, err
	}
	return data, buffer.Foreign(func() { _ = unix.Munmap(data) }), nil
}
