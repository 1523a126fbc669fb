package supervisor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/overlay"
)

// These methods bring a sink's files into view, whether or not it is open. They return why they cannot, or "".
const (
	// methodPublish takes the path of a file, and methodSettle a files.Settlement.
	methodPublish = "sink.publish/1"
	methodSettle  = "sink.settle/1"
)

// settlePatience bounds the wait for a sink's host, where the next checkpoint or the sink's next start would do the same.
const settlePatience = 3 * time.Second

// forUser is a request about the files of an application that is confined to User, unless that is "".
type forUser[Request any] struct {
	User    string  `json:"user,omitempty"`
	Request Request `json:"request"`
}

// handleFiles answers with what act says, which gets only the files that the application may use.
func handleFiles[Request any](s *Supervisor, method string, act func(Request, allow.FS) (string, error)) {
	overlay.Handle(s.Node, method, func(_ context.Context, r forUser[Request]) (string, error) {
		return act(r.Request, s.Allowed.For(r.User))
	})
}

func (s *Supervisor) handlePublishing() {
	handleFiles(s, methodPublish, func(path string, disk allow.FS) (string, error) { return reason(files.Publish(disk, path)), nil })
	handleFiles(s, methodSettle, func(t files.Settlement, disk allow.FS) (string, error) { return reason(t.Settle(disk)), nil })
}

func reason(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// publish has each file that was written beside an earlier output take its place.
func (s *Supervisor) publish(ctx context.Context, d *deployment.Deployment) error {
	for _, i := range d.Sinks() {
		if sink := d.Steps[i].Sink; sink.Kind == deployment.File {
			if err := askSinkHost(ctx, s.Node, d, i, methodPublish, sink.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle tells folder sinks of a checkpoint.
func (s *Supervisor) settle(ctx context.Context, d *deployment.Deployment, c saved.Checkpoint) error {
	if !c.Done {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, settlePatience)
		defer cancel()
	}
	for _, i := range d.Sinks() {
		step := d.Steps[i]
		mark := c.Steps[step.ID].Mark
		if step.Sink.Kind != deployment.Folder || mark == nil && !c.Done {
			continue
		}
		err := askSinkHost(ctx, s.Node, d, i, methodSettle, files.Settlement{Folder: step.Sink.Path, Mark: mark, Ended: c.Done, Whole: c.Done && !c.Stopped})
		if err != nil && (c.Done || ctx.Err() == nil) {
			return err
		}
	}
	return nil
}

// EndFolders completes the files of each folder that old writes and d, which has taken its place, does not. d may be nil.
func (s *Supervisor) EndFolders(ctx context.Context, old, d *deployment.Deployment) error {
	ctx, cancel := context.WithTimeout(ctx, settlePatience)
	defer cancel()
	for _, i := range old.Sinks() {
		sink := old.Steps[i].Sink
		stays := d != nil && slices.ContainsFunc(d.Steps, func(s deployment.Step) bool { return s.Sink != nil && s.Sink.Path == sink.Path })
		if sink.Kind == deployment.Folder && !stays {
			if err := askSinkHost(ctx, s.Node, old, i, methodSettle, files.Settlement{Folder: sink.Path, Ended: true}); err != nil {
				return fmt.Errorf("the incomplete files of %s stay hidden there: %w", sink, err)
			}
		}
	}
	return nil
}

// askSinkHost waits for a host that does not answer, until ctx ends.
func askSinkHost[Request string | files.Settlement](ctx context.Context, node *overlay.Node, d *deployment.Deployment, sink int, method string, request Request) error {
	for {
		failure, err := overlay.Call[forUser[Request], string](ctx, node, d.Steps[sink].Hosts[0], method, forUser[Request]{d.ConfinedTo(), request})
		if failure != "" {
			return fmt.Errorf("%s: %s", d.Describe(sink), failure)
		}
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(confirmPause):
		}
	}
}
