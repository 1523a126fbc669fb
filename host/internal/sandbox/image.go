package sandbox

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"math"
	"slices"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
)

const (
	// blockSize is the unit in which changes to memory are found. It is part of the snapshot's format.
	blockSize = 512
	// chunkBlocks is the most blocks in one chunk.
	chunkBlocks = chunk.Size / blockSize
	// spareChunks may be in an image besides twice those that its size needs.
	spareChunks = 24
)

// A block's owner is one more than the index of the layer that has its content, or one of these.
const (
	pristine = 0 // It is in no layer, and as in a new instance: zero, or the module's data.
	unsaved  = math.MaxUint16
)

var (
	zeroBlock [blockSize]byte
	// blockSeed is unknown to guests, so a change goes unseen with a chance of one in 2^64.
	blockSeed = maphash.MakeSeed()
)

// image is a copy of a guest, as layers that each replace some blocks of those before.
// Bringing it up to date adds layers for what has changed, and leaves the others as they are.
type image struct {
	layers []layer
	// sums and owners have an entry for each block of memory.
	sums   []uint64
	owners []uint16
}

type layer struct {
	*chunk.Chunk
	blocks int
	// live counts the blocks that no later layer replaces, as of the latest scan.
	live int
}

func imageOf(chunks chunk.List) (m image) {
	chunks.Hold()
	for _, c := range chunks {
		m.layers = append(m.layers, layer{Chunk: c})
	}
	return m
}

func (m *image) chunks() (chunks chunk.List) {
	for _, l := range m.layers {
		chunks = append(chunks, l.Chunk)
	}
	return chunks
}

// cover makes room for the blocks of a memory.
func (m *image) cover(memory []byte) {
	if more := len(memory)/blockSize - len(m.owners); more > 0 {
		m.sums = append(m.sums, make([]uint64, more)...)
		m.owners = append(m.owners, make([]uint16, more)...)
	}
}

func block(memory []byte, i int) []byte { return memory[i*blockSize:][:blockSize] }

// update makes the image that of g. For a snapshot it leaves no replaced
// block in a layer that is yet to be stored. After an error the image is of no use.
func (m *image) update(g *guest, head []byte, snapshot bool) error {
	if err := m.scan(g); err != nil {
		return err
	}
	if snapshot {
		g.initial.shared.release(g.memory.data, m.owners)
	}
	m.drop(m.obsolete(snapshot))
	var changed []uint32
	for i, owner := range m.owners {
		if owner != unsaved {
			continue
		}
		if len(changed) == chunkBlocks {
			m.add(g, head, changed)
			changed = changed[:0]
			if _, err := g.meter.check(); err != nil {
				return err
			}
		}
		changed = append(changed, uint32(i))
	}
	m.add(g, head, changed) // The last layer has the head, even if no block has changed.
	return nil
}

// scan marks the blocks that have changed, and counts each layer's others.
func (m *image) scan(g *guest) error {
	memory := g.memory.data
	m.cover(memory)
	for i := range m.layers {
		m.layers[i].live = 0
	}
	for i, owner := range m.owners {
		if i%chunkBlocks == chunkBlocks-1 {
			if _, err := g.meter.check(); err != nil {
				return err
			}
		}
		content := block(memory, i)
		if owner == pristine && g.initial.has(i, content) {
			continue
		}
		sum := maphash.Bytes(blockSeed, content)
		if owner != pristine && sum == m.sums[i] {
			m.layers[owner-1].live++
			continue
		}
		m.sums[i] = sum
		m.owners[i] = unsaved
	}
	return nil
}

// obsolete chooses the layers to give up, at the price of saving their live blocks again. Those with the fewest
// go first, until no more than a third of the image is replaced blocks, and it does not have many small layers.
func (m *image) obsolete(snapshot bool) []bool {
	gone := make([]bool, len(m.layers))
	var order []int
	var live, replaced int
	for i, l := range m.layers {
		_, stored := l.Name()
		gone[i] = l.live == 0 || snapshot && !stored && l.live < l.blocks
		if !gone[i] {
			order = append(order, i)
			live += l.live
			replaced += l.blocks - l.live
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(m.layers[a].live, m.layers[b].live) })
	most := 2*live/chunkBlocks + spareChunks
	if len(order) > most {
		most -= spareChunks / 2 // Merging many at once keeps it rare.
	}
	for ; len(order) > most || 2*replaced > live; order = order[1:] {
		l := m.layers[order[0]]
		gone[order[0]] = true
		replaced -= l.blocks - l.live
	}
	return gone
}

// drop releases layers, and marks their live blocks as unsaved.
func (m *image) drop(gone []bool) {
	renamed := make([]uint16, 1+len(m.layers))
	var kept []layer
	for i, l := range m.layers {
		if gone[i] {
			l.Release()
			renamed[1+i] = unsaved
		} else {
			kept = append(kept, l)
			renamed[1+i] = uint16(len(kept))
		}
	}
	m.layers = kept
	for i, owner := range m.owners {
		if owner != unsaved {
			m.owners[i] = renamed[owner]
		}
	}
}

func (m *image) add(g *guest, head []byte, blocks []uint32) {
	content := encodeLayer(head, g.memory.data, blocks)
	m.layers = append(m.layers, layer{Chunk: chunk.New(g.scratch, content), blocks: len(blocks)})
	for _, i := range blocks {
		m.owners[i] = uint16(len(m.layers))
	}
}

// apply copies a layer's blocks into memory, which has room for them, and notes that it owns them.
func (m *image) apply(index int, memory []byte, blocks []uint32, contents []byte) {
	m.cover(memory)
	m.layers[index].blocks = len(blocks)
	for n, i := range blocks {
		content := block(contents, n)
		// A page that is only read takes no memory.
		if to := block(memory, int(i)); !bytes.Equal(content, zeroBlock[:]) || !bytes.Equal(to, content) {
			copy(to, content)
		}
		m.sums[i] = maphash.Bytes(blockSeed, content)
		m.owners[i] = uint16(1 + index)
	}
}
