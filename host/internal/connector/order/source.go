package order

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
)

// Open merges members from just after a mark, or from the start if it is nil. Ties go to the earlier member.
func (o *Options) Open(env connector.Env, members []Member, from connector.Mark) (connector.Source, error) {
	at, err := parseMark(from)
	if err != nil {
		return nil, err
	}
	if err := at.check(members); err != nil {
		return nil, err
	}
	s := &source{
		idle: o.idle(), log: env.Log, metadata: env.Metadata, warned: map[string]bool{},
		answers: make(chan answer, len(members)), stopped: make(chan struct{}),
	}
	s.times, err = o.newTimes()
	if err != nil {
		return nil, err
	}
	s.life, s.cancel = context.WithCancel(context.Background())
	for rank, spec := range members {
		m := newMember(spec, rank, at.Members[spec.Key])
		s.members = append(s.members, m)
		if m.Finite {
			continue
		}
		opened, err := m.Open(m.mark)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		m.source = opened
		s.open = append(s.open, m)
	}
	return s, nil
}

type source struct {
	times    *times
	idle     time.Duration
	log      *slog.Logger
	metadata bool
	// open has the members that are not finite. Each is read on a goroutine of its own.
	members, open []*member

	life      context.Context
	cancel    context.CancelFunc
	reads     sync.WaitGroup
	answers   chan answer
	stopped   chan struct{}
	stop      sync.Once
	suspended atomic.Bool

	// The rest belongs to Read.
	queue queue
	out   output
	// primed says that every finite member has been read from, and opened counts those that are open.
	primed bool
	opened int
	// halted says that a stop has been acted on, and resumes that another run will go on from the mark.
	halted, resumes bool
	fault           error
	told            []provenance.Input
	warned          map[string]bool
}

// Live is false if any member can wait, since its records must not be shed.
func (s *source) Live() bool {
	return len(s.open) == len(s.members) && !slices.ContainsFunc(s.open, func(m *member) bool { return !m.source.Live() })
}

func (s *source) Read(ctx context.Context, chunk *connector.Chunk, limit int) error {
	s.out.begin(chunk, limit, len(s.members))
	if err := s.prime(ctx); err != nil {
		return err
	}
	for {
		stopped := s.stopped
		if s.heed() {
			stopped = nil
		}
		wait := s.listen()
		for wait == 0 && len(s.queue) > 0 && !s.out.full() {
			ranDry, err := s.pass(ctx)
			if err != nil {
				return err
			}
			if ranDry {
				wait = s.listen()
			}
		}
		over := len(s.queue) == 0 && !slices.ContainsFunc(s.members, func(m *member) bool { return !m.exhausted })
		if !over {
			s.tell()
		}
		switch {
		case s.out.any():
			return s.finish()
		case over && s.fault != nil:
			return s.fault
		case over:
			return io.EOF
		}
		var idled <-chan time.Time
		if wait > 0 && wait < forever && len(s.queue) > 0 {
			idled = time.After(wait)
		}
		select {
		case a := <-s.answers:
			s.take(a)
		case <-idled:
		case <-stopped:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// heed acts on a stop, and reports whether there has been one.
func (s *source) heed() bool {
	select {
	case <-s.stopped:
		if !s.halted {
			s.halt()
		}
	default:
	}
	return s.halted
}

func (s *source) prime(ctx context.Context) error {
	for i := 0; !s.primed && i < len(s.members) && !s.heed(); i++ {
		if s.members[i].Finite {
			if err := s.replenish(ctx, s.members[i]); err != nil {
				return err
			}
		}
	}
	s.primed = true
	return nil
}

// pass moves the first record to the output, and reports whether that leaves an open input with none.
func (s *source) pass(ctx context.Context) (ranDry bool, err error) {
	in := s.queue[0]
	m, r := in.member, in.pop()
	s.queue.place(in)
	if r.time == noTime {
		s.out.reject(r.place, connector.Rejected{Position: r.place.First + int64(r.origin), Bytes: slices.Clone(r.bytes), Reason: r.reason})
	} else {
		if r.time < in.last && !s.warned["unsorted"] {
			place, at := r.place.At(r.place.First + int64(r.origin))
			s.warnOnce("unsorted", "%s %s %d is earlier than the record before it; order merges inputs, and does not sort them", place.Name, place.Unit, at)
		}
		in.last = r.time
		s.out.add(r)
		if s.metadata {
			s.out.describe(r, m.Name)
		}
	}
	if m.Finite && in.count < 2 {
		return false, s.replenish(ctx, m)
	}
	return in.count == 0, nil
}

// tell says whether the merged input is caught up, if that has changed. It is not while it holds a record.
func (s *source) tell() {
	caughtUp := len(s.queue) == 0
	for _, m := range s.open {
		for _, in := range m.inputs {
			caughtUp = caughtUp && (in.ended || in.caughtUp)
		}
	}
	if s.told == nil || s.told[0].CaughtUp != caughtUp {
		s.told = []provenance.Input{{CaughtUp: caughtUp}}
		s.out.chunk.Inputs = s.told
	}
}

// finish gives the chunk its mark and its progress.
func (s *source) finish() (err error) {
	at := mark{Version: markVersion, Members: map[string]position{}}
	for _, m := range s.members {
		if p, ok := m.position(); ok {
			at.Members[m.Key] = p
		}
		s.out.chunk.Done += m.done / float64(len(s.members))
	}
	if len(s.open) > 0 {
		s.out.chunk.Done = 0
	}
	if len(at.Members) > 0 {
		s.out.chunk.Mark, err = json.Marshal(at)
	}
	return err
}

func (s *source) warnOnce(kind, format string, args ...any) {
	if !s.warned[kind] {
		s.warned[kind] = true
		s.log.Warn(fmt.Sprintf(format, args...))
	}
}

func (s *source) Commit(ctx context.Context, stored connector.Mark) error {
	if len(s.open) == 0 {
		return nil
	}
	at, err := parseMark(stored)
	for _, m := range s.open {
		if own := at.Members[m.Key].Mark; own != nil {
			err = errors.Join(err, m.source.Commit(ctx, own))
		}
	}
	return err
}

// Stop ends the input. What is held of open members is still passed on, in order.
func (s *source) Stop() {
	s.stop.Do(func() {
		close(s.stopped)
		for _, m := range s.open {
			if s.suspended.Load() {
				connector.Suspend(m.source)
			} else {
				m.source.Stop()
			}
		}
	})
}

// Suspend implements [connector.Suspender]. To pass on what is held would change the order.
func (s *source) Suspend() {
	s.suspended.Store(true)
	s.Stop()
}

func (s *source) Close() (err error) {
	s.cancel()
	s.reads.Wait()
	for _, m := range s.members {
		if m.source != nil {
			err = errors.Join(err, m.source.Close())
		}
	}
	return err
}
