package field

import (
	"math"
	"strconv"
)

// maxDigits is how many decimal digits always fit an int64.
const maxDigits = 18

// The tables are a power of two long, so that a mask replaces the bounds check.
var (
	powers      = [16]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}
	floatPowers = [32]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}
)

// Decimal returns a number exactly, as digits ÷ 10^scale. It reports false for
// one with an exponent or over 18 digits, and for what is not a number.
func (v Value) Decimal() (digits int64, scale int, ok bool) {
	if v.Kind() != Number {
		return 0, 0, false
	}
	if cap(v) >= spare {
		// Up to 16 digits, then up to 8 after the point, with no jump.
		minus := isByte(word(v, 0), '-')
		high, low := word(v, minus), word(v, minus+8)
		a := digitBytes(high)
		b := a >> 3 * digitBytes(low)
		at := minus + a + b
		point := isByte(word(v, at), '.')
		fraction := word(v, at+1)
		scale = digitBytes(fraction) * point
		if at+point+scale == len(v) && scale >= point && a+b+scale <= maxDigits {
			n := (digitValue(high, a)*powers[b&15]+digitValue(low, b))*powers[scale&15] + digitValue(fraction, scale)
			return int64(n) * int64(1-2*minus), scale, true
		}
	}
	return v.longDecimal()
}

func (v Value) longDecimal() (digits int64, scale int, ok bool) {
	sign, count := int64(1), 0
	if v[0] == '-' {
		sign, v = -1, v[1:]
	}
	for at := 0; at < len(v); {
		n := 1
		switch {
		case v[at] == '.':
			scale = len(v) - at - 1
		case v[at]-'0' > 9:
			return 0, 0, false
		case at+8 <= cap(v):
			n = min(digitBytes(word(v, at)), len(v)-at)
			digits, count = digits*int64(powers[n&15])+int64(digitValue(word(v, at), n)), count+n
		default:
			digits, count = digits*10+int64(v[at]-'0'), count+1
		}
		at += n
	}
	if count > maxDigits {
		return 0, 0, false
	}
	return sign * digits, scale, true
}

// Float returns the float64 nearest to a number: infinite if it is too large.
func (v Value) Float() (float64, bool) {
	if digits, scale, ok := v.Decimal(); ok && uint64(digits+1<<53) <= 1<<54 {
		return float64(digits) / floatPowers[scale&31], true // both are exact, so this rounds once
	}
	if v.Kind() != Number {
		return 0, false
	}
	f, err := strconv.ParseFloat(stringOf(v), 64)
	return f, err == nil || math.IsInf(f, 0)
}

// Int returns a number that is written with no point or exponent and fits an int64.
func (v Value) Int() (int64, bool) {
	if digits, scale, ok := v.Decimal(); ok && scale == 0 {
		return digits, true
	}
	if v.Kind() != Number {
		return 0, false
	}
	sign, limit := int64(1), "9223372036854775807"
	if v[0] == '-' {
		sign, limit, v = -1, "9223372036854775808", v[1:]
	}
	if len(v) != len(limit) || skipDigits(v, 0) != len(v) || stringOf(v) > limit {
		return 0, false
	}
	head, _, _ := v[:maxDigits].longDecimal()
	return sign*head*10 + sign*int64(v[maxDigits]-'0'), true
}
