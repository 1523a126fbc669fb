package profiler

import (
	"math"
	"time"

	"github.com/weir/weir/host/status"
)

// binsPerDoubling makes a quantile exact to about 1%.
const binsPerDoubling = 32

// bucketBounds are the times that reports count deliveries within.
var bucketBounds = []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10}

// Histogram counts records by latency.
type Histogram struct {
	// Bins maps b to the records that took about 2^(b/32) microseconds.
	Bins    map[int]int64 `json:"bins"`
	Seconds float64       `json:"seconds"`
}

// Add counts records that took latency each.
func (h *Histogram) Add(latency time.Duration, records int) {
	micros := max(1, latency.Seconds()*1e6)
	h.add(int(math.Round(binsPerDoubling*math.Log2(micros))), int64(records))
	h.Seconds += latency.Seconds() * float64(records)
}

func (h *Histogram) add(bin int, records int64) {
	if h.Bins == nil {
		h.Bins = map[int]int64{}
	}
	h.Bins[bin] += records
}

// Merge adds all of o.
func (h *Histogram) Merge(o Histogram) {
	for bin, records := range o.Bins {
		h.add(bin, records)
	}
	h.Seconds += o.Seconds
}

// Summary returns the mean, quantiles and buckets.
func (h *Histogram) Summary() status.Latency {
	var s status.Latency
	top := 0
	for bin, records := range h.Bins {
		s.Count += records
		top = max(top, bin)
	}
	for _, bound := range bucketBounds {
		s.Buckets = append(s.Buckets, status.Bucket{Within: bound})
	}
	if s.Count == 0 {
		return s
	}
	s.Mean = h.Seconds / float64(s.Count)
	var below int64
	for bin := range top + 1 {
		if h.Bins[bin] == 0 {
			continue
		}
		seconds := math.Exp2(float64(bin)/binsPerDoubling) / 1e6
		if 2*below < s.Count {
			s.P50 = seconds
		}
		if 100*below < 99*s.Count {
			s.P99 = seconds
		}
		below += h.Bins[bin]
		for i := range s.Buckets {
			if seconds <= s.Buckets[i].Within {
				s.Buckets[i].Count = below
			}
		}
	}
	return s
}
