package planner

import (
	"time"

	"github.com/weir/weir/planner/internal/watch"
)

// RateEstimator is how NewBARRE follows a rate, for other policies to use. It averages
// while the rate holds still, and starts afresh from the moment at which it changed.
type RateEstimator struct{ rate *watch.Rate }

// NewRateEstimator starts from a declared rate, or from nothing if that is 0.
func NewRateEstimator(declared float64) *RateEstimator {
	return &RateEstimator{watch.NewRate(plausible(declared))}
}

// Observe takes a report. If the rate has changed, it returns how long ago; otherwise 0.
func (e *RateEstimator) Observe(a Arrivals) time.Duration {
	if a.Span <= 0 {
		return 0
	}
	return time.Duration(e.rate.Add(plausible(a.Records), a.Span.Seconds()) * float64(time.Second))
}

// Rate is the estimate.
func (e *RateEstimator) Rate() float64 { return plausible(e.rate.Value()) }

// Differs reports whether the estimate is off a rate by more than chance.
func (e *RateEstimator) Differs(rate float64) bool { return e.rate.Differs(rate, 0) }
