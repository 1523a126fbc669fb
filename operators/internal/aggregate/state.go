package aggregate

import (
	"math"
	"strconv"

	"github.com/axiomhq/hyperloglog"

	"github.com/weir/weir/operators/internal/exact"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/operators/internal/row"
)

// This file is what a group keeps for each function. A count or a sum is a slot.

// A held value is a slot whose text, if it has any, is in the window's details.
const (
	heldText  = slotWords
	heldWords = slotWords + 1
)

// The words of a standard deviation, which Welford's method keeps accurate.
const (
	spreadSeen  = iota // values; the rest are floats
	spreadCount        // the values that they stand for
	spreadMean
	spreadSquares
	spreadWords
)

// state is one measure of one group.
type state struct {
	*measure
	boxes *boxes
	group group
	words []int64
}

// given is one measure's part of a cell.
type given struct {
	slots  []int64
	text   []byte
	weight float64
	// ordinal is that of the record, if states may be combined.
	ordinal int64
}

func (q *query) add(s *state, in *given) {
	v, present := valueIn(in.slots, in.text), in.slots[slotShape] != 0
	switch f := s.function; {
	case f == lastOf || f == firstOf && s.words[slotShape] == 0:
		v.Form = formJSON // even if it is null
		v.Digits = in.ordinal
		s.hold(0, v)
	case !present:
	case f <= sumOf:
		s.addSum(v, in.slots[slotShape])
	case f == minOf || f == maxOf:
		if held := s.held(0); s.words[slotShape] == 0 || rank.Beats(&v, &held, s.direction()) {
			s.hold(0, v)
		}
	case f == argMinOf || f == argMaxOf:
		if by := in.slots[slotWords:]; by[slotShape] != 0 {
			v.Digits = in.ordinal
			s.addArg(v, valueIn(by, in.text))
		}
	case f == stddevOf:
		s.addSpread(floatOf(v), in.weight)
	case f == quantileOf:
		s.quantiles().add(floatOf(v), in.weight)
	case f == distinctOf:
		q.key = appendPlain(q.key[:0], v.Text)
		s.set().add(q.key)
	case f == approxDistinctOf:
		q.key = appendPlain(q.key[:0], v.Text)
		s.sketch().Insert(q.key)
	}
}

func (s *state) quantiles() *quantiles {
	return boxed(&s.boxes.details().quantiles, s.words, func() *quantiles { return new(quantiles) })
}

func (s *state) set() *distinct {
	return boxed(&s.boxes.details().sets, s.words, newDistinct)
}

// sketch has a standard error of 0.4%.
func (s *state) sketch() *hyperloglog.Sketch {
	return boxed(&s.boxes.details().sketches, s.words, hyperloglog.New16)
}

// boxed returns the element of all that a word refers to, making it if need be.
func boxed[T any](all *[]*T, word []int64, create func() *T) *T {
	if word[0] == 0 {
		*all = append(*all, create())
		word[0] = int64(len(*all))
	}
	return (*all)[word[0]-1]
}

func (s *state) addSum(v rank.Value, shape int64) {
	if v.Form == rank.Long {
		s.overflow().AddNumber(v.Text)
		s.words[slotShape] += oneValue
		return
	}
	held := s.words[slotShape]
	sum, scale, fits := exact.Add(s.words[slotDigits], int(held&formMask), v.Digits, int(v.Form))
	if !fits {
		s.overflow().Add(s.words[slotDigits], int(held&formMask))
		sum = v.Digits
		scale = int(v.Form)
	}
	s.words[slotDigits] = sum
	s.words[slotShape] = (held&^formMask + shape&^formMask) | int64(scale)
}

func (s *state) overflow() *exact.Sum {
	d, id := s.boxes.details(), stateOf(s.group, s.measure)
	sum := d.overflows[id]
	if sum == nil {
		if d.overflows == nil {
			d.overflows = map[stateID]*exact.Sum{}
		}
		sum = new(exact.Sum)
		d.overflows[id] = sum
	}
	return sum
}

// count returns the number of values that a count or a sum has had.
func (s *state) count() int64 { return int64(uint64(s.words[slotShape]) / oneValue) }

func (s *state) sum() (sum exact.Sum) {
	sum.Add(s.words[slotDigits], int(s.words[slotShape]&formMask))
	if d := s.boxes.more; d != nil {
		if rest := d.overflows[stateOf(s.group, s.measure)]; rest != nil {
			sum.Merge(rest)
		}
	}
	return sum
}

// held returns the value that starts at a word.
func (s *state) held(at int) rank.Value {
	words := s.words[at:]
	v := rank.Value{Digits: words[slotDigits], Form: rank.Form(words[slotShape] & formMask)}
	if v.Form >= rank.Long {
		v.Text = s.boxes.more.texts[words[heldText]-1]
	}
	return v
}

func (s *state) hold(at int, v rank.Value) {
	words := s.words[at:]
	words[slotDigits] = v.Digits
	words[slotShape] = oneValue | int64(v.Form)
	if v.Form < rank.Long {
		return
	}
	d := s.boxes.details()
	if words[heldText] == 0 {
		d.texts = append(d.texts, nil)
		words[heldText] = int64(len(d.texts))
	}
	text := &d.texts[words[heldText]-1]
	*text = append((*text)[:0], v.Text...)
}

// addArg keeps v if by is the furthest value so far. Of equals the first stays: v's digits are its record's ordinal.
func (s *state) addArg(v, by rank.Value) {
	if s.words[slotShape] != 0 {
		held := s.held(heldWords)
		if gain := s.direction() * rank.Compare(&by, &held); gain < 0 || gain == 0 && v.Digits >= s.words[slotDigits] {
			return
		}
	}
	s.hold(0, v)
	s.hold(heldWords, by)
}

func (s *state) addSpread(x, weight float64) {
	count, mean := floatIn(s.words[spreadCount])+weight, floatIn(s.words[spreadMean])
	moved := mean + (x-mean)*(weight/count)
	s.words[spreadSeen]++
	s.words[spreadCount] = wordOf(count)
	s.words[spreadMean] = wordOf(moved)
	// The conversion keeps a processor that can from fusing the product with the sum.
	s.words[spreadSquares] = wordOf(floatIn(s.words[spreadSquares]) + float64(weight*(x-mean)*(x-moved)))
}

// appendValue appends what v's function makes of the records seen.
func (s *state) appendValue(dst []byte, v *value) []byte {
	switch v.function {
	case countOf, countIfOf:
		return strconv.AppendInt(dst, s.count(), 10)
	case sumOf:
		sum := s.sum()
		return sum.AppendJSON(dst)
	case avgOf:
		total, nearest := exact.Float(s.words[slotDigits], int(s.words[slotShape]&formMask))
		if !nearest || s.boxes.more != nil {
			sum := s.sum()
			total = sum.Float()
		}
		return expr.AppendFloat(dst, total/float64(s.count()))
	case stddevOf:
		return expr.AppendFloat(dst, s.stddev())
	case quantileOf:
		if s.words[0] == 0 {
			return append(dst, "null"...)
		}
		return expr.AppendFloat(dst, s.quantiles().at(v.quantile))
	case distinctOf:
		if s.words[0] == 0 {
			return append(dst, '0')
		}
		return strconv.AppendInt(dst, int64(s.set().count), 10)
	case approxDistinctOf:
		if s.words[0] == 0 {
			return append(dst, '0')
		}
		return strconv.AppendUint(dst, s.sketch().Estimate(), 10)
	default:
		held := s.held(0)
		if s.words[slotShape] == 0 || held.Form == formJSON {
			return row.AppendValue(dst, held.Text)
		}
		return held.AppendJSON(dst)
	}
}

// stddev is NaN for fewer than two values.
func (s *state) stddev() float64 {
	seen := float64(s.words[spreadSeen])
	if seen < 2 {
		return math.NaN()
	}
	return math.Sqrt(floatIn(s.words[spreadSquares]) / (floatIn(s.words[spreadCount]) / seen * (seen - 1)))
}
