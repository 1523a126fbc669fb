package blob

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
)

// spillSize is the size from which a host with no folder keeps a blob in a temporary file.
// In Go's heap it would also let as much garbage build up.
const spillSize = 16 << 20

// view is a blob that is ready to be read in place.
type view struct {
	content io.ReaderAt
	size    int64
}

func (v view) reader() *io.SectionReader { return io.NewSectionReader(v.content, 0, v.size) }

func (v view) close() {
	if file, ok := v.content.(*os.File); ok {
		_ = file.Close() // Nothing is left to write.
	}
}

// loose is a blob of a host with no folder.
type loose struct {
	view
	memory []byte // nil if it is in a file
}

func newLoose(data []byte) loose {
	if len(data) >= spillSize {
		if file, ok := spill(data); ok {
			return loose{view: view{file, int64(len(data))}}
		}
	}
	data = append([]byte{}, data...)
	return loose{view{bytes.NewReader(data), int64(len(data))}, data}
}

// spill fails where the disk is full, or an open file cannot lose its name.
func spill(data []byte) (*os.File, bool) {
	file, err := os.CreateTemp("", "weir-blob-")
	if err != nil {
		return nil, false
	}
	if os.Remove(file.Name()) == nil {
		if _, err := file.Write(data); err == nil {
			return file, true
		}
	}
	_ = file.Close()
	_ = os.Remove(file.Name())
	return nil, false
}

func (l loose) bytes() ([]byte, bool) {
	if l.memory != nil {
		return l.memory, true
	}
	data := make([]byte, l.size)
	_, err := l.content.ReadAt(data, 0)
	return data, err == nil
}

// open returns a reader of a blob, which is verified when it is first opened.
func (s *shelf) open(hash string) (*io.SectionReader, bool) {
	if v, ok := s.opened(hash); ok {
		return v.reader(), true
	}
	data, ok := s.read(hash)
	if !ok || s.dir == "" {
		return nil, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.views[hash]; !ok {
		file, err := os.Open(filepath.Join(s.dir, hash))
		if err != nil {
			return nil, false
		}
		s.views[hash] = view{file, int64(len(data))}
	}
	return s.views[hash].reader(), true
}

func (s *shelf) opened(hash string) (view, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l, ok := s.loose[hash]; ok {
		return l.view, true
	}
	v, ok := s.views[hash]
	return v, ok
}

func (s *shelf) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for hash := range s.wanted {
		s.forget(hash)
	}
}

// forget needs the lock.
func (s *shelf) forget(hash string) {
	s.views[hash].close()
	s.loose[hash].close()
	delete(s.views, hash)
	delete(s.loose, hash)
}
