// Regex turns a line of text into a JSON object of a pattern's named groups.
package main

import (
	"errors"
	"slices"
	"strconv"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/match"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/operators/internal/spelling"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

var errUnmatched = errors.New("the record does not match the pattern; to drop such records, set unmatched: drop")

func init() { sdk.RegisterStateless(setup) }

func main() {}

type extractor struct {
	pattern   *match.Pattern
	unmatched error // nil drops the record
	labels    row.Labels
	columns   []column
	row       []byte
}

// column is a name, which the alternatives of a pattern may share.
type column struct {
	groups []int
	text   bool // never a number
}

func setup(text []byte) (sdk.Operator, error) {
	c, e := config.Parse(text, "pattern", "text", "unmatched"), new(extractor)
	c.Require("pattern", `'(?P<method>\w+) (?P<path>\S+)'`)
	switch c.String("unmatched") {
	case "", "reject":
		e.unmatched = errUnmatched
	case "drop":
	default:
		c.Want("unmatched", "reject or drop")
	}
	var err error
	if e.pattern, err = match.Compile(c.String("pattern")); err != nil {
		c.Check("pattern", err)
	} else {
		e.addColumns(c)
	}
	return sdk.Operator{Record: e.record}, c.Err()
}

func (e *extractor) addColumns(c *config.Config) {
	var names []string
	for group, name := range e.pattern.SubexpNames() {
		if name == "" {
			continue
		}
		if e.labels.Add(name) == nil {
			names, e.columns = append(names, name), append(e.columns, column{})
		}
		column := &e.columns[slices.Index(names, name)]
		column.groups = append(column.groups, group)
	}
	if len(names) == 0 {
		c.Fail("pattern", `has no named group, such as (?P<status>\d+)`)
	}
	for _, name := range c.Strings("text") {
		if i := slices.Index(names, name); i >= 0 {
			e.columns[i].text = true
		} else {
			c.Fail("text", "the pattern has no group "+strconv.Quote(name)+"; did you mean "+strconv.Quote(spelling.Nearest(name, names))+"?")
		}
	}
}

func (e *extractor) record(record []byte, out *sdk.Output) error {
	bounds := e.pattern.Find(record)
	if bounds == nil {
		return e.unmatched
	}
	b := e.row[:0]
	for i, column := range e.columns {
		b = column.appendValue(e.labels.Append(b, i), record, bounds)
	}
	b = append(b, '}')
	out.Emit(b)
	e.row = b
	return nil
}

func (c column) appendValue(dst, record []byte, bounds []int) []byte {
	for _, group := range c.groups {
		if bounds[2*group] < 0 {
			continue
		}
		text := record[bounds[2*group]:bounds[2*group+1]]
		if !c.text && field.Value(text).Kind() == field.Number && len(field.Parse(text)) == len(text) {
			return append(dst, text...)
		}
		return field.AppendString(dst, text)
	}
	return append(dst, "null"...)
}
