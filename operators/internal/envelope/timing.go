package envelope

import (
	"errors"
	"time"

	"github.com/weir/weir/internal/eventtime"
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/sdk"
)

const (
	defaultLateness = 5 * time.Second // or the length, if that is shorter
	defaultIdle     = time.Minute
)

// TimeKeys are those of a config that say how time is read and waited for.
var TimeKeys = []string{"time", "lateness", "idle", "time_layout", "time_zone", "max_ahead"}

// Timing is what a config says of time. The stage's time, which the host works out, is event time less Lateness.
type Timing struct {
	// Time is the field or expression, or "" to follow the clock.
	Time     string
	Zone     *time.Location
	Lateness int64
	// Length is that of a window, or whatever else the stage waits for. It is 0 if time does not matter.
	Length int64

	lengthKey                string
	latenessGiven, idleGiven bool
	idle                     int64
}

// Zone reads the config's time_zone.
func Zone(c *config.Config) *time.Location {
	zone, err := eventtime.LoadZone(c.String("time_zone"))
	c.Check("time_zone", err)
	return zone
}

// ParseTiming reads TimeKeys. lengthKey names the key that gave the length, without which they mean nothing.
func ParseTiming(c *config.Config, lengthKey string, length int64) Timing {
	c.Needs(lengthKey, "time", "lateness", "idle", "time_zone")
	c.Needs("time", "lateness", "idle", "time_layout", "max_ahead")
	t := Timing{
		Time: c.String("time"), Zone: Zone(c), Length: length, lengthKey: lengthKey,
		latenessGiven: c.Has("lateness"), idleGiven: c.Has("idle"), idle: int64(defaultIdle),
	}
	if c.Has("time") && t.Time == "" {
		c.Want("time", "a field")
	}
	if t.Time != "" {
		t.Lateness = min(int64(defaultLateness), length)
	}
	if t.latenessGiven {
		t.Lateness = int64(c.Duration("lateness"))
	}
	if t.idleGiven {
		t.idle = c.Span("idle")
	}
	return t
}

// Declare tells the host how to keep the stage's time. The keyed stage calls it in its setup.
func (t *Timing) Declare() {
	if t.Time == "" {
		return
	}
	// A record in the very next window is never a jump.
	jump := min(2*t.Length+t.Lateness, 2*int64(config.MaxDuration))
	sdk.UseEventTime(sdk.TimeRules{Jump: jump, Skew: t.Lateness, Idle: t.idle, Lateness: t.Lateness, FollowClock: t.idleGiven})
}

// MayBeLate reports whether records move the stage's time. Over a finite input they do only if asked to.
func (t *Timing) MayBeLate(out *sdk.Output) bool {
	return t.Time != "" && (t.latenessGiven || !out.Finite())
}

// CheckInput refuses to follow the clock over a finite input.
func (t *Timing) CheckInput(out *sdk.Output) error {
	if t.Length > 0 && t.Time == "" && out.Finite() {
		return errors.New("`" + t.lengthKey + "` needs `time`, the field that holds each record's time: " +
			"files are read all at once, so by the clock they would fall in one window")
	}
	return nil
}

// FormatTime writes a time for a message.
func FormatTime(t int64) string { return string(eventtime.Append(nil, t)) }

// AppendTime appends a time as JSON.
func AppendTime(dst []byte, t int64) []byte {
	return append(eventtime.Append(append(dst, '"'), t), '"')
}
