// Package sim runs a planner.Policy against a simulated cluster, batch by batch.
// The same trial always gives the same result.
//
// It follows the live runtime: an ingress cuts a batch after a short linger and
// deals it to a route by share, a host shares its CPU fairly among applications,
// and batches are delivered in order. It does not model failures, shedding,
// shared machines or the ingress's own cost.
package sim

import (
	"time"

	"github.com/weir/weir/planner"
)

const (
	// ReportEvery is how often arrivals are reported to the policy.
	ReportEvery = 50 * time.Millisecond
	// problemEvery is how often the policy is given fresh costs and capacities.
	problemEvery = 250 * time.Millisecond
	// linger is how long an ingress gathers a batch.
	linger = 5 * time.Millisecond
	// transit is the time that a message takes between two hosts, once sent.
	transit = 200 * time.Microsecond
	// costNoise is the relative deviation of a batch's work, and of each cost that the policy is shown.
	costNoise = 0.1
)

// Step sets a value from a time on.
type Step struct {
	At    time.Duration
	Value float64
}

// Schedule is a list of steps in order of time.
type Schedule []Step

// At is the value at a time, or before if no step has come yet.
func (s Schedule) At(t time.Duration, before float64) float64 {
	for _, step := range s {
		if step.At > t {
			break
		}
		before = step.Value
	}
	return before
}

// Trial is one run of a cluster.
type Trial struct {
	// Problem has the true costs and the declared rates.
	Problem *planner.Problem
	Policy  planner.Policy
	// Rates change the records a second offered to applications, by name.
	Rates map[string]Schedule
	// CPU changes the cores of hosts, by name. They must stay above 0.
	CPU map[string]Schedule
	// Records arrive until Duration, and count if they arrive after Warmup.
	Warmup, Duration time.Duration
	// Buffer bounds what an application holds, queued or in flight, to this long at its current rate.
	Buffer time.Duration
	// Deadline is the delay up to which a record is on time.
	Deadline time.Duration
	// Even spaces records evenly, as a paced source does. Otherwise they are a Poisson process.
	Even bool
	Seed uint64
}

// Result covers the records that arrived after the warm-up.
type Result struct {
	Offered, Missed, OnTime float64
	// MeanDelay and P99Delay run from arrival to delivery.
	MeanDelay, P99Delay time.Duration
	// MissedBy is the running total of Missed, every ReportEvery from the start. It may be nil.
	MissedBy []float64
	// Replans lists every plan, those of the warm-up too.
	Replans []Replan
}

// Replan is a change of plan.
type Replan struct {
	// At is when the routes came into force.
	At            time.Duration
	Cause, Method string
}
