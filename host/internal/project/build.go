package project

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// job is one compilation. Its paths are absolute.
type job struct {
	language *Language
	dir      string
	// scratch is an empty folder that is removed afterwards.
	scratch string
	// output is where the module must end up.
	output string
	// progress gets the compiler's messages.
	progress io.Writer
}

// Build compiles the operator in dir and returns the module. The compiler's
// messages go to progress.
func Build(ctx context.Context, dir string, language *Language, progress io.Writer) ([]byte, error) {
	j, err := newJob(dir, language, progress)
	if err != nil {
		return nil, err
	}
	defer j.close()
	return j.build(ctx)
}

func newJob(dir string, language *Language, progress io.Writer) (job, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return job{}, err
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return job{}, err
	}
	scratch, err := os.MkdirTemp("", "weir-build-")
	return job{language: language, dir: dir, scratch: scratch, output: filepath.Join(scratch, "operator.wasm"), progress: progress}, err
}

func (j job) close() { _ = os.RemoveAll(j.scratch) }

func (j job) build(ctx context.Context) ([]byte, error) {
	if err := j.language.compile(ctx, j); err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, err
	}
	return os.ReadFile(j.output)
}

// MissingError says that part of a toolchain is not installed.
type MissingError struct {
	What string
	// Install is the command that installs it.
	Install string
}

func (e *MissingError) Error() string {
	return fmt.Sprintf("%s is not installed. To install it:\n  %s", e.What, e.Install)
}

// forSystem chooses among instructions for Debian-like systems, macOS and Windows.
func forSystem(linux, darwin, windows string) string {
	switch runtime.GOOS {
	case "darwin":
		return darwin
	case "windows":
		return windows
	default:
		return linux
	}
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// command prepares a program to run in the operator's folder.
func (j job) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = j.dir
	command.Stdout = j.progress
	command.Stderr = j.progress
	return command
}

func run(command *exec.Cmd) error {
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s failed: %w", filepath.Base(command.Path), err)
	}
	return nil
}

// compile runs a compiler, and returns its messages too.
func (j job) compile(ctx context.Context, program string, args ...string) (string, error) {
	var messages bytes.Buffer
	command := j.command(ctx, program, args...)
	command.Stderr = io.MultiWriter(j.progress, &messages)
	command.Stdout = command.Stderr
	err := run(command)
	return messages.String(), err
}

// ask runs a program and returns its standard output, trimmed.
func (j job) ask(ctx context.Context, program string, args ...string) (string, error) {
	var stdout bytes.Buffer
	command := j.command(ctx, program, args...)
	command.Stdout = &stdout
	err := run(command)
	return string(bytes.TrimSpace(stdout.Bytes())), err
}

// lendSDK writes the SDK to the scratch folder, for an operator that carries none.
func (j job) lendSDK() (string, error) {
	files, err := sdkFiles(j.language)
	if err != nil {
		return "", err
	}
	return filepath.Join(j.scratch, sdkFolder), files.write(j.scratch)
}
