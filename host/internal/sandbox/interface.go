package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/sandbox/rewrite"
	"github.com/weir/weir/sdk/abi"
)

const (
	exportMemory     = "memory"
	exportInitialize = "_initialize"
	exportCommand    = "_start"
	exportABI        = "weir_abi"
	exportKind       = "weir_kind"
	exportBuffer     = "weir_buffer"
	exportConfigure  = "weir_configure"
	exportProcess    = "weir_process"
	exportState      = "weir_state"
)

// What weir_kind returns, besides 1 for stateful.
const (
	kindStateless = 0
	kindKeyed     = 2
)

type exportType struct{ name, signature string }

var exportTypes = []exportType{
	{exportInitialize, "() -> ()"},
	{exportABI, "() -> (i32)"},
	{exportKind, "() -> (i32)"},
	{exportBuffer, "(i32) -> (i32)"},
	{exportConfigure, "(i32, i32) -> (i32)"},
	{exportProcess, "(i32, i32) -> (i32)"},
}

func exports(info rewrite.Info, name string) bool {
	_, found := findExport(info, name)
	return found
}

func isCommand(info rewrite.Info) bool {
	return exports(info, exportCommand) && !exports(info, exportProcess)
}

// checkInterface refuses a module whose imports and exports are not those of the ABI, or of a WASI command.
func checkInterface(info rewrite.Info) error {
	wanted := exportTypes
	if isCommand(info) {
		wanted = []exportType{{exportCommand, "() -> ()"}}
	} else if exports(info, exportCommand) && !exports(info, exportInitialize) {
		return errors.New("the module is an operator, but was linked as a command (it exports _start); build it with `weir build`, " +
			"or with -buildmode=c-shared in Go, -mexec-model=reactor in C, or crate-type cdylib in Rust")
	}
	for _, symbol := range info.Imports {
		if err := checkImport(symbol); err != nil {
			return err
		}
	}
	for _, want := range wanted {
		switch got, ok := findExport(info, want.name); {
		case !ok && want.name == exportABI && !exports(info, exportProcess):
			return fmt.Errorf("the module does not export %s, as an operator does, or %s, as a program does; build an operator with this version's SDK "+
				"(`weir new` writes an example), and a program without -buildmode=c-shared, -mexec-model=reactor or crate-type cdylib", exportABI, exportCommand)
		case !ok && want.name != exportInitialize:
			return fmt.Errorf("the module does not export %s, which ABI %d needs; build it with this version's SDK (`weir new` writes an example), or see docs/abi.md",
				want.name, abi.Version)
		case ok && got.Type != want.signature:
			return fmt.Errorf("the module exports %s as %s; make it a function %s", want.name, describe(got), want.signature)
		}
	}
	if got, ok := findExport(info, exportMemory); !ok || got.Kind != rewrite.Memory {
		return fmt.Errorf("the module does not export its memory; export it as %q", exportMemory)
	}
	if int64(info.Pages)*pageSize > maxMemory {
		return fmt.Errorf("the module starts with %s of memory, over the limit of %s; link it with less",
			size(int64(info.Pages)*pageSize), size(maxMemory))
	}
	return nil
}

func checkKeyed(info rewrite.Info) error {
	const signature = "(i32, i32) -> (i32)"
	if got, _ := findExport(info, exportState); got.Type != signature {
		return fmt.Errorf("the module is keyed, so it must export %s as a function %s; see docs/abi.md", exportState, signature)
	}
	return nil
}

func findExport(info rewrite.Info, name string) (rewrite.Symbol, bool) {
	at := slices.IndexFunc(info.Exports, func(s rewrite.Symbol) bool { return s.Name == name })
	if at < 0 {
		return rewrite.Symbol{}, false
	}
	return info.Exports[at], true
}

func checkImport(symbol rewrite.Symbol) error {
	name := fmt.Sprintf("%.100q", symbol.Module+"."+symbol.Name)
	offered, ok := hostFunctions[symbol.Module][symbol.Name]
	switch {
	case symbol.Kind != rewrite.Function:
		return fmt.Errorf("the module imports the %v %s; link it statically, so that it defines its own", symbol.Kind, name)
	case !ok:
		return fmt.Errorf("the module imports %s, which Weir does not provide; %s", name, importMend(symbol))
	case symbol.Type != offered.signature():
		return fmt.Errorf("the module imports %s as %s; declare it as %s", name, symbol.Type, offered.signature())
	}
	return nil
}

func importMend(symbol rewrite.Symbol) string {
	switch {
	case symbol.Module == weirModule:
		return fmt.Sprintf("build it with this version's SDK, for ABI %d", abi.Version)
	case symbol.Module == "wasi_unstable" || strings.HasPrefix(symbol.Module, "wasi:"):
		return "build it for WASI preview 1, which compilers call wasip1 or wasm32-wasi"
	case strings.HasPrefix(symbol.Name, "emscripten_") || strings.HasPrefix(symbol.Name, "__syscall_"):
		return "Emscripten builds for JavaScript; build it with clang --target=wasm32-wasi"
	case strings.HasPrefix(symbol.Module, "__wbindgen") || symbol.Module == "wbg":
		return "wasm-bindgen builds for JavaScript; build it with cargo build --target wasm32-wasip1"
	case symbol.Module == "gojs":
		return "build it with GOOS=wasip1, not js"
	case symbol.Module == "env" && slices.Contains([]string{"abort", "seed", "trace"}, symbol.Name):
		return "build it with `weir build`, or give asc --use " + symbol.Name + "="
	default:
		return fmt.Sprintf("link that function in or remove its use: only %q and %q can be imported", weirModule, wasiModule)
	}
}

func describe(symbol rewrite.Symbol) string {
	if symbol.Kind == rewrite.Function {
		return symbol.Type
	}
	return "a " + symbol.Kind.String()
}
