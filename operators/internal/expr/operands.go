package expr

import (
	"slices"
	"strconv"

	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

// This file parses what operators join.

func (p *parser) operand() operand {
	switch t := p.tokens[0]; {
	case p.accept("("):
		o := p.expression()
		p.require(")")
		return o
	case t.constant != nil:
		return p.constant(p.take().constant, t.start)
	case t.path == nil:
		p.unexpected("a field, a number or text in quotes", "")
		return p.constant(field.Value("null"), t.start)
	case t.symbol == "case" && p.tokens[1].opensCase():
		return p.cases()
	case t.symbol != "" && p.tokens[1].symbol == "(":
		return p.call()
	default:
		return p.made(p.scope.field(p.take().path, false), field.Missing, t.start)
	}
}

// opensCase reports whether t, after the word "case", shows that to be no field.
func (t token) opensCase() bool {
	infix := []string{"is", "like", "ilike", "between", "escape", "then", "else", "end"}
	return t.symbol == "(" || t.constant != nil || t.path != nil && !slices.Contains(infix, t.symbol)
}

func (p *parser) constant(v field.Value, start int) operand {
	return p.made(p.scope.input.constant(v), v.Kind(), start)
}

// suffixed parses any [i] and .name after o.
func (p *parser) suffixed(o operand) operand {
	for {
		switch t := p.tokens[0]; {
		case p.accept("["):
			index := asWhole(p.numeric(p.expression()))
			p.require("]")
			o = p.made(newCall(element, false, o.term, index), field.Missing, o.start)
		case p.accept("."):
			for _, name := range t.members {
				quoted := p.scope.input.constant(field.AppendString(nil, []byte(name)))
				o = p.made(newCall(member, false, o.term, quoted), field.Missing, o.start)
			}
		default:
			return o
		}
	}
}

// cases parses "case [x] when a then b ... [else c] end".
func (p *parser) cases() operand {
	start := p.take().start
	var subject operand
	if p.tokens[0].symbol != "when" {
		subject = p.expression()
	}
	value, held := standIn(subject)
	c := new(choice)
	p.require("when")
	for more := true; more; more = p.accept("when") {
		if test := p.expression(); subject.term != nil {
			c.conditions = append(c.conditions, p.compare("==", value, test))
		} else {
			c.conditions = append(c.conditions, p.condition(test))
		}
		p.require("then")
		c.values = append(c.values, p.expression().term)
	}
	c.otherwise = &constant{cell: null()}
	if p.accept("else") {
		c.otherwise = p.expression().term
	}
	p.require("end")
	if subject.term != nil {
		return p.made(&binding{held, subject.term, c}, field.Missing, start)
	}
	return p.made(c, field.Missing, start)
}

func (p *parser) call() operand {
	name := p.take()
	f, problem := findFunction(name.path[0])
	if f == nil {
		p.fail(name.start, problem)
		return p.constant(field.Value("null"), name.start)
	}
	p.take()
	var operands []operand
	for more := p.tokens[0].symbol != ")"; more; more = p.accept(",") {
		operands = append(operands, p.expression())
	}
	p.require(")")
	letters, ok := f.parameters(len(operands))
	if !ok {
		p.fail(name.start, f.name()+" does not take "+strconv.Itoa(len(operands))+" arguments; write "+f.usage)
	}
	if p.err != nil {
		return p.constant(field.Value("null"), name.start)
	}
	return p.made(p.applied(f, letters, operands), f.gives, name.start)
}

func (p *parser) applied(f *function, letters string, operands []operand) term {
	switch f.name() {
	case "if":
		return &choice{[]term{p.condition(operands[0])}, []term{operands[1].term}, operands[2].term}
	case "meta":
		return p.metadata(operands[0])
	}
	args := make([]term, len(operands))
	for i, o := range operands {
		switch letters[i] {
		case 't':
			args[i] = asText(o)
		case 'n':
			args[i] = asNumber(p.numeric(o))
		case 'i':
			args[i] = asWhole(p.numeric(o))
		case 'd':
			args[i] = asTime(o)
		default:
			args[i] = o.term
		}
	}
	apply := f.apply
	if f.prepare != nil {
		apply = f.prepare(p, operands)
	}
	return newCall(apply, f.lenient, args...)
}

func (p *parser) metadata(o operand) term {
	c, ok := o.constant()
	if !ok || !isText(c) {
		p.fail(o.start, `meta takes a name in quotes, as in meta("file")`)
		return o.term
	}
	name := string(p.scope.input.batch.Content(c))
	if err := sdk.UseMeta(name); err != nil {
		p.fail(o.start, err.Error())
	}
	return metadata(name)
}
