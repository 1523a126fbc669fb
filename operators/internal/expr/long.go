package expr

import (
	"bytes"
	"math/bits"
	"slices"
	"strconv"

	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk/field"
)

const (
	// maxExact bounds the digits and the exponent of exact operands, and so the time that they take.
	maxExact = 1000
	// maxZeros is how many zeros are written out before an exponent takes their place.
	maxZeros = 24
)

// long is an exact number that no decimal cell holds: digits × 10^exponent. It
// stays in decimal digits, since it comes from text and goes back to it at once.
type long struct {
	digits   []byte // ASCII
	exponent int
	negative bool
}

func (l *long) read(number field.Value, negative bool) {
	l.digits, l.exponent = order.AppendDigits(l.digits[:0], number)
	l.negative = negative
	if len(l.digits) == 0 {
		l.exponent = 0
	}
}

// operand returns an exact number as the i-th operand.
func (b *Batch) operand(i int, c field.Cell) *long {
	text := b.JSON(&c)
	b.operands[i].read(text, text[0] == '-')
	return &b.operands[i]
}

func (l *long) modest() bool {
	return len(l.digits) <= maxExact && -maxExact <= l.exponent && l.exponent <= maxExact
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// lower brings the exponent down to at most the one given, and keeps the value.
func (l *long) lower(exponent int) {
	if exponent < l.exponent && len(l.digits) > 0 {
		l.digits = appendZeros(l.digits, l.exponent-exponent)
	}
	l.exponent = min(l.exponent, exponent)
}

// digit returns the i-th from the end.
func (l *long) digit(i int) int {
	if i >= len(l.digits) {
		return 0
	}
	return int(l.digits[len(l.digits)-1-i] - '0')
}

func (l *long) setSum(x, y *long) {
	x.lower(y.exponent)
	y.lower(x.exponent)
	if len(x.digits) < len(y.digits) || len(x.digits) == len(y.digits) && bytes.Compare(x.digits, y.digits) < 0 {
		x, y = y, x
	}
	sign := 1
	if x.negative != y.negative {
		sign = -1
	}
	*l = long{digits: l.digits[:0], exponent: x.exponent, negative: x.negative}
	carry := 0
	for i := range len(x.digits) + 1 {
		sum := x.digit(i) + sign*y.digit(i) + carry + 10
		l.digits = append(l.digits, '0'+byte(sum%10))
		carry = sum/10 - 1
	}
	slices.Reverse(l.digits)
}

func (l *long) setProduct(x, y *long) {
	*l = long{digits: l.digits[:0], exponent: x.exponent + y.exponent, negative: x.negative != y.negative}
	sum := 0
	for place := range len(x.digits) + len(y.digits) {
		for i := max(0, place-len(y.digits)+1); i <= min(place, len(x.digits)-1); i++ {
			sum += x.digit(i) * y.digit(place-i)
		}
		l.digits = append(l.digits, '0'+byte(sum%10))
		sum /= 10
	}
	slices.Reverse(l.digits)
}

// divisor returns l's digits as a word, if they fit one and are not 0.
func (l *long) divisor() (uint64, bool) {
	n, err := strconv.ParseUint(stringOf(l.digits), 10, 64)
	return n, err == nil
}

// divide replaces digits by their quotient, and returns the remainder.
func divide(digits []byte, divisor uint64) (rest uint64) {
	for i, digit := range digits {
		var quotient uint64
		if rest < decimalBound {
			rest = rest*10 + uint64(digit-'0')
			quotient = rest / divisor
			rest -= quotient * divisor
		} else {
			high, low := bits.Mul64(rest, 10)
			low, carry := bits.Add64(low, uint64(digit-'0'), 0)
			quotient, rest = bits.Div64(high+carry, low, divisor)
		}
		digits[i] = '0' + byte(quotient)
	}
	return rest
}

// setQuotient reports whether x ÷ y is exact within quotientPlaces more places.
func (l *long) setQuotient(x, y *long) bool {
	divisor, ok := y.divisor()
	x.lower(min(x.exponent, 0) - quotientPlaces)
	*l = long{digits: append(l.digits[:0], x.digits...), exponent: x.exponent - y.exponent, negative: x.negative != y.negative}
	return ok && divide(l.digits, divisor) == 0
}

// setRemainder reports whether y is short enough for x % y to be exact.
func (l *long) setRemainder(x, y *long) bool {
	divisor, ok := y.divisor()
	if !ok {
		return false
	}
	x.lower(y.exponent)
	// The places that are finer than y's last are left as they are.
	coarse := max(0, len(x.digits)-(y.exponent-x.exponent))
	*l = long{digits: l.digits[:0], exponent: x.exponent, negative: x.negative}
	l.digits = strconv.AppendUint(l.digits, divide(x.digits[:coarse], divisor), 10)
	l.digits = append(l.digits, x.digits[coarse:]...)
	return true
}

// longCell returns l as a cell, which is a decimal if it can be.
func (b *Batch) longCell(l *long) field.Cell {
	significant := bytes.TrimLeft(l.digits, "0")
	digits := bytes.TrimRight(significant, "0")
	if len(digits) == 0 {
		return whole(0)
	}
	exponent := l.exponent + len(significant) - len(digits)
	start, point := len(b.text), len(digits)+exponent
	if l.negative {
		b.text = append(b.text, '-')
	}
	switch {
	case exponent > maxZeros || point < -maxZeros:
		b.text = append(b.text, digits[0])
		if len(digits) > 1 {
			b.text = append(append(b.text, '.'), digits[1:]...)
		}
		b.text = strconv.AppendInt(append(b.text, 'e'), int64(point-1), 10)
	case exponent >= 0:
		b.text = appendZeros(append(b.text, digits...), exponent)
	case point > 0:
		b.text = append(append(append(b.text, digits[:point]...), '.'), digits[point:]...)
	default:
		b.text = append(appendZeros(append(b.text, "0."...), -point), digits...)
	}
	span := b.since(start)
	return field.CellOf(b.text[start:span.End()], start)
}
