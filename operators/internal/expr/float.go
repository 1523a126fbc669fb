package expr

import (
	"math"
	"math/bits"

	"github.com/weir/weir/sdk/field"
)

// AppendFloat is field.AppendFloat, but several times faster in Wasm for a float that needs 16 or 17 digits.
func AppendFloat(dst []byte, f float64) []byte {
	if c, ok := shortestDecimal(f); ok {
		return AppendDecimal(dst, c.Digits, c.Form)
	}
	return field.AppendFloat(dst, f)
}

var powersOfFive = func() (p [32]uint64) {
	p[0] = 1
	for i := 1; i <= 23; i++ {
		p[i] = 5 * p[i-1]
	}
	return p
}()

// shortestDecimal returns the decimal that strconv would write for f. Its scale may be
// up to 22. It gives up on a float that is large, small, or halfway between two decimals.
func shortestDecimal(f float64) (c field.Cell, ok bool) {
	size := math.Abs(f)
	if !(size >= 1e-5 && size < 1e15) {
		return c, f == 0 && !math.Signbit(f)
	}
	word := math.Float64bits(size)
	mantissa, exponent := word&(1<<52-1)|1<<52, int(word>>52)-1075

	// size × 10^scale is exactly digits + rest ÷ 2^shift, and digits has 17 or 18 of them.
	scale := 16 - (exponent+52)*78913>>18
	shift := uint(-exponent-scale) & 63
	// The next float is ulp ÷ 2^shift away. All within half of that reads back as f.
	ulp := powersOfFive[scale&31]
	high, low := bits.Mul64(mantissa, ulp)
	digits, rest := high<<(64-shift)|low>>shift, low&(1<<shift-1)

	// Of the multiples of a unit only the nearest can do, and 1 always does.
	for places := 3; ; places-- {
		unit := uint64(powers[places&31])
		kept := digits / unit
		below := (digits-kept*unit)<<shift | rest
		above := unit<<shift - below
		distance, reach := min(below, above), ulp
		if below < above && mantissa == 1<<52 { // the float below is nearer
			reach /= 2
		}
		if 2*distance > reach && places > 0 {
			continue
		}
		if above < below {
			kept++
		}
		c = field.Cell{Digits: int64(kept), Form: field.Form(scale - places)}
		if places == 3 && kept%10 == 0 { // it may end in many zeros
			c = lessZeros(lessZeros(c, 8), 4)
		}
		c = shortest(c)
		if f < 0 {
			c.Digits = -c.Digits
		}
		return c, above != below && 2*distance < reach && c.Form >= 0
	}
}

// lessZeros takes so many zeros off the end of a decimal's fraction, if it has them.
func lessZeros(c field.Cell, zeros field.Form) field.Cell {
	if unit := powers[zeros&31]; c.Form >= zeros && c.Digits%unit == 0 {
		return field.Cell{Digits: c.Digits / unit, Form: c.Form - zeros}
	}
	return c
}
