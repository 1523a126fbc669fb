package aggregate

import (
	"cmp"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
)

const (
	// maxExact is how many values a group keeps before a sketch takes less room.
	maxExact = 256
	// sketchAccuracy leaves room, within the 1% promised, to round to sketchDigits.
	sketchAccuracy, sketchDigits = 0.008, 4
)

// quantiles holds a group's numbers: the first few as they are, and more in a sketch.
type quantiles struct {
	exact     []float64
	sketch    *ddsketch.DDSketch
	low, high float64
}

func (q *quantiles) add(x, weight float64) {
	if q.sketch == nil && len(q.exact) == 0 {
		q.low = x
		q.high = x
	}
	q.low = min(q.low, x)
	q.high = max(q.high, x)
	if q.sketch == nil && len(q.exact) < maxExact && weight == 1 {
		q.exact = append(q.exact, x)
		return
	}
	q.startSketch()
	q.addToSketch(x, weight)
}

func (q *quantiles) startSketch() {
	if q.sketch == nil {
		q.sketch, _ = ddsketch.NewDefaultDDSketch(sketchAccuracy) // it refuses only an accuracy outside 0 to 1
		for _, earlier := range q.exact {
			q.addToSketch(earlier, 1)
		}
		q.exact = nil
	}
}

// combine adds the numbers of another, which has some.
func (q *quantiles) combine(other *quantiles) {
	for _, x := range other.exact {
		q.add(x, 1)
	}
	if other.sketch == nil {
		return
	}
	if q.sketch == nil && len(q.exact) == 0 {
		q.low = other.low
		q.high = other.high
	}
	q.low = min(q.low, other.low)
	q.high = max(q.high, other.high)
	q.startSketch()
	for _, b := range other.bins() {
		q.addToSketch(b.value, b.count)
	}
}

type bin struct{ value, count float64 }

// bins returns those of the sketch, in order.
func (q *quantiles) bins() (bins []bin) {
	q.sketch.ForEach(func(value, count float64) (stop bool) {
		bins = append(bins, bin{value, count})
		return false
	})
	slices.SortFunc(bins, func(a, b bin) int { return cmp.Compare(a.value, b.value) })
	return bins
}

// wanted returns how many of some values a share of them is. As a float, 0.07 × 100 is a little over 7.
func wanted(share, count float64) float64 { return share * count * (1 - 1e-14) }

// rankIn is at for some numbers that are in order.
func rankIn(sorted []float64, share float64) float64 {
	return sorted[max(int(math.Ceil(wanted(share, float64(len(sorted))))), 1)-1]
}

func (q *quantiles) addToSketch(x, weight float64) {
	limit := q.sketch.MaxIndexableValue()
	_ = q.sketch.AddWithCount(max(-limit, min(x, limit)), weight) // it refuses only what lies beyond those limits
}

// at returns the least value that a share of them all are at or below.
func (q *quantiles) at(share float64) float64 {
	switch {
	case share == 0:
		return q.low
	case share == 1:
		return q.high
	case q.sketch == nil:
		slices.Sort(q.exact)
		return rankIn(q.exact, share)
	}
	left := wanted(share, q.sketch.GetCount())
	for _, b := range q.bins() {
		if left -= b.count; left <= 0 {
			return max(q.low, min(rounded(b.value, sketchDigits), q.high))
		}
	}
	return q.high
}
