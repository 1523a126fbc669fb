// Select makes a new record from fields of each record, and arithmetic on them.
package main

import (
	"strings"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/fields"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

func init() { sdk.RegisterStateless(setup) }

func main() {}

type selector struct {
	set     fields.Set
	labels  row.Labels
	columns []column
	row     []byte
}

type column struct {
	label []byte
	index int // in set, or -1 if value has to be called
	value expr.Value
}

func setup(text []byte) (sdk.Operator, error) {
	c, s := config.Parse(text, "fields"), &selector{row: make([]byte, 0, 1<<10)}
	if list := c.Value("fields"); list.Kind() == field.Array && len(c.Strings("fields")) > 0 {
		s.addList(c)
	} else {
		s.addMapping(c)
	}
	s.set.Start()
	return sdk.Operator{Record: s.recorder(), EndBatch: s.set.EndBatch, EndInput: s.set.EndInput}, c.Err()
}

func (s *selector) addList(c *config.Config) {
	for _, name := range c.Strings("fields") {
		path, err := fields.ParsePath(name)
		c.Check("fields", err)
		s.add(c, strings.Join(path, "."), s.set.Add(path, field.Missing), nil)
	}
}

func (s *selector) addMapping(c *config.Config) {
	for _, entry := range c.Entries("fields", "{place: station, grams: CO / 1000}") {
		key, index, value := "fields."+entry.Name, -1, func() field.Value { return entry.Value }
		switch entry.Value.Kind() {
		case field.Number, field.Bool:
		case field.String:
			var err error
			value, index, err = expr.CompileValue(config.Text(entry.Value), &s.set)
			c.Check(key, err)
		default:
			c.Fail(key, "must be a field or arithmetic, such as CO / 1000")
		}
		s.add(c, entry.Name, index, value)
	}
}

func (s *selector) add(c *config.Config, name string, index int, value expr.Value) {
	c.Check("fields", s.labels.Add(name))
	label := s.labels.Append(make([]byte, 0, wire.ShortSize), s.labels.Len()-1)
	s.columns = append(s.columns, column{label, index, value})
}

// recorder returns the operator's Record. A call is costly in Wasm, so a short label with a short
// scalar takes none. Were recorder inlined, nothing would be inlined into its closure.
//
//go:noinline
func (s *selector) recorder() func([]byte, *sdk.Output) error {
	return func(record []byte, out *sdk.Output) error {
		s := s // loaded once
		if err := s.set.Read(record); err != nil {
			return err
		}
		if s.set.Watching {
			s.set.Watch(record)
		}
		b := s.row[:0]
		for i := range s.columns {
			var v field.Value
			if c := &s.columns[i]; c.index >= 0 {
				v = s.set.Value(c.index)
			} else {
				v = c.value()
			}
			label := s.columns[i].label
			short := max(len(label), len(v)) <= wire.ShortSize && cap(v) >= wire.ShortSize && cap(b)-len(b) >= 2*wire.ShortSize
			if short && len(v) > 0 && v[0]|0x20 != '{' { // nor '['
				b = wire.AppendShort(wire.AppendShort(b, label), v)
			} else {
				b = row.AppendValue(append(b, label...), v)
			}
		}
		b = append(b, '}')
		out.Emit(b)
		s.row = b
		return nil
	}
}
