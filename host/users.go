package host

import (
	"context"

	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/host/internal/cluster/admin"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
)

// AddUser returns a new user's token, of which the cluster keeps only the public half. docs/users.md explains the roles.
func (c *Client) AddUser(ctx context.Context, name string, role status.Role) (overlay.Token, error) {
	token := c.token.NewUser()
	if _, err := call(ctx, c, admin.AddUser, catalog.User{Name: name, Role: role, Key: token.Key()}); err != nil {
		return overlay.Token{}, err
	}
	return token, nil
}

// Users lists the users by name.
func (c *Client) Users(ctx context.Context) ([]status.User, error) {
	return call(ctx, c, admin.Users, admin.None{})
}

// RemoveUser ends a user's access, and returns what the user owned. That stays, and goes on running.
func (c *Client) RemoveUser(ctx context.Context, name string) (status.User, error) {
	return call(ctx, c, admin.RemoveUser, name)
}

// Identify returns the name and role of the user who has a token. It fails with overlay.ErrWrongToken if none has.
func (c *Client) Identify(ctx context.Context, token overlay.Token) (name string, role status.Role, err error) {
	var caller access.Caller
	caller, err = call(ctx, c, admin.Identify, token.Key())
	return caller.Name, caller.Role, err
}

// Owner returns the user to whom an application belongs, or "" if the cluster's token deployed it.
func (c *Client) Owner(ctx context.Context, app string) (string, error) {
	return call(ctx, c, admin.Owner, app)
}
