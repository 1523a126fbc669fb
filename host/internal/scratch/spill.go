package scratch

import (
	"fmt"
	"slices"

	"github.com/weir/weir/host/internal/buffer"
)

const (
	// SpillBytes is the most that a Spill keeps in memory, as long as the disk takes the rest.
	SpillBytes = 32 << 20
	// strandedBytes is the most that it keeps when the disk does not.
	strandedBytes = 256 << 20
)

// Spill gathers a batch's records. How many there are depends on where the batch was cut, so only the disk limits them.
type Spill struct {
	// file has the start of the bytes, and tail the rest.
	file file
	tail []byte
	// failure is why the file takes no more.
	failure error
}

// NewSpill starts with the bytes of memory, and uses its spare room. The spill must be closed.
func (s *Space) NewSpill(memory []byte) Spill { return Spill{file: file{dir: s.Dir}, tail: memory} }

// Size returns the bytes so far.
func (s *Spill) Size() int { return s.file.size + len(s.tail) }

// Extend adds n bytes, for the caller to set before its next call.
func (s *Spill) Extend(n int) ([]byte, error) {
	if len(s.tail)+n > SpillBytes {
		s.flush()
	}
	from := len(s.tail)
	need := from + n
	if s.failure != nil && need > strandedBytes {
		return nil, fmt.Errorf("a batch of over %d MiB needs room on the disk: %w", strandedBytes>>20, s.failure)
	}
	if need > cap(s.tail) { // Doubling leaves less garbage than append would.
		s.tail = append(make([]byte, 0, max(need, 2*cap(s.tail))), s.tail...)
	}
	s.tail = s.tail[:need]
	return s.tail[from:], nil
}

func (s *Spill) flush() {
	if s.failure != nil {
		return
	}
	first := s.file.size == 0
	s.failure = s.file.append(s.tail)
	switch {
	case s.failure != nil:
	case first:
		s.tail = nil // It may be the caller's.
	default:
		s.tail = s.tail[:0]
	}
}

// Rewind forgets what follows the first size bytes.
func (s *Spill) Rewind(size int) {
	s.file.size = min(s.file.size, size)
	s.tail = s.tail[:size-s.file.size]
}

// Finish returns all the bytes. If they come with a buffer they are read-only, and last until it is released.
func (s *Spill) Finish() ([]byte, *buffer.Buffer, error) {
	if s.file.size == 0 {
		return s.tail, nil, nil
	}
	s.flush()
	if s.failure == nil {
		return s.file.mapAll()
	}
	start, err := s.file.readAll()
	return slices.Concat(start, s.tail), nil, err
}

// Close frees all but what Finish has returned.
func (s *Spill) Close() { s.file.close() }
