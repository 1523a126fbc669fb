package aggregate

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weir/weir/operators/internal/estimate"
	"github.com/weir/weir/operators/internal/keys"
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

	// latest is the latest event time, or clock, so far.
	latest int64
	// firstOpen is the earliest window that earlier batches left open.
	firstOpen int64
	// sampled is set for good by the first sampled batch.
	sampled bool
	touched []*window // by the batch in hand, under shedding

	inbox   []byte  // the chunks of the batch in hand
	words   []int64 // the cells of the chunk in hand
	cell    cell
	key     []byte
	sortKey []byte
}

// cell is one of the partial's, with its part of the trailer.
type cell struct {
	count int64
	key   []byte
	stats []stats
}

// Merge is the setup of the second stage.
func Merge(text []byte) (sdk.Operator, error) {
	c := parseConfig(text)
	q := parseQuery(c)
	m := &merge{query: q, inbox: make([]byte, 0, 4*chunkSize), printer: newPrinter(q), latest: never, firstOpen: never}
	return sdk.Operator{Record: m.receive, EndBatch: m.endBatch, EndInput: m.endInput}, c.Err()
}

// receive leaves the work to endBatch. Running out of memory there fails the
// application, whereas here it would set a chunk aside and leave wrong rows.
func (m *merge) receive(chunk []byte, _ *sdk.Output) error {
	if len(chunk) < len(chunkMagic) || string(chunk[:len(chunkMagic)]) != chunkMagic {
		return errNotChunk
	}
	m.inbox = wire.AppendBytes(m.inbox, chunk[len(chunkMagic):])
	return nil
}

// addChunk returns the number of late records.
func (m *merge) addChunk(chunk []byte) int64 {
	r := wire.Reader{Data: chunk}
	m.latest = max(m.latest, r.Int())
	late, cells := r.Int(), r.Bytes()
	m.words = slices.Grow(m.words[:0], len(cells)/8)[:len(cells)/8]
	copy(wire.Memory(m.words), cells)

	width, current := cellWidth(len(m.measures)), m.current()
	for rest := m.words; len(rest) > 0; rest = rest[width:] {
		words, s := rest[:width], current
		if m.time != nil {
			if s = unpack(words[cellSpan]); s.first < m.firstOpen && !s.late {
				late += words[cellCount]
			}
		}
		plain := words[0] != longKey && words[cellExtras] == 0 && !m.sampled
		if !plain {
			m.decode(words, &r)
		}
		for number := max(s.first, m.firstOpen); number <= s.last; number++ {
			var w *window
			if len(m.open) > 0 { // open windows mostly have no gaps
				w = m.open[min(uint64(number-m.open[0].number), uint64(len(m.open)-1))]
			}
			if w == nil || w.number != number {
				w = m.window(number)
			}
			if plain {
				m.addPlain(w, words)
			} else {
				m.add(w)
			}
		}
	}
	return late
}

// decode makes words, and what the trailer has of them, the cell in hand.
func (m *merge) decode(words []int64, trailer *wire.Reader) {
	if m.cell.count = words[cellCount]; words[0] == longKey {
		m.cell.key = trailer.Bytes()
	} else {
		m.key = keys.AppendShort(m.key[:0], words[0], words[1])
		m.cell.key = m.key
	}
	m.cell.stats = extend(m.cell.stats[:0], len(m.measures))
	for i := range m.measures {
		s, sum := &m.cell.stats[i], words[cellSums+i*sumWords:]
		if words[cellExtras] != 0 {
			s.decode(trailer, &m.measures[i])
		}
		s.n += sum[sumN]
		s.sum.Add(sum[sumDigits], int(sum[sumScale]))
	}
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

// group returns the index of a key's group in w, making it if need be.
func (m *merge) group(w *window, key []byte) int {
	index, added := w.keys.Find(key, spellingTag)
	if !added {
		return int(w.groupOf[index])
	}
	m.sortKey = appendSortKey(m.sortKey[:0], key, len(m.by))
	return w.addSpelling(m.sortKey, len(m.measures))
}

// addPlain adds to w a cell that is all in its words.
func (m *merge) addPlain(w *window, words []int64) {
	start := w.short.Find(words[0], words[1], 0)
	known := &w.short.Words[start+keys.KeyWords]
	if *known == 0 {
		m.key = keys.AppendShort(m.key[:0], words[0], words[1])
		*known = int64(m.group(w, m.key) + 1)
	}
	g := int(*known - 1)
	w.groups[g].count += words[cellCount]
	for at, sum := g*len(m.measures), words[cellSums:]; len(sum) >= sumWords; at, sum = at+1, sum[sumWords:] {
		s := &w.stats[at]
		s.n += sum[sumN]
		s.sum.Add(sum[sumDigits], int(sum[sumScale]))
	}
}

// add adds the cell in hand to w.
func (m *merge) add(w *window) {
	g := m.group(w, m.cell.key)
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
	for r := (wire.Reader{Data: m.inbox}); r.More(); {
		out.AddLate(int(m.addChunk(r.Bytes())))
	}
	m.inbox = m.inbox[:0]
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
		if len(m.spare) < maxSpare {
			m.spare = append(m.spare, w)
		}
	}
	m.open = slices.Delete(m.open, 0, closed)
}
