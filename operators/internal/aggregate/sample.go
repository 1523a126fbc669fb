package aggregate

import (
	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/operators/internal/estimate"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/abi"
)

// maxLinks bounds the links that are remembered, to twice as many.
const maxLinks = 1 << 16

// sample is the merge's part under shedding. Only totals must outlive the instance.
type sample struct {
	// totals has, by group, the total of its records and then of each measure. pools and each of links are laid out alike.
	totals [][]estimate.Total
	pools  []estimate.Pool
	// links has a newer map and an older one. lives tells apart the groups that have had one number.
	links [2]map[linkID][]estimate.Link
	lives []uint32
	losses

	// Of the batch in hand, which has a design if its records have weights of their own.
	batch     uint64
	design    sampling.Design
	designed  bool
	plain     estimate.Draw
	hadCells  bool
	unrelated uint64 // counts the draws that are related to no other
	// singles counts the samples of one record.
	singles uint64
}

type linkID struct {
	group   group
	life    uint32
	stratum sampling.Class
}

// thinned reports whether some of a batch's records may stand for others. Each then needs a cell of its own.
func thinned(out *sdk.Output) bool {
	if !out.Sampled() {
		return false
	}
	_, designed := out.At(0).LookupMeta(sampling.MetaName)
	return designed || out.Weight() > 1
}

// forget keeps a group's memory for the next to have its number.
func (s *sample) forget(id group) {
	if s != nil && int(id) < len(s.totals) {
		s.totals[id] = s.totals[id][:0]
		s.lives[id]++
	}
}

// totalsOf returns a group's totals. What it held before it had any was seen in full.
func (m *merge) totalsOf(w *window, id group) []estimate.Total {
	s := m.sample
	for int(id) >= len(s.totals) {
		s.totals = append(s.totals, nil)
		s.lives = append(s.lives, 0)
	}
	if len(s.totals[id]) > 0 {
		return s.totals[id]
	}
	s.totals[id] = append(s.totals[id], make([]estimate.Total, 1+len(m.measures))...)
	totals, row := s.totals[id], m.groups.row(id)
	if row[rowTally] < tallyRecord {
		return totals
	}
	totals[0].AddWhole(float64(row[rowTally]/tallyRecord), 0)
	for i := range m.measures {
		if measure := &m.measures[i]; measure.function <= sumOf {
			seen := state{measure, &w.boxes, id, row[measure.state:]}
			sum := seen.sum()
			totals[i+1].AddWhole(float64(seen.count()), sum.Float())
		}
	}
	return totals
}

func (m *merge) newSample() *sample {
	return &sample{pools: make([]estimate.Pool, 1+len(m.measures))}
}

func (s *sample) beginBatch(out *sdk.Output) {
	s.batch++
	s.hadCells = false
	text, _ := out.At(0).LookupMeta(sampling.MetaName)
	s.designed = out.Sampled() && s.design.Read(text)
	s.plain = estimate.Draw{Weight: out.Weight(), Series: s.batch, Size: out.Sample()}
	if out.Sample() == 1 && out.Weight() > 1 {
		s.singles++
		s.plain = estimate.Draw{Weight: out.Weight(), Number: s.singles, Ordered: true}
	}
}

// drawOf says how a cell's record was kept, and in which stratum.
func (s *sample) drawOf(cell []int64) (estimate.Draw, sampling.Class) {
	origin, d := uint32(cell[len(cell)-1]), s.plain
	switch {
	case s.designed:
		pick, found := s.design.Find(origin)
		d = estimate.Draw{Weight: d.Weight * float64(pick.Weight), Number: uint64(pick.Number), Ordered: true}
		if found && pick.Class&sampling.Joined != 0 {
			return d, pick.Class.Key() | sampling.Joined
		}
		if pick.Number > 0 {
			return d, pick.Class
		}
		d = estimate.Draw{Weight: d.Weight, Series: s.batch}
	case d.Ordered:
		return d, 0
	}
	d.Number = uint64(origin)
	if origin == abi.NoOrigin {
		s.unrelated++
		d = estimate.Draw{Weight: d.Weight, Series: s.batch, Number: 1<<32 + s.unrelated}
	}
	return d, 0
}

func (s *sample) linksOf(id group, stratum sampling.Class) []estimate.Link {
	key := linkID{id, s.lives[id], stratum}
	if links := s.links[0][key]; links != nil {
		return links
	}
	links := s.links[1][key]
	if links == nil {
		links = make([]estimate.Link, len(s.pools))
	}
	if s.links[0] == nil || len(s.links[0])*len(links) >= maxLinks {
		s.links = [2]map[linkID][]estimate.Link{{}, s.links[0]}
	}
	s.links[0][key] = links
	return links
}

// addSample adds a cell to a group's totals, and returns the weight of its records.
func (m *merge) addSample(w *window, id group, cell []int64, text []byte) (weight float64) {
	s, totals := m.sample, m.totalsOf(w, id)
	s.hadCells = true
	draw, stratum := s.drawOf(cell)
	if s.designed {
		m.compareKeys(w, id, uint32(cell[len(cell)-1]))
	}
	var links []estimate.Link
	if draw.Weight > 1 {
		links = s.linksOf(id, stratum)
	}
	add := func(i int, n, sum float64) {
		if links == nil {
			totals[i].AddWhole(n, sum)
		} else if n > 0 {
			totals[i].Add(sum, draw, &links[i], &s.pools[i])
		}
	}
	add(0, float64(recordsOf(cell[cellTally])), 0)
	for i := range m.measures {
		if m.measures[i].function > sumOf {
			continue
		}
		slot := cell[cellSlots+m.measures[i].slot*slotWords:]
		v, n := valueIn(slot, text), slot[slotShape]/oneValue
		if v.Form == rank.Long {
			n = 1
		}
		add(i+1, float64(n), floatOf(v))
	}
	return draw.Weight
}

// endSample tells the windows that the batch's dropped records might have been in.
func (m *merge) endSample(out *sdk.Output) {
	s := m.sample
	loss := s.note(s.batch, s.lossOfBatch(out))
	if m.timing.Time == "" {
		for number := max(m.pane.first, m.firstOpen); number <= m.pane.last && !loss.None(); number++ {
			m.open.get(number).details().lose(loss, s.batch)
		}
		return
	}
	// A dropped record may have had any time, also one in a window that the next record opens.
	if s.carried.None() {
		s.carriedSince = s.batch
	}
	s.carried.Join(loss)
	for i := 0; i < len(m.open.heap) && !s.carried.None(); i++ {
		m.open.get(m.open.heap[i]).details().lose(s.carried, s.carriedSince)
	}
	if s.hadCells {
		s.carried = loss
		s.carriedSince = s.batch
	}
}

func (s *sample) lossOfBatch(out *sdk.Output) (loss sampling.Loss) {
	if s.designed {
		loss = s.design.Loss
	}
	if weight := float32(out.Weight()); weight > 1 {
		loss.Add(float32(max(1, out.Sample()))*(weight-1), weight)
	}
	return loss
}

// maxShedFields is how many of the query's fields are searched for those that records are shed by.
const maxShedFields = 8

// compareKeys checks that a group's key holds the key by which one of its records was sampled.
func (m *merge) compareKeys(w *window, id group, origin uint32) {
	s := m.sample
	pick, _ := s.design.Find(origin)
	if s.fields != 0 && m.classOf(w, id) == pick.Class.Key() {
		return
	}
	if s.fields != 0 || s.searchedIn != 0 {
		s.anywhereIn = s.batch
	}
	if s.searchedIn == s.batch {
		return
	}
	s.searchedIn = s.batch
	for s.fields = 1<<min(len(m.by), maxShedFields) - 1; s.fields != 0; s.fields-- {
		if m.classOf(w, id) == pick.Class.Key() {
			return
		}
	}
}

// classOf returns the class of the records of a group, if they are shed by the sample's fields.
func (m *merge) classOf(w *window, id group) sampling.Class {
	s, rest := m.sample, m.keyOf(w, m.groups.row(id))
	s.key = s.key[:0]
	for fields := s.fields; fields != 0; fields >>= 1 {
		var part []byte
		part, rest = keyPart(rest)
		if fields&1 != 0 {
			s.key = appendSortKey(s.key, part, 1)
		}
	}
	return sampling.ClassOf(s.key)
}

// lossOf describes the dropped records that might have been in a row.
func (m *merge) lossOf(w *window, id group) estimate.Loss {
	s, d := m.sample, w.details()
	if d.loss.None() || s.fields == 0 || s.anywhereIn >= d.lossSince {
		return d.loss
	}
	return s.since(d.lossSince, m.classOf(w, id))
}
