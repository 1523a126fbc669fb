package expr

import (
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

// term is a part of an expression. It works on many rows in one call, since calls are slow in Go's Wasm.
type term interface {
	// eval returns a column with the values of rows. That is out, whose
	// other rows it leaves alone, or one that the caller must not change.
	eval(b *Batch, rows []uint8, out *field.Column) *field.Column
}

// operand is a term, and what is known of it before any record is seen.
type operand struct {
	term
	kind   field.Kind // field.Missing if that depends on the record
	start  int        // in the expression
	source string
}

// constant returns o's value if it is written out.
func (o operand) constant() (field.Cell, bool) {
	if c, ok := o.term.(*constant); ok {
		return c.cell, true
	}
	return field.Cell{}, false
}

func copyRows(rows []uint8, from, to *field.Column) {
	if from != to {
		for _, row := range rows {
			to[row] = from[row]
		}
	}
}

type constant struct {
	cell field.Cell
	// column has cell in every row. Only a scope's first few constants get one.
	column *field.Column
}

func (c *constant) eval(_ *Batch, rows []uint8, out *field.Column) *field.Column {
	if c.column != nil {
		return c.column
	}
	for _, row := range rows {
		out[row] = c.cell
	}
	return out
}

// read is the field of the records at an index of the input's paths.
type read int

func (r read) eval(b *Batch, _ []uint8, _ *field.Column) *field.Column { return &b.columns[r] }

// slot is a value that was worked out once, to be used several times.
type slot struct{ column *field.Column }

func (s *slot) eval(*Batch, []uint8, *field.Column) *field.Column { return s.column }

// binding fills a slot for the terms of its body.
type binding struct {
	slot        *slot
	value, body term
}

func (t *binding) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	t.slot.column = t.value.eval(b, rows, &b.borrow().column)
	copyRows(rows, t.body.eval(b, rows, out), out)
	b.giveBack(1)
	return out
}

// conversion changes each value by itself.
type conversion struct {
	value   term
	convert func(*Batch, field.Cell) field.Cell
	// keepsDecimals says that those need no call.
	keepsDecimals bool
}

func (t *conversion) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	values := t.value.eval(b, rows, out)
	if t.keepsDecimals && allDecimal(rows, values) {
		return values
	}
	for _, row := range rows {
		if c := values[row]; c.Form >= 0 && t.keepsDecimals {
			out[row] = c
		} else {
			out[row] = t.convert(b, c)
		}
	}
	return out
}

func allDecimal(rows []uint8, values *field.Column) bool {
	var forms field.Form
	for _, row := range rows {
		forms |= values[row].Form
	}
	return forms >= 0
}

func asNumber(o operand) term {
	if o.kind == field.Number {
		return o.term
	}
	return &conversion{o.term, func(b *Batch, c field.Cell) field.Cell { return b.number(c, o.source) }, true}
}

// settling makes a computed value fit to leave an expression. See Batch.settled.
type settling struct{ value term }

func (t settling) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	copyRows(rows, t.value.eval(b, rows, out), out)
	for _, row := range shortenDecimals(rows, out, &b.borrow().rows) {
		out[row] = b.settled(out[row])
	}
	b.giveBack(1)
	return out
}

// shortenDecimals settles all but floats and times, whose rows it returns in rest.
func shortenDecimals(rows []uint8, values *field.Column, rest *rowList) []uint8 {
	touch(values, values, values, rest)
	left := 0
	for _, row := range rows {
		switch c := &values[row]; {
		case c.Form > 0 && c.Digits%10 == 0 && c.Span == 0:
			*c = shortest(*c)
		case c.Form < Fault:
			rest[uint8(left)] = row
			left++
		}
	}
	return rest[:left]
}

// truth makes any value true, false or a fault.
type truth struct {
	operand
	warned bool
}

func asCondition(o operand) term {
	if o.kind == field.Bool {
		return o.term
	}
	return &truth{operand: o}
}

func (t *truth) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	values := t.operand.eval(b, rows, out)
	for _, row := range rows {
		if c := values[row]; c.Form == field.FormBool || c.Form == Fault {
			out[row] = c
		} else {
			out[row] = t.convert(b, c)
		}
	}
	return out
}

func (t *truth) convert(b *Batch, c field.Cell) field.Cell {
	switch {
	case isText(c):
		holds, ok := b.speltBoolean(c)
		if !ok && !isAbsence(b.content(c)) {
			return b.unreadable(c, t.source, "is neither true nor false")
		}
		return boolean(holds)
	case !isNull(c) && !t.warned:
		t.warned = true
		b.Out.Log(sdk.Warn, t.source+" is used as a condition but holds "+spelling.Excerpt(b.JSON(&c))+
			", which counts as false; compare it with something, as in "+t.source+" != 0")
	}
	return boolean(false)
}
