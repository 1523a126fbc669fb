package aggregate

import (
	"errors"
	"slices"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/operators/internal/exact"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
)

var errNotChunk = errors.New("the record did not come from this version of aggregate.partial")

type merge struct {
	*query
	groups  groups
	open    openWindows
	printer printer
	closer
	judge  judge
	sample *sample // nil until the first sampled batch

	inbox []int64 // the chunks of the batch in hand
	pane  pane    // of the last cell
	key   []byte
	// warmth keeps the loads of warm from being optimised away.
	warmth          int64
	warnedOfMerging bool
}

// Merge is the setup of the second stage.
func Merge(text []byte) (sdk.Operator, error) {
	c := parseConfig(text)
	m := newMerge(parseQuery(c))
	return m.operator(), c.Err()
}

func newMerge(q *query) *merge {
	return &merge{
		query: q, groups: groups{width: q.rowWidth}, open: openWindows{byNumber: map[int64]*window{}},
		printer: newPrinter(q), closer: newCloser(), judge: newJudge(q), key: make([]byte, 0, 64),
	}
}

func (m *merge) operator() sdk.Operator {
	return sdk.Operator{Record: m.receive, EndBatch: m.endBatch, EndInput: m.endInput}
}

// receive leaves the adding to endBatch. Running out of memory there fails the
// application, whereas here it would set a chunk aside and leave wrong rows.
func (m *merge) receive(record []byte, out *sdk.Output) error {
	if len(record) < 8*headWords || int64(wire.Word(record)) != magicWord {
		return m.judge.record(m.inbox, out)
	}
	start, size := len(m.inbox), (len(record)+7)/8
	m.inbox = slices.Grow(m.inbox, size)[:start+size]
	copy(wire.Memory(m.inbox[start:]), record)
	if m.mayBeLate(out) {
		m.judge.expect(start+headWords, int(m.inbox[start+headCells]), m.cellWidth(out))
	}
	return nil
}

func (m *merge) cellWidth(out *sdk.Output) int { return cellSlots + m.slots*slotWidth(out.Sampled()) }

func (m *merge) endBatch(out *sdk.Output) error {
	if err := m.checkInput(out); err != nil {
		return err
	}
	if out.Sampled() && m.sample == nil {
		m.sample = new(sample)
	}
	if m.time == "" && m.windows.size > 0 {
		m.latest = max(m.latest, out.Clock()) // arrival time never runs backwards, even if the clock does
		m.pane = m.windows.paneOf(m.latest)
	}
	for rest := m.inbox; len(rest) > 0; {
		cells, textSize := rest[headWords:headWords+rest[headCells]], rest[headText]
		rest = rest[headWords+len(cells):]
		if err := m.addCells(cells, wire.Memory(rest)[:textSize], out); err != nil {
			return err
		}
		rest = rest[(textSize+7)/8:]
	}
	m.inbox = m.inbox[:0]
	if m.sample != nil {
		m.endSample(out)
	}
	if m.windows.size > 0 {
		m.closeDue(out)
		out.MarkWholeWindows()
	}
	out.MarkEstimated()
	return nil
}

// warmCells is how many cells have their memory fetched together.
const warmCells = 32

func (m *merge) addCells(cells []int64, text []byte, out *sdk.Output) error {
	width, byEvent, mayBeLate := m.cellWidth(out), m.time != "", m.mayBeLate(out)
	in := given{slotSize: slotWidth(out.Sampled()), text: text, weight: out.Weight()}
	for n := 0; len(cells) >= width; n++ {
		head := (*cellHead)(cells)
		if byEvent && !m.pane.holds(head[cellTime]) {
			m.pane = m.windows.paneOf(head[cellTime])
			m.latest = max(m.latest, m.pane.from)
		}
		first := m.pane.first + head[cellTally]>>tallyMissedShift
		if first < m.firstOpen && byEvent && !mayBeLate {
			return m.errOverBudget(first)
		}
		for number := max(first, m.firstOpen); number <= m.pane.last; number++ {
			w := m.open.get(number)
			if n%warmCells == 0 && len(w.index) > manyGroups {
				m.warm(w, cells[:min(len(cells), warmCells*width)], width)
			}
			m.addCell(w, cells[:width], &in, out)
		}
		cells = cells[width:]
	}
	return nil
}

// manyGroups is about where a window outgrows the processor's cache.
const manyGroups = 1 << 14

// warm touches what some cells will need of a window. The processor then waits
// for all of that memory at once, and not for each part in turn.
func (m *merge) warm(w *window, cells []int64, width int) {
	var entries [warmCells]entry
	mask := uint64(len(w.index) - 1)
	for i := 0; len(cells) >= width; i++ {
		entries[i%warmCells] = w.index[keys.Hash(cells[cellKeyA], cells[cellKeyB])&mask]
		cells = cells[width:]
	}
	var warmth int64
	for _, e := range entries {
		row := m.groups.row(max(group(e), 1) - 1)
		warmth += row[0] + row[len(row)-1]
	}
	m.warmth = warmth
}

func (m *merge) addCell(w *window, cell []int64, in *given, out *sdk.Output) {
	head := (*cellHead)(cell)
	var id group
	if head[cellKeyA] != longKey && head[cellTally]&tallyOdd == 0 {
		id = m.groups.findShort(w, head[cellKeyA], head[cellKeyB])
	} else {
		id = m.findAny(w, head, in.text, out)
	}
	row := m.groups.row(id)
	if row[rowTally]&^head[cellTally]&tallyOdd != 0 {
		m.noteMerging(w.more.spellings[id], spelt{key: string(m.keyOf(w, row))}, out)
	}
	if m.sample != nil {
		m.addSample(w, id, cell, in)
	}
	row[rowTally] += recordsOf(head[cellTally]) * tallyRecord
	for i := range m.measures {
		measure := &m.measures[i]
		slots := cell[cellSlots+measure.slot*in.slotSize:]
		if measure.function <= sumOf {
			slot, sum := (*[slotWords]int64)(slots), (*[slotWords]int64)(row[measure.state:])
			shape, total := slot[slotShape], sum[slotDigits]+slot[slotDigits]
			sameScale := (shape^sum[slotShape])&formMask == 0 || sum[slotShape] == 0 && shape&formMask < int64(rank.Bool)
			if sameScale && exact.Fits(total) {
				sum[slotDigits] = total
				sum[slotShape] = sum[slotShape]&^formMask + shape
				continue
			}
		}
		in.slots = slots
		m.add(&state{measure, w, id, row[measure.state:]}, in)
	}
}

// findAny returns the group of a key that is long, or may be oddly spelt.
func (m *merge) findAny(w *window, head *cellHead, text []byte, out *sdk.Output) group {
	var room [2 * keys.ShortSize]byte
	var key []byte
	if head[cellKeyA] == longKey {
		key = textAt(text, head[cellKeyB])
	} else {
		key = keys.AppendShort(room[:0], head[cellKeyA], head[cellKeyB])
	}
	if head[cellTally]&tallyOdd == 0 {
		return m.groups.find(w, key)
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
		if w.details().spellings == nil {
			w.more.spellings = map[group]spelt{}
		}
		w.more.spellings[id] = spelt{string(key), csv}
		row[rowTally] |= tallyOdd
	case csv && !m.warnedOfMerging:
		m.noteMerging(spelt{key: string(m.key)}, spelt{string(key), csv}, out)
	}
	return id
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
