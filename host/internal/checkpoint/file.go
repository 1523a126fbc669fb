package checkpoint

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/flow/saved"
)

const (
	version       = 2
	headingFormat = "weir checkpoint %d\n"
)

var (
	// heading starts the file, and the root follows it.
	heading = fmt.Appendf(nil, headingFormat, version)
	// firstOffset is where the chunks begin.
	firstOffset = int64(len(heading) + binary.Size(root{}))

	errDamaged = errors.New("the checkpoint file is damaged")
)

// root says where the manifest is. It alone is ever overwritten. It lies within the first
// sector, which a disk writes whole or not at all, so a bad root is damage and never a crash's doing.
type root struct {
	Offset, Size int64
	ID           saved.ChunkID
}

// manifest is stored as JSON, packed like a chunk.
type manifest struct {
	Checkpoint saved.Checkpoint        `json:"checkpoint"`
	Offsets    map[saved.ChunkID]int64 `json:"offsets,omitempty"`
}

// handle is an open file.
type handle interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// index is what a file is known to hold.
type index struct {
	path    string
	offsets map[saved.ChunkID]int64
	// end is where the next chunk goes.
	end int64
}

func newIndex(path string) *index {
	return &index{path: path, offsets: map[saved.ChunkID]int64{}, end: firstOffset}
}

// has allows a nil index.
func (x *index) has(name saved.Chunk) bool { return x != nil && x.offsets[name.ID] > 0 }

// wasteful reports whether starting a new file would free more bytes than it had to copy.
func (x *index) wasteful(wanted []saved.Chunk) bool {
	var used int64
	for _, name := range wanted {
		if x.has(name) {
			used += int64(name.Size)
		}
	}
	return x.end-used > used+tolerated
}

// append adds bytes at the end, or else gives back the room that they took.
func (x *index) append(file handle, data []byte) (offset int64, err error) {
	if _, err := file.WriteAt(data, x.end); err != nil {
		_ = file.Truncate(x.end)
		return 0, err
	}
	offset = x.end
	x.end += int64(len(data))
	return offset, nil
}

// commit appends a manifest and, once that is durable, points the root at it.
func (x *index) commit(file handle, m manifest) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	name, packed := chunk.Pack(text)
	offset, err := x.append(file, packed)
	if err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		x.end = offset
		return err
	}
	start, _ := binary.Append(bytes.Clone(heading), binary.LittleEndian, root{offset, int64(name.Size), name.ID}) // The size is fixed.
	if _, err := file.WriteAt(start, 0); err != nil {
		return err
	}
	return file.Sync()
}

func readChunk(file io.ReaderAt, name saved.Chunk, offset int64) ([]byte, error) {
	packed := make([]byte, name.Size)
	if _, err := file.ReadAt(packed, offset); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if chunk.Verify(name, packed) != nil {
		return nil, errDamaged
	}
	return packed, nil
}

// readVersion returns the version that a file claims.
func readVersion(file io.ReaderAt) (v int, err error) {
	start := make([]byte, firstOffset)
	if _, err := file.ReadAt(start, 0); err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if _, err := fmt.Sscanf(string(start), headingFormat, &v); err != nil {
		return 0, errDamaged
	}
	return v, nil
}

// load reads a file of this version, and checks every chunk that its checkpoint uses.
func load(file *os.File) (c saved.Checkpoint, x *index, err error) {
	info, err := file.Stat()
	if err != nil {
		return c, nil, err
	}
	var r root
	err = binary.Read(io.NewSectionReader(file, int64(len(heading)), firstOffset), binary.LittleEndian, &r)
	if err != nil || r.Offset < firstOffset || r.Size <= 0 || r.Size > info.Size()-r.Offset {
		return c, nil, errDamaged
	}
	packed, err := readChunk(file, saved.Chunk{ID: r.ID, Size: int(r.Size)}, r.Offset)
	if err != nil {
		return c, nil, err
	}
	text, err := chunk.Unpack(packed)
	if err != nil {
		return c, nil, err
	}
	x = newIndex(file.Name())
	x.end = r.Offset + r.Size
	m := manifest{Offsets: x.offsets}
	if err := json.Unmarshal(text, &m); err != nil {
		return c, nil, err
	}
	for _, name := range chunksOf(m.Checkpoint) {
		if _, err := readChunk(file, name, x.offsets[name.ID]); err != nil {
			return c, nil, err
		}
	}
	return m.Checkpoint, x, nil
}

func chunksOf(c saved.Checkpoint) (chunks []saved.Chunk) {
	for _, step := range c.Steps {
		chunks = append(chunks, step.Snapshot...)
	}
	return append(chunks, carriedChunks(c)...)
}

// Size returns the bytes of a checkpoint's chunks.
func Size(c saved.Checkpoint) (size int64) {
	for _, name := range chunksOf(c) {
		size += int64(name.Size)
	}
	return size
}
