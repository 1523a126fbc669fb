package aggregate

import (
	"errors"
	"math"
	"time"

	"github.com/weir/weir/operators/internal/watermark"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/abi"
)

// judge advances event time record by record, and sets aside the records that are late.
type judge struct {
	*query
	tracker *watermark.Tracker
	begun   bool // the batch in hand
	// The cells whose records are still to come lie from next to end in the inbox.
	next, end, width int
	pane             pane
	// needed is the lateness that would have kept every record, and told how much of it is in the log.
	needed, told time.Duration
}

func newJudge(q *query) judge { return judge{query: q, tracker: watermark.New(q.rules)} }

func (j *judge) expect(start, size, width int) {
	j.next = start
	j.end = start + size
	j.width = width
}

func (j *judge) begin(out *sdk.Output) {
	j.begun = true
	j.tracker.Begin(out.Inputs(), out.Clock(), out.Finite())
}

// record notes in the next cell how many windows its record has missed.
func (j *judge) record(inbox []int64, origin uint32, out *sdk.Output) error {
	if j.next >= j.end {
		return errNotChunk
	}
	if !j.begun {
		j.begin(out)
	}
	cell := (*cellHead)(inbox[j.next:])
	j.next += j.width
	at, now := cell[cellTime], j.tracker.Time()
	if !j.pane.holds(at) {
		j.pane = j.windows.paneOf(at)
	}
	// The rows that a stop has flushed out of an earlier stage are partial, so they complete no window here.
	if !out.Stopped() || origin != abi.NoOrigin {
		j.tracker.Observe(out.At(origin).Input(), at)
	}
	if now == never || now-j.lateness < j.pane.firstEnd {
		return nil
	}
	missed := min(j.firstOpen(now), j.pane.last+1) - j.pane.first
	cell[cellTally] |= missed << tallyMissedShift
	out.AddLate(1)
	return j.errLate(now, j.pane.first+missed <= j.pane.last)
}

// firstOpen is the earliest window still open at an event time.
func (j *judge) firstOpen(now int64) int64 {
	if now == never {
		return never
	}
	return j.windows.first(now - j.lateness)
}

func (j *judge) errLate(now int64, partly bool) error {
	step := time.Second
	if j.windows.length() < int64(time.Second) {
		step = time.Millisecond
	}
	behind := time.Duration(min(uint64(now-j.pane.firstEnd), math.MaxInt64/2))
	needed := behind.Truncate(step) + step
	j.needed = max(j.needed, needed)
	reason := "it is late: its window ended at " + formatTime(j.pane.firstEnd) + " and has closed"
	if partly {
		reason += ", though it counts in later ones"
	}
	return errors.New(reason + "; `lateness: " + formatDuration(needed) + "` would have kept it")
}

// endBatch returns the earliest window that is still open. With hurry, no input is waited for.
func (j *judge) endBatch(hurry bool, out *sdk.Output) int64 {
	if !j.begun {
		j.begin(out)
	}
	if !out.Stopped() { // an input that a stop ends has not passed anything
		j.tracker.End()
	}
	if hurry {
		j.tracker.Hurry()
	}
	j.begun = false
	j.expect(0, 0, 0)
	if j.needed > 2*j.told {
		j.tell(out)
	}
	return j.firstOpen(j.tracker.Time())
}

func (j *judge) tell(out *sdk.Output) {
	if j.needed > j.told {
		j.told = j.needed
		out.Log(sdk.Warn, "late records are set aside; `lateness: "+formatDuration(j.needed)+"` would have kept all so far")
	}
}
