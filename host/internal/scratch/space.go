// Package scratch holds a host's large temporary data: in memory up to a budget,
// and beyond that in files that do not outlive the process.
package scratch

import (
	"sync"
	"sync/atomic"
)

const (
	// budget bounds the memory of a space's large blobs, and backlog more may be on their way to the disk.
	budget, backlog = 64 << 20, 32 << 20
	// small blobs are not worth a file.
	small = 512 << 10
)

// Space is safe for concurrent use. The zero Space uses the system's temporary folder.
type Space struct {
	// Dir is the folder on whose disk the files are.
	Dir             string
	used, unwritten atomic.Int64
	// writes go on beside their callers, since a busy disk can hold one up for half a second.
	writes sync.WaitGroup
}

// Blob is bytes that never change.
type Blob struct {
	space *Space
	// resident says that it was never meant for the disk.
	resident bool

	mu sync.Mutex
	// One of memory and file is set, until it is dropped.
	memory []byte
	file   *file
}

// Keep takes over data. With no room on the disk it stays in memory, so a full disk stops nothing.
func (s *Space) Keep(data []byte) *Blob {
	used := s.used.Add(int64(len(data)))
	b := &Blob{space: s, memory: data, resident: len(data) <= small || used <= budget}
	if b.resident {
		return b
	}
	unwritten := s.unwritten.Add(int64(len(data)))
	if unwritten <= backlog {
		s.writes.Go(func() { b.store(data) })
	} else {
		b.store(data)
	}
	return b
}

// Wait returns once no write is under way. No blob may be kept meanwhile.
func (s *Space) Wait() { s.writes.Wait() }

func (b *Blob) store(data []byte) {
	defer b.space.unwritten.Add(-int64(len(data)))
	f := &file{dir: b.space.Dir}
	if f.append(data) != nil || !b.moveTo(f) {
		f.close()
	}
}

// moveTo reports false if the blob has been dropped.
func (b *Blob) moveTo(f *file) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.memory == nil {
		return false
	}
	b.space.used.Add(-int64(len(b.memory)))
	b.memory = nil
	b.file = f
	return true
}

func (b *Blob) place() ([]byte, *file) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.memory, b.file
}

// Bytes returns the content, which the caller must not change.
func (b *Blob) Bytes() ([]byte, error) {
	memory, f := b.place()
	if f != nil {
		return f.readAll()
	}
	return memory, nil
}

// Slice returns some of the content, which the caller must not change.
func (b *Blob) Slice(offset, size int) ([]byte, error) {
	memory, f := b.place()
	if f == nil {
		return memory[offset : offset+size], nil
	}
	data := make([]byte, size)
	_, err := f.open.ReadAt(data, int64(offset))
	return data, err
}

// Recycle drops the blob, and returns what Keep was given for other use. It returns nil if a write may still be reading that.
func (b *Blob) Recycle() []byte {
	memory, _ := b.place()
	b.Drop()
	if !b.resident {
		return nil
	}
	return memory
}

// Drop frees the blob. What Bytes has returned stays valid.
func (b *Blob) Drop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.file != nil {
		go b.file.close()
	}
	b.space.used.Add(-int64(len(b.memory)))
	b.memory = nil
	b.file = nil
}
