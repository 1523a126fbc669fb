// Package expr compiles the expressions of the built-ins, and runs the stages
// that use them. A record is read once, into columns of cells, and each part of
// an expression then works on a whole column.
package expr

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/fieldpath"
	"github.com/weir/weir/sdk/field"
)

// Use is what an expression's values are for. Any use may give a Fault.
type Use int

const (
	// AsValue gives what JSON can hold.
	AsValue Use = iota
	// AsNumber gives decimals, field.FormLong and null.
	AsNumber
	// AsCondition gives true or false.
	AsCondition
)

// Expr is a compiled expression.
type Expr struct {
	term term
	path field.Path
	room *field.Column // nil if term needs none
	last *field.Column
}

// Path returns the field, if the expression is just one.
func (e *Expr) Path() field.Path { return e.path }

// Eval returns the values of b.Rows. They are valid while the batch is, and must not be changed.
func (e *Expr) Eval(b *Batch) *field.Column {
	e.last = e.term.eval(b, b.Rows, e.room)
	return e.last
}

// made is a field that an earlier stage of the same call has worked out.
type made struct{ by *Expr }

func (m made) eval(*Batch, []uint8, *field.Column) *field.Column { return m.by.last }

// Scope is the fields of one stage, which its Setup compiles expressions in.
type Scope struct {
	input *input
	shape *Shape // of the records, if an earlier stage of the same call remakes them
	watch watch
}

// Compile takes an expression.
func (s *Scope) Compile(source string, use Use) (*Expr, error) {
	o, err := s.parse(source, use)
	if err != nil {
		return nil, err
	}
	e := newExpr(o, use)
	if tokens, _ := lex(source); len(tokens) == 2 {
		e.path = tokens[0].path
	}
	return e, nil
}

// Field returns the expression of a field.
func (s *Scope) Field(path field.Path, use Use) *Expr {
	e := newExpr(operand{term: s.field(path, false), source: fieldpath.Format(path)}, use)
	e.path = path
	return e
}

// Optional is Field for one whose absence deserves no warning.
func (s *Scope) Optional(path field.Path) *Expr {
	return &Expr{term: s.field(path, true), path: path}
}

// Setting takes a field, whose name needs no backquotes, or else an expression.
// Text that can be both, such as user-id, is the field in a record that has it.
func (s *Scope) Setting(text string, use Use) (*Expr, error) {
	path, notPath := fieldpath.Parse(text)
	if notPath != nil || isExpression(text) {
		return s.Compile(text, use)
	}
	paths, watched := len(s.input.paths), len(s.watch.fields)
	e, err := s.Compile(text, use)
	if err != nil {
		s.input.paths = s.input.paths[:paths]
		s.watch.fields = s.watch.fields[:watched]
		e = s.Field(path, use)
		if strings.ContainsAny(text, "(*+<>=") {
			s.watch.hint(path, ". Nor is it an expression: "+err.Error())
		}
		return e, nil
	}
	if e.path != nil {
		return e, nil
	}
	named := s.field(path, true)
	if column, ok := named.(read); ok {
		s.watch.excuse(watched, column)
		e.term = preference{column, newExpr(operand{term: column, source: text}, use).term, e.term}
		e.room = new(field.Column)
	} else if _, ok := named.(made); ok {
		return s.Field(path, use), nil
	}
	return e, nil
}

// isExpression reports whether text is no likely name of a field.
func isExpression(text string) bool {
	text = strings.TrimSpace(text)
	return strings.ContainsAny(text[len(text)-1:], "*/<>=,(") || strings.Contains(text, `("`) || strings.Contains(text, `")`) ||
		strings.Contains(text, `, "`) || strings.Contains(text, `= "`)
}

func newExpr(o operand, use Use) *Expr {
	e := &Expr{term: o.term}
	switch use {
	case AsCondition:
		e.term = asCondition(o)
	case AsNumber:
		e.term = asNumber(o)
	default:
	}
	switch o.term.(type) {
	case read, made, *constant:
		if use == AsValue && o.kind == field.Missing {
			return e
		}
	default:
		if o.kind != field.Bool {
			e.term = settling{e.term}
		}
	}
	e.room = new(field.Column)
	return e
}

// field returns the term of a field of the stage's records.
func (s *Scope) field(path field.Path, optional bool) term {
	for shape := s.shape; shape != nil; shape = shape.before {
		if i := slices.Index(shape.Names, path[0]); i >= 0 && len(path) == 1 {
			return made{shape.Values[i]}
		}
		if shape.touches(path) || !shape.KeepsRest {
			s.input.needsRecords = s.input.needsRecords || shape.touches(path) || !optional
			return &constant{column: filled(field.Cell{Form: field.FormMissing}), cell: field.Cell{Form: field.FormMissing}}
		}
	}
	column := s.input.column(path)
	if !optional {
		s.watch.add(path, column)
	}
	return column
}

// SplitCall splits "f(a, b)" into the name, in lower case, and the arguments as they are written.
func SplitCall(text string) (name string, args []string, ok bool) {
	name, inner, opened := strings.Cut(text, "(")
	inner, closed := strings.CutSuffix(strings.TrimSpace(inner), ")")
	if !opened || !closed {
		return "", nil, false
	}
	depth, start := 0, 0
	var quote byte
	for at := 0; at < len(inner); at++ {
		switch c := inner[at]; {
		case quote != 0 && quote != '`' && c == '\\':
			at++
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '(' || c == '[':
			depth++
		case (c == ')' || c == ']') && depth == 0: // as in sum(a) / sum(b)
			return "", nil, false
		case c == ')' || c == ']':
			depth--
		case c == ',' && depth == 0:
			args = append(args, strings.TrimSpace(inner[start:at]))
			start = at + 1
		}
	}
	if last := strings.TrimSpace(inner[start:]); last != "" || args != nil {
		args = append(args, last)
	}
	return strings.ToLower(strings.TrimSpace(name)), args, true
}
