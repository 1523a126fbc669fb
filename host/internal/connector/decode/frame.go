package decode

import (
	"bytes"
	"strings"
)

// frame finds where a JSON value ends by its brackets alone, so that it also
// finds the end of a broken one. A line that opens like the value did, and is
// indented no further, is taken for the value's next sibling: a missing bracket
// or quote then costs no other record.
type frame struct {
	// opener is the value's first byte, and indent that of its first line.
	opener byte
	indent int
	// inArray means that the value is an element.
	inArray bool
	// mayContinue lets the scan pass a sibling that could also be part of the value.
	mayContinue bool

	// at is the index of the next byte to scan.
	at int
	// sibling is the index of the first line that looked like one, or 0.
	sibling int
	// siblingDepth is the depth at which that line starts.
	siblingDepth int
	// nests means that such a line has turned out to be part of the value.
	nests bool

	depth int
	// arrays has a bit for each of the innermost 64 levels, set if it is an array.
	// Levels further out count as arrays, which never cuts a valid value short.
	arrays            uint64
	inString, escaped bool
	// last is the last byte that was not space.
	last byte
	// lineEnd is the index of the last line end, while only space has followed it, else 0.
	lineEnd int
	// lastIndent is that of the last line, if it is not the first.
	lastIndent int
}

// scan takes the bytes from index at onwards. It returns the index after the
// value, or -1 if the value goes on.
func (f *frame) scan(b []byte) int {
	for _, c := range b {
		f.at++
		switch {
		case isLineEnd(c):
			if f.depth == 0 {
				return f.at - 1
			}
			f.inString = false
			f.escaped = false
			f.lineEnd = f.at - 1
		case f.inString:
			f.inString = f.escaped || c != '"'
			f.escaped = !f.escaped && c == '\\'
		case c != ' ' && c != '\t':
			if end := f.token(c); end >= 0 {
				return end
			}
		}
	}
	return -1
}

func (f *frame) token(c byte) int {
	if f.lineEnd > 0 {
		f.lastIndent = f.at - f.lineEnd - 2
		if f.startsSibling(c) {
			return f.lineEnd
		}
	}
	// Outside an array, no comma or closing bracket follows a sibling.
	if f.sibling > 0 && !f.inArray && f.depth == f.siblingDepth && (c == ',' || c == '}' || c == ']') {
		f.sibling = 0
		f.nests = true
	}
	f.last = c
	f.lineEnd = 0
	switch c {
	case '"':
		f.inString = true
	case '{':
		f.depth++
		f.arrays <<= 1
	case '[':
		f.depth++
		f.arrays = f.arrays<<1 | 1
	case ',':
		if f.depth == 0 {
			return f.at - 1
		}
	case '}', ']':
		if f.depth == 0 && c == ']' {
			return f.at - 1
		}
		f.depth = max(f.depth-1, 0)
		f.arrays = f.arrays>>1 | 1<<63
		if f.depth == 0 {
			return f.at
		}
	}
	return -1
}

// startsSibling reports whether the value must end before the line that starts with c.
func (f *frame) startsSibling(c byte) bool {
	indent, inArray := f.lastIndent, f.arrays&1 == 1
	if c == ']' && f.inArray && !inArray && indent <= f.indent {
		return true
	}
	if c != f.opener && c != '{' || c == '"' || indent > f.indent {
		return false
	}
	if f.sibling == 0 && !f.nests {
		f.sibling = f.lineEnd
		f.siblingDepth = f.depth
	}
	expectsValue := f.last == ':' || f.last == '[' || f.last == ',' && inArray
	return !expectsValue || !f.mayContinue
}

// skipper returns a function that scans a value, from its start, in pieces that
// are dropped. It returns where in a piece the value ends, or -1.
func (f frame) skipper() func([]byte) int {
	dropped := 0
	return func(piece []byte) int {
		end := f.scan(piece[f.at-dropped:])
		if end >= 0 {
			return max(end-dropped, 0)
		}
		dropped += len(piece)
		return -1
	}
}

func isOpener(c byte) bool { return c == '{' || c == '[' }

// leavesOpen reports whether a line starts an object or array that it does not close.
func leavesOpen(line []byte) bool {
	var f frame
	return isOpener(line[0]) && f.scan(line) < 0 && !f.inString
}

// expectsMore reports whether a line ends as those of a pretty-printed value do. Any other among JSON Lines is set aside without a wait.
func expectsMore(line []byte) bool {
	line = bytes.TrimSpace(line)
	return strings.IndexByte("{[:,", line[len(line)-1]) >= 0
}
