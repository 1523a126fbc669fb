package decode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/strict"
)

// The values of Options.Format.
const (
	JSON  = "jsonl"
	CSV   = "csv"
	Lines = "lines"
	Bytes = "bytes"
)

// Options say how bytes become records. The zero value guesses everything.
type Options struct {
	Format    string `json:"format,omitempty" doc:"jsonl (also JSON arrays and pretty-printed JSON), csv, lines, or bytes for one record of each file, body or message. Default: guessed from the name, then from the content."`
	Encoding  string `json:"encoding,omitempty" doc:"The text encoding, such as utf-8, utf-16le, windows-1250 or shift_jis. A byte-order mark overrides it. Default: utf-8."`
	Array     string `json:"array,omitempty" doc:"JSON: split makes a record of each element of an array, keep makes one of the array. Default: split if the input starts with an array of objects."`
	Delimiter string `json:"delimiter,omitempty" doc:"CSV: the character between cells, or tab or space. Default: comma, semicolon, tab or bar, as detected."`
	Quotes    string `json:"quotes,omitempty" doc:"CSV: double, single, or none if quotes are ordinary characters. Default: double."`
	Decimal   string `json:"decimal,omitempty" doc:"CSV: the decimal mark, point or comma. The other one then groups thousands. Default: detected."`
	Header    int    `json:"header,omitempty" doc:"CSV: the line that holds the column names, from 1. Default: detected."`
	Columns   Words  `json:"columns,omitempty" doc:"CSV: the column names of a file that has none. With header, they replace the file's own."`
	Missing   Words  `json:"missing,omitempty" doc:"CSV: cells that mean no value, such as NA or -200. They become null."`
	Text      Words  `json:"text,omitempty" doc:"CSV: the columns to keep as text, or true for all."`
}

// Validate reports the first option that is wrong.
func (o Options) Validate() error {
	for _, err := range []error{
		oneOf("format", o.Format, JSON, CSV, Lines, Bytes),
		oneOf("array", o.Array, "split", "keep"),
		oneOf("quotes", o.Quotes, "double", "single", "none"),
	} {
		if err != nil {
			return err
		}
	}
	if o.decimalMark() == 0 {
		if err := oneOf("decimal", o.Decimal, "point", "comma"); err != nil {
			return err
		}
	}
	if _, err := newDecoder(o.Encoding); err != nil {
		return strict.At("encoding", err)
	}
	if _, err := ParseDelimiter(o.Delimiter); err != nil {
		return strict.At("delimiter", err)
	}
	if o.Header < 0 {
		return strict.At("header", errors.New("header is a line number, from 1"))
	}
	if err := o.Columns.Distinct(); err != nil {
		return strict.At("columns", err)
	}
	if key := o.csvOption(); key != "" && o.Format != "" && o.Format != CSV {
		return strict.At(key, fmt.Errorf("%s applies to format csv, not %s", key, o.Format))
	}
	if o.Encoding != "" && o.Format == Bytes {
		return strict.At("encoding", errors.New("format bytes changes nothing, so it has no encoding"))
	}
	if o.Array != "" && o.Format != "" && o.Format != JSON {
		return strict.At("array", fmt.Errorf("array applies to format jsonl, not %s", o.Format))
	}
	return nil
}

func oneOf(key, value string, known ...string) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	last := len(known) - 1
	return strict.At(key, fmt.Errorf("unknown %s %q; use %s or %s", key, value, strings.Join(known[:last], ", "), known[last]))
}

// csvOption names an option that is set and only applies to CSV, if there is one.
func (o Options) csvOption() string {
	switch {
	case o.Delimiter != "":
		return "delimiter"
	case o.Quotes != "":
		return "quotes"
	case o.Decimal != "":
		return "decimal"
	case o.Header != 0:
		return "header"
	case len(o.Columns) > 0:
		return "columns"
	case len(o.Missing) > 0:
		return "missing"
	case len(o.Text) > 0:
		return "text"
	}
	return ""
}

// decimalMark returns '.' or ',', or 0 if it is to be detected.
func (o Options) decimalMark() byte {
	switch o.Decimal {
	case "point", ".":
		return '.'
	case "comma", ",":
		return ','
	}
	return 0
}

func (o Options) quoteMark() byte {
	switch o.Quotes {
	case "single":
		return '\''
	case "none":
		return never
	}
	return '"'
}

// ParseDelimiter reads a delimiter option. It returns 0 for an empty one.
func ParseDelimiter(option string) (byte, error) {
	switch option {
	case "":
		return 0, nil
	case "tab", `\t`:
		return '\t', nil
	case "space":
		return ' ', nil
	case "comma":
		return ',', nil
	case "semicolon":
		return ';', nil
	}
	if len(option) != 1 || option[0] >= 0x80 || strings.ContainsAny(option, "\"\r\n\x00") {
		return 0, fmt.Errorf("delimiter %q must be tab, space, or one ASCII character other than a quote or a line end", option)
	}
	return option[0], nil
}

// Words is a list of strings that may be written as one value. Numbers stand
// for their digits, and true by itself for "*".
type Words []string

// UnmarshalJSON accepts a scalar or a list of scalars.
func (w *Words) UnmarshalJSON(data []byte) error {
	data = bytes.TrimSpace(data)
	items := []json.RawMessage{data}
	switch {
	case string(data) == "null" || string(data) == "false":
		items = nil
	case string(data) == "true":
		items[0] = json.RawMessage(`"*"`)
	case bytes.HasPrefix(data, []byte("[")):
		items = nil
		if err := json.Unmarshal(data, &items); err != nil {
			return err
		}
	}
	*w = nil
	for _, item := range items {
		word := string(item)
		if word == "null" {
			return errors.New(`write null in quotes, as "null" or "NULL"`)
		}
		if strings.IndexAny(word, `"[{`) == 0 && json.Unmarshal(item, &word) != nil {
			return errors.New("expected a word or a list of words")
		}
		*w = append(*w, word)
	}
	return nil
}

// Distinct reports a word that is there twice.
func (w Words) Distinct() error {
	seen := make(map[string]bool, len(w))
	for _, word := range w {
		if seen[word] && word != "" {
			return fmt.Errorf("%q is listed twice", word)
		}
		seen[word] = true
	}
	return nil
}
