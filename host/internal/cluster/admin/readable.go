package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/sidefile"
	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/checkpoint/keylog"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// hostTrial returns, by step, why a change's keyed stages cannot load the state that an ingress has.
const hostTrial Method[change, map[int]string] = "host.trial/1"

// trialWait is how long a deploy waits for a fresh checkpoint, before it tries the one that there is.
const trialWait = 20 * time.Second

// change has a deployment that has inherited from the old.
type change struct {
	New *deployment.Deployment `json:"new"`
	Old *deployment.Deployment `json:"old"`
}

// checkReadable refuses a change to keyed stages that cannot load their state, unless that may be discarded.
func (s *Server) checkReadable(ctx context.Context, req DeployRequest, old *deployment.Deployment) error {
	if len(req.Deployment.Upgrades(old)) == 0 {
		return nil
	}
	failures, err := hostTrial.Call(ctx, s.Node, old.Ingresses[0], change{req.Deployment, old})
	if err != nil {
		return fmt.Errorf("nothing was changed, since %s could not try the new code on the state that it holds: %w", old.Ingresses[0], err)
	}
	return settleFailures(req, old, failures)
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
	for i, was := range c.New.Upgrades(c.Old) {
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
