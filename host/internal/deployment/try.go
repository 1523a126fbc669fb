package deployment

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/sandbox"
)

// Start makes an instance of the stage, from a snapshot unless that is nil.
func (s Step) Start(ctx context.Context, module *sandbox.Module, snapshot []byte) (*sandbox.Operator, error) {
	options := sandbox.Options{Config: s.Config, Timeout: s.Timeout, Memory: s.Memory, Snapshot: snapshot}
	if s.Builtin {
		options.Timeout, options.Memory = builtin.Limits(s.Service, s.Timeout, s.Memory)
	}
	return module.Start(ctx, options)
}

// Try checks that the stage can start, in an application of that many shards.
func (s Step) Try(ctx context.Context, module *sandbox.Module, shards int) error {
	if module.Stateful() && shards > 1 {
		return errors.New("it is stateful, and shards are for stateless applications")
	}
	operator, err := s.Start(ctx, module, nil)
	if err == nil {
		operator.Close()
	}
	return err
}

// At pins an error to a stage's line.
func (d *Deployment) At(stage Step, err error) error {
	return fmt.Errorf("%s:%d: %s: %w", d.File, stage.Line, stage.Offered, err)
}
