package decode

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"
)

// This file is what a writer of CSV must know for a Reader to give back what it wrote.

// formulaSigns start a formula in a spreadsheet. The wide ones count in East Asian editions.
const formulaSigns = "=+-@＝＋－＠"

// inert matches what starts with such a sign and cannot be run: signs alone, an amount, a telephone number.
var inert = regexp.MustCompile(`^(?:[=@]|[-+]+|[-+][\d .,]+(?:[eE][-+]?\d+|%)?|\+\d[\d ().-]{6,})$`)

// NeedsGuard reports whether a cell must be written in quotes after an apostrophe, which a Reader
// takes off again: a spreadsheet could run it, or it would lose an apostrophe of its own.
func NeedsGuard(cell []byte) bool {
	if len(cell) == 0 || cell[0] >= 'A' && cell[0] <= 'z' || isDigit(cell[0]) {
		return false
	}
	return isGuarded(cell) || startsFormula(cell) && !ValidJSON(cell) && !inert.Match(bytes.TrimSpace(cell))
}

func startsFormula(cell []byte) bool {
	first, _ := utf8.DecodeRune(bytes.TrimSpace(cell))
	return strings.ContainsRune(formulaSigns, first)
}

func isGuarded(cell []byte) bool {
	if !is(cell, 0, '\'') {
		return false
	}
	rest := bytes.TrimLeft(cell, "'")
	return startsFormula(rest) || is(rest, 0, '\t') || is(rest, 0, '\r')
}

// HeadsTotal reports whether a row whose first text is this cell may be a spreadsheet's row of sums.
func HeadsTotal(cell []byte) bool { return hasFolded(totalWords, cell) }

// insistent reports whether a row's first text is in quotes although the header's is not.
// That is how a writer says that a row which looks empty, or like a header or a total, is a record.
func (t *table) insistent(row []byte) bool {
	first, last := t.firstFilled(row), len(t.cells)-1
	if first < 0 {
		return len(t.cells) == len(t.columns) && t.insistsOnEmpty()
	}
	return t.cells[first].quoted && t.state.BareHeader && (HeadsTotal(t.firstText(row)) || !t.cells[last].quoted)
}

// insistsOnEmpty reports whether the first cell of an empty row is in quotes, and not because all are.
func (s *splitter) insistsOnEmpty() bool {
	return s.cells[0].quoted && (len(s.cells) == 1 || !s.cells[len(s.cells)-1].quoted)
}

// startsBare reports whether a row's first cell is in quotes only if it needs them.
func (s *splitter) startsBare(row []byte) bool {
	first := row[s.cells[0].start:s.cells[0].end]
	return !s.cells[0].quoted || bytes.ContainsAny(first, delimiters+"\"\r\n") || isGuarded(first)
}
