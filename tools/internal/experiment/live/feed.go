// Package live runs experiments on real hosts in this process. It feeds them
// through streams and times their output from outside.
package live

import (
	"io"
	"strconv"
	"sync"
	"time"
)

const (
	defaultEvery = 5 * time.Millisecond
	// stampKey opens every record. Its value is the microseconds since origin at which the record was due.
	stampKey = `{"t":`
)

// origin makes stamps short, and monotonic.
var origin = time.Now()

// Feed is a live stream of JSON lines such as {"t":52000,"id":7}. Its schedule
// is absolute: records that are read late keep the time at which they were due,
// so back-pressure shows as latency. The zero value has a rate of 0.
type Feed struct {
	// Every is the time between clumps of records. Default: 5 ms.
	Every time.Duration
	// Fields, unless it is nil, appends more fields to a record, each after a comma.
	Fields func(dst []byte, id int64) []byte

	mu sync.Mutex
	// steps holds the rate in force and those that the reader has yet to reach.
	steps []rateStep
	end   time.Time
	sent  int64

	// Only the reader uses these.
	next    time.Time
	owed    float64
	pending []byte
}

type rateStep struct {
	from time.Time
	rate float64
}

// SetRate sets the records a second from now on.
func (f *Feed) SetRate(perSecond float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.steps = append(f.steps, rateStep{time.Now(), perSecond})
}

// End ends the stream after the records that are due by now.
func (f *Feed) End() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.end.IsZero() {
		f.end = time.Now()
	}
}

// Sent returns the number of records made so far.
func (f *Feed) Sent() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.sent
}

// Read waits for the next clump. The schedule starts at the first call.
func (f *Feed) Read(p []byte) (int, error) {
	if f.next.IsZero() {
		f.next = time.Now()
	}
	for len(f.pending) == 0 {
		time.Sleep(time.Until(f.next))
		for now := time.Now(); !f.next.After(now) && len(f.pending) < len(p); {
			if !f.addClump() {
				if len(f.pending) == 0 {
					return 0, io.EOF
				}
				break
			}
		}
	}
	n := copy(p, f.pending)
	f.pending = f.pending[:copy(f.pending, f.pending[n:])]
	return n, nil
}

// addClump reports false at the end of the stream.
func (f *Feed) addClump() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.end.IsZero() && f.next.After(f.end) {
		return false
	}
	every := f.Every
	if every <= 0 {
		every = defaultEvery
	}
	for len(f.steps) > 1 && !f.steps[1].from.After(f.next) {
		f.steps = f.steps[1:]
	}
	if len(f.steps) > 0 && !f.steps[0].from.After(f.next) {
		f.owed += f.steps[0].rate * every.Seconds()
	}
	for stamp := f.next.Sub(origin).Microseconds(); f.owed >= 1; f.owed-- {
		f.pending = strconv.AppendInt(append(f.pending, stampKey...), stamp, 10)
		f.pending = strconv.AppendInt(append(f.pending, `,"id":`...), f.sent, 10)
		if f.Fields != nil {
			f.pending = f.Fields(f.pending, f.sent)
		}
		f.pending = append(f.pending, "}\n"...)
		f.sent++
	}
	f.next = f.next.Add(every)
	return true
}
