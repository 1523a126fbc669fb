// Package jetstream reads and writes NATS JetStream streams.
package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/strict"
)

const (
	// pingEvery finds a server that has gone silent, after two pings without an answer.
	pingEvery = 5 * time.Second
	// A pull asks for about pullBytes, judging by the one before, and waits up to pullWait.
	// No more is pulled while pullBytes are unread.
	pullBytes          = 4 << 20
	firstPull, maxPull = 16, 4096
	pullWait           = time.Second
	// messageOverhead is about the memory that a message takes besides its data.
	messageOverhead = 384
	// defaultAckWait is how long the messages of a dead shard wait before they go to another.
	defaultAckWait, minAckWait = 10 * time.Second, time.Second
	// briefTimeout bounds the wait for acknowledgements to be confirmed. They are sent again later.
	briefTimeout = 3 * time.Second
	// auditEvery is how often a source looks for messages that were deleted unread.
	auditEvery = time.Second
	// shardPatience is how long a shard waits before it looks again for the consumer that the first one makes.
	shardPatience = 100 * time.Millisecond
	// window is how many records a sink sends ahead of their acknowledgements.
	window = 8192
	// headerRoom is kept free in each message for its id, and for the application's mark in remote.SelfHeader.
	headerRoom = 128
)

// Server is the options that a source and a sink share.
type Server struct {
	URL []string `json:"url" strict:"required,oneOrList" doc:"One or more servers, as nats://HOST:PORT or tls://HOST:PORT."`
	remote.Access
	Token       *remote.Secret `json:"token,omitempty" doc:"Where the token to log in with is."`
	Credentials *remote.Secret `json:"credentials,omitempty" doc:"Where the contents of a .creds file are: a JWT and its seed."`
}

// Validate implements [strict.Validator].
func (s *Server) Validate() error {
	for i, url := range s.URL {
		u, err := remote.ParseServer(url, "nats", "tls")
		if err == nil && u.Scheme != "tls" && cmp.Or(s.Password, s.Token, s.Credentials) != nil {
			err = s.TLS.CheckClear("login for "+u.Host, u.Hostname(), "use tls://")
		}
		if err != nil {
			return strict.At("url", strict.AtIndex(i, fmt.Errorf("url: %w", err)))
		}
	}
	switch {
	case len(s.URL) == 0:
		return strict.At("url", errors.New("url is empty"))
	case s.Token != nil && s.Username != "", s.Credentials != nil && (s.Token != nil || s.Username != ""):
		return errors.New("give only one of username, token and credentials")
	}
	return s.Access.Validate()
}

// Resolve makes the paths absolute.
func (s *Server) Resolve(dir string) {
	s.Access.Resolve(dir)
	s.Token.Resolve(dir)
	s.Credentials.Resolve(dir)
}

func (s *Server) String() string { return "jetstream " + strings.Join(s.URL, ",") }

var (
	subjectName   = regexp.MustCompile(`^[^\s.*>]+(\.[^\s.*>]+)*$`)
	subjectFilter = regexp.MustCompile(`^(([^\s.*>]+|\*)\.)*([^\s.*>]+|\*|>)$`)
	notInName     = regexp.MustCompile(`[\s.*>/\\[:cntrl:]]`)
)

// login reads the secrets and certificates.
func (s *Server) login(disk allow.FS) ([]nats.Option, error) {
	config, tlsErr := s.TLS.Client(disk)
	password, passwordErr := s.Password.Read(disk)
	token, tokenErr := s.Token.Read(disk)
	credentials, credentialsErr := s.Credentials.Read(disk)
	if err := cmp.Or(tlsErr, passwordErr, tokenErr, credentialsErr); err != nil {
		return nil, err
	}
	options := []nats.Option{nats.UserInfo(s.Username, password), nats.Token(token)}
	if config != nil {
		options = append(options, nats.Secure(config))
	}
	if credentials != "" {
		jwt, jwtErr := nkeys.ParseDecoratedJWT([]byte(credentials))
		key, keyErr := nkeys.ParseDecoratedUserNKey([]byte(credentials))
		if jwtErr != nil || keyErr != nil {
			return nil, errors.New("credentials must hold a user's JWT and seed")
		}
		options = append(options, nats.UserJWT(func() (string, error) { return jwt, nil }, key.Sign))
	}
	return options, nil
}

// session runs use on one connection. The context that use gets ends when the connection fails.
// The library's own reconnection is off: after any break, use starts again from what it knows.
func (s *Server) session(ctx context.Context, env connector.Env, use func(context.Context, *nats.Conn) error) error {
	options, err := s.login(env.FS)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	conn, err := nats.Connect(strings.Join(s.URL, ","), append(options,
		nats.Name("weir-"+env.App), nats.NoReconnect(), nats.SetCustomDialer(dialer{ctx}),
		nats.Timeout(remote.Timeout), nats.FlusherTimeout(remote.Timeout), nats.PingInterval(pingEvery),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { end(err) }),
		nats.ClosedHandler(func(conn *nats.Conn) { end(cmp.Or(conn.LastError(), nats.ErrConnectionClosed)) }),
	)...)
	if err != nil {
		return classify(err)
	}
	defer conn.Close()
	err = use(ctx, conn)
	return classify(cmp.Or(context.Cause(ctx), err))
}

// dialer makes a connection that closes with its context, so that nothing waits on a silent server.
type dialer struct{ ctx context.Context }

func (d dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: remote.Timeout}).DialContext(d.ctx, network, address)
	if err == nil {
		context.AfterFunc(d.ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

func classify(err error) error {
	for _, denial := range []error{nats.ErrAuthorization, nats.ErrAuthExpired, nats.ErrAuthRevoked, nats.ErrSecureConnWanted} {
		if errors.Is(err, denial) {
			return remote.Denied(err)
		}
	}
	if errors.Is(err, nats.ErrPermissionViolation) {
		return remote.Final(err)
	}
	return err
}
