package blob

import (
	"bytes"
	"io"
	"testing"
)

func TestABlobIsReadInPlaceUntilItIsPruned(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"", t.TempDir()} {
		for _, size := range []int{0, 3, spillSize} {
			s, err := openShelf(dir)
			if err != nil {
				t.Fatal(err)
			}
			data := bytes.Repeat([]byte{7}, size)
			hash := Hash(data)
			if err := s.write(hash, data); err != nil {
				t.Fatal(err)
			}
			content, ok := s.open(hash)
			if !ok {
				t.Fatalf("%d bytes in %q cannot be opened", size, dir)
			}
			inPlace, _ := io.ReadAll(content)
			if whole, _ := s.read(hash); !bytes.Equal(inPlace, data) || !bytes.Equal(whole, data) {
				t.Errorf("%d bytes in %q read as %d in place, and %d whole", size, dir, len(inPlace), len(whole))
			}
			_, err = s.prune(nil, 0)
			if _, ok := s.open(hash); ok || err != nil {
				t.Errorf("%d bytes in %q were not pruned: %v", size, dir, err)
			}
		}
	}
}
