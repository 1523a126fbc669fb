package pace

import (
	"math"
	"sort"
	"time"
)

// never is later than any time of a schedule, with room to add to it.
const never = 10 * maxLength

// schedule says when each record is due. Record i, counted from 0, is due as
// soon as the integral of the rate exceeds i, so the first comes at once.
type schedule []segment

type segment struct {
	start, end time.Duration
	// before and after are the integral of the rate at start and at end.
	before, after float64
	rate          float64
}

func newSchedule(steps []Step) schedule {
	s := make(schedule, len(steps))
	var last segment
	for i, step := range steps {
		length := time.Duration(step.For)
		if length == 0 {
			length = never - last.end
		}
		after := last.after + step.Rate*length.Seconds()
		if whole := math.Round(after); math.Abs(after-whole) < 1e-6 {
			after = whole // or a rounding error would add a record
		}
		last = segment{last.end, last.end + length, last.after, after, step.Rate}
		s[i] = last
	}
	return s
}

// timeOf returns when record i is due or, if it never is, when the schedule ends.
func (s schedule) timeOf(i int64) (at time.Duration, exists bool) {
	k := sort.Search(len(s), func(k int) bool { return s[k].after > float64(i) })
	if k == len(s) {
		return s[k-1].end, false
	}
	return s[k].start + time.Duration((float64(i)-s[k].before)/s[k].rate*float64(time.Second)), true
}

// due counts the records due by a time.
func (s schedule) due(at time.Duration) int64 {
	k := sort.Search(len(s)-1, func(k int) bool { return s[k].end > at })
	reached := s[k].before + s[k].rate*(at-s[k].start).Seconds()
	return int64(min(math.Floor(reached)+1, math.Ceil(s[k].after)))
}
