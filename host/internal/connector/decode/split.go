package decode

import "bytes"

// never is a delimiter or quote that matches nothing, since lines do not hold it.
const never = '\n'

// cell is a span of a row, without the quotes round it.
type cell struct {
	start, end int32
	quoted     bool
	// doubled means that it holds doubled quotes.
	doubled bool
}

// verdict is how far splitting a row got.
type verdict uint8

const (
	complete verdict = iota
	// unclosed is a row whose last cell is still in quotes.
	unclosed
	// strayQuote is a closing quote that no delimiter follows.
	strayQuote
	tooWide
)

// splitter cuts a CSV row into cells, a line at a time.
type splitter struct {
	delimiter, quote byte
	cells            []cell
}

// split starts on a row, given its first line.
func (s *splitter) split(row []byte) verdict {
	s.cells = s.cells[:0]
	return s.splitFrom(row, 0)
}

// resume goes on with an unclosed row that has grown beyond index i.
func (s *splitter) resume(row []byte, i int) verdict {
	i, v := s.closeQuote(row, i)
	if v != complete || i == len(row) {
		return v
	}
	return s.splitFrom(row, i+1)
}

func (s *splitter) splitFrom(row []byte, i int) verdict {
	delimiter, quote := s.delimiter, s.quote
	for ; len(s.cells) < maxColumns; i++ {
		start := i
		for is(row, i, ' ') {
			i++
		}
		if is(row, i, quote) {
			s.cells = append(s.cells, cell{start: int32(i + 1), quoted: true})
			var v verdict
			i, v = s.closeQuote(row, i+1)
			if v != complete {
				return v
			}
		} else {
			if delimiter == ' ' {
				start = i
			}
			for uint(i) < uint(len(row)) && row[i] != delimiter {
				i++
			}
			s.cells = append(s.cells, cell{start: int32(start), end: int32(i)})
		}
		if i == len(row) {
			return complete
		}
	}
	return tooWide
}

// closeQuote finds the end of the last cell, and returns the index of the delimiter after it.
func (s *splitter) closeQuote(row []byte, i int) (int, verdict) {
	last := &s.cells[len(s.cells)-1]
	for {
		n := bytes.IndexByte(row[i:], s.quote)
		if n < 0 {
			return len(row), unclosed
		}
		i += n + 1
		if !is(row, i, s.quote) {
			break
		}
		last.doubled = true
		i++
	}
	last.end = int32(i - 1)
	for s.delimiter != ' ' && is(row, i, ' ') {
		i++
	}
	if i < len(row) && row[i] != s.delimiter {
		return i, strayQuote
	}
	return i, complete
}

// names returns the cells as the names of columns.
func (s *splitter) names(row []byte) []string {
	names := make([]string, len(s.cells))
	for i, c := range s.cells {
		text := row[c.start:c.end]
		if c.doubled {
			text = s.undouble(nil, text)
		}
		if c.quoted && isGuarded(text) {
			text = text[1:]
		}
		names[i] = string(bytes.TrimSpace(text))
	}
	return names
}

func (s *splitter) undouble(dst, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, s.quote)
		if i < 0 {
			return append(dst, text...)
		}
		dst = append(dst, text[:i+1]...)
		text = text[i+2:]
	}
}

// width returns the number of cells up to the last that holds anything.
func (s *splitter) width(row []byte) int {
	n := len(s.cells)
	for n > 0 && isBlank(row[s.cells[n-1].start:s.cells[n-1].end]) {
		n--
	}
	return n
}
