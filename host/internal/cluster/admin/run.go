package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/run/tether"
	"github.com/weir/weir/overlay"
)

// serveRun keeps an application for as long as the client that has its connectors stays.
func (s *Server) serveRun(ctx context.Context, stream overlay.Stream) {
	defer stream.Close()
	line, request, err := tether.Accept(stream)
	if err != nil {
		return
	}
	defer line.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-line.Gone()
		cancel()
	}()
	name, err := s.startRun(ctx, line, request)
	if err != nil {
		line.Tell(tether.Request{Op: tether.Refused, Text: err.Error()})
	} else {
		line.Tell(tether.Request{Op: tether.Started, Text: name})
	}
	<-ctx.Done()
	s.Lines.Remove(name)
	s.EndRuns(context.WithoutCancel(access.With(ctx, access.Cluster)))
}

// startRun returns the name that it has taken, even if it fails.
func (s *Server) startRun(ctx context.Context, line *tether.Line, request []byte) (string, error) {
	var req DeployRequest
	if err := json.Unmarshal(request, &req); err != nil {
		return "", err
	}
	d := req.Deployment
	if d == nil || d.Attached == nil {
		return "", errors.New("the request holds no application")
	}
	for {
		if err := s.catchUp(ctx); err != nil {
			return "", err
		}
		attempt := req.copy()
		name := s.takeName(d.Name, line)
		attempt.Deployment.Name = name
		err := s.deployRun(ctx, attempt)
		if winner := s.Catalog.State().Apps[name]; err == nil || winner == nil || winner.Attached != nil && winner.Ingresses[0] == s.Node.Name() {
			return name, err
		}
		s.Lines.Remove(name) // Someone took it at the same time, through another host.
	}
}

func (s *Server) deployRun(ctx context.Context, req DeployRequest) error {
	d, attached := req.Deployment, req.Deployment.Attached
	if err := s.vet(ctx, &req); err != nil {
		return err
	}
	if err := CheckRun(d); err != nil {
		return err
	}
	d.Attached = attached
	_, err := s.deploy(ctx, DeployRequest{Deployment: d})
	return err
}

// takeName gives a run a number if its name is in use.
func (s *Server) takeName(wanted string, line *tether.Line) string {
	for n, name := 2, wanted; ; n++ {
		if s.Catalog.State().Apps[name] == nil && s.Lines.Add(name, line) {
			return name
		}
		name = fmt.Sprint(strings.ToValidUTF8(wanted[:min(len(wanted), 50)], ""), "-run-", n)
	}
}

// CheckRun says why an application's connectors cannot be a client's.
func CheckRun(d *deployment.Deployment) error {
	switch {
	case d.Lasting() || len(d.Ingresses) != 1:
		return fmt.Errorf("%s: a run on a cluster leaves nothing behind, but the position of a broker or an HTTP source must outlive it; use weir deploy", d.File)
	case len(d.SourceHosts()) > 0 || slices.ContainsFunc(d.Steps, func(s deployment.Step) bool { return s.Sink != nil && len(s.Hosts)+len(s.Sink.Hosts) > 0 }):
		return fmt.Errorf("%s: the sources and sinks of a run on a cluster are this machine's, so they cannot name a host; use weir deploy", d.File)
	}
	return nil
}

// Attach marks a deployment as one whose connectors are on this machine.
func Attach(d *deployment.Deployment) {
	feed := spec.FeedOf(allow.FS{}, d)
	d.Attached = &deployment.Attachment{Finite: feed.Finite, Piped: feed.Piped}
}

// EndRuns removes the runs of this host whose clients have gone and, if it leads, those whose hosts have.
func (s *Server) EndRuns(ctx context.Context) {
	for name, d := range s.Catalog.State().Apps {
		if d.Attached == nil {
			continue
		}
		host, self := d.Ingresses[0], s.Node.Name()
		if host == self && s.Lines.Has(name) || host != self && (s.Node.Leader() != self || slices.Contains(catalog.Alive(s.Node), host)) {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, askTimeout)
		_, err := catalog.Propose(attempt, s.Node, catalog.Command{Remove: name, Generation: d.Generation})
		cancel()
		if err != nil {
			s.Log.Debug("a run that has ended cannot be removed yet", slog.String("app", name), slog.String("error", err.Error()))
		}
	}
}
