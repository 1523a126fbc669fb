package aggregate

import (
	"errors"
	"math"
	"time"

	"github.com/weir/weir/internal/watermark"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/wire"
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
	// singly is how many records are judged one by one before passTimely tries again.
	singly int
	// needed is the lateness that would have kept every record, and told how much of it is in the log.
	needed, told time.Duration
}

func newJudge(q *query) judge { return judge{query: q, tracker: watermark.New(q.rules)} }

func (j *judge) expect(start, size, width int) {
	j.next = start
	j.end = start + size
	j.width = width
	j.singly = 0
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

// passTimely is a short cut for record, over the first records of a run while they are surely on time.
// It returns their number and size.
func (j *judge) passTimely(inbox []int64, run []byte, out *sdk.Output) (count, size int) {
	if j.singly > 0 {
		j.singly--
		return 0, 0
	}
	if j.next >= j.end || !j.begun || j.tracker.Time() == never {
		return 0, 0
	}
	if len(out.Inputs()) != 1 {
		j.singly = math.MaxInt
		return 0, 0
	}
	count, size, latest := j.timely(inbox[j.next:j.end], run, j.tracker.Time())
	if count == 0 {
		return 0, 0
	}
	input := out.At(uint32(wire.Word(run) >> 32)).Input()
	if !j.tracker.Steady(input, latest) {
		j.singly = count - 1
		return 0, 0
	}
	j.tracker.Observe(input, latest)
	j.next += count * j.width
	return count, size
}

// timely measures the first records that have an origin, and are not late even if each advances time from now.
//
//go:noinline
func (j *judge) timely(cells []int64, run []byte, now int64) (count, size int, latest int64) {
	width, lateness, from, firstEnd, magic := j.width, j.lateness, j.pane.from, j.pane.firstEnd, uint64(magicWord)
	latest = never
	for cell := cellTime; cell < len(cells) && size+2*expr.HeadSize <= len(run); cell += width {
		head, at, closed := wire.Word(run[size:]), cells[cell], max(now, latest)-lateness
		if at < closed && (at < from || closed >= firstEnd) || uint32(head>>32) == abi.NoOrigin || wire.Word(run[size+expr.HeadSize:]) == magic {
			break
		}
		latest = max(latest, at)
		size += expr.HeadSize + int(uint32(head))
		count++
	}
	return count, size, latest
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
