package ingress

import (
	"math"
	"time"
)

// meter is a rate over about the last rateSpan.
type meter struct {
	first, at time.Time
	sum       float64
}

func (m *meter) add(now time.Time, n float64) {
	if m.first.IsZero() {
		m.first, m.at = now, now
	}
	m.sum, m.at = m.sum*math.Exp(-float64(now.Sub(m.at))/float64(rateSpan))+n, now
}

func (m *meter) rate(now time.Time) float64 {
	if m.first.IsZero() {
		return 0
	}
	m.add(now, 0)
	// A young meter has seen only part of a span.
	seen := 1 - math.Exp(-float64(max(now.Sub(m.first), rateSpan/10))/float64(rateSpan))
	return max(0, m.sum) / (seen * rateSpan.Seconds())
}
