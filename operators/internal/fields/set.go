// Package fields reads the fields that a config names, and warns about those
// that the records do not have.
package fields

import (
	"slices"

	"github.com/weir/weir/sdk/field"
)

// Set is the fields of one operator. Add them all, then call Start. For each
// record call Read, and then Watch if Watching; call EndBatch from that hook.
type Set struct {
	field.Reader
	// Watching is true while some field has been neither seen nor warned about.
	Watching bool

	wanted   []wanted
	records  int          // watched so far
	present  []field.Path // some of the fields that those had
	warnings []string
}

type wanted struct {
	path    field.Path
	kind    field.Kind // Missing if any will do
	settled bool
	// mistyped says that there has been a warning about a value of another kind.
	mistyped bool
}

// Add returns the index of a field's Value. kind is what it is used as, or
// field.Missing if any will do.
func (s *Set) Add(path field.Path, kind field.Kind) int {
	i := s.index(path)
	if i < 0 {
		i, s.wanted = len(s.wanted), append(s.wanted, wanted{path: path, kind: kind})
	}
	s.Expect(i, kind)
	return i
}

// AddOptional is Add for a field whose absence deserves no warning.
func (s *Set) AddOptional(path field.Path) int {
	if i := s.index(path); i >= 0 {
		return i
	}
	s.wanted = append(s.wanted, wanted{path: path, settled: true})
	return len(s.wanted) - 1
}

// Expect says what kind the field at index i is used as.
func (s *Set) Expect(i int, kind field.Kind) {
	if kind != field.Missing {
		s.wanted[i].kind = kind
	}
}

func (s *Set) index(path field.Path) int {
	return slices.IndexFunc(s.wanted, func(w wanted) bool { return slices.Equal(w.path, path) })
}

// Start makes the set ready to read.
func (s *Set) Start() {
	paths := make([]field.Path, len(s.wanted))
	for i, w := range s.wanted {
		paths[i] = w.path
	}
	s.Reader, s.Watching = *field.NewReader(paths...), true
}
