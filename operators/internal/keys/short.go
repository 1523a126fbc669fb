package keys

import (
	"math/bits"
	"slices"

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
	if cap(dst)-len(dst) < ShortSize {
		dst = slices.Grow(dst, ShortSize)
	}
	room := dst[len(dst) : len(dst)+ShortSize]
	wire.PutWord(room[8:], uint64(b))
	wire.PutWord(room, uint64(a))
	return dst[:len(dst)+size]
}

// Hash mixes the two words of a short key into all the bits of one.
func Hash(a, b int64) uint64 { return mix(mix(uint64(a)) + uint64(b)) }

// HashLong is Hash for a key longer than ShortSize.
func HashLong(key []byte) uint64 {
	return hashTail(Hash(int64(wire.Word(key)), int64(wire.Word(key[8:]))), key)
}

// SameLong reports whether two keys longer than ShortSize are equal.
func SameLong(a, b []byte) bool {
	return len(a) == len(b) && wire.Word(a) == wire.Word(b) && wire.Word(a[8:]) == wire.Word(b[8:]) && sameTail(a, b)
}
