// Select makes a new record from fields of each record, and arithmetic on them.
package main

import (
	"strings"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/fields"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

func init() { sdk.RegisterStateless(setup) }

func main() {}

type selector struct {
	set    fields.Set
	labels row.Labels
	values []expr.Value
	row    []byte
}

func setup(text []byte) (sdk.Operator, error) {
	c, s := config.Parse(text, "fields"), new(selector)
	if list := c.Value("fields"); list.Kind() == field.Array && len(c.Strings("fields")) > 0 {
		s.addList(c)
	} else {
		s.addMapping(c)
	}
	s.set.Start()
	return sdk.Operator{Record: s.record, EndBatch: s.set.EndBatch, EndInput: s.set.EndInput}, c.Err()
}

func (s *selector) addList(c *config.Config) {
	for _, name := range c.Strings("fields") {
		path, err := fields.ParsePath(name)
		c.Check("fields", err)
		c.Check("fields", s.labels.Add(strings.Join(path, ".")))
		index := s.set.Add(path, field.Missing)
		s.values = append(s.values, func() field.Value { return s.set.Value(index) })
	}
}

func (s *selector) addMapping(c *config.Config) {
	for _, entry := range c.Entries("fields", "{place: station, grams: CO / 1000}") {
		key, value := "fields."+entry.Name, func() field.Value { return entry.Value }
		switch entry.Value.Kind() {
		case field.Number, field.Bool:
		case field.String:
			var err error
			value, err = expr.CompileValue(config.Text(entry.Value), &s.set)
			c.Check(key, err)
		default:
			c.Fail(key, "must be a field or arithmetic, such as CO / 1000")
		}
		c.Check("fields", s.labels.Add(entry.Name))
		s.values = append(s.values, value)
	}
}

func (s *selector) record(record []byte, out *sdk.Output) error {
	if err := s.set.Read(record); err != nil {
		return err
	}
	if s.set.Watching {
		s.set.Watch(record)
	}
	b := s.row[:0]
	for i, value := range s.values {
		b = row.AppendValue(s.labels.Append(b, i), value())
	}
	b = append(b, '}')
	out.Emit(b)
	s.row = b
	return nil
}
