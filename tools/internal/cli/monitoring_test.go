package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/tools/internal/weirtest"
)

// Each example must call its own command, with flags that exist.
func TestEveryExampleInTheHelpIsAValidCall(t *testing.T) {
	t.Setenv("WEIR_HOST", "127.0.0.1:0")
	all := build(commands)
	var visit func(path string, commands []*cli.Command)
	visit = func(path string, commands []*cli.Command) {
		for _, command := range commands {
			name := path + " " + command.Name
			_, examples, _ := strings.Cut(command.Description, "Example")
			calls := regexp.MustCompile(name+`\b[^|&>)\n]*`).FindAllString(strings.ReplaceAll(examples, "\\\n", ""), -1)
			if len(calls) == 0 {
				t.Errorf("the help of %s has no example of it", name)
			}
			for _, call := range calls {
				if _, _, err := normalise(all, strings.Fields(call)[1:]); err != nil {
					t.Errorf("%s: %v", call, err)
				}
			}
			visit(name, command.Subcommands)
		}
	}
	visit("weir", all)
}

func TestSuggestedWords(t *testing.T) {
	for line, want := range map[string]string{
		"statu": "status", "experiment bu": "burst", "status --wa": "--watch", "new dir --lang r": "rust",
		"run --shedding ": "solver fit", "run ": "", "run --report ": "", "run -- --h": "", "completion z": "zsh", "completion --s": "",
	} {
		var out strings.Builder
		code := Run(t.Context(), append([]string{"completion", "--suggest", "--"}, strings.Split(line, " ")...), nil, &out, &out)
		if got := strings.Fields(regexp.MustCompile(`\t.*`).ReplaceAllString(out.String(), "")); code != 0 || strings.Join(got, " ") != want {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}

func TestCompletionInBash(t *testing.T) {
	weirtest.Need(t, "bash")
	const script = `eval "$("$0" completion bash)"; COMP_WORDS=(weir status --wa); COMP_CWORD=2; _weir "$0"; echo "${COMPREPLY[@]}"`
	if out, err := exec.Command("bash", "-c", script, weirtest.Binary(t)).CombinedOutput(); err != nil || string(out) != "--watch\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestWrongHTTPFlags(t *testing.T) {
	for line, want := range map[string]string{
		"demo --http 8080": "such as :8080", "demo --http off --pprof": "--pprof needs --http", "demo --http-secret-file " + os.DevNull: "must hold a secret",
	} {
		var out strings.Builder
		if code := Run(t.Context(), strings.Fields(line), nil, &out, &out); code == 0 || !strings.Contains(out.String(), want) {
			t.Errorf("%s: status %d and %q, want %q", line, code, &out, want)
		}
	}
}

// inBackground runs a command until the test ends, and returns the lines of its two outputs.
func inBackground(t *testing.T, args ...string) *bufio.Scanner {
	t.Helper()
	r, w := io.Pipe()
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	go func() {
		if code := Run(ctx, args, nil, w, w); code != 0 {
			t.Errorf("%v ended with status %d", args, code)
		}
		_ = w.Close()
	}()
	t.Cleanup(func() {
		cancel()
		_, _ = io.Copy(io.Discard, r)
	})
	return bufio.NewScanner(r)
}

func TestAHostServesHTTPAndIsWatchedThroughAPipe(t *testing.T) {
	const secret = "a secret of enough length"
	t.Setenv("WEIR_TOKEN", overlay.NewToken().Text())
	t.Setenv(secretVariable, secret)
	log := inBackground(t, "host", "--name", "a", "--listen", "127.0.0.1:0", "--data", filepath.Join(t.TempDir(), "a"), "--http", ":0", "--pprof", "--log-format", "json")
	var said struct{ Msg, URL, Addr string }
	for said.Msg != "the host is ready" {
		if !log.Scan() || json.Unmarshal(log.Bytes(), &said) != nil {
			t.Fatalf("the host said %q", log.Text())
		}
	}
	go func() {
		for log.Scan() {
			continue
		}
	}()
	withSecret := strings.Replace(said.URL, "//127.0.0.1:", "//any:"+strings.ReplaceAll(secret, " ", "%20")+"@127.0.0.1:", 1)
	for url, want := range map[string]int{said.URL + "healthz": 200, said.URL + "debug/pprof/": 401, withSecret + "debug/pprof/": 200, withSecret + "metrics": 200} {
		response, err := http.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s gives %d, want %d", url, response.StatusCode, want)
		}
	}

	reports := inBackground(t, "status", "--watch", "--json", "--interval", "10ms", "--host", said.Addr)
	for range 2 {
		var report status.Report
		if !reports.Scan() || json.Unmarshal(reports.Bytes(), &report) != nil || len(report.Hosts) != 1 {
			t.Fatalf("the line %q is not a report", reports.Text())
		}
	}
	tables := inBackground(t, "status", "--watch", "--interval", "10ms", "--host", said.Addr)
	for seen := 0; seen < 2; seen += strings.Count(tables.Text(), "HOST") {
		if !tables.Scan() || strings.Contains(tables.Text(), "\x1b") {
			t.Fatalf("a pipe got %q", tables.Text())
		}
	}
}
