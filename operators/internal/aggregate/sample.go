package aggregate

import "github.com/weir/weir/operators/internal/estimate"

// This file is the merge's part under shedding.

// addSample adds records to what the batch in hand has of a group.
func (m *merge) addSample(w *window, g int, count int64, all []stats) {
	totals := w.totalsOf(g, len(all))
	if len(w.touched) == 0 {
		m.touched = append(m.touched, w)
	}
	if totals[0].Batch.N == 0 {
		w.touched = append(w.touched, int32(g))
	}
	totals[0].Batch.N += float64(count)
	for i := range all {
		totals[i+1].Batch.Add(estimate.Moments{N: float64(all[i].n), Sum: all[i].sum.Float(), Squares: all[i].squares}, 1)
	}
}

func (m *merge) endSample(design estimate.Design) {
	if design.Single() && len(m.touched) == 0 {
		// Its record was filtered out, but was part of the sample all the same.
		for s := m.current(); s.first <= s.last; s.first++ {
			m.touched = append(m.touched, m.window(s.first))
		}
	}
	for _, w := range m.touched {
		if design.Single() {
			w.singles.Add(design)
		}
		for _, g := range w.touched {
			totals := w.totalsOf(int(g), len(m.measures))
			for i := range totals {
				totals[i].EndBatch(design)
			}
		}
		w.touched = w.touched[:0]
	}
	clear(m.touched)
	m.touched = m.touched[:0]
}

// startTotals takes whatever came before the first sampled batch as seen in full.
func (m *merge) startTotals() {
	n := len(m.measures)
	for _, w := range m.open {
		for g, group := range w.groups {
			m.addSample(w, g, group.count, w.stats[g*n:(g+1)*n])
		}
	}
	m.endSample(estimate.Design{Weight: 1})
}
