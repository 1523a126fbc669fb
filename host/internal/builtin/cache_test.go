//go:build !release

package builtin

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func spin(t *testing.T) []byte {
	t.Helper()
	wasm, err := Module(t.Context(), "spin")
	if err != nil {
		t.Error(err)
	}
	return wasm
}

func hideGo(t *testing.T) {
	t.Helper()
	t.Setenv("PATH", t.TempDir())
	t.Setenv("GOROOT", t.TempDir())
	root := defaultRoot
	defaultRoot = ""
	t.Cleanup(func() { defaultRoot = root })
}

func TestBuildsAreReproducibleWhateverTheUserHasSet(t *testing.T) {
	t.Setenv("WEIR_CACHE", t.TempDir())
	want := spin(t)

	// This cache lies inside someone's workspace and module.
	dir := t.TempDir()
	for _, name := range []string{"go.work", "go.mod"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("nonsense"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, value := range map[string]string{
		"WEIR_CACHE": dir, "GOFLAGS": "-mod=vendor -race", "GOOS": "plan9", "GO111MODULE": "off", "GOTOOLCHAIN": "go1.999.0", "GOEXPERIMENT": "nonsense",
	} {
		t.Setenv(name, value)
	}
	source, err := embeddedSource()
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	group.Go(func() { // as another process would, unaware of this one
		wasm, err := compile(t.Context(), source, "spin")
		if err := errors.Join(err, writeCached(filepath.Join(dir, "builtin", source.fileName("spin")), wasm)); err != nil {
			t.Error(err)
		}
	})
	for range 3 {
		group.Go(func() {
			if !bytes.Equal(spin(t), want) {
				t.Error("the module differs")
			}
		})
	}
	group.Wait()
	if left, _ := os.ReadDir(filepath.Join(dir, "builtin")); len(left) != 1 {
		t.Errorf("the cache holds %v", left)
	}
}

func TestOnlyAColdOrDamagedCacheNeedsGo(t *testing.T) {
	want, dir := spin(t), t.TempDir()
	t.Setenv("WEIR_CACHE", dir)
	hideGo(t)
	if _, err := Module(t.Context(), "spin"); !errors.Is(err, errNoGo) {
		t.Errorf("with a cold cache: %v", err)
	}

	source, _ := embeddedSource()
	path := filepath.Join(dir, "builtin", source.fileName("spin"))
	if err := writeCached(path, want); err != nil || !bytes.Equal(spin(t), want) {
		t.Errorf("a warm cache was not used: %v", err)
	}

	if err := os.Truncate(path, int64(len(want)/2)); err != nil {
		t.Fatal(err)
	}
	if _, err := Module(t.Context(), "spin"); !errors.Is(err, errNoGo) {
		t.Errorf("with a damaged cache: %v", err)
	}
}

func TestACancelledBuildEnds(t *testing.T) {
	t.Setenv("WEIR_CACHE", t.TempDir())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Module(ctx, "spin"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
