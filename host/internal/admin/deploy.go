package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/catalog"
	"github.com/weir/weir/host/internal/deployment"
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
	if d == nil || len(d.Ingresses) == 0 || len(d.Sources) == 0 {
		return "", errors.New("the request holds no application")
	}
	if err := s.catchUp(ctx); err != nil {
		return "", err
	}
	state := s.Catalog.State()
	old, was := state.Apps[d.Name], status.App{}
	if old != nil {
		was, d.Revision = s.appStatus(ctx, old), old.Revision
	}
	// An application that has finished, or that failed before its first record, has nothing to carry over.
	afresh := old == nil || req.Restart || was.State == status.Done || was.State == status.Failed && was.Read == 0 && len(was.Sinks) > 0
	if !afresh {
		d.KeepBuiltins(old)
	}
	release, err := s.checkStages(ctx, state, d)
	defer release()
	if err == nil {
		err = s.place(d, old)
	}
	if err != nil {
		return "", err
	}
	if !afresh {
		if d.Equal(old) && was.State != status.Failed {
			return Unchanged, nil
		}
		if lost := d.Discards(old); lost != "" && !req.DiscardState {
			return "", fmt.Errorf("this change would discard state: %s; deploy with --discard-state to allow it", lost)
		}
		afresh = !d.SameInput(old)
	}
	if afresh && old != nil {
		// What a source has acknowledged exists nowhere else.
		if err := s.awaitDrained(ctx, old, s.stopReachable(ctx, old)); err != nil {
			return "", err
		}
	}
	if afresh {
		return Started, s.commit(ctx, d, old == nil)
	}
	d.Generation = old.Generation
	return Changed, s.commit(ctx, d, false)
}

// commit puts d in the catalog and waits for it to take effect. A new application that cannot start is taken out again.
func (s *Server) commit(ctx context.Context, d *deployment.Deployment, isNew bool) (err error) {
	if d.Revision, err = catalog.Propose(ctx, s.Node, catalog.Command{Deploy: d}); err != nil {
		return err
	}
	d.Generation = cmp.Or(d.Generation, d.Revision)
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if _, err := askAll(starting, s, d.Ingresses, hostAwait, awaited{App: d.Name, Revision: d.Revision}); err != nil {
		return fmt.Errorf("%s is deployed, but has not yet taken effect: %w", d.Name, err)
	}
	app := s.appStatus(ctx, d)
	if app.State != status.Failed || app.Read > 0 {
		return nil
	}
	if isNew {
		_, err = catalog.Propose(ctx, s.Node, catalog.Command{Remove: d.Name})
	}
	return errors.Join(errors.New(app.Error), err)
}

// checkStages pins registered services and starts each stage once, so that a
// bad module or config is refused before anything runs. The modules stay compiled until release.
func (s *Server) checkStages(ctx context.Context, state *catalog.State, d *deployment.Deployment) (release func(), err error) {
	var modules []*sandbox.Module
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
		if step.Module = cmp.Or(step.Module, state.Services[step.Service].Module); step.Module == "" {
			known := slices.Concat(builtin.Names(), slices.Sorted(maps.Keys(state.Services)))
			return release, fmt.Errorf("%s:%d: %w", d.File, step.Line, unknown("service", step.Service, known))
		}
		module, err := s.load(ctx, step.Module)
		if err == nil {
			modules, step.Stateful = append(modules, module), module.Stateful()
			err = step.Try(ctx, module, len(d.Ingresses))
		}
		if err != nil {
			return release, d.At(*step, err)
		}
	}
	return release, nil
}

func (s *Server) load(ctx context.Context, hash string) (*sandbox.Module, error) {
	wasm, err := s.Node.Blob(ctx, hash)
	if err != nil {
		return nil, err
	}
	return sandbox.Load(ctx, wasm)
}

// place chooses the ingresses and checks that every step has a host. An
// application stays where it is, whichever host it is changed through.
func (s *Server) place(d, old *deployment.Deployment) error {
	switch named := d.Sources[0].Host; {
	case named != "":
		if err := s.checkHost(named); err != nil {
			return fmt.Errorf("%s: source: %w", d.File, err)
		}
		d.Ingresses[0] = named
	case old != nil && len(old.Ingresses) == len(d.Ingresses) && s.checkHost(old.Ingresses[0]) == nil:
		d.Ingresses = slices.Clone(old.Ingresses)
	case len(d.Ingresses) == 1:
		d.Ingresses[0] = s.Node.Name()
	default:
		for shard := range d.Ingresses {
			d.Ingresses[shard] = cmp.Or(s.PlaceShard(d.Ingresses[:shard]), s.Node.Name())
		}
	}
	members := catalog.Members(s.Node)
	for _, host := range d.Ingresses {
		if len(d.Ingresses) == 1 && !slices.ContainsFunc(members, func(m catalog.Member) bool { return m.Name == host && m.Alive }) {
			return fmt.Errorf("%s: its source is on %s, which is down", d.Name, host)
		}
	}
	for i := range d.Steps {
		if step := &d.Steps[i]; step.Sink != nil && len(step.Hosts) == 0 && len(d.Ingresses) == 1 {
			step.Hosts = []string{s.defaultSinkHost(*step, d, old)}
		}
		if err := s.checkPlace(d.Steps[i], members); err != nil {
			return fmt.Errorf("%s: %w", d.Describe(i), err)
		}
	}
	return nil
}

func (s *Server) defaultSinkHost(sink deployment.Step, d, old *deployment.Deployment) string {
	if old == nil {
		return s.Node.Name()
	}
	for _, was := range old.Steps {
		if was.Sink != nil && was.Sink.Host == "" && was.Sink.String() == sink.Sink.String() && len(was.Hosts) == 1 && s.checkHost(was.Hosts[0]) == nil {
			return was.Hosts[0]
		}
	}
	if d.Sources[0].Host == "" {
		return d.Ingresses[0]
	}
	return s.Node.Name()
}

func (s *Server) checkPlace(step deployment.Step, members []catalog.Member) error {
	for _, host := range step.Hosts {
		if err := s.checkHost(host); err != nil {
			return err
		}
	}
	if step.Sink != nil || slices.ContainsFunc(members, func(m catalog.Member) bool {
		return (len(step.Hosts) == 0 || slices.Contains(step.Hosts, m.Name)) && step.OfferedBy(m.Services)
	}) {
		return nil
	}
	if len(step.Hosts) > 0 {
		return fmt.Errorf("none of its hosts (%s) offers %s", strings.Join(step.Hosts, ", "), step.Offered)
	}
	return fmt.Errorf("no host offers %s; see weir host --services", step.Offered)
}
