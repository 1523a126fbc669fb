// Package chunk holds the immutable pieces of snapshots. A chunk is made as plain
// content, which costs only a copy, and is packed if a checkpoint comes to need it.
package chunk

import (
	"sync"
	"sync/atomic"

	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/scratch"
)

// Size is about the most content that a chunk should have.
const Size = 4 << 20

// MaxPacked bounds a chunk that ends with the largest state of one key.
const MaxPacked = 128 << 20

// Chunk is safe for concurrent use by its users. It is freed when the last releases it.
type Chunk struct {
	space *scratch.Space
	users atomic.Int32

	mu   sync.Mutex
	blob *scratch.Blob
	// name is zero until blob is packed.
	name saved.Chunk
}

// New takes over content. The caller holds the chunk.
func New(space *scratch.Space, content []byte) *Chunk {
	return FromPacked(space, saved.Chunk{}, content)
}

// FromPacked takes over bytes that passed Verify. The caller holds the chunk.
func FromPacked(space *scratch.Space, name saved.Chunk, packed []byte) *Chunk {
	c := &Chunk{space: space, blob: space.Keep(packed), name: name}
	c.users.Store(1)
	return c
}

// Hold adds a user. Only one that holds c may call it.
func (c *Chunk) Hold() { c.users.Add(1) }

// Release ends the caller's hold.
func (c *Chunk) Release() {
	if c.users.Add(-1) == 0 {
		c.blob.Drop()
	}
}

// Name returns what a checkpoint calls the chunk, if it is packed.
func (c *Chunk) Name() (name saved.Chunk, packed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.name, c.name.Size > 0
}

// Content returns what the chunk was made of, which the caller must not change.
func (c *Chunk) Content() ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	data, err := c.blob.Bytes()
	if err != nil || c.name.Size == 0 {
		return data, err
	}
	return Unpack(data)
}

// Pack replaces the content by its packed form, unless that is done, and returns its name.
func (c *Chunk) Pack() (saved.Chunk, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.name.Size > 0 {
		return c.name, nil
	}
	content, err := c.blob.Bytes()
	if err != nil {
		return saved.Chunk{}, err
	}
	name, packed := Pack(content)
	c.blob.Drop()
	c.blob = c.space.Keep(packed)
	c.name = name
	return name, nil
}

// Packed returns the bytes that are sent and stored, which the caller must not change.
func (c *Chunk) Packed() ([]byte, error) {
	if _, err := c.Pack(); err != nil {
		return nil, err
	}
	return c.blob.Bytes() // It is never replaced again.
}

// Slice returns some of the bytes of a chunk that was made FromPacked, which the caller must not change.
func (c *Chunk) Slice(offset, size int) ([]byte, error) { return c.blob.Slice(offset, size) }

// List is a snapshot: chunks in the order in which they apply.
type List []*Chunk

// Hold adds a user to each chunk.
func (l List) Hold() {
	for _, c := range l {
		c.Hold()
	}
}

// Release ends the caller's hold of each chunk.
func (l List) Release() {
	for _, c := range l {
		c.Release()
	}
}
