// Package scratch holds a host's large temporary data: in memory up to a budget,
// and beyond that in files that do not outlive the process.
package scratch

import "sync/atomic"

const (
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
	file   *file
}

// Keep takes over data. With no room on the disk it stays in memory, so a full disk stops nothing.
func (s *Space) Keep(data []byte) *Blob {
	if len(data) > small && s.used.Load()+int64(len(data)) > budget {
		f := &file{dir: s.Dir}
		if f.append(data) == nil {
			return &Blob{file: f}
		}
		f.close()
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

// InMemory returns what Keep was given, or nil if that went to a file.
func (b *Blob) InMemory() []byte { return b.memory }

// Slice returns some of the content, which the caller must not change.
func (b *Blob) Slice(offset, size int) ([]byte, error) {
	if b.file == nil {
		return b.memory[offset : offset+size], nil
	}
	data := make([]byte, size)
	_, err := b.file.open.ReadAt(data, int64(offset))
	return data, err
}

// Drop frees the blob. What Bytes has returned stays valid.
func (b *Blob) Drop() {
	if b.file != nil {
		b.file.close()
	} else {
		b.space.used.Add(-int64(len(b.memory)))
	}
}
