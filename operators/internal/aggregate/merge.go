package aggregate

import (
	"slices"

	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/keyed"
)

type merge struct {
	*query
	groups  groups
	open    openWindows
	printer printer
	closer
	tracker
	late   envelope.Latecomers
	sample *sample // nil until the first sampled batch

	// The cells of the batch in hand, and their text.
	cells []int64
	text  []byte
	// pane is that of the last cell that was added, and judged of the last that may have been late.
	pane, judged pane
	hostKey      []byte
	// ids has the group of each cell of a run, and left lists some of those cells.
	ids             []group
	left            []uint8
	warnedOfMerging bool
	lookalikes      lookalikes
}

// Merge is the setup of the second stage.
func Merge(text []byte) (sdk.Operator, error) {
	c := parseConfig(text)
	q := parseQuery(c)
	if q.gap > 0 {
		return newSessions(q).Operator(), c.Err()
	}
	return newMerge(q).operator(), c.Err()
}

func newMerge(q *query) *merge {
	m := &merge{
		query: q, groups: groups{paged: paged{width: q.rowWidth}}, open: openWindows{byNumber: map[int64]*window{}},
		printer: newPrinter(q), closer: newCloser(), ids: make([]group, runCells), left: make([]uint8, runCells),
	}
	m.ledger = kept.NewLedger(m, q.settings...)
	m.progress = progress{kept.Note{Slot: keyed.Slot(nullKey)}, m}
	q.timing.Declare()
	return m
}

func (m *merge) operator() sdk.Operator {
	return sdk.Operator{Run: m.receive, EndBatch: m.endBatch, EndInput: m.endInput, Keys: m.ledger.Store()}
}

// receive leaves the adding to endBatch. Running out of memory there fails the
// application, whereas here it would set a chunk aside and leave wrong rows.
func (m *merge) receive(run []byte, out *sdk.Output) {
	width, singly := m.cellWidth(out), m.singly(out)
	for index := 0; len(run) > 0; index++ {
		end := expr.HeadSize + int(uint32(wire.Word(run)))
		r := keyed.Record(run[expr.HeadSize:end])
		run = run[end:]
		if !singly {
			m.pass(r.Now())
			m.takeChunk(r, width, out.Keyed())
			continue
		}
		at, extra := envelope.Open(r)
		cell := m.take(extra[:8*width], extra[8*width:], width)
		if now := r.Now(); at < now {
			m.judge(cell, now, index, out)
		}
	}
}

// take adds some cells to those of the batch, and returns them.
func (m *merge) take(words, text []byte, width int) []int64 {
	start, shift := len(m.cells), textRef(len(m.text), 0)
	m.cells = appendCells(m.cells, words)
	if len(text) == 0 {
		return m.cells[start:]
	}
	m.text = append(m.text, text...)
	if shift != 0 {
		m.shift(m.cells[start:], width, shift)
	}
	return m.cells[start:]
}

// takeChunk takes those of a chunk's cells that are this instance's.
func (m *merge) takeChunk(r keyed.Record, width int, h *keyed.Header) {
	end := len(m.cells)
	cells := m.take(r.Extra(), r.Data(), width)
	if !h.Split {
		return
	}
	for cell := range slices.Chunk(cells, width) {
		m.hostKey = m.appendCellKey(m.hostKey[:0], cell, m.text)
		if h.Slots.Has(keyed.Slot(m.hostKey)) {
			end += copy(m.cells[end:], cell)
		}
	}
	m.cells = m.cells[:end]
}

// judge notes in a cell how many windows its record has missed, and sets the record aside if there are any.
func (m *merge) judge(cell []int64, now int64, index int, out *sdk.Output) {
	if !m.judged.holds(cell[cellTime]) {
		m.judged = m.windows.paneOf(cell[cellTime])
	}
	p := &m.judged
	if now < p.firstEnd {
		return
	}
	firstOpen := min(m.windows.first(now), p.last+1)
	cell[cellTally] |= (firstOpen - p.first) << tallyMissedShift
	why := "its window ended at " + envelope.FormatTime(p.firstEnd) + " and has closed"
	if firstOpen <= p.last {
		why += ", though it counts in later ones"
	}
	out.Reject(index, m.late.Add(&m.timing, why, p.firstEnd, now, out))
}

func (m *merge) endBatch(out *sdk.Output) error {
	if err := m.checkInput(out); err != nil {
		return err
	}
	m.ledger.Begin(out)
	if out.Sampled() && m.sample == nil {
		m.sample = m.newSample()
	}
	if m.sample != nil {
		m.sample.beginBatch(out)
	}
	if m.timing.Time == "" && m.windows.size > 0 {
		m.latest = out.Keyed().Now // it never runs backwards, even if the clock does
		m.pane = m.windows.paneOf(m.latest)
	}
	m.text = slices.Grow(m.text, keys.ShortSize)
	if err := m.addCells(m.cells, m.text, out); err != nil {
		return err
	}
	m.cells = m.cells[:0]
	m.text = m.text[:0]
	if m.sample != nil {
		m.endSample(out)
	}
	if m.windows.size > 0 {
		m.closeDue(out)
		out.MarkWholeWindows()
	}
	if m.emitsEarly(out) {
		m.emitEarly(out)
	}
	m.late.Tell(false, out)
	out.MarkEstimated()
	return nil
}
