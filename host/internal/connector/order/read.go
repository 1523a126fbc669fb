package order

import (
	"container/heap"
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/weir/weir/host/internal/connector"
)

const forever = time.Duration(math.MaxInt64)

// answer is the outcome of reading a member.
type answer struct {
	member *member
	chunk  *connector.Chunk
	err    error
	at     time.Time
}

// replenish reads a finite member until it has two records in hand or ends, so that how it is cut makes no difference.
func (s *source) replenish(ctx context.Context, m *member) error {
	for in := m.inputs[""]; in.count < 2 && !m.exhausted; {
		if m.source == nil {
			opened, err := m.Open(m.latest)
			if err != nil {
				s.fail(m, err)
				return nil
			}
			m.source = opened
			s.opened++
		}
		chunk := m.newChunk()
		err := m.source.Read(ctx, chunk, min(max(heldRecords/len(s.members), minRead), maxRead))
		if ctx.Err() != nil {
			return ctx.Err()
		}
		s.take(answer{member: m, chunk: chunk, err: err})
	}
	// Of many files most are not due for a long time, so they take a place only at their second turn.
	if m.source != nil && (m.exhausted || s.opened > maxOpen || !s.primed && len(s.members) > maxOpen) {
		_ = m.source.Close() // It was only read.
		m.source = nil
		s.opened--
	}
	return nil
}

// listen takes what open members have answered, and asks those that have room for more.
// It returns how long the first record must wait for the inputs that have none.
func (s *source) listen() (wait time.Duration) {
	for len(s.answers) > 0 {
		s.take(<-s.answers)
	}
	now := time.Now()
	for _, m := range s.open {
		patience := s.regulate(m, now)
		wait = max(wait, patience)
		if m.asked.IsZero() && !m.exhausted && (patience > 0 || m.bytes < readAhead) {
			m.asked = now
			chunk := m.newChunk()
			s.reads.Go(func() {
				err := m.source.Read(s.life, chunk, maxRead)
				s.answers <- answer{m, chunk, err, time.Now()}
			})
		}
	}
	return wait
}

// regulate pauses the inputs of a member that are ahead, and returns how long the others are waited for.
func (s *source) regulate(m *member, now time.Time) (patience time.Duration) {
	pauser, canPause := m.source.(connector.Pauser)
	for _, in := range m.inputs {
		patience = max(patience, m.patience(in, s.idle, now))
		if full := in.bytes >= readAhead || in.paused && in.bytes >= readAhead/2; canPause && full != in.paused && !m.exhausted {
			in.paused = full
			pauser.Pause(in.name, full)
		}
	}
	if patience > 0 && !canPause && m.bytes >= maxUnpaused {
		s.warnOnce("unpaused", "order holds %d MiB of %s while it waits for one of its inputs, and now goes on without that one", maxUnpaused>>20, m.Label)
		return 0
	}
	return patience
}

// take acts on an answer.
func (s *source) take(a answer) {
	m := a.member
	if !m.Finite {
		m.listened += a.at.Sub(m.asked)
		m.asked = time.Time{}
	}
	switch {
	case m.exhausted:
	case errors.Is(a.err, io.EOF):
		m.end(!s.halted)
	case a.err != nil:
		s.fail(m, a.err)
	case s.resumes && a.chunk.Mark != nil:
		m.end(false)
	default:
		s.admit(m, a.chunk)
	}
}

func (s *source) admit(m *member, chunk *connector.Chunk) {
	s.queue.place(m.admit(chunk, s.times))
	for _, r := range chunk.Rejected {
		s.out.reject(new(chunk.Place), r)
	}
	s.out.chunk.Lost += chunk.Lost
	// A source may move its mark without a record, to keep its position from expiring.
	s.out.moved = s.out.moved || chunk.Count == 0 && chunk.Mark != nil
	if doubt := s.times.parser.Doubt(); doubt != "" {
		s.log.Warn("order: " + s.times.name + " " + doubt)
	}
}

// fail ends the reading. The error is returned once what cannot be read again has been passed on.
func (s *source) fail(m *member, err error) {
	if s.fault == nil {
		s.fault = err
	}
	m.end(false)
	s.Suspend()
	s.halt()
}

// halt acts on Stop or Suspend. What finite members hold is left, as is what others hold that will be read again.
func (s *source) halt() {
	s.halted = true
	s.resumes = s.suspended.Load()
	for _, m := range s.members {
		if m.Finite || s.resumes && m.marked {
			m.end(m.complete)
			for _, in := range m.inputs {
				if in.index >= 0 {
					heap.Remove(&s.queue, in.index)
				}
			}
		}
	}
}
