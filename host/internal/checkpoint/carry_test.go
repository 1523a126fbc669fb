package checkpoint

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/flow/saved"
)

func TestAFileThatGrowsReachesACopyInFewPieces(t *testing.T) {
	t.Parallel()
	dir, random := t.TempDir(), rand.NewChaCha8([32]byte{})
	path, unpacked := filepath.Join(dir, "grows"), filepath.Join(dir, "unpacked")
	own, standby := Temporary(filepath.Join(dir, "own")), Temporary(filepath.Join(dir, "standby"))
	var c saved.Checkpoint
	var content []byte
	moved := 0
	grow := func(n int) {
		t.Helper()
		more := make([]byte, n)
		_, _ = random.Read(more)
		content = append(content, more...)
		// What follows the checkpoint's length is not carried.
		err := os.WriteFile(path, append(bytes.Clone(content), "later"...), 0o600)
		if err == nil {
			c.Files, err = own.WriteWith(c, []Carried{{"f", path, int64(len(content))}, {"deleted", filepath.Join(dir, "none"), 5}})
		}
		if err == nil {
			err = standby.Copy(c, func(missing []saved.Chunk, keep func(saved.Chunk, []byte) error) error {
				for _, name := range missing {
					packed, _ := own.Read(name)
					moved += len(packed)
					if err := keep(name, packed); err != nil {
						return err
					}
				}
				return nil
			})
		}
		if err == nil {
			err = standby.Unpack(c.Files[0], unpacked)
		}
		if got, _ := os.ReadFile(unpacked); err != nil || len(c.Files) != 1 || !bytes.Equal(got, content) {
			t.Fatalf("of %d bytes the copy has %d, in %d files: %v", len(content), len(got), len(c.Files), err)
		}
	}
	for i := range 40 {
		grow(2000 - 40*i)
	}
	if pieces := len(c.Files[0].Pieces); pieces > 7 || moved > 6*len(content) {
		t.Errorf("%d bytes are in %d pieces, and %d were moved", len(content), pieces, moved)
	}
	content = nil // Its user empties it, and it grows past its old length.
	grow(chunk.Size + 1)
	before := moved
	if grow(100); moved-before > 200 {
		t.Errorf("%d bytes were moved for 100", moved-before)
	}
}
