package overlay

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/overlay/internal/mesh"
)

// Caller is a *Node or a *Client.
type Caller interface {
	// route returns the endpoint to call from, and the ID of the host to call.
	route(ctx context.Context, peer string) (*mesh.Endpoint, string, error)
	putBlob(ctx context.Context, data []byte) (string, error)
}

func (n *Node) route(ctx context.Context, peer string) (*mesh.Endpoint, string, error) {
	id, err := n.resolve(ctx, peer)
	return n.endpoint, id, err
}

// Handle registers the handler of a method. Each call runs in a goroutine of its own, with a context that ends
// when the caller gives up or goes away, or the node closes. Names that start with "overlay." are reserved.
func Handle[Req, Resp any](n *Node, method string, handler func(context.Context, Req) (Resp, error)) {
	mesh.Handle(n.endpoint, method, handler)
}

// Call runs a method on the member with the name peer, at most once. A Client ignores peer, and a Node
// calls itself without the network. A []byte travels as it is and anything else as JSON.
// The handler's error comes back as a *RemoteError.
func Call[Req, Resp any](ctx context.Context, caller Caller, peer, method string, request Req) (Resp, error) {
	endpoint, id, err := caller.route(ctx, peer)
	if err != nil {
		var none Resp
		return none, err
	}
	response, err := mesh.Call[Req, Resp](ctx, endpoint, id, mesh.Control, method, request)
	if remote := new(RemoteError); err != nil && !errors.As(err, &remote) {
		known, _ := endpoint.Lookup(id)
		err = fmt.Errorf("host %q: %w", known.Name, err)
	}
	return response, err
}
