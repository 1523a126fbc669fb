package keyed

import (
	"math/rand/v2"
	"unsafe"
)

const (
	// shortKey is the size of the keys that lie beside their values, and are compared as two words.
	shortKey   = 16
	minBuckets = 4
)

// tableSeed keeps those who write the records from choosing keys that collide.
var tableSeed = rand.Uint64()

// Table holds a value for each key, which never moves. In Wasm it is several times as fast as a map. Each
// slot stands alone, so that growing or dropping one takes time by the slot. The zero Table is empty.
type Table[V any] struct {
	slots [Slots]tableSlot
}

// tableSlot is not generic, since little is inlined into generic code that another package instantiates.
type tableSlot struct {
	buckets []bucket // at most three quarters full
	keys    int
}

type bucket struct {
	hash uint64
	node *node // nil if it is vacant
}

type node struct {
	head [shortKey]byte // of the key, padded with zeros
	key  string
}

// valued is what each node of a Table[V] is the start of.
type valued[V any] struct {
	node
	value V
}

// Find returns a key's value, or nil.
func (t *Table[V]) Find(slot uint8, key []byte) *V {
	if n, _, _ := t.slots[slot].search(key); n != nil {
		return &(*valued[V])(unsafe.Pointer(n)).value
	}
	return nil
}

// Add takes a key that is not there. It returns its value, which is zero, and a copy of the key.
func (t *Table[V]) Add(slot uint8, key []byte) (*V, string) {
	n := new(valued[V])
	t.slots[slot].add(key, &n.node)
	return &n.value, n.key
}

// Delete takes a key out, if it is there.
func (t *Table[V]) Delete(slot uint8, key string) {
	t.slots[slot].remove(unsafe.Slice(unsafe.StringData(key), len(key)))
}

// Drop takes out the keys of a slot.
func (t *Table[V]) Drop(slot uint8) { t.slots[slot] = tableSlot{} }

// Values yields those of some slots, in no order. No key may be added or deleted meanwhile.
func (t *Table[V]) Values(slots SlotSet) func(yield func(*V) bool) {
	return func(yield func(*V) bool) {
		for slot := range slots.All() {
			for _, b := range t.slots[slot].buckets {
				if b.node != nil && !yield(&(*valued[V])(unsafe.Pointer(b.node)).value) {
					return
				}
			}
		}
	}
}

func (s *tableSlot) add(key []byte, n *node) {
	s.keys++
	if 4*s.keys > 3*len(s.buckets) {
		s.grow()
	}
	_, at, hash := s.search(key)
	n.key = unsafe.String(&n.head[0], copy(n.head[:], key))
	if len(key) > shortKey {
		n.key = string(key)
	}
	s.buckets[at] = bucket{hash, n}
}

func (s *tableSlot) remove(key []byte) {
	n, hole, _ := s.search(key)
	if n == nil {
		return
	}
	// Those that it had pushed aside move up.
	buckets, mask := s.buckets, uint64(len(s.buckets)-1)
	for at := (hole + 1) & mask; buckets[at].node != nil; at = (at + 1) & mask {
		if (at-buckets[at].hash)&mask >= (at-hole)&mask {
			buckets[hole] = buckets[at]
			hole = at
		}
	}
	buckets[hole].node = nil
	s.keys--
}

// search returns a key's node and its bucket, or else the bucket for it.
func (s *tableSlot) search(key []byte) (found *node, at, hash uint64) {
	var low, high uint64 // the key's head
	switch size := uint(len(key)); {
	case size >= 8:
		end := min(size, shortKey)
		low = word(key)
		high = word(key[end-8:]) >> (8 * (shortKey - end))
	case size >= 4:
		low = halfWord(key) | halfWord(key[size-4:])<<(8*(size-4)&63)
	case size > 0:
		low = uint64(key[0]) | uint64(key[size/2])<<(8*(size/2)&63) | uint64(key[size-1])<<(8*(size-1)&63)
	}
	hash = mix(mix(low^tableSeed) + high)
	for i := shortKey; i < len(key); i += 8 {
		hash = mix(mix(hash) + word(key[min(i, len(key)-8):]))
	}
	hash = mix(hash)
	buckets, mask := s.buckets, uint64(len(s.buckets)-1)
	for at = hash & mask; at < uint64(len(buckets)) && buckets[at].node != nil; at = (at + 1) & mask {
		if n := buckets[at].node; buckets[at].hash == hash && word(n.head[8:]) == high && word(n.head[:]) == low &&
			len(n.key) == len(key) && (len(key) <= shortKey || n.key == string(key)) {
			return n, at, hash
		}
	}
	return nil, at, hash
}

func mix(h uint64) uint64 {
	h *= 0xbf58476d1ce4e5b9
	return h ^ h>>32
}

func (s *tableSlot) grow() {
	buckets := make([]bucket, max(minBuckets, 2*len(s.buckets)))
	mask := uint64(len(buckets) - 1)
	for _, b := range s.buckets {
		if b.node == nil {
			continue
		}
		at := b.hash & mask
		for buckets[at].node != nil {
			at = (at + 1) & mask
		}
		buckets[at] = b
	}
	s.buckets = buckets
}
