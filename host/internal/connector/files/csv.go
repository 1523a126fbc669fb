package files

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/field"
)

// csvWriter turns JSON objects into rows.
type csvWriter struct {
	delimiter byte
	// columns is empty until the first record, unless the options give it.
	columns []string
	index   map[string]int
	headed  bool
	// cells and text are scratch space for one record.
	cells []field.Value
	text  []byte
}

func newCSVWriter(opts SinkOptions) *csvWriter {
	w := &csvWriter{}
	if w.delimiter, _ = decode.ParseDelimiter(opts.Delimiter); w.delimiter == 0 { // it was validated
		w.delimiter = ','
		if decode.Extension(opts.File) == ".tsv" {
			w.delimiter = '\t'
		}
	}
	w.setColumns(opts.Columns)
	return w
}

func (w *csvWriter) setColumns(columns []string) {
	w.columns, w.cells = columns, make([]field.Value, len(columns))
	w.index = make(map[string]int, len(columns))
	for i, name := range columns {
		w.index[name] = i
	}
}

// adopt goes on under a header that is already written, if there is one.
func (w *csvWriter) adopt(columns []string) {
	if w.headed = len(columns) > 0; w.headed {
		w.setColumns(columns)
	}
}

// adoptFrom goes on under the header of a file that is appended to.
func (w *csvWriter) adoptFrom(in io.Reader, opts SinkOptions) error {
	reader := csv.NewReader(io.LimitReader(in, abi.MaxRecord))
	reader.Comma, reader.LazyQuotes = rune(w.delimiter), true
	header, err := reader.Read()
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("cannot append to %s: reading its header: %w", opts, err)
	}
	for i, name := range header {
		if rest, ok := strings.CutPrefix(name, "\ufeff"); ok {
			header[i] = strings.Trim(rest, `"`)
		} else if rest, ok := strings.CutPrefix(name, "'"); ok && isFormula([]byte(rest)) {
			header[i] = rest
		}
	}
	if len(header) > 0 && len(w.columns) > 0 && !slices.Equal(header, w.columns) {
		return fmt.Errorf("cannot append to %s: its header is %q, but columns is %q", opts, header, w.columns)
	}
	w.adopt(header)
	return nil
}

// appendHeader appends the header if it is known and not yet written.
func (w *csvWriter) appendHeader(dst []byte) []byte {
	if w.headed || len(w.columns) == 0 {
		return dst
	}
	w.headed = true
	for _, name := range w.columns {
		dst = append(w.appendCell(dst, []byte(name)), w.delimiter)
	}
	dst[len(dst)-1] = '\n'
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
	for _, value := range w.cells {
		switch value.Kind() {
		case field.Missing, field.Null:
			w.text = w.text[:0]
		case field.String:
			w.text = value.AppendText(w.text[:0])
		default:
			w.text = decode.AppendCompact(w.text[:0], value)
		}
		dst = append(w.appendCell(dst, w.text), w.delimiter)
	}
	dst[len(dst)-1] = '\n'
	return dst, ""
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
	w.setColumns(columns)
	return ""
}

// place puts each member of an object in its cell.
func (w *csvWriter) place(object field.Value) (reason string) {
	clear(w.cells)
	column := 0
	for name, value := range object.Members() {
		if column >= len(w.columns) || !name.Is(w.columns[column]) {
			var known bool
			w.text = name.AppendText(w.text[:0])
			if column, known = w.index[string(w.text)]; !known {
				return fmt.Sprintf("the field %s is not in the header; list every field in the sink's columns, or leave it out with select", name)
			}
		}
		if w.cells[column] != nil {
			return fmt.Sprintf("the field %s is there twice", name)
		}
		w.cells[column] = value
		column++
	}
	return ""
}

func (w *csvWriter) appendCell(dst, text []byte) []byte {
	formula := isFormula(text)
	if !formula && !w.needsQuotes(text) {
		return append(dst, text...)
	}
	if dst = append(dst, '"'); formula {
		dst = append(dst, '\'')
	}
	for part := range bytes.SplitSeq(text, []byte(`"`)) {
		dst = append(append(dst, part...), `""`...)
	}
	return dst[:len(dst)-1]
}

// needsQuotes also quotes other delimiters, in case a spreadsheet splits at one of those.
func (w *csvWriter) needsQuotes(text []byte) bool {
	if len(text) == 0 {
		return len(w.columns) == 1 // else the row would be a blank line
	}
	for _, c := range text {
		if c == w.delimiter || c == '"' || c == ',' || c == ';' || c < ' ' {
			return true
		}
	}
	return text[0] == ' ' || text[len(text)-1] == ' '
}

// isFormula reports whether a spreadsheet could run a cell. A negative number is harmless.
func isFormula(text []byte) bool {
	if len(text) == 0 || text[0] >= 'A' && text[0] <= 'z' || text[0] >= '0' && text[0] <= '9' {
		return false
	}
	if text[0] == '\t' || text[0] == '\r' {
		return true
	}
	// The wide signs count in East Asian editions.
	first, _ := utf8.DecodeRune(bytes.TrimSpace(text))
	return strings.ContainsRune("=+-@＝＋－＠", first) && !decode.ValidJSON(text)
}
