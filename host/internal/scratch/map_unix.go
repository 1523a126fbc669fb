//go:build unix

package scratch

import (
	"golang.org/x/sys/unix"

	"github.com/weir/weir/host/internal/buffer"
)

// mapAll returns the content as memory that the system can take back at any time. It outlasts the file.
func (f *file) mapAll() ([]byte, *buffer.Buffer, error) {
	data, err := unix.Mmap(int(f.open.Fd()), 0, f.size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, nil, err
	}
	return data, buffer.Foreign(func() { _ = unix.Munmap(data) }), nil
}
