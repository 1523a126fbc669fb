// Package watermark says how far event time has come. Each input has a time of
// its own, advanced record by record, and the stream's is the least of them.
// It reads no clock but the batch's, so a replay gives the same answers.
package watermark

import (
	"math"

	"github.com/weir/weir/sdk"
)

// Never is before any time.
const Never = math.MinInt64

// Rules are in nanoseconds.
type Rules struct {
	// Jump is the longest step that one record may advance its input by. A longer one waits for the next record to agree.
	Jump int64
	// Skew takes the place of Jump for a time that is further than this ahead of the clock.
	Skew int64
	// Idle is how long to wait for an input that is caught up and silent.
	Idle int64
	// FollowClock lets time advance with the clock while every input is idle.
	FollowClock bool
}

// Tracker follows one stream. For each batch call Begin, Observe for each record, and End.
type Tracker struct {
	rules Rules
	// time is the stream's, and latest the furthest that any input has come.
	time, latest int64

	inputs map[uint64]*input
	listed []*input // in the batch's order
	// derived stands for the records that no input caused, such as an earlier stage's rows. It is nil until there is one.
	derived *input
	// ended is the least time at which an input of a finite stream ended.
	ended int64
	// slowest holds time back, at least until it passes next.
	slowest *input
	next    int64

	batch  int64
	clock  int64
	finite bool
	heard  int64 // the clock at the last record
}

type input struct {
	sdk.Input
	time int64
	// jump is the last record's time, if that is not yet believed.
	jump  int64
	spoke bool
	idle  bool
	heard int64 // the clock at its last record, or when it was first listed
	batch int64 // the last that listed it
}

// New returns a tracker whose time is Never.
func New(rules Rules) *Tracker {
	return &Tracker{rules: rules, time: Never, latest: Never, ended: math.MaxInt64, inputs: map[uint64]*input{}}
}

// Time returns how far the stream has come. It never goes back.
func (t *Tracker) Time() int64 { return t.time }

// Slowest returns the ID of the input that held time back at the last End, or 0.
func (t *Tracker) Slowest() uint64 {
	if t.slowest == nil {
		return 0
	}
	return t.slowest.ID
}

// Begin starts a batch.
func (t *Tracker) Begin(inputs []sdk.Input, clock int64, finite bool) {
	t.batch++
	t.clock = max(t.clock, clock)
	t.finite = finite
	t.listed = t.listed[:0]
	for _, given := range inputs {
		in := t.inputs[given.ID]
		if in == nil {
			in = t.newInput()
			t.inputs[given.ID] = in
		}
		in.Input = given
		in.batch = t.batch
		in.idle = in.idle && given.State != sdk.Open
		t.listed = append(t.listed, in)
	}
	for id, in := range t.inputs {
		if in.batch != t.batch {
			t.retire(in)
			delete(t.inputs, id)
		}
	}
	t.slowest = nil
}

func (t *Tracker) newInput() *input {
	return &input{Input: sdk.Input{State: sdk.CaughtUp}, time: Never, jump: Never, heard: t.clock}
}

// retire lets a finite stream's input hold time back for good. Otherwise what
// is late would depend on which batch first shows that the input has ended.
func (t *Tracker) retire(in *input) {
	switch {
	case !t.finite || !in.spoke:
	case in.time == Never:
		t.ended = Never
	default:
		t.ended = min(t.ended, in.time)
	}
}

// Observe takes in the time of a record. index is that of [sdk.Output.Input].
func (t *Tracker) Observe(index int, at int64) {
	in := t.derived
	if index >= 0 {
		in = t.listed[index]
	} else if in == nil {
		in = t.newInput()
		t.derived = in
	}
	if in.idle || !in.spoke {
		t.slowest = nil
	}
	in.idle = false
	in.spoke = true
	in.heard = t.clock
	t.heard = t.clock

	jump := in.jump
	in.jump = Never
	switch {
	case !t.jumps(in, at):
		in.time = max(in.time, at)
	case jump == Never:
		in.jump = at
	default:
		in.time = max(in.time, min(jump, at))
		if further := max(jump, at); !t.jumps(in, further) {
			in.time = further
		} else if further == at {
			in.jump = at
		}
	}
	t.latest = max(t.latest, in.time)
	if in == t.slowest && in.time <= t.next {
		t.time = max(t.time, in.time)
	} else if in == t.slowest || t.slowest == nil {
		t.settle()
	}
}

// jumps reports whether a time needs a second record to be believed, as the very first does.
func (t *Tracker) jumps(in *input, at int64) bool {
	from := max(in.time, t.time)
	return at-t.rules.Jump > from || at-t.rules.Skew > max(from, t.clock)
}

// settle finds the slowest input that is waited for. If none is, time goes to that of the furthest.
func (t *Tracker) settle() {
	t.slowest = nil
	t.next = t.ended
	least := t.ended
	wait := func(in *input) {
		if in.time < least {
			t.slowest = in
			t.next = least
			least = in.time
		} else {
			t.next = min(t.next, in.time)
		}
	}
	for _, in := range t.listed {
		// After a stage that makes records of its own, the inputs themselves say nothing.
		if !in.idle && (in.spoke || t.derived == nil) {
			wait(in)
		}
	}
	if t.derived != nil && !t.derived.idle {
		wait(t.derived)
	}
	t.time = max(t.time, min(least, t.latest))
}

// End ends a batch. Only here do inputs fall idle or end.
func (t *Tracker) End() {
	if t.finite {
		return
	}
	allIdle := true
	for _, in := range t.listed {
		t.rest(in)
		// The rows of an earlier stage may be hours apart while its inputs are busy.
		busy := t.derived != nil && in.State == sdk.CaughtUp && in.Silent < t.rules.Idle
		allIdle = allIdle && in.idle && !busy
	}
	if t.derived != nil {
		t.rest(t.derived)
		allIdle = allIdle && t.derived.idle
	}
	t.settle()
	if allIdle && t.rules.FollowClock && t.latest != Never {
		t.time = max(t.time, t.latest+t.clock-t.heard)
	}
}

// rest notes whether an input is idle. With FollowClock, silence confirms a jump to a time that the clock has reached.
func (t *Tracker) rest(in *input) {
	silent := in.State == sdk.CaughtUp && t.clock-in.heard >= t.rules.Idle
	in.idle = silent || in.State == sdk.Ended
	if silent && t.rules.FollowClock && in.jump != Never && in.jump <= t.clock {
		in.time = max(in.time, in.jump)
		in.jump = Never
		t.latest = max(t.latest, in.time)
	}
}

// Latest returns the time of the furthest input.
func (t *Tracker) Latest() int64 { return t.latest }

// Hurry moves time up to that of the furthest input, when there is no room to wait for the others.
func (t *Tracker) Hurry() { t.time = max(t.time, t.latest) }
