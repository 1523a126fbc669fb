package expr

import (
	"cmp"

	"github.com/weir/weir/operators/internal/fields"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk/field"
)

// Condition tests the record that its set read last.
type Condition func() bool

// CompileCondition adds the fields of source to set.
func CompileCondition(source string, set *fields.Set) (Condition, error) {
	n, err := parse(source, set, field.Bool)
	if err != nil {
		return nil, err
	}
	return compiler{set}.condition(n), nil
}

// compiler turns nodes into closures, choosing once what each record would otherwise ask.
type compiler struct{ set *fields.Set }

// outcomes is a set of the ways in which two values can stand.
type outcomes uint

const (
	less outcomes = 1 << iota
	equal
	greater
)

func accepted(symbol string) outcomes {
	switch symbol {
	case "==":
		return equal
	case "!=":
		return less | greater
	case "<":
		return less
	case "<=":
		return less | equal
	case ">":
		return greater
	default:
		return greater | equal
	}
}

// has takes the result of a comparison: -1, 0 or 1.
func (o outcomes) has(sign int) bool { return o>>(uint(sign+1)&3)&1 != 0 }

func (o outcomes) mirrored() outcomes { return o&equal | o&less<<2 | o&greater>>2 }

func (c compiler) condition(n *node) Condition {
	switch n.symbol {
	case "":
		value := c.value(n)
		return func() bool { v, _ := value().Bool(); return v }
	case "not":
		inner := c.condition(n.operands[0])
		return func() bool { return !inner() }
	case "and":
		left, right := c.condition(n.operands[0]), c.condition(n.operands[1])
		return func() bool { return left() && right() }
	case "or":
		left, right := c.condition(n.operands[0]), c.condition(n.operands[1])
		return func() bool { return left() || right() }
	default:
		return c.comparison(n.operands[0], n.operands[1], accepted(n.symbol))
	}
}

func (c compiler) comparison(left, right *node, accept outcomes) Condition {
	if left.constant != nil {
		left, right, accept = right, left, accept.mirrored()
	}
	ordered := accept != equal && accept != less|greater
	switch kind := right.constant.Kind(); {
	case kind == field.Null:
		value := c.value(left)
		return func() bool { k := value().Kind(); return k != field.Missing && (k == field.Null) == (accept == equal) }
	case left.path != nil && kind == field.Number:
		return c.fieldWithNumber(left.index, right.constant, accept)
	case left.path != nil && kind == field.String && !ordered:
		return c.fieldWithText(left.index, string(right.constant.AppendText(nil)), accept == equal)
	case left.symbol != "" && left.kind() == field.Number || right.symbol != "" && right.kind() == field.Number:
		a, b := c.number(left), c.number(right)
		return func() bool { sign, ok := compareNumbers(a(), b()); return ok && accept.has(sign) }
	}
	first, second := c.value(left), c.value(right)
	return func() bool {
		a, b := first(), second()
		kind := a.Kind()
		if kind != b.Kind() || kind <= field.Null || ordered && kind != field.Number && kind != field.String {
			return false
		}
		return accept.has(compareValues(a, b))
	}
}

// compareValues takes two values of one kind.
func compareValues(a, b field.Value) int {
	if x, ok := a.Float(); ok {
		if y, _ := b.Float(); x != y { // rounding never reverses an order
			return cmp.Compare(x, y)
		}
	}
	return order.Compare(a, b)
}

func (c compiler) fieldWithNumber(index int, constant field.Value, accept outcomes) Condition {
	set, limits := c.set, newThresholds(constant)
	return func() bool {
		digits, scale, ok := set.Decimal(index)
		if ok {
			return accept&limits[scale].compare(digits) != 0
		}
		v := set.Value(index)
		return v.Kind() == field.Number && accept.has(compareValues(v, constant))
	}
}

// Were this inlined, nothing would be inlined into its closure.
//
//go:noinline
func (c compiler) fieldWithText(index int, text string, same bool) Condition {
	set, quoted := c.set, field.AppendString(make([]byte, 0, keys.ShortSize), []byte(text))
	wantA, wantB := keys.Short(quoted)
	short := len(quoted) <= keys.ShortSize
	return func() bool {
		v := set.Value(index)
		if v.Kind() != field.String {
			return false
		}
		if a, b := keys.Short(v); len(v) <= keys.ShortSize && !hasBackslash(a) && !hasBackslash(b) {
			return (short && a == wantA && b == wantB) == same
		}
		return v.Is(text) == same
	}
}

func hasBackslash(word int64) bool {
	const ones = 0x0101010101010101
	w := uint64(word) ^ '\\'*ones
	return (w-ones)&^w&(0x80*ones) != 0
}
