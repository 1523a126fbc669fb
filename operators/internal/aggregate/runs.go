package aggregate

import (
	"github.com/weir/weir/operators/internal/exact"
	"github.com/weir/weir/operators/internal/keys"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/sdk"
)

// This file is how the merge adds cells to groups. It takes a run of them through
// one short loop after another. A loop that makes no call is several times as fast
// in Wasm, so each does the usual case and lists the cells that it leaves.
// Inlined, it would be part of a function that does make calls.

// runCells is the most cells in a run. The processor fetches their groups together.
const runCells = 64

// cellRun is some cells that belong in the same windows.
type cellRun struct {
	words []int64
	width int
}

func (r cellRun) cell(i uint8) []int64 { return r.words[int(i)*r.width:] }

func (m *merge) addCells(cells []int64, text []byte, out *sdk.Output) error {
	width, byEvent := m.cellWidth(out), m.timing.Time != ""
	in := given{text: text, weight: out.Weight()}
	for len(cells) > 0 {
		size := min(len(cells), runCells*width)
		if byEvent {
			if !m.pane.holds(cells[cellTime]) {
				m.pane = m.windows.paneOf(cells[cellTime])
				m.latest = max(m.latest, m.pane.from)
			}
			size = alike(cells[:size], width, m.pane.from, m.pane.to)
		}
		first := m.pane.first + cells[cellTally]>>tallyMissedShift
		if first < m.firstOpen && byEvent && !m.timing.MayBeLate(out) {
			return m.errOverBudget(first)
		}
		for number := max(first, m.firstOpen); number <= m.pane.last; number++ {
			m.addRun(m.open.get(number), cellRun{cells[:size], width}, &in, out)
		}
		cells = cells[size:]
	}
	return nil
}

// alike returns the size of the first cells that lie between two times and have missed as many windows.
//
//go:noinline
func alike(cells []int64, width int, from, to int64) (size int) {
	missed := cells[cellTally] >> tallyMissedShift
	for size < len(cells) && cells[size+cellTally]>>tallyMissedShift == missed && uint64(cells[size+cellTime]-from) < uint64(to-from) {
		size += width
	}
	return size
}

func (m *merge) addRun(w *window, r cellRun, in *given, out *sdk.Output) {
	ids := m.ids[:uint(len(r.words))/uint(r.width)]
	m.groups.guess(w, r, ids)
	m.groups.warm(w, ids)
	for _, i := range m.groups.confirm(r, ids, m.left) {
		ids[i] = m.groupOf(w, (*cellHead)(r.cell(i)), in.text, out)
	}
	if m.ledger.Tracking() {
		m.touch(w, ids)
	}
	var weights [runCells]float64
	if m.sample != nil {
		for i, id := range ids {
			weights[i] = m.addSample(w, id, r.cell(uint8(i))[:r.width], in.text)
		}
	}
	m.groups.count(r, ids)
	for i := range m.measures {
		measure := &m.measures[i]
		slots := cellRun{r.words[cellSlots+measure.slot*slotWords:], r.width}
		var left []uint8
		if measure.function == distinctOf {
			left = m.groups.addPlain(slots, ids, measure, w.details().sets, in.text, m.left)
		} else {
			left = m.groups.addSums(slots, ids, measure, m.left)
		}
		for _, i := range left {
			in.slots = slots.cell(i)
			if m.sample != nil {
				in.weight = weights[i]
			}
			m.add(&state{measure, &w.boxes, ids[i], m.groups.row(ids[i])[measure.state:]}, in)
		}
	}
}

// noGroup is the guess for a key that has none yet.
const noGroup = ^group(0)

// guess gives each cell the group whose key has the hash of its own.
func (g *groups) guess(w *window, r cellRun, ids []group) {
	index := w.index
	mask := uint32(len(index) - 1)
	for i := range ids {
		ids[i] = group(keys.Hash(r.words[i*r.width+cellKeyA], r.words[i*r.width+cellKeyB]))
	}
	var warmth entry
	for h, m := ids, group(mask); len(h) >= 8; h = h[8:] { // as warm does
		warmth += index[h[0]&m] + index[h[1]&m] + index[h[2]&m] + index[h[3]&m] + index[h[4]&m] + index[h[5]&m] + index[h[6]&m] + index[h[7]&m]
	}
	for i, hash := range ids {
		at := uint32(hash) & mask
		for index[at] != 0 && index[at].hash() != uint32(hash) {
			at = (at + 1) & mask
		}
		ids[i] = index[at].group()
	}
	g.warmth = int64(warmth)
}

// confirm lists the cells whose guesses are wrong, or whose keys are long or oddly spelt.
func (g *groups) confirm(r cellRun, ids []group, left []uint8) []uint8 {
	table, n := g.paged, 0
	for i, id := range ids {
		if id != noGroup {
			row, cell := table.row(id)[:rowStates], r.words[i*r.width:][:cellSlots]
			differ := (row[rowKeyA] ^ cell[cellKeyA]) | (row[rowKeyB] ^ cell[cellKeyB]) | (row[rowTally]|cell[cellTally])&tallyOdd
			if differ == 0 && cell[cellKeyA] != longKey {
				continue
			}
		}
		left[n] = uint8(i)
		n++
	}
	return left[:n]
}

//go:noinline
func (g *groups) count(r cellRun, ids []group) {
	table := g.paged
	for i, id := range ids {
		table.row(id)[rowTally] += recordsOf(r.words[i*r.width+cellTally]) * tallyRecord
	}
}

// addSums adds the slots of a count or a sum that have its scale, and lists the others. Of another function, it lists all.
func (g *groups) addSums(slots cellRun, ids []group, m *measure, left []uint8) []uint8 {
	table, at, sums, n := g.paged, m.state, m.function <= sumOf, 0
	for i, id := range ids {
		if sums {
			sum, slot := table.row(id)[at:][:slotWords], slots.words[i*slots.width:][:slotWords]
			shape, total := slot[slotShape], sum[slotDigits]+slot[slotDigits]
			sameScale := (shape^sum[slotShape])&formMask == 0 || sum[slotShape] == 0 && shape&formMask < int64(rank.Bool)
			if sameScale && exact.Fits(total) {
				sum[slotDigits] = total
				sum[slotShape] = sum[slotShape]&^formMask + shape
				continue
			}
		}
		left[n] = uint8(i)
		n++
	}
	return left[:n]
}

// addPlain adds plainly spelt values to the sets that groups have already, and lists the other cells that have a value.
// The order of a set's values does not count.
func (g *groups) addPlain(slots cellRun, ids []group, m *measure, sets []*distinct, text []byte, left []uint8) []uint8 {
	table, at, n := g.paged, m.state, 0
	for i, id := range ids {
		slot := slots.words[i*slots.width:][:slotWords]
		if slot[slotShape] == 0 {
			continue
		}
		if box := table.row(id)[at]; box != 0 && slot[slotDigits] == plainly {
			sets[box-1].add(textAt(text, slot[slotShape]))
		} else {
			left[n] = uint8(i)
			n++
		}
	}
	return left[:n]
}
