// Package trial runs stages over sample input on one goroutine, with no host.
package trial

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/sidefile"
	"github.com/weir/weir/host/internal/app/spec"
	appstage "github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/keying"
	"github.com/weir/weir/host/internal/project"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/internal/spelling"
)

// FromSource is the Feeder of a stage that takes the input itself.
const FromSource = -1

// Stage is a loaded module and how to run it.
type Stage struct {
	// Name is the service's, or the module's file name without .wasm. A repeat gets a number: spin, spin-2.
	Name    string
	Module  *sandbox.Module
	Options sandbox.Options
	// Feeder is the index of the earlier stage whose output this one takes.
	Feeder int

	// Merged says that the inputs are merged by time.
	Merged bool

	keyed              *deployment.Keyed
	builtin, wantsJSON bool
	files              *sidefile.Local
}

// Builtin reports whether the stage is one of Weir's own.
func (s Stage) Builtin() bool { return s.builtin }

// Start makes a new instance of the stage.
func (s Stage) Start(ctx context.Context) (*Instance, error) {
	operator, err := s.Module.Start(ctx, s.Options)
	if _, refused := errors.AsType[*sandbox.ConfigError](err); refused {
		return nil, fmt.Errorf("%s refused its config: %w", s.Name, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Name, err)
	}
	step := deployment.Step{Builtin: s.builtin, Keyed: s.keyed}
	if err := appstage.Learn(&step, s.Module, operator); err != nil {
		operator.Close()
		return nil, fmt.Errorf("%s: %w", s.Name, err)
	}
	instance := &Instance{Whole: keying.Whole{Operator: operator}, Needs: step.Needs, saved: map[string][]byte{}}
	if step.Keyed != nil {
		instance.Stamper = keying.NewStamper(step.Keyed, s.Merged)
	}
	return instance, nil
}

// Instance is a running stage.
type Instance struct {
	keying.Whole
	Needs provenance.Needs
	// saved has the entries that a reload starts from.
	saved map[string][]byte
}

// Tree is stages, depth first.
type Tree []Stage

// Load loads the modules of an application's stages. The tree must be closed.
func Load(ctx context.Context, app *spec.App) (Tree, error) {
	var tree Tree
	if err := tree.add(ctx, app.Stages, FromSource); err != nil {
		tree.Close()
		return nil, err
	}
	for i := range tree {
		tree[i].Merged = app.Order != nil
	}
	return tree, nil
}

// Close releases the modules and files.
func (t Tree) Close() {
	for _, stage := range t {
		stage.Module.Close()
		stage.files.Close()
	}
}

func (t *Tree) add(ctx context.Context, stages []spec.Stage, feeder int) error {
	for _, stage := range stages {
		if err := stage.Validate(); err != nil {
			return err
		}
		for _, branch := range stage.Split {
			if err := t.add(ctx, branch.Stages, feeder); err != nil {
				return err
			}
		}
		names, err := partsOf(stage)
		if err != nil {
			return err
		}
		for _, name := range names {
			module, err := loadModule(ctx, name, stage.Module)
			if err != nil {
				return err
			}
			files, err := sidefile.Open(ctx, stage)
			if err != nil {
				module.Close()
				return err
			}
			options := sandbox.Options{
				Config: stage.Config, Files: files.Files, Command: appstage.Command(name, stage.Command()),
				Timeout: time.Duration(stage.Timeout), Memory: int64(stage.Memory), TTL: time.Duration(stage.TTL),
			}
			if stage.Module == "" {
				options = builtin.Options(name, options)
			}
			*t = append(*t, Stage{
				Name: t.unusedName(name), Module: module, Options: options, Feeder: feeder,
				builtin: stage.Module == "", wantsJSON: builtin.WantsJSON(stage.Service), files: files, keyed: stage.Keyed(),
			})
			feeder = len(*t) - 1
		}
	}
	return nil
}

// partsOf names the stages that one stage of an application stands for.
func partsOf(stage spec.Stage) ([]string, error) {
	if stage.Split != nil {
		return nil, nil
	}
	if stage.Module != "" {
		return []string{project.Name(stage.Module)}, nil
	}
	if names, ok := builtin.Stages(stage.Service); ok {
		return names, nil
	}
	if near := spelling.Nearest(stage.Service, builtin.Names()); near != "" {
		return nil, fmt.Errorf("%q is not a built-in service; did you mean %q?", stage.Service, near)
	}
	return nil, fmt.Errorf("%q is not a built-in service (%s); for your own, give the path of its folder or .wasm file",
		stage.Service, strings.Join(builtin.Names(), ", "))
}

func (t Tree) unusedName(base string) string {
	taken := map[string]bool{}
	for _, stage := range t {
		taken[stage.Name] = true
	}
	name := base
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// loadModule loads the file or folder at path, or if there is none the built-in stage of that name.
func loadModule(ctx context.Context, name, path string) (*sandbox.Module, error) {
	if path == "" {
		wasm, err := builtin.Module(ctx, name)
		if err != nil {
			return nil, err
		}
		return sandbox.Load(ctx, wasm)
	}
	wasm, err := project.Module(ctx, path)
	if err != nil {
		return nil, err
	}
	module, err := sandbox.Load(ctx, wasm)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return module, nil
}
