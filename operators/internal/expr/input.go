package expr

import (
	"slices"
	"unsafe"

	"github.com/weir/weir/sdk/field"
)

// filledConstants is how many constants get a column of their own, at 6 KiB each.
const filledConstants = 32

// input reads records into a batch, for all the stages of one call.
type input struct {
	batch Batch
	paths []field.Path
	// raw says that the records need not be JSON.
	raw bool
	// needsRecords says that a stage reads what only an earlier stage's written records would show.
	needsRecords bool
	filled       int

	jsonReader, csvReader *field.Reader
}

func newInput() *input {
	in := new(input)
	b := &in.batch
	b.text = append(b.text, keywords...)
	b.since(0)
	b.usualTimes = usualTimes()
	return in
}

func (in *input) column(path field.Path) read {
	i := slices.IndexFunc(in.paths, func(p field.Path) bool { return slices.Equal(p, path) })
	if i < 0 {
		i = len(in.paths)
		in.paths = append(in.paths, path)
	}
	return read(i)
}

func (in *input) constant(v field.Value) *constant {
	b := &in.batch
	start := len(b.text)
	b.text = append(b.text, v...)
	b.since(start)
	c := &constant{cell: field.CellOf(v, start)}
	if in.filled < filledConstants {
		in.filled++
		c.column = filled(c.cell)
	}
	return c
}

func filled(c field.Cell) *field.Column {
	column := new(field.Column)
	for i := range column {
		column[i] = c
	}
	return column
}

// start ends the compiling.
func (in *input) start() {
	in.batch.constants = len(in.batch.text)
	in.batch.columns = make([]field.Column, len(in.paths))
	in.jsonReader = field.NewLenientReader(field.Dotted, in.paths...)
	in.csvReader = field.NewLenientReader(field.AnyCase, in.paths...)
}

// load makes a batch of the first records of a run. It returns their number and size.
func (in *input) load(run []byte) (count, size int) {
	b := &in.batch
	count, size = b.findRecords(run)
	b.text = append(slices.Grow(b.text[:b.constants], size+field.Padding), run[:size]...)
	b.Rows = b.rows[:count]
	b.shape = nil
	b.overridden = b.overridden[:0]
	b.reasons = b.reasons[:0]
	if !in.raw {
		in.read(count)
	}
	return count, size
}

//go:noinline
func (b *Batch) findRecords(run []byte) (count, size int) {
	heads, offset, limit := unsafe.Pointer(&run[0]), b.constants, min(len(run), runBytes)
	for ; count < field.Rows && size < limit; count++ {
		start := size + HeadSize
		size = start + int(uint32(load(heads, size)))
		b.records[uint8(count)] = field.SpanOf(offset+start, offset+size)
		b.rows[uint8(count)] = uint8(count)
	}
	return count, size
}

// read fills the columns, and sets aside what is not JSON.
func (in *input) read(count int) {
	b := &in.batch
	text := b.text[:len(b.text)+field.Padding]
	for row, invalid := 0, 0; row < count; {
		reader, end := in.readerFrom(row, count)
		for row < end {
			row = reader.ReadColumns(text, b.records[:end], row, b.columns)
			if row < end {
				b.Reject(uint8(row), field.ErrInvalid.Error())
				b.Rows = slices.Delete(b.Rows, row-invalid, row-invalid+1)
				invalid++
				row++
			}
		}
		b.overridden = append(b.overridden, reader.TakeOverridden()...)
	}
}

// readerFrom returns the reader for a row, and the first later row that needs the other.
func (in *input) readerFrom(row, count int) (reader *field.Reader, end int) {
	b := &in.batch
	isCSV := func(row int) bool { return b.Out.At(b.Origin(uint8(row))).CSV() }
	csv := isCSV(row)
	end = row + 1
	if len(b.Out.Inputs()) <= 1 && isCSV(count-1) == csv {
		end = count
	}
	for end < count && isCSV(end) == csv {
		end++
	}
	if csv {
		return in.csvReader, end
	}
	return in.jsonReader, end
}
