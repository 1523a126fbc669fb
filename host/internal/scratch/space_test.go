package scratch

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestBlobsPastTheBudgetGoToTheDiskIfItTakesThem(t *testing.T) {
	data := bytes.Repeat([]byte("0123"), small)
	for dir, wantMemory := range map[string]int{t.TempDir(): 0, filepath.Join(t.TempDir(), "gone"): len(data)} {
		s := &Space{Dir: dir}
		filler := s.Keep(make([]byte, budget))
		blob := s.Keep(data)
		filler.Drop()
		if got, err := blob.Bytes(); err != nil || !bytes.Equal(got, data) || s.used.Load() != int64(wantMemory) {
			t.Errorf("%d bytes came back with %v, and %d are in memory", len(got), err, s.used.Load())
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 && runtime.GOOS != "windows" {
			t.Errorf("a crash would leave %v", left)
		}
		blob.Drop()
		if s.used.Load() != 0 {
			t.Errorf("%d bytes are still counted", s.used.Load())
		}
	}
}
