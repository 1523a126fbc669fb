package files

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/sdk/field"
)

// csvWriter turns JSON objects into rows, which a source reads back as they were.
type csvWriter struct {
	delimiter byte
	guard     bool
	// picks means that the options name the columns, so that other fields are left out.
	picks bool
	env   connector.Env
	// columns is empty until the first record, unless the options give it.
	columns []string
	index   map[string]int
	headed  bool
	// checked means that the first record was compared with the columns.
	checked bool
	// cells and text are scratch space for one record.
	cells []field.Value
	text  []byte
}

func newCSVWriter(opts SinkOptions, env connector.Env) *csvWriter {
	w := &csvWriter{guard: opts.Guard == nil || *opts.Guard, picks: len(opts.Columns) > 0, env: env}
	w.delimiter, _ = decode.ParseDelimiter(opts.Delimiter) // it was validated
	if w.delimiter == 0 {
		w.delimiter = ','
		if decode.Extension(opts.File) == ".tsv" {
			w.delimiter = '\t'
		}
	}
	w.setColumns(w.env.WithPartial(opts.Columns))
	return w
}

func (w *csvWriter) setColumns(columns []string) {
	w.columns = columns
	w.cells = make([]field.Value, len(columns))
	w.index = make(map[string]int, len(columns))
	for i, name := range columns {
		w.index[name] = i
	}
}

// adopt goes on under a header that is already written, if there is one.
func (w *csvWriter) adopt(columns []string) {
	w.headed = len(columns) > 0
	if w.headed {
		w.setColumns(columns)
	}
}

// adoptFrom goes on under the header of a file that is appended to.
func (w *csvWriter) adoptFrom(in io.Reader, opts SinkOptions) error {
	reading := decode.Options{Format: decode.CSV, Header: 1, Delimiter: string(w.delimiter)}
	reader := decode.NewReader(decode.Input{Reader: in, Name: opts.String()}, reading)
	if err := reader.Start(); err != nil {
		return fmt.Errorf("cannot append to %w", err)
	}
	header := reader.State().Columns
	if len(header) > 0 && w.picks && !slices.Equal(header, w.columns) && !slices.Equal(header, opts.Columns) {
		return fmt.Errorf("cannot append to %s: its header is %q, but columns is %q", opts, header, opts.Columns)
	}
	w.adopt(header)
	return nil
}

// appendHeader appends the header if it is known and not yet written.
func (w *csvWriter) appendHeader(dst []byte) []byte {
	if w.headed || len(w.columns) == 0 {
		return dst
	}
	for _, name := range w.columns {
		dst = append(w.appendCell(dst, []byte(name), false), w.delimiter)
	}
	dst[len(dst)-1] = '\n'
	w.headed = true
	return dst
}

// appendRow appends a record's row, or says why it has none.
func (w *csvWriter) appendRow(dst, record []byte) (_ []byte, reason string) {
	object := field.Parse(record)
	if object.Kind() != field.Object {
		return dst, "not a JSON object, so it has no row in a CSV file"
	}
	if len(w.columns) == 0 {
		if reason := w.takeColumns(object); reason != "" {
			return dst, reason
		}
	}
	if reason := w.place(object); reason != "" {
		return dst, reason
	}
	dst = w.appendHeader(dst)
	start, empty := len(dst), true
	for _, value := range w.cells {
		switch value.Kind() {
		case field.Missing, field.Null:
			w.text = w.text[:0]
		case field.String:
			w.text = value.AppendText(w.text[:0])
		default:
			w.text = decode.AppendCompact(w.text[:0], value)
		}
		dst = append(w.appendCell(dst, w.text, empty && w.misleads(w.text)), w.delimiter)
		empty = empty && len(bytes.TrimSpace(w.text)) == 0
	}
	if empty && dst[start] != '"' {
		dst = slices.Insert(dst, start, '"', '"')
	}
	dst[len(dst)-1] = '\n'
	return dst, ""
}

// misleads reports whether a row that starts with this text could be read back as a header or a total, were it not in quotes.
func (w *csvWriter) misleads(text []byte) bool {
	_, isName := w.index[string(text)]
	return isName && len(text) > 0 || decode.HeadsTotal(text)
}

func (w *csvWriter) takeColumns(object field.Value) (reason string) {
	var columns decode.Words
	for name := range object.Members() {
		columns = append(columns, string(name.AppendText(nil)))
	}
	if len(columns) == 0 {
		return "the record has no fields to make a header of"
	}
	if err := columns.Distinct(); err != nil {
		return "the field " + err.Error()
	}
	w.setColumns(w.env.WithPartial(columns))
	return ""
}

// place puts each member of an object in its cell.
func (w *csvWriter) place(object field.Value) (reason string) {
	clear(w.cells)
	column := 0
	for name, value := range object.Members() {
		if column >= len(w.columns) || !name.Is(w.columns[column]) {
			w.text = name.AppendText(w.text[:0])
			at, known := w.index[string(w.text)]
			if !known {
				if reason := w.leaveOut(w.text, value); reason != "" {
					return reason
				}
				continue
			}
			column = at
		}
		if w.cells[column] != nil {
			return fmt.Sprintf("the field %s is there twice", name)
		}
		w.cells[column] = value
		column++
	}
	if w.picks && !w.checked {
		w.checkColumns(object)
	}
	return ""
}

// leaveOut says why a field that has no column cannot be left out, if it cannot.
func (w *csvWriter) leaveOut(name []byte, value field.Value) (reason string) {
	switch partial := string(name) == connector.PartialField && string(value) == "true"; {
	case partial && w.env.Partial:
		return "the row is of a window that a stop closed early, and the file has no column partial to say so"
	case w.picks || value.Kind() == field.Null || partial && w.env.Feed.Finite: // whose exit status says so
		return ""
	}
	return fmt.Sprintf("the field %q is not in the header; list the fields to write in the sink's columns", name)
}

// checkColumns warns of a column that seems to be a slip for a field which is left out.
func (w *csvWriter) checkColumns(object field.Value) {
	w.checked = true
	var others []string
	for name := range object.Members() {
		if text := string(name.AppendText(nil)); !slices.Contains(w.columns, text) {
			others = append(others, text)
		}
	}
	for i, name := range w.columns {
		if hint := spelling.Hint(name, others); w.cells[i] == nil && hint != "" {
			w.env.Log.Warn(fmt.Sprintf("the sink's columns has %q, which the first record lacks%s", name, hint))
		}
	}
}

func (w *csvWriter) appendCell(dst, text []byte, quoted bool) []byte {
	guarded := w.guard && decode.NeedsGuard(text)
	if !guarded && !quoted && !w.needsQuotes(text) {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	if guarded {
		dst = append(dst, '\'')
	}
	for part := range bytes.SplitSeq(text, []byte(`"`)) {
		dst = append(append(dst, part...), `""`...)
	}
	return dst[:len(dst)-1]
}

// needsQuotes also quotes other delimiters, in case a spreadsheet or a source splits at one of those.
func (w *csvWriter) needsQuotes(text []byte) bool {
	if len(text) == 0 {
		return len(w.columns) == 1 // else the row would be a blank line
	}
	for _, c := range text {
		if c == w.delimiter || c == '"' || c == ',' || c == ';' || c < ' ' || c == '|' && (len(w.columns) == 1 || !w.headed) {
			return true
		}
	}
	return text[0] == ' ' || text[len(text)-1] == ' '
}
