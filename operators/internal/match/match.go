// Package match finds what regexp's FindSubmatchIndex does, but allocates nothing, and makes no
// call for each character, which is costly in Wasm. It backtracks, and takes linear time because
// it never makes the same choice twice at one place.
package match

import (
	"regexp"
	"regexp/syntax"
	"unicode/utf8"
)

// maxTried bounds the choices times the length of a text. Longer texts are left to regexp.
const maxTried = 1 << 18

// Pattern is a compiled regular expression. It is not safe for concurrent use.
type Pattern struct {
	*regexp.Regexp
	steps    []step
	start    int
	choices  int
	anchored bool
	// starts marks the bytes at which a match may start, other than a text's first.
	starts [256]bool

	groups []int
	tried  []uint64 // a bit for each choice at each place
	later  []retry
}

type step struct {
	syntax.Inst
	choice int                  // numbers the steps that have one
	ascii  *[utf8.RuneSelf]bool // what a step that reads a character accepts
	repeat *[utf8.RuneSelf]bool // the same, for a choice that prefers one character and then itself again
}

// retry goes on at a step, from each place from at down to low. A negative step instead restores groups[^step] to at.
type retry struct{ step, at, low int }

// Compile takes the syntax of regexp.Compile.
func Compile(source string) (*Pattern, error) {
	general, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	p := &Pattern{
		Regexp: general, start: program.Start, anchored: program.StartCond()&syntax.EmptyBeginText != 0,
		groups: make([]int, 2*general.NumSubexp()+2),
	}
	for _, in := range program.Inst {
		p.steps = append(p.steps, step{Inst: in, ascii: acceptedBy(&in)})
	}
	for i := range p.steps {
		if s := &p.steps[i]; s.Op == syntax.InstAlt {
			s.choice, p.choices = p.choices, p.choices+1
			if body := p.steps[s.Out]; int(body.Out) == i {
				s.repeat = body.ascii
			}
		}
	}
	p.findStarts()
	return p, nil
}

// findStarts follows the steps that read nothing.
func (p *Pattern) findStarts() {
	seen := make([]bool, len(p.steps))
	for open := []uint32{uint32(p.start)}; len(open) > 0; open = open[1:] {
		s := &p.steps[open[0]]
		switch {
		case seen[open[0]], s.Op == syntax.InstFail:
		case s.Op == syntax.InstEmptyWidth && syntax.EmptyOp(s.Arg)&syntax.EmptyBeginText != 0:
		case s.ascii != nil || s.Op == syntax.InstMatch:
			for c := range p.starts {
				p.starts[c] = p.starts[c] || s.ascii == nil || c >= utf8.RuneSelf || s.ascii[c]
			}
		case s.Op == syntax.InstAlt:
			open = append(open, s.Out, s.Arg)
		default:
			open = append(open, s.Out)
		}
		seen[open[0]] = true
	}
}

func acceptedBy(in *syntax.Inst) *[utf8.RuneSelf]bool {
	if len(in.Rune) == 0 && in.Op != syntax.InstRune {
		return nil
	}
	var accepted [utf8.RuneSelf]bool
	for c := range accepted {
		accepted[c] = in.MatchRune(rune(c))
	}
	return &accepted
}

// Find returns the bounds of the leftmost match and of its groups, or nil. They are valid until the next call.
func (p *Pattern) Find(text []byte) []int {
	bits := p.choices * (len(text) + 1)
	if bits > maxTried {
		return p.FindSubmatchIndex(text)
	}
	if words := bits/64 + 1; words > len(p.tried) {
		p.tried = make([]uint64, 2*words)
	} else {
		clear(p.tried[:words])
	}
	for i := range p.groups {
		p.groups[i] = -1
	}
	for at := 0; at <= len(text) && (at == 0 || !p.anchored); at++ {
		if at > 0 {
			at = nextStart(text, at, &p.starts)
		}
		if end := p.try(text, at); end >= 0 {
			p.groups[0], p.groups[1] = at, end
			return p.groups
		}
		if at < len(text) && text[at] >= utf8.RuneSelf {
			_, size := utf8.DecodeRune(text[at:])
			at += size - 1
		}
	}
	return nil
}

// nextStart is not inlined, since a loop is slower in a function that makes calls.
//
//go:noinline
func nextStart(text []byte, at int, starts *[256]bool) int {
	_ = starts[0]
	for at < len(text) && !starts[text[at]] {
		at++
	}
	return at
}

// try returns the end of the match that starts at a place, or -1.
//
//nolint:gocognit // in Wasm, a call costs as much as several steps do here
func (p *Pattern) try(text []byte, at int) int {
	steps, tried, later := p.steps, p.tried, p.later[:0]
	for s := &steps[p.start]; ; {
		ok := true
		switch {
		case s.ascii != nil:
			if ok = at < len(text); ok && text[at] < utf8.RuneSelf {
				ok, at = s.ascii[text[at]&0x7f], at+1
			} else if ok {
				r, size := utf8.DecodeRune(text[at:])
				ok, at = s.MatchRune(r), at+size
			}
		case s.Op == syntax.InstAlt:
			low, bit := at, uint(s.choice*(len(text)+1)+at)
			if ok = tried[bit/64]>>(bit%64)&1 == 0; !ok {
				break
			}
			tried[bit/64] |= 1 << (bit % 64)
			for repeat := s.repeat; repeat != nil && at < len(text) && text[at] < utf8.RuneSelf && repeat[text[at]&0x7f]; at++ {
				if bit++; tried[bit/64]>>(bit%64)&1 != 0 {
					break
				}
				tried[bit/64] |= 1 << (bit % 64)
			}
			later = append(later, retry{int(s.Arg), at, low})
		case s.Op == syntax.InstCapture:
			later = append(later, retry{step: ^int(s.Arg), at: p.groups[s.Arg]})
			p.groups[s.Arg] = at
		case s.Op == syntax.InstMatch:
			p.later = later
			return at
		case s.Op == syntax.InstEmptyWidth:
			ok = syntax.EmptyOp(s.Arg)&^surroundings(text, at) == 0
		default:
			ok = s.Op == syntax.InstNop
		}
		next := int(s.Out)
		for !ok {
			if len(later) == 0 {
				p.later = later
				return -1
			}
			last := &later[len(later)-1]
			if next, at, ok = last.step, last.at, last.step >= 0; !ok {
				p.groups[^next] = at
			}
			if last.at--; !ok || last.at < last.low {
				later = later[:len(later)-1]
			}
		}
		s = &steps[next]
	}
}

// surroundings looks only at bytes, since line feeds and the characters of words are all ASCII.
func surroundings(text []byte, at int) syntax.EmptyOp {
	before, after := rune(-1), rune(-1)
	if at > 0 {
		before = rune(text[at-1])
	}
	if at < len(text) {
		after = rune(text[at])
	}
	return syntax.EmptyOpContext(before, after)
}
