package flow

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
		m.first = now
	}
	m.sum = m.faded(now) + n
	m.at = now
}

func (m *meter) faded(now time.Time) float64 {
	return m.sum * math.Exp(-float64(max(0, now.Sub(m.at)))/float64(rateSpan))
}

func (m *meter) rate(now time.Time) float64 {
	if m.first.IsZero() {
		return 0
	}
	// A young meter has seen only part of a span.
	seen := 1 - math.Exp(-float64(max(now.Sub(m.first), rateSpan/10))/float64(rateSpan))
	return max(0, m.faded(now)) / (seen * rateSpan.Seconds())
}
