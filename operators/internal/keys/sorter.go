package keys

import (
	"math/bits"
	"slices"

	"github.com/weir/weir/operators/internal/wire"
)

const (
	// fewKeys are sorted by insertion.
	fewKeys = 24
	// usualKey is the room that a key starts with.
	usualKey = 24
)

// Sorter puts items in the bytewise order of their keys, none of which may be
// the start of a longer one. It sorts by radix, since comparing would take a call each time.
type Sorter struct {
	// Text holds the keys. Append the next to it, and give the result to Add.
	Text           []byte
	items, scratch []item
	pending        []stretch
}

type item struct {
	word      uint64 // eight bytes of its key, the first the highest
	start, id uint32
}

// stretch is some items whose keys agree in their first depth bytes.
type stretch struct {
	from, to, depth int
	loaded          bool // their words are the bytes after those
}

// Reset empties s, and makes room for n items.
func (s *Sorter) Reset(n int) {
	s.Text = slices.Grow(s.Text[:0], n*usualKey)
	s.items = slices.Grow(s.items[:0], n)
}

// Add adds an item, whose key is what text has beyond s.Text. Equal keys go by id.
func (s *Sorter) Add(id uint32, text []byte) {
	s.items = append(s.items, item{start: uint32(len(s.Text)), id: id})
	s.Text = text
	s.Text = append(s.Text, byte(id>>24), byte(id>>16), byte(id>>8), byte(id))
}

// Item returns the id of the i-th item.
func (s *Sorter) Item(i int) uint32 { return s.items[i].id }

// Sort puts the items in order.
func (s *Sorter) Sort() {
	s.Text = wire.AppendInt(s.Text, 0) // so that a word can be read at any key's last byte
	s.push(stretch{to: len(s.items)})
	for len(s.pending) > 0 {
		next := s.pending[len(s.pending)-1]
		s.pending = s.pending[:len(s.pending)-1]
		items := s.items[next.from:next.to]
		if !next.loaded {
			for i := range items {
				items[i].word = bits.ReverseBytes64(wire.Word(s.Text[int(items[i].start)+next.depth:]))
			}
		}
		if len(items) <= fewKeys {
			s.insert(items, next)
		} else {
			s.partition(items, next)
		}
	}
}

func (s *Sorter) push(next stretch) {
	if next.to-next.from > 1 {
		s.pending = append(s.pending, next)
	}
}

func (s *Sorter) insert(items []item, whole stretch) {
	for i, moving := range items {
		for ; i > 0 && items[i-1].word > moving.word; i-- {
			items[i] = items[i-1]
		}
		items[i] = moving
	}
	from := 0
	for i := range items {
		if i+1 == len(items) || items[i+1].word != items[from].word {
			s.push(stretch{from: whole.from + from, to: whole.from + i + 1, depth: whole.depth + 8})
			from = i + 1
		}
	}
}

// partition splits items by the highest eight bits in which their words differ.
func (s *Sorter) partition(items []item, whole stretch) {
	var differ uint64
	for i := range items {
		differ |= items[i].word ^ items[0].word
	}
	if differ == 0 {
		s.push(stretch{from: whole.from, to: whole.to, depth: whole.depth + 8})
		return
	}
	shift := uint(max(bits.Len64(differ)-8, 0)) & 63
	var next [256]int32
	for i := range items {
		next[byte(items[i].word>>shift)]++
	}
	at := 0
	for digit, count := range next {
		next[digit] = int32(at)
		s.push(stretch{from: whole.from + at, to: whole.from + at + int(count), depth: whole.depth, loaded: true})
		at += int(count)
	}
	s.scratch = append(s.scratch[:0], items...)
	for _, moving := range s.scratch {
		to := &next[byte(moving.word>>shift)]
		items[*to] = moving
		*to++
	}
}
