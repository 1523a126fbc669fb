package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/sandbox/rewrite"
)

// A snapshot of version 1 is one run of bytes, cut anywhere into chunks: a snapshotHeader, a
// byte, and then, as one checksummed zstd frame, the world, the globals, the number of blocks
// of memory, a byte for each that says whether it is present, and the blocks that are.
const version1Block = 4 << 10

// restoreVersion1 gives no block an owner, so the next snapshot replaces every chunk.
func (g *guest) restoreVersion1(chunks chunk.List) error {
	stream := &joined{chunks: chunks}
	if _, err := io.CopyN(io.Discard, stream, int64(binary.Size(snapshotHeader{}))+1); err != nil {
		return damaged(err)
	}
	r, err := zstd.NewReader(stream, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<20))
	if err != nil {
		return err
	}
	defer r.Close()
	initial := len(g.memory.data) / version1Block
	if err := g.readHead(r, version1Block); err != nil {
		return err
	}
	present := make([]byte, len(g.memory.data)/version1Block)
	zero := make([]byte, version1Block)
	_, err = io.ReadFull(r, present)
	for i := 0; i < len(present) && err == nil; i++ {
		content := g.memory.data[i*version1Block:][:version1Block]
		if present[i] == 1 {
			_, err = io.ReadFull(r, content)
		} else if i < initial && !bytes.Equal(content, zero) {
			clear(content) // a data segment that the guest had erased
		}
	}
	if err != nil {
		return damaged(err)
	}
	// Reading to the end is what verifies the checksum.
	if n, err := r.Read(zero); n > 0 || !errors.Is(err, io.EOF) {
		return damaged(errors.New("its checksum or length is wrong"))
	}
	_, err = g.ask(rewrite.Restore)
	return err
}

// joined reads the contents of chunks, one after another.
type joined struct {
	chunks chunk.List
	rest   []byte
}

func (j *joined) Read(p []byte) (n int, err error) {
	if len(j.rest) == 0 {
		if len(j.chunks) == 0 {
			return 0, io.EOF
		}
		j.rest, err = j.chunks[0].Content()
		j.chunks = j.chunks[1:]
	}
	n = copy(p, j.rest)
	j.rest = j.rest[n:]
	return n, err
}
