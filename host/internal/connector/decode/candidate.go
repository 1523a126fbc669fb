package decode

import (
	"bytes"
	"slices"
	"strings"
)

// delimiters are those that are detected. Of two that fit equally, the earlier
// wins, since commas also turn up in names and numbers.
const delimiters = "\t;,|"

// candidate is a row that may be the header, with the rows below it.
type candidate struct {
	shape
	delimiter byte
	below     []shape
}

// fits reports whether a row could be data under the candidate.
func (c *candidate) fits(row shape) bool {
	if c.padded() {
		return row.cells >= c.width && row.width <= c.width
	}
	return row.cells >= c.width && row.width <= c.cells
}

// padded reports whether the row is mostly empty, as a title is in a spreadsheet.
func (c *candidate) padded() bool { return 2*c.filled <= c.cells }

// support counts the rows that fit, of those that start after a line.
func (c *candidate) support(after int) int {
	n := 0
	for _, row := range c.below {
		if row.first > after && c.fits(row) {
			n++
		}
	}
	return n
}

// namesValues reports whether the candidate is words with numbers right below it.
func (c *candidate) namesValues() bool {
	return c.values == 0 && len(c.below) > 0 && c.fits(c.below[0]) && c.below[0].values+c.below[0].years > 0
}

// displaces reports whether c is the header and the earlier candidate only a
// title. The earlier one has the benefit of the doubt: rows that do not fit a
// header are set aside for all to see, whereas a title is skipped.
func (c *candidate) displaces(earlier *candidate) bool {
	title := earlier.filled == 1 || earlier.remark || earlier.padded() && c.values == 0
	if c.values > 0 && (!title || c.values+c.years == c.filled) {
		return false
	}
	mine, theirs := c.support(c.last), earlier.support(c.last)
	switch {
	case c.filled == 1 && c.cells == 1:
		return earlier.cells == 1 && c.afterGap && c.namesValues() && !c.below[0].afterGap && !earlier.hasValuesBefore(c.first)
	case c.delimiter != earlier.delimiter && mine > 0 && mine >= theirs && earlier.support(earlier.last) == theirs:
		return true // only decimal commas make the rows seem to fit the earlier one
	case mine == theirs && c.namesValues() && !earlier.hasValuesBefore(c.first):
		return earlier.remark && !c.remark || earlier.spaced && !c.spaced && !c.below[0].spaced ||
			earlier.filled <= 2 && c.afterGap && !c.below[0].afterGap && earlier.support(earlier.last) > mine+1
	case len(c.below) == 0:
		return earlier.filled == 1 && c.filled > 1 && c.values == 0 && !earlier.hasValuesBefore(c.first) &&
			earlier.support(earlier.last) == 0 && c.cells >= earlier.cells
	case mine <= theirs:
		return false
	case title || c.afterGap && theirs == 0:
		return true
	case c.filled > earlier.filled:
		return c.namesValues() && theirs*2 < mine || earlier.support(earlier.last) == 0
	}
	return theirs == 0 && earlier.spaced && !c.spaced
}

// hasSecondRow reports whether a row of words comes between the candidate and rows that all have numbers.
func (c *candidate) hasSecondRow() bool {
	words := func(row shape) bool { return row.values+row.years == 0 }
	return len(c.below) > 2 && words(c.below[0]) && c.fits(c.below[0]) && !slices.ContainsFunc(c.below[1:], words)
}

// hasValuesBefore reports whether data with numbers comes between the candidate and a line.
func (c *candidate) hasValuesBefore(line int) bool {
	return slices.ContainsFunc(c.below, func(row shape) bool {
		return row.first < line && row.values > 0 && !row.remark && c.fits(row)
	})
}

// confirmed reports whether a live input has shown enough to take the candidate for its header.
func (c *candidate) confirmed() bool {
	fitting := 0
	for _, row := range c.below {
		if !c.fits(row) || row.remark {
			continue
		}
		fitting++
		// Words below a remark or a sentence may be the header, and words below a title a subtitle.
		doubtful := c.remark || c.spaced && !row.spaced
		sure := c.filled > 1 && (!doubtful || fitting > 1) || c.cells == 1 && !c.phrase && !c.remark
		if sure || row.values+row.years > 0 {
			return true
		}
	}
	return false
}

// findHeader returns the sample's likeliest header, or nil if it has none.
// If fixed, that is its first row. Without a delimiter, each is tried.
func (s *sample) findHeader(delimiter byte, fixed bool) *candidate {
	tried := delimiters + string(never)
	if delimiter != 0 {
		tried = string(delimiter)
	}
	byLine, empty := s.candidates(tried)
	var best *candidate
	for line, c := range byLine {
		if c == nil && best == nil && !empty[line] && bytes.ContainsAny(s.text(line), tried) {
			return nil // a broken header, rather than a title
		}
		if c != nil && !empty[line] && (best == nil || !fixed && c.first > best.last && c.displaces(best) && !s.repeats(c, best)) {
			best = c
		}
	}
	return best
}

// repeats reports whether a row is a later header of the table that an earlier one heads, with more or fewer of its names.
func (s *sample) repeats(later, earlier *candidate) bool {
	names := func(c *candidate) map[string]bool {
		cutter := splitter{delimiter: c.delimiter, quote: s.r.opts.quoteMark()}
		row, _ := s.cut(&cutter, c.first)
		set := map[string]bool{}
		for _, name := range cutter.names(row) {
			set[strings.ToLower(name)] = name != ""
		}
		return set
	}
	shared, known := 0, names(earlier)
	for name := range names(later) {
		if known[name] {
			shared++
		}
	}
	return later.delimiter == earlier.delimiter && shared >= max(2, min(later.filled, earlier.filled))
}

// candidates returns for each line the best cut of the row that starts there,
// if any, and whether it is empty. Only the last delimiter may yield one column.
func (s *sample) candidates(tried string) (byLine []*candidate, empty []bool) {
	byLine = make([]*candidate, len(s.lines))
	empty = make([]bool, len(s.lines))
	for n, delimiter := range []byte(tried) {
		last := n == len(tried)-1
		if !last && bytes.IndexByte(s.r.win.bytes()[:s.next], delimiter) < 0 || !slices.Contains(byLine, nil) && delimiter == never {
			continue
		}
		rows := s.rows(delimiter, empty)
		for i, row := range rows {
			if row.cells == 1 && !last || row.cells > 1 && delimiter == never {
				continue
			}
			c := &candidate{shape: row, delimiter: delimiter, below: rows[i+1:]}
			if rival := byLine[row.first]; rival == nil || c.cutsBetter(rival) {
				byLine[row.first] = c
			}
		}
	}
	return byLine, empty
}

// cutsBetter compares two ways to cut the same row.
func (c *candidate) cutsBetter(rival *candidate) bool {
	if c.delimiter == never {
		return false
	}
	mine, theirs := c.support(c.last), rival.support(rival.last)
	return mine > theirs || mine == 0 && theirs == 0 && c.filled > rival.filled
}

// findDelimiter returns the delimiter that cuts the most rows into so many
// columns, and whether any row fits.
func (s *sample) findDelimiter(columns int) (byte, bool) {
	if columns == 1 {
		return never, true
	}
	best, most := byte(','), 0
	for _, delimiter := range []byte(delimiters) {
		c := candidate{shape: shape{cells: columns, filled: columns, width: columns}}
		c.below = s.rows(delimiter, make([]bool, len(s.lines)))
		if n := c.support(-1); n > most {
			best = delimiter
			most = n
		}
	}
	return best, most > 0
}
