// Package client is the end of a tether that has the files. It opens only what its own copy of the deployment names.
package client

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/internal/run/ingress"
	"github.com/weir/weir/host/internal/run/tether"
)

// Config is what the connectors of a run get.
type Config struct {
	Deployment *deployment.Deployment
	Env        connector.Env
	// RejectedFile is used unless the application names its own.
	RejectedFile string
}

// Run serves one application's connectors to the host of its ingress.
type Run struct {
	Config
	sender  *tether.Sender[tether.Reply]
	rejects *ingress.Rejects
	// started gets the first answer to the request to deploy.
	started chan tether.Request
	// ctx ends with the stream, and cause says how that ended.
	ctx     context.Context
	end     context.CancelCauseFunc
	done    chan struct{}
	working sync.WaitGroup

	mu      sync.Mutex
	cancels map[uint64]context.CancelFunc
	inputs  map[uint64]*input
	outputs map[int]*output
}

// Start sends the request to deploy, and serves the stream until that ends.
func Start(stream io.ReadWriter, request []byte, config Config) *Run {
	r := &Run{
		Config: config, sender: tether.NewSender[tether.Reply](stream), rejects: ingress.NewRejects(config.RejectedFile, config.Deployment),
		started: make(chan tether.Request, 1), done: make(chan struct{}),
		cancels: map[uint64]context.CancelFunc{}, inputs: map[uint64]*input{}, outputs: map[int]*output{},
	}
	r.ctx, r.end = context.WithCancelCause(context.Background())
	for _, step := range config.Deployment.Sinks() {
		r.outputs[step] = &output{stored: config.Deployment.Steps[step].Sink, refused: map[int64][]connector.Refused{}}
	}
	r.sender.Send(&tether.Reply{Body: request})
	go r.serve(gob.NewDecoder(stream))
	return r
}

// Name waits for the application to start, and returns the name that it has in the cluster.
func (r *Run) Name(ctx context.Context) (string, error) {
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case answer := <-r.started:
		if answer.Op == tether.Refused {
			return "", errors.New(answer.Text)
		}
		return answer.Text, nil
	}
}

// Finish has the host remove the application, and end the stream.
func (r *Run) Finish() { r.sender.Send(&tether.Reply{}) }

// Done is closed once the stream has ended, and the connectors are closed.
func (r *Run) Done() <-chan struct{} { return r.done }

func (r *Run) serve(decoder *gob.Decoder) {
	defer close(r.done)
	for r.ctx.Err() == nil {
		var request tether.Request
		if err := decoder.Decode(&request); err != nil {
			r.end(err)
		} else {
			r.dispatch(request)
		}
	}
	r.dispatch(tether.Request{Op: tether.Refused, Text: fmt.Sprintf("the host has gone: %v", context.Cause(r.ctx))})
	r.working.Wait()
	for _, in := range r.inputs {
		in.close()
	}
	for _, out := range r.outputs {
		_ = out.close() // What it could still lose was never acknowledged.
	}
	r.rejects.Close()
	r.sender.Close()
}

// dispatch keeps the order of what needs no reply, and does the rest side by side.
func (r *Run) dispatch(request tether.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch request.Op {
	case tether.Started, tether.Refused:
		select {
		case r.started <- request:
		default:
		}
	case tether.Log:
		r.Env.Log.Log(r.ctx, request.Level, request.Text)
	case tether.Cancel:
		if cancel := r.cancels[request.ID]; cancel != nil {
			cancel()
		}
	case tether.Stop:
		if in := r.inputs[request.Handle]; in != nil {
			in.source.Stop()
		}
	default:
		ctx, cancel := context.WithCancel(r.ctx)
		r.cancels[request.ID] = cancel
		in := r.inputs[request.Handle]
		r.working.Go(func() {
			defer cancel()
			r.answer(ctx, request, in)
		})
	}
}

func (r *Run) answer(ctx context.Context, request tether.Request, in *input) {
	reply := tether.Reply{ID: request.ID}
	if err := r.perform(ctx, request, in, &reply); err != nil {
		reply.Failure = err.Error()
	}
	if request.ID != 0 {
		r.sender.Send(&reply)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.cancels, request.ID)
}

func (r *Run) perform(ctx context.Context, request tether.Request, in *input, reply *tether.Reply) (err error) {
	out := r.outputs[request.Index]
	switch op := request.Op; {
	case op == tether.OpenInput:
		err = r.openInput(request, reply)
	case op == tether.TakeBack:
		reply.Rejects, err = r.rejects.TakeBack(ctx, request.Rejects, request.Keep)
	case op == tether.SetAside:
		reply.Rejects, err = r.rejects.SetAside(ctx, request.Rejections)
	case in != nil:
		err = in.perform(ctx, request, reply)
	case out == nil:
		err = fmt.Errorf("the host asks for step %d, which is no sink", request.Index)
	case op == tether.Publish && out.stored.Kind == deployment.Postgres:
		err = spec.Conclude(ctx, r.Deployment, request.Index, out.env(r.Env))
	case op == tether.Publish:
		err = files.Publish(r.Env.FS, out.stored.Path)
	case op == tether.Settle:
		err = out.settlement(request).Settle(r.Env.FS)
	default:
		err = out.perform(ctx, r, request, reply)
	}
	return err
}
