package aggregate

import (
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/rank"
)

// This file is the states of some records outside any window, and how two are made one.

// holding is where the states of a query's measures are: in a group's row, or in a tally.
type holding struct {
	boxes *boxes
	group group
	words []int64
	// item saves them, and is of slot.
	item kept.Item
	slot uint8
}

func (h holding) state(m *measure) *state { return &state{m, h.boxes, h.group, h.words[m.state:]} }

func (h holding) records() int64 { return h.words[rowTally] / tallyRecord }

// tally is a row that stands alone.
type tally struct {
	boxes
	words []int64
}

func (q *query) newTally() tally { return tally{words: make([]int64, q.rowWidth)} }

func (t *tally) holding() holding { return holding{boxes: &t.boxes, words: t.words} }

// savedBy is holding for a tally that is saved.
func (t *tally) savedBy(item kept.Item, slot uint8) holding {
	return holding{boxes: &t.boxes, words: t.words, item: item, slot: slot}
}

// reset empties a tally that has no sets or sketches, and keeps its memory.
func (t *tally) reset() {
	clear(t.words)
	if t.more != nil {
		t.more.texts = t.more.texts[:0]
		t.more.overflows = nil
	}
}

// single is one record's cell.
type single struct {
	cell []int64
	text []byte
}

// unpack copies the cell out of an envelope's extra bytes. The text stays where it is.
func (s *single) unpack(extra []byte, width int) {
	s.cell = appendCells(s.cell[:0], extra[:8*width])
	s.text = extra[8*width:]
}

func (s *single) slots(m *measure) []int64 { return s.cell[cellSlots+m.slot*slotWords:] }

// addSingle adds a record to some of the measures.
func (q *query) addSingle(to holding, measures []measure, s *single, ordinal uint64) {
	to.words[rowTally] += tallyRecord
	in := given{text: s.text, weight: 1, ordinal: int64(ordinal)}
	for i := range measures {
		in.slots = s.slots(&measures[i])
		q.add(to.state(&measures[i]), &in)
	}
}

// combine adds the records of one holding to another, for some of the measures.
func (q *query) combine(to, from holding, measures []measure) {
	to.words[rowTally] += from.records() * tallyRecord
	for i := range measures {
		q.combineState(to.state(&measures[i]), from.state(&measures[i]))
	}
}

func (q *query) combineState(s, other *state) {
	switch f := s.function; {
	case f == stddevOf:
		s.combineSpread(other.words)
	case f >= quantileOf:
		q.combineBoxed(s, other)
	case other.words[slotShape] == 0:
	case f <= sumOf:
		s.addSum(valueIn(other.words, nil), other.words[slotShape])
		if d := other.boxes.more; d != nil && d.overflows[stateOf(other.group, other.measure)] != nil {
			s.overflow().Merge(other.overflow())
		}
	case f == argMinOf || f == argMaxOf:
		s.addArg(other.held(0), other.held(heldWords))
	default:
		v, held := other.held(0), s.held(0)
		switch {
		case s.words[slotShape] == 0,
			f == firstOf && v.Digits < held.Digits,
			f == lastOf && v.Digits > held.Digits,
			f <= maxOf && rank.Beats(&v, &held, s.direction()):
			s.hold(0, v)
		}
	}
}

func (q *query) combineBoxed(s, other *state) {
	switch {
	case other.words[0] == 0:
	case s.function == quantileOf:
		s.quantiles().combine(other.quantiles())
	case s.function == distinctOf:
		for value := range other.set().values {
			q.key = append(q.key[:0], value...)
			s.set().add(q.key)
		}
	case s.words[0] == 0:
		*s.sketch() = *other.sketch().Clone()
	default:
		_ = s.sketch().Merge(other.sketch()) // it refuses only another precision
	}
}

func (s *state) combineSpread(other []int64) {
	if s.words[spreadSeen] == 0 {
		copy(s.words[:spreadWords], other)
		return
	}
	a, b := floatIn(s.words[spreadCount]), floatIn(other[spreadCount])
	if b == 0 {
		return
	}
	apart := floatIn(other[spreadMean]) - floatIn(s.words[spreadMean])
	s.words[spreadSeen] += other[spreadSeen]
	s.words[spreadCount] = wordOf(a + b)
	// The conversions are as in addSpread.
	s.words[spreadMean] = wordOf(floatIn(s.words[spreadMean]) + float64(apart*(b/(a+b))))
	s.words[spreadSquares] = wordOf(floatIn(s.words[spreadSquares]) + floatIn(other[spreadSquares]) + float64(apart*apart*(a*b/(a+b))))
}

// appendResult appends a value of the records of a holding.
func (q *query) appendResult(dst []byte, h holding, v *value) []byte {
	if v.measure == ofRecords {
		return expr.AppendDecimal(dst, h.records(), 0)
	}
	return h.state(&q.measures[v.measure]).appendValue(dst, v)
}

// discard lets go of all that a holding has outside its words.
func (q *query) discard(h holding, ledger *kept.Ledger) {
	d := h.boxes.more
	for i := 0; d != nil && i < len(q.measures); i++ {
		s := h.state(&q.measures[i])
		delete(d.overflows, stateOf(h.group, s.measure))
		switch box := s.words[0] - 1; {
		case box < 0:
		case s.function == distinctOf:
			for _, p := range d.sets[box].pages {
				ledger.Remove(p)
			}
			d.sets[box] = nil
		case s.function == quantileOf:
			d.quantiles[box] = nil
		case s.function == approxDistinctOf:
			d.sketches[box] = nil
		}
	}
}
