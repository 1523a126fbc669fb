package host

import (
	"context"
	"fmt"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/cluster/admin"
	"github.com/weir/weir/host/status"
)

// History returns an application's latest revisions, oldest first.
func (c *Client) History(ctx context.Context, app string) ([]status.Revision, error) {
	return call(ctx, c, admin.History, app)
}

// Get returns the file of a revision, or of the latest for 0. It names modules and side files by their hashes in the cluster.
func (c *Client) Get(ctx context.Context, app string, revision int) ([]byte, error) {
	file, err := call(ctx, c, admin.Get, admin.GetRequest{App: app, Revision: revision})
	return file.Text, err
}

// Rollback deploys a revision again or, for 0, the latest that differs from the one that runs. It returns which that was.
func (c *Client) Rollback(ctx context.Context, app string, revision int, options DeployOptions) (int, Applied, error) {
	file, err := call(ctx, c, admin.Get, admin.GetRequest{App: app, Revision: revision, Earlier: revision == 0})
	if err != nil {
		return 0, Applied{}, err
	}
	earlier, err := ParseApplication(fmt.Sprintf("%s@%d", app, file.Revision), file.Text)
	if err != nil {
		return 0, Applied{}, err
	}
	applied, err := c.Apply(ctx, earlier, options)
	return file.Revision, applied, err
}

// Pause has an application read nothing until Resume. It keeps its state and its place, also over restarts and changes.
func (c *Client) Pause(ctx context.Context, app string) error {
	_, err := call(ctx, c, admin.Pause, admin.PauseRequest{App: app, Paused: true})
	return err
}

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, app string) error {
	_, err := call(ctx, c, admin.Pause, admin.PauseRequest{App: app})
	return err
}

// Versions lists those of every registered service.
func (c *Client) Versions(ctx context.Context) ([]status.ServiceVersion, error) {
	return call(ctx, c, admin.Versions, admin.None{})
}

// Unregister takes away NAME@N, or every version of NAME, unless an application runs it.
func (c *Client) Unregister(ctx context.Context, service string) error {
	name, version, err := spec.SplitVersion(service)
	if err == nil {
		_, err = call(ctx, c, admin.Unregister, admin.Unregistration{Name: name, Version: version})
	}
	return err
}
