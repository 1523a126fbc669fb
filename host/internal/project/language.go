// Package project starts and compiles operators in each language that has an SDK.
package project

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Language is a language with an SDK.
type Language struct {
	// Name is also the name of its folder of templates.
	Name string
	// Source is the file of a new operator that its author edits.
	Source string
	// Test is the command that runs a new operator's tests.
	Test string
	// Shape completes "An operator in the language ...", for an author whose module was refused.
	Shape string

	// manifest and sources are patterns for the files that give the language away.
	manifest string
	sources  []string
	// configs are patterns for the other files that steer a build.
	configs []string
	// sdk is the folder of sdk.Source that a new operator carries in sdkHome.
	sdk, sdkHome string
	compile      func(context.Context, job) error
	// inputs lists the files that a compilation has read.
	inputs func(context.Context, job) ([]string, error)
}

// The languages, in the order in which they are detected.
var (
	Go = &Language{
		Name: "go", Source: "main.go", Test: "go test",
		Shape:    "is a main package that calls sdk.Register in an init function.",
		manifest: "go.mod", sources: []string{"*.go"},
		sdk: ".", sdkHome: sdkFolder + "/sdk", compile: compileGo, inputs: goInputs,
	}
	Rust = &Language{
		Name: "rust", Source: "src/lib.rs", Test: "cargo test",
		Shape:    "is a cdylib that calls weir::register!.",
		manifest: "Cargo.toml", configs: []string{"Cargo.lock", "build.rs", "rust-toolchain*", ".cargo/config*"},
		sdk: "rust", sdkHome: sdkFolder, compile: compileRust, inputs: rustInputs,
	}
	C = &Language{
		Name: "c", Source: "main.c", Test: "make test",
		Shape:    "defines weir_main.",
		manifest: sdkFolder + "/weir.h", sources: []string{"*.c", "src/*.c"},
		sdk: "c", sdkHome: sdkFolder, compile: compileC, inputs: cInputs,
	}
	AssemblyScript = &Language{
		Name: "assemblyscript", Source: "index.ts", Test: "npm test",
		Shape:    `has export * from "./weir/exports", calls register, and reads out.clock rather than Date.now().`,
		manifest: "asconfig.json", sources: []string{"index.ts", "assembly/index.ts"}, configs: []string{"package.json", "package-lock.json"},
		sdk: "assemblyscript", sdkHome: sdkFolder, compile: compileAssemblyScript, inputs: assemblyScriptInputs,
	}
	Languages = []*Language{Go, Rust, C, AssemblyScript}
)

// sdkFolder is where a new operator keeps its copy of the SDK.
const sdkFolder = "weir"

// LanguageNames lists the languages as users write them.
func LanguageNames() []string {
	var names []string
	for _, language := range Languages {
		names = append(names, language.Name)
	}
	return names
}

// FindLanguage returns the language of that name, or nil.
func FindLanguage(name string) *Language {
	for _, language := range Languages {
		if language.Name == name {
			return language
		}
	}
	return nil
}

// Detect tells the language of the operator in dir, by its manifest or else by its sources.
func Detect(dir string) (*Language, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, err
	}
	for _, language := range Languages {
		if len(matching(dir, language.manifest)) > 0 {
			return language, nil
		}
	}
	for _, language := range Languages {
		if len(matching(dir, language.sources...)) > 0 {
			return language, nil
		}
	}
	return nil, fmt.Errorf("%s holds no operator: it has no *.go, Cargo.toml, *.c or index.ts; 'weir new' writes one", dir)
}

// Name is what the operator in a folder or a .wasm file is called by default.
func Name(dir string) string {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return strings.TrimSuffix(filepath.Base(dir), ".wasm")
}
