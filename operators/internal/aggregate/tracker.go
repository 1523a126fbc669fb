package aggregate

import (
	"errors"
	"math"

	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/estimate"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

// This file is how the merge's groups are saved and loaded. Until the host first asks, they cost nothing more.

// tracker has an item for each group, by its number, in pages as their rows are.
type tracker struct {
	ledger *kept.Ledger
	items  []*[pageRows]groupItem
	// firsts has, by slot, the start of a list of its groups' items, as one more than a number.
	firsts   [keyed.Slots]group
	started  bool
	progress progress
	adopted  holding
}

type groupItem struct {
	kept.Note
	id group
	// before and after are its neighbours in its slot's list, as in firsts.
	before, after group
	merge         *merge
	window        *window // nil unless the group is in use
}

func (t *tracker) item(id group) *groupItem {
	for int(id/pageRows) >= len(t.items) {
		t.items = append(t.items, new([pageRows]groupItem))
	}
	return &t.items[id/pageRows][id%pageRows]
}

// track returns a group's item, which it starts if need be.
func (m *merge) track(w *window, id group) *groupItem {
	it := m.item(id)
	if it.window != nil {
		return it
	}
	m.hostKey = m.appendHostKey(m.hostKey[:0], m.keyOf(w, m.groups.row(id)))
	slot := keyed.Slot(m.hostKey)
	*it = groupItem{Note: kept.Note{Slot: slot}, id: id, after: m.firsts[slot], merge: m, window: w}
	if it.after != 0 {
		m.item(it.after - 1).before = id + 1
	}
	m.firsts[slot] = id + 1
	return it
}

func (m *merge) touch(w *window, ids []group) {
	for _, id := range ids {
		m.ledger.Touch(m.track(w, id))
	}
}

func (m *merge) untrack(id group) {
	it := m.item(id)
	if it.window == nil { // the row of no records
		return
	}
	m.discard(it.holding(), m.ledger)
	m.ledger.Remove(it)
	if it.before == 0 {
		m.firsts[it.Slot] = it.after
	} else {
		m.item(it.before - 1).after = it.after
	}
	if it.after != 0 {
		m.item(it.after - 1).before = it.before
	}
	it.window = nil
}

func (it *groupItem) holding() holding {
	return holding{&it.window.boxes, it.id, it.merge.groups.row(it.id), it, it.Slot}
}

func (m *merge) startOf(w *window) int64 {
	if m.windows.size == 0 {
		return 0
	}
	return m.windows.start(w.number)
}

func (it *groupItem) AppendName(dst []byte) []byte {
	m := it.merge
	dst = m.appendHostKey(dst, m.keyOf(it.window, m.groups.row(it.id)))
	return kept.AppendOrdinal(append(dst, 0), uint64(m.startOf(it.window)))
}

func (it *groupItem) AppendState(dst []byte) []byte {
	m, w := it.merge, it.window
	dst = m.appendSpelling(dst, m.writtenKey(w, it.id), m.groups.row(it.id)[rowTally]&tallyOdd == 0)
	if m.windows.size > 0 {
		dst = envelope.AppendTime(append(dst, `,"window_start":`...), m.startOf(w))
	}
	dst = m.appendHolding(dst, it.holding(), m.ledger)
	if m.sample == nil {
		return dst
	}
	totals, loss := m.totalsOf(w, it.id), m.lossOf(w, it.id)
	if !totals[0].Scaled() && loss.None() {
		return dst
	}
	dst = appendFloats(append(dst, `,"shed":{"lost":`...), loss.Numbers())
	dst = appendFloats(append(dst, `,"records":`...), totals[0].Numbers())
	for i := range m.measures {
		if m.measures[i].function <= sumOf {
			dst = appendFloats(kept.AppendLabel(dst, m.measures[i].call), totals[i+1].Numbers())
		}
	}
	return append(dst, '}')
}

// progress saves how far a query that gives empty windows has come.
type progress struct {
	kept.Note
	merge *merge
}

// progressOrdinal is the start of no window.
const progressOrdinal = math.MaxInt64

func (p *progress) AppendName(dst []byte) []byte {
	return kept.AppendOrdinal(append(append(dst, nullKey...), 0), progressOrdinal)
}

func (p *progress) AppendState(dst []byte) []byte {
	return envelope.AppendTime(append(dst, `,"next_window":`...), p.merge.windows.start(p.merge.following))
}

func (m *merge) readProgress(e kept.Entry) (adopt func() kept.Item, err error) {
	next, ok := e.Time("next_window")
	if !ok {
		return nil, kept.ErrForeign
	}
	return func() kept.Item {
		if !m.empty {
			return nil
		}
		m.following = m.windows.paneOf(next).last
		return &m.progress
	}, nil
}

func (m *merge) Read(e kept.Entry) (adopt func() kept.Item, err error) {
	switch {
	case len(e.Rest()) > 0:
		return m.readPage(e, &m.adopted)
	case e.Ordinal() == progressOrdinal:
		return m.readProgress(e)
	}
	start, number := int64(e.Ordinal()), int64(0)
	if m.windows.size > 0 {
		number = m.windows.paneOf(start).last
		if m.windows.start(number) != start {
			return nil, errors.New("it has a window from " + envelope.FormatTime(start) + ", where none starts in this `time_zone`")
		}
	}
	t, stale, err := m.readTally(e)
	if err != nil {
		return nil, err
	}
	totals, loss, ok := m.readTotals(e.Get("shed"))
	if !ok {
		return nil, kept.ErrForeign
	}
	return func() kept.Item {
		w := m.open.get(number)
		m.latest = max(m.latest, start)
		it := m.track(w, m.adoptGroup(w, m.savedKey(e)))
		m.adopted = it.holding()
		m.combine(m.adopted, t.holding(), m.measures)
		if totals != nil {
			m.adoptTotals(w, it.id, totals, loss)
		}
		if stale {
			m.ledger.Touch(it)
		}
		return it
	}, nil
}

func (m *merge) adoptGroup(w *window, written []byte) group {
	m.key = appendPlainKey(m.key[:0], written, len(m.by))
	id := m.groups.find(w, m.key)
	if string(written) != string(m.key) {
		m.noteSpelling(w, id, spelt{key: string(written)})
	}
	return id
}

// readTotals returns none for a group that was seen in full.
func (m *merge) readTotals(shed field.Value) (totals []estimate.Total, loss estimate.Loss, ok bool) {
	if shed == nil {
		return nil, loss, true
	}
	numbers := func(name string) []float64 { return savedFloats(kept.Member(shed, name)) }
	totals = make([]estimate.Total, 1+len(m.measures))
	ok = loss.SetNumbers(numbers("lost")) && totals[0].SetNumbers(numbers("records"))
	for i := range m.measures {
		ok = ok && (m.measures[i].function > sumOf || totals[i+1].SetNumbers(numbers(m.measures[i].call)))
	}
	return totals, loss, ok
}

func (m *merge) adoptTotals(w *window, id group, totals []estimate.Total, loss estimate.Loss) {
	if m.sample == nil {
		m.sample = m.newSample()
	}
	copy(m.totalsOf(w, id), totals)
	if d := w.details(); d.loss.None() {
		d.lose(loss, 0)
	}
}

// Each gives every group its item, the first time.
func (m *merge) Each(slots *keyed.SlotSet, yield func(kept.Item)) {
	for i := 0; !m.started && i < len(m.open.heap); i++ {
		w := m.open.byNumber[m.open.heap[i]]
		for _, e := range w.index {
			if e != 0 {
				m.track(w, e.group())
			}
		}
	}
	m.started = true
	for slot := range slots.All() {
		for next := m.firsts[slot]; next != 0; next = m.item(next - 1).after {
			yield(m.item(next - 1))
		}
	}
	if m.following != never && slots.Has(m.progress.Slot) {
		yield(&m.progress)
	}
}

func (m *merge) Drop(slot uint8) {
	for m.firsts[slot] != 0 {
		it := m.item(m.firsts[slot] - 1)
		m.groups.unlink(it.window, it.id)
		m.forget(it.id)
	}
	if slot != m.progress.Slot || len(m.by) > 0 {
		return
	}
	m.following = never
	for len(m.open.heap) > 0 {
		m.release(m.open.takeOldest())
	}
}
