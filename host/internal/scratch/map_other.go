//go:build !unix

package scratch

import "github.com/weir/weir/host/internal/buffer"

func (f *file) mapAll() ([]byte, *buffer.Buffer, error) {
	data, err := f.readAll()
	return data, nil, err
}
