package stateless

import (
	"bytes"
	"slices"
	"strings"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/sdk/field"
)

// editor writes a record with some members set and some dropped. The rest keep their order and spelling.
type editor struct {
	names   []string
	labels  [][]byte // of names, each with its colon
	dropped []field.Path
	dotted  []string // those of several names, each as one
	// fields has the expression of each of dropped and then of names, and columns their values.
	fields  []*expr.Expr
	columns []*field.Column

	// Of the record in hand:
	values  []field.Value
	written []bool  // by name
	doomed  []*byte // where each dropped field's value starts, whatever name it was found under
}

func newEditor(s *expr.Scope, names []string, dropped []field.Path) *editor {
	e := &editor{names: names, dropped: dropped, written: make([]bool, len(names))}
	for _, path := range dropped {
		e.fields = append(e.fields, s.Field(path, expr.AsValue))
		if len(path) > 1 {
			e.dotted = append(e.dotted, strings.Join(path, "."))
		}
	}
	for _, name := range names {
		e.labels = append(e.labels, append(field.AppendString(nil, []byte(name)), ':'))
		e.fields = append(e.fields, s.Optional(field.Path{name}))
	}
	e.columns = make([]*field.Column, len(e.fields))
	return e
}

const jsonSpace = " \t\r\n"

// prepare starts on a batch, and sets aside the records that are no objects.
func (e *editor) prepare(b *expr.Batch) {
	objects := b.Rows[:0]
	for _, r := range b.Rows {
		if record := b.Original(r); record[0] == '{' || bytes.TrimLeft(record, jsonSpace)[0] == '{' {
			objects = append(objects, r)
		} else {
			b.Reject(r, "the record is not a JSON object, so it has no fields to change")
		}
	}
	b.Rows = objects
	for i, f := range e.fields {
		e.columns[i] = f.Eval(b)
	}
}

// append writes a row's record, with a value for each name. A member that is
// there already keeps its place, and the others come last.
func (e *editor) append(dst []byte, b *expr.Batch, r uint8, values []field.Value) []byte {
	record := b.Original(r)
	if record[0] != '{' || record[len(record)-1] != '}' {
		record = bytes.Trim(record, jsonSpace)
	}
	e.values = values
	e.doomed = e.doomed[:0]
	clear(e.written)
	touched := false
	for i, column := range e.columns {
		if span := column[r].Span; span != 0 {
			touched = true
			if i < len(e.dropped) {
				e.doomed = append(e.doomed, &b.At(span)[0])
			}
		}
	}
	if touched || len(record) < 3 || record[len(record)-2] <= ' ' {
		dst = e.appendMembers(append(dst, '{'), record, e.dropped, 0)
	} else {
		dst = append(dst, record[:len(record)-1]...)
	}
	for i, written := range e.written {
		if !written {
			dst = row.AppendValue(append(separate(dst), e.labels[i]...), values[i])
		}
	}
	return append(dst, '}')
}

// separate adds a comma, unless an object has just begun.
func separate(dst []byte) []byte {
	if dst[len(dst)-1] == '{' {
		return dst
	}
	return append(dst, ',')
}

// appendMembers takes an object at a depth, and the dropped paths that lead through it.
func (e *editor) appendMembers(dst []byte, object field.Value, dropped []field.Path, depth int) []byte {
	for name, value := range object.Members() {
		var within []field.Path
		drop := slices.Contains(e.doomed, &value[0]) || depth == 0 && slices.ContainsFunc(e.dotted, name.Is)
		for _, path := range dropped {
			if matches := name.Is(path[depth]); matches && len(path) == depth+1 {
				drop = true
			} else if matches {
				within = append(within, path)
			}
		}
		if i := slices.IndexFunc(e.names, name.Is); depth == 0 && i >= 0 {
			drop = e.written[i]
			e.written[i] = true
			value = e.values[i]
			within = nil
		}
		if drop {
			continue
		}
		dst = append(append(separate(dst), name...), ':')
		if within != nil && value.Kind() == field.Object {
			dst = append(e.appendMembers(append(dst, '{'), value, within, depth+1), '}')
		} else {
			dst = row.AppendValue(dst, value)
		}
	}
	return dst
}
