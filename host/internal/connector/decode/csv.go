package decode

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/sdk/abi"
)

// table turns the rows of a CSV input into JSON objects.
type table struct {
	*Reader
	splitter
	columns []column
	// named is the number of columns up to the last that has a name.
	named int
	// missing holds the markers of missing values, and missingNumbers those
	// that are numbers, in their shortest form.
	missing, missingNumbers []string
	// declared is the decimal mark of the options, or 0.
	declared byte
	// row is the row at hand, and studied says whether its decimal marks were noted.
	row     []byte
	studied bool
	scratch [2][]byte
}

type column struct {
	name string
	// key is a comma, the name as JSON, and a colon.
	key []byte
	// unnamed columns are left out of a record where they are empty.
	unnamed bool
	text    bool
}

func newTable(r *Reader) *table {
	t := &table{Reader: r, declared: r.opts.decimalMark(), missing: r.opts.Missing}
	t.splitter = splitter{delimiter: r.state.Delimiter, quote: r.opts.quoteMark()}
	names := distinctNames(r.state.Columns)
	for i, name := range names {
		written := r.state.Columns[i]
		t.columns = append(t.columns, column{
			name:    name,
			key:     append(appendString([]byte{','}, []byte(name)), ':'),
			unnamed: written == "",
			text:    slices.ContainsFunc(r.opts.Text, func(w string) bool { return w == "*" || w == name || w == written }),
		})
		if written != "" {
			t.named = i + 1
		}
		if written != "" && written != name {
			r.tell(slog.LevelWarn, "two columns are named %q; the later one becomes %q", written, name)
		}
	}
	for _, want := range r.opts.Text {
		if want != "*" && len(names) > 0 && !slices.Contains(names, want) {
			r.tell(slog.LevelWarn, "text names no column %q%s", want, spelling.HintOrList(want, "columns", names))
		}
	}
	for _, marker := range t.missing {
		if n := parseNumber(nil, []byte(marker), '.'); n.ok {
			t.missingNumbers = append(t.missingNumbers, string(shortest(n.text)))
		}
	}
	return t
}

// distinctNames names the columns that have no name, or one that is taken.
func distinctNames(written []string) []string {
	first := make(map[string]int, len(written))
	for i, name := range slices.Backward(written) {
		first[name] = i
	}
	names, suffix := slices.Clone(written), map[string]int{}
	for i, name := range written {
		if name != "" && first[name] == i {
			continue
		}
		if name == "" {
			name = "column" + strconv.Itoa(i+1)
		}
		names[i] = name
		for _, taken := first[name]; taken; _, taken = first[names[i]] {
			suffix[name]++
			names[i] = name + "_" + strconv.Itoa(suffix[name]+1)
		}
		first[names[i]] = i
	}
	return names
}

func (t *table) step() bool {
	end, next, found := t.peekLine(0)
	if found != whole {
		return t.stepBroken(end, next, found)
	}
	line := t.win.bytes()[:end]
	v := t.split(line)
	if v == unclosed {
		return t.stepLines(end, next)
	}
	if reason := t.take(line, v); reason != "" {
		t.reject(line, reason)
	}
	t.dropLine(next)
	return true
}

// stepLines reads a row whose first line ends inside quotes. If the row is no
// good, only that line is set aside, since its quote may be the mistake.
func (t *table) stepLines(firstEnd, firstNext int) bool {
	end, next, v := firstEnd, firstNext, unclosed
	for v == unclosed && len(t.cells) <= len(t.columns) && t.mayRescan() {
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
		end, next = lineEnd, lineNext
	}
	b := t.win.bytes()
	if v == complete && t.misfit(b[:end]) == "" {
		if reason := t.take(b[:end], v); reason != "" {
			t.reject(b[:end], reason)
		}
		t.dropLines(next)
		t.state.Unended = end == next
		return true
	}
	t.state.Rescanned += int64(next - firstNext)
	t.reject(b[:firstEnd], "a quote is not closed")
	t.dropLine(firstNext)
	return true
}

// misfit says why the cells do not fit the header, if they do not.
func (t *table) misfit(row []byte) string {
	if len(t.cells) >= t.named && (len(t.cells) <= len(t.columns) || t.width(row) <= len(t.columns)) {
		return ""
	}
	return fmt.Sprintf("the row has %d cells, but the header has %d", len(t.cells), t.named)
}

// take adds a row that has been split to the chunk, or says why it cannot.
func (t *table) take(row []byte, v verdict) string {
	switch {
	case v == strayQuote:
		return `a closing quote is followed by more text; if quotes are ordinary characters here, set quotes: none`
	case v == tooWide:
		return fmt.Sprintf("the row has more than %d cells", maxColumns)
	case t.width(row) == 0:
		return ""
	}
	if reason := t.misfit(row); reason != "" {
		return reason
	}
	if !isASCII(row) {
		text, ok := t.toUTF8(row)
		if !ok {
			return reasonEncoding
		}
		if len(text) != len(row) {
			row = text
			t.split(row)
		}
	}
	if t.repeatsHeader(row) {
		t.tell(slog.LevelInfo, "skipped a row that repeats the header")
		return ""
	}
	t.noteTotal(row)
	return t.appendRecord(row)
}

func (t *table) repeatsHeader(row []byte) bool {
	if t.named < 2 {
		return false
	}
	if c, name := t.cells[t.named-1], t.state.Columns[t.named-1]; c.end > c.start && row[c.start] > ' ' && row[c.start] != name[0] {
		return false
	}
	for i, c := range t.cells[:t.named] {
		if string(bytes.TrimSpace(row[c.start:c.end])) != t.state.Columns[i] {
			return false
		}
	}
	return true
}

// appendRecord builds the record in place at the end of the chunk.
func (t *table) appendRecord(row []byte) string {
	t.row, t.studied = row, false
	out := []byte(t.chunk.Records.Append(t.origin(), nil))
	start := len(out)
	for i, c := range t.cells[:min(len(t.cells), len(t.columns))] {
		col, text := &t.columns[i], row[c.start:c.end]
		if col.unnamed && isBlank(text) {
			continue
		}
		var ok bool
		if out, ok = t.appendValue(append(out, col.key...), text, c, col); !ok {
			reason := fmt.Sprintf("%s in column %q could have a decimal or a thousands separator; "+
				"set decimal: comma or decimal: point, or list the column in text", bytes.TrimSpace(text), col.name)
			t.tell(slog.LevelWarn, "set aside: %s", reason)
			return reason
		}
		if len(out)-start >= abi.MaxRecord {
			return reasonTooLong + " as JSON"
		}
	}
	out[start] = '{' // in place of the first key's comma
	out = append(out, '}')
	binary.LittleEndian.PutUint32(out[start-abi.RecordOverhead:], uint32(len(out)-start))
	t.chunk.Records = out
	t.chunk.Count++
	return ""
}

// appendValue appends a cell as JSON, and reports false for a number that is ambiguous.
func (t *table) appendValue(out, text []byte, c cell, col *column) ([]byte, bool) {
	bare := text
	if n := len(text); n > 0 && (text[0] <= ' ' || text[n-1] <= ' ') {
		bare = bytes.Trim(text, " \t")
	}
	if len(bare) == 0 && !col.text || t.isMissing(bare) {
		return append(out, "null"...), true
	}
	if !col.text {
		if number, ambiguous := t.number(bare, col); ambiguous {
			return out, false
		} else if number != nil {
			return t.appendNumber(out, number), true
		}
		if t.noteDisguise(bare, col); !c.quoted {
			text = bare
		}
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

func (t *table) appendNumber(out, number []byte) []byte {
	for _, marker := range t.missingNumbers {
		if marker[0] == number[0] && string(shortest(number)) == marker {
			return append(out, "null"...)
		}
	}
	return append(out, number...)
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
		out, start = append(out, text[start:i]...), i+1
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
