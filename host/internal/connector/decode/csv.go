package decode

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math"

	"github.com/weir/weir/sdk/abi"
)

// table turns the rows of a CSV input into JSON objects.
type table struct {
	*Reader
	splitter
	columns []column
	short   []shortColumn
	// named is the number of columns up to the last that has a name.
	named int
	// missing holds the markers of missing values, and missingNumbers those
	// that are numbers, in their shortest form.
	missing, missingNumbers []string
	missingValues           []float64
	// notable has the words that start a row which may be no record.
	notable wordSet
	// values holds the numbers of the row at hand, and NaN for its other cells.
	values []float64
	// declared is the decimal mark of the options, or 0.
	declared byte
	// row is the row at hand, or nil if it was not split, and studied says whether its decimal marks were noted.
	row     []byte
	studied bool
	scratch [2][]byte
}

func newTable(r *Reader) *table {
	t := &table{Reader: r, declared: r.opts.decimalMark(), missing: r.opts.Missing}
	t.splitter = splitter{delimiter: r.state.Delimiter, quote: r.opts.quoteMark()}
	t.setColumns()
	for _, marker := range t.missing {
		if n := parseNumber(nil, []byte(marker), '.'); n.ok {
			t.missingNumbers = append(t.missingNumbers, string(shortest(n.text)))
			t.missingValues = append(t.missingValues, valueOf(n.text))
		}
	}
	return t
}

func (t *table) step() bool {
	end, next, found := t.peekLine(0)
	if found != whole {
		return t.stepBroken(end, next, found)
	}
	line := t.win.bytes()[:end]
	v := t.split(line)
	switch {
	case v == unclosed:
		return t.stepLines(end, next)
	case v == complete && t.isTotal(line):
		return t.stepTotal(end, next)
	}
	t.takeOrReject(line, v)
	t.dropLine(next)
	return true
}

// stepLines reads a row whose first line ends inside quotes. If the quote is never
// closed, or may itself be the mistake, only that line is set aside.
func (t *table) stepLines(firstEnd, firstNext int) bool {
	end, next, v := firstEnd, firstNext, unclosed
	for v == unclosed && len(t.cells) <= 2*len(t.columns) && t.mayRescan() {
		lineEnd, lineNext, found := t.peekLine(next)
		if found == waiting {
			return false
		}
		if found == overlong {
			next = abi.MaxRecord
		}
		if found != whole {
			break
		}
		v = t.resume(t.win.bytes()[:lineEnd], end)
		end = lineEnd
		next = lineNext
	}
	row := t.win.bytes()[:end]
	fits := v == complete && t.misfit(row) == ""
	stray := v == complete && t.linesFitAlone(row)
	switch {
	case fits && stray && t.delimiter == '\t':
		t.tell(slog.LevelWarn, "a quote opens a cell that would span lines, but each of those is a whole row, so it is read as an ordinary character; "+
			"if all are, set quotes: none")
		t.splitUnquoted(row[:firstEnd])
		t.takeOrReject(row[:firstEnd], complete)
	case fits || v == complete && !stray:
		if stray {
			t.tell(slog.LevelWarn, "a quoted cell spans lines that could each be a row; if quotes are ordinary characters here, set quotes: none")
		}
		t.takeOrReject(row, v)
		t.dropLines(next)
		t.state.Unended = end == next
		return true
	default:
		t.reject(row[:firstEnd], "a quote is not closed; if quotes are ordinary characters here, set quotes: none")
	}
	t.state.Rescanned += int64(next - firstNext)
	t.dropLine(firstNext)
	return true
}

// linesFitAlone reports whether each line of a row would be a row itself, if quotes were ordinary characters.
func (t *table) linesFitAlone(row []byte) bool {
	for line := range bytes.FieldsFuncSeq(row, func(c rune) bool { return c == '\n' || c == '\r' }) {
		if cells := bytes.Count(line, []byte{t.delimiter}) + 1; cells < max(t.named, 2) || cells > len(t.columns) {
			return false
		}
	}
	return true
}

func (t *table) splitUnquoted(line []byte) {
	plain := splitter{delimiter: t.delimiter, quote: never, cells: t.cells}
	plain.split(line)
	t.cells = plain.cells
}

// misfit says why the cells do not fit the header, if they do not.
func (t *table) misfit(row []byte) string {
	if len(t.cells) >= t.named && (len(t.cells) <= len(t.columns) || t.width(row) <= len(t.columns)) {
		return ""
	}
	return fmt.Sprintf("the row has %d cells, but the header has %d", len(t.cells), t.named)
}

func (t *table) takeOrReject(row []byte, v verdict) {
	if reason := t.take(row, v); reason != "" {
		t.reject(row, reason)
	}
}

// take adds a row that has been split to the chunk, or says why it cannot.
func (t *table) take(row []byte, v verdict) string {
	switch {
	case v == strayQuote:
		return `a closing quote is followed by more text; if quotes are ordinary characters here, set quotes: none`
	case v == tooWide:
		return fmt.Sprintf("the row has more than %d cells", maxColumns)
	case t.width(row) == 0 && !t.insistent(row):
		return ""
	case t.state.Units:
		t.state.Units = false
		return "the row below the header looks like units; " + fixSecondRow + "; if it is a record, set header to the header's line"
	case !isUTF8(row):
		return reasonEncoding
	}
	if columns := t.asHeader(row); columns != nil {
		t.followHeader(row, columns)
		return ""
	}
	if reason := t.misfit(row); reason != "" {
		return reason
	}
	// The record is built in place at the end of the chunk.
	records := t.chunk.Records.Append(t.origin(), nil)
	out, reason := t.appendObject(records, row)
	if reason != "" {
		return reason
	}
	binary.LittleEndian.PutUint32(out[len(records)-abi.RecordOverhead:], uint32(len(out)-len(records)))
	t.chunk.Records = out
	t.chunk.Count++
	t.addValues()
	return ""
}

// appendObject appends a row that fits as JSON, and notes its values, or says why it cannot.
func (t *table) appendObject(out, row []byte) (_ []byte, reason string) {
	t.row = row
	t.studied = false
	start := len(out)
	for i := range t.columns {
		t.values[i] = math.NaN()
		col := &t.columns[i]
		if i >= len(t.cells) {
			continue
		}
		text := row[t.cells[i].start:t.cells[i].end]
		if col.unnamed && isBlank(text) {
			continue
		}
		var ok bool
		out, ok = t.appendValue(append(out, col.key...), text, t.cells[i], i)
		if !ok {
			reason = fmt.Sprintf("%s in column %q could have a decimal or a thousands separator; "+
				"set decimal: comma or decimal: point, or list the column in text", bytes.TrimSpace(text), col.name)
			t.tell(slog.LevelWarn, "set aside: %s", reason)
			return nil, reason
		}
		if len(out)-start >= abi.MaxRecord {
			return nil, reasonTooLong + " as JSON"
		}
	}
	if len(out) == start {
		out = append(out, ',')
	}
	out[start] = '{' // in place of the first key's comma
	return append(out, '}'), ""
}

// appendValue appends a cell of column k as JSON, and reports false for a number that is ambiguous.
func (t *table) appendValue(out, text []byte, c cell, k int) ([]byte, bool) {
	col, bare := &t.columns[k], text
	t.values[k] = math.NaN()
	if n := len(text); n > 0 && (text[0] <= ' ' || text[n-1] <= ' ') {
		bare = bytes.Trim(text, " \t")
	}
	if len(bare) == 0 && !col.text || t.isMissing(bare) {
		return append(out, "null"...), true
	}
	if !col.text {
		switch number, ambiguous := t.number(bare, col); {
		case ambiguous:
			return out, false
		case number != nil && t.isMissingNumber(number):
			return append(out, "null"...), true
		case number != nil:
			t.values[k] = valueOf(number)
			return append(out, number...), true
		}
		t.noteDisguise(bare, col)
		if !c.quoted {
			text = bare
		}
	}
	if c.quoted && isGuarded(text) {
		text = text[1:]
	}
	if c.doubled {
		t.scratch[0] = t.undouble(t.scratch[0][:0], text)
		text = t.scratch[0]
	}
	return appendString(out, text), true
}

func (t *table) isMissing(text []byte) bool {
	for _, marker := range t.missing {
		if string(text) == marker {
			return true
		}
	}
	return false
}

func (t *table) isMissingNumber(number []byte) bool {
	for _, marker := range t.missingNumbers {
		if marker[0] == number[0] && string(shortest(number)) == marker {
			return true
		}
	}
	return false
}

// appendString appends UTF-8 text as a JSON string, escaping only what must be.
func appendString(out, text []byte) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	start := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out = append(out, text[start:i]...)
		start = i + 1
		switch c {
		case '"', '\\':
			out = append(out, '\\', c)
		case '\n':
			out = append(out, `\n`...)
		case '\r':
			out = append(out, `\r`...)
		case '\t':
			out = append(out, `\t`...)
		default:
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(out, text[start:]...), '"')
}
