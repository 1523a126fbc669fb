package tether

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"log/slog"
	"sync"

	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/status"
)

// ErrGone is the error of every call once the client has gone.
var ErrGone = errors.New("the client that runs it has gone")

// Line is the host's end of one client's stream. It is safe for concurrent use.
type Line struct {
	sender *Sender[Request]
	gone   chan struct{}

	mu      sync.Mutex
	last    uint64
	waiting map[uint64]chan *Reply
}

// Accept returns the line, and the client's request to deploy.
func Accept(stream io.ReadWriter) (*Line, []byte, error) {
	decoder := gob.NewDecoder(stream)
	var first Reply
	if err := decoder.Decode(&first); err != nil {
		return nil, nil, err
	}
	l := &Line{sender: NewSender[Request](stream), gone: make(chan struct{}), waiting: map[uint64]chan *Reply{}}
	go l.receive(decoder)
	return l, first.Body, nil
}

// receive ends with the stream, or when the client says that it is done, by a message that answers nothing.
func (l *Line) receive(decoder *gob.Decoder) {
	defer close(l.gone)
	for {
		reply := new(Reply)
		if decoder.Decode(reply) != nil || reply.ID == 0 {
			return
		}
		if waiting := l.take(reply.ID); waiting != nil {
			waiting <- reply
		}
	}
}

func (l *Line) take(id uint64) chan *Reply {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.waiting, id)
	return l.waiting[id]
}

// Gone is closed once the client has gone, or is done.
func (l *Line) Gone() <-chan struct{} { return l.gone }

// Close sends what is left. The stream is its caller's to close.
func (l *Line) Close() { l.sender.Close() }

// Tell sends a request that needs no reply.
func (l *Line) Tell(r Request) {
	if l.sender != nil {
		l.sender.Send(&r)
	}
}

// Log passes on a line of the application's log.
func (l *Line) Log(level slog.Level, text string) { l.Tell(Request{Op: Log, Level: level, Text: text}) }

// call returns a reply even with an error.
func (l *Line) call(ctx context.Context, r Request) (*Reply, error) {
	answer := make(chan *Reply, 1)
	l.mu.Lock()
	l.last++
	r.ID = l.last
	l.waiting[r.ID] = answer
	l.mu.Unlock()
	defer l.take(r.ID)
	l.Tell(r)
	select {
	case reply := <-answer:
		if reply.Failure != "" {
			return reply, errors.New(reply.Failure)
		}
		return reply, nil
	case <-l.gone:
		return new(Reply), ErrGone
	case <-ctx.Done():
		l.Tell(Request{Op: Cancel, ID: r.ID})
		return new(Reply), ctx.Err()
	}
}

func (l *Line) do(ctx context.Context, r Request) error {
	_, err := l.call(ctx, r)
	return err
}

// Publish puts the draft of a step's file in its place, or has its table forget the run.
func (l *Line) Publish(ctx context.Context, step int) error {
	return l.do(ctx, Request{Op: Publish, Index: step})
}

// Settle tells a step's folder of a checkpoint.
func (l *Line) Settle(ctx context.Context, step int, mark []byte, ended, whole bool) error {
	return l.do(ctx, Request{Op: Settle, Index: step, Mark: mark, Ended: ended, Whole: whole})
}

// TakeBack has the file of rejected records forget what came after a mark, unless that is to be kept.
func (l *Line) TakeBack(ctx context.Context, mark saved.Rejects, keep bool) (saved.Rejects, error) {
	reply, err := l.call(ctx, Request{Op: TakeBack, Rejects: mark, Keep: keep})
	return reply.Rejects, err
}

// SetAside appends to that file.
func (l *Line) SetAside(ctx context.Context, rejections []status.Rejection) (saved.Rejects, error) {
	reply, err := l.call(ctx, Request{Op: SetAside, Rejections: rejections})
	return reply.Rejects, err
}

// Lines has those of a host, by application. The zero value is ready to use.
type Lines struct{ all sync.Map }

// Add reports whether the name was free.
func (l *Lines) Add(app string, line *Line) bool {
	_, taken := l.all.LoadOrStore(app, line)
	return !taken
}

// Remove frees a name.
func (l *Lines) Remove(app string) { l.all.Delete(app) }

// Has reports whether an application has a line.
func (l *Lines) Has(app string) bool {
	_, has := l.all.Load(app)
	return has
}

// Of returns an application's line. If it has none, as after a restart of the host, that is one whose client has gone.
func (l *Lines) Of(app string) *Line {
	if line, has := l.all.Load(app); has {
		return line.(*Line)
	}
	dead := &Line{gone: make(chan struct{}), waiting: map[uint64]chan *Reply{}}
	close(dead.gone)
	return dead
}
