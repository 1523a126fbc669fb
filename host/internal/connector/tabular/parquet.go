package tabular

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/field"
)

const (
	// A row group, which is held in memory until it is whole, ends at groupRows or after groupBytes of JSON.
	groupRows, groupBytes = 122_880, 64 << 20
	// dictionaryBytes is the size at which a column of text stops using its dictionary.
	dictionaryBytes = 64 << 10
	// Values go to their columns after so many rows, or bytes of text.
	runRows, runBytes = 256, 1 << 20
)

// compression costs no more than Snappy at this level.
var compression = &zstd.Codec{Level: zstd.SpeedFastest}

// LearnLines calls Learn with each line.
func (s *Schema) LearnLines(lines io.Reader) error {
	return eachLine(lines, func(line []byte) error {
		if _, isObject := s.Learn(line); !isObject {
			return errNoObject
		}
		return nil
	})
}

var errNoObject = errors.New("it is not a JSON object")

func eachLine(in io.Reader, take func(line []byte) error) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, 256<<10), 2*abi.MaxRecord)
	for n := 1; lines.Scan(); n++ {
		if err := take(lines.Bytes()); err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
	}
	return lines.Err()
}

// WriteParquet converts lines that the schema has learnt.
func (s *Schema) WriteParquet(out io.Writer, lines io.Reader) error {
	columns := s.Columns
	if len(columns) == 0 {
		columns = []Column{{Name: "no_fields"}} // Readers refuse a file with no column.
	}
	w := newParquetWriter(out, s, columns)
	err := eachLine(lines, func(line []byte) error {
		values, isObject := s.Split(line)
		if !isObject || len(values) > len(columns) {
			return errors.New("it changed while it was converted")
		}
		return w.add(values, len(line))
	})
	if err == nil {
		err = w.endRun()
	}
	return errors.Join(err, w.file.Close())
}

// parquetWriter gathers short runs of each column's values.
type parquetWriter struct {
	file   *parquet.GenericWriter[parquet.Row]
	schema *Schema
	// types and runs are by column, and text holds the runs' bytes.
	types []Type
	runs  [][runRows]parquet.Value
	text  []byte
	// filled counts the rows of the runs, and rows and bytes what the row group has.
	filled, rows, bytes int
}

// orderedGroup keeps the order of its fields, which a Group sorts.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return slices.Clone(g.fields) }

func newParquetWriter(out io.Writer, schema *Schema, columns []Column) *parquetWriter {
	w := &parquetWriter{schema: schema, runs: make([][runRows]parquet.Value, len(columns))}
	root := orderedGroup{Group: parquet.Group{}}
	for _, column := range columns {
		node := parquet.Optional(leafOf(column.Seen))
		root.Group[column.Name] = node
		root.fields = append(root.fields, parquet.Group{column.Name: node}.Fields()...)
		w.types = append(w.types, column.Seen.Type())
	}
	w.file = parquet.NewGenericWriter[parquet.Row](out, parquet.NewSchema("record", root), parquet.Compression(compression),
		parquet.DataPageVersion(1), parquet.DictionaryMaxBytes(dictionaryBytes))
	return w
}

// nullType gives a column of nulls a physical type, which the format demands and the library's own lacks.
type nullType struct{ parquet.Type }

func (nullType) LogicalType() *format.LogicalType         { return parquet.NullType.LogicalType() }
func (nullType) ConvertedType() *deprecated.ConvertedType { return nil }

func leafOf(seen Seen) parquet.Node {
	switch t := seen.Type(); t {
	case Null:
		return parquet.Leaf(nullType{parquet.Int32Type})
	case Bool:
		return parquet.Leaf(parquet.BooleanType)
	case Int:
		return parquet.Encoded(parquet.Int(64), &parquet.DeltaBinaryPacked)
	case Float:
		return parquet.Leaf(parquet.DoubleType)
	case Date:
		return parquet.Date()
	case Clock, Instant:
		unit := parquet.Microsecond
		if seen.Nanoseconds() {
			unit = parquet.Nanosecond
		}
		return parquet.Encoded(parquet.TimestampAdjusted(unit, t == Instant), &parquet.DeltaBinaryPacked)
	case JSON:
		return parquet.Encoded(parquet.JSON(), &parquet.Plain)
	default:
		return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	}
}

func (w *parquetWriter) add(values []field.Value, size int) error {
	for i := range w.runs {
		if cell := &w.runs[i][w.filled]; i < len(values) && values[i].Kind() > field.Null {
			w.convert(cell, i, values[i])
		} else {
			*cell = parquet.NullValue().Level(0, 0, i)
		}
	}
	w.filled++
	w.rows++
	w.bytes += size
	switch {
	case w.rows >= groupRows || w.bytes >= groupBytes:
		w.rows = 0
		w.bytes = 0
		return errors.Join(w.endRun(), w.file.Flush())
	case w.filled == runRows || len(w.text) >= runBytes:
		return w.endRun()
	}
	return nil
}

// convert fills a cell in place, since each copy of one costs as much as reading the value.
func (w *parquetWriter) convert(cell *parquet.Value, column int, v field.Value) {
	const dayNanos = 24 * 3600 * 1e9
	switch t := w.types[column]; t {
	case Bool:
		b, _ := v.Bool()
		*cell = parquet.BooleanValue(b).Level(0, 1, column)
	case Int:
		n, _, known := w.schema.decimal(column)
		if !known {
			n, _ = v.Int()
		}
		*cell = parquet.Int64Value(n).Level(0, 1, column)
	case Float:
		f, _ := w.schema.reader.Float(column)
		*cell = parquet.DoubleValue(f).Level(0, 1, column)
	case Date:
		nanos, _ := eventtime.ISO(v[1 : len(v)-1])
		*cell = parquet.Int32Value(int32(nanos/dayNanos)).Level(0, 1, column)
	case Clock, Instant:
		n, _ := eventtime.ISO(v[1 : len(v)-1])
		if !w.schema.Columns[column].Seen.Nanoseconds() {
			n /= 1000
		}
		*cell = parquet.Int64Value(n).Level(0, 1, column)
	default:
		start := len(w.text)
		if t != JSON && v.Kind() == field.String {
			w.text = v.AppendText(w.text)
		} else {
			w.text = append(w.text, v...)
		}
		*cell = parquet.ByteArrayValue(w.text[start:]).Level(0, 1, column)
	}
}

func (w *parquetWriter) endRun() error {
	for i, column := range w.file.ColumnWriters() {
		if _, err := column.WriteRowValues(w.runs[i][:w.filled]); err != nil {
			return err
		}
	}
	w.filled = 0
	w.text = w.text[:0]
	return nil
}
