package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/cluster/admin"
	"github.com/weir/weir/host/internal/cluster/supervisor"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/run/tether"
	"github.com/weir/weir/host/internal/run/tether/client"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
)

// leavePatience bounds the wait for a host to say that it has removed an application. It does that anyway.
const leavePatience = 5 * time.Second

// AttachOptions say what the connectors of attached applications get. They are those of a [Config].
type AttachOptions struct {
	Inputs      map[string]io.Reader
	Outputs     map[string]io.Writer
	RejectedDir string
	Log         *slog.Logger
}

// Attached runs applications whose stages are in a cluster, and whose sources and sinks are in this process.
// The cluster removes them at Close, or once it has lost this process. It is safe for concurrent use.
type Attached struct {
	client  *Client
	conn    *overlay.Client
	options AttachOptions
	dir     string
	reopen  connector.Listeners

	mu   sync.Mutex
	runs map[string]*attachedRun
}

type attachedRun struct {
	*client.Run
	stream overlay.Stream
	// name is the application's in the cluster, once it has started.
	name string
}

// Attach needs a client that was dialled.
func (c *Client) Attach(options AttachOptions) (_ *Attached, err error) {
	conn, dialled := c.caller.(*overlay.Client)
	if !dialled {
		return nil, errors.New("only a dialled client can attach applications")
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if options.RejectedDir, err = filepath.Abs(cmp.Or(options.RejectedDir, defaultRejectedDir)); err != nil {
		return nil, err
	}
	return &Attached{client: c, conn: conn, options: options, dir: temporaryFlows(), runs: map[string]*attachedRun{}}, nil
}

// Start runs an application whose input is files or streams. If its name is in use in the cluster, it gets another there.
func (a *Attached) Start(ctx context.Context, app *Application) error {
	d, err := a.client.compile(ctx, app)
	if err != nil {
		return err
	}
	if err := admin.CheckRun(d); err != nil {
		return err
	}
	admin.Attach(d)
	request, err := json.Marshal(admin.DeployRequest{Deployment: d})
	if err != nil {
		return err
	}
	d.Inherit(nil) // Its sinks get the lineages that they have in a local run.
	stream, err := a.conn.Open(ctx, overlay.Data, tether.Protocol)
	if err != nil {
		return err
	}
	run := &attachedRun{stream: stream, Run: client.Start(stream, request, client.Config{
		Deployment: d, RejectedFile: supervisor.Folders{Rejected: a.options.RejectedDir}.RejectedFile(d.Name),
		Env: connector.Env{
			App: d.Name, Shards: 1, Dir: filepath.Join(a.dir, d.Name), Inputs: a.options.Inputs, Outputs: a.options.Outputs,
			Reopen: &a.reopen, Log: a.options.Log.With("app", d.Name),
		},
	})}
	if run.name, err = run.Name(ctx); err != nil {
		run.close()
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.runs[d.Name] != nil {
		run.close()
		return fmt.Errorf("%s is already attached", d.Name)
	}
	a.runs[d.Name] = run
	return nil
}

func (r *attachedRun) close() {
	r.Finish()
	select {
	case <-r.Done():
	case <-time.After(leavePatience):
	}
	r.stream.Abort()
	<-r.Done()
}

// with calls a method of the client on an application's name in the cluster.
func (a *Attached) with(ctx context.Context, app string, method func(context.Context, string) error) error {
	a.mu.Lock()
	run := a.runs[app]
	a.mu.Unlock()
	if run == nil {
		return fmt.Errorf("%s is not attached", app)
	}
	return method(ctx, run.name)
}

// Stop is [Client.Stop].
func (a *Attached) Stop(ctx context.Context, app string) error {
	return a.with(ctx, app, a.client.Stop)
}

// Wait is [Client.Wait].
func (a *Attached) Wait(ctx context.Context, app string) error {
	return a.with(ctx, app, a.client.Wait)
}

// Status reports on the cluster's hosts, and on the attached applications under their own names.
func (a *Attached) Status(ctx context.Context) (status.Report, error) {
	whole, err := a.client.Status(ctx)
	report := whole
	report.Apps = []status.App{}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(a.runs)) {
		app, found := whole.App(a.runs[name].name)
		if !found {
			app = status.App{State: status.Failed, Error: "it was removed from the cluster", Stages: []status.Stage{}}
		}
		app.Name = name
		report.Apps = append(report.Apps, app)
	}
	return report, err
}

// Reopen is [Host.Reopen].
func (a *Attached) Reopen() { a.reopen.Call() }

// Close removes the applications from the cluster, whether or not they are done. It leaves the client open.
func (a *Attached) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	var closing sync.WaitGroup
	for _, run := range a.runs {
		closing.Go(run.close)
	}
	closing.Wait()
	clear(a.runs)
	return os.RemoveAll(a.dir)
}
