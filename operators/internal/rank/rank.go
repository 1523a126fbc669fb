// Package rank orders the values that min, max and top take: numbers, and after them times written as text.
package rank

import (
	"cmp"
	"strconv"

	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/operators/internal/exact"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk/field"
)

// Form is how a value is held. One below Bool is the scale of a decimal.
type Form uint8

// The forms of what is no decimal. Those from Long on have a Text.
const (
	Bool Form = 32 + iota // Digits is 1 or 0
	Long                  // a number with an exponent or many digits
	Time                  // Digits is nanoseconds since the epoch
)

// Value is something that can be ranked.
type Value struct {
	Digits int64
	Form   Form
	Text   field.Value
}

// Of returns a cell's value, which points into the batch. If it has none,
// problem says why, or is "" for a missing value.
func Of(b *expr.Batch, c *field.Cell) (v Value, ok bool, problem string) {
	if c.Form == field.FormBool {
		return Value{Digits: c.Digits, Form: Bool}, true, ""
	}
	if c.Form == field.FormText || c.Form == field.FormEscaped {
		if t, isTime := b.Time(c); isTime {
			return Value{Digits: t, Form: Time, Text: b.JSON(c)}, true, ""
		}
	}
	switch n := b.Number(c); {
	case n.Form >= 0:
		return Value{Digits: n.Digits, Form: Form(n.Form)}, true, ""
	case n.Form == field.FormLong:
		return Value{Form: Long, Text: b.JSON(&n)}, true, ""
	case n.Form == expr.Fault:
		return Value{}, false, b.Reason(&n)
	default:
		return Value{}, false, ""
	}
}

// Parse undoes AppendJSON. The result points into text.
func Parse(text field.Value) (v Value, ok bool) {
	switch c := field.CellOf(text, 0); {
	case c.Form >= 0:
		return Value{Digits: c.Digits, Form: Form(c.Form)}, true
	case c.Form == field.FormBool:
		return Value{Digits: c.Digits, Form: Bool}, true
	case c.Form == field.FormLong:
		return Value{Form: Long, Text: text}, true
	default:
		t, isTime := eventtime.ISO(text.AppendText(nil))
		return Value{Digits: t, Form: Time, Text: text}, isTime
	}
}

// Compare orders two values exactly.
func Compare(a, b *Value) int {
	switch {
	case a.Form == b.Form && a.Form != Long:
		return cmp.Compare(a.Digits, b.Digits)
	case a.Form == Time:
		return 1
	case b.Form == Time:
		return -1
	case a.Form != Long && b.Form != Long:
		if difference, _, ok := exact.Add(a.Digits, a.scale(), -b.Digits, b.scale()); ok {
			return cmp.Compare(difference, 0)
		}
	}
	var roomA, roomB [48]byte
	return order.Compare(a.number(roomA[:0]), b.number(roomB[:0]))
}

// Beats reports whether a lies further than b in a direction, 1 or -1. Of two
// spellings of one value the shorter does, so that it does not matter which came first.
func Beats(a, b *Value, direction int) bool {
	if gain := direction * Compare(a, b); gain != 0 || a.Form == b.Form && a.Form < Long {
		return gain > 0
	}
	var roomA, roomB [48]byte
	x, y := a.AppendJSON(roomA[:0]), b.AppendJSON(roomB[:0])
	return len(x) < len(y) || len(x) == len(y) && string(x) < string(y)
}

func (v *Value) scale() int { return int(v.Form % Bool) }

func (v *Value) number(room []byte) field.Value {
	if v.Form == Bool {
		return append(room, byte('0'+v.Digits))
	}
	return v.AppendJSON(room)
}

// AppendJSON appends v as it was written.
func (v *Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.Form > Bool:
		return append(dst, v.Text...)
	case v.Form == Bool:
		return strconv.AppendBool(dst, v.Digits != 0)
	default:
		return expr.AppendDecimal(dst, v.Digits, field.Form(v.Form))
	}
}
