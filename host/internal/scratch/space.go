// Package scratch holds a host's large temporary data: in memory up to a budget,
// and beyond that in files that do not outlive the process.
package scratch

import (
	"os"
	"sync/atomic"
)

const (
	// BatchBytes is the most of one batch that is kept in memory.
	BatchBytes = 32 << 20
	// budget bounds the memory of a space's large blobs.
	budget = 64 << 20
	// small blobs are not worth a file.
	small = 512 << 10
)

// Space is safe for concurrent use. The zero Space uses the system's temporary folder.
type Space struct {
	// Dir is the folder on whose disk the files are.
	Dir  string
	used atomic.Int64
}

// Blob is bytes that never change.
type Blob struct {
	space  *Space
	memory []byte
	file   *File
}

// Keep takes over data. With no room on the disk it stays in memory, so a full disk stops nothing.
func (s *Space) Keep(data []byte) *Blob {
	if len(data) > small && s.used.Load()+int64(len(data)) > budget {
		file := s.NewFile()
		if _, err := file.Write(data); err == nil {
			return &Blob{file: file}
		}
		file.Close()
	}
	s.used.Add(int64(len(data)))
	return &Blob{space: s, memory: data}
}

// Bytes returns the content, which the caller must not change.
func (b *Blob) Bytes() ([]byte, error) {
	if b.file != nil {
		return b.file.readAll()
	}
	return b.memory, nil
}

// Drop frees the blob. What Bytes has returned stays valid.
func (b *Blob) Drop() {
	if b.file != nil {
		b.file.Close()
	} else {
		b.space.used.Add(-int64(len(b.memory)))
	}
}

// File grows at its end. It is made by the first Write.
type File struct {
	dir  string
	file *os.File
	size int
	// named says that the system would not remove the file while it is open.
	named bool
}

// NewFile returns an empty file, which must be closed or mapped.
func (s *Space) NewFile() *File { return &File{dir: s.Dir} }

// Size returns the length of the file.
func (f *File) Size() int { return f.size }

// Write appends all of data, or none.
func (f *File) Write(data []byte) (int, error) {
	if f.file == nil {
		file, err := os.CreateTemp(f.dir, "weir-scratch-")
		if err != nil {
			return 0, err
		}
		f.file = file
		f.named = os.Remove(file.Name()) != nil
	}
	if _, err := f.file.WriteAt(data, int64(f.size)); err != nil {
		return 0, err
	}
	f.size += len(data)
	return len(data), nil
}

// Rewind forgets what follows the first size bytes.
func (f *File) Rewind(size int) { f.size = size }

func (f *File) readAll() ([]byte, error) {
	data := make([]byte, f.size)
	_, err := f.file.ReadAt(data, 0)
	return data, err
}

// Close deletes the file.
func (f *File) Close() {
	if f.file == nil {
		return
	}
	_ = f.file.Close() // Its content is no longer wanted.
	if f.named {
		_ = os.Remove(f.file.Name())
	}
	f.file = nil
}
