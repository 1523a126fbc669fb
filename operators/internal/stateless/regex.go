package stateless

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/match"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/sdk/field"
)

type extractor struct {
	pattern *match.Pattern
	// unmatched is the reason for setting aside a record that does not match, or "" to drop it.
	unmatched string
	labels    row.Labels
	columns   []capture
	record    []byte

	// For a pattern that is matched with a field:
	subject *expr.Expr
	editor  *editor
	values  []field.Value
}

// capture is a name, which the alternatives of a pattern may share.
type capture struct {
	groups []int
	text   bool // never a number
}

// Regex makes fields of a pattern's named groups.
func Regex(text []byte, s *expr.Scope) (expr.Stage, error) {
	c, e := config.Parse(text, "pattern", "field", "text", "unmatched"), new(extractor)
	c.Require("pattern", `'(?P<method>\w+) (?P<path>\S+)'`)
	switch c.String("unmatched") {
	case "", "reject":
		e.unmatched = cmp.Or(c.String("field"), "the record") + " does not match the pattern; to drop such records, set unmatched: drop"
	case "drop":
	default:
		c.Want("unmatched", "reject or drop")
	}
	var err error
	e.pattern, err = match.Compile(c.String("pattern"))
	c.Check("pattern", err)
	if c.Err() != nil {
		return expr.Stage{}, c.Err()
	}
	names := e.addColumns(c)
	if !c.Has("field") {
		return expr.Stage{Rows: e.matchRecords, Raw: true}, c.Err()
	}
	e.subject, err = s.Setting(c.String("field"), expr.AsValue)
	c.Check("field", err)
	e.editor = newEditor(s, names, nil)
	e.values = make([]field.Value, len(names))
	return expr.Stage{Rows: e.matchFields, Edits: true}, c.Err()
}

func (e *extractor) addColumns(c *config.Config) []string {
	var names []string
	for group, name := range e.pattern.SubexpNames() {
		if name == "" {
			continue
		}
		if e.labels.Add(name) == nil {
			names = append(names, name)
			e.columns = append(e.columns, capture{})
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
			c.Fail("text", "the pattern has no group "+strconv.Quote(name)+spelling.HintOrList(name, "groups", names))
		}
	}
	return names
}

func (e *extractor) matchRecords(b *expr.Batch) {
	for _, r := range b.Rows {
		text := b.Record(r)
		bounds := e.pattern.Find(text)
		if bounds == nil {
			e.miss(b, r)
			continue
		}
		record := e.record[:0]
		for i, column := range e.columns {
			record = column.appendValue(e.labels.Append(record, i), text, bounds)
		}
		record = append(record, '}')
		b.Emit(r, record)
		e.record = record
	}
}

func (e *extractor) matchFields(b *expr.Batch) {
	e.editor.prepare(b)
	subjects := e.subject.Eval(b)
	b.SetAsideFaults(subjects)
	for _, r := range b.Rows {
		var text []byte
		var bounds []int
		if subject := b.Text(subjects[r]); subject.Form == field.FormText || subject.Form == field.FormEscaped {
			text = b.Content(subject)
			bounds = e.pattern.Find(text)
		}
		if bounds == nil {
			e.miss(b, r)
			continue
		}
		for i, column := range e.columns {
			e.values[i] = column.appendValue(e.values[i][:0], text, bounds)
		}
		e.record = e.editor.append(e.record[:0], b, r, e.values)
		b.Emit(r, e.record)
	}
}

func (e *extractor) miss(b *expr.Batch, r uint8) {
	if e.unmatched != "" {
		b.Reject(r, e.unmatched)
	}
}

func (c capture) appendValue(dst, record []byte, bounds []int) []byte {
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
