package field

import (
	"bytes"
	"slices"
	"strings"
)

// Leniency is where a Reader looks for a field that a record lacks.
type Leniency int

const (
	// Strict looks nowhere else.
	Strict Leniency = iota
	// Dotted takes the member whose name is the whole path, joined by dots.
	Dotted
	// AnyCase also takes the one member whose name differs from that only in letter case.
	AnyCase
)

// NewLenientReader is NewReader with somewhere else to look.
func NewLenientReader(leniency Leniency, paths ...Path) *Reader {
	r := NewReader(paths...)
	for i, path := range paths {
		if leniency == AnyCase && len(path) > 0 || leniency == Dotted && len(path) > 1 {
			r.aliases = append(r.aliases, alias{index: i, name: []byte(strings.Join(path, ".")), anyCase: leniency == AnyCase})
		}
	}
	return r
}

// alias is the name of a member that may stand in for a field.
type alias struct {
	index   int
	name    []byte
	anyCase bool
}

// substitute finds members for the fields that a valid record lacks, and makes them part of its shape.
func (l *learner) substitute() {
	for _, a := range l.reader.aliases {
		found := &l.reader.found[a.index]
		if found.Span != 0 {
			continue
		}
		if found.Span = l.member(a); found.Span == 0 {
			continue
		}
		i := slices.IndexFunc(l.reader.gaps, func(g gapAt) bool { return g.start == found.Span.Start() })
		if i < 0 || l.irregular || l.steps[l.reader.gaps[i].step].plan.sequel() != gap {
			l.irregular = true
			continue
		}
		l.steps[l.reader.gaps[i].step].plan += plan(a.index+1) << 8
	}
}

// gapAt is where a step's gap starts in the record being learnt.
type gapAt struct{ step, start int }

// member returns the span of the value that a stands for, or 0.
func (l *learner) member(a alias) Span {
	start := skipSpace(l.text, 0)
	if l.text[start] != '{' {
		return 0
	}
	var exact, similar Span
	similars := 0
	for at, more := enter(l.text, start, '}'); more; {
		nameEnd, value := skipName(l.text, at)
		end := skipValue(l.text, value, 0)
		if name := l.unquote(l.text[at:nameEnd]); bytes.Equal(name, a.name) {
			exact = SpanOf(value, end)
		} else if a.anyCase && bytes.EqualFold(name, a.name) {
			similar = SpanOf(value, end)
			similars++
		}
		at, more = advance(l.text, end, '}')
	}
	if exact == 0 && similars == 1 {
		return similar
	}
	return exact
}
