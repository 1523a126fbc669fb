package decode

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
)

// readHeader finds the delimiter and the column names, and consumes all that precedes the data.
func (r *Reader) readHeader() error {
	r.allowAnyEnd()
	delimiter, err := ParseDelimiter(r.opts.Delimiter)
	if err != nil {
		return err
	}
	if declared := r.readDelimiterLine(); delimiter == 0 {
		delimiter = declared
	}
	for more := true; more && r.state.Lines < int64(r.opts.Header)-1; {
		_, more = r.takeLine()
	}
	if len(r.opts.Columns) > 0 {
		r.useColumns(delimiter)
	} else if err := r.detectColumns(delimiter); err != nil {
		return err
	}
	if !r.in.Live && len(r.state.Columns) > 0 && r.opts.decimalMark() == 0 {
		r.studySample()
	}
	return nil
}

// readDelimiterLine consumes the line "sep=;" that Excel understands, and returns its delimiter.
func (r *Reader) readDelimiterLine() byte {
	end, next, found := r.peekLine(0)
	if found != whole {
		return 0
	}
	delimiter := declaredDelimiter(r.win.bytes()[:end])
	if delimiter != 0 {
		r.dropLine(next)
	}
	return delimiter
}

func declaredDelimiter(line []byte) byte {
	rest, ok := bytes.CutPrefix(bytes.Trim(line, `"`), []byte("sep="))
	if !ok || len(rest) == 0 || len(bytes.Trim(rest[1:], delimiters)) > 0 {
		return 0
	}
	delimiter, _ := ParseDelimiter(string(rest[:1])) // 0 if it is none
	return delimiter
}

// takeLine consumes a line, if there is a whole one, and returns a copy.
func (r *Reader) takeLine() ([]byte, bool) {
	if r.state.AfterCR {
		r.finishCRLF()
	}
	end, next, found := r.peekLine(0)
	if found != whole {
		return nil, false
	}
	line := bytes.Clone(r.win.bytes()[:end])
	r.dropLine(next)
	return line, true
}

// useColumns takes the names from the options, in place of any header.
func (r *Reader) useColumns(delimiter byte) {
	var header []byte
	if r.opts.Header > 0 {
		header, _ = r.takeLine() // else there are no rows either
	}
	s := sample{r: r}
	if !r.in.Live {
		s.fill()
	}
	for found := delimiter != 0; !found; found = found || !s.grow() {
		delimiter, found = s.findDelimiter(len(r.opts.Columns))
	}
	r.state.Columns = r.opts.Columns
	r.state.Delimiter = delimiter
	cutter := splitter{delimiter: delimiter, quote: r.opts.quoteMark()}
	if header != nil && cutter.split(header) == complete && len(cutter.cells) == len(r.opts.Columns) && isUTF8(header) {
		r.state.Header = cutter.names(header)
	}
}

func (r *Reader) detectColumns(delimiter byte) error {
	for {
		s := sample{r: r}
		header := s.growToHeader(delimiter, r.opts.Header > 0 || r.in.Headless)
		switch {
		case header != nil && r.in.Headless:
			r.state.Delimiter = header.delimiter
			r.state.Columns = distinctNames(make([]string, header.cells))
			return nil
		case header != nil:
			return r.useHeader(&s, header)
		case s.next > 0 && s.onlyEmptyRows(len(s.lines)):
			r.dropLines(s.next)
		case len(s.lines) > 0:
			r.dropLines(s.lines[0].start)
			return fmt.Errorf("line %d: the header has a quote that is not closed, or more than %d columns", r.line(), maxColumns)
		default:
			return r.withoutHeader()
		}
	}
}

// growToHeader takes in the whole sample, or of a live input only the lines up to its first record.
func (s *sample) growToHeader(delimiter byte, fixed bool) *candidate {
	if !s.r.in.Live {
		s.fill()
	}
	for {
		header := s.findHeader(delimiter, fixed)
		if header != nil && (header.confirmed() || fixed && len(header.below) > 0) || !s.grow() {
			return header
		}
	}
}

// onlyEmptyRows reports whether the first so many lines hold nothing but delimiters and quotes.
func (s *sample) onlyEmptyRows(lines int) bool {
	for line := range lines {
		if len(bytes.Trim(s.text(line), delimiters+s.r.opts.Delimiter+"\"' \x1a")) > 0 {
			return false
		}
	}
	return true
}

// withoutHeader deals with an input that ends before it has one.
func (r *Reader) withoutHeader() error {
	r.state.Delimiter = ','
	switch _, _, found := r.peekLine(0); {
	case found == overlong:
		return errors.New("the header is longer than 16 MiB")
	case found == exhausted && r.opts.Header > 0 && r.win.offset() > 0 && !r.win.cut():
		return fmt.Errorf("header is line %d, but the input has nothing from there on", r.opts.Header)
	}
	return nil
}

func (r *Reader) useHeader(s *sample, header *candidate) error {
	cutter := splitter{delimiter: header.delimiter, quote: r.opts.quoteMark()}
	row, _ := s.cut(&cutter, header.first)
	start, next := s.lines[header.first].start, s.lines[header.last].next
	titled := !s.onlyEmptyRows(header.first)
	likeData := len(header.below) > 0 && areAlike(cutter.names(row), s.cells(header, 0))
	r.state.Units = r.opts.Header == 0 && header.hasSecondRow() && areUnits(s.cells(header, 0), s.cells(header, 1))
	r.dropLines(start)
	if titled {
		r.tell(slog.LevelWarn, "this line is taken for the header and those above it are skipped; to choose the line, set header")
	}
	if err := r.checkHeader(header, likeData); err != nil {
		return err
	}
	if !isUTF8(row) {
		return fmt.Errorf("line %d: the header is %s", r.line(), reasonEncoding)
	}
	r.state.BareHeader = cutter.startsBare(row)
	r.state.Delimiter = header.delimiter
	if i := bytes.IndexAny(row, delimiters); i >= 0 && header.cells == 1 && r.opts.Delimiter != "" && !cutter.cells[0].quoted {
		r.tell(slog.LevelWarn, "the header is read as one column; if %q is between its names, correct delimiter", row[i])
	}
	if r.opts.Header == 0 && header.hasSecondRow() && !r.state.Units {
		r.tell(slog.LevelWarn, "the next row is read as data, but looks like more names or units; "+fixSecondRow)
	}
	r.state.Columns = cutter.names(row)
	if !r.in.Live && header.last == len(s.lines)-1 && !r.win.has(s.next-start+1) && !r.win.failed() {
		r.tell(slog.LevelWarn, "this line is taken for the header, and no row follows it")
	}
	r.dropLines(next - start)
	return nil
}

const fixSecondRow = "if so, set header to its line and, for units, name the columns with columns"

// areAlike reports whether a row has values where the one below it does, and one that is no likely name: a fraction or a time of day.
func areAlike(row, below []string) bool {
	telling := false
	for i, cell := range row[:min(len(row), len(below))] {
		if isValue([]byte(cell)) != isValue([]byte(below[i])) || strings.Contains(cell, ":") != strings.Contains(below[i], ":") {
			return false
		}
		telling = telling || isValue([]byte(cell)) && (strings.Contains(cell, ":") || strings.Count(cell, ".")+strings.Count(cell, ",") == 1)
	}
	return telling
}

// areUnits reports whether a row of words has one where the row below has a value, and either no label or a unit's sign.
func areUnits(row, below []string) bool {
	word, marked := false, isNoValue(row[0])
	for i, cell := range row[:min(len(row), len(below))] {
		if isValue([]byte(below[i])) && !isNoValue(cell) {
			word = true
			marked = marked || strings.ContainsAny(cell, "[(°%µ/") && cell[0] != '#' // as #DIV/0! starts
		}
	}
	return word && marked
}

// checkHeader refuses a detected header that is plainly data.
func (r *Reader) checkHeader(header *candidate, likeData bool) error {
	const fix = "if the input has no header, name its columns with columns; if this is the header, set header: %d"
	switch {
	case r.opts.Header > 0 || header.values == 0:
	case header.values+header.years == header.filled || likeData:
		return fmt.Errorf("line %d holds values, not column names; "+fix, r.line(), r.line())
	default:
		r.tell(slog.LevelWarn, "some column names look like values; "+fix, r.line())
	}
	return nil
}

// studySample notes the decimal marks in the first rows, so that they settle a doubtful number above them.
func (r *Reader) studySample() {
	s := sample{r: r}
	s.fill()
	t := newTable(r)
	for line := 0; line < len(s.lines); line++ {
		t.row, line = s.cut(&t.splitter, line)
		if t.row != nil && t.misfit(t.row) == "" {
			t.studied = false
			t.studyRow()
		}
	}
}
