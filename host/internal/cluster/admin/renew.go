package admin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/overlay"
)

// renewPause separates two attempts to renew an application.
const renewPause = 200 * time.Millisecond

// RenewBuiltins gives this release's modules to the built-ins that hold no state, in the
// stored applications that enter at this host, so that fixes reach them. It waits for a quorum.
func (s *Server) RenewBuiltins(ctx context.Context, stored *catalog.State) {
	for name := range stored.Apps {
		err := s.renew(ctx, name)
		for ctx.Err() == nil && (errors.Is(err, overlay.ErrNoQuorum) || errors.Is(err, catalog.ErrRefused)) {
			if sleep.For(ctx, renewPause) == nil {
				err = s.renew(ctx, name)
			}
		}
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("it keeps the built-ins that it was deployed with", slog.String("app", name), slog.String("error", err.Error()))
		}
	}
}

func (s *Server) renew(ctx context.Context, name string) error {
	old := s.Catalog.State().Apps[name]
	if old == nil || old.Ingresses[0] != s.Node.Name() {
		return nil
	}
	d := *old
	d.Steps = slices.Clone(old.Steps)
	changed := false
	for i, step := range old.Steps {
		if !step.Builtin || old.HoldsState(step) {
			continue
		}
		hash, err := s.currentModule(ctx, &d.Steps[i])
		if err != nil {
			return d.At(step, err)
		}
		d.Steps[i].Module = hash
		changed = changed || hash != step.Module
	}
	if !changed {
		return nil
	}
	if _, err := catalog.Propose(ctx, s.Node, catalog.Command{Deploy: &d}); err != nil {
		return err
	}
	s.Log.Info("its stateless built-ins take the modules of this release", slog.String("app", name))
	return nil
}

// currentModule returns the hash of this release's module for a built-in, once that has taken the step's config and is stored.
func (s *Server) currentModule(ctx context.Context, step *deployment.Step) (string, error) {
	wasm, err := builtin.Module(ctx, step.Service)
	if err != nil || fmt.Sprintf("%x", sha256.Sum256(wasm)) == step.Module {
		return step.Module, err
	}
	module, err := sandbox.Load(ctx, wasm)
	if err != nil {
		return "", err
	}
	defer module.Close()
	if err := s.try(ctx, step, module, 1); err != nil {
		return "", err
	}
	return overlay.PutBlob(ctx, s.Node, wasm)
}
