package keys

import (
	"math/bits"

	"github.com/weir/weir/operators/internal/wire"
)

// ShortSize is the length of the longest key that Short takes.
const ShortSize = 16

// Short returns a key as two words, padded with zeros. Its capacity must be at least ShortSize.
func Short(key []byte) (a, b int64) {
	size := uint(len(key))
	key = key[:ShortSize]
	return int64(wire.Word(key) & (1<<(8*size) - 1)), int64(wire.Word(key[8:]) & (1<<(8*(max(size, 8)-8)) - 1))
}

// AppendShort undoes Short, for a key with no zero bytes.
func AppendShort(dst []byte, a, b int64) []byte {
	size := (bits.Len64(uint64(a))+7)/8 + (bits.Len64(uint64(b))+7)/8
	return wire.AppendInt(wire.AppendInt(dst, a), b)[:len(dst)+size]
}

// KeyWords is how many words at the start of a row are its key.
const KeyWords = 3

// Rows is a hash table of rows of words, which lie end to end in the order in
// which they were added. It is for the path that every record takes.
type Rows struct {
	Words []int64
	// Width is the number of words in a row, its key included.
	Width int
	slots []int32 // one more than the start of a row, or 0
}

// Reset empties r and keeps its memory.
func (r *Rows) Reset() {
	if len(r.Words) > 0 {
		clear(r.slots)
		clear(r.Words)
	}
	r.Words = r.Words[:0]
}

func hashRow(a, b, c int64) uint64 {
	return mix(uint64(a) + bits.RotateLeft64(uint64(b), 29) + uint64(c)*0x9e3779b97f4a7c15)
}

// Guess returns the start of the row that Find would look at first, or -1. It
// is right for most keys, and is short enough to be inlined.
func (r *Rows) Guess(a, b, c int64) int {
	if slots := r.slots; len(slots) > 0 {
		return int(slots[hashRow(a, b, c)&uint64(len(slots)-1)] - 1)
	}
	return -1
}

// HasKey reports whether a row has this key.
func HasKey(row []int64, a, b, c int64) bool { return (row[2]^c)|(row[1]^b)|(row[0]^a) == 0 }

// Find returns the start of the row with a key, adding one of zeros if there is none.
func (r *Rows) Find(a, b, c int64) int {
	slots, words := r.slots, r.Words
	mask := uint64(len(slots) - 1)
	at := hashRow(a, b, c) & mask
	for ; at < uint64(len(slots)) && slots[at] != 0; at = (at + 1) & mask {
		start := int(slots[at] - 1)
		if HasKey(words[start:], a, b, c) {
			return start
		}
	}
	start, end := len(words), len(words)+r.Width
	if end > cap(words) {
		r.grow()
		return r.Find(a, b, c)
	}
	r.Words = r.Words[:end]
	row := (*[KeyWords]int64)(words[start:end])
	row[0], row[1], row[2], slots[at] = a, b, c, int32(start+1)
	return start
}

func (r *Rows) grow() {
	r.slots = make([]int32, max(minSlots, 2*len(r.slots)))
	r.Words = append(make([]int64, 0, len(r.slots)/slotsPerKey*r.Width), r.Words...)
	mask := uint64(len(r.slots) - 1)
	for start := 0; start < len(r.Words); start += r.Width {
		at := hashRow(r.Words[start], r.Words[start+1], r.Words[start+2]) & mask
		for r.slots[at] != 0 {
			at = (at + 1) & mask
		}
		r.slots[at] = int32(start + 1)
	}
}
