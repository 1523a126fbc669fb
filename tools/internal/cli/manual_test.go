//go:build unix

package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/host/brokertest"
	"github.com/weir/weir/tools/internal/weirtest"
)

// fencedBlock matches a block of code, and the file that the sentence before it names, if any.
var fencedBlock = regexp.MustCompile("(?s)(?:`([^`\n]+)`:\n\n)?```(\\w+)\n(.*?)```")

func TestTutorial(t *testing.T) {
	t.Parallel()
	weirtest.Need(t, "psql")
	followPage(t, t.TempDir(), "docs/tutorial.md", "postgres://localhost/weather", brokertest.NewPostgres(t).URL(),
		"127.0.0.1:7401", weirtest.UnusedAddress(t), "127.0.0.1:7402", "127.0.0.1:0")
}

// The README's make test would run this test again, and its go install is tried by make dist-test: both get a dry run.
func TestREADME(t *testing.T) {
	t.Parallel()
	dir, root := t.TempDir(), weirtest.Root(t)
	weirtest.Need(t, "make")
	weirtest.Check(t, os.Symlink(filepath.Join(root, "examples"), filepath.Join(dir, "examples")))
	swaps := []string{
		"go run ./tools/weir demo", "go run -C " + shellWord(root) + " -buildvcs=false ./tools/weir demo --beat 50ms",
		"make test", "make -n -C " + shellWord(root) + " test",
		"go install ./tools/weir", "go install -C " + shellWord(root) + " -buildvcs=false -n ./tools/weir 2>/dev/null",
		"127.0.0.1:7401", weirtest.UnusedAddress(t), "127.0.0.1:7402", "127.0.0.1:0", "127.0.0.1:7403", "127.0.0.1:0", ":8080", ":0",
	}
	output := followPage(t, dir, "README.md", swaps...)
	for _, want := range []string{"readings sent =", `"celsius"`, "dirtiest: started", "up, leader"} {
		if !strings.Contains(output, want) {
			t.Errorf("%q is not in what the commands printed:\n%s", want, output)
		}
	}

	// The cluster is pasted again once it has stopped, used from a second terminal, and pasted while it runs.
	blocks := fencedBlock.FindAllStringSubmatch(readPage(t, "README.md", swaps), -1)
	i := slices.IndexFunc(blocks, func(block []string) bool { return strings.Contains(block[3], "weir host") })
	start, stop := blocks[i][3], blocks[i+1][3]
	second := "(unset WEIR_TOKEN WEIR_HOST\n" + regexp.MustCompile(`.*second terminal.*`).FindString(start) + "\nweir status)\n"
	output = runScript(t, dir, start+second+start+"set +e\n"+stop)
	if strings.Count(output, "ADDRESS") != 3 {
		t.Errorf("not every weir status was answered:\n%s", output)
	}
}

func readPage(t *testing.T, name string, swaps []string) string {
	t.Helper()
	return strings.NewReplacer(swaps...).Replace(weirtest.Contents(filepath.Join(weirtest.Root(t), name)))
}

// followPage writes a page's files, runs its commands, and looks for the output that it shows. It returns all
// that was printed. Blocks of commands that follow each other share a shell. Swaps are pairs of old and new text.
func followPage(t *testing.T, dir, name string, swaps ...string) (printed string) {
	t.Helper()
	page := readPage(t, name, swaps)
	script, checked := "", 0
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		file, kind, text := block[1], block[2], block[3]
		if kind == "sh" {
			script += text
			continue
		}
		output := runScript(t, dir, script)
		script, printed = "", printed+output
		if kind != "text" {
			weirtest.Check(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
		} else if checked++; !strings.Contains(output, text) {
			t.Fatalf("the page shows\n%s\nbut the commands before it printed\n%s", text, output)
		}
	}
	if checked == 0 {
		t.Errorf("%s shows no output", name)
	}
	return printed + runScript(t, dir, script)
}

// TestNewOperators follows each new operator's README, and runs its own test.
func TestNewOperators(t *testing.T) {
	t.Parallel()
	for language, tools := range map[string][]string{
		"go": {"go"}, "rust": {"cargo", "cc"}, "c": {"clang", "make"}, "assemblyscript": {"asc", "npm"},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			weirtest.Need(t, tools...)
			dir := filepath.Join(t.TempDir(), "it's test")
			runScript(t, ".", "weir new "+shellWord(dir)+" --lang "+language)
			built := weirtest.Run(t, dir, "build")
			if strings.Contains(built.Stderr, "is not installed") {
				weirtest.Missing(t, errors.New(built.Stderr))
			}
			readme, _ := os.ReadFile(filepath.Join(dir, "README.md"))
			sample, _ := os.ReadFile(filepath.Join(dir, "sample.jsonl"))
			commands := strings.NewReplacer("weir profile", "weir profile --duration 10ms", "weir build", "test -s operator.wasm #").
				Replace(fencedBlock.FindStringSubmatch(string(readme))[3])
			if output := runScript(t, dir, commands); !strings.Contains(output, string(sample)) || strings.Contains(output, "warning") {
				t.Errorf("the README's commands printed:\n%s", output)
			}
			runScript(t, dir, regexp.MustCompile("`(.*)` runs its test").FindStringSubmatch(string(readme))[1])
		})
	}
}

// runScript runs shell commands with weir on the PATH, and ends whatever they leave running.
func runScript(t *testing.T, dir, script string) string {
	t.Helper()
	path := filepath.Dir(weirtest.Binary(t)) + ":" + os.Getenv("PATH")
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-ec", script)
	shell.Dir, shell.Env = dir, append(os.Environ(), "PATH="+path)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	shell.WaitDelay = time.Minute
	output, err := shell.CombinedOutput()
	if err != nil {
		if shell.Process != nil {
			_ = shell.Cancel()
		}
		t.Fatalf("%s\n%v\n%s", script, err, output)
	}
	return string(output)
}
