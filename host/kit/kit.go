// Package kit is the operator author's kit: it starts, builds, tests and
// profiles services, with no cluster. It is what "weir new", "weir build",
// "weir test" and "weir profile" call.
package kit

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/weir/weir/host/internal/project"
	"github.com/weir/weir/host/internal/sandbox"
)

// Languages lists the languages that have an SDK.
func Languages() []string { return project.LanguageNames() }

// New writes into dir an operator that passes every record on, with a sample, a
// test and a copy of the SDK. It writes nothing if that would replace a file.
// It returns the source file to edit, relative to dir.
func New(dir, language string) (source string, err error) {
	return create(dir, language, project.Stateless)
}

// NewStateful is New for an operator that remembers: it counts the records.
func NewStateful(dir, language string) (source string, err error) {
	return create(dir, language, project.Stateful)
}

// NewKeyed is New for an operator that remembers by key: it counts each sensor's records.
func NewKeyed(dir, language string) (source string, err error) {
	return create(dir, language, project.Keyed)
}

func create(dir, language string, kind project.Kind) (source string, err error) {
	found := project.FindLanguage(language)
	if found == nil {
		return "", fmt.Errorf("there is no SDK for %q, only for %s", language, strings.Join(Languages(), ", "))
	}
	return found.Source, project.New(dir, found, kind)
}

// Module is a compiled operator that the sandbox accepts.
type Module struct {
	Wasm     []byte
	Language string
	// Hash is the SHA-256 of Wasm, in hex.
	Hash     string
	Stateful bool
	Keyed    bool
}

// Build compiles the operator in dir and checks it. The compiler's messages go
// to progress, which may be nil. If a tool is missing, the error gives the
// command that installs it.
func Build(ctx context.Context, dir string, progress io.Writer) (Module, error) {
	language, err := project.Detect(dir)
	if err != nil {
		return Module{}, err
	}
	wasm, err := project.Build(ctx, dir, language, orDiscard(progress))
	if err != nil {
		return Module{}, err
	}
	module, err := sandbox.Load(ctx, wasm)
	if err == nil {
		defer module.Close()
		err = checkRegistered(ctx, module)
	}
	if err != nil {
		return Module{}, fmt.Errorf("it compiles, but a host would refuse it: %w\nAn operator in %s %s", err, language.Name, language.Shape)
	}
	return Module{Wasm: wasm, Language: language.Name, Hash: module.Hash(), Stateful: module.Stateful(), Keyed: module.Keyed()}, nil
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

// checkRegistered starts the module. Any other failure may be for want of a config.
func checkRegistered(ctx context.Context, module *sandbox.Module) error {
	operator, err := module.Start(ctx, sandbox.Options{})
	if err == nil {
		operator.Close()
	} else if strings.HasPrefix(err.Error(), "no operator is registered") {
		return err
	}
	return ctx.Err()
}
