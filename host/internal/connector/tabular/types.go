package tabular

import (
	"bytes"
	"math"

	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/sdk/field"
)

// Type is what a column needs to be to hold all its values.
type Type uint8

// The types.
const (
	Null Type = iota
	Bool
	Int
	Float
	// Exact is for numbers that neither Int nor Float would keep.
	Exact
	Date
	// Clock is a date and time with no zone, and Instant one with.
	Clock
	Instant
	Text
	JSON
)

// Seen is a set of the kinds of value. It is stored, so new kinds go last.
type Seen uint16

const (
	boolean Seen = 1 << iota
	whole
	// large is a whole number that a float64 may round, and huge a number beyond an int64 or a float64.
	large
	huge
	fraction
	date
	clock
	instant
	nanoseconds
	text
	nested

	numbers = whole | large | huge | fraction
	times   = date | clock | instant | nanoseconds
)

// Type returns the narrowest that loses nothing.
func (s Seen) Type() Type {
	switch {
	case s == 0:
		return Null
	case s&nested != 0:
		return JSON
	case s == boolean:
		return Bool
	case s&^numbers == 0:
		return s.numberType()
	case s&^times != 0:
		return Text
	case s&instant != 0:
		return Instant
	case s&clock != 0:
		return Clock
	}
	return Date
}

func (s Seen) numberType() Type {
	switch {
	case s&huge != 0, s&large != 0 && s&fraction != 0:
		return Exact
	case s&fraction != 0:
		return Float
	}
	return Int
}

// Nanoseconds reports whether a time had digits beyond microseconds.
func (s Seen) Nanoseconds() bool { return s&nanoseconds != 0 }

// Outgrows reports whether a column of type Int, Float or Date would lose some of the numbers or times.
func (s Seen) Outgrows(t Type) bool {
	return t == Int && s&(huge|fraction) != 0 || t == Float && s&(large|huge) != 0 || t == Date && s&(clock|instant) != 0
}

func (s Seen) with(v field.Value) Seen {
	switch v.Kind() {
	case field.Bool:
		return s | boolean
	case field.Number:
		return s | kindOfNumber(v)
	case field.String:
		if s&text != 0 {
			return s
		}
		return s | kindOfText(v[1:len(v)-1])
	case field.Array, field.Object:
		return s | nested
	default:
		return s
	}
}

// A float64 holds whole numbers up to floatWholes. A longer decimal with at most moneyScale places is an amount, whose last digits count.
const floatWholes, moneyScale = 1 << 53, 4

func kindOfNumber(v field.Value) Seen {
	if digits, scale, short := v.Decimal(); short {
		return kindOfDecimal(digits, scale)
	}
	if n, isInt := v.Int(); isInt {
		return kindOfDecimal(n, 0)
	}
	if f, _ := v.Float(); math.Abs(f) <= floatWholes || bytes.ContainsAny(v, "eE") && !math.IsInf(f, 0) {
		return fraction
	}
	return huge
}

func kindOfDecimal(digits int64, scale int) Seen {
	switch {
	case scale > 0 && scale <= moneyScale && (digits > floatWholes || digits < -floatWholes):
		return huge
	case scale > 0:
		return fraction
	case digits > floatWholes || digits < -floatWholes:
		return large
	}
	return whole
}

// kindOfText takes only ISO 8601's own spellings for times, since a code may look like any other.
func kindOfText(s []byte) Seen {
	const day, minute = len("2006-01-02"), len("2006-01-02T15:04")
	if len(s) < day || s[4] != '-' || s[7] != '-' {
		return text
	}
	nanos, isTime := eventtime.ISO(s)
	switch {
	case isTime && len(s) == day:
		return date
	case !isTime || len(s) < minute || s[day] != 'T' && s[day] != ' ' || s[day+3] != ':':
		return text
	}
	kind := clock
	if s[len(s)-1] == 'Z' || len(bytes.TrimLeft(s[minute:], "0123456789:.")) > 0 {
		kind = instant
	}
	if nanos%1000 != 0 {
		kind |= nanoseconds
	}
	return kind
}
