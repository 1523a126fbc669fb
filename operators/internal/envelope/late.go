package envelope

import (
	"math"
	"time"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/sdk"
)

// Latecomers counts the records that come late, and says what lateness would have kept them.
type Latecomers struct {
	// needed is the lateness that would have kept every record, and told how much of it is in the log.
	needed, told time.Duration
}

// Add takes a record that missed a deadline, which the stage's time has reached. It returns the reason for setting it aside.
func (l *Latecomers) Add(t *Timing, why string, deadline, now int64, out *sdk.Output) string {
	step := time.Second
	if t.Length < int64(time.Second) {
		step = time.Millisecond
	}
	behind := time.Duration(min(uint64(now-deadline), math.MaxInt64/2)) + time.Duration(t.Lateness)
	needed := behind.Truncate(step) + step
	l.needed = max(l.needed, needed)
	out.AddLate(1)
	return "it is late: " + why + "; `lateness: " + config.FormatDuration(needed) + "` would have kept it"
}

// Tell logs what is needed if that has doubled, or if it has grown and this is the last chance.
func (l *Latecomers) Tell(last bool, out *sdk.Output) {
	if l.needed > 2*l.told || last && l.needed > l.told {
		l.told = l.needed
		out.Log(sdk.Warn, "late records are set aside; `lateness: "+config.FormatDuration(l.needed)+"` would have kept all so far")
	}
}
