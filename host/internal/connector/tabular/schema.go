// Package tabular sees JSON objects as the rows of a table whose columns have types.
package tabular

import (
	"slices"

	"github.com/weir/weir/sdk/field"
)

// MaxColumns is how many fields get a column each. Any further ones share one more, as a JSON object.
const MaxColumns = 1000

// Column is a field of the records.
type Column struct {
	Name string `json:"name"`
	Seen Seen   `json:"seen"`
}

// Schema has the fields of the records that it was shown, in the order in which they first came. The zero Schema has none.
type Schema struct {
	Columns []Column `json:"columns"`

	// reader and index are of the first len(index) columns.
	reader *field.Reader
	index  map[string]int
	values []field.Value
	others []byte
}

// Learn is Split, and widens the columns to hold the values.
func (s *Schema) Learn(record []byte) (values []field.Value, isObject bool) {
	values, isObject = s.Split(record)
	for i, v := range values {
		if digits, scale, isDecimal := s.decimal(i); isDecimal {
			s.Columns[i].Seen |= kindOfDecimal(digits, scale)
		} else {
			s.Columns[i].Seen = s.Columns[i].Seen.with(v)
		}
	}
	return values, isObject
}

// Forget keeps the columns, but not what they were seen to hold.
func (s *Schema) Forget() {
	for i := range s.Columns {
		s.Columns[i].Seen = 0
	}
}

// decimal returns a value of the last record, if that is a number which the reader has worked out on its way.
func (s *Schema) decimal(column int) (digits int64, scale int, ok bool) {
	if s.reader == nil || column >= len(s.index) {
		return 0, 0, false
	}
	return s.reader.Decimal(column)
}

// Split returns a record's value in each column, which is empty if it has none, and adds the columns
// that it lacks. The values are valid until the next call.
func (s *Schema) Split(record []byte) (values []field.Value, isObject bool) {
	if s.reader == nil {
		s.prepare()
	}
	if s.reader.Read(record) != nil {
		return nil, false
	}
	// If the known members account for every byte, there is no other.
	size := len("{")
	for i := range len(s.index) {
		s.values[i] = s.reader.Value(i)
		if len(s.values[i]) > 0 {
			size += len(s.Columns[i].Name) + len(`"":,`) + len(s.values[i])
		}
	}
	clear(s.values[len(s.index):])
	if size == len(record) && record[0] == '{' {
		return s.values, true
	}
	return s.splitMembers(field.Parse(record))
}

func (s *Schema) prepare() {
	s.index = map[string]int{}
	var paths []field.Path
	for i, column := range s.Columns[:min(len(s.Columns), MaxColumns)] {
		s.index[column.Name] = i
		paths = append(paths, field.Path{column.Name})
	}
	s.reader = field.NewReader(paths...)
	s.values = make([]field.Value, len(s.Columns))
}

func (s *Schema) splitMembers(object field.Value) ([]field.Value, bool) {
	if object.Kind() != field.Object {
		return nil, false
	}
	s.others = s.others[:0]
	for quoted, value := range object.Members() {
		name, _ := quoted.Text()
		i, known := s.index[string(name)]
		switch {
		case known:
			s.values[i] = value
		case len(s.Columns) < MaxColumns:
			s.index[string(name)] = len(s.Columns)
			s.add(string(name), value)
		default:
			s.others = append(append(append(append(s.others, ','), quoted...), ':'), value...)
		}
	}
	if len(s.others) > 0 {
		s.others[0] = '{'
		s.others = append(s.others, '}')
		s.setOthers()
	}
	return s.values, true
}

func (s *Schema) add(name string, value field.Value) {
	s.Columns = append(s.Columns, Column{Name: name})
	s.values = append(s.values, value)
	s.reader = nil
}

func (s *Schema) setOthers() {
	if len(s.Columns) > MaxColumns {
		s.values[MaxColumns] = s.others
		return
	}
	name := "other_fields"
	for slices.ContainsFunc(s.Columns, func(c Column) bool { return c.Name == name }) {
		name += "_"
	}
	s.add(name, s.others)
}
