package sandbox

import "github.com/tetratelabs/wazero/experimental"

// memory is a guest's linear memory. It implements wazero's allocator, which
// lets each instance of one compiled module have its own limit.
type memory struct {
	region
	data    []byte
	limit   int64
	refused bool // whether growth was refused during this call
}

func newMemory(initial, limit int64) (*memory, error) {
	m := &memory{limit: limit}
	if err := m.reserve(limit); err != nil {
		return nil, err
	}
	var err error
	if m.data, err = m.extend(0, int(initial)); err != nil {
		m.release()
		return nil, err
	}
	return m, nil
}

// renew makes the memory that of a new guest.
func (m *memory) renew(initial int64) {
	clear(m.data)
	m.data = m.data[:initial:initial]
}

func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

func (m *memory) Reallocate(size uint64) []byte {
	if size <= uint64(m.limit) {
		if data, err := m.extend(len(m.data), int(size)); err == nil {
			m.data = data
			return data
		}
	}
	m.refused = true
	return nil
}

// Free does nothing: the guest releases its memory, also when wazero fails to make an instance.
func (m *memory) Free() {}
