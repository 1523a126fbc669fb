package expr

import (
	"bytes"
	"cmp"
	"unsafe"

	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk/field"
)

// outcomes is a set of the ways in which two values can stand. Values that cannot be compared stand in none.
type outcomes uint

const (
	less outcomes = 1 << iota
	equal
	greater
	// These say which value is text that cannot be read as what the other is.
	firstUnreadable
	secondUnreadable

	unequal = less | greater
)

func accepted(symbol string) outcomes {
	switch symbol {
	case "==":
		return equal
	case "!=":
		return unequal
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

// outcomeOf takes the result of a comparison: -1, 0 or 1.
func outcomeOf(sign int) outcomes { return 1 << (uint(sign+1) & 3) }

func (o outcomes) mirrored() outcomes {
	return o&equal | o&less<<2 | o&greater>>2 | o&firstUnreadable<<1 | o&secondUnreadable>>1
}

func (o outcomes) ordered() bool { return o != equal && o != unequal }

type comparison struct {
	accept      outcomes
	left, right operand
	thresholds  *thresholds // if right is a decimal constant
}

func newComparison(accept outcomes, left, right operand) *comparison {
	c := &comparison{accept: accept, left: left, right: right}
	// Of a long list or chain, only the first few are worth the memory.
	if k, ok := right.term.(*constant); ok && k.cell.Form >= 0 && k.column != nil {
		c.thresholds = newThresholds(k.cell, accept)
	}
	return c
}

func (c *comparison) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	x := c.left.eval(b, rows, out)
	y := c.right.eval(b, rows, &b.borrow().column)
	var rest []uint8
	room := &b.borrow().rows
	switch {
	case c.thresholds != nil:
		rest = c.thresholds.compare(rows, x, out, room)
	case c.right.kind == field.String && !c.accept.ordered():
		rest = equateTexts(unsafe.Pointer(&b.text[0]), rows, x, y, c.accept == equal, out, room)
	case c.right.kind == field.String:
		rest = c.compareDated(b, rows, x, out, room)
	default:
		rest = compareDecimals(rows, x, y, c.accept, out, room)
		if c.accept.ordered() {
			rest = c.compareRecent(b, rest, x, y, out)
		}
	}
	for _, row := range rest {
		out[row] = c.decide(b, x[row], y[row])
	}
	b.giveBack(2)
	return out
}

// setBoolean is boolean for a bit, with no jump that depends on the data.
func setBoolean(c *field.Cell, bit uint64) {
	c.Span = falseSpan - field.Span(bit)*(falseSpan-trueSpan)
	c.Digits = int64(bit)
	c.Form = field.FormBool
}

// These two return, in rest, the rows that they could not do.

func compareDecimals(rows []uint8, x, y *field.Column, accept outcomes, out *field.Column, rest *rowList) []uint8 {
	touch(x, y, out, rest)
	left := 0
	for _, row := range rows {
		xScale, yScale := x[row].Form, y[row].Form
		scale := max(xScale, yScale)
		a, aFits := scaled(x[row].Digits, scale-xScale)
		b, bFits := scaled(y[row].Digits, scale-yScale)
		if xScale|yScale >= 0 && aFits && bFits {
			place := 1 + uint64(b-a)>>63 - uint64(a-b)>>63
			setBoolean(&out[row], uint64(accept)>>(place&3)&1)
		} else {
			rest[uint8(left)] = row
			left++
		}
	}
	return rest[:left]
}

// equateTexts does texts with no escapes.
func equateTexts(text unsafe.Pointer, rows []uint8, x, y *field.Column, same bool, out *field.Column, rest *rowList) []uint8 {
	touch(x, y, out, rest)
	left := 0
	for _, row := range rows {
		p, q := x[row].Span, y[row].Span
		size := p.End() - p.Start()
		differ := uint64(size ^ (q.End() - q.Start()))
		plain := x[row].Form == field.FormText && y[row].Form == field.FormText
		for at := 0; plain && differ == 0 && at < size; at += 8 {
			differ = load(text, p.Start()+at) ^ load(text, q.Start()+at)
			differ <<= uint(8*max(0, at+8-size)) & 63
		}
		if plain {
			out[row] = boolean((differ == 0) == same)
		} else {
			rest[uint8(left)] = row
			left++
		}
	}
	return rest[:left]
}

// compareDated does the texts that are times, if the right side is a constant that is one.
func (c *comparison) compareDated(b *Batch, rows []uint8, x, out *field.Column, room *rowList) (rest []uint8) {
	constant, _ := c.right.constant()
	limit, ok := b.times[1].dated(b, &constant)
	if !ok {
		return rows
	}
	const insideQuotes = 1<<32 - 1 // moves a span's start on, and its end back
	rest = room[:0]
	for _, row := range rows {
		if span := x[row].Span; x[row].Form == field.FormText && startsWithDate(b.At(span+insideQuotes)) {
			if t, ok := eventtime.ISO(b.At(span + insideQuotes)); ok {
				out[row] = boolean(c.accept&outcomeOf(cmp.Compare(t, limit)) != 0)
				continue
			}
		}
		rest = append(rest, row)
	}
	return rest
}

// compareRecent does the pairs of texts that are times in the minutes last read, and returns the other rows in their place.
func (c *comparison) compareRecent(b *Batch, rows []uint8, x, y, out *field.Column) []uint8 {
	rest := rows[:0]
	for _, row := range rows {
		if x[row].Form == field.FormText && y[row].Form == field.FormText {
			p, first := b.times[0].iso.Again(b.At(x[row].Span))
			q, second := b.times[1].iso.Again(b.At(y[row].Span))
			if first && second {
				out[row] = boolean(c.accept&outcomeOf(cmp.Compare(p, q)) != 0)
				continue
			}
		}
		rest = append(rest, row)
	}
	return rest
}

func (c *comparison) decide(b *Batch, x, y field.Cell) field.Cell {
	switch {
	case isNull(x) || isNull(y):
		return boolean(false)
	case x.Form == Fault:
		return x
	case y.Form == Fault:
		return y
	}
	ordered := c.accept.ordered()
	switch outcome := b.compare(x, y, ordered); {
	case ordered && outcome == firstUnreadable:
		return b.unreadableBeside(x, y, c.left.source)
	case ordered && outcome == secondUnreadable:
		return b.unreadableBeside(y, x, c.right.source)
	default:
		return boolean(outcome&c.accept != 0)
	}
}

func (b *Batch) unreadableBeside(c, other field.Cell, name string) field.Cell {
	if other.Form == formTime {
		return b.time(c, name, b.usualTimes)
	}
	return b.unreadable(c, name, "is not a number")
}

// compare takes two values that are neither null nor faults. Unless ordered, less and greater mean only unequal.
func (b *Batch) compare(x, y field.Cell, ordered bool) outcomes {
	switch {
	case isNumber(x) && isNumber(y):
		return outcomeOf(b.compareNumbers(x, y))
	case isText(x) && isText(y):
		return outcomeOf(b.compareTexts(x, y, ordered))
	case x.Form == formTime:
		return b.compareTime(x, y)
	case y.Form == formTime || isText(x):
		return b.compare(y, x, ordered).mirrored()
	case isNumber(x) && isText(y):
		n, ok := b.speltNumber(y)
		if !ok {
			return secondUnreadable
		}
		if !isNull(n) {
			return outcomeOf(b.compareNumbers(x, n))
		}
	case ordered:
	case x.Form == field.FormBool && isText(y):
		if holds, ok := b.speltBoolean(y); ok {
			return outcomeOf(cmp.Compare(x.Digits, boolean(holds).Digits))
		}
	case x.Form == y.Form && b.JSON(&x).Kind() == b.JSON(&y).Kind():
		return outcomeOf(order.Compare(b.JSON(&x), b.JSON(&y)))
	}
	return 0
}

func (b *Batch) compareNumbers(x, y field.Cell) int {
	if x.Form|y.Form >= 0 {
		if p, q, _, ok := aligned(x, y); ok {
			return cmp.Compare(p, q)
		}
	}
	// Rounding never reverses an order.
	if sign := cmp.Compare(b.float(x), b.float(y)); sign != 0 || x.Form == formFloat || y.Form == formFloat {
		return sign
	}
	return order.Compare(b.JSON(&x), b.JSON(&y))
}

func (b *Batch) compareTexts(x, y field.Cell, ordered bool) int {
	if ordered {
		if q, ok := b.times[1].dated(b, &y); ok {
			if p, ok := b.Time(&x); ok {
				return cmp.Compare(p, q)
			}
		}
	}
	return bytes.Compare(b.Content(x), b.Content(y))
}

func (b *Batch) compareTime(t, other field.Cell) outcomes {
	other = b.time(other, "what a time is compared with", b.usualTimes)
	switch other.Form {
	case formTime:
		return outcomeOf(cmp.Compare(t.Digits, other.Digits))
	case Fault:
		return secondUnreadable
	default:
		return 0
	}
}

// nullTest is "is null" or "is not null".
type nullTest struct {
	value   term
	negated bool
}

func (t *nullTest) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	values := t.value.eval(b, rows, out)
	for _, row := range rows {
		if c := values[row]; c.Form == Fault {
			out[row] = c
		} else {
			out[row] = boolean(isNull(c) != t.negated)
		}
	}
	return out
}

// membership is "in" or "not in" a list of constants that are all texts or all decimals.
type membership struct {
	value   term
	negated bool
	// One of these has the list.
	texts   map[string]bool
	numbers map[field.Cell]bool
	// general is the same test as a chain of comparisons with slot, for the other values.
	general term
	slot    *slot
}

func numberKey(c field.Cell) field.Cell { return shortest(field.Cell{Digits: c.Digits, Form: c.Form}) }

// add puts an item in the map for its kind, and gives up the other.
func (m *membership) add(b *Batch, item operand) {
	c, constant := item.constant()
	if constant && isText(c) && m.texts != nil {
		m.texts[string(b.Content(c))] = true
	} else {
		m.texts = nil
	}
	if constant && c.Form >= 0 && m.numbers != nil {
		m.numbers[numberKey(c)] = true
	} else {
		m.numbers = nil
	}
}

func (m *membership) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	room := b.borrow()
	values, rest := m.value.eval(b, rows, &room.column), room.rows[:0]
	for _, row := range rows {
		switch c := values[row]; {
		case isNull(c):
			out[row] = boolean(false)
		case isText(c) && m.texts != nil:
			out[row] = boolean(m.texts[b.content(c)] != m.negated)
		case c.Form >= 0 && m.numbers != nil:
			out[row] = boolean(m.numbers[numberKey(c)] != m.negated)
		default:
			rest = append(rest, row)
		}
	}
	if len(rest) > 0 {
		m.slot.column = values
		copyRows(rest, m.general.eval(b, rest, out), out)
	}
	b.giveBack(1)
	return out
}
