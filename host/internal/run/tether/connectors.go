package tether

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/sdk/abi"
)

// OpenInput opens one of the deployment's inputs on the client.
func (l *Line) OpenInput(ctx context.Context, input int, env connector.Env, from connector.Mark) (connector.Source, error) {
	reply, err := l.call(ctx, Request{Op: OpenInput, Index: input, Mark: from, WantsJSON: env.WantsJSON, Metadata: env.Metadata})
	if err != nil {
		return nil, err
	}
	return &source{line: l, handle: reply.ID, live: reply.Live}, nil
}

// source takes all the chunks that the client has read ahead, in one round trip.
type source struct {
	line   *Line
	handle uint64
	live   bool
	// end follows the chunks in hand.
	inHand []Chunk
	end    error
}

func (s *source) Read(ctx context.Context, chunk *connector.Chunk, limit int) error {
	for len(s.inHand) == 0 {
		if s.end != nil {
			return s.end
		}
		reply, err := s.line.call(ctx, Request{Op: Read, Handle: s.handle, Limit: limit, Room: chunk.Room})
		s.inHand = reply.Chunks
		s.end = err
		if reply.Ended {
			s.end = io.EOF
		}
	}
	next := s.inHand[0]
	s.inHand[0] = Chunk{}
	s.inHand = s.inHand[1:]
	return next.unpack(chunk)
}

func (s *source) Live() bool { return s.live }

func (s *source) Commit(ctx context.Context, mark connector.Mark) error {
	return s.line.do(ctx, Request{Op: Commit, Handle: s.handle, Mark: mark})
}

func (s *source) Stop() { s.line.Tell(Request{Op: Stop, Handle: s.handle}) }

func (s *source) Close() error {
	s.line.Tell(Request{Op: Close, Handle: s.handle})
	return nil
}

// OpenSink opens the sink of a step on the client.
func (l *Line) OpenSink(ctx context.Context, step int, env connector.Env, from connector.Mark) (connector.Sink, error) {
	reply, err := l.call(ctx, Request{Op: OpenSink, Index: step, Mark: from, Feed: env.Feed, Partial: env.Partial})
	if err != nil {
		return nil, err
	}
	return &sink{line: l, step: step, handle: reply.ID, epoch: ctx, traces: reply.Traces}, nil
}

type sink struct {
	line   *Line
	step   int
	handle uint64
	// epoch ends when nobody waits for the sink any more.
	epoch  context.Context
	traces bool
	table  provenance.Table
}

func (s *sink) Trace(table provenance.Table) {
	if s.traces {
		s.table = table
	}
}

func (s *sink) Write(ctx context.Context, records abi.Records) ([]connector.Refused, error) {
	reply, err := s.line.call(ctx, Request{Op: Write, Index: s.step, Handle: s.handle, Records: records, Table: s.table})
	if err != nil || len(reply.Refused) == 0 {
		return nil, err
	}
	var origins []uint32
	for origin := range records.All() {
		origins = append(origins, origin)
	}
	slices.Sort(origins)
	if len(reply.Refused) > len(origins) || slices.ContainsFunc(reply.Refused, func(r connector.Refused) bool {
		_, given := slices.BinarySearch(origins, r.Origin)
		return !given
	}) {
		return nil, errors.New("the client refused records that it was not given")
	}
	return reply.Refused, nil
}

func (s *sink) Flush(ctx context.Context) error {
	return s.line.do(ctx, Request{Op: Flush, Index: s.step, Handle: s.handle})
}

func (s *sink) End(ctx context.Context, stopped bool) error {
	return s.line.do(ctx, Request{Op: End, Whole: !stopped, Index: s.step, Handle: s.handle})
}

func (s *sink) Sync(ctx context.Context) (connector.Mark, error) {
	reply, err := s.line.call(ctx, Request{Op: Sync, Index: s.step, Handle: s.handle})
	if err == nil && !json.Valid(reply.Mark) {
		return nil, errors.New("the client sent a malformed mark")
	}
	return reply.Mark, err
}

func (s *sink) Close() error {
	return s.line.do(s.epoch, Request{Op: Close, Index: s.step, Handle: s.handle})
}
