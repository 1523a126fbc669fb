//go:build !wasm

package optest

import (
	"time"

	"github.com/weir/weir/internal/watermark" //nolint:depguard // it stands in for the host, and is in no module
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// Today is the clock of a batch that is given none.
var Today = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// stamper keeps a keyed stage's time, as a host does.
type stamper struct {
	tracker              *watermark.Tracker // nil to follow the clock
	lateness, now, clock int64
	ordinal              uint64
}

func (s *stamper) useRules(r *sdk.TimeRules) {
	if r == nil {
		return
	}
	rules := watermark.Rules{Jump: r.Jump, Skew: r.Skew, Idle: r.Idle, FollowClock: r.FollowClock}
	s.lateness = r.Lateness
	if s.tracker == nil {
		s.tracker = watermark.New(rules)
	} else {
		s.tracker = watermark.Restore(rules, s.tracker.State())
	}
}

func (s *stamper) time() int64 {
	if s.tracker == nil {
		return s.clock
	}
	if t := s.tracker.Time(); t != keyed.Never {
		s.now = max(s.now, t-s.lateness)
	}
	return s.now
}

func (s *stamper) stamp(batch sdk.Batch) (header keyed.Header, records abi.Records) {
	if s.clock != 0 {
		header.Elapsed = uint32(max(0, batch.Clock/1e6-s.clock/1e6))
	}
	s.clock = max(s.clock, batch.Clock)
	if s.tracker != nil {
		s.tracker.Begin(batch.Inputs, s.clock, batch.Finite)
	}
	for i, content := range batch.Records {
		r, input := keyed.Record(content), -1
		if i < len(batch.From) {
			input = batch.From[i].Input
		}
		s.ordinal++
		r.Stamp(s.time(), s.ordinal, false)
		if r.Time() != keyed.Never {
			s.tracker.Observe(input, r.Time())
		}
		records = records.Append(uint32(i), r)
	}
	if s.tracker != nil && !batch.Stopped {
		s.tracker.End()
	}
	header.Now = s.time()
	return header, records
}

func (s *stamper) hurry(to int64) {
	if to == keyed.NoTimer {
		s.tracker.Hurry()
	} else if to != 0 {
		s.now = max(s.now, to)
	}
}
