package expr

import (
	"slices"
	"unsafe"

	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk/field"
)

// Writer makes objects of the values of expressions.
//
// It first gives every value a span, a column at a time, and then joins the
// spans. The loops that do so make no call and check no bound, which is what
// makes them fast in Wasm, so each is given all the room that it can need.
type Writer struct{ pieces []piece }

type piece struct {
	label field.Span // all that comes before the value
	value *Expr
	spans [field.Rows]field.Span
}

// NewWriter takes at least one name, and the expression for each.
func (s *Scope) NewWriter(names []string, values []*Expr) *Writer {
	w, b := &Writer{pieces: make([]piece, len(names))}, &s.input.batch
	opener := byte('{')
	for i, name := range names {
		start := len(b.text)
		b.text = append(field.AppendString(append(b.text, opener), []byte(name)), ':')
		w.pieces[i] = piece{label: b.since(start), value: values[i]}
		opener = ','
	}
	return w
}

// Append adds to a run a record for each row, from what the expressions last gave.
func (w *Writer) Append(run []byte, b *Batch, rows []uint8) []byte {
	size := len(rows) * (HeadSize + len("}"))
	for i := range w.pieces {
		p := &w.pieces[i]
		size += len(rows)*(p.label.End()-p.label.Start()) + b.spellAll(rows, p.value.last, &p.spans)
	}
	switch {
	case size <= HeadSize+MaxRecord:
		run = slices.Grow(run, size+stride)
		w.join(unsafe.Pointer(&run[:cap(run)][len(run)]), b, rows)
		return run[:len(run)+size]
	case len(rows) == 1:
		b.Reject(rows[0], Oversize)
		return run
	default:
		return w.Append(w.Append(run, b, rows[:len(rows)/2]), b, rows[len(rows)/2:])
	}
}

// stride is how much join copies at a time, and so how far it may read and write past the end.
const stride = 16

func (w *Writer) join(to unsafe.Pointer, b *Batch, rows []uint8) {
	text, pieces := unsafe.Pointer(&b.text[0]), w.pieces
	at := 0
	for _, row := range rows {
		head := at
		at += HeadSize
		for i := range pieces {
			label, value := pieces[i].label, pieces[i].spans[row]
			labelSize, valueSize := label.End()-label.Start(), value.End()-value.Start()
			copyStride(to, at, text, label.Start())
			if labelSize|valueSize >= stride { // entering a loop costs fuel
				for n := stride; n < labelSize; n += stride {
					copyStride(to, at+n, text, label.Start()+n)
				}
				for n := stride; n < valueSize; n += stride {
					copyStride(to, at+labelSize+n, text, value.Start()+n)
				}
			}
			copyStride(to, at+labelSize, text, value.Start())
			at += labelSize + valueSize
		}
		*(*byte)(unsafe.Add(to, at)) = '}'
		at++
		origin := load(text, b.records[row].Start()-HeadSize) >> 32
		store(to, head, origin<<32|uint64(at-head-HeadSize))
	}
}

// copyStride is two words, since Go would call memmove for an array.
func copyStride(to unsafe.Pointer, at int, from unsafe.Pointer, start int) {
	store(to, at+8, load(from, start+8))
	store(to, at, load(from, start))
}

// load and store are little-endian, as Wasm is, and the machines that run the tests.

func load(base unsafe.Pointer, at int) uint64 { return *(*uint64)(unsafe.Add(base, at)) }

func store(base unsafe.Pointer, at int, w uint64) { *(*uint64)(unsafe.Add(base, at)) = w }

// spellAll finds or writes the one-line JSON of each value, and returns the size of it all.
func (b *Batch) spellAll(rows []uint8, values *field.Column, spans *[field.Rows]field.Span) int {
	b.text = slices.Grow(b.text, len(rows)*len("-1234567.8")+field.Padding)
	size, rest := b.spellShort(rows, values, spans, &b.borrow().rows)
	for _, row := range rest {
		switch c := &values[row]; c.Form {
		case field.FormMissing:
			spans[row] = nullSpan
		case field.FormNested:
			start := len(b.text)
			b.text = order.AppendCompact(b.text, b.At(c.Span))
			spans[row] = b.since(start)
		default:
			spans[row] = b.spell(c)
		}
		size += spans[row].End() - spans[row].Start()
	}
	b.giveBack(1)
	return size
}

// spellShort does the scalars that have a span, and decimals of up to eight digits. It returns the other rows in rest.
func (b *Batch) spellShort(rows []uint8, values *field.Column, spans *[field.Rows]field.Span, rest *rowList) (size int, _ []uint8) {
	_, _, _ = values[0], spans[0], rest[0] // see touch
	text, at, left := unsafe.Pointer(&b.text[0]), len(b.text), 0
	for _, row := range rows {
		c := &values[row]
		span, places := c.Span, int(c.Form)
		if n := uint64(magnitude(c.Digits)); span == 0 && uint(places) < 8 && n < 1e8 {
			start, word := at, eightDigits(n)
			store(text, at, '-')
			at += int(uint64(c.Digits) >> 63)
			// The point is let in by writing the last digits again.
			zeros := leadingZeros(word | 1<<(8*(7-places)&63))
			word |= asciiZeros
			store(text, at, word>>(8*zeros&63))
			at += 8 - zeros - places
			store(text, at, word>>(8*(7-places)&63)&^0xff|'.')
			at += places + (places+7)>>3
			span = field.SpanOf(start, at)
		} else if span == 0 || c.Form == field.FormNested {
			rest[uint8(left)] = row
			left++
			continue
		}
		spans[row] = span
		size += span.End() - span.Start()
	}
	b.text = b.text[:at]
	return size, rest[:left]
}
