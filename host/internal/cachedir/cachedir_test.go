package cachedir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPathHonoursWeirCache(t *testing.T) {
	root := t.TempDir()
	t.Setenv("WEIR_CACHE", root)
	dir, err := Path("modules")
	if err != nil || dir != filepath.Join(root, "modules") {
		t.Fatalf("Path = %q, %v", dir, err)
	}
	if err := os.WriteFile(filepath.Join(dir, "file"), nil, 0o600); err != nil {
		t.Fatal(err)
	}

	t.Setenv("WEIR_CACHE", filepath.Join(dir, "file"))
	if _, err := Path("modules"); err == nil || !strings.Contains(err.Error(), "WEIR_CACHE") {
		t.Errorf("with WEIR_CACHE naming a file, error = %v", err)
	}
}

func TestPathWithoutAHome(t *testing.T) {
	for _, name := range []string{"WEIR_CACHE", "HOME", "XDG_CACHE_HOME", "LocalAppData"} {
		t.Setenv(name, "")
	}
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("TMP", temp)
	first, err := Path("modules")
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := Path("modules"); again != first {
		t.Errorf("Path gave %q, then %q", first, again)
	}
	if err := os.WriteFile(filepath.Join(first, "file"), nil, 0o600); err != nil {
		t.Error(err)
	}
}
