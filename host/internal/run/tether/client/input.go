package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/run/tether"
)

// An input reads ahead, so that a round trip carries much. More would make Ctrl-C wait for more work.
const (
	aheadChunks = 32
	aheadBytes  = 4 << 20
)

// input is an open source.
type input struct {
	source connector.Source
	// paced says that reading ahead would hide a backlog.
	paced   bool
	reading sync.WaitGroup
	close   func()
	// wake tells the reader that there is room, and filled the host's request that there is something to take.
	wake, filled chan struct{}

	mu sync.Mutex
	// ask is the host's latest request, and asked says that it is waiting.
	ask    tether.Request
	asked  bool
	chunks []connector.Chunk
	bytes  int
	end    error
}

func (r *Run) openInput(request tether.Request, reply *tether.Reply) error {
	inputs := r.Deployment.Inputs()
	if request.Index < 0 || request.Index >= len(inputs) {
		return fmt.Errorf("the host asks for input %d of %d", request.Index, len(inputs))
	}
	ctx, cancel := context.WithCancel(r.ctx)
	source, err := spec.OpenInput(ctx, r.Deployment, request.Index, func(source int) connector.Env {
		env := r.Env
		env.Dir = filepath.Join(env.Dir, fmt.Sprint("source-", source))
		env.WantsJSON = request.WantsJSON
		env.Metadata = request.Metadata
		return env
	}, request.Mark)
	if err != nil {
		cancel()
		return err
	}
	in := &input{source: source, paced: inputs[request.Index].Paced, wake: make(chan struct{}, 1), filled: make(chan struct{}, 1)}
	in.close = sync.OnceFunc(func() {
		cancel()
		in.reading.Wait()
		_ = source.Close() // Nothing more is read or committed.
	})
	in.reading.Go(func() { in.read(ctx) })
	reply.Live = source.Live()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inputs[request.ID] = in
	return nil
}

func (in *input) perform(ctx context.Context, request tether.Request, reply *tether.Reply) error {
	switch request.Op {
	case tether.Read:
		return in.take(ctx, request, reply)
	case tether.Commit:
		return in.source.Commit(ctx, request.Mark)
	default:
		in.close()
		return nil
	}
}

func signal(waiter chan struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

func (in *input) read(ctx context.Context) {
	for {
		ask, wanted := in.wanted()
		if !wanted {
			select {
			case <-in.wake:
				continue
			case <-ctx.Done():
				return
			}
		}
		chunk := connector.Chunk{Records: make([]byte, 0, in.expected(ask)), Room: ask.Room}
		err := in.source.Read(ctx, &chunk, ask.Limit)
		in.add(chunk, err)
		if err != nil {
			return
		}
	}
}

// expected is the room to start a chunk with. A live source's may be a single record.
func (in *input) expected(ask tether.Request) int {
	if in.source.Live() {
		return 0
	}
	return min(aheadBytes, max(0, ask.Room+ask.Room/8))
}

func (in *input) wanted() (tether.Request, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.paced || in.ask.ID == 0 {
		return in.ask, in.asked && len(in.chunks) == 0
	}
	return in.ask, len(in.chunks) < aheadChunks && in.bytes < aheadBytes
}

func (in *input) add(chunk connector.Chunk, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	defer signal(in.filled)
	in.end = err
	if err != nil {
		return
	}
	in.chunks = append(in.chunks, chunk)
	in.bytes += len(chunk.Records)
	for _, rejected := range chunk.Rejected {
		in.bytes += len(rejected.Bytes)
	}
}

// take waits until there is something to hand over.
func (in *input) take(ctx context.Context, request tether.Request, reply *tether.Reply) error {
	for {
		chunks, end := in.swap(request)
		for _, chunk := range chunks {
			reply.Chunks = append(reply.Chunks, tether.Pack(chunk))
		}
		if errors.Is(end, io.EOF) {
			reply.Ended = true
			return nil
		}
		if len(chunks) > 0 || end != nil {
			return end
		}
		select {
		case <-in.filled:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (in *input) swap(request tether.Request) (chunks []connector.Chunk, end error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	defer signal(in.wake)
	chunks = in.chunks
	in.chunks = nil
	in.bytes = 0
	in.ask = request
	in.asked = len(chunks) == 0
	return chunks, in.end
}
