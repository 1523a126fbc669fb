// Package access says who may do what in a cluster.
package access

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/host/status"
)

// ErrDenied is wrapped by every refusal.
var ErrDenied = errors.New("not allowed")

// Visitor is the role of whoever opens a dashboard on loopback with no secret.
const Visitor status.Role = "visitor"

// roles are in the order of their powers.
var roles = []status.Role{Visitor, status.View, status.Deploy, status.Admin}

// CheckRole checks the role of a user.
func CheckRole(role status.Role) error {
	if role == Visitor || !slices.Contains(roles, role) {
		return fmt.Errorf("a role is %s, %s or %s, not %q", status.View, status.Deploy, status.Admin, role)
	}
	return nil
}

// Caller is who asks. Only a user has a Name.
type Caller struct {
	Name string      `json:"name"`
	Role status.Role `json:"role"`
}

// Cluster is a host, or whoever has the cluster's token.
var Cluster = Caller{Role: status.Admin}

type callerKey struct{}

// With returns a context that acts for a caller.
func With(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// From returns for whom ctx acts.
func From(ctx context.Context) Caller {
	if c, found := ctx.Value(callerKey{}).(Caller); found {
		return c
	}
	return Cluster
}

func (c Caller) atLeast(role status.Role) bool {
	return slices.Index(roles, c.Role) >= slices.Index(roles, role)
}

// Controls reports whether the caller is an admin, or that owner.
func (c Caller) Controls(owner string) bool {
	return c.Role == status.Admin || c.Name != "" && c.Name == owner
}

// May checks the caller's role against the row of a method or a route.
func (c Caller) May(name string) error {
	rule, listed := Table[name]
	switch {
	case c == Cluster:
		return nil
	case !listed:
		return fmt.Errorf("%w: %s is for hosts", ErrDenied, name)
	case c.Role == Visitor && rule.Visitors || c.atLeast(rule.Least):
		return nil
	}
	return fmt.Errorf("%w: this takes the role %s, and yours is %s", ErrDenied, rule.Least, c.Role)
}

// MayTouch checks that what is named is the caller's.
func (c Caller) MayTouch(kind Kind, name, owner string) error {
	switch {
	case c.Controls(owner):
		return nil
	case owner == "":
		owner = "the admins"
	}
	return fmt.Errorf("%w: the %s %s belongs to %s", ErrDenied, kind, name, owner)
}

// withheld stands in for a message that may quote a record.
const withheld = "its owner, or an admin, can see why"

// Visible returns an application without what the caller may not see.
func (c Caller) Visible(app status.App) status.App {
	if c.Controls(app.Owner) {
		return app
	}
	app.RecentRejected = nil
	app.Stages = slices.Clone(app.Stages)
	for i, stage := range app.Stages {
		if stage.Keyed != nil {
			app.Stages[i].Keyed = new(*stage.Keyed)
			app.Stages[i].Keyed.HotKey = ""
		}
	}
	if app.Error != "" {
		app.Error = withheld
		app.Cause = withheld
	}
	return app
}
