package sandbox

import (
	"errors"
	"fmt"
	"slices"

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
)

var exportTypes = []struct{ name, signature string }{
	{exportInitialize, "() -> ()"},
	{exportABI, "() -> (i32)"},
	{exportKind, "() -> (i32)"},
	{exportBuffer, "(i32) -> (i32)"},
	{exportConfigure, "(i32, i32) -> (i32)"},
	{exportProcess, "(i32, i32) -> (i32)"},
}

// checkInterface refuses a module whose imports and exports are not those of the ABI.
func checkInterface(info rewrite.Info) error {
	_, command := findExport(info, exportCommand)
	if _, reactor := findExport(info, exportInitialize); command && !reactor {
		return errors.New("the module is a command (it exports _start), not a reactor; build it with `weir build`, " +
			"or with -buildmode=c-shared in Go, -mexec-model=reactor in C, or crate-type cdylib in Rust")
	}
	for _, symbol := range info.Imports {
		if err := checkImport(symbol); err != nil {
			return err
		}
	}
	for _, want := range exportTypes {
		switch got, ok := findExport(info, want.name); {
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
