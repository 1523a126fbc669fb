package field

import (
	"math"
	"math/bits"
	"strconv"
)

// AppendFloat appends f as encoding/json writes it, or null if it is not finite.
func AppendFloat(dst []byte, f float64) []byte {
	size := math.Abs(f)
	if !(size >= 1e-6 && size < 1e14) {
		return appendAnyFloat(dst, f)
	}
	// No two decimals of up to 15 digits share a float, so one that gives f is its shortest form.
	log10 := (int(math.Float64bits(size)>>52) - 1022) * 1233 >> 12 // or one more
	scale := min(14-log10, 15)
	power := floatPowers[scale&31]
	n := int64(size*power + 0.5)
	if float64(n)/power != size {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}

	// The text has room for a sign, 16 digits, and the words that move to let the point in.
	var room [40]byte
	text, high, low := room[:], spell(uint64(n/1e8)), spell(uint64(n%1e8))
	putWord(text, 1, high|'0'*ones)
	putWord(text, 9, low|'0'*ones)
	leading, trailing := bits.TrailingZeros64(high)>>3, bits.LeadingZeros64(low)>>3
	leading += leading >> 3 * (bits.TrailingZeros64(low) >> 3)
	trailing += trailing >> 3 * (bits.LeadingZeros64(high) >> 3)
	point := 17 - scale
	start, end := min(1+leading, point-1), point
	if trailing < scale {
		first, second := word(text, point), word(text, point+8)
		putWord(text, point+1, first)
		putWord(text, point+9, second)
		text[point], end = '.', 18-trailing
	}
	if f < 0 {
		start--
		text[start] = '-'
	}
	return append(dst, text[start:end]...)
}

// spell undoes digitValue: it returns the eight digits of n, one in each byte.
func spell(n uint64) uint64 {
	w := n/1e4 | n%1e4<<32
	hundreds := w * 10486 >> 20 & 0x0000007f0000007f
	w = hundreds | (w-100*hundreds)<<16
	tens := w * 103 >> 10 & 0x000f000f000f000f
	return tens | (w-10*tens)<<8
}

func appendAnyFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case size > math.MaxFloat64 || math.IsNaN(f):
		return append(dst, "null"...)
	case size < 1<<53 && f == math.Trunc(f):
		return strconv.AppendInt(dst, int64(f), 10)
	case size >= 1e-6 && size < 1e21:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	if n := len(dst); dst[n-3] == '-' && dst[n-2] == '0' { // e-07 is e-7
		dst = append(dst[:n-2], dst[n-1])
	}
	return dst
}
