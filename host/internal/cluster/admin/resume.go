package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/cluster/runfolder"
	"github.com/weir/weir/host/internal/connector/spool"
	"github.com/weir/weir/host/internal/filelock"
	"github.com/weir/weir/overlay"
)

// runFolder returns the folder that d needs, or nil if it needs none: a host
// with a data folder has that, and files can be read again.
func (s *Server) runFolder(ctx context.Context, d *deployment.Deployment, places []string) (*runfolder.Folder, error) {
	if s.Durable || !d.Lasting() {
		return nil, nil
	}
	s.mu.Lock()
	folder := s.runFolders[d.Name]
	s.mu.Unlock()
	if folder != nil {
		return folder, nil
	}
	if len(places) == 0 {
		return nil, fmt.Errorf("%s needs a checkpoint that lasts, and %s has no data folder", d.Name, s.Node.Name())
	}
	var failures error
	for _, place := range places {
		folder, err := runfolder.Open(ctx, place)
		if errors.Is(err, filelock.ErrHeld) {
			return nil, fmt.Errorf("%s is already running in another process, which holds %s", d.Name, place)
		} else if err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.runFolders[d.Name] = folder
			return folder, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, fmt.Errorf("%s needs a folder for its checkpoint; name one with --state: %w", d.Name, failures)
}

// unfinished returns the deployment that an earlier run left in a folder, or nil, and makes its modules known.
// The request goes on with the MQTT sessions of earlier runs.
func (s *Server) unfinished(ctx context.Context, folder *runfolder.Folder, req DeployRequest) (*deployment.Deployment, error) {
	left, modules, err := folder.Unfinished()
	sessions, sessionsErr := folder.Sessions()
	spec.KeepSessions(req.Deployment, sessions)
	err = errors.Join(err, sessionsErr)
	if err != nil && !req.DiscardState {
		return nil, fmt.Errorf("%w; restore it, or drop what the last run left with --discard-state", err)
	}
	for _, wasm := range modules {
		if _, err := overlay.PutBlob(ctx, s.Node, wasm); err != nil {
			return nil, err
		}
	}
	return left, nil
}

// succeed makes d the next of the runs in a folder. It comes after Inherit from left, which may be nil.
func (s *Server) succeed(ctx context.Context, folder *runfolder.Folder, req DeployRequest, left *deployment.Deployment) error {
	d := req.Deployment
	goesOn := left != nil && d.SameSources(left) && len(d.Ingresses) == len(left.Ingresses)
	if left != nil && !req.DiscardState {
		if lost := dropped(folder, d, left, goesOn); lost != "" {
			return fmt.Errorf("the last run of %s did not finish, and this one would discard %s, which %s holds; "+
				"run the application as it was and stop it, or allow that with --discard-state", d.Name, lost, folder.Path)
		}
	}
	if goesOn && folder.Covers() {
		failures, err := s.trial(ctx, change{New: d, Old: left, Doubted: req.DiscardState}, runfolder.Checkpoint(runfolder.ShardDir(folder.Path, 0)))
		if err = cmp.Or(err, settleFailures(req, left, failures)); err != nil {
			return fmt.Errorf("the last run of %s did not finish: %w", d.Name, err)
		}
	}
	d.Secret = cmp.Or(d.Secret, rand.Text())
	if left != nil {
		d.Secret = left.Secret
	}
	if !goesOn {
		if err := folder.Discard(); err != nil {
			return err
		}
	} else {
		s.Log.With(slog.String("app", d.Name)).Info("the last run did not finish; going on from " + folder.Path)
	}
	return s.note(ctx, folder, d)
}

// dropped says what running d would lose of the run that left a folder, or "".
func dropped(folder *runfolder.Folder, d, left *deployment.Deployment, goesOn bool) string {
	if !goesOn && spool.Holds(folder.Path) {
		return "records that its source had accepted"
	}
	ids := d.IDs()
	for i, was := range left.Steps {
		switch {
		case !was.Stateful || !folder.Covers():
		case !goesOn:
			return "the state of " + left.Describe(i) + " (the source changed)"
		case !slices.Contains(ids, was.ID):
			return "the state of " + left.Describe(i) + " (" + d.Fate(left, i) + ")"
		}
	}
	return ""
}

// note stores d in its folder, with the built-ins that its state is of.
func (s *Server) note(ctx context.Context, folder *runfolder.Folder, d *deployment.Deployment) error {
	var hashes []string
	var modules [][]byte
	for _, step := range d.Steps {
		if step.Builtin && d.Stateful() && !slices.Contains(hashes, step.Module) {
			wasm, err := s.Node.Blob(ctx, step.Module)
			if err != nil {
				return err
			}
			hashes = append(hashes, step.Module)
			modules = append(modules, wasm)
		}
	}
	noted := *d
	// New steps are named after the revision that they follow, and each run's catalog counts from 1 again.
	noted.Revision = uint64(time.Now().UnixNano())
	return folder.Begin(&noted, modules)
}

// closeRunFolder lets go of an application's folder, if it has one. discard drops what it holds.
func (s *Server) closeRunFolder(app string, discard bool) (err error) {
	s.mu.Lock()
	folder := s.runFolders[app]
	delete(s.runFolders, app)
	s.mu.Unlock()
	if folder == nil {
		return nil
	}
	if discard {
		err = folder.Discard()
	}
	return errors.Join(err, folder.Close())
}

// CloseRunFolders comes after the ingresses are closed.
func (s *Server) CloseRunFolders() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, folder := range s.runFolders {
		err = errors.Join(err, folder.Close())
	}
	clear(s.runFolders)
	return err
}
