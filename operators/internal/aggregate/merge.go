package aggregate

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weir/weir/operators/internal/estimate"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
)

// maxSpare is how many closed windows are kept for their memory.
const maxSpare = 16

var errNotChunk = errors.New("the record did not come from this version of aggregate.partial")

type merge struct {
	*query
	printer printer
	open    []*window // in order
	spare   []*window
	recent  *window // the open window last used

	// latest is the latest event time, or clock, so far.
	latest int64
	// firstOpen is the earliest window that earlier batches left open.
	firstOpen int64
	// sampled is set for good by the first sampled batch.
	sampled bool
	touched []*window // by the batch in hand, under shedding

	cell    cell
	sortKey []byte
}

type cell struct {
	count int64
	key   []byte
	stats []stats
}

// Merge is the setup of the second stage.
func Merge(text []byte) (sdk.Operator, error) {
	c := parseConfig(text)
	q := parseQuery(c)
	m := &merge{query: q, printer: newPrinter(q), latest: never, firstOpen: never}
	m.cell.stats = make([]stats, len(q.measures))
	return sdk.Operator{Record: m.chunk, EndBatch: m.endBatch, EndInput: m.endInput}, c.Err()
}

func (m *merge) chunk(chunk []byte, out *sdk.Output) error {
	if len(chunk) < len(chunkMagic) || string(chunk[:len(chunkMagic)]) != chunkMagic {
		return errNotChunk
	}
	m.observe(out)
	r := wire.Reader{Data: chunk, At: len(chunkMagic)}
	m.latest = max(m.latest, r.Int())
	late, current := r.Int(), m.current()
	for r.More() {
		s := unpack(r.Int())
		m.cell.count, m.cell.key = r.Int(), r.Bytes()
		for i := range m.measures {
			m.cell.stats[i].decode(&r, &m.measures[i])
		}
		if m.time == nil {
			s = current
		} else if s.first < m.firstOpen && !s.late {
			late += m.cell.count
		}
		for number := max(s.first, m.firstOpen); number <= s.last; number++ {
			if m.recent == nil || m.recent.number != number {
				m.recent = m.window(number)
			}
			m.add(m.recent)
		}
	}
	out.AddLate(int(late))
	return nil
}

// observe takes in the batch's header. Arrival time never runs backwards, even if the clock does.
func (m *merge) observe(out *sdk.Output) {
	if m.time == nil {
		m.latest = max(m.latest, out.Clock())
	}
	if out.Sampled() && !m.sampled {
		m.sampled = true
		m.startTotals()
	}
}

// current is the windows that hold the latest time.
func (m *merge) current() span {
	switch {
	case m.windows.size == 0:
		return span{}
	case m.latest == never:
		return span{first: 1}
	default:
		return m.windows.paneOf(m.latest).span
	}
}

// window returns an open window, opening it if need be.
func (m *merge) window(number int64) *window {
	i, found := slices.BinarySearchFunc(m.open, number, func(w *window, n int64) int { return cmp.Compare(w.number, n) })
	if found {
		return m.open[i]
	}
	if len(m.spare) == 0 {
		m.spare = append(m.spare, new(window))
	}
	w := m.spare[len(m.spare)-1]
	w.reset(number)
	m.spare, m.open = m.spare[:len(m.spare)-1], slices.Insert(m.open, i, w)
	return w
}

// add adds the cell in hand to w.
func (m *merge) add(w *window) {
	var g int
	if index, added := w.keys.Find(m.cell.key, spellingTag); added {
		m.sortKey = appendSortKey(m.sortKey[:0], m.cell.key, len(m.by))
		g = w.addSpelling(m.sortKey, len(m.measures))
	} else {
		g = int(w.groupOf[index])
	}
	w.groups[g].count += m.cell.count
	for i := range m.cell.stats {
		w.stats[g*len(m.cell.stats)+i].merge(&m.cell.stats[i])
	}
	if m.sampled {
		m.addSample(w, g, m.cell.count, m.cell.stats)
	}
}

func (m *merge) endBatch(out *sdk.Output) error {
	m.observe(out)
	if m.sampled {
		m.endSample(estimate.Design{Weight: out.Weight(), Size: out.Sample()})
	}
	if m.windows.size > 0 {
		m.firstOpen = m.windows.firstOpen(m.latest)
		m.closeBefore(m.firstOpen, out)
	}
	out.MarkEstimated()
	out.MarkWholeWindows()
	return nil
}

func (m *merge) endInput(out *sdk.Output) error {
	if m.windows.size == 0 && len(m.by) == 0 { // one row, even of nothing
		m.cell = cell{stats: make([]stats, len(m.measures))}
		m.add(m.window(0))
	}
	if len(m.open) > 0 {
		m.closeBefore(m.open[len(m.open)-1].number+1, out)
	}
	return nil
}

func (m *merge) closeBefore(number int64, out *sdk.Output) {
	closed := 0
	for ; closed < len(m.open) && m.open[closed].number < number; closed++ {
		w := m.open[closed]
		m.printer.emit(w, m.sampled, out)
		if m.recent = nil; len(m.spare) < maxSpare {
			m.spare = append(m.spare, w)
		}
	}
	m.open = slices.Delete(m.open, 0, closed)
}
