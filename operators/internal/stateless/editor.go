package stateless

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/sdk/field"
)

// editor writes a record with some members set and some dropped. It copies what
// lies between them, so the rest keep their order and spelling.
type editor struct {
	names  []string
	labels [][]byte // of names, each between a comma and a colon
	// fields has the expression of each name, and then of each dropped field. columns has their values.
	fields  []*expr.Expr
	columns []*field.Column

	// Of the record in hand:
	edits   []edit
	absent  []int // the names that it lacks
	doubles []field.Span
}

// edit replaces record[start:end] by the value of a name, or by nothing.
type edit struct{ start, end, name int }

const nothing = -1

func newEditor(s *expr.Scope, names []string, dropped []field.Path) *editor {
	e := &editor{names: names}
	for _, name := range names {
		e.labels = append(e.labels, append(field.AppendString([]byte{','}, []byte(name)), ':'))
		e.fields = append(e.fields, s.Optional(field.Path{name}))
	}
	for _, path := range dropped {
		e.fields = append(e.fields, s.Field(path, expr.AsValue))
		if len(path) > 1 { // a record may have it both ways
			e.fields = append(e.fields, s.Optional(field.Path{strings.Join(path, ".")}))
		}
	}
	e.columns = make([]*field.Column, len(e.fields))
	return e
}

const jsonSpace = " \t\r\n"

// prepare starts on a batch, and sets aside the records that are no objects.
func (e *editor) prepare(b *expr.Batch) {
	objects := b.Rows[:0]
	for _, r := range b.Rows {
		if record := b.At(b.Original(r)); record[0] == '{' || bytes.TrimLeft(record, jsonSpace)[0] == '{' {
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
	record := b.At(b.Original(r))
	e.plan(b, r, record)
	at := 0
	for _, edit := range e.edits {
		if edit.start < at { // within one that is gone
			continue
		}
		dst = append(dst, record[at:edit.start]...)
		at = edit.end
		if edit.name != nothing {
			dst = row.AppendValue(dst, values[edit.name])
		} else if record[at] == '}' { // it was the last member, so no comma comes before it
			dst = trimSpace(dst)
			if dst[len(dst)-1] == ',' {
				dst = dst[:len(dst)-1]
			}
		}
	}
	dst = trimSpace(append(dst, record[at:]...))
	dst = trimSpace(dst[:len(dst)-1])
	for _, i := range e.absent {
		label := e.labels[i]
		if dst[len(dst)-1] == '{' {
			label = label[1:]
		}
		dst = row.AppendValue(append(dst, label...), values[i])
	}
	return append(dst, '}')
}

func trimSpace(text []byte) []byte {
	for text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	return text
}

// plan finds the edits of a row's record, in order, and the names that are absent.
func (e *editor) plan(b *expr.Batch, r uint8, record []byte) {
	offset := b.Original(r).Start()
	e.edits = e.edits[:0]
	e.absent = e.absent[:0]
	for i, column := range e.columns {
		span := column[r].Span
		start, end := span.Start()-offset, span.End()-offset
		switch {
		case i >= len(e.names) && span != 0:
			if !e.replaces(start) { // a member that is both set and dropped is set
				e.edits = append(e.edits, removal(record, start, end))
			}
		case i >= len(e.names):
		case span != 0 && nameBefore(record, start).Is(e.names[i]): // and not a column in another letter case
			e.edits = append(e.edits, edit{start, end, i})
		default:
			e.absent = append(e.absent, i)
		}
		if b.HasOverridden() {
			e.doubles = b.AppendOverridden(e.doubles[:0], e.fields[i], r)
			for _, double := range e.doubles {
				e.edits = append(e.edits, removal(record, double.Start()-offset, double.End()-offset))
			}
		}
	}
	if len(e.edits) > 1 {
		slices.SortFunc(e.edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	}
}

func (e *editor) replaces(value int) bool {
	for _, edit := range e.edits {
		if edit.start == value {
			return true
		}
	}
	return false
}

// nameBefore returns the name of the member whose value starts at an offset of a valid record.
func nameBefore(record []byte, value int) field.Value {
	end := value
	for record[end-1] != '"' {
		end--
	}
	// A quote within a name follows a backslash, and the one that opens it does not.
	start := end - 2
	for record[start] != '"' || record[start-1] == '\\' {
		start--
	}
	return record[start:end]
}

// removal returns the edit that takes out the member with a value, and the comma after it.
func removal(record []byte, start, end int) edit {
	name := nameBefore(record, start)
	for record[end] <= ' ' || record[end] == ',' {
		end++
	}
	return edit{cap(record) - cap(name), end, nothing}
}
