// Package weirtest runs the real weir binary in tests.
package weirtest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Root returns the folder that holds Weir's go.mod.
func Root(tb testing.TB) string {
	tb.Helper()
	dir, err := root()
	if err != nil {
		tb.Fatal(err)
	}
	return dir
}

var root = sync.OnceValues(func() (string, error) {
	return goOutput(startDir, "list", "-m", "-f", "{{.Dir}}")
})

// startDir is read before any test can change it. If that fails, "" means the current folder.
var startDir, _ = os.Getwd()

// Binary returns the path of a weir binary built from this checkout. It is kept
// in the user's cache folder, so test packages share one link step.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := binary()
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

var binary = sync.OnceValues(func() (string, error) {
	dir, err := root()
	if err != nil {
		return "", err
	}
	return build(dir)
})

// cacheDir holds what tests share between packages and runs.
func cacheDir() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, "weir-test")
}

// build returns the binary of the source in dir.
func build(dir string) (string, error) {
	checkout := sha256.Sum256([]byte(dir))
	path := filepath.Join(cacheDir(), fmt.Sprintf("%x", checkout[:8]), "weir")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	return path, install(dir, path)
}

// install builds under a private name and renames, so that no test runs a half-written file.
func install(root, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	private := fmt.Sprintf("%s.%d", path, os.Getpid())
	defer os.Remove(private)
	// go build leaves an up-to-date target alone, and replaces any other without writing through the link.
	_ = os.Link(path, private)
	if _, err := goOutput(root, "build", "-buildvcs=false", "-ldflags=-w", "-o", private, "./tools/weir"); err != nil {
		return err
	}
	return os.Rename(private, path)
}

func goOutput(dir string, args ...string) (string, error) {
	var stderr strings.Builder
	command := exec.Command("go", args...)
	command.Dir = dir
	command.Stderr = &stderr
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs weir in dir, with no input, and waits for it.
func Run(tb testing.TB, dir string, args ...string) Result {
	tb.Helper()
	return RunProgram(tb, Binary(tb), dir, args...)
}

// RunProgram is Run for any build of weir.
func RunProgram(tb testing.TB, program, dir string, args ...string) Result {
	tb.Helper()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(tb.Context(), program, args...)
	command.Dir = dir
	command.Stdout = &stdout
	command.Stderr = &stderr
	err := command.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		tb.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Need skips the test unless every program is on the PATH. When CI=true it fails instead.
func Need(tb testing.TB, programs ...string) {
	tb.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Missing(tb, err)
		}
	}
}

// Missing skips the test for want of a tool. When CI=true it fails instead.
func Missing(tb testing.TB, reason error) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal(reason)
	}
	tb.Skip(reason)
}
