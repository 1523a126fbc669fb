package sandbox

import (
	"context"
	"log/slog"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/weir/weir/host/internal/sandbox/rewrite"
)

const (
	weirModule = "weir"
	wasiModule = "wasi_snapshot_preview1"
)

// hostFunction is something a guest can import. To stop the guest, run panics
// with an error, which wazero returns from the call.
type hostFunction struct {
	params, results string // a letter a value: i for i32, I for i64
	run             func(g *guest, stack arguments)
}

// arguments holds a host function's parameters, and then its result.
type arguments []uint64

func (a arguments) u32(i int) uint32 { return uint32(a[i]) }

var hostFunctions = map[string]map[string]hostFunction{
	rewrite.HostModule: {
		rewrite.Refuel: {"", "i", refuel},
	},
	weirModule: {
		"emit":   {"ii", "", func(g *guest, a arguments) { g.output.emit(g.bytes(a.u32(0), a.u32(1))) }},
		"reject": {"iii", "", func(g *guest, a arguments) { g.output.reject(a.u32(0), g.bytes(a.u32(1), a.u32(2))) }},
		"log":    {"iii", "", func(g *guest, a arguments) { g.console.log(logLevel(a.u32(0)), g.bytes(a.u32(1), a.u32(2))) }},
		"fail":   {"ii", "", func(g *guest, a arguments) { g.console.fail(g.bytes(a.u32(0), a.u32(1))) }},

		importInputs: {"ii", "i", giveInputs},
		importMeta:   {"iiiii", "i", giveMeta},
		"use_meta":   {"ii", "", useMeta},

		"use_event_time": {"i", "", useEventTime},
	},
	wasiModule: wasiFunctions,
}

func logLevel(level uint32) slog.Level {
	return [...]slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError}[min(level, 3)]
}

// guestKey finds the calling guest in a host function's context.
type guestKey struct{}

// Call implements api.GoFunction. Every call to the host is also a chance to
// stop the guest, so fuel need not account for the host's work.
func (f hostFunction) Call(ctx context.Context, stack []uint64) {
	g, _ := ctx.Value(guestKey{}).(*guest)
	g.checkpoint()
	f.run(g, stack)
}

func (f hostFunction) signature() string {
	list := func(letters string) string {
		var names []string
		for _, t := range valueTypes(letters) {
			names = append(names, api.ValueTypeName(t))
		}
		return "(" + strings.Join(names, ", ") + ")"
	}
	return list(f.params) + " -> " + list(f.results)
}

func valueTypes(letters string) []api.ValueType {
	types := make([]api.ValueType, len(letters))
	for i, letter := range letters {
		types[i] = api.ValueTypeI32
		if letter == 'I' {
			types[i] = api.ValueTypeI64
		}
	}
	return types
}

// provideImports compiles just the host functions that a module imports.
func provideImports(ctx context.Context, runtime wazero.Runtime, imports []rewrite.Symbol) error {
	builders := map[string]wazero.HostModuleBuilder{}
	for _, symbol := range append([]rewrite.Symbol{{Module: rewrite.HostModule, Name: rewrite.Refuel}}, imports...) {
		if builders[symbol.Module] == nil {
			builders[symbol.Module] = runtime.NewHostModuleBuilder(symbol.Module)
		}
		f := hostFunctions[symbol.Module][symbol.Name]
		builders[symbol.Module].NewFunctionBuilder().
			WithGoFunction(f, valueTypes(f.params), valueTypes(f.results)).Export(symbol.Name)
	}
	for _, builder := range builders {
		if _, err := builder.Instantiate(withSampling(ctx)); err != nil {
			return err
		}
	}
	return nil
}
