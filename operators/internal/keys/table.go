// Package keys numbers the distinct keys of a stream. In Wasm it is several
// times as fast as a map, and it allocates nothing once it has grown.
package keys

import (
	"github.com/weir/weir/operators/internal/wire"
)

const (
	headSize = 16 // keys up to this long are compared as two words
	minSlots = 16
	// slotsPerKey keeps tables sparse, since each further probe is a costly turn of a loop.
	slotsPerKey = 4
)

// Table gives each key, with its tag, the next number from 0. The zero Table is empty.
type Table struct {
	slots   []int32 // one more than an index into entries, or 0
	entries []entry
	text    []byte // every key, in order
}

type entry struct {
	head       [2]uint64
	tag        int64
	hash       uint64
	start, end int
}

// Len returns the number of keys.
func (t *Table) Len() int { return len(t.entries) }

// Key returns the key with a number.
func (t *Table) Key(index int) []byte { return t.text[t.entries[index].start:t.entries[index].end] }

// Reset empties t and keeps its memory.
func (t *Table) Reset() {
	if len(t.entries) > 0 {
		clear(t.slots)
	}
	t.entries, t.text = t.entries[:0], t.text[:0]
}

// Find returns the number of a key, adding it if it is new. It is fastest when
// key has a capacity of 16 or more.
func (t *Table) Find(key []byte, tag int64) (index int, added bool) {
	padded := key
	if cap(key) < headSize {
		var room [headSize]byte
		padded = append(room[:0], key...)
	}
	size := uint(len(key))
	a := wire.Word(padded[:8]) & (1<<(8*size) - 1)
	b := wire.Word(padded[8:headSize]) & (1<<(8*(max(size, 8)-8)) - 1)
	hash := mix(mix(a+uint64(tag)*0x9e3779b97f4a7c15) ^ b)
	if size > headSize {
		hash = hashTail(hash, key)
	}
	mask := uint64(len(t.slots) - 1)
	for at := hash & mask; at < uint64(len(t.slots)) && t.slots[at] != 0; at = (at + 1) & mask {
		index = int(t.slots[at] - 1)
		e := &t.entries[index]
		differ := (e.head[0] ^ a) | (e.head[1] ^ b) | uint64(e.tag^tag) | uint64((e.end-e.start)^len(key))
		if differ == 0 && (size <= headSize || sameTail(t.text[e.start:e.end], key)) {
			return index, false
		}
	}
	return t.add(key, entry{head: [2]uint64{a, b}, tag: tag, hash: hash}), true
}

func mix(h uint64) uint64 {
	h = (h ^ h>>32) * 0xbf58476d1ce4e5b9
	return h ^ h>>32
}

func hashTail(hash uint64, key []byte) uint64 {
	last := len(key) - 8
	for at := headSize; at < last; at += 8 {
		hash = mix(hash ^ wire.Word(key[at:]))
	}
	return mix(mix(hash ^ wire.Word(key[last:])))
}

func sameTail(a, b []byte) bool {
	last := len(a) - 8
	differ := wire.Word(a[last:]) ^ wire.Word(b[last:])
	for at := headSize; at < last; at += 8 {
		differ |= wire.Word(a[at:]) ^ wire.Word(b[at:])
	}
	return differ == 0
}

func (t *Table) add(key []byte, e entry) int {
	e.start, e.end = len(t.text), len(t.text)+len(key)
	t.text, t.entries = append(t.text, key...), append(t.entries, e)
	index := len(t.entries) - 1
	if slotsPerKey*len(t.entries) > len(t.slots) {
		t.slots = make([]int32, max(minSlots, 2*len(t.slots)))
		t.entries = append(make([]entry, 0, len(t.slots)/slotsPerKey+1), t.entries...)
		for i := range index {
			t.place(i)
		}
	}
	t.place(index)
	return index
}

func (t *Table) place(index int) {
	mask := uint64(len(t.slots) - 1)
	at := t.entries[index].hash & mask
	for t.slots[at] != 0 {
		at = (at + 1) & mask
	}
	t.slots[at] = int32(index + 1)
}
