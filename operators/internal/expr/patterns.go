package expr

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/operators/internal/match"
	"github.com/weir/weir/sdk/field"
)

// maxRemembered bounds a memo.
const maxRemembered = 64

// memo keeps what was made of two texts, such as a pattern and its options.
type memo[T any] struct {
	make func(first, second string) (T, error)
	made map[[2]string]T
	// last is for texts, which are usually constants.
	last  T
	texts [2]string
	ready bool
	// fixed says that they are.
	fixed bool
}

// get returns what is made of two of the arguments. One that is not there is empty.
func (m *memo[T]) get(b *Batch, args []field.Cell, first, second int) (T, error) {
	if m.fixed {
		return m.last, nil
	}
	var texts [2]string
	if first < len(args) {
		texts[0] = b.content(args[first])
	}
	if second < len(args) {
		texts[1] = b.content(args[second])
	}
	if m.ready && texts == m.texts {
		return m.last, nil
	}
	texts = [2]string{strings.Clone(texts[0]), strings.Clone(texts[1])}
	made, found := m.made[texts]
	if !found {
		var err error
		if made, err = m.make(texts[0], texts[1]); err != nil {
			return made, err
		}
		if m.made == nil || len(m.made) >= maxRemembered {
			m.made = map[[2]string]T{}
		}
		m.made[texts] = made
	}
	m.last = made
	m.texts = texts
	m.ready = true
	return made, nil
}

// check refuses the expression now if the two arguments are constants of which nothing can be made.
func (m *memo[T]) check(p *parser, args []operand, first, second int) {
	cells := make([]field.Cell, len(args))
	for i, arg := range args {
		c, ok := arg.constant()
		cells[i] = c
		if (i == first || i == second) && (!ok || !isText(c)) {
			return
		}
	}
	if _, err := m.get(&p.scope.input.batch, cells, first, second); err != nil {
		p.fail(args[min(first, second, len(args)-1)].start, err.Error())
	}
	m.fixed = m.ready
}

// compilePattern takes DuckDB's options.
func compilePattern(pattern, options string) (*match.Pattern, error) {
	flags := ""
	for _, option := range options {
		switch option {
		case 'i', 's':
			flags += "(?" + string(option) + ")"
		case 'c':
			flags += "(?-i)"
		case 'm', 'n', 'p':
			flags += "(?-s)"
		case 'l':
			pattern = `\Q` + strings.ReplaceAll(pattern, `\E`, `\E\\E\Q`) + `\E`
		default:
			return nil, errors.New("unknown option " + strconv.QuoteRune(option) + "; i ignores letter case, and s lets a dot match a line feed")
		}
	}
	return match.Compile(flags + pattern)
}

func regexpMatches(p *parser, operands []operand) apply {
	patterns := &memo[*match.Pattern]{make: compilePattern}
	patterns.check(p, operands, 1, 2)
	return func(b *Batch, args []field.Cell) field.Cell {
		pattern, err := patterns.get(b, args, 1, 2)
		if err != nil {
			return b.fault(err.Error())
		}
		return boolean(pattern.Find(b.Content(args[0])) != nil)
	}
}

// regexpExtract gives empty text if the pattern or the group does not match.
func regexpExtract(p *parser, operands []operand) apply {
	patterns := &memo[*match.Pattern]{make: compilePattern}
	patterns.check(p, operands, 1, 3)
	if len(operands) > 2 && patterns.ready {
		if group, ok := operands[2].constant(); ok && group.Form == 0 && uint64(group.Digits) > uint64(patterns.last.NumSubexp()) {
			p.fail(operands[2].start, "the pattern has no group "+operands[2].source)
		}
	}
	return func(b *Batch, args []field.Cell) field.Cell {
		pattern, err := patterns.get(b, args, 1, 3)
		if err != nil {
			return b.fault(err.Error())
		}
		group, text := 0, b.Content(args[0])
		if len(args) > 2 {
			group = int(args[2].Digits)
		}
		bounds := pattern.Find(text)
		if group < 0 || 2*group >= len(bounds) || bounds[2*group] < 0 {
			return b.quoted("")
		}
		return b.quoted(stringOf(text[bounds[2*group]:bounds[2*group+1]]))
	}
}

// In a pattern for like, these stand for % and _.
const (
	anyText rune = -1 - iota
	anyCharacter
)

func compileLike(pattern, escape string) ([]rune, error) {
	if utf8.RuneCountInString(escape) > 1 {
		return nil, errors.New("the escape must be one character")
	}
	var wanted []rune
	escaped := false
	for _, r := range pattern {
		switch {
		case escaped:
			escaped = false
		case string(r) == escape:
			escaped = true
			continue
		case r == '%':
			r = anyText
		case r == '_':
			r = anyCharacter
		}
		wanted = append(wanted, r)
	}
	if escaped {
		return nil, errors.New("the pattern ends with its escape")
	}
	return wanted, nil
}

// like takes a text, a pattern and perhaps an escape.
func like(p *parser, operands []operand, negated, anyCase bool) apply {
	fold := func(text string) string { return text }
	if anyCase {
		fold = strings.ToLower
	}
	patterns := &memo[[]rune]{make: func(pattern, escape string) ([]rune, error) { return compileLike(fold(pattern), fold(escape)) }}
	patterns.check(p, operands, 1, 2)
	return func(b *Batch, args []field.Cell) field.Cell {
		pattern, err := patterns.get(b, args, 1, 2)
		if err != nil {
			return b.fault(err.Error())
		}
		return boolean(isLike(fold(b.content(args[0])), pattern) != negated)
	}
}

// isLike goes back only to the latest %, since an earlier one can do nothing that the latest cannot.
func isLike(text string, pattern []rune) bool {
	at, next := 0, 0
	retryAt, retryNext := 0, -1
	for at < len(text) {
		r, size := rune(text[at]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(text[at:])
		}
		switch {
		case next < len(pattern) && pattern[next] == anyText:
			next++
			if next == len(pattern) {
				return true
			}
			retryAt = at
			retryNext = next
		case next < len(pattern) && (pattern[next] == r || pattern[next] == anyCharacter):
			at += size
			next++
		case retryNext < 0:
			return false
		default:
			retryAt++
			for retryAt < len(text) && !utf8.RuneStart(text[retryAt]) {
				retryAt++
			}
			at = retryAt
			next = retryNext
		}
	}
	for next < len(pattern) && pattern[next] == anyText {
		next++
	}
	return next == len(pattern)
}
