package sandbox

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/host/internal/sandbox/rewrite"
)

// A snapshot is a snapshotHeader and then, as one checksummed zstd frame, the
// world, the globals, the number of chunks of memory, a byte for each that says
// whether it is present, and the chunks that are not all zero.
type snapshotHeader struct {
	Magic      [8]byte
	Version    uint16
	Layout     uint16
	Module     [sha256.Size]byte
	Compressed bool // false only in the journal
}

const (
	snapshotMagic   = "WEIRSNAP"
	snapshotVersion = 1
	snapshotWindow  = 1 << 20
	// chunkSize is that of a memory page, so restoring makes no empty page resident.
	chunkSize = 4 << 10
)

var (
	zeroChunk [chunkSize]byte
	encoders  sync.Pool
)

func appendHeader(buffer []byte, module [sha256.Size]byte, compressed bool) []byte {
	h := snapshotHeader{[8]byte([]byte(snapshotMagic)), snapshotVersion, rewrite.StateLayout, module, compressed}
	buffer, _ = binary.Append(buffer, le, h) // the size is fixed
	return buffer
}

func (g *guest) snapshot(module [sha256.Size]byte) ([]byte, error) {
	head, present, err := g.survey()
	if err != nil {
		return nil, err
	}
	encoder, ok := encoders.Get().(*zstd.Encoder)
	if !ok {
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(snapshotWindow))
		if err != nil {
			return nil, err
		}
	}
	defer encoders.Put(encoder)
	out := bytes.NewBuffer(appendHeader(nil, module, true))
	encoder.Reset(out)
	defer encoder.Reset(nil)
	err = errors.Join(g.writeState(encoder, head, present), encoder.Close())
	return out.Bytes(), err
}

// image is snapshot without compression, in buffer if that has room.
func (g *guest) image(module [sha256.Size]byte, buffer []byte) ([]byte, error) {
	head, present, err := g.survey()
	if err != nil {
		return nil, err
	}
	length := len(head) + len(present) + bytes.Count(present, []byte{1})*chunkSize
	out := bytes.NewBuffer(slices.Grow(appendHeader(buffer, module, false), length))
	err = g.writeState(out, head, present)
	return out.Bytes(), err
}

// survey encodes the state apart from memory, and finds the chunks in use.
func (g *guest) survey() (head, present []byte, err error) {
	if err := g.save(); err != nil {
		return nil, nil, err
	}
	head, _ = binary.Append(nil, le, g.world) // the size is fixed
	for i := range g.facts.States {
		head = le.AppendUint64(head, g.global(rewrite.State(i)).Get())
	}
	present = make([]byte, len(g.memory.data)/chunkSize)
	for i := range present {
		if !bytes.Equal(g.chunk(i), zeroChunk[:]) {
			present[i] = 1
		}
	}
	return le.AppendUint32(head, uint32(len(present))), present, nil
}

func (g *guest) save() error {
	_, err := g.ask(rewrite.Save)
	return err
}

func (g *guest) chunk(i int) []byte { return g.memory.data[i*chunkSize:][:chunkSize] }

func (g *guest) writeState(w io.Writer, head, present []byte) error {
	_, err := w.Write(append(head, present...))
	for i := 0; i < len(present) && err == nil; i++ {
		if present[i] == 1 {
			_, err = w.Write(g.chunk(i))
		}
	}
	return err
}

// restore puts a guest that has run no code into a saved state.
func (g *guest) restore(module [sha256.Size]byte, snapshot []byte) error {
	var h snapshotHeader
	n, err := binary.Decode(snapshot, le, &h)
	switch {
	case err != nil || string(h.Magic[:]) != snapshotMagic:
		return errors.New("this is not a snapshot")
	case h.Version != snapshotVersion || h.Layout != rewrite.StateLayout:
		return fmt.Errorf("the snapshot has version %d.%d, but this Weir reads %d.%d; run the version that wrote it, or start the application afresh",
			h.Version, h.Layout, snapshotVersion, rewrite.StateLayout)
	case h.Module != module:
		return fmt.Errorf("the snapshot is of module %x, not %x; a snapshot fits only the same bytes", h.Module[:6], module[:6])
	}
	var state io.Reader = bytes.NewReader(snapshot[n:])
	if h.Compressed {
		decoder, err := zstd.NewReader(state, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(snapshotWindow))
		if err != nil {
			return err
		}
		defer decoder.Close()
		state = decoder
	}
	if err := g.readState(state); err != nil {
		return err
	}
	_, err = g.ask(rewrite.Restore)
	return err
}

func damaged(err error) error { return fmt.Errorf("the snapshot is damaged: %w", err) }

func (g *guest) readState(r io.Reader) error {
	globals, chunks := make([]uint64, g.facts.States), uint32(0)
	if err := errors.Join(binary.Read(r, le, &g.world), binary.Read(r, le, globals), binary.Read(r, le, &chunks)); err != nil {
		return damaged(io.ErrUnexpectedEOF)
	}
	for i, value := range globals {
		g.global(rewrite.State(i)).Set(value)
	}
	initial := len(g.memory.data) / chunkSize
	if err := g.growTo(int64(chunks) * chunkSize); err != nil {
		return err
	}
	present := make([]byte, chunks)
	_, err := io.ReadFull(r, present)
	for i := 0; i < len(present) && err == nil; i++ {
		if present[i] == 1 {
			_, err = io.ReadFull(r, g.chunk(i))
		} else if i < initial && !bytes.Equal(g.chunk(i), zeroChunk[:]) {
			clear(g.chunk(i)) // a data segment that the guest had erased
		}
	}
	if err != nil {
		return damaged(err)
	}
	// Reading to the end is what verifies the checksum.
	if n, err := r.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
		return damaged(errors.New("its checksum or length is wrong"))
	}
	return nil
}

func (g *guest) growTo(length int64) error {
	if length > g.memory.limit {
		return fmt.Errorf("the snapshot holds %s of memory, over the stage's limit of %s; raise `memory`", size(length), size(g.memory.limit))
	}
	more := length - int64(len(g.memory.data))
	if more < 0 || more%pageSize != 0 {
		return damaged(fmt.Errorf("%d bytes cannot be the size of this module's memory", length))
	}
	if _, ok := g.module.Memory().Grow(uint32(more / pageSize)); !ok {
		return fmt.Errorf("memory cannot grow to the snapshot's %s", size(length))
	}
	return nil
}
