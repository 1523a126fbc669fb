package decode

import (
	"bytes"
	"log/slog"
	"math"
	"slices"
)

// This file deals with a spreadsheet's row of sums, which would count everything twice.

var totalWords = []string{"total", "totals", "total:", "grand total"}

// stepTotal reads a row of one line that is headed like a total.
func (t *table) stepTotal(end, next int) bool {
	last := t.endsTable(next)
	if t.win.paused() {
		return false
	}
	row := t.win.bytes()[:end]
	v := t.split(row)
	switch {
	case !last:
		t.tell(slog.LevelWarn, "this row is headed like a total, but more rows follow, so it is read as a record; a filter stage can leave it out")
		t.takeOrReject(row, v)
	case t.holdsSums(row):
		t.tell(slog.LevelInfo, "skipped the last row, which holds the columns' sums")
	default:
		t.reject(row, "the last row is headed like a total, but its numbers are not the columns' sums; "+
			"if it is a record, list its first column in text")
	}
	t.dropLine(next)
	return true
}

// isTotal reports whether the row that was split is headed like a total.
func (t *table) isTotal(row []byte) bool {
	if !HeadsTotal(t.firstText(row)) || t.insistent(row) || t.asHeader(row) != nil {
		return false
	}
	first := t.firstFilled(row)
	return first < len(t.columns) && !slices.Contains(t.opts.Text, t.columns[first].name)
}

// endsTable reports whether only empty rows and notes stand between an index of the window and the end or the next header.
func (t *table) endsTable(from int) bool {
	for {
		end, next, found := t.peekLine(from)
		if found != whole {
			return found != overlong
		}
		row := t.win.bytes()[from:end]
		row = row[paddingOf(row):]
		if t.split(row) != complete {
			return false
		}
		if t.asHeader(row) != nil {
			return true
		}
		filled := describe(row, &t.splitter)
		isNote := filled.filled == 1 && filled.values+filled.years == 0 && (t.named > 2 || filled.cells < t.named)
		if filled.filled > 0 && !isNote {
			return false
		}
		from = next
	}
}

// holdsSums reports whether a row has numbers, and each is the sum of those above it.
func (t *table) holdsSums(row []byte) bool {
	if t.misfit(row) != "" {
		return false
	}
	if _, reason := t.appendObject(nil, row); reason != "" {
		return false
	}
	found := false
	for i, value := range t.values {
		if math.IsNaN(value) {
			continue
		}
		if math.Abs(value-t.state.Sums[i]) > 1e-6+1e-12*math.Abs(value) { // what adding floats may be off by
			return false
		}
		found = true
	}
	return found
}

// addValues adds the numbers of a record to the sums.
func (t *table) addValues() {
	sums := t.state.Sums[:len(t.values)]
	for i, value := range t.values {
		if math.Abs(value) < maxSummed {
			sums[i] += value
		}
	}
}

// firstFilled returns the index of the first cell that holds anything, or -1.
func (s *splitter) firstFilled(row []byte) int {
	for i, c := range s.cells {
		if !isBlank(row[c.start:c.end]) {
			return i
		}
	}
	return -1
}

// firstText returns that cell's text.
func (s *splitter) firstText(row []byte) []byte {
	c := s.cells[max(s.firstFilled(row), 0)]
	return bytes.Trim(row[c.start:c.end], " \t")
}
