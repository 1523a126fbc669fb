package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/connector/tabular"
)

// learnAll returns the rows that are not set aside. Their values are valid until the next call.
func (s *sink) learnAll(rows []row) []row {
	if len(s.fields.Columns) > tabular.MaxColumns/2 {
		s.fields = tabular.Schema{} // Stray fields must not add up.
	}
	s.fields.Forget()
	s.values = s.values[:0]
	s.text = s.text[:0]
	objects := rows[:0]
	for _, r := range rows {
		if s.learn(&r) {
			objects = append(objects, r)
		}
	}
	return objects
}

// place fills the cells, and returns the rows that are not set aside.
func (s *sink) place(rows []row) []row {
	columnOf := make([]int, len(s.fields.Columns))
	for i, f := range s.fields.Columns {
		columnOf[i] = s.table.find(f.Name)
	}
	s.cells.reset(s.table)
	return slices.DeleteFunc(rows, func(r row) bool {
		if c, found := s.table.misreads(r.values, columnOf); found {
			s.refuse(r, fmt.Sprintf("the column %q is of type %s, which would not keep its value as it is; make that column text", c.name, c.kind))
			return true
		}
		homeless := s.cells.add(r.values, columnOf)
		if homeless >= 0 {
			s.refuse(r, fmt.Sprintf("the table has no column for the field %q; add one, or list the fields to write in `columns`", s.fields.Columns[homeless].Name))
		}
		return homeless >= 0
	})
}

// learn gives a row its values and notes their types, unless it sets it aside.
func (s *sink) learn(r *row) bool {
	values, isObject := s.fields.Learn(s.picker.Pick(r.record, ""))
	if !isObject {
		s.refuse(*r, "not a JSON object, so it has no row in a table")
		return false
	}
	for _, name := range s.options.Key {
		i := slices.IndexFunc(s.fields.Columns, func(c tabular.Column) bool { return c.Name == name })
		if i < 0 || isNull(values[i]) {
			s.refuse(*r, fmt.Sprintf("it has no value in the field %q, which is of its key", name))
			return false
		}
	}
	start := len(s.values)
	for _, v := range values {
		s.text = append(s.text, v...)
		s.values = append(s.values, s.text[len(s.text)-len(v):])
	}
	r.values = s.values[start:]
	return true
}

func (s *sink) changes() (statements []string, rewrites bool) {
	return s.table.changes(s.db.table, s.fields.Columns, s.options.Key, s.env.Partial)
}

func (s *sink) fitTable(ctx context.Context) error {
	homeless := func(f tabular.Column) bool { return f.Seen != 0 && s.table.find(f.Name) < 0 }
	if s.table == nil || time.Since(s.describedAt) > describeEvery && slices.ContainsFunc(s.fields.Columns, homeless) {
		if err := s.describe(ctx); err != nil {
			return err
		}
	}
	// Another sink may have made the table or a column first, with other types.
	for range 2 {
		changes, rewrites := s.changes()
		if len(changes) == 0 {
			break
		}
		statements := changes
		if rewrites && s.position.resumes {
			statements = append(statements, s.position.recount(s.db))
		}
		if err := s.db.define(ctx, statements...); err != nil {
			return fmt.Errorf("%s: %w", changes[0], err)
		}
		if !s.table.exists {
			changes = changes[:1] // The rest is its comment.
		}
		s.peer.Log().Info(strings.Join(changes, "; "))
		if err := s.describe(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) describe(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, commitPatience)
	defer cancel()
	s.describedAt = time.Now()
	s.table, err = describe(ctx, s.db)
	return err
}
