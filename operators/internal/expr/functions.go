package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/sdk/field"
)

// apply is a function on one row. It must not keep args.
type apply func(b *Batch, args []field.Cell) field.Cell

// function is an entry of the table of functions.
type function struct {
	// usage has the name, and the parameters as a message shows them.
	usage string
	// takes has a letter for each parameter, which says what its argument is
	// turned into: t text, n a number, i a whole number, d a time, v nothing. Those
	// after "|" are optional, and "*" repeats the last.
	takes string
	// gives is field.Missing for a test, which unlike a comparison may give null.
	gives field.Kind
	// One of these is set. prepare is for a function that works on its constant arguments beforehand.
	apply   apply
	prepare func(p *parser, args []operand) apply
	// lenient says that it is also applied to nulls and faults. Otherwise they are its result.
	lenient bool
}

func (f *function) name() string { return f.usage[:strings.IndexByte(f.usage, '(')] }

func functions() []function {
	return slices.Concat(textFunctions(), numberFunctions(), timeFunctions(), []function{
		{usage: "if(condition, a, b)", takes: "vvv"}, // the parser makes it a choice
		{usage: "coalesce(a, b, ...)", takes: "v*", apply: coalesce, lenient: true},
		{usage: "number(x)", takes: "v", gives: field.Number, apply: toNumber},
		{usage: "text(x)", takes: "t", gives: field.String, apply: func(_ *Batch, args []field.Cell) field.Cell { return args[0] }},
		{usage: `meta("name")`, takes: "v", gives: field.String}, // the parser makes it a term of its own
	})
}

// findFunction returns the function of a name, or else says why there is none.
func findFunction(name string) (f *function, problem string) {
	all := functions()
	names := make([]string, len(all))
	for i := range all {
		if names[i] = all[i].name(); strings.EqualFold(name, names[i]) {
			return &all[i], ""
		}
	}
	problem = "unknown function " + strconv.Quote(name)
	if hint := spelling.Hint(name, names); hint != "" {
		return nil, problem + hint + " If not, " + oddNameHint
	}
	return nil, problem + "; " + oddNameHint + ". The functions are: " + strings.Join(names, ", ")
}

// parameters returns the letter for each of n arguments, if f takes that many.
func (f *function) parameters(n int) (string, bool) {
	letters, repeats := strings.CutSuffix(f.takes, "*")
	required, optional, _ := strings.Cut(letters, "|")
	if letters = required + optional; repeats && n > len(letters) {
		letters += strings.Repeat(letters[len(letters)-1:], n-len(letters))
	}
	return letters[:min(n, len(letters))], len(required) <= n && n <= len(letters)
}

// call is a function and its arguments.
type call struct {
	apply   apply
	lenient bool
	args    []term
	columns []*field.Column
	cells   []field.Cell
}

func newCall(f apply, lenient bool, args ...term) *call {
	return &call{apply: f, lenient: lenient, args: args, columns: make([]*field.Column, len(args)), cells: make([]field.Cell, len(args))}
}

func (t *call) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	for i, arg := range t.args {
		t.columns[i] = arg.eval(b, rows, &b.borrow().column)
	}
	for _, row := range rows {
		spoilt := -1 // a null settles the result, whatever fault there is beside it
		for i, column := range t.columns {
			c := column[row]
			t.cells[i] = c
			if isNull(c) || c.Form == Fault && spoilt < 0 {
				spoilt = i
			}
		}
		if spoilt < 0 || t.lenient {
			out[row] = t.apply(b, t.cells)
		} else {
			out[row] = t.cells[spoilt]
		}
	}
	b.giveBack(len(t.args))
	return out
}

func asText(o operand) term {
	if c, ok := o.constant(); ok && isText(c) {
		return o.term
	}
	return &conversion{value: o.term, convert: (*Batch).Text}
}

// maxWhole bounds the counts and positions that functions take. Larger ones mean the same.
const maxWhole = 1 << 40

func asWhole(o operand) term {
	if c, ok := o.constant(); ok && c.Form == 0 && magnitude(c.Digits) <= maxWhole {
		return o.term
	}
	return &conversion{value: o.term, convert: func(b *Batch, c field.Cell) field.Cell {
		n := b.number(c, o.source)
		if !isNumber(n) {
			return n
		}
		f := max(-maxWhole, min(b.float(n), maxWhole))
		if f != float64(int64(f)) {
			return b.unreadable(c, o.source, "is not a whole number")
		}
		return whole(int(f))
	}}
}

func coalesce(_ *Batch, args []field.Cell) field.Cell {
	for _, c := range args {
		if !isNull(c) {
			return c
		}
	}
	return null()
}

func toNumber(b *Batch, args []field.Cell) field.Cell {
	if n := b.number(args[0], ""); n.Form != Fault {
		return n
	}
	return null()
}

// element is a[i]. A negative index counts from the end.
func element(b *Batch, args []field.Cell) field.Cell {
	array, index := b.JSON(&args[0]), args[1].Digits
	if index < 0 {
		for range array.Elements() {
			index++
		}
	}
	for value := range array.Elements() {
		if index == 0 {
			return partOf(args[0], array, value)
		}
		index--
	}
	return null()
}

// member is a.name, where a is more than a path.
func member(b *Batch, args []field.Cell) field.Cell {
	object, wanted := b.JSON(&args[0]), b.content(args[1])
	found := null()
	for name, value := range object.Members() {
		if name.Is(wanted) {
			found = partOf(args[0], object, value)
		}
	}
	return found
}

// metadata is meta(name).
type metadata string

func (name metadata) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	last := null()
	for _, row := range rows {
		value, found := b.Out.At(b.Origin(row)).LookupMeta(string(name))
		if !found {
			last = null()
		} else if last.Form != field.FormText || b.content(last) != string(value) {
			last = b.quoted(stringOf(value))
		}
		out[row] = last
	}
	return out
}
