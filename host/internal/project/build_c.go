package project

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// With the stack first in memory, overflowing it traps instead of spoiling data.
// Without a model for thread-local variables, clang 14 crashes on code that uses errno.
var clangFlags = []string{
	"--target=wasm32-wasi", "-O2", "-Wall",
	"-mbulk-memory", "-mnontrapping-fptoint", "-msign-ext", "-flto", "-ftls-model=local-exec",
	"-Wl,--stack-first,-z,stack-size=1048576,--strip-debug",
}

// toolchainGaps maps what clang says about an incomplete toolchain to what is missing.
var toolchainGaps = []struct{ symptom, what string }{
	{"No available targets", "A clang that compiles to Wasm"},
	{"'stdlib.h' file not found", "WASI's C library"},
	{"libc-header-start.h' file not found", "WASI's C library"},
	{"'stdio.h' file not found", "WASI's C library"},
	{"crt1-command.o", "WASI's C library"},
	{"crt1-reactor.o", "WASI's C library"},
	{"libclang_rt.builtins", "Clang's runtime library for Wasm"},
	{`Executable "wasm-ld`, "The linker wasm-ld"},
}

func compileC(ctx context.Context, j job) error {
	install := forSystem(
		"sudo apt install clang lld wasi-libc libclang-rt-dev-wasm32",
		`brew install llvm lld wasi-libc wasi-runtimes && export PATH="$(brew --prefix llvm)/bin:$PATH"`,
		"unpack a release of github.com/WebAssembly/wasi-sdk") + "   # or set WASI_SDK_PATH to a wasi-sdk"
	clang := clangPath()
	if !installed(clang) {
		return &MissingError{clang, install}
	}
	args, err := j.clangArgs()
	if err != nil {
		return err
	}
	messages, err := j.compile(ctx, clang, append(args, "-o", j.output)...)
	if err == nil {
		return nil
	}
	for _, gap := range toolchainGaps {
		if strings.Contains(messages, gap.symptom) {
			return &MissingError{gap.what, install}
		}
	}
	return err
}

func clangPath() string {
	if home := os.Getenv("WASI_SDK_PATH"); home != "" {
		return filepath.Join(home, "bin", "clang")
	}
	return "clang"
}

var definesMain = regexp.MustCompile(`\bmain\s*\(`)

// isProgram reports whether the sources have a main, and are no operator.
func (j job) isProgram(sources []string) (bool, error) {
	hasMain := false
	for _, name := range sources {
		text, err := os.ReadFile(filepath.Join(j.dir, name))
		if err != nil || bytes.Contains(text, []byte("weir_main")) {
			return false, err
		}
		hasMain = hasMain || definesMain.Match(text)
	}
	return hasMain, nil
}

func (j job) clangArgs() ([]string, error) {
	var sources []string
	for _, name := range matching(j.dir, j.language.sources...) {
		if !strings.HasSuffix(name, "_test.c") {
			sources = append(sources, "./"+name)
		}
	}
	args := slices.Concat(clangFlags, strings.Fields(os.Getenv("WEIR_CFLAGS")), sources)
	if program, err := j.isProgram(sources); program || err != nil {
		return args, err
	}
	sdk := filepath.Join(j.dir, sdkFolder)
	if len(matching(sdk, "weir.h")) == 0 {
		var err error
		sdk, err = j.lendSDK()
		if err != nil {
			return nil, err
		}
	}
	args = append(args, "-mexec-model=reactor", "-I", sdk)
	for _, name := range matching(sdk, "*.c") {
		args = append(args, filepath.Join(sdk, name))
	}
	return args, nil
}
