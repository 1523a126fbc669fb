package aggregate

import (
	"math"
	"strconv"
	"time"

	"github.com/weir/weir/operators/internal/estimate"
	"github.com/weir/weir/operators/internal/row"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

// printer writes the rows of closed windows.
type printer struct {
	*query
	// The labels of "kept" and of each value's margin; 0 for one that has
	// none, or whose name the config uses for something else.
	keptLabel    int
	marginLabels []int

	order       []int32
	margins     []float64
	bounds, row []byte
}

func newPrinter(q *query) printer {
	p := printer{query: q, marginLabels: make([]int, len(q.values)), margins: make([]float64, len(q.values))}
	add := func(name string) int {
		if q.labels.Add(name) != nil {
			return 0
		}
		return q.labels.Len() - 1
	}
	p.keptLabel = add("kept")
	for i, v := range q.values {
		if v.function <= avgOf {
			p.marginLabels[i] = add(v.name + "_margin")
		}
	}
	return p
}

func (p *printer) emit(w *window, sampled bool, out *sdk.Output) {
	p.bounds = p.bounds[:0]
	if p.windows.size > 0 {
		label, start := len(p.by)+len(p.values), w.number*p.windows.slide
		p.bounds = appendTime(p.labels.Append(p.bounds, label), start)
		p.bounds = appendTime(p.labels.Append(p.bounds, label+1), start+p.windows.size)
	}
	p.order = w.sorted(p.order[:0])
	for _, g := range p.order {
		var totals []estimate.Total
		if sampled {
			totals = w.totalsOf(int(g), len(p.measures))
		}
		b := p.appendKeys(p.row[:0], w, int(g))
		b = append(p.appendValues(b, w, int(g), totals), p.bounds...)
		if sampled {
			b = p.appendMargins(b, totals[0].Kept())
		}
		b = append(b, '}')
		out.Emit(b)
		p.row = b
	}
}

func appendTime(dst []byte, t int64) []byte {
	return append(time.Unix(0, t).UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
}

func (p *printer) appendKeys(dst []byte, w *window, g int) []byte {
	key, _ := w.keys.Key(int(w.groups[g].spelling))
	for i := range p.by {
		part := key
		if len(p.by) > 1 {
			part, key = keyPart(key)
		}
		dst = row.AppendValue(p.labels.Append(dst, i), part)
	}
	return dst
}

// appendValues also sets margins. totals is nil unless under shedding.
func (p *printer) appendValues(dst []byte, w *window, g int, totals []estimate.Total) []byte {
	for i, v := range p.values {
		dst, p.margins[i] = p.labels.Append(dst, len(p.by)+i), 0
		total := 0
		if v.function != countOf {
			total = v.measure + 1
		}
		switch {
		case totals != nil && v.function <= avgOf && !totals[total].Exact():
			var estimated float64
			estimated, p.margins[i] = estimateOf(v.function, &totals[total], w.singles)
			dst = field.AppendFloat(dst, tidy(estimated))
		case v.function == countOf:
			dst = strconv.AppendInt(dst, w.groups[g].count, 10)
		default:
			s := &w.stats[g*len(p.measures)+v.measure]
			if dst = appendExact(dst, v.function, s); s.n == 0 && v.function == avgOf {
				p.margins[i] = math.NaN()
			}
		}
	}
	return dst
}

func appendExact(dst []byte, f function, s *stats) []byte {
	switch f {
	case sumOf:
		return s.sum.AppendJSON(dst)
	case avgOf:
		return field.AppendFloat(dst, s.sum.Float()/float64(s.n))
	case minOf:
		return row.AppendValue(dst, s.low.text)
	default:
		return row.AppendValue(dst, s.high.text)
	}
}

func estimateOf(f function, t *estimate.Total, s estimate.Singles) (value, margin float64) {
	switch f {
	case countOf:
		return t.Count(s)
	case sumOf:
		return t.Sum(s)
	default:
		return t.Mean(s)
	}
}

func (p *printer) appendMargins(dst []byte, kept float64) []byte {
	if p.keptLabel != 0 {
		dst = field.AppendFloat(p.labels.Append(dst, p.keptLabel), tidy(kept))
	}
	for i, label := range p.marginLabels {
		if label != 0 {
			dst = field.AppendFloat(p.labels.Append(dst, label), tidy(p.margins[i]))
		}
	}
	return dst
}

// tidy rounds to 12 digits, so that 3 records of weight 100/3 count as 100.
func tidy(f float64) float64 {
	var room [32]byte
	rounded, _ := strconv.ParseFloat(string(strconv.AppendFloat(room[:0], f, 'e', 11, 64)), 64)
	return rounded
}
