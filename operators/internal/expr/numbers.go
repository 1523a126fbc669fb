package expr

import (
	"math"

	"github.com/weir/weir/sdk/field"
)

func numberFunctions() []function {
	return []function{
		{usage: "abs(x)", takes: "n", gives: field.Number, apply: abs},
		{usage: "round(x[, places])", takes: "n|i", gives: field.Number, apply: nearest.apply},
		{usage: "floor(x)", takes: "n", gives: field.Number, apply: down.apply},
		{usage: "ceil(x)", takes: "n", gives: field.Number, apply: up.apply},
		{usage: "sqrt(x)", takes: "n", gives: field.Number, apply: sqrt},
		{usage: "ln(x)", takes: "n", gives: field.Number, apply: ln},
		{usage: "pow(x, y)", takes: "nn", gives: field.Number, apply: pow},
		{usage: "least(a, b, ...)", takes: "v*", prepare: less.extreme, lenient: true},
		{usage: "greatest(a, b, ...)", takes: "v*", prepare: greater.extreme, lenient: true},
	}
}

func abs(b *Batch, args []field.Cell) field.Cell {
	switch x := args[0]; {
	case x.Form >= 0:
		return field.Cell{Digits: magnitude(x.Digits), Form: x.Form}
	case x.Form == formFloat:
		return inexact(math.Abs(floatOf(x)))
	default:
		l := b.operand(0, x)
		l.negative = false
		return b.longCell(l)
	}
}

// rounding is a direction. To the nearest, halves go away from zero.
type rounding int

const (
	nearest rounding = iota
	down
	up
)

func (r rounding) apply(b *Batch, args []field.Cell) field.Cell {
	x, places := args[0], 0
	if len(args) > 1 {
		places = int(max(-maxExact, min(args[1].Digits, maxExact)))
	}
	switch {
	case x.Form == formFloat:
		return r.ofFloat(floatOf(x), places)
	case x.Form < 0 || places < 0:
		return r.ofLong(b, x, places)
	case places >= int(x.Form):
		return field.Cell{Digits: x.Digits, Form: x.Form}
	}
	unit := powers[(int(x.Form)-places)&31]
	digits, rest := x.Digits/unit, magnitude(x.Digits%unit)
	if rest != 0 && r.leavesZero(x.Digits < 0, 2*rest >= unit) {
		digits += x.Digits>>63 | 1
	}
	return field.Cell{Digits: digits, Form: field.Form(places)}
}

// leavesZero says which way a number goes that has something cut off.
func (r rounding) leavesZero(negative, halfOrMore bool) bool {
	if r == nearest {
		return halfOrMore
	}
	return negative == (r == down)
}

func (r rounding) ofFloat(f float64, places int) field.Cell {
	unit := math.Pow10(max(places, -places))
	switch {
	case r == down:
		f = math.Floor(f)
	case r == up:
		f = math.Ceil(f)
	case places < 0 && math.IsInf(unit, 0):
		f = 0
	case places < 0:
		f = math.Round(f/unit) * unit
	case places <= maxScale && math.Abs(f*unit) < maxExactFloat:
		return field.Cell{Digits: int64(math.Round(f * unit)), Form: field.Form(places)}
	case math.Abs(f*unit) < maxExactFloat:
		f = math.Round(f*unit) / unit
	}
	if math.Abs(f) < maxExactFloat && f == math.Trunc(f) {
		return whole(int(f))
	}
	return inexact(f)
}

func (r rounding) ofLong(b *Batch, x field.Cell, places int) field.Cell {
	l := b.operand(0, x)
	cut := -places - l.exponent
	if cut <= 0 || len(l.digits) == 0 {
		return b.longCell(l)
	}
	away := r.leavesZero(l.negative, l.digit(cut-1) >= 5)
	l.digits = l.digits[:max(0, len(l.digits)-cut)]
	l.exponent = -places
	if !away {
		return b.longCell(l)
	}
	unit := &b.operands[1]
	*unit = long{digits: append(unit.digits[:0], '1'), exponent: -places, negative: l.negative}
	b.result.setSum(l, unit)
	return b.longCell(&b.result)
}

func sqrt(b *Batch, args []field.Cell) field.Cell {
	f := b.float(args[0])
	if f < 0 {
		return b.unreadable(args[0], "the argument of sqrt", "is negative")
	}
	return inexact(math.Sqrt(f))
}

func ln(b *Batch, args []field.Cell) field.Cell {
	f := b.float(args[0])
	if f <= 0 {
		return b.unreadable(args[0], "the argument of ln", "is not above 0")
	}
	return inexact(math.Log(f))
}

func pow(b *Batch, args []field.Cell) field.Cell {
	return inexact(math.Pow(b.float(args[0]), b.float(args[1])))
}

// extreme prepares least or greatest, which pass over nulls. If any argument is
// a time or a number, all are read as that.
func (o outcomes) extreme(_ *parser, operands []operand) apply {
	return func(b *Batch, args []field.Cell) field.Cell {
		numbers, times := false, false
		for _, c := range args {
			numbers = numbers || isNumber(c) || c.Form == field.FormBool
			times = times || c.Form == formTime
		}
		best := null()
		for i, c := range args {
			if times {
				c = b.time(c, operands[i].source, b.usualTimes)
			} else if numbers || !isText(c) {
				c = b.number(c, operands[i].source)
			}
			if c.Form == Fault {
				return c
			}
			if !isNull(c) && (isNull(best) || b.compare(c, best, true) == o) {
				best = c
			}
		}
		return best
	}
}
