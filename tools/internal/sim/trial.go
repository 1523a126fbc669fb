// Package sim runs a planner.Policy against a simulated cluster, batch by batch.
// The same trial always gives the same result.
//
// It follows the live runtime: an ingress cuts a batch after a short linger and
// deals it to a route by share, a host shares a token bucket of CPU fairly among
// applications, and batches are delivered in order. It does not model failures, shedding,
// shared machines or the ingress's own cost.
package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/planner"
)

const (
	// ReportEvery is how often arrivals are reported to the policy.
	ReportEvery = 50 * time.Millisecond
	// problemEvery is how often the policy is given fresh costs and capacities.
	problemEvery = 250 * time.Millisecond
	// defaultLinger is that of a live host that lends a core or more.
	defaultLinger = 5 * time.Millisecond
	// A host that lends less than a core saves up its allowance for savingSpan, or until it has leastSaved.
	savingSpan, leastSaved = 50 * time.Millisecond, 8 * time.Millisecond
	// turn is the CPU that a host runs at a time, on credit if need be.
	turn = 2 * time.Millisecond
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
	// Buffer bounds what an application holds, queued or in flight, to the records of this long.
	Buffer time.Duration
	// Deadline is the delay up to which a record is on time.
	Deadline time.Duration
	// Even spaces records evenly, as a paced source does. Otherwise they are a Poisson process.
	Even bool
	// Linger is how long an ingress gathers a batch. Default: 5 ms.
	Linger time.Duration
	Seed   uint64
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
	// Stolen is the fraction of the machine that a hypervisor withheld from a live trial.
	Stolen float64
}

// Delay is the time that some records took.
type Delay struct {
	Time    time.Duration
	Records float64
}

// Summarize sets OnTime and the delays from those of the records delivered, which it sorts.
func (r *Result) Summarize(delays []Delay, deadline time.Duration) {
	slices.SortFunc(delays, func(a, b Delay) int { return cmp.Compare(a.Time, b.Time) })
	delivered, seen, mean := r.Offered-r.Missed, 0.0, 0.0
	for _, d := range delays {
		if seen < 0.99*delivered {
			r.P99Delay = d.Time
		}
		if d.Time <= deadline {
			r.OnTime += d.Records
		}
		seen += d.Records
		mean += d.Time.Seconds() * d.Records / delivered
	}
	r.MeanDelay = seconds(mean)
}

// Replan is a change of plan.
type Replan struct {
	// At is when the routes came into force.
	At    time.Duration
	Cause string
	// Rates are those planned for, by application.
	Rates map[string]float64
}

// NewReplan describes a decision that has a plan.
func NewReplan(at time.Duration, d planner.Decision) Replan {
	r := Replan{At: at, Cause: d.Cause, Rates: map[string]float64{}}
	for _, app := range d.Plan.Apps {
		r.Rates[app.Name] = app.Rate
	}
	return r
}
