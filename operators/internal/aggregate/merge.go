package aggregate

import (
	"errors"
	"slices"

	"github.com/weir/weir/operators/internal/expr"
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
	// ids has the group of each cell of a run, and left lists some of those cells.
	ids             []group
	left            []uint8
	warnedOfMerging bool
	lookalikes      lookalikes
}

// Merge is the setup of the second stage.
func Merge(text []byte) (sdk.Operator, error) {
	c := parseConfig(text)
	m := newMerge(parseQuery(c))
	return m.operator(), c.Err()
}

func newMerge(q *query) *merge {
	return &merge{
		query: q, groups: groups{paged: paged{width: q.rowWidth}}, open: openWindows{byNumber: map[int64]*window{}},
		printer: newPrinter(q), closer: newCloser(), judge: newJudge(q), key: make([]byte, 0, 64),
		ids: make([]group, runCells), left: make([]uint8, runCells),
	}
}

func (m *merge) operator() sdk.Operator {
	return sdk.Operator{Run: m.receive, EndBatch: m.endBatch, EndInput: m.endInput}
}

// receive leaves the adding to endBatch. Running out of memory there fails the
// application, whereas here it would set a chunk aside and leave wrong rows.
func (m *merge) receive(run []byte, out *sdk.Output) {
	for index := 0; len(run) > 0; index++ {
		if count, size := m.judge.passTimely(m.inbox, run, out); count > 0 {
			index += count - 1
			run = run[size:]
			continue
		}
		head := wire.Word(run)
		record := run[expr.HeadSize:][:uint32(head)]
		run = run[expr.HeadSize+len(record):]
		if len(record) >= 8*headWords && int64(wire.Word(record)) == magicWord {
			m.keep(record, out)
		} else if err := m.judge.record(m.inbox, uint32(head>>32), out); err != nil {
			out.Reject(index, err.Error())
		}
	}
}

func (m *merge) keep(chunk []byte, out *sdk.Output) {
	start, size := len(m.inbox), (len(chunk)+7)/8
	m.inbox = slices.Grow(m.inbox, size)[:start+size]
	copy(wire.Memory(m.inbox[start:]), chunk)
	if m.mayBeLate(out) {
		m.judge.expect(start+headWords, int(m.inbox[start+headCells]), m.cellWidth(out))
	}
}

func (m *merge) endBatch(out *sdk.Output) error {
	if err := m.checkInput(out); err != nil {
		return err
	}
	if out.Sampled() && m.sample == nil {
		m.sample = m.newSample()
	}
	if m.sample != nil {
		m.sample.beginBatch(out)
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
