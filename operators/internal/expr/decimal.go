package expr

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/weir/weir/sdk/field"
)

// A decimal cell has digits below decimalBound, and a scale of at most maxScale,
// as those have that are read from JSON. Other exact numbers are long.
const (
	decimalBound  = 1e18
	maxScale      = 17
	maxExactFloat = 1 << 53
)

// The tables are a power of two long, so that a mask replaces the bounds check.
var (
	powers = [32]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}
	// headroom[i] bounds the digits that can be multiplied by 10^i.
	headroom = [32]int64{1e18, 1e17, 1e16, 1e15, 1e14, 1e13, 1e12, 1e11, 1e10, 1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1}
)

func magnitude(n int64) int64 { return (n ^ n>>63) - n>>63 }

// scaled returns digits × 10^places, and whether that is below decimalBound.
func scaled(digits int64, places field.Form) (int64, bool) {
	return digits * powers[places&31], magnitude(digits) < headroom[places&31]
}

// aligned returns the digits of two decimals at the finer of their scales, if they fit.
func aligned(x, y field.Cell) (a, b int64, scale field.Form, ok bool) {
	scale = max(x.Form, y.Form)
	a, aFits := scaled(x.Digits, scale-x.Form)
	b, bFits := scaled(y.Digits, scale-y.Form)
	return a, b, scale, aFits && bFits
}

// shortest takes the zeros off the end of a decimal's fraction.
func shortest(c field.Cell) field.Cell {
	for c.Form > 0 && c.Digits%10 == 0 {
		c.Digits /= 10
		c.Form--
	}
	return c
}

// AppendDecimal appends digits ÷ 10^scale, with that many places, which are at most 23.
func AppendDecimal(dst []byte, digits int64, scale field.Form) []byte {
	const width, room = 24, 56
	if cap(dst)-len(dst) < room {
		dst = slices.Grow(dst, room)
	}
	if scale == 0 && uint64(digits) < 1e8 {
		word := eightDigits(uint64(digits))
		zeros := leadingZeros(word | 1<<56)
		store(unsafe.Pointer(unsafe.SliceData(dst)), len(dst), (word|asciiZeros)>>(8*zeros&63))
		return dst[:len(dst)+8-zeros]
	}
	var padded [width + 24]byte
	from, n := unsafe.Pointer(&padded), uint64(magnitude(digits))
	high, middle, low := eightDigits(n/1e16), eightDigits(n/1e8%1e8), eightDigits(n%1e8)
	store(from, 0, high|asciiZeros)
	store(from, 8, middle|asciiZeros)
	store(from, 16, low|asciiZeros)
	zeros := leadingZeros(high)
	zeros += zeros >> 3 * leadingZeros(middle)
	zeros += zeros >> 4 * leadingZeros(low)
	point := width - int(scale)
	zeros = min(zeros, point-1)

	to, at := unsafe.Pointer(unsafe.SliceData(dst)), len(dst)
	store(to, at, '-')
	at += int(uint64(digits) >> 63)
	copyWidth(to, at, from, zeros)
	at += point - zeros
	if scale == 0 {
		return dst[:at]
	}
	store(to, at, '.')
	copyWidth(to, at+1, from, point)
	return dst[:at+1+int(scale)]
}

func copyWidth(to unsafe.Pointer, at int, from unsafe.Pointer, start int) {
	store(to, at, load(from, start))
	store(to, at+8, load(from, start+8))
	store(to, at+16, load(from, start+16))
}

const asciiZeros = 0x3030303030303030

// leadingZeros counts those of eightDigits.
func leadingZeros(digits uint64) int { return bits.TrailingZeros64(digits) >> 3 }

// eightDigits returns the digits of n, one in each byte, the first lowest.
func eightDigits(n uint64) uint64 {
	high := n * 109951163 >> 40 // n ÷ 10,000
	w := high | (n-high*1e4)<<32
	hundreds := w * 10486 >> 20 & 0x0000007f0000007f
	w = hundreds | (w-100*hundreds)<<16
	tens := w * 103 >> 10 & 0x000f000f000f000f
	return tens | (w-10*tens)<<8
}
