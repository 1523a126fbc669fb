package project

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

const rustTarget = "wasm32-unknown-unknown"

func compileRust(ctx context.Context, j job) error {
	if !installed("cargo") {
		return &MissingError{"Rust", forSystem(
			"sudo snap install rustup --classic", "brew install rustup", "winget install Rustlang.Rustup") +
			" && rustup default stable && rustup target add " + rustTarget + "   # or see rustup.rs"}
	}
	if len(matching(j.dir, "src/main.rs")) > 0 && len(matching(j.dir, "src/lib.rs")) == 0 {
		return errors.New("this crate is a program, not an operator; build it with `cargo build --release --target wasm32-wasip1`, " +
			"and give a stage the .wasm file in target/wasm32-wasip1/release as its module")
	}
	if err := j.checkRustTarget(ctx); err != nil {
		return err
	}
	// The flags for rustc make the names in a stack trace readable.
	messages, err := j.ask(ctx, "cargo", "rustc", "--quiet", "--release", "--lib",
		"--target", rustTarget, "--message-format=json-render-diagnostics",
		"--", "-Csymbol-mangling-version=v0", "-Clink-arg=--demangle")
	if err != nil {
		return err
	}
	module := lastModule(messages)
	if module == "" {
		return errors.New(`cargo built no module; add crate-type = ["cdylib"] under [lib] in Cargo.toml`)
	}
	wasm, err := os.ReadFile(module)
	if err != nil {
		return err
	}
	if rules, err := os.ReadFile(strings.TrimSuffix(module, ".wasm") + ".d"); err == nil {
		_ = os.WriteFile(j.rules(), rules, 0o600) // Without them the module is not cached.
	}
	return os.WriteFile(j.output, wasm, 0o600)
}

// rules is the file that holds cargo's list of what it read.
func (j job) rules() string { return filepath.Join(j.scratch, "operator.d") }

func (j job) checkRustTarget(ctx context.Context) error {
	rustc := cmp.Or(os.Getenv("RUSTC"), "rustc")
	libraries, err := j.ask(ctx, rustc, "--print", "target-libdir", "--target", rustTarget)
	if err != nil || len(matching(libraries, "libstd-*")) > 0 {
		return err
	}
	sysroot, err := j.ask(ctx, rustc, "--print", "sysroot")
	if err != nil {
		return err
	}
	install := "rustup target add " + rustTarget
	switch {
	case len(matching(sysroot, "conda-meta")) > 0:
		install = "conda install -c conda-forge rust-std-" + rustTarget
	case sysroot == "/usr":
		install = "sudo apt install libstd-rust-dev-wasm32 lld"
	}
	return &MissingError{"Rust's " + rustTarget + " target", install}
}

// lastModule finds the module among cargo's messages. Dependencies come first.
func lastModule(messages string) (module string) {
	for line := range strings.Lines(messages) {
		var artifact struct{ Filenames []string }
		if json.Unmarshal([]byte(line), &artifact) != nil {
			continue // build scripts and macros may print anything
		}
		for _, name := range artifact.Filenames {
			if filepath.Ext(name) == ".wasm" {
				module = name
			}
		}
	}
	return module
}
