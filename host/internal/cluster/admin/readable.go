package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/sidefile"
	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/checkpoint/keylog"
	"github.com/weir/weir/host/internal/cluster/runfolder"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// hostTrial returns, by step, why a change's keyed stages cannot load the state that an ingress has.
const hostTrial Method[change, map[int]string] = "host.trial/1"

// trialWait is how long a deploy waits for a fresh checkpoint, before it tries the one that there is.
const trialWait = 20 * time.Second

// change has a deployment that has inherited from the old. Doubted says that the old may not load its state either.
type change struct {
	New     *deployment.Deployment `json:"new"`
	Old     *deployment.Deployment `json:"old"`
	Doubted bool                   `json:"doubted,omitempty"`
}

// tried returns, by the index of each stage that has to prove that it loads its state, the stage of Old that it continues.
func (c change) tried() map[int]deployment.Step {
	stages := c.New.Upgrades(c.Old)
	for i, step := range c.New.Steps {
		if _, upgraded := stages[i]; c.Doubted && !upgraded && step.Keyed != nil {
			stages[i] = step
		}
	}
	return stages
}

// upgrade changes an application, unless a keyed stage cannot load its state and that may not be discarded.
func (s *Server) upgrade(ctx context.Context, req DeployRequest, old *deployment.Deployment, was status.App, folder *runfolder.Folder) error {
	failures, err := s.tryChange(ctx, change{New: req.Deployment, Old: old, Doubted: was.State == status.Failed && req.DiscardState})
	if err != nil {
		return fmt.Errorf("nothing was changed, since %w", err)
	}
	if err := settleFailures(req, old, failures); err != nil {
		return err
	}
	failure := s.change(ctx, req.Deployment, old, folder)
	if !errors.Is(failure, errFailed) {
		return failure
	}
	// The old code ran on after the trial, and may have stored what the new cannot read. Now the checkpoint stands still.
	failures, err = s.tryChange(ctx, change{New: req.Deployment, Old: old})
	if err != nil || len(failures) == 0 {
		return failure
	}
	failed, next := req.Deployment, req.copy()
	refusal := settleFailures(next, failed, failures)
	if refusal == nil {
		return s.change(ctx, next.Deployment, old, folder)
	}
	back := *old
	back.Revision = failed.Revision
	if err := s.change(ctx, &back, failed, folder); err != nil {
		return fmt.Errorf("%w; go back with weir rollback, or deploy again with --discard-state: %w", failure, err)
	}
	return refusal
}

func (s *Server) tryChange(ctx context.Context, c change) (map[int]string, error) {
	if len(c.tried()) == 0 {
		return nil, nil
	}
	failures, err := hostTrial.Call(ctx, s.Node, c.Old.Ingresses[0], c)
	if err != nil {
		return nil, fmt.Errorf("%s could not try the new code on the state that it holds: %w", c.Old.Ingresses[0], err)
	}
	s.Log.Info("new code was tried on its keyed state", slog.String("app", c.New.Name), slog.Int("failed", len(failures)))
	return failures, nil
}

// settleFailures refuses a deployment for the first of them, or lets those stages start from nothing.
func settleFailures(req DeployRequest, old *deployment.Deployment, failures map[int]string) error {
	d := req.Deployment
	for i := range d.Steps {
		if failures[i] != "" && !req.DiscardState {
			return fmt.Errorf("nothing was changed, since %s cannot go on from its state: %s; mend that, or start the stage from nothing with --discard-state", d.Describe(i), failures[i])
		} else if failures[i] != "" {
			d.StartAfresh(i, old)
		}
	}
	return nil
}

func (s *Server) ownTrial(ctx context.Context, c change) (map[int]string, error) {
	path, err := s.freshCheckpoint(ctx, c.Old.Name, trialWait)
	if err != nil {
		return nil, err
	}
	return s.trial(ctx, c, path)
}

// trial is hostTrial for a checkpoint's file.
func (s *Server) trial(ctx context.Context, c change, path string) (map[int]string, error) {
	failures := map[int]string{}
	for i, was := range c.tried() {
		step := c.New.Steps[i]
		operator, err := s.startStage(ctx, step, c.Old.Secret)
		if err != nil {
			return nil, err
		}
		// A stage that is sure to have as much memory as before is spared a second copy of its state.
		keep := step.Memory < was.Memory || was.Memory == 0 && step.Memory != 0
		var failure error
		err = keylog.Read(path, step.ID, s.Scratch, keyed.AllSlots, func(entries abi.Records) error {
			failure = tryEntries(ctx, operator, entries, keep)
			return failure
		})
		operator.Close()
		if failure != nil && ctx.Err() == nil {
			failures[i] = failure.Error()
		} else if err != nil {
			return nil, err
		}
	}
	return failures, nil
}

func (s *Server) startStage(ctx context.Context, step deployment.Step, secret string) (*sandbox.Operator, error) {
	files, err := sidefile.Fetch(ctx, s.Node, step.Files)
	if err != nil {
		return nil, err
	}
	module, err := s.load(ctx, step.Module)
	if err != nil {
		return nil, err
	}
	defer module.Close()
	return stage.Start(ctx, step, secret, stage.Loaded{Module: module, Files: files}, nil, s.Scratch)
}

// tryEntries loads some entries of one slot.
func tryEntries(ctx context.Context, operator *sandbox.Operator, entries abi.Records, keep bool) error {
	if err := operator.Load(ctx, entries, nil); err != nil || keep || len(entries) == 0 {
		return err
	}
	_, first, _ := entries.Next()
	return operator.Drop(ctx, keyed.Entry(first).Slot(), nil)
}
