package weirtest

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"
)

// patience is generous, since the machine may be busy and the cache cold.
const patience = 3 * time.Minute

// Eventually waits until met is true. It rests the longer the more a look costs, as one that starts a process does.
func Eventually(tb testing.TB, what string, met func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(patience); ; {
		looked := time.Now()
		if met() {
			return
		}
		if looked.After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(min(10*time.Millisecond+5*time.Since(looked), 250*time.Millisecond))
	}
}

// Check ends the test if there is an error.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Process is weir running in the background. It is killed when the test ends.
type Process struct {
	// Stdin is a pipe to the process.
	Stdin  io.WriteCloser
	tb     testing.TB
	cmd    *exec.Cmd
	logs   string
	exited chan struct{}
}

// Start runs weir in dir.
func Start(tb testing.TB, dir string, args ...string) *Process {
	tb.Helper()
	return StartProgram(tb, Binary(tb), dir, args...)
}

// StartProgram is Start for any build of weir.
func StartProgram(tb testing.TB, program, dir string, args ...string) *Process {
	tb.Helper()
	p := &Process{tb: tb, cmd: exec.Command(program, args...), logs: tb.TempDir(), exited: make(chan struct{})}
	stdout, err := os.Create(filepath.Join(p.logs, "stdout"))
	Check(tb, err)
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(p.logs, "stderr"))
	Check(tb, err)
	defer stderr.Close()
	p.cmd.Dir = dir
	p.cmd.Stdout = stdout
	p.cmd.Stderr = stderr
	p.cmd.Env = append(os.Environ(), "TMPDIR="+p.logs) // A killed run leaves its folder behind.
	p.Stdin, err = p.cmd.StdinPipe()
	Check(tb, err)
	Check(tb, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // Wait gives the status.
		close(p.exited)
	}()
	tb.Cleanup(func() {
		p.Kill()
		if tb.Failed() {
			tb.Logf("weir %v:\n%s", args, p.Stderr())
		}
	})
	return p
}

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return Contents(filepath.Join(p.logs, "stdout")) }

// Stderr returns what the process has logged so far.
func (p *Process) Stderr() string { return Contents(filepath.Join(p.logs, "stderr")) }

// Contents returns what a file holds, or "" if there is none.
func Contents(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// Await returns the first match of a pattern in stderr, with its groups.
func (p *Process) Await(pattern string) (match []string) {
	p.tb.Helper()
	compiled := regexp.MustCompile(pattern)
	Eventually(p.tb, pattern, func() bool {
		exited := p.Exited()
		match = compiled.FindStringSubmatch(p.Stderr())
		if match == nil && exited {
			p.tb.Fatalf("weir exited without logging %s", pattern)
		}
		return match != nil
	})
	return match
}

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) {
	p.tb.Helper()
	Check(p.tb, p.cmd.Process.Signal(signal))
}

// Kill ends the process as kill -9 does, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have exited.
	<-p.exited
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit status.
func (p *Process) Wait() int {
	p.tb.Helper()
	Eventually(p.tb, "weir to exit", p.Exited)
	return p.cmd.ProcessState.ExitCode()
}
