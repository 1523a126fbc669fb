package mesh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/quic-go/quic-go"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/framing"
)

// Method answers a call. Its context ends when the caller goes away.
type Method func(ctx context.Context, request []byte) ([]byte, error)

// Handle registers a typed method.
func Handle[Req, Resp any](e *Endpoint, name string, handler func(context.Context, Req) (Resp, error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.methods[name] = func(ctx context.Context, body []byte) ([]byte, error) {
		request, err := framing.Unmarshal[Req](body)
		if err != nil {
			return nil, fmt.Errorf("bad request for %s: %w", name, err)
		}
		response, err := handler(ctx, request)
		if err != nil {
			return nil, err
		}
		return framing.Marshal(response)
	}
}

// Call runs a peer's method at most once. A large request takes the Bulk lane, whatever lane says.
func Call[Req, Resp any](ctx context.Context, e *Endpoint, id string, lane Lane, name string, request Req) (Resp, error) {
	var none Resp
	body, err := framing.Marshal(request)
	if err == nil {
		err = framing.CheckBody("request", body)
	}
	if err != nil {
		return none, err
	}
	if id == e.id {
		body, err = e.callSelf(ctx, name, body)
	} else {
		body, err = whileBusy(ctx, func() ([]byte, error) { return e.callPeer(ctx, id, lane, name, body) })
	}
	if err != nil {
		return none, err
	}
	response, err := framing.Unmarshal[Resp](body)
	if err != nil {
		return none, fmt.Errorf("bad reply from %s: %w", name, err)
	}
	return response, nil
}

// callSelf behaves like a call to a peer: it shares no memory with the method, and returns when ctx ends.
func (e *Endpoint) callSelf(ctx context.Context, name string, request []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var (
		reply   []byte
		failure error
		done    = make(chan struct{})
	)
	request = bytes.Clone(request)
	inner, cancel := context.WithCancel(e.serving.Context())
	defer cancel()
	started := e.serving.Go(func() {
		defer close(done)
		reply, failure = e.run(inner, name, request)
	})
	if !started {
		return nil, fault.ErrClosed
	}
	select {
	case <-done:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-inner.Done():
		return nil, fault.ErrClosed
	}
	if failure != nil {
		return nil, fault.NewRemote(fault.Code(failure), failure.Error())
	}
	return bytes.Clone(reply), nil
}

func (e *Endpoint) callPeer(ctx context.Context, id string, lane Lane, name string, request []byte) ([]byte, error) {
	opening, err := openingFrame(kindCall, name)
	if err != nil {
		return nil, err
	}
	if len(request) > framing.Small {
		lane = Bulk
	}
	s, err := e.newStream(ctx, id, lane)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, s.Abort)()
	var reply []byte
	// A peer that refuses the call does not read the request, but replies.
	if err = framing.WriteFrame(s, opening, request); err == nil || stoppedReading(err) {
		_ = s.stream.Close()
		reply, err = framing.ReadReply(s)
	}
	if err != nil {
		s.Abort()
		return nil, e.explain(ctx, err)
	}
	s.stream.CancelRead(0)
	s.release()
	return reply, nil
}

func stoppedReading(err error) bool {
	stopped, is := errors.AsType[*quic.StreamError](err)
	return is && stopped.Remote
}

func (e *Endpoint) answer(ctx context.Context, s *Stream, name string) {
	request, err := framing.ReadFrame(s, framing.MaxBody)
	var reply []byte
	if err == nil {
		reply, err = e.run(ctx, name, request)
	}
	if len(reply) > framing.Small {
		s.stream.SetPriority(bulkUrgency, true)
	}
	_ = framing.WriteReply(s, reply, err) // if this fails, nobody is left to tell
	_ = s.Close()
}

func (e *Endpoint) run(ctx context.Context, name string, request []byte) (reply []byte, err error) {
	e.mu.Lock()
	method := e.methods[name]
	e.mu.Unlock()
	if method == nil {
		return nil, fmt.Errorf("unknown method %q", name)
	}
	defer func() {
		if cause := recover(); cause != nil {
			e.log.Error("a handler panicked", "method", name, "cause", cause, "stack", string(debug.Stack()))
			reply = nil
			err = fmt.Errorf("method %s panicked: %v", name, cause)
		}
	}()
	reply, err = method(ctx, request)
	if err != nil {
		return nil, err
	}
	return reply, framing.CheckBody("reply", reply)
}
