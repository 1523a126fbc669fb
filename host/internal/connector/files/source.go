package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/provenance"
)

// Open starts reading, just after the mark if there is one. Pipes and streams
// have no marks, and go on from wherever they are.
func (o SourceOptions) Open(ctx context.Context, env connector.Env, from connector.Mark) (connector.Source, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	if env.Shards > 1 {
		return nil, fmt.Errorf("%s cannot be shared out among shards: each would read all of it", o)
	}
	if env.Log == nil {
		env.Log = slog.New(slog.DiscardHandler)
	}
	if name := streamName(o.File, o.Stream); name != "" {
		in := env.Inputs[name]
		if in == nil {
			return nil, noStream(env, o, "read")
		}
		return openStream(o, env, in)
	}
	if info, err := env.FS.Stat(o.File); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return openFIFO(o, env)
	}
	at, err := parseSourceMark(from)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o, err)
	}
	if o.Follow && o.Format == decode.Bytes {
		return openInbox(ctx, o, env, at)
	}
	if o.Follow {
		return openFollower(ctx, o, env, at)
	}
	return openSequence(ctx, o, env, at)
}

func noStream(env connector.Env, stream fmt.Stringer, use string) error {
	if env.FS.Confined() {
		return fmt.Errorf("%w: a host's %s is for admins; weir run --cluster uses your own", allow.ErrOutside, stream)
	}
	return fmt.Errorf("this host has no %s to %s", stream, use)
}

// input describes one of the source's inputs to a decoder.
func (o SourceOptions) input(env connector.Env, name string, in io.Reader, live bool) decode.Input {
	return decode.Input{Reader: in, Name: name, Live: live, WantsJSON: env.WantsJSON, Log: env.Log}
}

func (o SourceOptions) newReader(env connector.Env, name string, in io.Reader, live bool) *decode.Reader {
	return decode.NewReader(o.input(env, name, in, live), o.Options)
}

// describeFile says which file a chunk is from, if that is asked for.
func describeFile(chunk *connector.Chunk, env connector.Env, path string) {
	if env.Metadata {
		chunk.Metadata = []provenance.Metadata{{File: path}}
	}
}

// errStopped ends the reading of a file that keeps whatever was not read.
var errStopped = errors.New("the source was stopped")

// control lets Stop and the context of the call in progress reach the
// io.Reader underneath a decoder.
type control struct {
	ctx     context.Context
	stopped chan struct{}
	once    sync.Once
}

func newControl(ctx context.Context) *control {
	return &control{ctx: ctx, stopped: make(chan struct{})}
}

// Stop ends the input early.
func (c *control) Stop() { c.once.Do(func() { close(c.stopped) }) }

// interrupted returns why reading should end now, if it should.
func (c *control) interrupted() error {
	select {
	case <-c.stopped:
		return errStopped
	default:
		return c.ctx.Err()
	}
}

// poller paces the looks at something that cannot be waited for.
type poller struct {
	delay time.Duration
	// woken, if set, ends a wait early.
	woken <-chan struct{}
}

// wait sleeps a little longer each time, unless ctx ends or stopped closes.
func (p *poller) wait(ctx context.Context, stopped <-chan struct{}) error {
	p.delay = min(max(2*p.delay, minPoll), maxPoll)
	timer := time.NewTimer(p.delay)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-p.woken:
		return nil
	case <-stopped:
		return errStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}
