package expr

import (
	"cmp"
	"math"
	"math/bits"
	"strconv"

	"github.com/weir/weir/sdk/field"
)

// number is an operand or result of arithmetic. Whole numbers stay exact while they fit an int64.
type number struct {
	class class
	whole int64
	float float64
}

// class is ordered so that a result has the lesser class of its operands.
type class int

const (
	none class = iota
	inexact
	whole
)

func wholeNumber(i int64) number { return number{whole, i, float64(i)} }

// floatResult is f, unless it is not finite or an operand was not a number.
func floatResult(a, b number, f float64) number {
	if min(a.class, b.class) == none || math.IsNaN(f) || math.IsInf(f, 0) {
		return number{}
	}
	return number{class: inexact, float: f}
}

func numberOf(v field.Value) number {
	if i, ok := v.Int(); ok {
		return wholeNumber(i)
	}
	if f, ok := v.Float(); ok {
		return number{class: inexact, float: f}
	}
	return number{}
}

func (n number) appendTo(dst []byte) []byte {
	switch {
	case n.class == whole && math.Abs(n.float) >= 1<<53:
		return strconv.AppendInt(dst, n.whole, 10)
	case n.class != none:
		return field.AppendFloat(dst, n.float)
	default:
		return dst
	}
}

func compareNumbers(a, b number) (sign int, ok bool) {
	class := min(a.class, b.class)
	if class == whole {
		return cmp.Compare(a.whole, b.whole), true
	}
	return cmp.Compare(a.float, b.float), class != none
}

func operation(symbol string) func(a, b number) number {
	switch symbol {
	case "+":
		return add
	case "-":
		return subtract
	case "*":
		return multiply
	case "/":
		return divide
	default:
		return remainder
	}
}

func bothWhole(a, b number) bool { return a.class == whole && b.class == whole }

func add(a, b number) number {
	if sum := a.whole + b.whole; bothWhole(a, b) && (sum^a.whole)&(sum^b.whole) >= 0 {
		return wholeNumber(sum)
	}
	return floatResult(a, b, a.float+b.float)
}

func subtract(a, b number) number {
	if difference := a.whole - b.whole; bothWhole(a, b) && (a.whole^b.whole)&(a.whole^difference) >= 0 {
		return wholeNumber(difference)
	}
	return floatResult(a, b, a.float-b.float)
}

func multiply(a, b number) number {
	// A product that overflowed is out by a multiple of 2^64.
	product, near := a.whole*b.whole, a.float*b.float
	if bothWhole(a, b) && math.Abs(float64(product)-near) < 1<<62 {
		return wholeNumber(product)
	}
	return floatResult(a, b, near)
}

func divide(a, b number) number {
	if bothWhole(a, b) && b.whole != 0 && a.whole != math.MinInt64 && a.whole%b.whole == 0 {
		return wholeNumber(a.whole / b.whole)
	}
	return floatResult(a, b, a.float/b.float)
}

func remainder(a, b number) number {
	if bothWhole(a, b) && b.whole != 0 {
		return wholeNumber(a.whole % b.whole)
	}
	return floatResult(a, b, math.Mod(a.float, b.float))
}

// longRemainder is exact for a positive whole number of any length, such as an id.
func longRemainder(digits field.Value, divisor int64) (number, bool) {
	if divisor <= 0 {
		return number{}, false
	}
	var rest uint64
	for _, c := range digits {
		if c-'0' > 9 {
			return number{}, false
		}
		high, low := bits.Mul64(rest, 10)
		low, carry := bits.Add64(low, uint64(c-'0'), 0)
		rest = bits.Rem64(high+carry, low, uint64(divisor))
	}
	return wholeNumber(int64(rest)), true
}
