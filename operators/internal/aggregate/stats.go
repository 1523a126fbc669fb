package aggregate

import (
	"cmp"
	"math"

	"github.com/weir/weir/operators/internal/exact"
	"github.com/weir/weir/operators/internal/order"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk/field"
)

// maxNumber is the length of the longest number that is taken for one.
const maxNumber = 1024

// stats sums up the numbers in one field of some records.
type stats struct {
	n         int64
	sum       exact.Sum
	squares   float64 // only of sampled batches
	low, high extreme
}

// extreme is a least or greatest number, as it was written.
type extreme struct {
	float float64
	text  field.Value
}

// extend lengthens all by n empty stats, reusing the memory of earlier ones.
func extend(all []stats, n int) []stats {
	for range n {
		if len(all) == cap(all) {
			// A module's memory never shrinks, so append's small steps would leave four times the size behind.
			all = append(make([]stats, 0, max(n, 2*len(all))), all...)
		}
		all = all[:len(all)+1]
		s := &all[len(all)-1]
		s.n, s.squares, s.low.text, s.high.text = 0, 0, s.low.text[:0], s.high.text[:0]
		s.sum.Reset()
	}
	return all
}

// addUnusual adds v if it is a number with an exponent or many digits.
func (s *stats) addUnusual(v field.Value) bool {
	if f, ok := v.Float(); !ok || math.IsInf(f, 0) || len(v) > maxNumber {
		return false
	}
	s.n++
	s.sum.AddNumber(v)
	return true
}

// addDetail keeps what only some queries need of a number.
func (s *stats) addDetail(v field.Value, extremes bool) {
	f, _ := v.Float()
	s.squares += f * f
	if extremes && (f <= s.low.float || len(s.low.text) == 0) {
		s.low.offer(extreme{f, v}, -1)
	}
	if extremes && (f >= s.high.float || len(s.high.text) == 0) {
		s.high.offer(extreme{f, v}, 1)
	}
}

// surrounds reports whether f is sure to be neither extreme.
func (s *stats) surrounds(f float64) bool {
	return len(s.low.text) > 0 && s.low.float < f && f < s.high.float
}

// offer copies other if it lies further in a direction, 1 or -1. Of two
// spellings of one number it keeps the shorter, whichever came first.
func (e *extreme) offer(other extreme, direction int) {
	if len(e.text) > 0 {
		gain := direction * cmp.Compare(other.float, e.float)
		if gain == 0 && string(other.text) != string(e.text) {
			gain = cmp.Or(direction*order.Compare(other.text, e.text),
				len(e.text)-len(other.text), cmp.Compare(string(e.text), string(other.text)))
		}
		if gain <= 0 {
			return
		}
	}
	e.float, e.text = other.float, append(e.text[:0], other.text...)
}

func (s *stats) merge(other *stats) {
	s.n += other.n
	s.sum.Merge(&other.sum)
	if len(other.low.text) > 0 {
		s.low.offer(other.low, -1)
		s.high.offer(other.high, 1)
	}
}

func (s *stats) encode(dst []byte, m *measure) []byte {
	dst = s.sum.Encode(wire.AppendFloat(wire.AppendInt(dst, s.n), s.squares))
	if m.extremes {
		dst = wire.AppendBytes(wire.AppendFloat(dst, s.low.float), s.low.text)
		dst = wire.AppendBytes(wire.AppendFloat(dst, s.high.float), s.high.text)
	}
	return dst
}

// decode leaves s pointing into r's data.
func (s *stats) decode(r *wire.Reader, m *measure) {
	s.n, s.squares = r.Int(), r.Float()
	s.sum.Decode(r)
	if m.extremes {
		s.low = extreme{r.Float(), r.Bytes()}
		s.high = extreme{r.Float(), r.Bytes()}
	}
}
