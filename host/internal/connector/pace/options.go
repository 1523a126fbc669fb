// Package pace releases a source's records on a schedule, as if they were arriving live.
package pace

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/internal/strict"
)

const (
	// maxRate and maxLength keep counts and times far from overflow.
	maxRate   = 1e9
	maxLength = 10 * 365 * 24 * time.Hour
	// maxTrace is the size of the largest trace file.
	maxTrace = 64 << 20
	// tick is the least time between wake-ups, so that a high rate yields few large chunks.
	tick = time.Millisecond
	// A source that may keep records waiting anyway wakes ticksPerBuffer times in that span, and at least every longTick.
	ticksPerBuffer, longTick = 50, 5 * time.Millisecond
	// maxSpan is how much of the schedule one chunk covers, and so the error of its one arrival time.
	maxSpan = 20 * time.Millisecond
)

// Options is a schedule: one of Rate, Steps and Trace.
type Options struct {
	Rate   float64         `json:"rate,omitempty" doc:"Records a second, for ever."`
	Steps  []Step          `json:"steps,omitempty" doc:"Rates to follow in turn. The input ends with the last."`
	Trace  string          `json:"trace,omitempty" doc:"A CSV file with a count of records in each row. The input ends with the last row."`
	Column string          `json:"column,omitempty" doc:"The trace's column of counts. Default: the last."`
	Step   strict.Duration `json:"step,omitempty" doc:"The time that each row of the trace lasts. Default 1s."`
	Scale  *float64        `json:"scale,omitempty" doc:"Multiplies each count of the trace. Default 1."`
	// Buffer is enforced by the ingress.
	Buffer strict.Duration `json:"buffer,omitempty" doc:"How much input may wait. Records that do not fit are counted as missed. Default: no limit."`
}

// Step is a rate that lasts a while.
type Step struct {
	Rate float64         `json:"rate" strict:"required" doc:"Records a second; 0 is a pause."`
	For  strict.Duration `json:"for,omitempty" doc:"How long it lasts. The last step may leave it out, and then lasts for ever."`
}

// ShorthandKey lets `pace: 5000` stand for `pace: {rate: 5000}`.
func (Options) ShorthandKey() string { return "rate" }

// Validate checks everything but the trace file, which only the source's host can read.
func (o Options) Validate() error {
	stepped, traced := len(o.Steps) > 0, o.Trace != ""
	switch {
	case stepped && traced, o.Rate != 0 && (stepped || traced):
		return errors.New("pace takes only one of rate, steps and trace")
	case !stepped && !traced && !(o.Rate > 0):
		return errors.New("pace needs a rate above 0, steps or a trace")
	case !traced && (o.Step != 0 || o.Scale != nil || o.Column != ""):
		return errors.New("step, scale and column belong to a trace")
	case o.Scale != nil && !(*o.Scale > 0):
		return strict.At("scale", errors.New("scale must be above 0"))
	}
	var length time.Duration
	for i, step := range o.Steps {
		err := checkRate(step.Rate)
		switch {
		case step.For == 0 && i < len(o.Steps)-1:
			err = errors.New("every step but the last needs `for`, such as `for: 10s`")
		case time.Duration(step.For) > maxLength-length:
			err = errTooLong
		}
		if err != nil {
			return strict.At("steps", strict.AtIndex(i, err))
		}
		length += time.Duration(step.For)
	}
	return checkRate(o.Rate)
}

var errTooLong = errors.New("the schedule lasts more than 10 years")

func checkRate(rate float64) error {
	if rate >= 0 && rate <= maxRate {
		return nil
	}
	return strict.At("rate", fmt.Errorf("a rate must be from 0 to %.0f records a second, not %g", maxRate, rate))
}

// Resolve makes the trace's path absolute.
func (o *Options) Resolve(dir string) { connector.Resolve(dir, &o.Trace) }

func (o Options) String() string {
	switch {
	case o.Trace != "":
		return "paced by " + filepath.Base(o.Trace)
	case len(o.Steps) > 0:
		return fmt.Sprintf("paced in %d steps", len(o.Steps))
	}
	return fmt.Sprintf("paced at %g a second", o.Rate)
}

func (o Options) steps(disk allow.FS) ([]Step, error) {
	switch {
	case o.Trace != "":
		return o.readTrace(disk)
	case len(o.Steps) > 0:
		return o.Steps, nil
	}
	return []Step{{Rate: o.Rate}}, nil
}
