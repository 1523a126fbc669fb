package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/framing"
)

// The first byte of a stream's opening frame says what the rest of it names.
const (
	kindStream = 's'
	kindCall   = 'c'
)

// Stream is a reliable byte stream. It is a net.Conn.
type Stream struct {
	stream  *quic.Stream
	conn    *conn
	release func()
	writing sync.Mutex
	// admitted is set on the side that has accepted the stream.
	admitted context.Context
}

// Context ends with an accepted stream, and has what the gate has put in it.
func (s *Stream) Context() context.Context { return s.admitted }

func (s *Stream) Read(p []byte) (int, error) { return s.stream.Read(p) }

func (s *Stream) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.stream.Write(p)
}

// Close ends both directions. What has been written is still delivered, unless a Write is under way.
func (s *Stream) Close() error {
	if !s.writing.TryLock() {
		s.Abort()
		return nil
	}
	defer s.writing.Unlock()
	s.stream.CancelRead(0) // or the stream would count against the peer's limit for ever
	_ = s.stream.Close()   // fails only if the peer has stopped reading
	s.release()
	return nil
}

// Abort ends both directions and drops what is unsent.
func (s *Stream) Abort() {
	s.stream.CancelRead(0)
	s.stream.CancelWrite(0)
	s.release()
}

// Peer returns the name of the other side, which is empty for a guest.
func (s *Stream) Peer() string { return s.conn.remote.Name }

// LocalAddr implements net.Conn.
func (s *Stream) LocalAddr() net.Addr { return s.conn.LocalAddr() }

// RemoteAddr implements net.Conn.
func (s *Stream) RemoteAddr() net.Addr { return s.conn.RemoteAddr() }

// SetDeadline implements net.Conn.
func (s *Stream) SetDeadline(t time.Time) error { return s.stream.SetDeadline(t) }

// SetReadDeadline implements net.Conn.
func (s *Stream) SetReadDeadline(t time.Time) error { return s.stream.SetReadDeadline(t) }

// SetWriteDeadline implements net.Conn.
func (s *Stream) SetWriteDeadline(t time.Time) error { return s.stream.SetWriteDeadline(t) }

// HandleStream gives each stream of a protocol to handler, in a goroutine. The handler owns the stream.
func (e *Endpoint) HandleStream(protocol string, handler func(*Stream)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.handlers[protocol] = handler
}

// Open returns a stream once the peer has accepted it.
func (e *Endpoint) Open(ctx context.Context, id string, lane Lane, protocol string) (*Stream, error) {
	open := func() (*Stream, error) { return e.openOnce(ctx, id, lane, protocol) }
	s, err := whileBusy(ctx, open)
	if errors.Is(err, errConnectionLost) {
		// The connection may have been to an earlier process. No handler has been given any data.
		return whileBusy(ctx, open)
	}
	return s, err
}

func (e *Endpoint) openOnce(ctx context.Context, id string, lane Lane, protocol string) (*Stream, error) {
	opening, err := openingFrame(kindStream, protocol)
	if err != nil {
		return nil, err
	}
	s, err := e.newStream(ctx, id, lane)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, s.Abort)
	if _, err = s.Write(opening); err == nil {
		_, err = framing.ReadReply(s)
	}
	if !stop() || err != nil {
		s.Abort()
		return nil, e.explain(ctx, err)
	}
	return s, nil
}

func openingFrame(kind byte, name string) ([]byte, error) {
	if len(name) > framing.MaxName {
		return nil, fmt.Errorf("a name of %d bytes is %w: the limit is %d", len(name), fault.ErrTooLarge, framing.MaxName)
	}
	return framing.AppendFrame(nil, append([]byte{kind}, name...)), nil
}

func (e *Endpoint) newStream(ctx context.Context, id string, lane Lane) (*Stream, error) {
	c, err := e.connect(ctx, id, lane)
	if err != nil {
		return nil, err
	}
	stream, err := c.OpenStreamSync(ctx)
	if err != nil {
		return nil, e.explain(ctx, err)
	}
	return c.wrap(stream), nil
}

var errConnectionLost = fmt.Errorf("%w: the connection was lost", fault.ErrUnreachable)

// explain names the real reason for a stream's failure.
func (e *Endpoint) explain(ctx context.Context, err error) error {
	closed, _ := errors.AsType[*quic.ApplicationError](err)
	switch {
	case closed != nil && closed.ErrorCode == expelled:
		return fmt.Errorf("%w: its user was removed", fault.ErrWrongToken)
	case ctx.Err() != nil:
		return ctx.Err()
	case e.loops.Context().Err() != nil:
		return fault.ErrClosed
	case refused(err):
		return errBusy
	case errors.Is(err, net.ErrClosed): // all of quic-go's connection errors
		return fmt.Errorf("%w (%v)", errConnectionLost, err) //nolint:errorlint // quic-go's types are not part of the API
	}
	return err
}

// dispatch reads the opening frame of an incoming stream and runs what it names.
func (e *Endpoint) dispatch(s *Stream) {
	opening, err := framing.ReadFrame(s, 1+framing.MaxName)
	if err != nil || len(opening) == 0 {
		s.Abort()
		return
	}
	kind, name := opening[0], string(opening[1:])
	ctx, err := e.admit(s, name)
	if err != nil {
		_ = framing.WriteReply(s, nil, err)
		_ = s.Close()
		return
	}
	if kind == kindCall {
		e.answer(ctx, s, name)
		return
	}
	e.mu.Lock()
	handler := e.handlers[name]
	e.mu.Unlock()
	if kind != kindStream || handler == nil {
		_ = framing.WriteReply(s, nil, fmt.Errorf("unknown protocol %q", name))
		_ = s.Close()
		return
	}
	if framing.WriteReply(s, nil, nil) != nil {
		s.Abort()
		return
	}
	s.admitted = ctx
	handler(s)
}
