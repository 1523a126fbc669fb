package scratch

import (
	"bytes"
	"errors"
	"io/fs"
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
		if got, err := blob.Slice(1, 2); err != nil || string(got) != "12" {
			t.Errorf("on its way to the disk it has %q, with %v", got, err)
		}
		if s.Keep(data).Recycle() != nil || len(filler.Recycle()) != budget {
			t.Error("only memory that no write reads may be used again")
		}
		s.Wait()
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

func TestASpillWithNoDiskStaysInMemoryUpToALimit(t *testing.T) {
	s := (&Space{Dir: filepath.Join(t.TempDir(), "gone")}).NewSpill([]byte("start"))
	defer s.Close()
	if _, err := s.Extend(SpillBytes); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Extend(strandedBytes); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("past the limit the error is %v", err)
	}
	if got, _, err := s.Finish(); err != nil || len(got) != len("start")+SpillBytes || !bytes.HasPrefix(got, []byte("start")) {
		t.Errorf("%d bytes came back, with %v", len(got), err)
	}
}

func TestASpillSurvivesADiskThatFillsUp(t *testing.T) {
	s := (&Space{Dir: t.TempDir()}).NewSpill([]byte("start"))
	defer s.Close()
	if _, err := s.Extend(SpillBytes); err != nil {
		t.Fatal(err)
	}
	s.Rewind(len("star"))
	s.failure = errors.New("the disk is full")
	end, _ := s.Extend(1)
	end[0] = 's'
	if got, _, err := s.Finish(); err != nil || string(got) != "stars" {
		t.Errorf("%.20q came back, with %v", got, err)
	}
}
