package overlay

import (
	"context"
	"log/slog"

	"github.com/weir/weir/overlay/internal/mesh"
)

// Client calls one host from outside the cluster. It is safe for concurrent use,
// and connects again if the host restarts at the same address.
type Client struct {
	endpoint *mesh.Endpoint
	host     mesh.Peer
}

// Dial connects to the host at addr. Its errors include ErrWrongToken, ErrVersion and,
// after 5 s of silence, ErrUnreachable.
func Dial(ctx context.Context, addr string, token Token) (*Client, error) {
	if token.IsZero() {
		return nil, errNoToken
	}
	target, err := mesh.Resolve(ctx, addr)
	if err != nil {
		return nil, err
	}
	socket, err := mesh.SocketFor(target)
	if err != nil {
		return nil, err
	}
	endpoint, err := mesh.New(socket, token.keys(), slog.New(slog.DiscardHandler))
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	endpoint.Pin(target.String())
	hello, err := endpoint.Greet(ctx, addr)
	if err != nil {
		endpoint.Close()
		return nil, err
	}
	client := &Client{endpoint: endpoint, host: hello.Peer}
	if token.Key() == "" {
		return client, nil
	}
	if err := client.introduce(ctx); err != nil {
		_ = client.Close()
		return nil, err
	}
	return client, nil
}

// Name returns the name of the dialled host.
func (c *Client) Name() string { return c.host.Name }

// Close ends the calls under way, at the host too.
func (c *Client) Close() error {
	c.endpoint.Disconnect()
	c.endpoint.Close()
	return nil
}

func (c *Client) route(ctx context.Context, _ string) (*mesh.Endpoint, string, error) {
	return c.endpoint, c.host.ID, ctx.Err()
}
