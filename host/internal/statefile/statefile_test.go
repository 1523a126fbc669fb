package statefile

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var format = Format[[]int]{Kind: "sample", Version: 1}

func written(tb testing.TB) (path string, data []byte) {
	tb.Helper()
	path = filepath.Join(tb.TempDir(), "new", "file")
	if err := format.Write(path, []int{1, 2}, []byte("blob"), nil); err != nil {
		tb.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return path, data
}

func TestAFileHasTheDocumentedLayout(t *testing.T) {
	path, data := written(t)
	const want = "weir sample 1\n\x05\x00\x00\x00\x00\x00\x00\x00[1,2]\x04\x00\x00\x00\x00\x00\x00\x00blob\x00\x00\x00\x00\x00\x00\x00\x00"
	head, blobs, err := format.Read(path)
	if string(data[:len(data)-4]) != want || err != nil || !slices.Equal(head, []int{1, 2}) || len(blobs) != 2 || string(blobs[0]) != "blob" {
		t.Errorf("%q reads as %v, %q, %v", data, head, blobs, err)
	}
}

func TestEveryFlipAndCutIsNoticed(t *testing.T) {
	_, data := written(t)
	for i := range data {
		flipped := bytes.Clone(data)
		flipped[i] ^= 0x40
		for _, damaged := range [][]byte{flipped, data[:i]} {
			if _, err := format.decode(damaged); err == nil {
				t.Errorf("%q passed", damaged)
			}
		}
	}
}

func TestAnotherVersionIsNamed(t *testing.T) {
	path, _ := written(t)
	if _, _, err := (Format[[]int]{Kind: "sample", Version: 2}).Read(path); err == nil || !strings.Contains(err.Error(), "has version 1") {
		t.Errorf("got %v", err)
	}
}

func TestAFullDiskLeavesTheOldFile(t *testing.T) {
	path, _ := written(t)
	if _, err := os.Stat("/dev/full"); err != nil || os.Symlink("/dev/full", path+".new") != nil {
		t.Skip("there is no /dev/full")
	}
	failure := format.Write(path, []int{3})
	if head, _, err := format.Read(path); failure == nil || err != nil || !slices.Equal(head, []int{1, 2}) {
		t.Errorf("writing gave %v, and then reading %v, %v", failure, head, err)
	}
}

func FuzzDecode(f *testing.F) {
	_, data := written(f)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if sections, err := format.decode(data); err == nil && len(sections) == 0 {
			t.Errorf("%q has no head", data)
		}
	})
}
