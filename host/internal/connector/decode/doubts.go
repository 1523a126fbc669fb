package decode

import (
	"bytes"
	"log/slog"
)

// This file warns of cells that are read as written, but may not be meant so.

// noteTotal warns of a spreadsheet's row of sums, which would count everything twice.
func (t *table) noteTotal(row []byte) {
	first := row[t.cells[0].start:t.cells[0].end]
	if len(first) == 0 || first[0]|0x20 != 't' && first[0]|0x20 != 'g' {
		return
	}
	for _, word := range [...]string{"total", "totals", "total:", "grand total"} {
		if len(first) == len(word) && bytes.EqualFold(first, []byte(word)) {
			t.tell(slog.LevelWarn, "this row looks like a total, but is read as a record; a filter stage can leave it out")
		}
	}
}

// noteDisguise warns of text such as (1.50), 12% or $5, which sums pass over.
func (t *table) noteDisguise(text []byte, col *column) {
	const message = "%s in column %q is kept as text, since it is not a plain number; if that is right, list the column in text"
	first, last := text[0], text[len(text)-1]
	if first != '(' && first != '$' && first < 0x80 && last != '%' && last != '-' && last != '$' && last < 0x80 {
		return
	}
	core := bytes.Trim(text, "()%$€£¥- \u00a0")
	plain := len(core) > 0 && len(core) < len(text) && isDigit(core[0]) && len(bytes.TrimLeft(core, "0123456789.,")) == 0
	wide := bytes.HasPrefix(text, []byte("０")[:2]) && len(bytes.Trim(text, "０１２３４５６７８９．，－")) == 0
	if (plain || wide) && !t.told[message] {
		t.tell(slog.LevelWarn, message, text, col.name)
	}
}
