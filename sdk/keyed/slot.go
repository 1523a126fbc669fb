package keyed

import (
	"bytes"
	"math"
	"math/bits"
)

// Slots is the number of slots. Each key belongs to one, and a slot moves between instances whole.
const Slots = 256

// Slot returns the slot of a key, of which a zero byte and what follows it do not count.
// Checkpoints depend on it, so it must never change.
func Slot(key []byte) uint8 {
	hash := uint32(0x811c9dc5) // FNV-1a
	for _, c := range key {
		if c == 0 {
			break
		}
		hash = (hash ^ uint32(c)) * 0x01000193
	}
	return uint8(hash * 0x9e3779b1 >> 24)
}

// SlotSet is a set of slots.
type SlotSet [Slots / 64]uint64

// AllSlots has every slot.
var AllSlots = SlotSet{math.MaxUint64, math.MaxUint64, math.MaxUint64, math.MaxUint64}

// Has reports whether a slot is in the set.
func (s *SlotSet) Has(slot uint8) bool { return s[slot>>6]>>(slot&63)&1 != 0 }

// Add puts a slot in the set.
func (s *SlotSet) Add(slot uint8) { s[slot>>6] |= 1 << (slot & 63) }

// Remove takes a slot out of the set.
func (s *SlotSet) Remove(slot uint8) { s[slot>>6] &^= 1 << (slot & 63) }

// All yields the slots of the set in order.
func (s SlotSet) All() func(yield func(uint8) bool) {
	return func(yield func(uint8) bool) {
		for i, rest := range s {
			for ; rest != 0; rest &= rest - 1 {
				if !yield(uint8(i*64 + bits.TrailingZeros64(rest))) {
					return
				}
			}
		}
	}
}

// Show returns a key for a message: without a suffix, and cut short if it is long.
func Show(key []byte) string {
	const most = 200
	key, _, _ = bytes.Cut(key, []byte{0})
	if len(key) > most {
		return string(bytes.ToValidUTF8(key[:most], nil)) + "…"
	}
	return string(key)
}
