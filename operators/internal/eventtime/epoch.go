package eventtime

import (
	"math"

	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk/field"
)

const guessUnit = -1

var nanoseconds = [16]int64{0: 1, 3: 1e3, 6: 1e6, 9: 1e9}

func unitNamed(layout string) int {
	switch layout {
	case "unix", "%s":
		return 9
	case "unix_ms":
		return 6
	case "unix_us":
		return 3
	case "unix_ns":
		return 0
	default:
		return guessUnit
	}
}

// unitOf is the unit of a number of about this size. The guess is right from March 1973 on.
func (p *Parser) unitOf(size float64) int {
	switch {
	case p.unit != guessUnit:
		return p.unit
	case size < 1e11:
		return 9
	case size < 1e14:
		return 6
	case size < 1e17:
		return 3
	default:
		return 0
	}
}

func (p *Parser) wholeEpoch(n int64) (int64, bool) {
	unit := nanoseconds[p.unitOf(math.Abs(float64(n)))&15]
	near := float64(n) * float64(unit)
	return n * unit, near >= minSeconds*1e9 && near < maxSeconds*1e9
}

// Wholes returns the whole numbers from low up to high that Parse takes for the
// times from one up to another, each times unit. n is one of them. They may be
// none, if the parser does not read all such numbers alike.
func (p *Parser) Wholes(n, from, to int64) (low, high, unit int64) {
	power := p.unitOf(math.Abs(float64(n)))
	unit = nanoseconds[power]
	low, high = (max(from, 0)+unit-1)/unit, (min(to, maxSeconds*1e9)+unit-1)/unit
	if p.layout != "" || n < 0 || p.unitOf(float64(low)) != power || p.unitOf(float64(high)) != power {
		return 0, 0, 0
	}
	return low, high, unit
}

// epoch reads a number of any form, rounding down to a nanosecond.
func (p *Parser) epoch(v field.Value) (int64, error) {
	if n, ok := v.Int(); ok {
		if t, ok := p.wholeEpoch(n); ok {
			return t, nil
		}
		return 0, errRange
	}
	f, _ := v.Float()
	unit := p.unitOf(math.Abs(f))
	if near := f * float64(nanoseconds[unit]); near < minSeconds*1e9 || near >= maxSeconds*1e9 {
		return 0, errRange
	}
	var room [32]byte
	digits, exponent := order.AppendDigits(room[:0], v)
	if len(digits) == 0 {
		return 0, nil
	}
	whole := len(digits) + exponent + unit
	var t int64
	for i := range whole {
		if t *= 10; i < len(digits) {
			t += int64(digits[i] - '0')
		}
	}
	if v[0] != '-' {
		return t, nil
	}
	if whole < len(digits) {
		t++
	}
	return -t, nil
}
