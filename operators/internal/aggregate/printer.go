package aggregate

import (
	"slices"
	"strconv"

	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/estimate"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

// estimateDigits are what an estimate is rounded to, so that 3 records of weight 100/3 count as 100.
const estimateDigits = 12

// printer is what the merge needs to write the rows of closed windows.
type printer struct {
	// The labels of "kept", "partial" and each value's margin; 0 for one that has
	// none, or whose name the config uses for something else.
	keptLabel, partialLabel int
	marginLabels            []int

	sorter      keys.Sorter
	margins     []float64
	bounds, row []byte
	begun       bool
	// turn is 1 for the rows that the end of the input gives, and otherwise 0.
	turn int64
}

func newPrinter(q *query) printer {
	p := printer{marginLabels: make([]int, len(q.values)), margins: make([]float64, len(q.values))}
	add := func(name string) int {
		if q.labels.Add(name) != nil {
			return 0
		}
		return q.labels.Len() - 1
	}
	p.keptLabel = add("kept")
	p.partialLabel = add("partial")
	for i, v := range q.values {
		if v.function <= avgOf {
			p.marginLabels[i] = add(v.name + "_margin")
		}
	}
	return p
}

// emit writes a window's rows, in the order of their keys.
func (m *merge) emit(w *window, partial bool, out *sdk.Output) {
	p := &m.printer
	p.bounds = p.bounds[:0]
	if m.windows.size > 0 {
		p.bounds = m.appendBounds(p.bounds, m.windows.start(w.number), m.windows.end(w.number))
		if !p.begun && m.windows.surprise(w.number) != "" {
			out.Log(sdk.Warn, m.windows.surprise(w.number))
		}
	}
	p.begun = true
	if len(m.by) == 0 && (m.empty || m.windows.size == 0) {
		m.groups.findShort(w, 0, 0) // one row, even of nothing
	}
	m.sort(w)
	m.noteLookalikes(w, out)
	for from := 0; from < w.groups; from += runCells {
		ids := m.ids[:min(runCells, w.groups-from)]
		for i := range ids {
			ids[i] = group(p.sorter.Item(from + i))
		}
		m.groups.warm(w, ids)
		for _, id := range ids {
			m.emitRow(w, id, partial, out)
		}
	}
}

func (m *merge) emitRow(w *window, id group, partial bool, out *sdk.Output) {
	p := &m.printer
	if out.Keyed().Split {
		p.row = appendSortKey(p.row[:0], m.keyOf(w, m.groups.row(id)), len(m.by))
		out.Mark(p.turn, uint64(w.number)+1<<63, p.row)
	}
	b := m.appendValues(m.appendKeys(p.row[:0], w, id), w, id)
	b = append(b, p.bounds...)
	if m.sample != nil {
		b = m.appendMargins(b, m.totalsOf(w, id)[0].Kept(m.lossOf(w, id)))
	}
	if partial && p.partialLabel != 0 {
		b = append(m.labels.Append(b, p.partialLabel), "true"...)
	}
	b = append(b, '}')
	out.Emit(b)
	p.row = b
}

func (m *merge) sort(w *window) {
	sorter := &m.printer.sorter
	sorter.Reset(w.groups)
	for entries := range slices.Chunk(w.index, runCells) {
		ids := m.ids[:0]
		for _, e := range entries {
			if e != 0 {
				ids = append(ids, e.group())
			}
		}
		m.groups.warm(w, ids)
		for _, id := range ids {
			words := m.groups.row(id)
			if a, b := words[rowKeyA], words[rowKeyB]; len(m.by) == 1 && isPlainText(a, b) {
				sorter.Add(uint32(id), order.TextKey(keys.AppendShort(sorter.Text, a, b), len(sorter.Text)))
			} else {
				sorter.Add(uint32(id), appendSortKey(sorter.Text, m.keyOf(w, words), len(m.by)))
			}
		}
	}
	sorter.Sort()
}

func (q *query) appendBounds(dst []byte, start, end int64) []byte {
	label := len(q.by) + len(q.values)
	dst = envelope.AppendTime(q.labels.Append(dst, label), start)
	return envelope.AppendTime(q.labels.Append(dst, label+1), end)
}

func (m *merge) appendKeys(dst []byte, w *window, id group) []byte {
	words := m.groups.row(id)
	if a, b := words[rowKeyA], words[rowKeyB]; len(m.by) == 1 && byte(a) == '"' && words[rowTally]&tallyOdd == 0 {
		return keys.AppendShort(m.labels.Append(dst, 0), a, b)
	}
	return m.appendKeyFields(dst, m.writtenKey(w, id))
}

// writtenKey returns a group's key as it first came, which is valid until the next.
func (m *merge) writtenKey(w *window, id group) []byte {
	words := m.groups.row(id)
	if words[rowTally]&tallyOdd != 0 {
		return []byte(w.more.spellings[id].key)
	}
	return m.keyOf(w, words)
}

// appendValues also sets the margins.
func (m *merge) appendValues(dst []byte, w *window, id group) []byte {
	words := m.groups.row(id)
	for i := range m.values {
		v := &m.values[i]
		dst = m.labels.Append(dst, len(m.by)+i)
		if m.sample != nil && v.function <= avgOf {
			total := &m.totalsOf(w, id)[v.measure+1]
			var estimated float64
			estimated, m.printer.margins[i] = estimateOf(v.function, total, m.lossOf(w, id), &m.sample.pools[v.measure+1])
			if total.Scaled() {
				dst = field.AppendFloat(dst, rounded(estimated, estimateDigits))
				continue
			}
		}
		if v.measure == ofRecords {
			dst = expr.AppendDecimal(dst, int64(uint64(words[rowTally])/tallyRecord), 0)
		} else {
			measure := &m.measures[v.measure]
			dst = (&state{measure, &w.boxes, id, words[measure.state:]}).appendValue(dst, v)
		}
	}
	return dst
}

func estimateOf(f function, t *estimate.Total, loss estimate.Loss, pool *estimate.Pool) (value, margin float64) {
	switch f {
	case sumOf:
		return t.Sum(loss, pool)
	case avgOf:
		return t.Mean(loss, pool)
	default:
		return t.Count(loss)
	}
}

func (m *merge) appendMargins(dst []byte, kept float64) []byte {
	p := &m.printer
	if p.keptLabel != 0 {
		dst = field.AppendFloat(m.labels.Append(dst, p.keptLabel), rounded(kept, estimateDigits))
	}
	for i, label := range p.marginLabels {
		if label != 0 {
			dst = field.AppendFloat(m.labels.Append(dst, label), rounded(p.margins[i], estimateDigits))
		}
	}
	return dst
}

func rounded(f float64, digits int) float64 {
	var room [32]byte
	f, _ = strconv.ParseFloat(string(strconv.AppendFloat(room[:0], f, 'e', digits-1, 64)), 64)
	return f
}
