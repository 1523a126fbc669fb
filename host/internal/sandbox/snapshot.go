package sandbox

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weir/weir/host/internal/sandbox/rewrite"
)

// A snapshot is a list of chunks, each a layer: a snapshotHeader, the world, the globals,
// the pages of memory, the number of descriptors and each of them (since version 3), the
// number of blocks that follow, the gap before each, and their bytes. Later layers replace
// earlier ones, and a block that is in none is as in a new instance.
type snapshotHeader struct {
	Magic   [8]byte
	Version uint16
	Layout  uint16
	Module  [sha256.Size]byte
}

const (
	snapshotMagic   = "WEIRSNAP"
	snapshotVersion = 3
)

// head encodes the start of a layer: all of the guest's state but the content of its memory.
func (g *guest) head(module [sha256.Size]byte) ([]byte, error) {
	if err := g.save(); err != nil {
		return nil, err
	}
	h := snapshotHeader{[8]byte([]byte(snapshotMagic)), snapshotVersion, rewrite.StateLayout, module}
	head, _ := binary.Append(nil, le, h) // The sizes are fixed.
	head, _ = binary.Append(head, le, g.world)
	for i := range g.facts.States {
		head = le.AppendUint64(head, g.global(rewrite.State(i)).Get())
	}
	head = le.AppendUint32(head, uint32(len(g.memory.data)/pageSize))
	head = le.AppendUint32(head, uint32(len(g.descriptors)))
	return binary.Append(head, le, g.descriptors)
}

func (g *guest) save() error {
	_, err := g.ask(rewrite.Save)
	return err
}

func encodeLayer(head, memory []byte, blocks []uint32) []byte {
	content := make([]byte, 0, len(head)+4+len(blocks)*(4+blockSize))
	content = le.AppendUint32(append(content, head...), uint32(len(blocks)))
	var next uint32
	for _, i := range blocks {
		content = le.AppendUint32(content, i-next)
		next = i + 1
	}
	for _, i := range blocks {
		content = append(content, block(memory, int(i))...)
	}
	return content
}

// restore puts a guest that has run no code into the state of an image.
func (g *guest) restore(module [sha256.Size]byte, m *image) error {
	for i, l := range m.layers {
		content, err := l.Content()
		if err != nil {
			return err
		}
		r := bytes.NewBuffer(content)
		version, err := readHeader(r, module)
		if err != nil {
			return err
		}
		if version == 1 {
			return g.restoreVersion1(m.chunks())
		}
		if err := g.readLayer(r, version, m, i); err != nil {
			return err
		}
		if _, err := g.meter.check(); err != nil {
			return err
		}
	}
	_, err := g.ask(rewrite.Restore)
	return err
}

func readHeader(r io.Reader, module [sha256.Size]byte) (version uint16, err error) {
	var h snapshotHeader
	switch err := binary.Read(r, le, &h); {
	case err != nil || string(h.Magic[:]) != snapshotMagic:
		return 0, errors.New("this is not a snapshot")
	case h.Version == 0 || h.Version > snapshotVersion || h.Layout != rewrite.StateLayout:
		return 0, fmt.Errorf("the snapshot has version %d.%d, but this Weir reads up to %d.%d; run the version that wrote it, or start the application afresh",
			h.Version, h.Layout, snapshotVersion, rewrite.StateLayout)
	case h.Module != module:
		return 0, fmt.Errorf("the snapshot is of module %x, not %x; a snapshot fits only the same bytes", h.Module[:6], module[:6])
	}
	return h.Version, nil
}

func damaged(err error) error { return fmt.Errorf("the snapshot is damaged: %w", err) }

func (g *guest) readLayer(r *bytes.Buffer, version uint16, m *image, index int) error {
	if err := g.readHead(r, pageSize); err != nil {
		return err
	}
	if version >= 3 {
		if err := g.readDescriptors(r); err != nil {
			return err
		}
	}
	var count uint32
	if err := binary.Read(r, le, &count); err != nil || int64(r.Len()) != int64(count)*(4+blockSize) {
		return damaged(errors.New("a chunk has the wrong length"))
	}
	blocks := make([]uint32, count)
	var next int64
	for n := range blocks {
		next += int64(le.Uint32(r.Next(4))) + 1
		if next > int64(len(g.memory.data)/blockSize) {
			return damaged(errors.New("a block lies outside the memory"))
		}
		blocks[n] = uint32(next - 1)
	}
	m.apply(index, g.memory.data, blocks, r.Bytes())
	return nil
}

func (g *guest) readDescriptors(r io.Reader) error {
	var count uint32
	if err := binary.Read(r, le, &count); err != nil || count > maxDescriptors {
		return damaged(errors.New("it has too many open files"))
	}
	g.descriptors = make([]descriptor, count)
	if err := binary.Read(r, le, g.descriptors); err != nil {
		return damaged(io.ErrUnexpectedEOF)
	}
	if slices.ContainsFunc(g.descriptors, func(d descriptor) bool { return int64(d.Node) >= int64(len(g.nodes)) }) {
		return errors.New("the snapshot has a file open that the stage does not have")
	}
	return nil
}

// readHead reads the world, the globals, and the size of the memory in some unit.
func (g *guest) readHead(r io.Reader, unit int64) error {
	globals := make([]uint64, g.facts.States)
	var units uint32
	if err := errors.Join(binary.Read(r, le, &g.world), binary.Read(r, le, globals), binary.Read(r, le, &units)); err != nil {
		return damaged(io.ErrUnexpectedEOF)
	}
	for i, value := range globals {
		g.global(rewrite.State(i)).Set(value)
	}
	return g.growTo(int64(units) * unit)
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
