package aggregate

import (
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/sdk"
)

// This file is how the merge finds the group of a key however it is spelt.

// groupOf returns a cell's group, making it if need be.
func (m *merge) groupOf(w *window, head *cellHead, text []byte, out *sdk.Output) group {
	if head[cellTally]&tallyOdd != 0 {
		return m.findOdd(w, head, text, out)
	}
	var id group
	if head[cellKeyA] == longKey {
		id = m.groups.find(w, textAt(text, head[cellKeyB]))
	} else {
		id = m.groups.findShort(w, head[cellKeyA], head[cellKeyB])
	}
	if row := m.groups.row(id); row[rowTally]&tallyOdd != 0 {
		m.noteMerging(w.more.spellings[id], spelt{key: string(m.keyOf(w, row))}, out)
	}
	return id
}

// findOdd is groupOf for a key that may have a plainer spelling.
func (m *merge) findOdd(w *window, head *cellHead, text []byte, out *sdk.Output) group {
	var room [2 * keys.ShortSize]byte
	var key []byte
	if head[cellKeyA] == longKey {
		key = textAt(text, head[cellKeyB])
	} else {
		key = keys.AppendShort(room[:0], head[cellKeyA], head[cellKeyB])
	}
	m.key = appendPlainKey(m.key[:0], key, len(m.by))
	before := w.groups
	id := m.groups.find(w, m.key)
	row, csv := m.groups.row(id), head[cellTally]&tallyCSV != 0
	switch {
	case row[rowTally]&tallyOdd != 0:
		if first := w.more.spellings[id]; first.key != string(key) {
			m.noteMerging(first, spelt{string(key), csv}, out)
		}
	case string(key) == string(m.key):
	case w.groups > before:
		m.noteSpelling(w, id, spelt{string(key), csv})
	case csv && !m.warnedOfMerging:
		m.noteMerging(spelt{key: string(m.key)}, spelt{string(key), csv}, out)
	}
	return id
}

// noteSpelling keeps how a new group's key was written.
func (m *merge) noteSpelling(w *window, id group, first spelt) {
	if w.details().spellings == nil {
		w.more.spellings = map[group]spelt{}
	}
	w.more.spellings[id] = first
	m.groups.row(id)[rowTally] |= tallyOdd
}

// noteMerging warns, once, of two spellings of a key from CSV, where nothing says whether they are numbers.
func (m *merge) noteMerging(a, b spelt, out *sdk.Output) {
	if !a.csv && !b.csv || m.warnedOfMerging {
		return
	}
	restA, restB := []byte(a.key), []byte(b.key)
	for _, name := range m.by {
		var x, y []byte
		x, restA = keyPart(restA)
		y, restB = keyPart(restB)
		if string(x) != string(y) && x[0] != '"' {
			m.warnedOfMerging = true
			out.Log(sdk.Warn, "the keys "+spelling.Excerpt(x)+" and "+spelling.Excerpt(y)+" of "+name+
				" are one number, and so one group; if they are labels, list the column under the source's `text`")
			return
		}
	}
}

// keyOf returns a group's plain key, which is valid until the next.
func (m *merge) keyOf(w *window, row []int64) []byte {
	if row[rowKeyA] == longKey {
		return w.longKeys.at(row[rowKeyB])
	}
	return keys.AppendShort(m.key[:0], row[rowKeyA], row[rowKeyB])
}
