package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

var installs = flag.Bool("installs", false, "also try the ways of installing, which takes minutes")

// user runs commands in a folder, with an environment of their own.
type user struct {
	t   *testing.T
	dir string
	env []string
}

func newUser(t *testing.T) user {
	t.Helper()
	if !*installs || runtime.GOOS == "windows" {
		t.Skip("run make dist-test, on Linux or macOS")
	}
	weirtest.Need(t, "git", "tar")
	return user{t, t.TempDir(), append(os.Environ(), "WEIR_CACHE="+t.TempDir())}
}

func (u user) command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(u.t.Context(), program, args...)
	command.Dir, command.Env = u.dir, u.env
	return command
}

func (u user) run(program string, args ...string) string {
	u.t.Helper()
	var stderr strings.Builder
	command := u.command(program, args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		u.t.Fatalf("%s %v: %v\n%s%s", program, args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (u user) demo(weir string) {
	u.t.Helper()
	if story := u.run(weir, "demo", "--beat", "200ms"); !strings.Contains(story, "readings sent =") || !strings.Contains(story, "slots of its keys moved") {
		u.t.Errorf("the demo told:\n%s", story)
	}
}

// host starts one, and returns its address once it is ready.
func (u user) host(weir, name string, args ...string) string {
	u.t.Helper()
	command := u.command(weir, append([]string{"host", "--name", name, "--data", name, "--listen", "127.0.0.1:0", "--log-format", "json"}, args...)...)
	log := must(command.StderrPipe())(u.t)
	must(0, command.Start())(u.t)
	u.t.Cleanup(func() { _ = command.Wait() })
	var said []string
	for lines := bufio.NewScanner(log); lines.Scan(); said = append(said, lines.Text()) {
		var line struct{ Msg, Addr string }
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Msg == "the host is ready" {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return line.Addr
		}
	}
	u.t.Fatalf("%s ended, saying %q", name, said)
	return ""
}

func TestTheArchiveNeedsNoGo(t *testing.T) {
	u, target := newUser(t), runtime.GOOS+"/"+runtime.GOARCH
	root, folder := u.clone(), fmt.Sprintf("weir_v0.0.0-test_%s_%s", runtime.GOOS, runtime.GOARCH)
	must(0, publish(root, u.dir, "v0.0.0-test", []string{target}))(t)
	elsewhere := t.TempDir()
	must(0, publish(u.clone(), elsewhere, "v0.0.0-test", []string{target}))(t)
	if a, b := must(os.ReadFile(filepath.Join(u.dir, "SHA256SUMS")))(t), must(os.ReadFile(filepath.Join(elsewhere, "SHA256SUMS")))(t); !bytes.Equal(a, b) {
		t.Errorf("two clones give different archives:\n%s%s", a, b)
	}
	must(0, os.RemoveAll(root))(t)
	u.run("tar", "xzf", folder+".tar.gz")

	u.dir, u.env = filepath.Join(u.dir, folder), []string{"PATH=", "HOME=" + t.TempDir()}
	weir := filepath.Join(u.dir, "weir")
	if version := u.run(weir, "version"); !strings.HasSuffix(version, " v0.0.0-test") {
		t.Errorf("the version is %q", version)
	}
	u.demo(weir)

	u.env = append(u.env, "WEIR_TOKEN="+u.run(weir, "token"))
	first := u.host(weir, "a")
	u.host(weir, "b", "--join", first)
	u.env = append(u.env, "WEIR_HOST="+u.host(weir, "c", "--join", first))
	u.run(weir, "deploy", "examples/apps/dirtiest.yaml")
	var report status.Report
	for len(report.Apps) == 0 || report.Apps[0].State == status.Running || len(slices.DeleteFunc(report.Hosts, isDown)) < 3 {
		time.Sleep(50 * time.Millisecond)
		report = status.Report{}
		must(0, json.Unmarshal([]byte(u.run(weir, "status", "--json")), &report))(t)
	}
	if app := report.Apps[0]; app.State != status.Done || app.Written == 0 {
		t.Errorf("the example ended as %+v", app)
	}
}

// Its hosts run modules as arm64 machine code, which wazero compiles in quite another way.
func TestTheArm64ArchiveGivesTheSameOutput(t *testing.T) {
	u := newUser(t)
	const emulator, folder = "qemu-aarch64-static", "weir_v0.0.0-test_linux_arm64"
	weirtest.Need(t, emulator)
	must(0, publish(u.clone(), u.dir, "v0.0.0-test", []string{"linux/arm64"}))(t)
	u.run("tar", "xzf", folder+".tar.gz")
	u.dir = filepath.Join(u.dir, folder)
	outputs := func(command ...string) string {
		printed := u.run(command[0], append(command[1:], "examples/apps/dirtiest.yaml", "examples/apps/local-days.yaml")...)
		months := filepath.Join(u.dir, "examples", "apps", "months.csv")
		defer os.Remove(months)
		return printed + string(must(os.ReadFile(months))(t))
	}
	want := outputs(weirtest.Binary(t), "run")
	if got := outputs(emulator, "weir", "run", "--hosts", "2"); got != want || !strings.Contains(want, "Steelworks") {
		t.Errorf("it gives\n%s\nnot\n%s", got, want)
	}
}

func isDown(h status.Host) bool { return !h.Alive }

// clone returns a new checkout of one commit: the last when it was first asked for.
func (u user) clone() string {
	u.t.Helper()
	origin := filepath.Join(u.dir, "origin.git")
	if _, err := os.Stat(origin); err != nil {
		u.run("git", "clone", "-q", "--bare", "file://"+weirtest.Root(u.t), origin)
	}
	dir := filepath.Join(u.t.TempDir(), "weir")
	u.run("git", "clone", "-q", "file://"+origin, dir)
	return dir
}

func TestGoInstallOutlivesItsClone(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "GOBIN="+u.dir)
	clone := u.clone()
	u.run("go", "-C", clone, "install", "./tools/weir")
	must(0, os.RemoveAll(clone))(t)
	u.demo(filepath.Join(u.dir, "weir"))
}
