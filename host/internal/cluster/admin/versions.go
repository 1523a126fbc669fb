package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/status"
)

// findVersion returns a version of a registered service, or its newest for 0.
func findVersion(state *catalog.State, name string, number int) (catalog.Version, error) {
	service, registered := state.Services[name]
	if !registered {
		return catalog.Version{}, unknown("service", name, slices.Concat(builtin.Names(), slices.Sorted(maps.Keys(state.Services))))
	}
	if found := service.Version(number); found.Number > 0 {
		return found, nil
	}
	var numbers []string
	for _, v := range service.Versions {
		numbers = append(numbers, fmt.Sprint(v.Number))
	}
	return catalog.Version{}, fmt.Errorf("%s has no version %d; it has %s", name, number, strings.Join(numbers, ", "))
}

// pin gives a step that names a registered service its module.
func pin(state *catalog.State, step *deployment.Step) error {
	asked := step.Version
	step.Version = 0
	if step.Module != "" {
		return nil
	}
	version, err := findVersion(state, step.Service, asked)
	step.Module = version.Module
	return err
}

// keepVersions pins the steps of d that would take a newer version of their service to the one that old runs.
// It returns what it has kept, such as "clean at version 2".
func keepVersions(state *catalog.State, d, old *deployment.Deployment, onlyStateful bool) (kept []string) {
	// The first release kept no earlier versions, so a module that it has replaced has no number.
	released := len(state.Revisions[old.Name]) == 0 || state.Revisions[old.Name][0].Time.IsZero()
	seen := map[string]int{}
	for i := range d.Steps {
		step := &d.Steps[i]
		running := slices.DeleteFunc(slices.Clone(old.Steps), func(was deployment.Step) bool { return was.Builtin || was.Service != step.Service })
		nth := seen[step.Service]
		seen[step.Service]++
		if step.Sink != nil || step.Module != "" || step.Version != 0 || len(running) == 0 {
			continue
		}
		service, was := state.Services[step.Service], running[min(nth, len(running)-1)]
		number := service.Running(was).Number
		switch {
		case service.Last == 0 || was.Module == service.Newest().Module || onlyStateful && !was.Stateful:
			continue
		case number > 0:
			kept = append(kept, fmt.Sprintf("%s at version %d", step.Service, number))
		case released:
			kept = append(kept, step.Service+" at the module that it runs")
		default:
			continue
		}
		step.Module = was.Module
	}
	return slices.Compact(kept)
}

func versionsIn(state *catalog.State) spec.Versions {
	return func(step deployment.Step) int { return state.Services[step.Service].Running(step).Number }
}

func (s *Server) versions(ctx context.Context, _ None) ([]status.ServiceVersion, error) {
	s.tryCatchUp(ctx)
	state, all := s.Catalog.State(), []status.ServiceVersion{}
	for _, name := range slices.Sorted(maps.Keys(state.Services)) {
		service := state.Services[name]
		for _, v := range service.Versions {
			all = append(all, status.ServiceVersion{
				Name: name, Version: v.Number, Hash: v.Module, Stateful: v.Stateful, Owner: service.Owner, By: v.By, Time: v.Time,
				Apps: append([]string{}, state.Using(name, v.Number)...),
			})
		}
	}
	return all, nil
}

func (s *Server) unregister(ctx context.Context, r Unregistration) (None, error) {
	if slices.Contains(builtin.Names(), r.Name) {
		return None{}, fmt.Errorf("%s is a built-in service", r.Name)
	}
	if err := s.catchUp(ctx); err != nil {
		return None{}, err
	}
	if _, err := findVersion(s.Catalog.State(), r.Name, r.Version); err != nil {
		return None{}, err
	}
	_, err := catalog.Propose(ctx, s.Node, catalog.Command{Unregister: &catalog.Registration{Name: r.Name, Version: catalog.Version{Number: r.Version}}})
	return None{}, err
}
