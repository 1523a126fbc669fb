package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// What the workloads need built.
const (
	weir        = "weir"
	native      = "native"
	generator   = "nexmark-generate"
	bareQUIC    = "barequic"
	goGuest     = "go.wasm"
	rustGuest   = "rust.wasm"
	bento       = "bento"
	bentoGo     = "bento-go.wasm"
	bentoRust   = "bento-rust.wasm"
	rustTarget  = "wasm32-unknown-unknown"
	benchFolder = "tools/bench/"
)

// The programs that are found on the PATH.
const duckDB, java = "duckdb", "java"

func (b *bench) prepare() error {
	root, err := exec.CommandContext(b.ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/weir/weir").Output()
	if err != nil {
		return fmt.Errorf("run this inside Weir's repository, with Go on the PATH: %w", err)
	}
	b.root = strings.TrimSpace(string(root))
	if err := os.MkdirAll(b.dir, 0o777); err != nil {
		return err
	}
	return b.build(weir)
}

func (b *bench) build(names ...string) error {
	for _, name := range names {
		if b.made[name] || strings.HasPrefix(name, bento) && !b.withBento() || b.reuse && b.has(name) {
			continue
		}
		fmt.Fprintln(b.progress, "building", name)
		if err := b.buildOne(name); err != nil {
			return fmt.Errorf("building %s: %w", name, err)
		}
		b.made[name] = true
	}
	return nil
}

func (b *bench) has(name string) bool {
	path := b.program(name)
	if strings.HasSuffix(name, ".wasm") {
		path = b.path(name)
	}
	_, err := os.Stat(path)
	return err == nil
}

func (b *bench) buildOne(name string) error {
	switch name {
	case weir:
		return b.tool("tools/weir", nil, "go", "build", "-o", b.program(name))
	case generator:
		return b.tool(nexmarkFolder+"generate", nil, "go", "build", "-o", b.program(name))
	case goGuest, rustGuest:
		example := "examples/operators/" + strings.TrimSuffix(name, ".wasm") + "/threshold"
		return b.tool(example, nil, b.program(weir), "build", "-o", b.path(name))
	case bentoGo:
		return b.buildBentoGo()
	case bentoRust:
		if err := b.tool(benchFolder+"guests/rust", nil, "cargo", "build", "--release", "--target", rustTarget); err != nil {
			return err
		}
		wasm, err := os.ReadFile(b.path("cargo/" + rustTarget + "/release/bento_filter.wasm"))
		if err != nil {
			return err
		}
		return b.write(name, string(wasm))
	default:
		return b.tool(benchFolder+name, nil, "go", "build", "-o", b.program(name))
	}
}

func (b *bench) buildBentoGo() error {
	env := []string{"GOOS=wasip1", "GOARCH=wasm"}
	if err := b.tool(benchFolder+"guests/go", env, "go", "build", "-buildmode=c-shared", "-tags=weirasm", "-o", b.path("reactor.wasm")); err != nil {
		return err
	}
	wasm, err := os.ReadFile(b.path("reactor.wasm"))
	if err != nil {
		return err
	}
	// Bento calls only _start, and a Go guest that was not initialised passes every record.
	if wasm, err = renameExport(wasm, "_initialize", "_start"); err != nil {
		return err
	}
	return b.write(bentoGo, string(wasm))
}

// renameExport takes a valid module, and names of under 128 bytes.
func renameExport(wasm []byte, from, to string) ([]byte, error) {
	const headerSize, exportSection = 8, 7
	encode := func(name string) []byte { return append([]byte{byte(len(name))}, name...) }
	for at := headerSize; at < len(wasm); {
		size, n := binary.Uvarint(wasm[at+1:])
		start := at + 1 + n
		end := start + int(size)
		if body := wasm[start:end]; wasm[at] == exportSection && bytes.Contains(body, encode(from)) {
			body = bytes.Replace(body, encode(from), encode(to), 1)
			return slices.Concat(wasm[:at+1], binary.AppendUvarint(nil, uint64(len(body))), body, wasm[end:]), nil
		}
		at = end
	}
	return nil, errors.New("the module does not export " + from)
}

// tool runs a compiler in a folder of the repository.
func (b *bench) tool(folder string, env []string, name string, args ...string) error {
	cmd := exec.CommandContext(b.ctx, name, args...)
	cmd.Dir = filepath.Join(b.root, folder)
	cmd.Env = slices.Concat(os.Environ(), []string{"CGO_ENABLED=0", "CARGO_TARGET_DIR=" + b.path("cargo")}, env)
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, said)
	}
	return nil
}

func (b *bench) program(name string) string {
	if name == duckDB || name == java {
		return name
	}
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return b.path(name)
}

func (b *bench) write(name, text string) error {
	return os.WriteFile(b.path(name), []byte(text), 0o666)
}
