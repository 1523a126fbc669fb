// Package web takes records in by HTTP POST, and posts records out to a webhook.
package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/host/internal/connector/spool"
	"github.com/weir/weir/internal/strict"
)

// Limits of the listener.
const (
	// The default body has room for a record of the largest size.
	defaultMaxBody, largestMaxBody strict.Size = 32 << 20, 64 << 20
	// maxBuffered bounds the records of all requests that are not yet on disk.
	maxBuffered    = 256 << 20
	maxConnections = 1024
	maxHeader      = 32 << 10
	headerTimeout  = 10 * time.Second
	// defaultReadTimeout covers a whole request, and idleTimeout the wait for the next.
	defaultReadTimeout = time.Minute
	idleTimeout        = 2 * time.Minute
	// stopGrace is how long requests under way may take once the source is stopped.
	stopGrace = 5 * time.Second
	// maxListed is how many unreadable records a reply describes.
	maxListed = 10
)

// SourceOptions describe a listener that records are posted to.
type SourceOptions struct {
	Listen  string          `json:"listen" strict:"required" doc:"The address to listen on, as HOST:PORT."`
	Path    string          `json:"path,omitempty" doc:"The only path that takes records. Default: any."`
	Token   *remote.Secret  `json:"token,omitempty" doc:"Where the bearer token is that senders must give. Required unless listening on loopback."`
	TLS     *remote.TLS     `json:"tls,omitempty" doc:"The certificate and key for HTTPS."`
	Spool   strict.Size     `json:"spool,omitempty" doc:"The disk space for records that no checkpoint covers yet. Default 256MiB."`
	MaxBody strict.Size     `json:"max_body,omitempty" doc:"The largest request body, once decompressed. Default 32MiB."`
	Timeout strict.Duration `json:"timeout,omitempty" doc:"How long a sender may take over one request. Default 1m."`
	// Decode comes from the keys beside this connector's own.
	Decode decode.Options `json:"-"`
}

// ShorthandKey lets `http: ADDRESS` stand for `http: {listen: ADDRESS}`.
func (*SourceOptions) ShorthandKey() string { return "listen" }

// Validate implements [strict.Validator].
func (o *SourceOptions) Validate() error {
	host, port, err := net.SplitHostPort(o.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	switch {
	case err != nil || strings.Contains(host, "@"):
		return strict.At("listen", errors.New("listen must be HOST:PORT, such as 127.0.0.1:8080"))
	case o.Token == nil && !remote.IsLoopback(host):
		return strict.At("listen", fmt.Errorf("other machines can reach %s: add token: {env: NAME}, or listen on 127.0.0.1", o.Listen))
	case o.Path != "" && !strings.HasPrefix(o.Path, "/"):
		return strict.At("path", errors.New("path must start with /"))
	case o.TLS.On() && o.TLS.Cert == "":
		return strict.At("tls", errors.New("a listener's tls needs cert and key"))
	case o.MaxBody > largestMaxBody:
		return strict.At("max_body", fmt.Errorf("max_body is at most %v", largestMaxBody))
	}
	return cmp.Or(strict.At("token", o.TLS.CheckClear("senders' token", host, "add `tls` with cert and key")), spool.CheckSize(o.Spool))
}

// Resolve makes the paths absolute.
func (o *SourceOptions) Resolve(dir string) {
	o.Token.Resolve(dir)
	o.TLS.Resolve(dir)
}

func (o *SourceOptions) String() string { return o.url(o.Listen) }

func (o *SourceOptions) url(address string) string {
	if o.TLS.On() {
		return "https://" + address + o.Path
	}
	return "http://" + address + o.Path
}

// Open recovers the spool and starts to listen.
func (o *SourceOptions) Open(ctx context.Context, env connector.Env, from connector.Mark) (connector.Source, error) {
	peer := remote.NewPeer(o.String(), env)
	token, err := o.Token.Read(env.FS)
	if err != nil {
		return nil, peer.Wrap(err)
	}
	listener, err := o.listen(ctx, env.FS)
	if err != nil {
		return nil, peer.Wrap(err)
	}
	store, err := spool.Open(filepath.Join(env.Dir, "http"), o.String(), o.Spool, from, peer.Log())
	if err != nil {
		return nil, peer.Wrap(errors.Join(err, listener.Close()))
	}
	store.Metadata = env.Metadata
	s := &source{Spool: store, server: &http.Server{
		Handler:           &handler{options: *o, token: token, spool: store, log: peer.Log()},
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       cmp.Or(time.Duration(o.Timeout), defaultReadTimeout),
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          slog.NewLogLogger(peer.Log().Handler(), slog.LevelDebug),
	}}
	s.running.Go(func() {
		if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			store.Seal(peer.Wrap(err))
		}
	})
	peer.Log().Info("listening for records", "url", o.url(listener.Addr().String()))
	return s, nil
}

func (o *SourceOptions) listen(ctx context.Context, disk allow.FS) (net.Listener, error) {
	config, err := o.TLS.Server(disk)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Listen)
	if err != nil {
		return nil, err
	}
	if host, _, _ := net.SplitHostPort(listener.Addr().String()); o.Token == nil && !remote.IsLoopback(host) {
		return nil, errors.Join(fmt.Errorf("%s is not a loopback address, so it needs a token", host), listener.Close())
	}
	listener = netutil.LimitListener(listener, maxConnections)
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	return listener, nil
}

type source struct {
	*spool.Spool
	server  *http.Server
	running sync.WaitGroup
	stop    sync.Once
}

// Stop lets requests under way finish, then ends the input.
func (s *source) Stop() {
	s.stop.Do(func() {
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
			defer cancel()
			_ = s.server.Shutdown(ctx) // those that take longer find the spool sealed
			s.Seal(nil)
		}()
	})
}

func (s *source) Close() error {
	_ = s.server.Close() // it fails only if Stop has closed the listener
	s.running.Wait()
	return s.Spool.Close()
}
