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
	if (!r.state.JSONLines || r.opts.Array == "split") && r.opts.Array != "keep" && !r.state.Broken {
		if r.enterArray() {
			return true
		}
		if r.win.starved {
			return false
		}
	}
	end, next, found := r.peekLine(0)
	if found == waiting && r.win.idle() {
		return r.takeUnended()
	}
	if found != whole {
		return r.stepBroken(end, next, found)
	}
	line := r.win.bytes()[:end]
	switch {
	case r.state.Broken && !isBlank(line) && r.isInside(line):
		r.reject(line, "this line is inside a broken JSON value that starts above it")
	case r.state.Broken && !isBlank(line):
		r.state.Broken = false
		return true
	case ValidJSON(line):
		r.shape.Learn(line)
		r.takeJSONLine(line)
	default:
		return r.stepOddLine(end, next)
	}
	r.dropLine(next)
	return true
}

func (r *Reader) takeJSONLine(line []byte) {
	r.state.JSONLines = true
	r.state.Indent = skipSpace(line, 0)
	r.state.Scalars = !isOpener(line[r.state.Indent])
	r.emit(line)
}

// takeUnended emits an object that is complete although its line is not, as a file's last line may stay for ever.
func (r *Reader) takeUnended() bool {
	b := r.win.bytes()
	if r.state.Broken || !is(b, 0, '{') || b[len(b)-1] != '}' || !ValidJSON(b) {
		return false
	}
	r.takeJSONLine(b)
	r.win.drop(len(b))
	return true
}

// isInside reports whether a line that comes after a broken value may still be part of it.
func (r *Reader) isInside(line []byte) bool {
	indent := skipSpace(line, 0)
	return indent > r.state.Indent || !isOpener(line[indent]) && !r.state.Scalars
}

// takeAlike adds the lines at hand that have the shape of the last, as stepJSON would, within some room.
func (r *Reader) takeAlike(left room) {
	if s := &r.state; !s.JSONLines || !s.OnlyLF || s.AfterCR || s.InArray || s.Broken || r.opts.Array == "split" {
		return
	}
	b, records, first := r.win.bytes(), r.chunk.Records, r.origin()
	at, lines := 0, 0
	for ; lines < left.records && len(records) < left.bytes && at < left.input; lines++ {
		n := r.shape.Match(b[at:])
		next := at + n
		if is(b, next, '\r') {
			next++
		}
		if n < 0 || n > abi.MaxRecord || !is(b, next, '\n') {
			break
		}
		records = records.Append(first+uint32(lines), b[at:at+n])
		at = next + 1
	}
	if lines > 0 {
		r.state.Indent = skipSpace(b, 0)
		r.state.Scalars = false
	}
	r.tookLines(records, lines, at)
}

// stepOddLine deals with a line that is not a JSON value.
func (r *Reader) stepOddLine(end, next int) bool {
	line := r.win.bytes()[:end]
	indent := skipSpace(line, 0)
	mended, valid := NullNonFinite(line)
	switch cr := bytes.IndexByte(line, '\r'); {
	case isBlank(line):
	case valid:
		r.takeJSONLine(mended)
	case cr >= 0 && isJSON(line[:cr]):
		r.allowAnyEnd()
		return true
	case leavesOpen(line[indent:]) && (!r.state.JSONLines || expectsMore(line)):
		return r.stepValue(indent, indent)
	default:
		r.reject(line, whyInvalid(line))
		r.noteBroken(line)
	}
	r.dropLine(next)
	return true
}

// noteBroken is told of a line that was set aside. One that leaves a value open,
// or is a member or a closing bracket, shows that a value may be spread over lines.
func (r *Reader) noteBroken(line []byte) {
	indent := skipSpace(line, 0)
	switch c := line[indent]; {
	case isOpener(c) && new(frame).scan(line[indent:]) < 0:
		r.state.Broken = true
		r.state.Indent = indent
	case c == '}' || c == ']' || c == '"' && bytes.Contains(line, []byte(`":`)):
		r.state.Broken = true
	}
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
	r.state.InArray = true
	r.state.Indent = open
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
		if r.in.Whole {
			return r.failInArray()
		}
		r.state.InArray = false
		if !w.cut() {
			r.reject(nil, reasonOpenArray)
		}
		return true
	}
	switch c := w.bytes()[0]; {
	case isLineEnd(c):
		indent := r.peekPastBlanks(1)
		if w.paused() && indent == len(w.bytes()) {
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
		if n := r.shape.Match(w.bytes()); c == '{' && n > 0 && n <= abi.MaxRecord {
			return r.takeElement(n)
		}
		if c == '{' && r.mayRescan() {
			switch end := skipObject(w.bytes(), 0, 1); {
			case end < 0 || end > abi.MaxRecord:
			case indexCROrLF(w.bytes()[:end]) < 0:
				r.shape.Learn(w.bytes()[:end])
				return r.takeElement(end)
			case lastIndent(w.bytes()[:end]) <= r.state.Indent:
				return r.takeValue(w.bytes()[:end], end)
			}
		}
		return r.stepValue(0, r.state.Indent)
	}
	return true
}

// lastIndent returns the indent of the last line of a value.
func lastIndent(value []byte) int { return skipSpace(value[bytes.LastIndexAny(value, "\r\n")+1:], 0) }

const reasonOpenArray = "the input ends inside an array: records may be missing"

func (r *Reader) failInArray() bool {
	r.err = fmt.Errorf("%s:%d: %s", r.in.Name, r.line(), reasonOpenArray)
	return false
}

// stepValue reads the value at an index of the window, on a line with the given indent.
func (r *Reader) stepValue(start, indent int) bool {
	w := &r.win
	first := frame{opener: w.bytes()[start], indent: indent, inArray: r.state.InArray, mayContinue: r.mayRescan(), at: start}
	f, end := first, -1
	for end < 0 && f.at <= abi.MaxRecord && w.has(f.at+1) {
		end = f.scan(w.bytes()[f.at:min(len(w.bytes()), abi.MaxRecord+1)])
	}
	if end < 0 && f.at <= abi.MaxRecord && w.paused() {
		return false
	}
	if end >= 0 && end <= abi.MaxRecord {
		early, known := r.closesEarly(&f, end)
		if !known {
			return false
		}
		if value, valid := NullNonFinite(w.bytes()[start:end]); valid && early {
			r.rejectValue(start, end, "not valid JSON: a closing bracket too many ends this value before its members do")
			return true
		} else if valid {
			return r.takeValue(value, end)
		}
	}
	switch closed := end >= 0 && f.depth == 0; {
	case f.sibling > 0 && !closed:
		r.state.Rescanned += int64(f.at - f.sibling)
		end = f.sibling
	case end > abi.MaxRecord || end < 0 && f.at > abi.MaxRecord:
		first.mayContinue = f.nests
		return r.skipOverlong(first.skipper())
	case end < 0 && r.in.Whole && r.state.InArray:
		return r.failInArray()
	case end < 0:
		r.rejectRest(start)
		return true
	}
	r.rejectValue(start, end, whyInvalid(bytes.TrimSpace(w.bytes()[start:end])))
	return true
}

// closesEarly reports whether a value that ends on an indented line is followed by a member, which then belongs to it.
func (r *Reader) closesEarly(f *frame, end int) (early, known bool) {
	if f.lastIndent <= f.indent {
		return false, true
	}
	w, i := &r.win, r.peekPastBlanks(end)
	if is(w.bytes(), i, ',') {
		for i++; i < abi.MaxRecord && w.has(i+1) && isSpace(w.bytes()[i]); {
			i++
		}
		early = is(w.bytes(), i, '"')
	}
	return early, i < len(w.bytes()) || !w.paused()
}

// takeElement emits a valid element that is on one line.
func (r *Reader) takeElement(size int) bool {
	value := r.win.bytes()[:size]
	if bytes.IndexByte(value, ' ') >= 0 || bytes.IndexByte(value, '\t') >= 0 {
		r.compacted = AppendCompact(r.compacted[:0], value)
		value = r.compacted
	}
	r.emit(value)
	r.win.drop(size)
	return true
}

// takeValue puts a valid value on one line, emits it, and consumes the bytes that it took.
func (r *Reader) takeValue(value []byte, size int) bool {
	r.compacted = AppendCompact(r.compacted[:0], value)
	r.emit(r.compacted)
	if !r.state.InArray {
		r.state.Indent = skipSpace(r.win.bytes(), 0)
		r.state.Scalars = false
	}
	r.dropLines(size)
	return true
}

// rejectValue sets aside a broken value, which may well go on beyond where it seems to end.
func (r *Reader) rejectValue(start, end int, reason string) {
	r.reject(bytes.TrimSpace(r.win.bytes()[start:end]), reason)
	r.dropLines(end)
	if !r.state.InArray {
		r.state.Broken = true
		r.state.Indent = start
	}
}

// rejectRest sets aside a value that the input ends in.
func (r *Reader) rejectRest(start int) {
	b := r.win.bytes()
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
	if !isUTF8(value) {
		return reasonEncoding
	}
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
