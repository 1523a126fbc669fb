package expr

import (
	"slices"

	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

// HeadSize is the size of the length and origin that precede a record in a run.
const HeadSize = 8

const (
	// MaxRecord is the size of the largest record.
	MaxRecord = 16 << 20
	// Oversize is the reason for setting aside a record whose output would be larger.
	Oversize = "the result is larger than 16 MiB"
	// runBytes is how much is read or emitted at a time, unless one record is more.
	runBytes = 64 << 10
)

// Batch is the records in hand, up to field.Rows of them. A row indexes every column.
type Batch struct {
	// Rows are those that the stage is to work on, in order.
	Rows []uint8
	Out  *sdk.Output

	// text has the constants, the records with their heads, and then all text
	// that was computed. Cells hold offsets in it, so it may grow.
	text       []byte
	constants  int // where they end
	records    [field.Rows]field.Span
	first      int // the index of row 0 among the records of the call
	rows       [field.Rows]uint8
	columns    []field.Column // by field
	overridden []field.Overridden
	shape      *Shape   // of the records, if a stage has remade them
	reasons    []string // of faults
	emitted    []byte
	single     [1]uint8 // for Record, as is remade
	remade     []byte

	scratches  []*scratch
	borrowed   int
	work       []byte // for one function at a time
	operands   [2]long
	result     long
	times      [2]timeReader
	usualTimes *eventtime.Parser
}

// scratch is room for an operand.
type scratch struct {
	column field.Column
	rows   rowList
}

// rowList is room for rows. A byte indexes it with no check.
type rowList [field.Rows]uint8

// touch checks the pointers of a loop once, which Go would otherwise do in each turn, with a call for the failure.
func touch(x, y, out *field.Column, rest *rowList) {
	_, _, _, _ = x[0], y[0], out[0], rest[0]
}

func (b *Batch) borrow() *scratch {
	if b.borrowed == len(b.scratches) {
		b.scratches = append(b.scratches, new(scratch))
	}
	b.borrowed++
	return b.scratches[b.borrowed-1]
}

// giveBack returns the last n that were borrowed.
func (b *Batch) giveBack(n int) { b.borrowed -= n }

// Origin returns a row's, for b.Out.At.
func (b *Batch) Origin(row uint8) uint32 {
	return uint32(wire.Word(b.text[b.records[row].Start()-HeadSize:]) >> 32)
}

// Record returns a row's bytes. They are valid until the next call.
func (b *Batch) Record(row uint8) []byte {
	if b.shape == nil {
		return b.At(b.records[row])
	}
	b.single[0] = row
	b.remade = b.shape.Append(b.remade[:0], b, b.single[:])
	return b.remade[min(HeadSize, len(b.remade)):]
}

// Records yields each of Rows with its bytes, as Record would but for less. They are valid until the next call of either.
func (b *Batch) Records(yield func(row uint8, record []byte) bool) {
	if b.shape == nil {
		for _, row := range b.Rows {
			if !yield(row, b.At(b.records[row])) {
				return
			}
		}
		return
	}
	b.remade = b.shape.Append(b.remade[:0], b, b.Rows)
	// One that is too large is missing. It has been set aside, so the host throws this call away.
	for run, i := b.remade, 0; len(run) > 0; i++ {
		end := HeadSize + int(uint32(wire.Word(run)))
		if !yield(b.Rows[i], run[HeadSize:end]) {
			return
		}
		run = run[end:]
	}
}

// Original returns where a row's record is as it was read, before any stage remade it.
func (b *Batch) Original(row uint8) field.Span { return b.records[row] }

// AppendOverridden appends the values of a field that a row's record also has, in members that a later one overrides.
func (b *Batch) AppendOverridden(spans []field.Span, e *Expr, row uint8) []field.Span {
	column, _ := e.term.(read)
	record := b.records[row]
	for _, o := range b.overridden {
		if o.Path == int(column) && record.Start() <= o.Span.Start() && o.Span.End() <= record.End() {
			spans = append(spans, o.Span)
		}
	}
	return spans
}

// HasOverridden reports whether AppendOverridden can find anything.
func (b *Batch) HasOverridden() bool { return len(b.overridden) > 0 }

// size returns that of the records of Rows. If they are remade, it goes by the first.
func (b *Batch) size() int {
	if b.shape != nil {
		return len(b.Record(b.Rows[0])) * len(b.Rows)
	}
	size := 0
	for _, row := range b.Rows {
		size += b.records[row].End() - b.records[row].Start()
	}
	return size
}

// SetAsideFaults takes the rows whose value is a Fault out of Rows, and sets their records aside.
func (b *Batch) SetAsideFaults(values *field.Column) {
	if len(b.reasons) == 0 {
		return
	}
	kept := 0
	for _, row := range b.Rows {
		if c := &values[row]; c.Form == Fault {
			b.Reject(row, b.Reason(c))
		} else {
			b.Rows[kept] = row
			kept++
		}
	}
	b.Rows = b.Rows[:kept]
}

// Reject sets aside a row's record. The row stays in Rows.
func (b *Batch) Reject(row uint8, reason string) { b.Out.Reject(b.first+int(row), reason) }

// Emit passes on a record that a row caused.
func (b *Batch) Emit(row uint8, record []byte) {
	start := len(b.emitted)
	b.emitted = b.Seal(append(wire.AppendInt(b.emitted, 0), record...), start, row)
	if len(b.emitted) >= runBytes {
		b.flush()
	}
}

// EmitKeyed is Emit for a keyed stage. The arguments after the row are those of keyed.AppendRecord.
func (b *Batch) EmitKeyed(row uint8, time int64, key, extra, record []byte) {
	start := len(b.emitted)
	b.emitted = b.Seal(keyed.AppendRecord(wire.AppendInt(b.emitted, 0), time, key, extra, record), start, row)
	if len(b.emitted) >= runBytes {
		b.flush()
	}
}

// Seal fills in the head of the record that starts at an offset of run, and
// reaches its end. A record that is too large is cut off and its row set aside.
func (b *Batch) Seal(run []byte, start int, row uint8) []byte {
	size := len(run) - start - HeadSize
	if size > MaxRecord {
		b.Reject(row, Oversize)
		return run[:start]
	}
	wire.PutWord(run[start:], uint64(b.Origin(row))<<32|uint64(size))
	return run
}

func (b *Batch) flush() {
	b.Out.EmitRun(b.emitted)
	b.emitted = b.emitted[:0]
}

// emitRows passes on the records of Rows.
func (b *Batch) emitRows() {
	if b.shape != nil {
		b.emitted = b.shape.Append(b.emitted, b, b.Rows)
		return
	}
	from, to := 0, 0 // neighbours are copied together
	for _, row := range b.Rows {
		record := b.records[row]
		if start := record.Start() - HeadSize; start != to {
			b.emitted = append(b.emitted, b.text[from:to]...)
			from = start
		}
		to = record.End()
	}
	b.emitted = append(b.emitted, b.text[from:to]...)
}

// JSON returns a cell's text, which is empty if it is missing. Its capacity is at least 32 more than its length.
func (b *Batch) JSON(c *field.Cell) field.Value {
	span := c.Span
	if span == 0 {
		span = b.spell(c)
	}
	return b.text[span>>32 : uint32(span)]
}

// At returns the text of a cell's span.
func (b *Batch) At(span field.Span) field.Value { return b.text[span>>32 : uint32(span)] }

// spell writes out a cell that was computed.
func (b *Batch) spell(c *field.Cell) field.Span {
	start := len(b.text)
	switch {
	case c.Form >= 0:
		b.text = AppendDecimal(b.text, c.Digits, c.Form)
	case c.Form == formFloat:
		b.text = AppendFloat(b.text, floatOf(*c))
	case c.Form == formTime:
		b.text = appendTime(b.text, c.Digits)
	}
	return b.since(start)
}

// since returns the span of what was added to the text from an offset on.
func (b *Batch) since(start int) field.Span {
	if cap(b.text)-len(b.text) < field.Padding {
		b.text = slices.Grow(b.text, len(b.text)+field.Padding)
	}
	return field.SpanOf(start, len(b.text))
}

// partOf returns the cell of a part of whole, which must be b.JSON of that cell.
func partOf(c field.Cell, whole, part field.Value) field.Cell {
	return field.CellOf(part, c.Span.Start()+cap(whole)-cap(part))
}

// Reason says what is wrong with a cell whose form is Fault.
func (b *Batch) Reason(c *field.Cell) string { return b.reasons[c.Digits] }

func (b *Batch) fault(reason string) field.Cell {
	b.reasons = append(b.reasons, reason)
	return field.Cell{Digits: int64(len(b.reasons) - 1), Form: Fault}
}
