package field

import (
	"math/bits"
	"unsafe"
)

// In Go's Wasm the costly things are calls, turns of a loop and accesses to
// memory, each of which is checked. So this package looks at eight bytes at a time.

// Padding is how far past the end of a record a shape may read.
const Padding = 64

const (
	// spare is how much of the padding a Value gets as capacity, to be read by the word.
	spare = 32

	ones  = 0x0101010101010101
	highs = 0x80 * ones
)

// plainBytes counts the bytes of w before the first quote, backslash or control character.
func plainBytes(w uint64) int { return bits.TrailingZeros64(specials(w)) >> 3 }

// specials sets the high bit of the first such byte, and of none before it.
func specials(w uint64) uint64 {
	// Flipping bit 1 puts the quote just above the control characters.
	return (((w ^ 0x02*ones) - 0x21*ones) | ((w ^ '\\'*ones) - ones)) &^ w & highs
}

// digitBytes counts the bytes of w before the first that is not a digit.
func digitBytes(w uint64) int {
	w ^= '0' * ones
	return bits.TrailingZeros64((w+0x76*ones|w)&highs) >> 3
}

// digitValue returns the number that the first n bytes of w spell, n being 0 to 8.
func digitValue(w uint64, n int) uint64 {
	half := uint(32-4*n) & 63
	w = w << half << half & (0x0f * ones)
	w = w * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	w = w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return w * (10000<<32 + 1) >> 32
}

// isByte is 1 if the first byte of w is c, and otherwise 0.
func isByte(w uint64, c byte) int { return int((w&0xff ^ uint64(c) - 1) >> 63) }

func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func stringOf(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
