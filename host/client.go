package host

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/sidefile"
	"github.com/weir/weir/host/internal/cluster/admin"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/planner"
)

// Client manages a cluster through one of its hosts. It is safe for concurrent use.
type Client struct {
	caller overlay.Caller
	host   string
	token  *overlay.Token
}

// Dial connects to the host at addr.
func Dial(ctx context.Context, addr string, token overlay.Token) (*Client, error) {
	conn, err := overlay.Dial(ctx, addr, token)
	if err != nil {
		return nil, err
	}
	return &Client{caller: conn, host: conn.Name(), token: &token}, nil
}

// Close ends the connection of a dialled client.
func (c *Client) Close() error {
	if conn, dialled := c.caller.(*overlay.Client); dialled {
		return conn.Close()
	}
	return nil
}

func call[Req, Resp any](ctx context.Context, c *Client, method admin.Method[Req, Resp], req Req) (Resp, error) {
	return method.Call(ctx, c.caller, c.host, req)
}

// Register checks the module in a file and makes it the newest version of a name. Running applications keep the module they were deployed with.
func (c *Client) Register(ctx context.Context, name, path string) (status.Service, error) {
	wasm, err := strict.ReadFile(path, sandbox.MaxModule)
	if err != nil {
		return status.Service{}, err
	}
	hash, err := overlay.PutBlob(ctx, c.caller, wasm)
	if err != nil {
		return status.Service{}, err
	}
	service, err := call(ctx, c, admin.Register, admin.Registration{Name: name, Module: hash})
	if err != nil {
		return service, fmt.Errorf("%s: %w", path, err)
	}
	return service, nil
}

// DeployOptions say what a deployment may cost an application of the same name.
type DeployOptions struct {
	// DiscardState allows a change that loses a stage's state or the source's position.
	DiscardState bool
	// Restart runs the application from the start of its input, and writes file sinks anew.
	// It rewinds a broker, and keeps under another name any file that it may not be able to make again.
	Restart bool
	// StateDir is where a host with no DataDir keeps the checkpoint of an application that reads
	// a broker or HTTP, until that is done. Default: "weir-state" beside the application's file.
	StateDir string
}

// Outcome is what Deploy did.
type Outcome string

// The outcomes of Deploy.
const (
	Started   = Outcome(admin.Started)
	Changed   = Outcome(admin.Changed)
	Unchanged = Outcome(admin.Unchanged)
)

// Deploy starts an application, or changes the running one of the same name, and waits for that to take effect.
func (c *Client) Deploy(ctx context.Context, app *Application, options DeployOptions) (Outcome, error) {
	applied, err := c.Apply(ctx, app, options)
	return applied.Outcome, err
}

// Applied is what a deployment did.
type Applied struct {
	Outcome Outcome
	// Revision is the application's latest, as History counts.
	Revision int
	// Changes says for people how it differs from the one before, and Notes what else they should know.
	Changes, Notes []string
}

// Apply is Deploy, and says what it has changed.
func (c *Client) Apply(ctx context.Context, app *Application, options DeployOptions) (Applied, error) {
	if _, dialled := c.caller.(*overlay.Client); dialled && app.ReadsStdin() && app.spec.Sources[0].Host == nil {
		return Applied{}, fmt.Errorf("%s: the source would read the stdin of the host %s, not this one; "+
			"use weir run, or give the source a `host` if that is meant", app.spec.File, c.host)
	}
	folders, err := app.stateFolders(options.StateDir)
	if err != nil {
		return Applied{}, err
	}
	d, err := c.compile(ctx, app)
	if err != nil {
		return Applied{}, err
	}
	did, err := call(ctx, c, admin.Deploy, admin.DeployRequest{Deployment: d, DiscardState: options.DiscardState, Restart: options.Restart, Folders: folders})
	return Applied{Outcome: Outcome(did.Outcome), Revision: did.Revision, Changes: did.Changes, Notes: did.Notes}, err
}

// compile sends the cluster the modules and files that it lacks.
func (c *Client) compile(ctx context.Context, app *Application) (*deployment.Deployment, error) {
	return app.compile(ctx, func(wasm []byte) (string, error) { return overlay.PutBlob(ctx, c.caller, wasm) },
		func(files *sidefile.Local) (deployment.Files, error) {
			defer files.Close()
			return files.Store(ctx, c.caller)
		})
}

// Status reports on every host and application.
func (c *Client) Status(ctx context.Context) (status.Report, error) {
	return call(ctx, c, admin.Status, admin.None{})
}

// Services returns the cost table.
func (c *Client) Services(ctx context.Context) (status.Services, error) {
	return call(ctx, c, admin.Services, admin.None{})
}

// Problem returns the cluster as the planner sees it: measured costs, and the rates last planned for.
func (c *Client) Problem(ctx context.Context) (*planner.Problem, error) {
	return call(ctx, c, admin.Problem, admin.None{})
}

// Logs returns an application's recent lines that come after a time.
func (c *Client) Logs(ctx context.Context, app string, after time.Time) ([]status.LogLine, error) {
	return call(ctx, c, admin.Logs, admin.LogsRequest{App: app, After: after})
}

// Stop ends an application's input. What it has read is processed, and then it is done.
func (c *Client) Stop(ctx context.Context, app string) error {
	_, err := call(ctx, c, admin.Stop, app)
	return err
}

// Wait returns once an application is done or has failed. Status says which.
func (c *Client) Wait(ctx context.Context, app string) error {
	_, err := call(ctx, c, admin.Wait, app)
	return err
}

// Remove stops an application, waits for it to drain unless force is set, and deletes its state.
func (c *Client) Remove(ctx context.Context, app string, force bool) error {
	_, err := call(ctx, c, admin.Remove, admin.Removal{App: app, Force: force})
	return err
}

// Leaves says what removing an application would leave on its brokers, in a sentence for each.
func (c *Client) Leaves(ctx context.Context, app string) ([]string, error) {
	return call(ctx, c, admin.Leaves, app)
}

// Drain moves work off a host and returns what can run nowhere else. The host takes no more until Undrain or a restart.
func (c *Client) Drain(ctx context.Context, host string) (pinned []string, err error) {
	return call(ctx, c, admin.Drain, admin.DrainRequest{Host: host})
}

// Undrain lets a drained host take work again.
func (c *Client) Undrain(ctx context.Context, host string) error {
	_, err := call(ctx, c, admin.Drain, admin.DrainRequest{Host: host, Undo: true})
	return err
}

// Forget removes a host that is gone for good.
func (c *Client) Forget(ctx context.Context, host string) error {
	_, err := call(ctx, c, admin.Forget, host)
	return err
}
