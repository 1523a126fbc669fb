// Package buffer allocates the memory of batches.
package buffer

import (
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// Buffers come in multiples of bufferStep, up to maxBuffer. Less than minBuffer is cheaper to allocate.
	bufferStep           = 8 << 10
	minBuffer, maxBuffer = bufferStep / 2, 1 << 20
)

var spareBuffers [maxBuffer / bufferStep]sync.Pool

// Buffer is memory for a batch's records, which is used again once all its users have released it.
// A user may also just drop it, as on any error, and leave it to the garbage collector.
// A nil Buffer stands for ordinary memory.
type Buffer struct {
	users atomic.Int32
	bytes []byte
	// free is set instead of bytes for memory that is not Go's.
	free func()
}

// Foreign returns a buffer, which the caller holds, for memory that free gives back.
// That memory is valid only while the buffer is reachable.
func Foreign(free func()) *Buffer {
	b := &Buffer{free: sync.OnceFunc(free)}
	b.users.Store(1)
	runtime.AddCleanup(b, func(free func()) { free() }, b.free)
	return b
}

// New returns empty memory with room for size bytes, and its Buffer, which the caller holds.
func New(size int) ([]byte, *Buffer) {
	if size < minBuffer || size > maxBuffer {
		return make([]byte, 0, size), nil
	}
	class := (size - 1) / bufferStep
	b, _ := spareBuffers[class].Get().(*Buffer)
	if b == nil {
		b = &Buffer{bytes: make([]byte, 0, (class+1)*bufferStep)}
	}
	b.users.Store(1)
	return b.bytes, b
}

// Hold adds a user. Only one that holds b may call it.
func (b *Buffer) Hold() {
	if b != nil {
		b.users.Add(1)
	}
}

// Release ends the caller's hold, after which it must not touch the memory.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	switch left := b.users.Add(-1); {
	case left == 0 && b.free != nil:
		b.free()
	case left == 0:
		spareBuffers[cap(b.bytes)/bufferStep-1].Put(b)
	case left < 0:
		panic("a buffer was released more often than it was held")
	}
}
