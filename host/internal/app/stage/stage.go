// Package stage starts the modules of a deployment's stages.
package stage

import (
	"context"
	"errors"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/internal/scratch"
)

// Start makes an instance of a stage, with its application's secret, from a snapshot unless that is nil.
func Start(ctx context.Context, s deployment.Step, secret string, module *sandbox.Module, snapshot chunk.List, space *scratch.Space) (*sandbox.Operator, error) {
	options := sandbox.Options{Config: s.Config, Timeout: s.Timeout, Memory: s.Memory, Snapshot: snapshot, Scratch: space, Secret: []byte(secret), Stage: s.ID}
	if s.Builtin {
		options = builtin.Options(s.Service, options)
	}
	return module.Start(ctx, options)
}

// Try checks that the stage can start, in an application of that many shards, and sets its Needs.
func Try(ctx context.Context, s *deployment.Step, module *sandbox.Module, shards int) error {
	if module.Stateful() && shards > 1 {
		return errors.New("it is stateful, and shards are for stateless applications")
	}
	operator, err := Start(ctx, *s, "", module, nil, nil)
	if err == nil {
		s.Needs = operator.Needs(s.Builtin)
		operator.Close()
	}
	return err
}
