package aggregate

import (
	"encoding/base64"
	"errors"
	"math"
	"strconv"

	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/sdk/field"
)

// This file is how states are saved. Each goes by its function and arguments, as in "sum(price)",
// so values may be renamed, reordered and dropped, and an avg may become a sum.

// appendHolding appends the members "records" and "values".
func (q *query) appendHolding(dst []byte, h holding, ledger *kept.Ledger) []byte {
	dst = strconv.AppendInt(append(dst, `,"records":`...), h.records(), 10)
	if len(q.measures) == 0 {
		return dst
	}
	dst = append(dst, `,"values":`...)
	start := len(dst)
	for i := range q.measures {
		s := h.state(&q.measures[i])
		dst = s.appendSaved(kept.AppendLabel(dst, s.call))
		if s.function == distinctOf && s.words[0] != 0 {
			s.set().savePages(h, s.call, ledger)
		}
	}
	dst[start] = '{'
	return append(dst, '}')
}

func (s *state) appendSaved(dst []byte) []byte {
	switch f := s.function; {
	case f == countOf || f == countIfOf || f == distinctOf:
		return s.appendValue(dst, &value{function: f})
	case f == sumOf:
		sum := s.sum()
		dst = sum.AppendDecimal(append(dst, `{"sum":`...))
		return append(strconv.AppendInt(append(dst, `,"count":`...), s.count(), 10), '}')
	case f <= argMaxOf && s.words[slotShape] == 0, f > argMaxOf && s.words[0] == 0:
		return append(dst, "null"...)
	case f <= maxOf:
		return s.appendValue(dst, &value{function: f})
	case f <= argMaxOf:
		return s.appendChosen(dst)
	case f == stddevOf:
		dst = strconv.AppendInt(append(dst, `{"count":`...), s.words[spreadSeen], 10)
		for i, name := range spreadNames {
			dst = field.AppendFloat(kept.AppendLabel(dst, name), floatIn(s.words[spreadCount+i]))
		}
		return append(dst, '}')
	case f == quantileOf:
		return s.quantiles().appendSaved(dst)
	default:
		sketch, _ := s.sketch().MarshalBinary() // it refuses only one with no precision
		return append(base64.StdEncoding.AppendEncode(append(dst, `{"sketch":"`...), sketch), `"}`...)
	}
}

var spreadNames = [...]string{"weight", "mean", "squares"}

// appendChosen saves the value of one record.
func (s *state) appendChosen(dst []byte) []byte {
	dst = row.AppendValue(append(dst, `{"value":`...), s.held(0).Text)
	if s.function >= argMinOf {
		by := s.held(heldWords)
		dst = by.AppendJSON(append(dst, `,"by":`...))
	}
	if ordinal := s.words[slotDigits]; ordinal != 0 {
		dst = strconv.AppendInt(append(dst, `,"record":`...), ordinal, 10)
	}
	return append(dst, '}')
}

func (q *quantiles) appendSaved(dst []byte) []byte {
	if q.sketch == nil {
		return appendFloats(dst, q.exact)
	}
	dst = appendFloats(append(dst, `{"range":`...), []float64{q.low, q.high})
	opener := `,"bins":[`
	for _, b := range q.bins() {
		dst = appendFloats(append(dst, opener...), []float64{b.value, b.count})
		opener = ","
	}
	return append(dst, "]}"...)
}

// appendFloats appends an array of some.
func appendFloats(dst []byte, floats []float64) []byte {
	opener := byte('[')
	for _, f := range floats {
		dst = field.AppendFloat(append(dst, opener), f)
		opener = ','
	}
	return append(dst, ']')
}

// savedFloat takes null for a float that was not finite.
func savedFloat(v field.Value) float64 {
	if f, ok := v.Float(); ok {
		return f
	}
	return math.NaN()
}

func savedFloats(v field.Value) (floats []float64) {
	for element := range v.Elements() {
		floats = append(floats, savedFloat(element))
	}
	return floats
}

// readTally undoes appendHolding, but for the pages of sets. stale says that the entry has states of no more use.
func (q *query) readTally(e kept.Entry) (t tally, stale bool, err error) {
	records, ok := e.Get("records").Int()
	if !ok {
		return t, false, kept.ErrForeign
	}
	t = q.newTally()
	t.words[rowTally] = records * tallyRecord
	values, members := e.Get("values"), 0
	for range values.Members() {
		members++
	}
	for i := range q.measures {
		m := &q.measures[i]
		saved := kept.Member(values, m.call)
		if saved == nil {
			return t, false, errNotKept(m, m.call)
		}
		if !t.holding().state(m).readSaved(saved) {
			return t, false, kept.ErrForeign
		}
	}
	return t, members > len(q.measures), nil
}

func errNotKept(m *measure, what string) error {
	return errors.New("values." + m.name + " needs " + what + ", which was not kept for its records so far")
}

func (s *state) readSaved(v field.Value) (ok bool) {
	switch f := s.function; {
	case f == distinctOf || v.Kind() == field.Null:
		return true
	case f == countOf || f == countIfOf:
		count, ok := v.Int()
		s.words[slotShape] = count * oneValue
		return ok
	case f == sumOf:
		count, counted := kept.Member(v, "count").Int()
		sum, summed := rank.Parse(kept.Member(v, "sum"))
		if !counted || !summed || sum.Form == rank.Time {
			return false
		}
		s.addSum(sum, 0)
		s.words[slotShape] = count*oneValue | s.words[slotShape]&formMask
		return true
	case f <= maxOf:
		held, ok := rank.Parse(v)
		s.hold(0, held)
		return ok
	case f <= argMaxOf:
		return s.readChosen(v)
	case f == stddevOf:
		for i, name := range spreadNames {
			s.words[spreadCount+i] = wordOf(savedFloat(kept.Member(v, name)))
		}
		s.words[spreadSeen], ok = kept.Member(v, "count").Int()
		return ok
	case f == quantileOf:
		return s.quantiles().readSaved(v)
	default:
		sketch, err := base64.StdEncoding.AppendDecode(nil, kept.Member(v, "sketch").AppendText(nil))
		return err == nil && s.sketch().UnmarshalBinary(sketch) == nil
	}
}

func (s *state) readChosen(v field.Value) bool {
	ordinal, _ := kept.Member(v, "record").Int()
	chosen := kept.Member(v, "value")
	s.hold(0, rank.Value{Digits: ordinal, Form: formJSON, Text: chosen})
	if s.function < argMinOf {
		return chosen != nil
	}
	by, ok := rank.Parse(kept.Member(v, "by"))
	s.hold(heldWords, by)
	return ok && chosen != nil
}

func (q *quantiles) readSaved(v field.Value) bool {
	if v.Kind() == field.Array {
		for _, x := range savedFloats(v) {
			q.add(x, 1)
		}
		return len(q.exact) > 0
	}
	bounds := savedFloats(kept.Member(v, "range"))
	if len(bounds) != 2 {
		return false
	}
	q.low = bounds[0]
	q.high = bounds[1]
	q.startSketch()
	for pair := range kept.Member(v, "bins").Elements() {
		if b := savedFloats(pair); len(b) == 2 {
			q.addToSketch(b[0], b[1])
		}
	}
	return !q.sketch.IsEmpty()
}
