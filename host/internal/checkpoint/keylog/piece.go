package keylog

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// A piece is stored as a byte for its version, a heading for each section, and the sections. A heading is
// the slot in two bytes, a byte that is 1 if it restarts the slot, and the packed and the plain size in four each.
// The number of headings comes before them, in four bytes. All is little-endian, and each section is a zstd frame.
const (
	version     = 1
	prefixSize  = 5
	headingSize = 11
	// headSlot is the slot of the section that is a checkpoint's head.
	headSlot = keyed.Slots
)

var (
	le         = binary.LittleEndian
	errDamaged = errors.New("the keyed state is damaged")
)

// piece is a chunk of the log.
type piece struct {
	chunk    *chunk.Chunk
	sections []*section
	// plain is the size of all its sections, and live counts those that nothing has replaced.
	plain, live int
}

// section is some entries of one slot.
type section struct {
	piece *piece
	slot  int
	// restarts says that the slot's earlier sections no longer count.
	restarts              bool
	offset, packed, plain int
	replaced              bool
}

func (s *section) read() (abi.Records, error) {
	if s.plain == 0 {
		return nil, nil
	}
	packed, err := s.piece.chunk.Slice(s.offset, s.packed)
	if err != nil {
		return nil, err
	}
	return chunk.Unpack(packed)
}

// parse reads the headings of a chunk.
func parse(c *chunk.Chunk) (*piece, error) {
	name, _ := c.Name()
	if name.Size < prefixSize {
		return nil, errDamaged
	}
	prefix, err := c.Slice(0, prefixSize)
	if err != nil {
		return nil, err
	}
	if prefix[0] != version {
		return nil, fmt.Errorf("the keyed state has version %d, but this release of Weir reads version %d", prefix[0], version)
	}
	offset := prefixSize + headingSize*int(le.Uint32(prefix[1:]))
	if offset > name.Size {
		return nil, errDamaged
	}
	headings, err := c.Slice(prefixSize, offset-prefixSize)
	if err != nil {
		return nil, err
	}
	p := &piece{chunk: c}
	for h := headings; len(h) > 0; h = h[headingSize:] {
		s := &section{piece: p, slot: int(le.Uint16(h)), restarts: h[2] == 1, offset: offset, packed: int(le.Uint32(h[3:])), plain: int(le.Uint32(h[7:]))}
		offset += s.packed
		if s.slot > headSlot || offset > name.Size {
			return nil, errDamaged
		}
		p.sections = append(p.sections, s)
		p.plain += s.plain
	}
	p.live = len(p.sections)
	return p, nil
}

// draft is a piece that is being written.
type draft struct {
	headings, frames []byte
	plain            int
}

func (d *draft) add(slot int, restarts bool, content []byte) {
	start := len(d.frames)
	d.frames = chunk.AppendPacked(d.frames, content)
	d.plain += len(content)
	var flag byte
	if restarts {
		flag = 1
	}
	d.headings = append(le.AppendUint16(d.headings, uint16(slot)), flag)
	d.headings = le.AppendUint32(le.AppendUint32(d.headings, uint32(len(d.frames)-start)), uint32(len(content)))
}

func (d *draft) full() bool { return len(d.frames) >= packedPiece || d.plain >= plainPiece }

// finish adds the draft to the log, unless it is empty, and begins another.
func (l *Log) finish(d *draft) error {
	if len(d.headings) == 0 {
		return nil
	}
	stored := make([]byte, 0, prefixSize+len(d.headings)+len(d.frames))
	stored = le.AppendUint32(append(stored, version), uint32(len(d.headings)/headingSize))
	stored = append(append(stored, d.headings...), d.frames...)
	*d = draft{headings: d.headings[:0], frames: d.frames[:0]}
	return l.adopt(chunk.FromPacked(l.space, saved.Chunk{ID: sha256.Sum256(stored), Size: len(stored)}, stored))
}
