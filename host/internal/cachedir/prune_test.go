package cachedir

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestPruneKeepsWhatWasUsedLast(t *testing.T) {
	dir := t.TempDir()
	for age, name := range []string{"new", "old", "used"} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Join(path, "code"), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	Used(filepath.Join(dir, "used"))
	Prune(dir, 2)
	if left, _ := os.ReadDir(dir); len(left) != 2 || left[0].Name() != "new" || left[1].Name() != "used" {
		t.Errorf("%v are left", left)
	}
}
