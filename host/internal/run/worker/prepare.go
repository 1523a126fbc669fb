package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/sidefile"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/claim"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/run/applog"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/overlay"
)

const (
	methodPrepare = "flow.prepare/1"
	methodWarm    = "flow.warm/1"
)

// staysWarm is how long a module stays in memory once it was warmed or its epoch has ended, for a change or a move that is about to need it.
const staysWarm = 3 * time.Second

// Assignment is a host's part in one epoch of a flow.
type Assignment struct {
	Flow       string                 `json:"flow"`
	Epoch      uint64                 `json:"epoch"`
	Shard      int                    `json:"shard"`
	Ingress    string                 `json:"ingress"`
	Deployment *deployment.Deployment `json:"deployment"`
	Feed       connector.Feed         `json:"feed"`
	// Steps are those that the host may be given.
	Steps []int `json:"steps"`
	// Homes has the host of each stateful stage and sink.
	Homes []string `json:"homes"`
	// Next is the first batch after the checkpoint.
	Next uint64 `json:"next"`
	// Saved has each step's snapshot or mark in the checkpoint.
	Saved map[int]saved.Step `json:"saved,omitempty"`
}

// Prepared is the answer to an Assignment.
type Prepared struct {
	Incarnation uint64 `json:"incarnation"`
	// Marks says where each sink starts.
	Marks map[int][]byte `json:"marks,omitempty"`
	// Failure says why the host cannot run its part, if trying again would not help.
	Failure string `json:"failure,omitempty"`
}

// passing is a fault that may pass, such as a module whose holders are all down.
type passing struct{ error }

// Prepare has host load, warm and restore its components.
func Prepare(ctx context.Context, node *overlay.Node, host string, a Assignment) (Prepared, error) {
	return overlay.Call[Assignment, Prepared](ctx, node, host, methodPrepare, a)
}

// Warm has host fetch and compile modules, so that preparing them is quick.
func Warm(ctx context.Context, node *overlay.Node, host string, hashes []string) error {
	_, err := overlay.Call[[]string, struct{}](ctx, node, host, methodWarm, hashes)
	return err
}

func (w *Worker) warm(ctx context.Context, hashes []string) (struct{}, error) {
	for _, hash := range hashes {
		module, err := w.load(ctx, hash)
		if err != nil {
			return struct{}{}, err
		}
		time.AfterFunc(staysWarm, module.Close)
	}
	return struct{}{}, nil
}

func (w *Worker) load(ctx context.Context, hash string) (*sandbox.Module, error) {
	wasm, err := w.Module(ctx, hash)
	if err != nil {
		return nil, passing{err}
	}
	return sandbox.Load(ctx, wasm)
}

func (w *Worker) prepare(ctx context.Context, a Assignment) (Prepared, error) {
	f, err := w.install(a)
	if err != nil {
		return Prepared{}, err
	}
	select {
	case <-ctx.Done():
		return Prepared{}, ctx.Err()
	case <-f.prepared:
	}
	reply := Prepared{Incarnation: w.Links.Incarnation(), Marks: f.marks}
	if errors.As(f.failure, new(passing)) {
		return Prepared{}, f.failure
	} else if f.failure != nil {
		reply.Failure = f.failure.Error()
	}
	return reply, nil
}

// install returns the flow of the assignment's epoch, and starts it unless it is there.
func (w *Worker) install(a Assignment) (*flow, error) {
	if a.Deployment == nil || w.Outdated(a) {
		return nil, errors.New("the application was removed or moved")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.flows[a.Flow]
	switch {
	case w.closed:
		return nil, errors.New("the host is stopping")
	case old != nil && old.Epoch > a.Epoch:
		return nil, errors.New("the application has moved on to a later epoch")
	case old != nil && old.Epoch == a.Epoch && old.ctx.Err() == nil:
		return old, nil
	}
	f := newFlow(w, a)
	w.flows[a.Flow] = f
	go f.live(old)
	return f, nil
}

// open starts the stages, then the sinks, so that a stage that cannot start truncates no file.
func (f *flow) open(old *flow) error {
	for _, sinks := range []bool{false, true} {
		if sinks && old != nil {
			old.close()
		}
		for _, step := range f.Steps {
			if (f.Deployment.Steps[step].Sink != nil) != sinks {
				continue
			}
			if err := f.openStep(step, old); err != nil {
				if f.ctx.Err() != nil || errors.Is(err, claim.ErrTaken) {
					err = passing{err}
				}
				return fmt.Errorf("%s: %w", f.Deployment.Describe(step), err)
			}
		}
	}
	return nil
}

func (f *flow) openStep(index int, old *flow) (err error) {
	step := f.Deployment.Steps[index]
	c := &component{index: index, step: step, use: profiler.UseOf(f.Deployment, step)}
	f.components[index] = c
	if step.Sink != nil {
		return f.openSink(c, f.Saved[index].Mark)
	}
	if c.module, err = f.load(step.Module); err != nil {
		return err
	}
	c.files, err = sidefile.Fetch(f.ctx, f.worker.Node, step.Files)
	if err != nil {
		return passing{err}
	}
	if step.Keyed != nil {
		return f.openKeyed(c, old)
	}
	snapshot, err := f.restore(c, old)
	if err != nil {
		return passing{err}
	}
	defer snapshot.Release()
	operator, err := stage.Start(f.ctx, step, f.Deployment.Secret, c.loaded(), snapshot, f.worker.Scratch)
	if err == nil {
		c.instances.put(operator)
	}
	return err
}

// load spares the stages that share a module the reading and hashing of it.
func (f *flow) load(hash string) (*sandbox.Module, error) {
	for _, c := range f.components {
		if c != nil && c.module != nil && c.step.Module == hash {
			return c.module.Share(), nil
		}
	}
	return f.worker.load(f.ctx, hash)
}

func (f *flow) openSink(c *component, mark []byte) (err error) {
	env := f.worker.Env(f.Deployment, f.Shard)
	env.Feed = f.Feed
	env.Lineage = f.Deployment.Lineage(c.index)
	// A sink that is added on the way is not given the records before.
	env.KeepOld = env.KeepOld || f.Next > 0 && !f.Feed.Lasting
	env.Partial = f.Deployment.MayBePartial(c.index, f.Feed.Finite)
	env.Log = applog.Forward(func(level slog.Level, text string) {
		f.notify(message.Notice{Topic: message.Logged, Step: c.index, Log: message.Log{Level: level, Text: text}})
	})
	env.Faults = connector.NewFaults(func(fault string) { c.fault.Store(&fault) })
	switch writer := spec.Writer(f.Deployment, f.Epoch); {
	case len(c.step.Hosts) > 1:
		env.Writer = writer
	case c.step.Sink.Path != "" && env.Patient && f.Deployment.Moves():
		// After a restart only this tells the host that an ingress was replaced, until its catalog has caught up.
		if _, err := claim.Take(allow.FS{}, claim.Within(env.Dir), writer); err != nil {
			return err
		}
	}
	sink, err := f.connect(c, env, mark)
	if err != nil {
		return err
	}
	c.sink, c.wake = sink, make(chan struct{}, 1)
	f.marks[c.index], err = sink.Sync(f.ctx)
	return err
}

func (f *flow) connect(c *component, env connector.Env, mark []byte) (connector.Sink, error) {
	if f.Deployment.Attached != nil {
		return f.worker.Tether(f.Deployment).OpenSink(f.ctx, c.index, env, mark)
	}
	options, err := spec.SinkOf(c.step.Sink)
	if err != nil {
		return nil, err
	}
	return options.Open(f.ctx, env, mark)
}
