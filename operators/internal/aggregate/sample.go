package aggregate

import (
	"github.com/weir/weir/operators/internal/estimate"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/sdk"
)

// sample is the merge's part under shedding.
type sample struct {
	// totals has, by group, the total of its records and then of each measure.
	totals [][]estimate.Total
	// What the batch in hand added to.
	groups  []group
	windows []*window
}

// forget keeps a group's memory for the next to have its number.
func (s *sample) forget(id group) {
	if s != nil && int(id) < len(s.totals) {
		s.totals[id] = s.totals[id][:0]
	}
}

func (s *sample) touch(w *window) {
	if d := w.details(); !d.touched {
		d.touched = true
		s.windows = append(s.windows, w)
	}
}

// totalsOf returns a group's totals. What it held before it had any was seen in full.
func (m *merge) totalsOf(w *window, id group) []estimate.Total {
	s := m.sample
	for int(id) >= len(s.totals) {
		s.totals = append(s.totals, nil)
	}
	if len(s.totals[id]) > 0 {
		return s.totals[id]
	}
	s.totals[id] = append(s.totals[id], make([]estimate.Total, 1+len(m.measures))...)
	totals, row := s.totals[id], m.groups.row(id)
	if row[rowTally] < tallyRecord {
		return totals
	}
	totals[0].Batch.N = float64(row[rowTally] / tallyRecord)
	for i := range m.measures {
		if measure := &m.measures[i]; measure.function <= sumOf {
			kept := state{measure, w, id, row[measure.state:]}
			sum := kept.sum()
			totals[i+1].Batch = estimate.Moments{N: float64(kept.count()), Sum: sum.Float()}
		}
	}
	for i := range totals {
		totals[i].EndBatch(estimate.Design{Weight: 1})
	}
	return totals
}

// addSample adds a cell to what the batch in hand has of a group.
func (m *merge) addSample(w *window, id group, cell []int64, in *given) {
	totals, records := m.totalsOf(w, id), recordsOf(cell[cellTally])
	m.sample.touch(w)
	if totals[0].Batch.N == 0 && records > 0 {
		m.sample.groups = append(m.sample.groups, id)
	}
	totals[0].Batch.N += float64(records)
	for i := range m.measures {
		slot := cell[cellSlots+m.measures[i].slot*in.slotSize:]
		if m.measures[i].function > sumOf {
			continue
		}
		v := valueIn(slot, in.text)
		seen := estimate.Moments{N: float64(slot[slotShape] / oneValue), Sum: floatOf(v)}
		if v.Form == rank.Long {
			seen.N = 1
		}
		if in.slotSize > slotSquares {
			seen.Squares = floatIn(slot[slotSquares])
		}
		totals[i+1].Batch.Add(seen, 1)
	}
}

func (m *merge) endSample(out *sdk.Output) {
	s, design := m.sample, estimate.Design{Weight: out.Weight(), Size: out.Sample()}
	if design.Single() && len(s.windows) == 0 && (m.time == "" || m.latest != never) {
		// Its record was filtered out, but was part of the sample all the same.
		for number := max(m.pane.first, m.firstOpen); number <= m.pane.last; number++ {
			s.touch(m.open.get(number))
		}
	}
	for _, w := range s.windows {
		if design.Single() {
			w.more.singles.Add(design)
		}
		w.more.touched = false
	}
	for _, id := range s.groups {
		for i := range s.totals[id] {
			s.totals[id][i].EndBatch(design)
		}
	}
	clear(s.windows)
	s.windows = s.windows[:0]
	s.groups = s.groups[:0]
}
