package decode

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"github.com/weir/weir/sdk/abi"
)

// ending says what a look for the end of a line found.
type ending uint8

const (
	// whole is a line that is complete.
	whole ending = iota
	// halved is the start of a line, where the input was cut.
	halved
	// overlong is more than abi.MaxRecord bytes from the start of the window.
	overlong
	// exhausted is the end of the input.
	exhausted
	// waiting is nothing yet: the window is paused.
	waiting
)

// peekLine looks for the end of the line that goes on at index from of the
// window. It returns the indexes at which its text ends and the next line starts.
func (r *Reader) peekLine(from int) (end, next int, found ending) {
	w := &r.win
	for searched := from; ; {
		b := w.bytes()
		if i := r.indexLineEnd(b[searched:]); i >= 0 {
			end = searched + i
			next = searched + i + 1
			for end > from && b[end-1] == '\r' {
				end--
			}
			if end > abi.MaxRecord || next > abi.MaxRecord+len("\r\n") {
				return 0, 0, overlong
			}
			return end, next, whole
		}
		searched = len(b)
		if searched >= abi.MaxRecord+len("\r\n") {
			return 0, 0, overlong
		}
		if !w.more() {
			return r.lastLine(from)
		}
	}
}

func (r *Reader) lastLine(from int) (end, next int, found ending) {
	b := r.win.bytes()
	end = from + len(bytes.TrimRight(b[from:], "\r"))
	switch {
	case r.win.paused():
		return 0, 0, waiting
	case len(b) == from:
		return from, from, exhausted
	case end > abi.MaxRecord:
		return 0, 0, overlong
	case r.win.cut():
		return end, len(b), halved
	}
	return end, len(b), whole
}

func (r *Reader) indexLineEnd(b []byte) int {
	if r.state.OnlyLF {
		return bytes.IndexByte(b, '\n')
	}
	return indexCROrLF(b)
}

func indexCROrLF(b []byte) int {
	// In strides, so that a file with only one of the two is not searched to its end for the other.
	const stride = 256
	for at := 0; at < len(b); at += stride {
		part := b[at:min(at+stride, len(b))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return at + cr
		}
		if lf >= 0 {
			return at + lf
		}
	}
	return -1
}

// dropLine consumes n bytes, of which only the last may end a line.
func (r *Reader) dropLine(n int) {
	switch r.win.bytes()[n-1] {
	case '\n':
		r.state.Lines++
		r.state.OnlyLF = !r.state.AnyEnd
	case '\r':
		r.state.Lines++
		r.state.AfterCR = true
	default:
		r.state.Unended = true
	}
	r.win.drop(n)
}

// dropLines consumes n bytes that may hold any number of line ends.
func (r *Reader) dropLines(n int) {
	for n > 0 {
		if r.state.AfterCR {
			before := r.win.offset()
			r.finishCRLF()
			n -= int(r.win.offset() - before)
			continue
		}
		i := r.indexLineEnd(r.win.bytes()[:n])
		if i < 0 {
			r.win.drop(n)
			return
		}
		r.dropLine(i + 1)
		n -= i + 1
	}
}

// finishCRLF consumes the line feed, if any, after a carriage return that ended
// a line. The line did not wait for it, since on a pipe it may never come.
func (r *Reader) finishCRLF() bool {
	if !r.win.has(1) {
		return !r.win.paused()
	}
	r.state.AfterCR = false
	if r.win.bytes()[0] == '\n' {
		r.win.drop(1)
		r.state.OnlyLF = !r.state.AnyEnd
	} else {
		r.allowAnyEnd()
	}
	return true
}

// allowAnyEnd makes a lone carriage return end a line.
func (r *Reader) allowAnyEnd() {
	r.state.OnlyLF = false
	r.state.AnyEnd = true
}

func (r *Reader) stepLine() bool {
	end, next, found := r.peekLine(0)
	if found != whole {
		return r.stepBroken(end, next, found)
	}
	r.emit(r.win.bytes()[:end])
	r.dropLine(next)
	return true
}

// takeLines adds the ordinary lines at hand, as stepLine would, within some room.
func (r *Reader) takeLines(left room) {
	if !r.state.OnlyLF || r.state.AfterCR {
		return
	}
	b, records, first := r.win.bytes(), r.chunk.Records, r.origin()
	at, lines := 0, 0
	for ; lines < left.records && len(records) < left.bytes && at < left.input; lines++ {
		n := bytes.IndexByte(b[at:], '\n')
		if n < 0 || n > abi.MaxRecord || b[at] == 0 || b[at] == 0xef || !isUTF8(b[at:at+n]) {
			break
		}
		end := at + n
		for end > at && b[end-1] == '\r' {
			end--
		}
		records = records.Append(first+uint32(lines), b[at:end])
		at += n + 1
	}
	r.tookLines(records, lines, at)
}

// tookLines notes that the chunk has grown to these records, by a record for each of so many lines, of so many bytes.
func (r *Reader) tookLines(records abi.Records, lines, size int) {
	r.chunk.Records = records
	r.chunk.Count += lines
	r.state.Lines += int64(lines)
	r.win.drop(size)
}

// stepBroken deals with a first line of the window that is not whole.
func (r *Reader) stepBroken(end, next int, found ending) bool {
	switch found {
	case halved:
		if line := r.win.bytes()[:end]; !isBlank(line) {
			r.reject(line, reasonCut)
		}
		r.dropLine(next)
		return true
	case overlong:
		return r.skipOverlong(func(b []byte) int {
			if i := r.indexLineEnd(b); i >= 0 {
				return i + 1
			}
			return -1
		})
	}
	return false
}

// skipOverlong sets aside the record that starts the window, dropping it as it
// is read. Given each piece in turn, rest says where in it the record ends, or -1.
func (r *Reader) skipOverlong(rest func([]byte) int) bool {
	if !r.empty() {
		return false // there is no pausing half-way, so it gets a chunk of its own
	}
	w := &r.win
	r.reject(w.bytes()[:excerptBytes], reasonTooLong)
	for w.has(1) {
		if n := rest(w.bytes()); n >= 0 {
			r.dropLines(n)
			return true
		}
		r.dropLines(len(w.bytes()))
	}
	if w.failed() {
		r.chunk.Rejected = r.chunk.Rejected[:0]
		if w.idle() {
			w.err = ErrReopen
		}
		return false
	}
	r.state.Unended = true
	return true
}

// OneLine returns a record as one line without its end, for a sink, or says why it cannot be one.
func OneLine(record []byte) (line []byte, reason string) {
	switch newline := bytes.IndexByte(record, '\n'); {
	case newline < 0:
		return record, ""
	case newline == len(record)-1:
		return record[:newline], ""
	case ValidJSON(record):
		return AppendCompact(nil, record), ""
	}
	return nil, "the record holds a line break, so it would be read back as several"
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// isBlank reports whether a line is only space, or the end-of-file mark of DOS.
func isBlank(line []byte) bool {
	rest := line[skipSpace(line, 0):]
	return len(rest) == 0 || string(rest) == "\x1a"
}

func isUTF8(b []byte) bool { return isASCII(b) || utf8.Valid(b) }

func isASCII(b []byte) bool {
	var seen uint64
	if len(b) < 8 {
		for _, c := range b {
			seen |= uint64(c)
		}
		return seen&highBits == 0
	}
	seen = binary.LittleEndian.Uint64(b[len(b)-8:])
	for ; len(b) >= 16; b = b[16:] {
		seen |= binary.LittleEndian.Uint64(b) | binary.LittleEndian.Uint64(b[8:])
	}
	if len(b) >= 8 {
		seen |= binary.LittleEndian.Uint64(b)
	}
	return seen&highBits == 0
}
