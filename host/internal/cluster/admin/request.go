package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
)

// takeDeployment answers Deploy. If newer versions of its services stand in the way, the application keeps those that it runs.
func (s *Server) takeDeployment(ctx context.Context, req DeployRequest) (Applied, error) {
	if err := s.vet(ctx, &req); err != nil {
		return Applied{}, err
	}
	state := s.Catalog.State()
	old := state.Apps[req.Deployment.Name]
	outcome, refusal := s.deploy(ctx, req.copy())
	if refusal == nil {
		return s.applied(req, old, outcome), nil
	}
	var tried []string
	for _, onlyStateful := range []bool{true, false} {
		now := s.Catalog.State().Apps[req.Deployment.Name]
		if old == nil || now == nil || now.Revision != old.Revision || req.Restart || req.DiscardState || errors.Is(refusal, overlay.ErrNoQuorum) {
			break
		}
		again := req.copy()
		kept := keepVersions(state, again.Deployment, old, onlyStateful)
		if slices.Equal(kept, tried) {
			continue
		}
		tried = kept
		if outcome, err := s.deploy(ctx, again); err == nil {
			applied := s.applied(req, old, outcome)
			applied.Notes = append(applied.Notes, fmt.Sprintf("it keeps %s, since with the newest %v", strings.Join(kept, " and "), refusal))
			return applied, nil
		}
	}
	return Applied{}, refusal
}

// vet settles whose a deployment is, and clears what is not a client's to say.
func (s *Server) vet(ctx context.Context, req *DeployRequest) error {
	d, caller := req.Deployment, access.From(ctx)
	if d == nil || len(d.Ingresses) == 0 || len(d.Sources) == 0 {
		return errors.New("the request holds no application")
	}
	// A command that the catalog cannot read would stop every host.
	if err := spec.Complete(d); err != nil {
		return err
	}
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	d.Secret = "" // It comes from the catalog, or from the folder of an unfinished run.
	d.Generation = 0
	d.Revision = 0
	d.Start = deployment.Start{}
	d.Stored = false
	d.Endings = nil
	d.Custody = deployment.Custody{}
	d.Paused = false
	d.Attached = nil
	d.Owner = caller.Name
	d.Confined = caller.Role != status.Admin
	if old := s.Catalog.State().Apps[d.Name]; old != nil && old.Owner != caller.Name {
		// An admin who mends a user's application lends it none of an admin's powers.
		d.Owner = old.Owner
		d.Confined = old.Confined
		// One that only shares its name would hand that user the admin's config, side files and records.
		if caller.Role == status.Admin && old.Confined && !d.SameSources(old) && !req.DiscardState {
			return fmt.Errorf("%s belongs to %s, who would see all of this one too; use another name, or replace it for %[2]s with --discard-state", d.Name, old.Owner)
		}
	}
	if caller.Role == status.Admin {
		return nil
	}
	req.Folders = nil
	if err := s.Catalog.State().MayTouch(caller, access.App, d.Name); err != nil {
		return err
	}
	return spec.Recheck(s.Disk(d), d)
}

// copy returns a request that an attempt may fill in.
func (r DeployRequest) copy() DeployRequest {
	d := *r.Deployment
	d.Steps = slices.Clone(d.Steps)
	d.Ingresses = slices.Clone(d.Ingresses)
	r.Deployment = &d
	return r
}

func (s *Server) applied(req DeployRequest, old *deployment.Deployment, outcome Deployed) Applied {
	state, applied := s.Catalog.State(), Applied{Outcome: outcome}
	d := state.Apps[req.Deployment.Name]
	if d == nil {
		return applied
	}
	history := state.History(d.Name)
	applied.Revision = history[len(history)-1].Number
	if old != nil && outcome != Unchanged {
		applied.Changes = history[len(history)-1].Changes
	}
	if d.Paused {
		applied.Notes = append(applied.Notes, "it is paused until weir resume")
	}
	if reason := d.Stays(); reason != "" && len(d.SourceHosts()) > 1 {
		applied.Notes = append(applied.Notes, fmt.Sprintf("it stays on %s despite its list of hosts, since %s", d.Ingresses[0], reason))
	}
	for _, i := range d.Sinks() {
		if step := d.Steps[i]; len(d.SourceHosts()) > 1 && len(step.Sink.Hosts) == 0 && len(step.Hosts) == 1 {
			applied.Notes = append(applied.Notes, fmt.Sprintf("%s lists no hosts, so it stays on %s, and the application waits while that is down", d.Describe(i), step.Hosts[0]))
		}
	}
	return applied
}

// changes says what putting d in the catalog does.
func changes(ctx context.Context, state *catalog.State, d *deployment.Deployment) (lines []string) {
	old := state.Apps[d.Name]
	if old == nil {
		return []string{"first deployed"}
	}
	was, wasErr := spec.Decompile(old, versionsIn(state))
	now, nowErr := spec.Decompile(d, versionsIn(state))
	if wasErr == nil && nowErr == nil {
		lines = now.Changes(was)
	}
	if by := access.From(ctx).Name; by != d.Owner && d.Owner != "" {
		lines = append(lines, "it still belongs to "+d.Owner)
	}
	switch {
	case d.Generation != old.Generation:
		return append(lines, "starts again")
	case len(lines) == 0:
		return []string{"deployed again"}
	}
	return lines
}
