package overlay

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/overlay/internal/blob"
	"github.com/weir/weir/overlay/internal/mesh"
)

// The names under which a Gate is asked about the overlay's own calls. Users can make no others.
const (
	Dialling    = "overlay.dial"
	PuttingBlob = "overlay.blob.put"
)

var errUserAsHost = errors.New("a user's token cannot start a host; that takes the cluster's")

// Gate decides whether the user with a [Token.Key] may call a method or open a protocol.
// The handler gets the context that it returns. For a key that is no user's it returns ErrWrongToken.
type Gate func(ctx context.Context, key, name string) (context.Context, error)

// AdmitUsers lets clients with a user's token do what gate allows. Without it they can do nothing.
func (n *Node) AdmitUsers(gate Gate) {
	Handle(n, Dialling, func(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil })
	n.endpoint.SetGate(func(ctx context.Context, key, name string) (context.Context, error) {
		switch {
		case blob.Uploads(name):
			name = PuttingBlob
		case name != Dialling && strings.HasPrefix(name, "overlay."):
			return nil, fmt.Errorf("%w: %s is for hosts", ErrWrongToken, name)
		}
		return gate(ctx, key, name)
	})
}

// Expel ends the connections of the user with a key, and the calls and streams on them.
func (n *Node) Expel(key string) { n.endpoint.Expel(key) }

// introduce has the host say whether it knows a user, which the handshake does not.
func (c *Client) introduce(ctx context.Context) error {
	_, err := mesh.Call[struct{}, struct{}](ctx, c.endpoint, c.host.ID, mesh.Control, Dialling, struct{}{})
	return err
}
