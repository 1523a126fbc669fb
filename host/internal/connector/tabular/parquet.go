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
	dictionaryBytes = 256 << 10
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
	w := newParquetWriter(out, columns)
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
	file *parquet.GenericWriter[parquet.Row]
	seen []Seen
	// types and runs are by column, and text holds the runs' bytes.
	types []Type
	runs  [][]parquet.Value
	text  []byte
	// rows and bytes count what the row group has.
	rows, bytes int
}

// orderedGroup keeps the order of its fields, which a Group sorts.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return slices.Clone(g.fields) }

func newParquetWriter(out io.Writer, columns []Column) *parquetWriter {
	w := &parquetWriter{runs: make([][]parquet.Value, len(columns))}
	root := orderedGroup{Group: parquet.Group{}}
	for _, column := range columns {
		node := parquet.Optional(leafOf(column.Seen))
		root.Group[column.Name] = node
		root.fields = append(root.fields, parquet.Group{column.Name: node}.Fields()...)
		w.seen = append(w.seen, column.Seen)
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
		return parquet.Int(64)
	case Float:
		return parquet.Leaf(parquet.DoubleType)
	case Date:
		return parquet.Date()
	case Clock, Instant:
		if seen.Nanoseconds() {
			return parquet.TimestampAdjusted(parquet.Nanosecond, t == Instant)
		}
		return parquet.TimestampAdjusted(parquet.Microsecond, t == Instant)
	case JSON:
		return parquet.Encoded(parquet.JSON(), &parquet.Plain)
	default:
		return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	}
}

func (w *parquetWriter) add(values []field.Value, size int) error {
	for i := range w.runs {
		var cell parquet.Value
		defined := 0
		if i < len(values) && values[i].Kind() > field.Null {
			cell = w.convert(i, values[i])
			defined = 1
		}
		w.runs[i] = append(w.runs[i], cell.Level(0, defined, i))
	}
	w.rows++
	w.bytes += size
	switch {
	case w.rows >= groupRows || w.bytes >= groupBytes:
		w.rows = 0
		w.bytes = 0
		return errors.Join(w.endRun(), w.file.Flush())
	case len(w.runs[0]) >= runRows || len(w.text) >= runBytes:
		return w.endRun()
	}
	return nil
}

func (w *parquetWriter) convert(column int, v field.Value) parquet.Value {
	const dayNanos = 24 * 3600 * 1e9
	switch t := w.types[column]; t {
	case Bool:
		b, _ := v.Bool()
		return parquet.BooleanValue(b)
	case Int:
		n, _ := v.Int()
		return parquet.Int64Value(n)
	case Float:
		f, _ := v.Float()
		return parquet.DoubleValue(f)
	case Date, Clock, Instant:
		nanos, _ := eventtime.ISO(v[1 : len(v)-1])
		if t == Date {
			return parquet.Int32Value(int32(nanos / dayNanos))
		} else if w.seen[column].Nanoseconds() {
			return parquet.Int64Value(nanos)
		}
		return parquet.Int64Value(nanos / 1000)
	default:
		start := len(w.text)
		if t != JSON && v.Kind() == field.String {
			w.text = v.AppendText(w.text)
		} else {
			w.text = append(w.text, v...)
		}
		return parquet.ByteArrayValue(w.text[start:])
	}
}

func (w *parquetWriter) endRun() error {
	for i, column := range w.file.ColumnWriters() {
		if _, err := column.WriteRowValues(w.runs[i]); err != nil {
			return err
		}
		w.runs[i] = w.runs[i][:0]
	}
	w.text = w.text[:0]
	return nil
}
