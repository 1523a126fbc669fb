package project

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// build compiles dir. Without the toolchain it skips the test, or fails it when CI=true.
func build(t *testing.T, dir string, language *Language) []byte {
	t.Helper()
	var messages strings.Builder
	wasm, err := Build(t.Context(), dir, language, &messages)
	skipIfMissing(t, err)
	if err != nil || messages.Len() > 0 {
		t.Fatalf("building %s: %v\n%s", dir, err, &messages)
	}
	return wasm
}

func skipIfMissing(t *testing.T, err error) {
	t.Helper()
	if _, missing := errors.AsType[*MissingError](err); missing && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
}

func TestMissingToolchainNamesItsInstaller(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("WASI_SDK_PATH", "")
	for _, language := range Languages {
		dir := t.TempDir()
		if err := New(dir, language, Stateless); err != nil {
			t.Fatal(err)
		}
		_, err := Build(t.Context(), dir, language, io.Discard)
		if missing, ok := errors.AsType[*MissingError](err); !ok || missing.Install == "" {
			t.Errorf("%s: got %v", language.Name, err)
		}
	}
}

func TestMissingCLibraryNamesItsInstaller(t *testing.T) {
	if _, err := exec.LookPath("clang"); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	t.Setenv("WEIR_CFLAGS", "--sysroot="+t.TempDir())
	_, err := Build(t.Context(), "../../../examples/operators/c/threshold", C, io.Discard)
	if _, ok := errors.AsType[*MissingError](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestAssemblyScriptWithoutExportsIsExplained(t *testing.T) {
	dir := t.TempDir()
	if err := (fileSet{"index.ts": "export function f(): void {}"}).write(dir); err != nil {
		t.Fatal(err)
	}
	_, err := Build(t.Context(), dir, AssemblyScript, io.Discard)
	skipIfMissing(t, err)
	if err == nil || !strings.Contains(err.Error(), "./weir/exports") {
		t.Errorf("got %v", err)
	}
}

func TestNewIsDetectedAndNeverOverwrites(t *testing.T) {
	for _, language := range Languages {
		dir := filepath.Join(t.TempDir(), "My [1st] operator")
		if err := (fileSet{"README.md": "mine"}).write(dir); err != nil {
			t.Fatal(err)
		}
		if err := New(dir, language, Stateless); err != nil {
			t.Fatal(err)
		}
		if detected, err := Detect(dir); detected != language {
			t.Errorf("%s was detected as %v, %v", language.Name, detected, err)
		}
		if readme, _ := os.ReadFile(filepath.Join(dir, "README.md")); string(readme) != "mine" {
			t.Errorf("%s: README.md became %q", language.Name, readme)
		}

		dir = t.TempDir()
		if err := (fileSet{language.Source: "mine"}).write(dir); err != nil {
			t.Fatal(err)
		}
		err := New(dir, language, Stateless)
		files, _ := readTree(os.DirFS(dir), ".")
		if err == nil || len(files) != 1 || files[language.Source] != "mine" {
			t.Errorf("%s: New over a source file gave %v and left %d files", language.Name, err, len(files))
		}
	}
}

func TestBareGoFileBuilds(t *testing.T) {
	source, err := templates.ReadFile("templates/go/main.go.tmpl")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := (fileSet{"main.go": string(source)}).write(dir); err != nil {
		t.Fatal(err)
	}
	if wasm := build(t, dir, Go); !strings.Contains(string(wasm), "weir_process") {
		t.Error("the module lacks the SDK's exports")
	}
}
