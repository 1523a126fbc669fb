// Package keylog keeps the state of a keyed stage as a log of entries, of which a key's last one counts.
// The log's pieces are the chunks of the stage's checkpoint, so a checkpoint adds only the keys that changed.
//
// Once a third of the log is outdated, each addition also rewrites some slots of its oldest pieces, up to twice
// its own size. So no checkpoint pays for all the state, and the log stays within about twice that.
package keylog

import (
	"hash/maphash"
	"slices"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/flow/slots"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

const (
	// sectionBytes is about the most that is packed or unpacked between two pauses.
	sectionBytes = 128 << 10
	// readBytes of a copy take about a millisecond.
	readBytes = 256 << 10
	// A piece ends at either size.
	packedPiece, plainPiece = 2 << 20, 8 << 20
	// pendingBytes of entries may wait for a piece.
	pendingBytes = 8 << 20
	// smallBytes are not worth a piece of their own, nor the trouble of reclaiming.
	smallBytes = 32 << 10
	// cleaning is the bytes that may be rewritten for each that is added.
	cleaning = 2
)

// Log is not safe for concurrent use.
type Log struct {
	// Pause, if set, is called after about every millisecond of adding or sealing.
	Pause func()
	space *scratch.Space

	pieces []*piece
	// sections has the live ones of each slot, and of the head, oldest first.
	sections [keyed.Slots + 1][]*section
	// stored is the plain size of all pieces. credit is the bytes that may be rewritten.
	stored, credit int
	// pending has the entries that are in no piece yet.
	pending      [keyed.Slots]abi.Records
	pendingBytes int

	// entryBytes has the size of each key's entry, by a hash of the key. It is only for counting.
	entryBytes [keyed.Slots]map[uint64]uint32
	seed       maphash.Seed
	sizes      slots.Sizes

	copies map[uint64]*copying
	worked int
}

// Open returns the log that a checkpoint's chunks make up, and gives each the entries of some slots: one for each key, in
// steps. The log counts only those. It takes its own holds of the chunks, and must be closed.
func Open(space *scratch.Space, chunks chunk.List, wanted keyed.SlotSet, each func(entries abi.Records) error) (*Log, error) {
	l := &Log{space: space, seed: maphash.MakeSeed(), copies: map[uint64]*copying{}}
	if err := l.replay(chunks, wanted, each); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Log) replay(chunks chunk.List, wanted keyed.SlotSet, each func(abi.Records) error) error {
	for _, c := range chunks {
		c.Hold()
		if err := l.adopt(c); err != nil {
			return err
		}
	}
	for slot := range wanted.All() {
		steps, err := l.latest(l.sections[slot], nil, false)
		if err != nil {
			return err
		}
		for _, entries := range steps {
			for _, entry := range entries.All() {
				l.count(entry)
			}
			if err := each(entries); err != nil {
				return err
			}
		}
	}
	return nil
}

// Head returns what the log was last sealed with, or nil.
func (l *Log) Head() ([]byte, error) {
	if len(l.sections[headSlot]) == 0 {
		return nil, nil
	}
	return l.sections[headSlot][0].read()
}

// Sizes returns the keys and bytes of each slot.
func (l *Log) Sizes() slots.Sizes { return l.sizes }

// Append adds entries.
func (l *Log) Append(entries abi.Records) error {
	if !valid(entries) {
		return errDamaged
	}
	for len(entries) > 0 {
		_, entry, rest := entries.Next()
		slot, size := keyed.Entry(entry).Slot(), len(entries)-len(rest)
		l.pending[slot] = append(l.pending[slot], entries[:size]...)
		l.pendingBytes += size
		l.count(entry)
		l.work(size)
		entries = rest
	}
	if l.pendingBytes < pendingBytes {
		return nil
	}
	return l.flush()
}

func valid(entries abi.Records) bool {
	for len(entries) >= abi.RecordOverhead && int(le.Uint32(entries)) <= len(entries)-abi.RecordOverhead {
		_, entry, rest := entries.Next()
		if !keyed.Entry(entry).Valid() {
			return false
		}
		entries = rest
	}
	return len(entries) == 0
}

func (l *Log) count(entry keyed.Entry) {
	slot, hash := entry.Slot(), maphash.Bytes(l.seed, entry.Key())
	if l.entryBytes[slot] == nil {
		l.entryBytes[slot] = map[uint64]uint32{}
	}
	known, size := l.entryBytes[slot], &l.sizes[slot]
	size.Bytes -= int64(known[hash])
	if entry.Deleted() {
		delete(known, hash)
	} else {
		known[hash] = uint32(abi.RecordOverhead + len(entry))
		size.Bytes += int64(abi.RecordOverhead + len(entry))
	}
	size.Keys = int64(len(known))
}

// Seal returns the chunks of a checkpoint, which the caller holds. head is what the stage keeps besides its keys.
func (l *Log) Seal(head []byte) (chunks chunk.List, err error) {
	if err := l.flush(); err != nil {
		return nil, err
	}
	var d draft
	d.add(headSlot, true, head)
	if err := l.finish(&d); err != nil {
		return nil, err
	}
	for _, p := range l.pieces {
		chunks = append(chunks, p.chunk)
	}
	chunks.Hold()
	return chunks, nil
}

// adopt makes a chunk the latest piece, and takes over the caller's hold.
func (l *Log) adopt(c *chunk.Chunk) error {
	p, err := parse(c)
	if err != nil {
		c.Release()
		return err
	}
	l.pieces = append(l.pieces, p)
	l.stored += p.plain
	for _, s := range p.sections {
		if s.restarts {
			l.retire(l.sections[s.slot])
			l.sections[s.slot] = nil
		}
		l.sections[s.slot] = append(l.sections[s.slot], s)
	}
	return nil
}

// retire lets go of sections that others replace, and of the pieces that then have none.
func (l *Log) retire(sections []*section) {
	for _, s := range sections {
		s.replaced = true
		s.piece.live--
		if s.piece.live == 0 {
			l.pieces = slices.DeleteFunc(l.pieces, func(p *piece) bool { return p == s.piece })
			l.stored -= s.piece.plain
			s.piece.chunk.Release()
		}
	}
}

func (l *Log) work(bytes int) {
	l.worked += bytes
	if l.worked >= sectionBytes && l.Pause != nil {
		l.worked = 0
		l.Pause()
	}
}

// Close frees the log.
func (l *Log) Close() {
	for id := range l.copies {
		l.endCopy(id)
	}
	for _, p := range l.pieces {
		p.chunk.Release()
	}
	l.pieces = nil
}
