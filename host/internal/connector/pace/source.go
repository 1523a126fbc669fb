package pace

import (
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
)

const markVersion = 1

// mark is a place in the schedule, and in the source behind it.
type mark struct {
	Version int            `json:"pace"`
	Sent    int64          `json:"sent"`
	Elapsed time.Duration  `json:"elapsed"`
	Source  connector.Mark `json:"source,omitempty"`
	// Schedule is the checksum of the options that Sent and Elapsed refer to. A mark without one fits any.
	Schedule uint32 `json:"schedule,omitempty"`
}

// parseMark also takes the mark of a source that had no pace.
func parseMark(from connector.Mark) (m mark, err error) {
	switch err := json.Unmarshal(from, &m); {
	case m.Version == 0:
		return mark{Source: from}, nil
	case err != nil || m.Version != markVersion:
		return m, errors.New("the checkpoint is not that of a paced source of this version")
	}
	return m, nil
}

// Unpaced returns the position for a source that has no pace, whether or not it had one when the mark was made.
func Unpaced(from connector.Mark) connector.Mark {
	if place, err := parseMark(from); err == nil {
		return place.Source
	}
	return from
}

// checksum tells schedules apart.
func (o Options) checksum() uint32 {
	o.Buffer = 0
	text, _ := json.Marshal(o) // They were read from JSON.
	return crc32.ChecksumIEEE(text)
}

// Open paces the source that open returns. Time spent closed is not made up for, and a changed schedule starts from its beginning.
func (o Options) Open(disk allow.FS, from connector.Mark, open func(from connector.Mark) (connector.Source, error)) (connector.Source, error) {
	place, err := parseMark(from)
	if err != nil {
		return nil, err
	}
	checksum := o.checksum()
	if place.Schedule != 0 && place.Schedule != checksum {
		place = mark{Source: place.Source}
	}
	steps, err := o.steps(disk)
	if err != nil {
		return nil, err
	}
	inner, err := open(place.Source)
	if err != nil {
		return nil, err
	}
	return &source{
		Source: inner, schedule: newSchedule(steps), checksum: checksum, stopped: make(chan struct{}),
		sent: place.Sent, resumed: place.Elapsed, woke: -longTick,
		tick: min(max(tick, time.Duration(o.Buffer)/ticksPerBuffer), longTick),
	}, nil
}

type source struct {
	connector.Source
	schedule schedule
	checksum uint32
	tick     time.Duration
	stopped  chan struct{}
	stop     sync.Once

	start         time.Time     // of the schedule; set by the first Read
	resumed, woke time.Duration // times in the schedule
	// sent counts the records returned, and released those that were due at the last wake-up.
	sent, released int64
}

func (s *source) Live() bool { return true }

func (s *source) Read(ctx context.Context, chunk *connector.Chunk, limit int) error {
	fresh := s.start.IsZero()
	if fresh {
		s.start = time.Now().Add(-s.resumed)
	}
	first, exists := s.schedule.timeOf(s.sent)
	if s.released <= s.sent {
		if err := s.sleep(ctx, max(first, s.woke+s.tick)); err != nil {
			return err
		}
		s.woke = time.Since(s.start)
		s.released = max(s.schedule.due(s.woke), s.sent+1)
	}
	if !exists {
		return io.EOF
	}
	draining := s.isStopped()
	if !draining {
		limit = int(min(int64(limit), min(s.released, s.schedule.due(first+maxSpan))-s.sent))
	}
	asked := time.Now()
	if err := s.Source.Read(ctx, chunk, max(limit, 1)); err != nil {
		return err
	}
	if fresh {
		// The wait for a pipe's first record is not made up for.
		s.start = s.start.Add(time.Since(asked))
	}
	// A replay is one input, whose files arrive one after another.
	chunk.Input = ""
	chunk.Inputs = nil
	s.sent += int64(chunk.Count + chunk.Shed + len(chunk.Rejected))
	now := time.Since(s.start)
	if !draining {
		chunk.Arrived = s.start.Add(first)
		chunk.Backlog = max(s.schedule.due(now)-s.sent, 0)
	}
	return s.annotate(chunk, now)
}

// annotate adds the place in the schedule to the chunk's progress and mark.
func (s *source) annotate(chunk *connector.Chunk, now time.Duration) (err error) {
	if last := s.schedule[len(s.schedule)-1]; last.end < never {
		chunk.Done = max(chunk.Done, min(float64(s.sent)/last.after, 1))
	}
	if chunk.Mark != nil {
		next, _ := s.schedule.timeOf(s.sent)
		chunk.Mark, err = json.Marshal(mark{markVersion, s.sent, min(now, next), chunk.Mark, s.checksum})
	}
	return err
}

// sleep waits for a time in the schedule, or for Stop.
func (s *source) sleep(ctx context.Context, until time.Duration) error {
	wait := until - time.Since(s.start)
	if wait <= 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.stopped:
	case <-time.After(wait):
	}
	return nil
}

func (s *source) isStopped() bool {
	select {
	case <-s.stopped:
		return true
	default:
		return false
	}
}

func (s *source) Commit(ctx context.Context, at connector.Mark) error {
	place, err := parseMark(at)
	if err != nil {
		return err
	}
	return s.Source.Commit(ctx, place.Source)
}

func (s *source) Stop() {
	s.Source.Stop()
	s.stop.Do(func() { close(s.stopped) })
}

// Suspend implements [connector.Suspender].
func (s *source) Suspend() {
	connector.Suspend(s.Source)
	s.Stop()
}
