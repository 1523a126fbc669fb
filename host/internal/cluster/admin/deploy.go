package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/sidefile"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/cluster/runfolder"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/status"
)

// The outcomes of Deploy.
const (
	Started   Deployed = "started"
	Changed   Deployed = "changed"
	Unchanged Deployed = "unchanged"
)

// startTimeout is how long Deploy waits to see a deployment take effect. It goes on trying after that.
const startTimeout = time.Minute

func (s *Server) deploy(ctx context.Context, req DeployRequest) (Deployed, error) {
	d := req.Deployment
	state := s.Catalog.State()
	// Another may have taken the name since vet. The catalog would refuse too, but only after their application was stopped.
	if err := state.MayTouch(access.From(ctx), access.App, d.Name); err != nil {
		return "", err
	}
	folder, err := s.runFolder(ctx, d, req.Folders)
	if err != nil {
		return "", err
	}
	if folder != nil {
		d.Start.Folder = folder.Path
	}
	if old := state.Apps[d.Name]; old != nil {
		if old.Attached != nil || d.Attached != nil {
			return "", fmt.Errorf("a run on the cluster and another application cannot share the name %s; wait for the run, or use another name", d.Name)
		}
		return s.redeploy(ctx, state, req, old, folder)
	}
	if err = s.deployNew(ctx, state, req, folder); err != nil && s.Catalog.State().Apps[d.Name] == nil {
		s.Reconcile()
		err = errors.Join(err, s.closeRunFolder(d.Name, false))
	}
	return Started, err
}

// deployNew starts an application that the catalog does not have. Its folder, if it has one, may hold an unfinished run.
func (s *Server) deployNew(ctx context.Context, state *catalog.State, req DeployRequest, folder *runfolder.Folder) (err error) {
	d := req.Deployment
	var left *deployment.Deployment
	if folder != nil {
		if left, err = s.unfinished(ctx, folder, req); err != nil {
			return err
		}
	}
	if left != nil {
		d.KeepBuiltins(left)
	}
	release, err := s.check(ctx, state, d, nil)
	defer release()
	if err != nil {
		return err
	}
	d.Inherit(left)
	if left == nil || !d.SameSources(left) {
		err = s.startOver(ctx, req, nil, status.App{})
	}
	if err == nil && folder != nil {
		err = s.succeed(ctx, folder, req, left)
	}
	if err != nil {
		return err
	}
	return s.start(ctx, d, true)
}

func (s *Server) redeploy(ctx context.Context, state *catalog.State, req DeployRequest, old *deployment.Deployment, folder *runfolder.Folder) (Deployed, error) {
	d, was := req.Deployment, s.appStatus(ctx, old)
	d.Revision = old.Revision
	d.Secret = old.Secret
	spec.KeepSessions(d, spec.Sessions(old))
	afresh := req.Restart || spent(old, was, d)
	if !afresh {
		d.KeepBuiltins(old)
	}
	release, err := s.check(ctx, state, d, old)
	defer release()
	if err != nil {
		return "", err
	}
	d.Inherit(old)
	if !afresh && d.Equal(old) && was.State != status.Failed {
		return Unchanged, nil
	}
	if lost := d.Discards(old); !afresh && lost != "" && !req.DiscardState {
		return "", fmt.Errorf("this change would discard state: %s; deploy with --discard-state to allow it", lost)
	}
	if !afresh && d.SameInput(old) {
		d.Start = old.Start
		return Changed, s.upgrade(ctx, req, old, was, folder)
	}
	err = s.startOver(ctx, req, old, was)
	if err == nil && folder != nil {
		err = s.succeed(ctx, folder, req, nil)
	}
	if err != nil {
		return "", err
	}
	return Started, s.start(ctx, d, false)
}

// check refuses what cannot run, and places the rest. The modules stay compiled until release.
func (s *Server) check(ctx context.Context, state *catalog.State, d, old *deployment.Deployment) (release func(), err error) {
	release, err = s.checkStages(ctx, state, d)
	if err == nil {
		err = s.place(d, old)
	}
	if err == nil {
		err = s.checkFiles(ctx, state, d)
	}
	return release, err
}

// start runs d from nothing. A new application that cannot start is taken out again.
func (s *Server) start(ctx context.Context, d *deployment.Deployment, isNew bool) error {
	app, err := s.commit(ctx, d)
	if err != nil || app.State != status.Failed || app.Read > 0 {
		return err
	}
	if isNew {
		_, err = catalog.Propose(ctx, s.Node, catalog.Command{Remove: d.Name})
	}
	return errors.Join(errors.New(app.Error), err)
}

// errFailed is wrapped by the error of a change that took effect, and failed the application.
var errFailed = errors.New("is deployed, but has failed")

// change puts d in the place of old. folder may be nil.
func (s *Server) change(ctx context.Context, d, old *deployment.Deployment, folder *runfolder.Folder) error {
	if folder != nil {
		if err := s.note(ctx, folder, d); err != nil {
			return err
		}
	}
	d.Generation = old.Generation
	app, err := s.commit(ctx, d)
	if err == nil && app.State == status.Failed {
		err = fmt.Errorf("%s %w: %s", d.Name, errFailed, app.Error)
	} else if err == nil && app.Revision >= d.Revision {
		err = s.EndFolders(ctx, old, d)
	}
	return err
}

// commit puts d in the catalog and waits for it to take effect.
func (s *Server) commit(ctx context.Context, d *deployment.Deployment) (app status.App, err error) {
	d.Revision, err = catalog.Propose(ctx, s.Node, catalog.Command{Deploy: d, Secret: d.Secret, Changes: changes(ctx, s.Catalog.State(), d)})
	if err != nil {
		return app, err
	}
	d.Generation = cmp.Or(d.Generation, d.Revision)
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if _, err := askAll(starting, s, d.Ingresses, hostAwait, awaited{App: d.Name, Revision: d.Revision}); err != nil {
		return app, fmt.Errorf("%s is deployed, but has not yet taken effect: %w", d.Name, err)
	}
	return s.appStatus(ctx, d), nil
}

// checkFiles refuses to write over a file that another application still needs.
func (s *Server) checkFiles(ctx context.Context, state *catalog.State, d *deployment.Deployment) error {
	machines := map[string]string{}
	for _, m := range catalog.Members(s.Node) {
		machines[m.Name] = cmp.Or(m.Machine, m.Name)
	}
	files := spec.FilesOf(s.Disk(d), d, machines)
	for name, other := range state.Apps {
		if name == d.Name {
			continue
		}
		if path, use := files.Overwrites(spec.FilesOf(s.Disk(d), other, machines)); path != "" && s.appStatus(ctx, other).State != status.Done {
			return fmt.Errorf("%s: %s would be written over, but the application %s %s it; use another file, or remove %s", d.File, path, name, use, name)
		}
	}
	return nil
}

// checkStages pins registered services and starts each stage once, so that a
// bad module or config is refused before anything runs. The modules stay compiled until release.
func (s *Server) checkStages(ctx context.Context, state *catalog.State, d *deployment.Deployment) (release func(), err error) {
	modules := map[string]*sandbox.Module{} // Stages that share one need not each read and hash it.
	release = func() {
		for _, module := range modules {
			module.Close()
		}
	}
	for i := range d.Steps {
		step := &d.Steps[i]
		if step.Sink != nil {
			continue
		}
		if err := pin(state, step); err != nil {
			return release, fmt.Errorf("%s:%d: %w", d.File, step.Line, err)
		}
		module := modules[step.Module]
		if module == nil {
			module, err = s.load(ctx, step.Module)
		}
		if err == nil {
			modules[step.Module] = module
			step.Stateful = module.Stateful()
			err = cmp.Or(s.try(ctx, step, module, len(d.Ingresses)), stage.TryInput(ctx, s.Disk(d), d, *step, module))
		}
		if err != nil {
			return release, d.At(*step, err)
		}
	}
	return release, nil
}

func (s *Server) try(ctx context.Context, step *deployment.Step, module *sandbox.Module, shards int) error {
	files, err := sidefile.Fetch(ctx, s.Node, step.Files)
	if err != nil {
		return err
	}
	return stage.Try(ctx, step, stage.Loaded{Module: module, Files: files}, shards)
}

func (s *Server) load(ctx context.Context, hash string) (*sandbox.Module, error) {
	wasm, err := s.Node.Blob(ctx, hash)
	if err != nil {
		return nil, err
	}
	return sandbox.Load(ctx, wasm)
}
