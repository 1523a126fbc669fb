package decode

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// sample is the first lines of the window that are not blank.
type sample struct {
	r     *Reader
	lines []sampleLine
	// next is the index after the last line looked at.
	next int
}

type sampleLine struct {
	start, end, next int
	// afterGap means that a blank line comes just before.
	afterGap bool
}

// grow adds a line, and reports whether there was one within the limits.
func (s *sample) grow() bool {
	gap := false
	// A header and one row are always looked at, however long.
	for len(s.lines) < sampleLines && (s.next < sampleBytes || len(s.lines) < 2) {
		start := s.next
		end, next, found := s.r.peekLine(start)
		if found != whole {
			s.r.undecided = found == waiting && s.r.in.Live
			return false
		}
		s.next = next
		b := s.r.win.bytes()
		if !isBlank(b[start:end]) {
			s.lines = append(s.lines, sampleLine{start, end, next, gap})
			return true
		}
		endOfCRLF := start > 0 && b[start-1] == '\r' && b[start] == '\n'
		gap = gap || !endOfCRLF
	}
	return false
}

func (s *sample) fill() {
	for s.grow() {
	}
}

func (s *sample) text(line int) []byte {
	return s.r.win.bytes()[s.lines[line].start:s.lines[line].end]
}

// shape describes a row of the sample as one delimiter cuts it.
type shape struct {
	// first and last are indexes of the sample's lines.
	first, last int
	// cells counts all cells, filled those with text, and width those up to the last with text.
	cells, filled, width int
	// values counts the cells that look like numbers or times, years excepted.
	values, years int
	// afterGap means that an empty row comes just before.
	afterGap bool
	// remark is a comment, or a label such as "Exported:".
	remark bool
	// spaced means that a space follows each delimiter.
	spaced bool
	// phrase means that a cell has several words, and wordy that one is no likely name for a column.
	phrase, wordy bool
}

// rows cuts the sample. It leaves out rows that are malformed or empty, and flags the lines of the latter.
func (s *sample) rows(delimiter byte, empty []bool) []shape {
	cutter := splitter{delimiter: delimiter, quote: s.r.opts.quoteMark()}
	var rows []shape
	gap := false
	for first := 0; first < len(s.lines); first++ {
		row, last := s.cut(&cutter, first)
		if row == nil {
			continue
		}
		found := describe(row, &cutter)
		found.first = first
		found.last = last
		found.afterGap = gap || s.lines[first].afterGap
		gap = found.filled == 0 && !cutter.insistsOnEmpty()
		if found.filled == 0 {
			empty[first] = true
		} else {
			rows = append(rows, found)
		}
		first = last
	}
	return rows
}

// cut splits the row that starts at a line. It returns the row, or nil if that
// is malformed, and its last line.
func (s *sample) cut(cutter *splitter, first int) (row []byte, last int) {
	row = s.text(first)
	v := cutter.split(row)
	for last = first; v == unclosed && last+1 < len(s.lines); last++ {
		seen := len(row)
		row = s.r.win.bytes()[s.lines[first].start:s.lines[last+1].end]
		v = cutter.resume(row, seen)
	}
	if v != complete {
		return nil, first
	}
	return row, last
}

// cells returns the texts of the nth row below a header.
func (s *sample) cells(header *candidate, n int) []string {
	cutter := splitter{delimiter: header.delimiter, quote: s.r.opts.quoteMark()}
	row, _ := s.cut(&cutter, header.below[n].first)
	return cutter.names(row)
}

func describe(row []byte, cutter *splitter) shape {
	found := shape{cells: len(cutter.cells), spaced: len(cutter.cells) > 1}
	for i, c := range cutter.cells {
		text := bytes.TrimSpace(row[c.start:c.end])
		found.spaced = found.spaced && (i == 0 || is(row, int(c.start), ' '))
		if isBlank(text) {
			continue
		}
		if found.filled == 0 {
			found.remark = len(text) > 1 && (text[0] == '#' || text[len(text)-1] == ':')
		}
		found.filled++
		found.width = i + 1
		found.phrase = found.phrase || bytes.IndexByte(text, ' ') >= 0
		found.wordy = found.wordy || isWordy(text)
		switch {
		case isYear(text):
			found.years++
		case isValue(text):
			found.values++
		case cutter.delimiter == never && !c.quoted && bytes.ContainsAny(text, delimiters):
			// no row of a table with one column
			found.cells = 2
			found.width = 2
		}
	}
	return found
}

func isYear(text []byte) bool {
	if len(text) != 4 {
		return false
	}
	year, err := strconv.Atoi(string(text))
	return err == nil && year >= 1900 && year <= 2100
}

func isValue(text []byte) bool {
	text = bytes.TrimLeft(text, "+-.")
	return len(text) > 0 && isDigit(text[0]) && len(bytes.TrimLeft(text, "0123456789+-.,:/ TZeE")) == 0
}

// isNoValue reports whether a cell is one of the usual ways to leave out a number.
func isNoValue(cell string) bool {
	return slices.Contains([]string{"", "-", "na", "n/a", "nan", "null", "none"}, strings.ToLower(cell))
}

func isWordy(text []byte) bool {
	const longestName, mostWords = 64, 5
	return len(text) > longestName || bytes.Count(text, []byte(" ")) >= mostWords ||
		bytes.ContainsAny(text, "={}!") || text[0] == '[' || text[0] == '<' ||
		len(text) > 4 && skipDigits(text, 0) >= 2 && bytes.ContainsAny(text, ":")
}
