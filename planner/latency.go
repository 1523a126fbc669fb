package planner

import (
	"slices"
	"time"
)

const (
	// minSmoothing keeps a short target's limit from chasing every hiccup.
	minSmoothing = 250 * time.Millisecond
	// maxGain is the largest step that one delivery may take towards its estimate.
	maxGain = 0.5
	// idleSamples unqueued deliveries in a row must miss the target before it counts as out of reach.
	idleSamples = 5
	// relaxation is the multiple of the idle latency aimed for when the target
	// is out of reach. It leaves enough in flight to keep the hosts busy.
	relaxation = 3
)

// LatencyController sets n, the records that an application may hold, so that
// their mean latency ℓ meets a target T. It follows n ← n + q·n·(T − ℓ)/T, but
// applies each error to the n under which that batch was admitted. That takes
// the feedback delay out of the loop, so a large gain q does not oscillate.
type LatencyController struct {
	target time.Duration
	limit  float64
	// idle holds the latest transit times of batches that queued behind nothing.
	idle []time.Duration
}

// Delivery is one batch's outcome.
type Delivery struct {
	Records int
	// Latency is from arrival to delivery, and Transit the part of it after the batch left the ingress.
	Latency, Transit time.Duration
	// Limit is the n under which the batch was admitted, or 0 if none applied.
	Limit float64
	// Limited says that n was what held records back at that time.
	Limited bool
	// Alone says that the batch waited for no other record.
	Alone bool
}

// NewLatencyController returns a controller that allows one record until it is started.
func NewLatencyController(target time.Duration) *LatencyController {
	return &LatencyController{target: target, limit: 1}
}

// Start sets n by Little's law from the records a second that the application can carry.
func (c *LatencyController) Start(throughput float64) {
	c.limit = max(1, throughput*c.Target().Seconds())
}

// Limit returns n, which is never below 1.
func (c *LatencyController) Limit() float64 { return c.limit }

// Unreachable returns the latency of an idle application, if even that misses the target.
func (c *LatencyController) Unreachable() (idle time.Duration, unreachable bool) {
	if len(c.idle) < idleSamples {
		return 0, false
	}
	idle = slices.Min(c.idle)
	return idle, idle > c.target
}

// Target returns the latency aimed for: the given one, unless that is out of reach.
func (c *LatencyController) Target() time.Duration {
	if idle, unreachable := c.Unreachable(); unreachable {
		return relaxation * idle
	}
	return c.target
}

// Forget drops what was learnt about the idle latency, after the application got more CPU.
func (c *LatencyController) Forget() { c.idle = c.idle[:0] }

// Observe moves n by one delivery.
func (c *LatencyController) Observe(d Delivery) {
	if d.Records == 0 {
		return
	}
	if idle, _ := c.Unreachable(); d.Alone || d.Transit < idle {
		if len(c.idle) == idleSamples {
			c.idle = slices.Delete(c.idle, 0, 1)
		}
		c.idle = append(c.idle, d.Transit)
	}
	if d.Limit == 0 {
		return
	}
	target := c.Target()
	// Dividing by the larger of the two keeps the error above −1.
	miss := float64(target-d.Latency) / float64(max(target, d.Latency))
	estimate := max(1, d.Limit*(1+miss))
	if estimate > c.limit && !d.Limited {
		return
	}
	turnover := float64(d.Records) / min(c.limit, estimate)
	gain := min(maxGain, turnover*float64(target)/float64(max(target/2, minSmoothing)))
	c.limit += gain * (estimate - c.limit)
}
