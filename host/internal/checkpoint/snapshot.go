package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/scratch"
)

// ReadSnapshot returns a step's chunks in a file of this version, which a store may be writing. The caller holds them.
// A file that is missing or older has none.
func ReadSnapshot(path, step string, space *scratch.Space) (chunks chunk.List, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if v, err := readVersion(file); err == nil && v < version {
		return nil, nil
	}
	c, x, err := load(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, name := range c.Steps[step].Snapshot {
		packed, err := readChunk(file, name, x.offsets[name.ID])
		if err != nil {
			chunks.Release()
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		chunks = append(chunks, chunk.FromPacked(space, name, packed))
	}
	return chunks, nil
}
