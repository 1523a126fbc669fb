package expr

import (
	"slices"
	"strconv"

	"github.com/weir/weir/sdk/field"
)

// maxDepth bounds the nesting of an expression, and so the stack.
const maxDepth = 200

var comparisons = []string{"==", "!=", "<", "<=", ">", ">="}

// parser makes terms as it goes. It keeps its first error, after which it sees only the end.
//
// Only and, or, not, in, true, false and null are reserved. Any other word of
// the language is one only where a field could not stand.
type parser struct {
	source string
	tokens []token
	end    int // of the last token taken
	scope  *Scope
	depth  int
	err    error
}

func (s *Scope) parse(source string, use Use) (operand, error) {
	tokens, err := lex(source)
	if err != nil {
		return operand{}, err
	}
	p := parser{source: source, tokens: tokens, scope: s}
	o := p.or()
	if len(p.tokens) > 1 {
		p.unexpected("an operator or the end", "; "+oddNameHint)
	}
	if use == AsCondition {
		p.condition(o)
	}
	return o, p.err
}

func (p *parser) fail(at int, problem string) {
	if p.err == nil {
		p.err = syntaxError(p.source, at, problem)
		p.tokens = p.tokens[len(p.tokens)-1:]
	}
}

func (p *parser) unexpected(want, hint string) {
	t, found := p.tokens[0], "the end"
	if t.end > t.start {
		found = strconv.Quote(p.source[t.start:t.end])
	}
	p.fail(t.start, "expected "+want+", found "+found+hint)
}

// take must not be called at the end.
func (p *parser) take() token {
	t := p.tokens[0]
	p.tokens = p.tokens[1:]
	p.end = t.end
	return t
}

// accept takes the next token if it is one of the symbols or words.
func (p *parser) accept(symbols ...string) bool {
	found := slices.Contains(symbols, p.tokens[0].symbol)
	if found {
		p.take()
	}
	return found
}

func (p *parser) require(symbol string) {
	if !p.accept(symbol) {
		p.unexpected(strconv.Quote(symbol), "")
	}
}

// made returns an operand whose source runs from start to the last token taken.
func (p *parser) made(t term, kind field.Kind, start int) operand {
	return operand{term: t, kind: kind, start: start, source: p.source[start:max(start, p.end)]}
}

// condition checks that o can be true or false.
func (p *parser) condition(o operand) term {
	if o.kind != field.Bool && o.kind != field.Missing {
		p.fail(o.start, "expected a condition, such as CO > 1000")
	}
	return asCondition(o)
}

// numeric checks that o can be a number.
func (p *parser) numeric(o operand) operand {
	if c, ok := o.constant(); ok && p.scope.input.batch.number(c, "").Form == Fault {
		p.fail(o.start, "arithmetic needs numbers; concat joins text")
	}
	return o
}

func (p *parser) nested(inner func() operand) operand {
	p.depth++
	if p.depth > maxDepth {
		p.fail(p.tokens[0].start, "the expression nests more than "+strconv.Itoa(maxDepth)+" deep")
	}
	o := inner()
	p.depth--
	return o
}

func (p *parser) expression() operand { return p.nested(p.or) }

func (p *parser) or() operand  { return p.junction("or", p.and) }
func (p *parser) and() operand { return p.junction("and", p.not) }

func (p *parser) junction(symbol string, part func() operand) operand {
	first := part()
	if p.tokens[0].symbol != symbol {
		return first
	}
	conditions := []term{p.condition(first)}
	for p.accept(symbol) {
		conditions = append(conditions, p.condition(part()))
	}
	return p.made(&junction{symbol == "or", conditions}, field.Bool, first.start)
}

func (p *parser) not() operand {
	start := p.tokens[0].start
	if p.accept("not") {
		return p.made(negation{p.condition(p.nested(p.not))}, field.Bool, start)
	}
	left := p.sum()
	test := p.test(left)
	if test == nil {
		return left
	}
	if slices.Contains(comparisons, p.tokens[0].symbol) {
		p.fail(p.tokens[0].start, `comparisons do not chain: join them with "and"`)
	}
	if _, like := test.(*call); like { // which may give null
		return p.made(test, field.Missing, start)
	}
	return p.made(test, field.Bool, start)
}

// test parses what makes a condition of left, if anything does.
func (p *parser) test(left operand) term {
	if symbol := p.tokens[0].symbol; p.accept(comparisons...) {
		return p.compare(symbol, left, p.sum())
	}
	if p.accept("is") {
		negated := p.accept("not")
		p.require("null")
		return &nullTest{left.term, negated}
	}
	switch negated := p.accept("not"); {
	case p.accept("in"):
		return p.list(left, negated)
	case p.accept("between"):
		return p.between(left, negated)
	case p.accept("like"):
		return p.like(left, negated, false)
	case p.accept("ilike"):
		return p.like(left, negated, true)
	case negated:
		p.unexpected(`"in", "between" or "like"`, "")
	}
	return nil
}

func (p *parser) compare(symbol string, left, right operand) term {
	accept := accepted(symbol)
	for _, o := range []operand{left, right} {
		if accept.ordered() && (o.kind == field.Null || o.kind == field.Bool) {
			p.fail(o.start, "only numbers and text can be compared with "+symbol)
		}
	}
	switch {
	case right.kind == field.Null:
		return &nullTest{left.term, accept != equal}
	case left.kind == field.Null:
		return &nullTest{right.term, accept != equal}
	case left.kind == field.String && right.kind != field.String:
		return newComparison(accept.mirrored(), right, left)
	}
	return newComparison(accept, left, right)
}

// standIn returns an operand that gives what a slot holds, and that messages call as they would o.
func standIn(o operand) (operand, *slot) {
	s := new(slot)
	o.term = s
	return o, s
}

// list parses "(a, b)", and gives "left == a or left == b", or the same with != and "and".
func (p *parser) list(left operand, negated bool) term {
	closer, symbol := ")", "=="
	if negated {
		symbol = "!="
	}
	if p.accept("[") {
		closer = "]"
	} else if !p.accept("(") {
		p.unexpected("a list, such as (1, 2)", "")
	}
	value, held := standIn(left)
	general := &junction{decisive: !negated}
	m := &membership{left.term, negated, map[string]bool{}, map[field.Cell]bool{}, general, held}
	for more := true; more; more = p.accept(",") {
		item := p.nested(p.sum)
		general.conditions = append(general.conditions, p.compare(symbol, value, item))
		m.add(&p.scope.input.batch, item)
	}
	p.require(closer)
	if m.texts == nil && m.numbers == nil {
		return &binding{held, left.term, general}
	}
	return m
}

func (p *parser) between(left operand, negated bool) term {
	low := p.sum()
	p.require("and")
	high := p.sum()
	value, held := standIn(left)
	if negated {
		return &binding{held, left.term, &junction{true, []term{p.compare("<", value, low), p.compare(">", value, high)}}}
	}
	return &binding{held, left.term, &junction{false, []term{p.compare(">=", value, low), p.compare("<=", value, high)}}}
}

func (p *parser) like(left operand, negated, anyCase bool) term {
	operands := []operand{left, p.sum()}
	if p.accept("escape") {
		operands = append(operands, p.sum())
	}
	args := make([]term, len(operands))
	for i, o := range operands {
		args[i] = asText(o)
	}
	return newCall(like(p, operands, negated, anyCase), false, args...)
}

func (p *parser) sum() operand     { return p.arithmetic(p.product, "+", "-") }
func (p *parser) product() operand { return p.arithmetic(p.signed, "*", "/", "%") }

// arithmetic parses operands joined from the left by any of the symbols.
func (p *parser) arithmetic(part func() operand, symbols ...string) operand {
	left := part()
	for symbol := p.tokens[0].symbol; p.accept(symbols...); symbol = p.tokens[0].symbol {
		left = p.made(&arithmetic{symbol[0], p.numeric(left), p.numeric(part())}, field.Number, left.start)
	}
	return left
}

func (p *parser) signed() operand {
	start := p.tokens[0].start
	if !p.accept("-") {
		return p.suffixed(p.operand())
	}
	if number := p.tokens[0].constant; number.Kind() == field.Number { // a constant keeps its spelling
		p.take()
		return p.constant(append(field.Value{'-'}, number...), start)
	}
	zero := p.constant(field.Value("0"), start)
	return p.made(&arithmetic{'-', zero, p.numeric(p.nested(p.signed))}, field.Number, start)
}
