package stateless

import (
	"os"
	"strings"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/table"
	"github.com/weir/weir/sdk/field"
)

type finder struct {
	table  *table.Table
	by     []*expr.Expr
	drop   bool
	editor *editor

	columns []*field.Column
	key     []field.Value
	record  []byte
}

// Lookup adds to each record the columns of its row in the stage's file.
func Lookup(text []byte, s *expr.Scope) (expr.Stage, error) {
	c, f := config.Parse(text, "by", "column", "unmatched"), new(finder)
	c.Require("by", "station")
	switch c.String("unmatched") {
	case "", "keep":
	case "drop":
		f.drop = true
	default:
		c.Want("unmatched", "keep or drop")
	}
	columns := f.compileKey(c, s)
	if c.Err() != nil {
		return expr.Stage{}, c.Err()
	}
	file, err := os.Open("/table")
	if err != nil {
		return expr.Stage{}, err
	}
	f.table, err = table.Index(file, columns)
	if err != nil {
		return expr.Stage{}, err
	}
	f.editor = newEditor(s, f.table.Others(), nil)
	f.columns = make([]*field.Column, len(f.by))
	f.key = make([]field.Value, len(f.by))
	return expr.Stage{Rows: f.rows, Edits: true}, nil
}

// compileKey returns the table's column for each part of the key.
func (f *finder) compileKey(c *config.Config, s *expr.Scope) []string {
	names := c.Strings("by")
	if len(names) == 0 {
		c.Want("by", "a field or a list of fields")
	}
	for i, name := range names {
		e, err := s.Setting(name, expr.AsValue)
		c.Check("by", err)
		if err == nil && e.Path() != nil {
			names[i] = strings.Join(e.Path(), ".")
		}
		f.by = append(f.by, e)
	}
	if !c.Has("column") {
		return names
	}
	columns := c.Strings("column")
	if len(columns) != len(names) {
		c.Want("column", "one name for each field of by")
	}
	return columns
}

func (f *finder) rows(b *expr.Batch) {
	f.editor.prepare(b)
	for i, e := range f.by {
		f.columns[i] = e.Eval(b)
		b.SetAsideFaults(f.columns[i])
	}
	for _, r := range b.Rows {
		for i, column := range f.columns {
			f.key[i] = b.JSON(&column[r])
		}
		switch values, found := f.table.Find(f.key); {
		case found:
			f.record = f.editor.append(f.record[:0], b, r, values)
			b.Emit(r, f.record)
		case !f.drop:
			b.Emit(r, b.Record(r))
		}
	}
}
