package planner

import (
	"fmt"
	"math"

	"github.com/weir/weir/planner/internal/watch"
)

const (
	// heldMemory is the time, in seconds, over which HeldBack reports are averaged.
	heldMemory = 0.15
	// liveAfter is how long a source must have kept its own pace to be known to have one.
	liveAfter = 0.25
	// backlogFactor is how much more than it shows a live source is taken to want while it is pushed back on.
	backlogFactor = 1.25
	// heldDrift is how far such a claim may grow before it is planned for. It must be well within backlogFactor.
	heldDrift = 0.12
)

// demand follows what one application asks for.
type demand struct {
	rate     *watch.Rate
	declared float64
	reported bool

	held     bool
	heldness float64 // the recent fraction of reports that were HeldBack
	lately   float64 // the rate over the same time
	liveFor  float64 // seconds in which records came and were not held back
	livePace float64 // the rate when that was last so

	// spare is the rate that the cluster had left for it, while it is held back.
	spare float64
	// planned is its claim when the plan in force was made.
	planned float64
}

// observe takes a report. It returns how many seconds ago the rate changed, or 0,
// and whether the source has begun or ceased to be held back.
func (d *demand) observe(a Arrivals) (ago float64, flipped bool) {
	span, flag := a.Span.Seconds(), 0.0
	if span <= 0 {
		return 0, false
	}
	if a.HeldBack {
		flag = 1
	}
	unknown := !d.reported && d.declared == 0
	if !d.reported {
		d.reported = true
		d.heldness = flag
	}
	ago = d.rate.Add(plausible(a.Records), span)
	if unknown && a.Records > 0 {
		ago = span
	}
	if !a.HeldBack && !d.held && a.Records > 0 {
		d.liveFor += span
		d.livePace = d.rate.Value()
	}
	weight := 1 - math.Exp(-span/heldMemory)
	d.heldness += (flag - d.heldness) * weight
	d.lately += (plausible(a.Records/span) - d.lately) * weight
	was := d.held
	d.held = d.heldness > 0.4 || was && d.heldness > 0.1
	if d.held {
		ago = 0 // what it shows follows the plan, not the other way round
	} else if was {
		d.rate = watch.NewRate(d.lately)
	}
	return ago, d.held != was
}

// shown is the rate at which records arrive.
func (d *demand) shown() float64 { return plausible(d.rate.Value()) }

// claim is the rate that must fit, or else something is shed or queued. A source
// that has always been held back, like a file, claims only what it declared.
func (d *demand) claim() float64 {
	switch {
	case !d.held:
		return d.shown()
	case d.liveFor >= liveAfter:
		return plausible(max(d.livePace, backlogFactor*d.lately))
	}
	return d.declared
}

// wish is the rate that routes are balanced for.
func (d *demand) wish() float64 {
	if d.held {
		return max(d.claim(), d.spare, d.shown()/2)
	}
	return d.claim()
}

// drifted reports whether the claim is off the planned one by more than a fraction, and more than chance.
func (d *demand) drifted(fraction float64) bool {
	if d.held {
		return d.claim() > d.planned*(1+heldDrift) || d.claim() < d.planned/backlogFactor/(1+heldDrift)
	}
	return d.rate.Differs(d.planned, fraction)
}

// plausible brings a measurement into the range that a Problem allows.
func plausible(v float64) float64 {
	if v >= MinValue {
		return min(v, MaxValue)
	}
	return 0
}

// describe says what has become of the application's rate since the plan in force.
func (d *demand) describe(app string) string {
	if d.held {
		return app + " has more to give"
	}
	what := "rate of"
	if d.planned > 0 && d.claim() > d.planned {
		what = "burst in"
	}
	return fmt.Sprintf("%s %s: %.0f to %.0f records/s", what, app, d.planned, d.claim())
}
