package field

import "unsafe"

// Rows is the most records that [Reader.ReadColumns] takes, so that a byte indexes a Column.
const Rows = 256

// Column is one field of up to Rows records.
type Column [Rows]Cell

// Cell is where a value is, and what was learnt of it on the way. It holds no pointer.
type Cell struct {
	Span Span
	// Digits is a decimal's digits, or 1 or 0 for true or false.
	Digits int64
	Form   Form
}

// Form is how a value is written. One from 0 up is the scale of a decimal, as [Value.Decimal] gives it.
type Form int

// The forms of what is no decimal.
const (
	FormMissing Form = -1 - iota
	FormNull
	FormBool
	FormText    // a string with no escapes
	FormEscaped // any other string
	FormLong    // a number with an exponent or over 18 digits
	FormNested  // an array or an object
)

// Span is a start and an end in one word, since each access to memory counts.
type Span uint64

// SpanOf returns the span of text[start:end].
func SpanOf(start, end int) Span { return Span(start)<<32 | Span(end) }

// Start returns the offset of the span's first byte.
func (s Span) Start() int { return int(s >> 32) }

// End returns the offset just past the span.
func (s Span) End() int { return int(uint32(s)) }

// CellOf describes v, which lies at an offset.
func CellOf(v Value, offset int) Cell {
	c := Cell{Span: SpanOf(offset, offset+len(v)), Form: FormNested}
	switch v.Kind() {
	case Missing:
		return Cell{Form: FormMissing}
	case Null:
		c.Form = FormNull
	case Bool:
		c.Form = FormBool
		c.Digits = int64(len("false") - len(v))
	case Number:
		c.Form = FormLong
		if digits, scale, ok := v.Decimal(); ok {
			c.Digits = digits
			c.Form = Form(scale)
		}
	case String:
		c.Form = FormText
		if hasEscape(v[1 : len(v)-1]) {
			c.Form = FormEscaped
		}
	default:
	}
	return c
}

// ReadColumns is Read for many records in one call, from records[row] on. Each
// is a span of text, which must go on for Padding bytes after the last. The
// field at the i-th path of records[n] goes to columns[i][n].
//
// It returns len(records), or the index of a record that is not JSON, whose fields are missing.
func (r *Reader) ReadColumns(text []byte, records []Span, row int, columns []Column) int {
	_ = text[records[len(records)-1].End()+Padding-1]
	columns = columns[:len(r.found)]
	for ; row < len(records); row++ {
		r.text = paddedOf(text)
		from := row
		if len(columns) > 0 {
			row += quick(r, records[row:], &columns[0][row], unsafe.Sizeof(Column{}))
		} else {
			row += quick(r, records[row:], nil, 0)
		}
		for i := range columns {
			if r.found[i].Form == FormMissing { // the shape lacks it
				fill(columns[i][from:row], Cell{Form: FormMissing})
			}
		}
		if row == len(records) {
			break
		}
		start := records[row].Start()
		r.text = paddedOf(text[start:])
		earlier := len(r.overridden)
		err := r.reread(records[row].End() - start)
		for i := earlier; i < len(r.overridden); i++ {
			r.overridden[i].Span += SpanOf(start, start)
		}
		for i, c := range r.found {
			if c.Form != FormMissing {
				c.Span += SpanOf(start, start)
			}
			columns[i][row] = c
		}
		if err != nil {
			break
		}
	}
	return row
}

// Overridden is a value at the Path-th path that did not count, because a later member had the same name.
type Overridden struct {
	Path int
	Span Span
}

// TakeOverridden returns the values that ReadColumns has passed over since the last call, record by record.
func (r *Reader) TakeOverridden() []Overridden {
	taken := r.overridden
	r.overridden = taken[:0]
	return taken
}

func fill(cells []Cell, c Cell) {
	for i := range cells {
		cells[i] = c
	}
}
