//go:build !release

package builtin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/cachedir"
)

var (
	// buildFlags make the same bytes wherever the same Go builds the same source.
	buildFlags = []string{"-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-tags=weirasm,weirlean", "-ldflags=-buildid="}
	// buildEnv overrides whatever the user has set for their own builds.
	buildEnv = []string{
		"GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GO111MODULE=on", "GOENV=off", "GOFLAGS=", "GOWORK=off",
		"GOEXPERIMENT=", "GOWASM=", "GOFIPS140=off", "GOPROXY=off", "GOTOOLCHAIN=local",
	}

	// defaultRoot is where the Go that built this program was.
	defaultRoot = runtime.GOROOT() //nolint:staticcheck // only a last resort, and checked

	errNoGo = errors.New("this copy of weir compiles its built-ins on first use, and found no Go on the PATH or at GOROOT; " +
		"install Go 1.26 or later, or use a release of weir, which needs none")
)

func compile(ctx context.Context, source *tree, stage string) ([]byte, error) {
	commands := goCommands()
	if len(commands) == 0 {
		return nil, errNoGo
	}
	parent, err := cachedir.Path("builtin")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "build-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := source.write(dir); err != nil {
		return nil, err
	}
	var failures []error
	for _, command := range commands {
		wasm, err := runGo(ctx, command, dir, stage)
		if err == nil {
			return wasm, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// goCommands lists the go commands to try. The one on the PATH may be too old,
// having fetched a newer toolchain to build this program: that one is at defaultRoot.
func goCommands() []string {
	candidates := []string{"go"}
	for _, root := range []string{os.Getenv("GOROOT"), defaultRoot} {
		if root != "" {
			candidates = append(candidates, filepath.Join(root, "bin", "go"))
		}
	}
	var found []string
	for _, candidate := range candidates {
		if command, err := exec.LookPath(candidate); err == nil && !slices.Contains(found, command) {
			found = append(found, command)
		}
	}
	return found
}

func runGo(ctx context.Context, command, dir, stage string) ([]byte, error) {
	const output = "module.wasm"
	folder := "./operators/" + strings.ReplaceAll(stage, ".", "/")
	cmd := exec.CommandContext(ctx, command, slices.Concat([]string{"build", "-o", output}, buildFlags, []string{folder})...)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	cmd.Env = slices.Concat(cmd.Environ(), buildEnv, goFolders(dir))
	if text, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s build: %w: %s", command, err, bytes.TrimSpace(text))
	}
	return os.ReadFile(filepath.Join(dir, output))
}

// goFolders lets each go command find its own root, and gives it the folders
// that it cannot do without even for a user who has no home.
func goFolders(dir string) []string {
	env := []string{"GOROOT=", "GOPATH=" + filepath.Join(dir, "gopath"), "GOTMPDIR=" + dir}
	if !filepath.IsAbs(os.Getenv("GOCACHE")) && !hasUserCache() {
		env = append(env, "GOCACHE="+filepath.Join(filepath.Dir(dir), "go-build"))
	} else if os.Getenv("GOCACHE") == "off" {
		env = append(env, "GOCACHE=")
	}
	return env
}

func hasUserCache() bool {
	root, err := os.UserCacheDir()
	return err == nil && os.MkdirAll(filepath.Join(root, "go-build"), 0o700) == nil
}
