package ingress

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/deployment"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/profiler"
	"github.com/weir/weir/host/internal/spec"
	"github.com/weir/weir/sdk/abi"
)

// sources is the union that a flow reads.
type sources struct {
	list             []*source
	started, stopped bool
	// cutShort says that they were stopped before their end.
	cutShort  bool
	stoppedAt time.Time
	// heldBack says that a source had to wait since the planner was last told.
	heldBack bool
	// offered counts arrivals since then, a paced source's overdue records included.
	offered float64
	since   time.Time
}

type source struct {
	connector.Source
	index       int
	name        string
	live, paced bool
	endless     bool    // a file that is followed, or repeated for ever
	buffer      *device // nil unless the pace has one

	// unmarked says that the last records came with no position to return to.
	unmarked       bool
	ended, blocked bool
	backlog        int64
	done           float64
}

func (in *Ingress) openSources(d *deployment.Deployment, positions []connector.Mark) (opened []*source, err error) {
	for i, stored := range d.Sources {
		options, err := spec.SourceOf(stored)
		if err != nil {
			return opened, err
		}
		env := in.Env
		env.Dir, env.Log = filepath.Join(env.Dir, "source-"+strconv.Itoa(i)), in.Log.Logger()
		env.WantsJSON = d.WantsJSON()
		var from connector.Mark
		if i < len(positions) {
			from = positions[i]
		}
		s := &source{index: i, name: stored.Label, paced: stored.Paced, endless: stored.Endless}
		if s.Source, err = options.Open(in.ctx, env, from); err != nil {
			return opened, fmt.Errorf("source: %w", err)
		}
		if s.live = s.Live(); stored.Buffer > 0 {
			s.buffer = &device{span: stored.Buffer}
		}
		opened = append(opened, s)
	}
	return opened, nil
}

// startReading reads each live source on its own, and the files one after another so that their order is fixed.
// A file that never ends starts in its turn, and the next does not wait for it.
func (in *Ingress) startReading() {
	if in.sources.started {
		return
	}
	in.sources.started, in.sources.since = true, time.Now()
	if in.sources.stopped {
		in.sources.stop()
	}
	for _, s := range in.sources.list {
		if s.live {
			in.tasks.Go(func() { in.read(s) })
		}
	}
	in.tasks.Go(func() {
		for _, s := range in.sources.list {
			switch {
			case s.live:
			case s.endless:
				in.tasks.Go(func() { in.read(s) })
			default:
				in.read(s)
			}
		}
	})
}

func (in *Ingress) read(s *source) {
	const capacity = connector.ChunkBytes + connector.ChunkBytes/8
	account := in.Pool.NewAccount()
	if !s.live {
		account.Claim(int(message.Bulk), 1)
	}
	var scratch abi.Records
	var held *buffer.Buffer
	var g gatherer
	for limit := in.arrive(s, nil, nil, 0, nil); limit > 0; {
		if scratch == nil {
			scratch, held = buffer.New(capacity)
		}
		chunk := connector.Chunk{Records: scratch}
		var err error
		cpu := profiler.Process.Measure(func() { err = s.Read(in.ctx, &chunk, limit) })
		g.date(time.Now(), &chunk)
		var memory *buffer.Buffer
		if len(chunk.Records) < capacity/2 {
			chunk.Records = slices.Clone(chunk.Records)
		} else {
			scratch, memory = nil, held
		}
		limit = in.arrive(s, &chunk, memory, cpu, err)
		account.Spend(in.ctx, cpu)
		in.gather(&g, s, &chunk, cpu)
	}
}

// arrive takes the outcome of a read, if there was one, and waits for room. It
// returns the limit of the next read, or 0 if there is none to make.
func (in *Ingress) arrive(s *source, chunk *connector.Chunk, memory *buffer.Buffer, cpu time.Duration, err error) (limit int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	now := time.Now()
	switch {
	case in.exit || in.ctx.Err() != nil:
		return 0
	case errors.Is(err, io.EOF):
		s.ended = true
	case err != nil:
		// What was read before the fault is still delivered.
		s.ended, in.intake.fault = true, fmt.Errorf("source %s: %w", s.name, err)
		in.sources.stop()
	case chunk != nil:
		in.admit(now, s, chunk, memory, cpu)
	}
	in.advance(now)
	for !s.ended && !in.exit && !in.hasRoom(s) {
		s.blocked, in.sources.heldBack = true, in.sources.heldBack || !s.paced
		in.room.Wait()
	}
	s.blocked = false
	switch {
	case s.ended || in.exit:
		return 0
	case in.drops(s):
		return liveRead
	}
	return in.batchLimit()
}

// drops reports whether a source is read at its own speed, whatever is dropped for it.
func (in *Ingress) drops(s *source) bool { return s.live && (in.shedder != nil || s.buffer != nil) }

func (in *Ingress) hasRoom(s *source) bool {
	q := in.intake.queueOf(s)
	if in.drops(s) {
		return q.bytes < 2*intakeBytes
	}
	return q.bytes < intakeBytes/8 && q.count < 4*in.batchLimit()
}

func (s *sources) stop() {
	s.stoppedAt = cmp.Or(s.stoppedAt, time.Now())
	s.stopped, s.cutShort = true, s.cutShort || !s.started || !s.ended()
	for _, source := range s.list {
		source.Stop()
	}
}

func (s *sources) close() {
	for _, source := range s.list {
		_ = source.Close() // Nothing more is read or committed.
	}
}

func (s *sources) any(is func(*source) bool) bool { return slices.ContainsFunc(s.list, is) }

func (s *sources) ended() bool { return !s.any(func(s *source) bool { return !s.ended }) }

func (s *sources) live() bool { return s.any(func(s *source) bool { return s.live }) }

func (s *sources) progress() (done float64) {
	for _, source := range s.list {
		done += source.done / float64(len(s.list))
	}
	return done
}

// device can hold only the records of the last span.
type device struct {
	span     time.Duration
	arrivals []arrival
	size     int
}

type arrival struct {
	at    time.Time
	count int
}

// overrun returns how many of the arriving records do not fit beside those held.
func (b *device) overrun(a arrival, held int) int {
	b.arrivals, b.size = append(b.arrivals, a), b.size+a.count
	for a.at.Sub(b.arrivals[0].at) > b.span {
		b.arrivals, b.size = b.arrivals[1:], b.size-b.arrivals[0].count
	}
	return min(a.count, max(0, held+a.count-b.size))
}
