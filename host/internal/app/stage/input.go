package stage

import (
	"context"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

// TryInput shows a stateful built-in an empty batch of the application's, so that
// one that would mislead about such an input says so before anything is read or written.
func TryInput(ctx context.Context, disk allow.FS, d *deployment.Deployment, s deployment.Step, module *sandbox.Module) error {
	header := abi.Header{Weight: 1}
	switch {
	case !s.Builtin || !module.Stateful():
		return nil
	case spec.FeedOf(disk, d).Finite:
		header.Flags = abi.Finite
	case d.Shed != nil:
		header.Flags = abi.Sampled
	default:
		return nil
	}
	operator, err := Start(ctx, s, "", Loaded{Module: module}, nil, nil)
	if err != nil {
		return err
	}
	defer operator.Close()
	_, err = operator.Process(ctx, sandbox.Input{Header: header}, nil)
	return err
}
