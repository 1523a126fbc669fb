package aggregate

import (
	"math"
	"slices"

	"github.com/weir/weir/operators/internal/exact"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk/field"
)

// This file is how the partial fills the slots of cells.

// maxNumber is the length of the longest number that is taken for one.
const maxNumber = 1024

type argument struct {
	expression *expr.Expr
	load       load
	direction  int    // of a rank
	name       string // of a value that needs it
}

func (l load) use() expr.Use {
	switch l {
	case asCondition:
		return expr.AsCondition
	case asNumber:
		return expr.AsNumber
	default:
		return expr.AsValue
	}
}

// load adds an argument of each row to the slot that starts at an offset in its cell.
func (p *partial) load(b *expr.Batch, a *argument, offset int) {
	column := a.expression.Eval(b)
	switch a.load {
	case asPresence, asCondition:
		p.loadCounts(b, a, column, offset)
	case asNumber:
		p.loadNumbers(b, a, column, offset)
	case asRank:
		p.loadRanks(b, a, column, offset)
	case asJSON:
		p.text = slices.Grow(p.text, len(p.rows)*wire.ShortSize)
		for _, r := range p.putShort(b.At(0), column, offset) {
			if c := &column[r]; c.Form == expr.Fault {
				p.leaveOut(b, r, a, b.Reason(c))
			} else {
				p.put(b, r, a, p.cellOf[r]+offset, rank.Value{Form: formJSON, Text: b.JSON(c)})
			}
		}
	}
}

// putShort fills the slots of the values that are short and plain, and lists the other rows that have one.
// Each row has a cell of its own. The capacity of text holds every span.
func (p *partial) putShort(text []byte, column *field.Column, offset int) []uint8 {
	_ = column[0] // as in readShortKeys
	slots, held, n := p.words[offset:], p.text, 0
	for _, r := range p.rows {
		form, span := column[r].Form, column[r].Span
		switch size := span.End() - span.Start(); {
		case form == field.FormMissing || form == field.FormNull:
		case (form == field.FormText || form == 0 && column[r].Digits > 0) && uint(size-1) < wire.ShortSize:
			slot := slots[p.cellOf[r]:][:slotWords]
			slot[slotShape] = textRef(len(held), size) | int64(formJSON)
			slot[slotDigits] = plainly
			held = wire.AppendShort(held, text[span.Start():span.End()])
		default:
			p.left[uint8(n)] = r
			n++
		}
	}
	p.text = held
	return p.left[:n]
}

// leaveOut sets aside a copy of a row, one of whose values is of no use.
func (p *partial) leaveOut(b *expr.Batch, r uint8, a *argument, problem string) {
	if !p.setAside[r] {
		p.setAside[r] = true
		b.Reject(r, problem+"; values."+a.name+" leaves that out, and the rest of the record counts")
	}
}

func (p *partial) loadCounts(b *expr.Batch, a *argument, column *field.Column, offset int) {
	for _, r := range p.rows {
		switch c := &column[r]; {
		case c.Form == expr.Fault:
			p.leaveOut(b, r, a, b.Reason(c))
		case c.Form == field.FormMissing || c.Form == field.FormNull:
		case a.load == asPresence || c.Digits != 0:
			p.words[p.cellOf[r]+offset+slotShape] += oneValue
		}
	}
}

func (p *partial) loadNumbers(b *expr.Batch, a *argument, column *field.Column, offset int) {
	for _, r := range addDecimals(p.words[offset:], p.rows, column[:], p.cellOf[:], p.left[:]) {
		if c := &column[r]; c.Form != field.FormNull && c.Form != field.FormMissing {
			p.loadNumber(b, r, a, c, offset)
		}
	}
}

// addDecimals adds to its slot each decimal that fits there, and lists the other rows.
func addDecimals(slots []int64, rows []uint8, column []field.Cell, cellOf []int, left []uint8) []uint8 {
	n := 0
	for _, r := range rows {
		slot, digits, form := slots[cellOf[r]:][:slotWords], column[r].Digits, int(column[r].Form)
		shape := slot[slotShape]
		sum, scale, fits := slot[slotDigits]+digits, form, true
		if shape != 0 && shape&formMask != int64(form) { // a slot that holds text has a form beyond any scale
			sum, scale, fits = exact.Add(slot[slotDigits], int(shape&formMask), digits, form)
		}
		if form >= 0 && fits && scale < int(rank.Bool) && exact.Fits(sum) {
			slot[slotDigits] = sum
			slot[slotShape] = (shape&^formMask + oneValue) | int64(scale)
		} else {
			left[n] = r
			n++
		}
	}
	return left[:n]
}

// loadNumber takes any number, or a fault.
func (p *partial) loadNumber(b *expr.Batch, r uint8, a *argument, c *field.Cell, offset int) {
	if c.Form == expr.Fault {
		p.leaveOut(b, r, a, b.Reason(c))
		return
	}
	v := rank.Value{Digits: c.Digits, Form: rank.Form(c.Form)}
	if c.Form == field.FormLong {
		v = rank.Value{Form: rank.Long, Text: b.JSON(c)}
	}
	f := floatOf(v)
	if math.IsInf(f, 0) || len(v.Text) > maxNumber {
		p.leaveOut(b, r, a, "a number is too large or too long to add")
		return
	}
	at := p.cellOf[r] + offset
	held := rank.Form(p.words[at+slotShape] & formMask)
	sum, scale, fits := exact.Add(p.words[at+slotDigits], int(held), v.Digits, int(v.Form))
	switch {
	case p.words[at+slotShape] == 0:
		p.put(b, r, a, at, v)
	case fits && max(held, v.Form) < rank.Bool:
		p.words[at+slotDigits] = sum
		p.words[at+slotShape] = (p.words[at+slotShape]&^formMask + oneValue) | int64(scale)
	default:
		p.put(b, r, a, p.spill(r)+offset, v)
	}
}

func (p *partial) loadRanks(b *expr.Batch, a *argument, column *field.Column, offset int) {
	for _, r := range p.rows {
		c, at := &column[r], p.cellOf[r]+offset
		slot := (*[slotWords]int64)(p.words[at:])
		if c.Form >= 0 && (slot[slotShape] == 0 || slot[slotShape] == oneValue|int64(c.Form)) {
			if slot[slotShape] == 0 || (c.Digits-slot[slotDigits])*int64(a.direction) > 0 {
				slot[slotDigits] = c.Digits
				slot[slotShape] = oneValue | int64(c.Form)
			}
			continue
		}
		v, ok, problem := rank.Of(b, c)
		if problem != "" {
			p.leaveOut(b, r, a, problem)
		}
		if held := valueIn(slot[:], p.text); ok && (slot[slotShape] == 0 || rank.Beats(&v, &held, a.direction)) {
			p.put(b, r, a, at, v)
		}
	}
}

// put makes v the one value of the slot at a word.
func (p *partial) put(b *expr.Batch, r uint8, a *argument, at int, v rank.Value) {
	shape := int64(oneValue)
	switch old := valueIn(p.words[at:], p.text); {
	case len(v.Text) > maxText:
		p.leaveOut(b, r, a, "a value is longer than 1 MiB")
		return
	case v.Form >= rank.Long && len(old.Text) == len(v.Text):
		copy(old.Text, v.Text)
		shape = p.words[at+slotShape] &^ formMask
	case v.Form >= rank.Long:
		shape = p.addText(v.Text)
	}
	p.words[at+slotDigits] = v.Digits
	p.words[at+slotShape] = shape | int64(v.Form)
}
