package supervisor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/claim"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/overlay"
)

// These methods bring a sink's files into view, whether or not it is open. They return why they cannot, or "".
const (
	// methodPublish takes a publication, and methodSettle a files.Settlement.
	methodPublish = "sink.publish/1"
	methodSettle  = "sink.settle/1"
	// methodConclude takes a conclusion.
	methodConclude = "sink.conclude/1"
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

// publication is a file whose draft is whole, unless a later writer than Writer has begun on it.
type publication struct {
	Path   string       `json:"path"`
	App    string       `json:"app"`
	Writer claim.Writer `json:"writer"`
}

func (s *Supervisor) publishHere(p publication, disk allow.FS) (string, error) {
	err := claim.Check(disk, claim.Beside(p.Path), p.Writer)
	if d := s.Catalog.State().Apps[p.App]; err == nil && d != nil {
		err = claim.Check(allow.FS{}, claim.Within(s.flowDir(d, 0)), p.Writer)
	}
	if err != nil {
		return "", err
	}
	return reason(files.Publish(disk, p.Path)), nil
}

// conclusion is a PostgreSQL sink whose application has finished.
type conclusion struct {
	Deployment *deployment.Deployment `json:"deployment"`
	Step       int                    `json:"step"`
}

func (s *Supervisor) handlePublishing() {
	overlay.Handle(s.Node, methodConclude, func(ctx context.Context, r forUser[conclusion]) (string, error) {
		d := r.Request.Deployment
		return reason(spec.Conclude(ctx, d, r.Request.Step, s.Env(d, 0))), ctx.Err()
	})
	handleFiles(s, methodPublish, s.publishHere)
	handleFiles(s, methodSettle, func(t files.Settlement, disk allow.FS) (string, error) { return reason(t.Settle(disk)), nil })
}

func reason(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// publish has each file that was written beside an earlier output take its place. Only then may tables forget the run.
func (s *Supervisor) publish(ctx context.Context, d *deployment.Deployment, c saved.Checkpoint) error {
	writer := spec.Writer(d, flow.LastEpoch(c.Stamp.Term))
	for _, i := range d.Sinks() {
		if sink := d.Steps[i].Sink; sink.Kind == deployment.File {
			if err := askSinkHost(ctx, s, d, i, c, methodPublish, publication{Path: sink.Path, App: d.Name, Writer: writer}); err != nil {
				return err
			}
		}
	}
	for _, i := range d.Sinks() {
		if d.Steps[i].Sink.Kind == deployment.Postgres {
			if err := askSinkHost(ctx, s, d, i, c, methodConclude, conclusion{Deployment: d, Step: i}); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle tells folder sinks of a checkpoint, and Parquet files of the last.
func (s *Supervisor) settle(ctx context.Context, d *deployment.Deployment, c saved.Checkpoint) error {
	if !c.Done {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, settlePatience)
		defer cancel()
	}
	for _, i := range d.Sinks() {
		step := d.Steps[i]
		mark := c.Steps[step.ID].Mark
		if step.Sink.Converts && c.Done {
			if err := askSinkHost(ctx, s, d, i, c, methodSettle, files.Settlement{Parquet: step.Sink.Path, Whole: !c.Stopped}); err != nil {
				return err
			}
		}
		if step.Sink.Kind != deployment.Folder || mark == nil && !c.Done {
			continue
		}
		err := askSinkHost(ctx, s, d, i, c, methodSettle, files.Settlement{Folder: step.Sink.Path, Mark: mark, Ended: c.Done, Whole: c.Done && !c.Stopped})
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
			if err := askSinkHost(ctx, s, old, i, saved.Checkpoint{}, methodSettle, files.Settlement{Folder: sink.Path, Ended: true}); err != nil {
				return fmt.Errorf("the incomplete files of %s stay hidden there: %w", sink, err)
			}
		}
	}
	return nil
}

// sinkHost returns the host that had a sink at a checkpoint or, if that is gone, another of the sink's.
func (s *Supervisor) sinkHost(sink deployment.Step, c saved.Checkpoint) string {
	alive := catalog.Alive(s.Node)
	for _, host := range append([]string{c.Steps[sink.ID].Home}, sink.Hosts...) {
		if slices.Contains(sink.Hosts, host) && slices.Contains(alive, host) && s.Links.Watch(host, false).Silence < time.Second {
			return host
		}
	}
	return sink.Hosts[0]
}

// askSinkHost waits for a host that does not answer, until ctx ends.
func askSinkHost[Request publication | conclusion | files.Settlement](ctx context.Context, s *Supervisor, d *deployment.Deployment, sink int, c saved.Checkpoint, method string, request Request) error {
	if line := s.Tether(d); line != nil {
		return askClient(ctx, line, d, sink, request)
	}
	for {
		failure, err := overlay.Call[forUser[Request], string](ctx, s.Node, s.sinkHost(d.Steps[sink], c), method, forUser[Request]{d.ConfinedTo(), request})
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
