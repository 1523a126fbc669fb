// Package row writes the JSON objects that built-ins emit.
package row

import (
	"errors"
	"slices"
	"strconv"

	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk/field"
)

// Labels holds the names of a row's fields, ready to write.
type Labels struct {
	names []string
	texts [][]byte
}

// Add names the next field.
func (l *Labels) Add(name string) error {
	if l.Has(name) {
		return errors.New("two fields of the output would be named " + strconv.Quote(name))
	}
	opener := byte(',')
	if len(l.names) == 0 {
		opener = '{'
	}
	l.names = append(l.names, name)
	l.texts = append(l.texts, append(field.AppendString([]byte{opener}, []byte(name)), ':'))
	return nil
}

// Has reports whether a field has that name.
func (l *Labels) Has(name string) bool { return slices.Contains(l.names, name) }

// Len returns the number of fields.
func (l *Labels) Len() int { return len(l.names) }

// Append appends all that comes before the value of the i-th field.
func (l *Labels) Append(dst []byte, i int) []byte { return append(dst, l.texts[i]...) }

// Name returns the i-th field's name as JSON, and a colon.
func (l *Labels) Name(i int) []byte { return l.texts[i][1:] }

// AppendValue appends v on one line, or null if it is missing.
func AppendValue(dst []byte, v field.Value) []byte {
	if len(v) == 0 {
		return append(dst, "null"...)
	}
	return order.AppendCompact(dst, v)
}
