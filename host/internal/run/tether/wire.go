// Package tether runs an application whose connectors are on a client's machine. The host of its ingress sends
// the client a [Request] for each call of a source or a sink, over one stream that the client has opened.
// This package is the host's end. It trusts nothing that it is sent.
package tether

import (
	"bytes"
	"encoding/gob"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/status"
)

// Protocol names the stream. The client's first message has a Body, the request to deploy.
const Protocol = "admin.run/1"

// Op is what a request asks for.
type Op int

// The operations. Those from Started on get no reply.
const (
	OpenInput Op = iota + 1
	Read
	Commit
	OpenSink
	Write
	Flush
	End
	Sync
	Close
	Publish
	Settle
	TakeBack
	SetAside

	// Started has the application's name in Text, and Refused why it has none.
	Started
	Refused
	Stop
	Cancel
	Log
)

// Request has the fields that its Op needs.
type Request struct {
	// ID is that of the reply. For Cancel it is the request's to cancel.
	ID uint64
	Op Op
	// Index is that of an input or a step, and Handle the ID of the request that opened it.
	Index  int
	Handle uint64
	// Feed and Partial are a sink's Env, and WantsJSON and Metadata a source's.
	Feed                         connector.Feed
	Partial, WantsJSON, Metadata bool
	Mark                         []byte
	Limit, Room                  int
	Records, Table               []byte
	// Ended and Whole are those of a settlement. Whole also goes with End.
	Ended, Whole bool
	Rejects      saved.Rejects
	Keep         bool
	Rejections   []status.Rejection
	Level        slog.Level
	Text         string
}

// Reply answers a request.
type Reply struct {
	ID uint64
	// Failure is the text of an error. It comes after the Chunks, and so does the end of the input.
	Failure string
	Ended   bool
	Body    []byte
	// Live describes a source, and Traces a sink.
	Live, Traces bool
	Chunks       []Chunk
	Refused      []connector.Refused
	Mark         []byte
	Rejects      saved.Rejects
}

// Sender sends messages without waiting. It copies them, so their senders must bound how many they have under way.
type Sender[T Request | Reply] struct {
	mu      sync.Mutex
	encoder *gob.Encoder
	pending bytes.Buffer
	wake    chan struct{}
	closed  bool
	done    chan struct{}
}

// NewSender writes to w until Close. It leaves it to whoever reads the stream to notice that it has failed.
func NewSender[T Request | Reply](w io.Writer) *Sender[T] {
	s := &Sender[T]{wake: make(chan struct{}, 1), done: make(chan struct{})}
	s.encoder = gob.NewEncoder(&s.pending)
	go func() {
		defer close(s.done)
		var spare []byte
		for range s.wake {
			s.mu.Lock()
			next := s.pending.Bytes()
			s.pending = *bytes.NewBuffer(spare[:0])
			s.mu.Unlock()
			_, _ = w.Write(next)
			spare = next
		}
	}()
	return s
}

// Send does nothing after Close.
func (s *Sender[T]) Send(message *T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	if err := s.encoder.Encode(message); err != nil {
		panic(err) // The types always encode, and a buffer takes all.
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// closePatience bounds the wait for a peer that takes nothing.
const closePatience = 3 * time.Second

// Close waits until what was sent is written.
func (s *Sender[T]) Close() {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		close(s.wake)
	}
	s.mu.Unlock()
	select {
	case <-s.done:
	case <-time.After(closePatience):
	}
}
