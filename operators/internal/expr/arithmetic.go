package expr

import (
	"math"

	"github.com/weir/weir/sdk/field"
)

// quotientPlaces is how many more places than its dividend a quotient may have and still be exact.
const quotientPlaces = 6

// arithmetic is one of + - * / %.
type arithmetic struct {
	operator    byte
	left, right operand
}

func (a *arithmetic) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	x := a.left.eval(b, rows, out)
	y := a.right.eval(b, rows, &b.borrow().column)
	// Each loop does the usual case and makes no call, so its variables stay in registers.
	var rest []uint8
	room := &b.borrow().rows
	switch a.operator {
	case '+':
		rest = addDecimals(rows, x, y, 1, out, room)
	case '-':
		rest = addDecimals(rows, x, y, -1, out, room)
	case '*':
		rest = multiplyDecimals(rows, x, y, out, room)
	case '/':
		rest = divideDecimals(rows, x, y, out, room)
	default:
		rest = decimalRemainders(rows, x, y, out, room)
	}
	for _, row := range rest {
		out[row] = b.calculate(a.operator, b.number(x[row], a.left.source), b.number(y[row], a.right.source))
	}
	b.giveBack(2)
	return out
}

// These four return, in rest, the rows that they could not do.

func addDecimals(rows []uint8, x, y *field.Column, sign int64, out *field.Column, rest *rowList) []uint8 {
	touch(x, y, out, rest)
	left := 0
	for _, row := range rows {
		xScale, yScale := x[row].Form, y[row].Form
		scale := max(xScale, yScale)
		a, aFits := scaled(x[row].Digits, scale-xScale)
		b, bFits := scaled(y[row].Digits, scale-yScale)
		if sum := a + sign*b; xScale|yScale >= 0 && aFits && bFits && magnitude(sum) < decimalBound {
			out[row] = field.Cell{Digits: sum, Form: scale}
		} else {
			rest[uint8(left)] = row
			left++
		}
	}
	return rest[:left]
}

func multiplyDecimals(rows []uint8, x, y, out *field.Column, rest *rowList) []uint8 {
	touch(x, y, out, rest)
	left := 0
	for _, row := range rows {
		xScale, yScale := x[row].Form, y[row].Form
		a, b := x[row].Digits, y[row].Digits
		if near := float64(a) * float64(b); xScale|yScale >= 0 && xScale+yScale <= maxScale && near*near < 0.99*decimalBound*decimalBound {
			out[row] = field.Cell{Digits: a * b, Form: xScale + yScale}
		} else {
			rest[uint8(left)] = row
			left++
		}
	}
	return rest[:left]
}

func divideDecimals(rows []uint8, x, y, out *field.Column, rest *rowList) []uint8 {
	touch(x, y, out, rest)
	left := 0
	for _, row := range rows {
		xScale, yScale := x[row].Form, y[row].Form
		// Signed division is a call.
		digits, divisor := uint64(magnitude(x[row].Digits)), uint64(magnitude(y[row].Digits))
		sign := (x[row].Digits^y[row].Digits)>>63 | 1
		// With these bounds nothing below overflows, and each operand of the float division is exact.
		if xScale|yScale < 0 || xScale|yScale > 7 || divisor == 0 ||
			int64(digits) >= headroom[(3+yScale)&31] || int64(divisor) >= headroom[(3+xScale)&31] {
			rest[uint8(left)] = row
			left++
			continue
		}
		digits *= uint64(powers[yScale&31])
		places := quotientPlaces
		for int64(digits) >= headroom[places&31] {
			places--
		}
		if digits*uint64(powers[places&31])%divisor != 0 {
			quotient := float64(sign*int64(digits)) / float64(int64(divisor)*powers[xScale&31])
			out[row] = field.Cell{Digits: int64(math.Float64bits(quotient)), Form: formFloat}
			continue
		}
		for digits%divisor != 0 {
			digits *= 10
			xScale++
		}
		out[row] = field.Cell{Digits: sign * int64(digits/divisor), Form: xScale}
	}
	return rest[:left]
}

func decimalRemainders(rows []uint8, x, y, out *field.Column, rest *rowList) []uint8 {
	touch(x, y, out, rest)
	left := 0
	for _, row := range rows {
		if scale := x[row].Form; scale >= 0 && scale == y[row].Form && y[row].Digits != 0 {
			out[row] = field.Cell{Digits: x[row].Digits % y[row].Digits, Form: scale}
		} else {
			rest[uint8(left)] = row
			left++
		}
	}
	return rest[:left]
}

// calculate takes any two results of Batch.number.
func (b *Batch) calculate(operator byte, x, y field.Cell) field.Cell {
	switch {
	case isNull(x) || isNull(y):
		return null()
	case x.Form == Fault:
		return x
	case y.Form == Fault:
		return y
	case x.Form != formFloat && y.Form != formFloat:
		if result, ok := b.exactly(operator, x, y); ok {
			return result
		}
	}
	switch p, q := b.float(x), b.float(y); operator {
	case '+':
		return inexact(p + q)
	case '-':
		return inexact(p - q)
	case '*':
		return inexact(p * q)
	case '/':
		return inexact(p / q)
	default:
		return inexact(math.Mod(p, q))
	}
}

func (b *Batch) exactly(operator byte, x, y field.Cell) (result field.Cell, ok bool) {
	if x.Form|y.Form >= 0 {
		if result, ok := b.withDecimals(operator, x, y); ok {
			return result, true
		}
	}
	p, q := b.operand(0, x), b.operand(1, y)
	switch {
	case operator == '%' && q.modest() && p.exponent <= maxExact: // an id of any length
		ok = b.result.setRemainder(p, q)
	case !p.modest() || !q.modest():
	case operator == '/':
		ok = b.result.setQuotient(p, q)
	case operator == '*':
		b.result.setProduct(p, q)
		ok = true
	default:
		q.negative = q.negative != (operator == '-')
		b.result.setSum(p, q)
		ok = true
	}
	if !ok {
		return result, false
	}
	return b.longCell(&b.result), true
}

// withDecimals gives one pair, which may have been text, to the loop for its operator.
func (b *Batch) withDecimals(operator byte, x, y field.Cell) (field.Cell, bool) {
	p, q := b.borrow(), b.borrow()
	b.giveBack(2)
	p.column[0] = x
	q.column[0] = y
	p.rows[0] = 0
	var rest []uint8
	rows := p.rows[:1]
	switch operator {
	case '+':
		rest = addDecimals(rows, &p.column, &q.column, 1, &p.column, &q.rows)
	case '-':
		rest = addDecimals(rows, &p.column, &q.column, -1, &p.column, &q.rows)
	case '*':
		rest = multiplyDecimals(rows, &p.column, &q.column, &p.column, &q.rows)
	case '/':
		rest = divideDecimals(rows, &p.column, &q.column, &p.column, &q.rows)
	default:
		m, n, scale, ok := aligned(x, y)
		if !ok || n == 0 {
			return x, false
		}
		return field.Cell{Digits: m % n, Form: scale}, true
	}
	return p.column[0], len(rest) == 0
}
