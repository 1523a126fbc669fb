package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/cluster/supervisor"
	"github.com/weir/weir/host/status"
)

// drainTimeout is how long an application may take to drain before its removal or replacement is refused.
const drainTimeout = 30 * time.Second

func (s *Server) stop(ctx context.Context, app string) (None, error) {
	d, err := s.app(ctx, app)
	if err == nil {
		_, err = askAll(ctx, s, d.Ingresses, hostStop, app)
	}
	return None{}, err
}

func (s *Server) stopOwn(_ context.Context, app string) (None, error) {
	s.Reconcile()
	for _, flow := range s.Flows(app) {
		flow.Stop()
	}
	return None{}, nil
}

// wait follows an ingress that moves.
func (s *Server) wait(ctx context.Context, app string) (None, error) {
	for {
		d, err := s.app(ctx, app)
		if err != nil {
			return None{}, err
		}
		_, err = askAll(ctx, s, d.Ingresses, hostAwait, awaited{App: app, Revision: d.Revision, Index: d.Custody.Term, End: true})
		if d.Stays() != "" || !s.Durable || ctx.Err() != nil || s.appStatus(ctx, d).State != status.Running || s.Catalog.State().Apps[app] == nil {
			return None{}, err
		}
		time.Sleep(announceTimeout)
	}
}

func (s *Server) awaitOwn(ctx context.Context, want awaited) (None, error) {
	if err := poll(ctx, func() bool { return s.Catalog.State().Index >= max(want.Revision, want.Index) }); err != nil {
		return None{}, err
	}
	s.Reconcile()
	for _, flow := range s.Flows(want.App) {
		if want.End {
			select {
			case <-flow.Done():
			case <-ctx.Done():
				return None{}, ctx.Err()
			}
		} else if err := poll(ctx, func() bool { return tookEffect(flow, want.Revision) }); err != nil {
			return None{}, err
		}
	}
	return None{}, nil
}

func tookEffect(flow *supervisor.Flow, revision uint64) bool {
	app := flow.Report().App
	return app.State != status.Running || app.Revision >= revision && (!app.Starting || app.Waiting != "")
}

// remove lets an application drain first, so that nothing it has read is lost.
func (s *Server) remove(ctx context.Context, r Removal) (None, error) {
	if err := s.catchUp(ctx); err != nil {
		return None{}, err
	}
	d, err := s.app(ctx, r.App)
	if err != nil {
		return None{}, err
	}
	hosts := s.stopReachable(ctx, d)
	if !r.Force {
		if err := s.awaitDrained(ctx, d, hosts); err != nil {
			return None{}, err
		}
		app := s.appStatus(ctx, d)
		if err := cmp.Or(checkSpool(d, app), checkState(d, app)); err != nil {
			return None{}, fmt.Errorf("%w, or drop them with weir remove --force", err)
		}
	}
	index, err := catalog.Propose(ctx, s.Node, catalog.Command{Remove: r.App})
	if err == nil {
		closing, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		// This only lets the caller find the application's files closed.
		_, _ = askAll(closing, s, hosts, hostAwait, awaited{App: r.App, Revision: index})
		err = s.closeRunFolder(r.App, true)
		if hidden := s.EndFolders(ctx, d, nil); hidden != nil {
			s.Log.Warn(hidden.Error())
		}
	}
	return None{}, err
}

func (s *Server) leaves(ctx context.Context, app string) (sentences []string, err error) {
	d, err := s.app(ctx, app)
	if err != nil {
		return nil, err
	}
	for _, stored := range d.Sources {
		source, _ := spec.SourceOf(stored) // The catalog has read it.
		if sentence := source.Leaves(d.Name); sentence != "" {
			sentences = append(sentences, sentence)
		}
	}
	return sentences, nil
}

// stopReachable ends the input on the ingresses that answer, and returns those. The others close when they next hear of the catalog.
func (s *Server) stopReachable(ctx context.Context, d *deployment.Deployment) (hosts []string) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answers, _ := askAll(ctx, s, d.Ingresses, hostStop, d.Name)
	return slices.Collect(maps.Keys(answers))
}

func (s *Server) awaitDrained(ctx context.Context, d *deployment.Deployment, hosts []string) error {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	if _, err := askAll(ctx, s, hosts, hostAwait, awaited{App: d.Name, Revision: d.Revision, End: true}); err != nil {
		return fmt.Errorf("%s has stopped reading but has not yet drained; try again, or drop what it holds with weir remove --force: %w", d.Name, err)
	}
	return nil
}

// checkSpool refuses to let go of an application that could not drain what its source has acknowledged.
func checkSpool(d *deployment.Deployment, app status.App) error {
	switch {
	case !d.Spools() || app.State == status.Done:
		return nil
	case app.State == status.Failed:
		return fmt.Errorf("%s has failed, and may hold records that its source has acknowledged; mend it and deploy it again", d.Name)
	}
	return fmt.Errorf("%s does not answer, and may hold records that the source of %s has acknowledged; start that host", d.Ingresses[0], d.Name)
}

// checkState refuses to let go of state that could not be flushed, and is all that is left of the records behind it.
func checkState(d *deployment.Deployment, app status.App) error {
	unread := app.State == status.Failed && app.Checkpointed == 0
	if !d.Lasting() || !d.Stateful() || app.State == status.Done || unread {
		return nil
	}
	return fmt.Errorf("%s is not running, and its state holds records that its broker will not give again; bring it back so that it can flush them", d.Name)
}

func (s *Server) forget(ctx context.Context, host string) (None, error) {
	if err := s.checkHost(host); err != nil {
		return None{}, err
	}
	return None{}, s.Node.Forget(ctx, host)
}
