// Package stage starts the modules of a deployment's stages.
package stage

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/internal/scratch"
)

// Loaded is what a host needs at hand to run a stage.
type Loaded struct {
	Module *sandbox.Module
	Files  sandbox.Files
}

// Command returns how the sandbox runs a command of that name.
func Command(name string, c deployment.Command) sandbox.Command {
	return sandbox.Command{Args: append([]string{name}, c.Args...), PerBatch: c.PerBatch, WholeOutput: c.WholeOutput}
}

// Start makes an instance of a stage, with its application's secret, from a snapshot unless that is nil.
func Start(ctx context.Context, s deployment.Step, secret string, loaded Loaded, snapshot chunk.List, space *scratch.Space) (*sandbox.Operator, error) {
	options := sandbox.Options{
		Config: s.Config, Files: loaded.Files, Command: Command(s.Service, s.Command), Timeout: s.Timeout, Memory: s.Memory,
		Snapshot: snapshot, Scratch: space, Secret: []byte(secret), Stage: s.ID,
	}
	if s.Keyed != nil {
		options.TTL = s.Keyed.TTL
	}
	if s.Builtin {
		options = builtin.Options(s.Service, options)
	}
	return loaded.Module.Start(ctx, options)
}

// Memory returns the limit of an instance of a stage.
func Memory(s deployment.Step) int64 {
	options := sandbox.Options{Memory: s.Memory}
	if s.Builtin {
		options = builtin.Options(s.Service, options)
	}
	return min(cmp.Or(options.Memory, sandbox.DefaultMemory), math.MaxUint32)
}

// Try checks that the stage can start, in an application of that many shards, and sets its Needs and Keyed.
func Try(ctx context.Context, s *deployment.Step, loaded Loaded, shards int) error {
	if loaded.Module.Stateful() && shards > 1 {
		return errors.New("it is stateful, and shards are for stateless applications")
	}
	operator, err := Start(ctx, *s, "", loaded, nil, nil)
	if err != nil {
		return err
	}
	defer operator.Close()
	return Learn(s, loaded.Module, operator)
}
