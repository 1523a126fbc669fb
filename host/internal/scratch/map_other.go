//go:build !unix

package scratch

import "github.com/weir/weir/host/internal/buffer"

// Map closes a file that is not empty, and returns its content in ordinary memory.
func (f *File) Map() ([]byte, *buffer.Buffer, error) {
	defer f.Close()
	data, err := f.readAll()
	return data, nil, err
}
