package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/status"
)

// pausePatience is how long a pause waits for the batches that are under way.
const pausePatience = time.Second

// revisions returns a state that has an application's latest change, if there is a quorum, and its history there.
func (s *Server) revisions(ctx context.Context, app string) (*catalog.State, []catalog.Revision, error) {
	s.tryCatchUp(ctx)
	state := s.Catalog.State()
	if _, err := appIn(ctx, state, app); err != nil {
		return nil, nil, err
	}
	return state, state.History(app), nil
}

func (s *Server) history(ctx context.Context, app string) (history []status.Revision, _ error) {
	_, revisions, err := s.revisions(ctx, app)
	for _, r := range revisions {
		history = append(history, status.Revision{Number: r.Number, By: r.By, Time: r.Time, Changes: append([]string{}, r.Changes...)})
	}
	return history, err
}

// numberedStatus gives revisions the numbers that they have in the history. Hosts go by the catalog's indexes.
func (s *Server) numberedStatus(ctx context.Context, _ None) (status.Report, error) {
	report, err := s.status(ctx, None{})
	state := s.Catalog.State()
	for i, app := range report.Apps {
		report.Apps[i].Revision = uint64(state.Number(app.Name, app.Revision))
	}
	return report, err
}

func (s *Server) get(ctx context.Context, req GetRequest) (File, error) {
	state, revisions, err := s.revisions(ctx, req.App)
	if err != nil {
		return File{}, err
	}
	latest := revisions[len(revisions)-1]
	for _, r := range slices.Backward(revisions) {
		if req.Revision != 0 && r.Number != req.Revision || req.Earlier && r.Deployment.Equal(latest.Deployment) {
			continue
		}
		app, err := spec.Decompile(r.Deployment, versionsIn(state))
		if err != nil {
			return File{}, err
		}
		text, err := app.YAML()
		return File{Revision: r.Number, Text: text}, err
	}
	if req.Earlier {
		return File{}, fmt.Errorf("%s has no earlier revision that differs", req.App)
	}
	return File{}, fmt.Errorf("%s has no revision %d; those from %d to %d are kept", req.App, req.Revision, revisions[0].Number, latest.Number)
}

func (s *Server) pause(ctx context.Context, req PauseRequest) (None, error) {
	d, err := s.app(ctx, req.App)
	if err != nil {
		return None{}, err
	}
	index, err := catalog.Propose(ctx, s.Node, catalog.Command{Pause: &catalog.Pause{App: req.App, Paused: req.Paused}})
	if err != nil {
		return None{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, pausePatience)
	defer cancel()
	// An ingress that does not answer follows the catalog when it next hears of that.
	_, _ = askAll(ctx, s, d.Ingresses, hostPause, awaited{App: req.App, Revision: index})
	return None{}, nil
}

func (s *Server) pauseOwn(ctx context.Context, want awaited) (None, error) {
	if err := s.reach(ctx, want.Revision); err != nil {
		return None{}, err
	}
	s.Reconcile()
	for _, flow := range s.Flows(want.App) {
		if err := poll(ctx, func() bool { return !flow.Pausing() }); err != nil {
			return None{}, err
		}
	}
	return None{}, nil
}
