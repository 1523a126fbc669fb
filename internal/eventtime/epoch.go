package eventtime

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"github.com/weir/weir/sdk/field"
)

const guessUnit = -1

var nanoseconds = [16]int64{0: 1, 3: 1e3, 6: 1e6, 9: 1e9}

var errPacked = errors.New("looks like a date without separators but is none; " +
	"set time_layout to unix or unix_ms if it counts from the epoch, and otherwise to its form")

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

// secondsIn1970 is the first number that, as seconds, is past that year.
const secondsIn1970 = 365 * secondsPerDay

// packed reports whether any number from low to high has the look of 20240305, 202403050112 or
// 20240305011234, with a year from 1900 to 2099. Counted from the epoch, those would be in 1970,
// in 1976 or out of range. Ten digits are always seconds, since 2024030501 is in our own time.
func packed(low, high int64) bool {
	return high >= 19e6 && low < 21e6 || high >= 19e10 && low < 21e10 || high >= 19e12 && low < 21e12
}

// plain reports whether the numbers from low to high count from the epoch, with nothing to be said about them.
func (p *Parser) plain(low, high int64) bool {
	return p.unit != guessUnit || !packed(low, high) && (low >= secondsIn1970 || p.doubted&in1970 != 0)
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
	low = (max(from, 0) + unit - 1) / unit
	high = (min(to, maxSeconds*1e9) + unit - 1) / unit
	if p.layout != nil || n < low || n >= high || !p.plain(low, high) || p.unitOf(float64(low)) != power || p.unitOf(float64(high)) != power {
		return 0, 0, 0
	}
	return low, high, unit
}

// number reads one of any form.
func (p *Parser) number(v field.Value) (int64, error) {
	if p.unit != guessUnit {
		return p.epoch(v)
	}
	if n, ok := v.Int(); ok && packed(n, n) {
		digits := strconv.FormatInt(n, 10)
		r, ok := yearFirst(digits[:8] + "T" + (digits[8:] + "000000")[:6])
		if !ok || r.noDay {
			return 0, errPacked
		}
		return p.place(r, v)
	}
	t, err := p.epoch(v)
	if err == nil && t >= 0 && t < secondsIn1970*1e9 {
		p.note(in1970, v)
	}
	return t, err
}

// epoch reads a count since the epoch, rounding down to a nanosecond.
func (p *Parser) epoch(v field.Value) (int64, error) {
	f, _ := v.Float()
	unit := nanoseconds[p.unitOf(math.Abs(f))]
	if near := f * float64(unit); near < minSeconds*1e9 || near >= maxSeconds*1e9 {
		return 0, errRange
	}
	if bytes.ContainsAny(v, "eE") {
		v = strconv.AppendFloat(nil, f, 'f', -1, 64)
	}
	whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(v, []byte("-")), []byte("."))
	t, _ := strconv.ParseInt(stringOf(whole), 10, 64) // It is in range.
	t *= unit
	for len(fraction) > 0 && unit > 1 {
		unit /= 10
		t += int64(fraction[0]-'0') * unit
		fraction = fraction[1:]
	}
	if v[0] != '-' {
		return t, nil
	}
	if len(bytes.Trim(fraction, "0")) > 0 {
		t++
	}
	return -t, nil
}
