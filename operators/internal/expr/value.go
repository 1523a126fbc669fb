package expr

import (
	"github.com/weir/weir/operators/internal/fields"
	"github.com/weir/weir/sdk/field"
)

// Value works on the record that its set read last. The result is missing if
// there is none, and is valid until the next call.
type Value func() field.Value

// CompileValue adds the fields of source to set. If source is just a field,
// index is its place there, and is otherwise -1.
func CompileValue(source string, set *fields.Set) (value Value, index int, err error) {
	n, err := parse(source, set, field.Missing)
	if err != nil {
		return nil, -1, err
	}
	if index = -1; n.path != nil {
		index = n.index
	}
	return compiler{set}.value(n), index, nil
}

func (c compiler) value(n *node) Value {
	switch {
	case n.constant != nil:
		return func() field.Value { return n.constant }
	case n.path != nil:
		return func() field.Value { return c.set.Value(n.index) }
	case n.kind() == field.Number:
		compute := c.number(n)
		text := make([]byte, 0, 32)
		return func() field.Value { text = compute().appendTo(text[:0]); return text }
	}
	test, yes, no := c.condition(n), field.Value("true"), field.Value("false")
	return func() field.Value {
		if test() {
			return yes
		}
		return no
	}
}

func (c compiler) number(n *node) func() number {
	switch {
	case n.path != nil:
		set, index := c.set, n.index
		return func() number {
			if digits, scale, ok := set.Decimal(index); ok && scale == 0 {
				return wholeNumber(digits)
			}
			return numberOf(set.Value(index))
		}
	case n.symbol == "" || n.kind() != field.Number:
		constant := numberOf(n.constant)
		return func() number { return constant }
	}
	left, right := c.number(n.operands[0]), c.number(n.operands[1])
	if n.symbol == "%" && n.operands[0].symbol == "" {
		text := c.value(n.operands[0])
		return func() number {
			a, b := left(), right()
			if a.class == inexact && b.class == whole {
				if r, ok := longRemainder(text(), b.whole); ok {
					return r
				}
			}
			return remainder(a, b)
		}
	}
	apply := operation(n.symbol)
	if second := n.operands[1]; second.constant != nil {
		constant := right()
		return func() number { return apply(left(), constant) }
	}
	return func() number { return apply(left(), right()) }
}
