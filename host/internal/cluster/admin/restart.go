package admin

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/status"
)

// spent reports whether old has nothing to carry over to d: it has finished, or it failed before its first record.
func spent(old *deployment.Deployment, was status.App, d *deployment.Deployment) bool {
	unread := was.Read == 0 && len(was.Sinks) > 0 && (!old.Spools() || !d.SameSources(old))
	return was.State == status.Done || was.State == status.Failed && unread
}

// startOver works out how a deployment starts from nothing, and ends old, which may be nil.
func (s *Server) startOver(ctx context.Context, req DeployRequest, old *deployment.Deployment, was status.App) (err error) {
	d := req.Deployment
	if !d.MayEnter(d.Ingresses[0]) {
		d.Ingresses[0] = s.firstIngress(d) // There is nothing to hand over.
	}
	if req.Restart {
		d.Start.Restart = rand.Text()
		// Nobody can promise that a broker, a pipe or a rotated log still has all that it had.
		d.Start.KeepOld = !d.Repeatable()
	}
	if d.Repeatable() {
		if d.Start.Inputs, err = hostInputs.Call(ctx, s.Node, d.Ingresses[0], d); err != nil {
			return err
		}
	}
	if old == nil {
		return nil
	}
	d.Start.KeepOld = d.Start.KeepOld || old.Lasting() && !d.Lasting()
	if !req.Restart {
		if err := checkRepeat(req, old, was); err != nil {
			return err
		}
	}
	if err := s.awaitDrained(ctx, old, s.stopReachable(ctx, old)); err != nil || req.DiscardState || !req.Restart {
		return err
	}
	if err := checkSpool(old, s.appStatus(ctx, old)); err != nil {
		return fmt.Errorf("%w, or drop them by adding --discard-state", err)
	}
	return nil
}

// checkRepeat refuses to run again, unasked, what would destroy or double the output of old.
func checkRepeat(req DeployRequest, old *deployment.Deployment, was status.App) error {
	d := req.Deployment
	if was.State != status.Done || was.Written == 0 || d.Lasting() {
		return nil
	}
	if was.Stopped && d.ReplacesFiles() && !req.DiscardState {
		return fmt.Errorf("%s was stopped before its input ended, and cannot go on; deploy with --restart to start over and write its file sinks anew", old.Name)
	}
	// An application of the first release did not note its inputs.
	sameInputs := old.Start.Inputs == "" || old.Start.Inputs == d.Start.Inputs
	onlyFiles := !slices.ContainsFunc(d.Sources, func(s deployment.Source) bool { return s.Kind != deployment.File })
	if i := slices.IndexFunc(d.Steps, adds); i >= 0 && onlyFiles && d.Start.Inputs != spec.UnknownInputs && sameInputs && d.Equal(old) {
		return fmt.Errorf("%s has finished, and neither it nor its input has changed; to send everything to %s a second time, deploy with --restart", old.Name, d.Steps[i].Sink)
	}
	return nil
}

// adds reports whether a step is a sink that keeps what an earlier run gave it.
func adds(step deployment.Step) bool {
	return step.Sink != nil && (step.Sink.Append || step.Sink.Path == "" && step.Sink.Kind != deployment.Stream)
}

func (s *Server) ownInputs(_ context.Context, d *deployment.Deployment) (string, error) {
	return spec.DigestInputs(s.Disk(d), d.Sources), nil
}
