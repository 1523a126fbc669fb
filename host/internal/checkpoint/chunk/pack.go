package chunk

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/host/internal/flow/saved"
)

// ErrDamaged means that bytes are not those of the chunk that they are said to be.
var ErrDamaged = errors.New("a chunk of a snapshot is damaged")

// The options are fixed and valid, so neither constructor fails. A chunk's ID is its checksum.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil)
		return d
	})
)

// Pack compresses content, and names the result.
func Pack(content []byte) (saved.Chunk, []byte) {
	packed := bytes.Clone(encoder().EncodeAll(content, nil)) // The clone has no spare room.
	return saved.Chunk{ID: sha256.Sum256(packed), Size: len(packed)}, packed
}

// AppendPacked adds content in a form that Unpack reads.
func AppendPacked(dst, content []byte) []byte { return encoder().EncodeAll(content, dst) }

// Verify checks that packed is the chunk with that name.
func Verify(name saved.Chunk, packed []byte) error {
	if sha256.Sum256(packed) != name.ID {
		return ErrDamaged
	}
	return nil
}

// Unpack returns the content of bytes that passed Verify.
func Unpack(packed []byte) ([]byte, error) { return decoder().DecodeAll(packed, nil) }
