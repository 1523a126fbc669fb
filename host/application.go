package host

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/sidefile"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/app/stage"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/project"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/internal/strict"
)

// Application is a parsed application file. docs/applications.md is the reference.
type Application struct{ spec *spec.App }

// LoadApplication reads an application's file.
func LoadApplication(path string) (*Application, error) {
	data, err := strict.ReadFile(path, strict.MaxFile)
	if err != nil {
		return nil, err
	}
	return ParseApplication(path, data)
}

// ParseApplication reads YAML or JSON. Errors name path, and paths are relative to its folder.
func ParseApplication(path string, data []byte) (*Application, error) {
	app, err := spec.Parse(path, data)
	if err != nil {
		return nil, err
	}
	return &Application{app}, nil
}

// Schema returns the JSON Schema of an application's file.
func Schema() []byte { return spec.Schema() }

// Name returns the application's name.
func (a *Application) Name() string { return a.spec.Name }

// ReadsStdin reports whether a source is `file: "-"`, or another name for stdin.
func (a *Application) ReadsStdin() bool {
	return slices.ContainsFunc(a.spec.Sources, func(s spec.Source) bool { return s.File == "-" || s.File == "/dev/stdin" || s.File == "/dev/fd/0" })
}

// Finite reports whether the input is regular files of this machine, with no follow, pace or repeat: forever.
func (a *Application) Finite() bool { return a.spec.Feed().Finite }

// stateFolders lists where the application may keep its state, best first.
// Beside its file, the next run finds that from whichever folder it is started.
func (a *Application) stateFolders(chosen string) (folders []string, err error) {
	const name = "weir-state"
	parents := []string{cmp.Or(chosen, name)}
	if info, err := os.Stat(a.spec.File); chosen == "" && (err != nil || info.Mode().IsRegular()) {
		parents = slices.Insert(parents, 0, filepath.Join(filepath.Dir(a.spec.File), name))
	}
	for _, parent := range parents {
		folder, err := filepath.Abs(filepath.Join(parent, a.Name()))
		if err != nil {
			return nil, err
		}
		folders = append(folders, folder)
	}
	return slices.Compact(folders), nil
}

// Reads reports whether a source would read the file at path, or a stage has it among its files.
func (a *Application) Reads(path string) bool {
	return a.spec.Files().Reads(path) || a.spec.SendsAlong(allow.FS{}, path)
}

// Writes reports whether the application would write the file at path, or stdout if path is "-".
func (a *Application) Writes(path string) bool {
	if path == "-" {
		return a.spec.WritesStdout()
	}
	return a.spec.Files().Writes(path)
}

// CheckTogether reports why applications cannot run at the same time on one
// machine: two have the same name or read stdin, or one writes a file that another needs.
func CheckTogether(apps ...*Application) error {
	files := make([]*spec.Files, len(apps))
	for i, app := range apps {
		files[i] = app.spec.Files()
	}
	for i, a := range apps {
		for j, b := range apps {
			switch path, use := files[i].Overwrites(files[j]); {
			case i == j:
			case a.Name() == b.Name():
				return fmt.Errorf("%s and %s are both named %q", a.spec.File, b.spec.File, a.Name())
			case a.ReadsStdin() && b.ReadsStdin():
				return fmt.Errorf("%s and %s both read stdin; use one application with a split", a.spec.File, b.spec.File)
			case path != "":
				return fmt.Errorf("%s writes %s, which %s %s; use another file, or run them one after the other", a.spec.File, path, b.spec.File, use)
			}
		}
	}
	return nil
}

// Check starts each built-in and module once with its config, with no cluster.
// It returns the services that it could not check, because a cluster has their module or files.
func (a *Application) Check(ctx context.Context) (unchecked []string, err error) {
	modules := map[string][]byte{}
	var opened []*sidefile.Local
	defer func() {
		for _, files := range opened {
			files.Close()
		}
	}()
	contents := map[string]*io.SectionReader{}
	d, err := a.compile(ctx, func(wasm []byte) (string, error) {
		key := fmt.Sprint(len(modules))
		modules[key] = wasm
		return key, nil
	}, func(files *sidefile.Local) (deployment.Files, error) {
		opened = append(opened, files)
		keys := deployment.Files{}
		for name, content := range files.Files {
			key := fmt.Sprint(len(contents))
			contents[key] = content
			keys[name] = []string{key}
		}
		return keys, nil
	})
	if err != nil {
		return nil, err
	}
	for _, step := range d.Steps {
		wasm, known := modules[step.Module]
		files := sandbox.Files{}
		for name, keys := range step.Files {
			files[name] = contents[strings.Join(keys, "")]
			known = known && files[name] != nil
		}
		if known {
			if err := try(ctx, d, step, wasm, files); err != nil {
				return nil, d.At(step, err)
			}
		} else if step.Sink == nil {
			unchecked = append(unchecked, step.Service)
		}
	}
	return unchecked, nil
}

func try(ctx context.Context, d *deployment.Deployment, step deployment.Step, wasm []byte, files sandbox.Files) error {
	module, err := sandbox.Load(ctx, wasm)
	if err != nil {
		return err
	}
	defer module.Close()
	return cmp.Or(stage.Try(ctx, &step, stage.Loaded{Module: module, Files: files}, len(d.Ingresses)), stage.TryInput(ctx, allow.FS{}, d, step, module))
}

// compile gives store each built-in and each module file, and storeFiles
// each stage's files, which that must close. It pins stages to what they return.
func (a *Application) compile(
	ctx context.Context, store func(wasm []byte) (string, error), storeFiles func(*sidefile.Local) (deployment.Files, error),
) (*deployment.Deployment, error) {
	stored := map[string]string{} // by the name of the module, which several built-ins share
	storeBuiltin := func(stage string) (hash string, err error) {
		name := builtin.ModuleName(stage)
		if stored[name] != "" {
			return stored[name], nil
		}
		wasm, err := builtin.Module(ctx, stage)
		if err == nil {
			stored[name], err = store(wasm)
		}
		return stored[name], err
	}
	resolve := func(stage spec.Stage) (steps []deployment.Step, err error) {
		if held, is := spec.HeldAs(stage.Module); is {
			return []deployment.Step{{Service: held.Name, Offered: held.Name, Module: held.Parts[0]}}, nil
		}
		if stage.Module != "" {
			name := project.Name(stage.Module)
			step := deployment.Step{Service: name, Offered: name}
			wasm, err := project.Module(ctx, stage.Module)
			if err == nil {
				step.Module, err = store(wasm)
			}
			return []deployment.Step{step}, err
		}
		names, isBuiltin := builtin.Stages(stage.Service)
		if !isBuiltin {
			name, version, err := spec.SplitVersion(stage.Service)
			return []deployment.Step{{Service: name, Offered: name, Version: version}}, err
		}
		for _, name := range names {
			step := deployment.Step{Service: name, Offered: stage.Service, Builtin: true}
			step.Module, err = storeBuiltin(name)
			if err != nil {
				return nil, err
			}
			steps = append(steps, step)
		}
		return steps, nil
	}
	return spec.Compile(a.spec, func(stage spec.Stage) ([]deployment.Step, error) {
		steps, err := resolve(stage)
		if err != nil || len(stage.Files) == 0 {
			return steps, err
		}
		steps[0].Files, err = pinFiles(ctx, stage, storeFiles)
		return steps, err
	})
}

// pinFiles gives store those of a stage's files that a cluster does not hold already.
func pinFiles(ctx context.Context, stage spec.Stage, store func(*sidefile.Local) (deployment.Files, error)) (deployment.Files, error) {
	pinned := deployment.Files{}
	stage.Files = maps.Clone(stage.Files)
	for name, path := range stage.Files {
		if held, is := spec.HeldAs(path); is {
			pinned[name] = held.Parts
			delete(stage.Files, name)
		}
	}
	if len(stage.Files) == 0 {
		return pinned, nil
	}
	files, err := sidefile.Open(ctx, stage)
	if err != nil {
		return nil, err
	}
	stored, err := store(files)
	maps.Copy(pinned, stored)
	return pinned, err
}
