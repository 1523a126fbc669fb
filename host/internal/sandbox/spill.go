package sandbox

import (
	"fmt"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
)

// spill is a batch's output: in memory, but for what would pass scratch.BatchBytes.
// How much there is depends on where the batch was cut, so it has no limit.
type spill struct {
	space *scratch.Space
	// file has the start of the output, if it is not nil, and tail the rest.
	file *scratch.File
	tail abi.Records
}

func (s *spill) filed() int {
	if s.file == nil {
		return 0
	}
	return s.file.Size()
}

func (s *spill) size() int { return s.filed() + len(s.tail) }

// add returns its copy of run, which may be changed until the next call.
func (s *spill) add(run abi.Records) (abi.Records, error) {
	if len(s.tail)+len(run) > scratch.BatchBytes && len(s.tail) > 0 {
		if err := s.flush(); err != nil {
			return nil, err
		}
	}
	from := len(s.tail)
	if need := from + len(run); need > cap(s.tail) { // doubling leaves less garbage than append would
		s.tail = append(make(abi.Records, 0, max(need, min(2*cap(s.tail), scratch.BatchBytes))), s.tail...)
	}
	s.tail = append(s.tail, run...)
	return s.tail[from:], nil
}

func (s *spill) flush() error {
	written := s.tail
	s.tail = s.tail[:0]
	if s.file == nil {
		s.file = s.space.NewFile()
		s.tail = nil // It may be the caller's.
	}
	if _, err := s.file.Write(written); err != nil {
		return fmt.Errorf("the operator's output is too large for memory, and cannot go to the disk: %w", err)
	}
	return nil
}

// rewind forgets what follows the first size bytes.
func (s *spill) rewind(size int) {
	if size < s.filed() {
		s.file.Rewind(size)
	}
	s.tail = s.tail[:size-s.filed()]
}

// finish returns the whole output, with a buffer if it is in the file.
func (s *spill) finish() (abi.Records, *buffer.Buffer, error) {
	if s.filed() == 0 {
		return s.tail, nil, nil
	}
	if err := s.flush(); err != nil {
		return nil, nil, err
	}
	return s.file.Map()
}

func (s *spill) close() {
	if s.file != nil {
		s.file.Close()
	}
}
