// Package exact adds decimal numbers with no rounding, so that a sum does not
// depend on the order or grouping of its terms.
package exact

import (
	"math"
	"strconv"

	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk/field"
)

const (
	// bound is above any term or total held in one word, so adding two cannot overflow.
	bound = 1 << 61
	// maxPrinted is the longest sum written in full. Others are rounded to a float64.
	maxPrinted = 42
	// minExponent is where digits are dropped, well below the least float64.
	minExponent = -400
)

var (
	powers = [32]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}
	// limits[i] bounds what can be multiplied by 10^i.
	limits = func() (l [32]int64) {
		for i := range 19 {
			l[i] = bound / powers[i]
		}
		return l
	}()
)

// Sum is digits ÷ 10^scale, plus whatever did not fit there. The zero Sum is 0.
type Sum struct {
	digits int64
	scale  int
	rest   long
}

func abs(v int64) int64 { return (v ^ v>>63) - v>>63 }

// Fits reports whether a total may be held in one word and added to.
func Fits(total int64) bool { return uint64(total+bound) < 2*bound }

// Float returns digits ÷ 10^scale, and whether that is surely the nearest float64.
func Float(digits int64, scale int) (f float64, nearest bool) {
	return float64(digits) / float64(powers[scale&31]), uint64(digits+1<<53) <= 1<<54
}

// Add adds two decimals, each digits ÷ 10^scale, if the result fits.
func Add(a int64, aScale int, b int64, bScale int) (digits int64, scale int, ok bool) {
	if aScale < bScale {
		a, aScale, b, bScale = b, bScale, a, aScale
	}
	shift := (aScale - bScale) & 31
	digits = a + b*powers[shift]
	return digits, aScale, abs(b) < limits[shift] && Fits(digits)
}

// Add adds digits ÷ 10^scale, which must fit.
func (s *Sum) Add(digits int64, scale int) {
	if total := s.digits + digits; scale == s.scale && Fits(total) {
		s.digits = total
	} else if total, finer, ok := Add(s.digits, s.scale, digits, scale); ok {
		s.digits, s.scale = total, finer
	} else {
		s.rest.add(s.digits, -s.scale)
		s.digits, s.scale = digits, scale
	}
}

// AddNumber adds a number written in any way. It must be within the range of a float64.
func (s *Sum) AddNumber(v field.Value) {
	var room [32]byte
	digits, exponent := order.AppendDigits(room[:0], v)
	for end := len(digits); end > 0; end, exponent = end-limbDigits, exponent+limbDigits {
		var n int64
		for _, c := range digits[max(0, end-limbDigits):end] {
			n = n*10 + int64(c-'0')
		}
		if v[0] == '-' {
			n = -n
		}
		if exponent >= minExponent {
			s.rest.add(n, exponent)
		}
	}
}

// Merge adds other.
func (s *Sum) Merge(other *Sum) {
	s.Add(other.digits, other.scale)
	for i, limb := range other.rest.limbs {
		s.rest.addLimb(other.rest.low+i, limb)
	}
}

// Float returns the nearest float64.
func (s *Sum) Float() float64 {
	if f, nearest := Float(s.digits, s.scale); nearest && len(s.rest.limbs) == 0 {
		return f
	}
	var room [64]byte
	f, _ := strconv.ParseFloat(string(s.AppendDecimal(room[:0])), 64) // infinite if out of range
	return f
}

// AppendJSON appends s as a JSON number.
func (s *Sum) AppendJSON(dst []byte) []byte {
	full := s.AppendDecimal(dst)
	if len(full)-len(dst) > maxPrinted {
		if f := s.Float(); !math.IsInf(f, 0) {
			return field.AppendFloat(dst, f)
		}
	}
	return full
}

// AppendDecimal appends s with all its digits.
func (s *Sum) AppendDecimal(dst []byte) []byte {
	var room [64]byte
	if len(s.rest.limbs) == 0 {
		return appendScaled(dst, s.digits < 0, strconv.AppendInt(room[:0], abs(s.digits), 10), -s.scale)
	}
	s.rest.add(s.digits, -s.scale)
	s.digits = 0
	digits, negative := s.rest.appendDigits(room[:0])
	return appendScaled(dst, negative, digits, s.rest.low*limbDigits)
}

// appendScaled appends digits × 10^exponent with no needless zeros.
func appendScaled(dst []byte, negative bool, digits []byte, exponent int) []byte {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	if len(digits) == 0 {
		return append(dst, '0')
	}
	for exponent < 0 && digits[len(digits)-1] == '0' {
		digits, exponent = digits[:len(digits)-1], exponent+1
	}
	if negative {
		dst = append(dst, '-')
	}
	switch whole := len(digits) + exponent; {
	case exponent >= 0:
		return appendZeros(append(dst, digits...), exponent)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(appendZeros(append(dst, "0."...), -whole), digits...)
	}
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}
