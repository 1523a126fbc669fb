// Package dashboard serves a cluster's live page, Prometheus metrics and health
// checks over HTTP. Nothing that it serves can change the cluster.
// docs/monitoring.md is the manual.
package dashboard

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/host"
)

//go:embed web
var web embed.FS

// Config says where to serve, and to whom.
type Config struct {
	// Addr is a TCP address. Without a host, as in ":8080", it is on loopback. Default: a free port there.
	Addr string
	// Secret is asked of every request but the health checks, as a bearer token or a
	// password; a user's token does in its place, with that user's rights. It is required unless Addr is on loopback. Without it the server makes
	// one that guards only rejected records and logs: see [Server.Link].
	Secret string
	// Names are further DNS names by which the server may be called.
	Names []string
	// Debug, such as net/http/pprof's handlers, gets the paths under /debug/. Default: they are not found.
	Debug http.Handler
	// Log defaults to discarding everything.
	Log *slog.Logger
}

// Server is a running dashboard.
type Server struct {
	listener net.Listener
	http     *http.Server
	guard    guard
	// cluster is nil until Watch is called.
	cluster atomic.Pointer[cluster]

	ctx    context.Context
	cancel context.CancelFunc
	loops  sync.WaitGroup
}

// Listen starts to serve. It needs no host, so that a bad address is found before
// one joins a cluster. Until [Server.Watch] is called the server is healthy but not ready.
func Listen(config Config) (*Server, error) {
	addr, guard, err := config.check()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", addr.String())
	if err != nil {
		return nil, err
	}
	log := cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s := &Server{listener: listener, guard: guard}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler: s.routes(config.Debug), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadTimeout: requestTimeout, WriteTimeout: responseTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeader,
	}
	s.loops.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the dashboard has stopped", slog.String("error", err.Error()))
		}
	})
	return s, nil
}

// Watch shows the cluster that client manages. The metrics and the readiness are those of
// the local hosts, which run in this process. Only the first call has an effect.
func (s *Server) Watch(client *host.Client, local ...*host.Host) {
	c := newCluster(client, local)
	if s.cluster.CompareAndSwap(nil, c) {
		s.loops.Go(func() { c.follow(s.ctx) })
	}
}

// URL returns the address of the page.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/" }

// Link returns the address to give the user. If the server made its own secret the link
// holds it, and the page shows rejected records and logs only when it is opened so.
func (s *Server) Link() string {
	if !s.guard.made {
		return s.URL()
	}
	return s.URL() + "?" + secretParameter + "=" + s.guard.secret
}

// Close stops serving. It leaves the hosts running.
func (s *Server) Close() error {
	s.cancel()
	err := s.http.Close()
	s.loops.Wait()
	return err
}

func (s *Server) routes(debug http.Handler) http.Handler {
	private := http.NewServeMux()
	private.HandleFunc("GET /", serveFile)
	private.Handle("GET /metrics", s.metrics())
	private.Handle("GET /api/status", answer(s, (*cluster).status))
	private.Handle("GET /api/view", answer(s, (*cluster).view))
	private.Handle("GET /api/logs", answer(s, (*cluster).logs))
	private.Handle("GET /api/tail", answer(s, (*cluster).tail))
	private.Handle("GET /api/services", answer(s, (*cluster).services))
	private.Handle("GET /api/region", answer(s, (*cluster).region))
	if debug != nil {
		private.Handle("GET /debug/", debug)
	}
	public := http.NewServeMux()
	public.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	public.HandleFunc("GET /readyz", s.serveReady)
	public.Handle("/", s.protect(private))
	return withPolicy(public)
}

// contentTypes does not leave types to the system, whose table may say that a script is plain text.
var contentTypes = map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}

func serveFile(w http.ResponseWriter, r *http.Request) {
	if kind, known := contentTypes[path.Ext(r.URL.Path)]; known {
		w.Header().Set("Content-Type", kind)
	}
	http.ServeFileFS(w, r, web, path.Join("web", r.URL.Path))
}

var errStarting = errors.New("the host is starting")

func (s *Server) serveReady(w http.ResponseWriter, _ *http.Request) {
	err := errStarting
	if c := s.cluster.Load(); c != nil {
		err = c.ready()
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
