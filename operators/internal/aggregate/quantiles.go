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
	if q.sketch == nil {
		q.sketch, _ = ddsketch.NewDefaultDDSketch(sketchAccuracy) // it refuses only an accuracy outside 0 to 1
		for _, earlier := range q.exact {
			q.addToSketch(earlier, 1)
		}
		q.exact = nil
	}
	q.addToSketch(x, weight)
}

func (q *quantiles) addToSketch(x, weight float64) {
	limit := q.sketch.MaxIndexableValue()
	_ = q.sketch.AddWithCount(max(-limit, min(x, limit)), weight) // it refuses only what lies beyond those limits
}

// at returns the least value that a share of them all are at or below.
func (q *quantiles) at(share float64) float64 {
	// As a float, 0.07 × 100 is a little over 7.
	wanted := func(count float64) float64 { return share * count * (1 - 1e-14) }
	switch {
	case share == 0:
		return q.low
	case share == 1:
		return q.high
	case q.sketch == nil:
		slices.Sort(q.exact)
		return q.exact[int(math.Ceil(wanted(float64(len(q.exact)))))-1]
	}
	type bin struct{ value, count float64 }
	var bins []bin
	q.sketch.ForEach(func(value, count float64) (stop bool) {
		bins = append(bins, bin{value, count})
		return false
	})
	slices.SortFunc(bins, func(a, b bin) int { return cmp.Compare(a.value, b.value) })
	left := wanted(q.sketch.GetCount())
	for _, b := range bins {
		if left -= b.count; left <= 0 {
			return max(q.low, min(rounded(b.value, sketchDigits), q.high))
		}
	}
	return q.high
}
