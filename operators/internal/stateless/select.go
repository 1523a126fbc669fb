package stateless

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/fieldpath"
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/sdk/field"
)

type selector struct {
	shape   expr.Shape
	labels  row.Labels
	columns []*field.Column // of the shape's values
	editor  *editor         // nil unless the rest of the record stays
	values  []field.Value
}

// Select makes a new record from expressions, or changes some fields of the old one.
func Select(text []byte, scope *expr.Scope) (expr.Stage, error) {
	c, s := config.Parse(text, "fields", "add", "drop"), new(selector)
	if !c.Has("add") && !c.Has("drop") {
		s.addFields(c, scope, "fields")
		s.shape.Append = scope.NewWriter(s.shape.Names, s.shape.Values).Append
		return expr.Stage{Rows: s.rows, Passes: true, Shape: &s.shape}, c.Err()
	}
	if c.Has("fields") {
		c.Fail("fields", `makes a new record, so it does not go with "add" or "drop", which change the old one`)
	}
	if c.Has("add") {
		s.addFields(c, scope, "add")
	}
	for _, name := range c.Strings("drop") {
		path, err := fieldpath.Parse(name)
		c.Check("drop", err)
		if slices.Contains(s.shape.Names, strings.Join(path, ".")) {
			c.Fail("drop", strconv.Quote(name)+` is also in "add", which replaces a field by itself`)
		}
		s.shape.Dropped = append(s.shape.Dropped, path)
	}
	if c.Err() != nil {
		return expr.Stage{}, c.Err()
	}
	s.editor = newEditor(scope, s.shape.Names, s.shape.Dropped)
	s.values = make([]field.Value, len(s.columns))
	s.shape.KeepsRest = true
	s.shape.Append = s.appendEdited
	return expr.Stage{Rows: s.rows, Passes: true, Shape: &s.shape, Edits: true}, nil
}

// addFields reads a mapping of names to expressions, or a list of fields.
func (s *selector) addFields(c *config.Config, scope *expr.Scope, key string) {
	if c.Value(key).Kind() == field.Array && len(c.Strings(key)) > 0 {
		for _, name := range c.Strings(key) {
			path, err := fieldpath.Parse(name)
			c.Check(key, err)
			if err == nil {
				c.Check(key, s.add(strings.Join(path, "."), scope.Field(path, expr.AsValue)))
			}
		}
		return
	}
	for _, entry := range c.Entries(key, "{place: station, grams: CO / 1000}") {
		source := string(entry.Value)
		switch entry.Value.Kind() {
		case field.Number, field.Bool:
		case field.String:
			source = config.Text(entry.Value)
		default:
			c.Fail(key+"."+entry.Name, "must be a field or an expression, such as CO / 1000")
		}
		value, err := scope.Compile(source, expr.AsValue)
		c.Check(key+"."+entry.Name, err)
		c.Check(key, s.add(entry.Name, value))
	}
}

func (s *selector) add(name string, value *expr.Expr) error {
	if err := s.labels.Add(name); err != nil {
		return err
	}
	s.shape.Names = append(s.shape.Names, name)
	s.shape.Values = append(s.shape.Values, value)
	s.columns = append(s.columns, nil)
	return nil
}

func (s *selector) rows(b *expr.Batch) {
	if s.editor != nil {
		s.editor.prepare(b)
	}
	for i, value := range s.shape.Values {
		s.columns[i] = value.Eval(b)
		if value.Path() == nil {
			b.SetAsideFaults(s.columns[i])
		}
	}
}

func (s *selector) appendEdited(run []byte, b *expr.Batch, rows []uint8) []byte {
	for _, r := range rows {
		for i, c := range s.columns {
			s.values[i] = b.JSON(&c[r])
		}
		start := len(run)
		run = append(run, 0, 0, 0, 0, 0, 0, 0, 0)
		run = b.Seal(s.editor.append(run, b, r, s.values), start, r)
	}
	return run
}
