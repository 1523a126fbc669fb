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
	rest := b.borrow().rows[:]
	switch a.operator {
	case '+':
		rest = addDecimals(rows, x, y, 1, out, rest)
	case '-':
		rest = addDecimals(rows, x, y, -1, out, rest)
	case '*':
		rest = multiplyDecimals(rows, x, y, out, rest)
	case '/':
		rest = divideDecimals(rows, x, y, out, rest)
	default:
		rest = decimalRemainders(rows, x, y, out, rest)
	}
	for _, row := range rest {
		out[row] = b.calculate(a.operator, b.number(x[row], a.left.source), b.number(y[row], a.right.source))
	}
	b.giveBack(2)
	return out
}

// These four return, in rest, the rows that they could not do.

func addDecimals(rows []uint8, x, y *field.Column, sign int64, out *field.Column, rest []uint8) []uint8 {
	left := 0
	for _, row := range rows {
		xScale, yScale := x[row].Form, y[row].Form
		scale := max(xScale, yScale)
		a, aFits := scaled(x[row].Digits, scale-xScale)
		b, bFits := scaled(y[row].Digits, scale-yScale)
		if sum := a + sign*b; xScale|yScale >= 0 && aFits && bFits && magnitude(sum) < decimalBound {
			out[row] = field.Cell{Digits: sum, Form: scale}
		} else {
			rest[left] = row
			left++
		}
	}
	return rest[:left]
}

func multiplyDecimals(rows []uint8, x, y, out *field.Column, rest []uint8) []uint8 {
	left := 0
	for _, row := range rows {
		xScale, yScale := x[row].Form, y[row].Form
		a, b := x[row].Digits, y[row].Digits
		if near := float64(a) * float64(b); xScale|yScale >= 0 && xScale+yScale <= maxScale && near*near < 0.99*decimalBound*decimalBound {
			out[row] = field.Cell{Digits: a * b, Form: xScale + yScale}
		} else {
			rest[left] = row
			left++
		}
	}
	return rest[:left]
}

func divideDecimals(rows []uint8, x, y, out *field.Column, rest []uint8) []uint8 {
	left := 0
	for _, row := range rows {
		xScale, yScale := x[row].Form, y[row].Form
		digits, divisor := x[row].Digits, y[row].Digits
		// With these bounds nothing below overflows, and each operand of the float division is exact.
		if xScale|yScale < 0 || xScale|yScale > 7 || divisor == 0 ||
			magnitude(digits) >= headroom[(3+yScale)&31] || magnitude(divisor) >= headroom[(3+xScale)&31] {
			rest[left] = row
			left++
			continue
		}
		digits *= powers[yScale&31]
		places := quotientPlaces
		for magnitude(digits) >= headroom[places&31] {
			places--
		}
		if digits*powers[places&31]%divisor != 0 {
			quotient := float64(digits) / float64(divisor*powers[xScale&31])
			out[row] = field.Cell{Digits: int64(math.Float64bits(quotient)), Form: formFloat}
			continue
		}
		for digits%divisor != 0 {
			digits *= 10
			xScale++
		}
		out[row] = field.Cell{Digits: digits / divisor, Form: xScale}
	}
	return rest[:left]
}

func decimalRemainders(rows []uint8, x, y, out *field.Column, rest []uint8) []uint8 {
	left := 0
	for _, row := range rows {
		if scale := x[row].Form; scale >= 0 && scale == y[row].Form && y[row].Digits != 0 {
			out[row] = field.Cell{Digits: x[row].Digits % y[row].Digits, Form: scale}
		} else {
			rest[left] = row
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
	rows, rest := p.rows[:1], q.rows[:]
	switch operator {
	case '+':
		rest = addDecimals(rows, &p.column, &q.column, 1, &p.column, rest)
	case '-':
		rest = addDecimals(rows, &p.column, &q.column, -1, &p.column, rest)
	case '*':
		rest = multiplyDecimals(rows, &p.column, &q.column, &p.column, rest)
	case '/':
		rest = divideDecimals(rows, &p.column, &q.column, &p.column, rest)
	default:
		m, n, scale, ok := aligned(x, y)
		if !ok || n == 0 {
			return x, false
		}
		return field.Cell{Digits: m % n, Form: scale}, true
	}
	return p.column[0], len(rest) == 0
}
