// Package expr compiles the expressions of filter and select.
package expr

import (
	"slices"
	"strconv"

	"github.com/weir/weir/operators/internal/fields"
	"github.com/weir/weir/sdk/field"
)

// maxDepth bounds the nesting of an expression, and so the stack.
const maxDepth = 200

// node is a constant, a field, or an operator and its operands.
type node struct {
	token
	index    int // of a field, in the set
	operands []*node
}

var comparisons = []string{"==", "!=", "<", "<=", ">", ">="}

// kind is what n gives, or field.Missing if that depends on the record.
func (n *node) kind() field.Kind {
	switch n.symbol {
	case "":
		return n.constant.Kind()
	case "+", "-", "*", "/", "%":
		return field.Number
	default:
		return field.Bool
	}
}

// parser keeps its first error, after which it sees only the end.
type parser struct {
	source string
	tokens []token
	set    *fields.Set
	depth  int
	err    error
}

func parse(source string, set *fields.Set, want field.Kind) (*node, error) {
	tokens, err := lex(source)
	if err != nil {
		return nil, err
	}
	p := parser{source: source, tokens: tokens, set: set}
	n := p.or()
	if len(p.tokens) > 1 {
		p.unexpected("an operator or the end", "; "+oddNameHint)
	}
	if want != field.Missing {
		p.expect(n, want)
	}
	return n, p.err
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

// accept takes the next token if it is one of the symbols.
func (p *parser) accept(symbols ...string) (token, bool) {
	t := p.tokens[0]
	if !slices.Contains(symbols, t.symbol) {
		return t, false
	}
	p.tokens = p.tokens[1:]
	return t, true
}

// expect checks that n can be a number, or can be true or false.
func (p *parser) expect(n *node, kind field.Kind) *node {
	switch {
	case n.path != nil:
		p.set.Expect(n.index, kind)
	case n.kind() != kind && kind == field.Bool:
		p.fail(n.start, "expected a condition, such as CO > 1000")
	case n.kind() != kind:
		p.fail(n.start, "arithmetic needs numbers")
	}
	return n
}

// chain parses operands of a kind, joined from the left by any of the symbols.
func (p *parser) chain(operand func() *node, kind field.Kind, symbols ...string) *node {
	n := operand()
	for {
		t, found := p.accept(symbols...)
		if !found {
			return n
		}
		t.start = n.start
		n = &node{token: t, operands: []*node{p.expect(n, kind), p.expect(operand(), kind)}}
	}
}

func (p *parser) nested(inner func() *node) *node {
	if p.depth++; p.depth > maxDepth {
		p.fail(p.tokens[0].start, "the expression nests more than "+strconv.Itoa(maxDepth)+" deep")
	}
	n := inner()
	p.depth--
	return n
}

func (p *parser) or() *node      { return p.chain(p.and, field.Bool, "or") }
func (p *parser) and() *node     { return p.chain(p.not, field.Bool, "and") }
func (p *parser) sum() *node     { return p.chain(p.product, field.Number, "+", "-") }
func (p *parser) product() *node { return p.chain(p.signed, field.Number, "*", "/", "%") }

func (p *parser) not() *node {
	if t, found := p.accept("not"); found {
		return &node{token: t, operands: []*node{p.expect(p.nested(p.not), field.Bool)}}
	}
	return p.comparison()
}

func (p *parser) comparison() *node {
	left := p.sum()
	if _, found := p.accept("in"); found {
		return p.list(left, "==", "or")
	}
	if _, found := p.accept("not"); found {
		if _, found := p.accept("in"); !found {
			p.unexpected(`"in"`, "")
		}
		return p.list(left, "!=", "and")
	}
	t, found := p.accept(comparisons...)
	if !found {
		return left
	}
	n := p.compare(t.symbol, left, p.sum())
	if t, found := p.accept(comparisons...); found {
		p.fail(t.start, `comparisons do not chain: join them with "and"`)
	}
	return n
}

func (p *parser) compare(symbol string, left, right *node) *node {
	for _, pair := range [][2]*node{{left, right}, {right, left}} {
		if pair[0].path != nil {
			p.set.Expect(pair[0].index, pair[1].kind())
		}
		if kind := pair[0].kind(); (kind == field.Null || kind == field.Bool) && symbol != "==" && symbol != "!=" {
			p.fail(pair[0].start, "only numbers and text can be compared with "+symbol)
		}
	}
	return &node{token: token{start: left.start, symbol: symbol}, operands: []*node{left, right}}
}

// list turns "x in (a, b)" into "x == a or x == b".
func (p *parser) list(left *node, compare, join string) *node {
	open, found := p.accept("(", "[")
	if !found {
		p.unexpected("a list, such as (1, 2)", "")
	}
	n := p.compare(compare, left, p.sum())
	for _, more := p.accept(","); more; _, more = p.accept(",") {
		n = &node{token: token{start: left.start, symbol: join}, operands: []*node{n, p.compare(compare, left, p.sum())}}
	}
	if open.symbol == "[" {
		p.close("]")
	} else {
		p.close(")")
	}
	return n
}

func (p *parser) close(symbol string) {
	if _, found := p.accept(symbol); !found {
		p.unexpected(strconv.Quote(symbol), "")
	}
}

func (p *parser) signed() *node {
	t, found := p.accept("-")
	if !found {
		return p.operand()
	}
	n := p.expect(p.nested(p.signed), field.Number)
	if len(n.constant) > 0 && n.constant[0] != '-' { // a constant keeps all its digits
		return &node{token: token{start: t.start, constant: append(field.Value{'-'}, n.constant...)}}
	}
	return &node{token: t, operands: []*node{{token: token{constant: field.Value{'0'}}}, n}}
}

func (p *parser) operand() *node {
	if _, found := p.accept("("); found {
		n := p.nested(p.or)
		p.close(")")
		return n
	}
	n := &node{token: p.tokens[0]}
	switch {
	case n.path != nil:
		n.index = p.set.Add(n.path, field.Missing)
	case n.constant == nil:
		p.unexpected("a field, a number or text in quotes", "")
		return n
	}
	p.tokens = p.tokens[1:]
	return n
}
