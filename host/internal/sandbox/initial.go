package sandbox

import (
	"bytes"
	"hash/maphash"
	"sync"
)

// initialMemory is a module's data, as every new instance has it.
type initialMemory struct {
	once sync.Once
	// sums has that of each block, up to the end of the last page that is not zero.
	sums   []uint64
	shared sharedData
	// apart is the data of a module that was compiled without it, unless shared has it.
	apart []byte
}

// adopt takes the memory of an instance that has run no code.
func (m *initialMemory) adopt(memory []byte) error {
	m.once.Do(func() {
		size := copy(memory, m.apart)
		if size == 0 {
			size = len(memory)
		}
		size = (len(bytes.TrimRight(memory[:size], "\x00")) + pageSize - 1) / pageSize * pageSize
		for i := range size / blockSize {
			m.sums = append(m.sums, maphash.Bytes(blockSeed, block(memory, i)))
		}
		if m.shared.create(memory[:size]) {
			m.apart = nil
		}
	})
	copy(memory, m.apart)
	return m.shared.mapOver(memory)
}

// has reports whether a new instance has this content in block i.
func (m *initialMemory) has(i int, content []byte) bool {
	if i < len(m.sums) {
		return maphash.Bytes(blockSeed, content) == m.sums[i]
	}
	return bytes.Equal(content, zeroBlock[:])
}
