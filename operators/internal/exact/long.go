package exact

import "slices"

const (
	limbDigits = 9
	limbBase   = 1_000_000_000
)

// long is a decimal of any length: the sum of limbs[i] × limbBase^(low+i).
// Limbs have signs, and carry only when they near overflow. (math/big would
// bring fmt and reflect into the module.)
type long struct {
	limbs []int64
	low   int
}

// add adds v × 10^exponent.
func (l *long) add(v int64, exponent int) {
	shift := (exponent%limbDigits + limbDigits) % limbDigits
	for at := (exponent - shift) / limbDigits; v != 0; at, v = at+1, v/limbBase {
		l.addLimb(at, v%limbBase*powers[shift])
	}
}

// addLimb adds v × limbBase^at, where v is within bound.
func (l *long) addLimb(at int, v int64) {
	if len(l.limbs) == 0 {
		l.low = at
	}
	for ; at < l.low; l.low-- {
		l.limbs = slices.Insert(l.limbs, 0, 0)
	}
	for at >= l.low+len(l.limbs) {
		l.limbs = append(l.limbs, 0)
	}
	total := l.limbs[at-l.low] + v
	if abs(total) < bound {
		l.limbs[at-l.low] = total
		return
	}
	l.limbs[at-l.low] = total % limbBase
	l.addLimb(at+1, total/limbBase)
}

// appendDigits appends the magnitude in units of limbBase^low, perhaps after some zeros.
func (l *long) appendDigits(dst []byte) (digits []byte, negative bool) {
	digits, ok := l.appendCarried(dst, 1)
	if !ok {
		digits, _ = l.appendCarried(dst, -1)
	}
	slices.Reverse(digits[len(dst):])
	return digits, !ok
}

// appendCarried appends the digits of sign × l, lowest first, unless that is negative.
func (l *long) appendCarried(dst []byte, sign int64) (_ []byte, ok bool) {
	var carry int64
	for i := 0; i < len(l.limbs) || carry > 0; i++ {
		if i < len(l.limbs) {
			carry += sign * l.limbs[i]
		}
		limb := (carry%limbBase + limbBase) % limbBase
		carry = (carry - limb) / limbBase
		for range limbDigits {
			dst, limb = append(dst, byte('0'+limb%10)), limb/10
		}
	}
	return dst, carry == 0
}
