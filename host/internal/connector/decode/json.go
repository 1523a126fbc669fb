package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/weir/weir/sdk/abi"
)

// stepJSON reads JSON Lines, values of several lines, and arrays of either.
func (r *Reader) stepJSON() bool {
	if r.state.InArray {
		return r.stepElement()
	}
	if (!r.state.JSONLines || r.opts.Array == "split") && r.opts.Array != "keep" {
		if r.enterArray() {
			return true
		}
		if r.win.starved {
			return false
		}
	}
	end, next, found := r.peekLine(0)
	if found != whole {
		return r.stepBroken(end, next, found)
	}
	if line := r.win.bytes()[:end]; ValidJSON(line) {
		r.state.JSONLines = true
		r.shape.Learn(line)
		r.emit(line)
		r.dropLine(next)
		return true
	}
	return r.stepOddLine(end, next)
}

// takeAlike adds the lines at hand that have the shape of the last, as stepJSON would, while
// the chunk has under limit records and full bytes, and the input is before stop.
func (r *Reader) takeAlike(limit, full int, stop int64) {
	if s := &r.state; !s.JSONLines || !s.OnlyLF || s.AfterCR || s.InArray || r.opts.Array == "split" {
		return
	}
	b, records, first := r.win.bytes(), r.chunk.Records, r.origin()
	at, lines, before := 0, 0, int(stop-r.win.offset())
	for limit -= r.chunk.Count + len(r.chunk.Rejected); lines < limit && len(records) < full && at < before; lines++ {
		n := r.shape.Match(b[at:])
		next := at + n
		if is(b, next, '\r') {
			next++
		}
		if n < 0 || n > abi.MaxRecord || !is(b, next, '\n') {
			break
		}
		records, at = records.Append(first+uint32(lines), b[at:at+n]), next+1
	}
	r.chunk.Records, r.chunk.Count, r.state.Lines = records, r.chunk.Count+lines, r.state.Lines+int64(lines)
	r.win.drop(at)
}

// stepOddLine deals with a line that is not a JSON value.
func (r *Reader) stepOddLine(end, next int) bool {
	line := r.win.bytes()[:end]
	text := bytes.TrimSpace(line)
	switch cr := bytes.IndexByte(line, '\r'); {
	case isBlank(line):
	case len(trimMark(line)) < len(line):
		r.win.drop(len(line) - len(trimMark(line)))
		return true
	case cr >= 0 && ValidJSON(line[:cr]):
		r.state.OnlyLF, r.state.AnyEnd = false, true
		return true
	case string(text) == "{" || !r.state.JSONLines && leavesOpen(text):
		return r.stepValue(skipSpace(line, 0), skipSpace(line, 0))
	default:
		r.reject(line, whyInvalid(line))
	}
	r.dropLine(next)
	return true
}

// enterArray consumes the bracket that opens an array of records, if the line starts with one.
func (r *Reader) enterArray() bool {
	open := r.peekPastBlanks(0)
	if !is(r.win.bytes(), open, '[') {
		return false
	}
	if r.opts.Array != "split" && Extension(r.in.Name) != ".json" {
		// Lines such as [1, 2] are records themselves.
		first := r.peekPastBlanks(open + 1)
		if b := r.win.bytes(); !is(b, first, '{') && !is(b, first, ']') && !is(b, first, '\n') && !is(b, first, '\r') {
			return false
		}
	}
	r.win.drop(open + 1)
	r.state.InArray, r.state.Indent = true, open
	return true
}

// peekPastBlanks returns the index of the next byte that is not a space or a
// tab, which is the window's length if there is none yet.
func (r *Reader) peekPastBlanks(i int) int {
	for i < abi.MaxRecord && r.win.has(i+1) && (r.win.bytes()[i] == ' ' || r.win.bytes()[i] == '\t') {
		i++
	}
	return i
}

// stepElement reads on in an array. It is lenient about commas, which carry no data.
func (r *Reader) stepElement() bool {
	w := &r.win
	if !w.has(1) {
		if w.paused() {
			return false
		}
		if r.state.InArray = false; !w.cut() {
			r.reject(nil, "the input ends inside an array: records may be missing")
		}
		return true
	}
	switch c := w.bytes()[0]; {
	case isLineEnd(c):
		indent := r.peekPastBlanks(1)
		if w.starved {
			return false
		}
		r.dropLines(indent)
		r.state.Indent = indent - 1
	case c == ',' || isSpace(c):
		w.drop(1)
	case c == ']':
		w.drop(1)
		r.state.InArray = false
	default:
		// Most elements are valid objects that are there in full, and need no frame.
		if c == '{' && r.mayRescan() {
			if end := skipObject(w.bytes(), 0, 1); end > 0 && end <= abi.MaxRecord {
				return r.takeValue(0, end)
			}
		}
		return r.stepValue(0, r.state.Indent)
	}
	return true
}

// stepValue reads the value at an index of the window, on a line with the given indent.
func (r *Reader) stepValue(start, indent int) bool {
	w := &r.win
	first := newFrame(w.bytes()[start], indent, r.state.InArray)
	first.mayContinue, first.at = r.mayRescan(), start
	f, end := first, -1
	for end < 0 && f.at <= abi.MaxRecord && w.has(f.at+1) {
		end = f.scan(w.bytes()[f.at:min(len(w.bytes()), abi.MaxRecord+1)])
	}
	if end < 0 && f.at <= abi.MaxRecord && w.paused() {
		return false
	}
	b := w.bytes()
	switch {
	case end >= 0 && end <= abi.MaxRecord && ValidJSON(b[start:end]):
		return r.takeValue(start, end)
	case f.sibling > 0:
		r.state.Rescanned += int64(f.at - f.sibling)
		end = f.sibling
	case end > abi.MaxRecord || end < 0 && f.at > abi.MaxRecord:
		first.mayContinue = false
		return r.skipOverlong(first.skipper())
	}
	r.rejectValue(start, end)
	return true
}

// takeValue emits a valid value, on one line.
func (r *Reader) takeValue(start, end int) bool {
	value := r.win.bytes()[start:end]
	if bytes.IndexByte(value, ' ') >= 0 || bytes.IndexByte(value, '\t') >= 0 || indexCROrLF(value) >= 0 {
		r.compacted = AppendCompact(r.compacted[:0], value)
		value = r.compacted
	}
	r.emit(value)
	r.dropLines(end)
	return true
}

// rejectValue sets aside a broken value. An end of -1 is the end of the input.
func (r *Reader) rejectValue(start, end int) {
	b := r.win.bytes()
	if end >= 0 {
		value := bytes.TrimSpace(b[start:end])
		r.reject(value, whyInvalid(value))
		r.dropLines(end)
		return
	}
	reason := reasonCut
	if !r.win.cut() && !ValidJSON(b[start:]) {
		reason = whyInvalid(b[start:])
	}
	r.reject(bytes.TrimSpace(b[start:]), reason)
	r.dropLines(len(b))
	r.state.InArray = false
}

// whyInvalid explains what ValidJSON refused.
func whyInvalid(value []byte) string {
	var syntax *json.SyntaxError
	if !errors.As(json.Unmarshal(value, new(json.RawMessage)), &syntax) {
		return "not valid JSON"
	}
	if lines := bytes.Count(value[:min(int(syntax.Offset), len(value))], []byte("\n")); lines > 0 {
		return fmt.Sprintf("not valid JSON, in line %d of the value: %v", lines+1, syntax)
	}
	return fmt.Sprintf("not valid JSON, at byte %d: %v", syntax.Offset, syntax)
}

// AppendCompact appends valid JSON without the space between its tokens.
func AppendCompact(dst, value []byte) []byte {
	for i := skipSpace(value, 0); i < len(value); i = skipSpace(value, i) {
		start := i
		for i < len(value) && value[i] > ' ' {
			if value[i] == '"' {
				i = skipString(value, i)
			} else {
				i++
			}
		}
		dst = append(dst, value[start:i]...)
	}
	return dst
}
