package sandbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/tetratelabs/wazero"

	"github.com/weir/weir/host/internal/sandbox/rewrite"
	"github.com/weir/weir/sdk/abi"
)

// program is machine code, in a runtime of its own so that closing it frees everything.
type program struct {
	facts    facts
	runtime  wazero.Runtime
	cache    wazero.CompilationCache // may be nil
	compiled wazero.CompiledModule
	initial  *initialMemory
}

// facts are what loading learns about a module.
type facts struct {
	rewrite.Info
	Stateful bool
	Keyed    bool
	Command  bool
}

// build makes a program from the cache if it can, and otherwise adds it there.
// Trouble with the cache only costs time.
func build(ctx context.Context, hash string, wasm []byte) (*program, error) {
	var final entry
	if len(wasm) >= minCached {
		final = findEntry(hash)
	}
	if p, ok := final.load(ctx); ok {
		return p, nil
	}
	rewritten, err := rewrite.Rewrite(wasm)
	if err != nil {
		return nil, err
	}
	if err := checkInterface(rewritten.Info); err != nil {
		return nil, err
	}
	known := facts{Info: rewritten.Info, Command: isCommand(rewritten.Info)}
	draft := final.draft()
	defer draft.remove()
	p, err := compile(ctx, rewritten.Wasm, known, draft.file(draftCodeDir))
	if err != nil && draft.dir != "" { // the disk may be full
		p, err = compile(ctx, rewritten.Wasm, known, "")
	}
	if err != nil {
		return nil, fmt.Errorf("the module is not valid WebAssembly; build it again: %w", err)
	}
	if err := p.try(ctx, p.probe); err != nil {
		p.close()
		return nil, err
	}
	draft.publish(ctx, final, rewritten, p.facts)
	return p, nil
}

// compile keeps the machine code in dir, or finds it there, unless dir is empty.
func compile(ctx context.Context, wasm []byte, known facts, dir string) (_ *program, err error) {
	p := &program{facts: known, initial: new(initialMemory)}
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false)
	if dir != "" {
		if p.cache, err = wazero.NewCompilationCacheWithDir(dir); err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(p.cache)
	}
	p.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("the compiler failed: %v", reason)
		}
		if err != nil {
			p.close()
		}
	}()
	// One worker compiles, on this goroutine: a panic on another could not be recovered.
	if p.compiled, err = p.runtime.CompileModule(ctx, wasm); err != nil {
		return nil, err
	}
	return p, provideImports(ctx, p.runtime, known.Imports)
}

// try runs f on a throwaway guest.
func (p *program) try(ctx context.Context, f func(*guest) error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	s := &session{keys: newRandomKeys(nil, ""), nodes: nodesOf(nil), hasRoot: true}
	s.meter.begin(ctx, nil)
	g, err := p.instantiate(s, int64(p.facts.Pages)*pageSize+DefaultMemory)
	if err != nil {
		return err
	}
	defer g.close()
	return f(g)
}

// probe checks a guest's ABI version, and notes its kind.
func (p *program) probe(g *guest) error {
	if p.facts.Command {
		return nil
	}
	if err := g.initialize(DefaultTimeout); err != nil && g.missed != "" {
		return fmt.Errorf("the module looked for %.100q before it had a stage, and so any files; read them when it takes its config: %w", "/"+g.missed, err)
	} else if err != nil {
		return err
	}
	version, err := g.ask(exportABI)
	if err != nil {
		return err
	}
	if version != abi.Version {
		return fmt.Errorf("the module is built for ABI %d, but this Weir runs ABI %d; build it with this version's SDK", version, abi.Version)
	}
	kind, err := g.ask(exportKind)
	switch {
	case err != nil:
		return err
	case kind > kindKeyed:
		return fmt.Errorf("%s returned %d; return 0 for stateless, 1 for stateful or 2 for keyed", exportKind, kind)
	case kind != kindStateless && p.facts.ChangesReferences:
		return errReferences
	case kind == kindKeyed:
		if err := checkKeyed(p.facts.Info); err != nil {
			return err
		}
	}
	p.facts.Stateful = kind != kindStateless
	p.facts.Keyed = kind == kindKeyed
	return nil
}

var errReferences = errors.New("the module changes tables or reference globals, which a snapshot cannot hold; " +
	"keep a stateful operator's state in memory, and link it statically")

func (p *program) close() {
	// Closing only frees memory.
	p.initial.shared.close()
	_ = p.runtime.Close(context.Background())
	if p.cache != nil {
		_ = p.cache.Close(context.Background())
	}
}
