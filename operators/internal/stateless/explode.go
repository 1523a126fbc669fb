package stateless

import (
	"bytes"

	"github.com/weir/weir/internal/fieldpath"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/sdk/field"
)

type exploder struct {
	array  *expr.Expr
	editor *editor
	record []byte
}

// Explode makes a record of each element of an array.
func Explode(text []byte, s *expr.Scope) (expr.Stage, error) {
	c := config.Parse(text, "field", "as")
	c.Require("field", "items")
	path, err := fieldpath.Parse(c.String("field"))
	c.Check("field", err)
	name := c.String("as")
	if c.Err() != nil {
		return expr.Stage{}, c.Err()
	}
	if name == "" {
		name = path[len(path)-1]
	}
	e := &exploder{array: s.Field(path, expr.AsValue), editor: newEditor(s, []string{name}, []field.Path{path})}
	return expr.Stage{Rows: e.rows, Edits: true}, nil
}

func (e *exploder) rows(b *expr.Batch) {
	e.editor.prepare(b)
	arrays := e.array.Eval(b)
	for _, r := range b.Rows {
		switch v := b.JSON(&arrays[r]); v.Kind() {
		case field.Missing, field.Null:
		case field.Array:
			e.explode(b, r, v)
		default:
			b.Reject(r, fieldpath.Format(e.array.Path())+" holds "+spelling.Excerpt(v)+", which is not an array")
		}
	}
}

// placeholder is no part of any JSON.
var placeholder = []field.Value{{0}}

// explode edits the record once, since the array may be most of it, and puts each element in the same place.
func (e *exploder) explode(b *expr.Batch, r uint8, array field.Value) {
	edited := e.editor.append(e.record[:0], b, r, placeholder)
	before, after, _ := bytes.Cut(edited, placeholder[0])
	for element := range array.Elements() {
		e.record = append(row.AppendValue(append(edited, before...), element), after...)
		b.Emit(r, e.record[len(edited):])
		edited = e.record[:len(edited)]
	}
}
