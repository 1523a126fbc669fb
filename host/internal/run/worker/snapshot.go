package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/gate"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/sandbox"
)

// snapshotGrace is how long a snapshot outlasts its epoch, so that the next need not fetch what the host has.
const snapshotGrace = 30 * time.Second

var errNoSnapshot = errors.New("the host no longer has that snapshot")

// snapshot is a stateful stage's latest, which its home holds for the ingress to gather.
type snapshot struct {
	// next is the first batch that it does not cover.
	next uint64
	// ready is closed once the rest is set.
	ready chan struct{}
	listing
	err error
	// chunks is guarded by the flow's lock. It is nil once the snapshot is released.
	chunks map[saved.Chunk]*chunk.Chunk
}

// listing is a snapshot's chunks, and the CPU that it took to make them.
type listing struct {
	Chunks []saved.Chunk `json:"chunks"`
	CPU    time.Duration `json:"cpu"`
}

// announceSnapshot replaces a stage's snapshot by one that is yet to be taken.
func (f *flow) announceSnapshot(c *component, next uint64) *snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.snapshots[c.index].release()
	s := &snapshot{next: next, ready: make(chan struct{}), chunks: map[saved.Chunk]*chunk.Chunk{}}
	f.snapshots[c.index] = s
	return s
}

// release allows a nil snapshot.
func (s *snapshot) release() {
	if s == nil {
		return
	}
	for _, c := range s.chunks {
		c.Release()
	}
	s.chunks = nil
}

func (f *flow) releaseSnapshots() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.snapshots {
		s.release()
	}
}

// addChunk has a snapshot hold a packed chunk, unless it is released.
func (f *flow) addChunk(s *snapshot, name saved.Chunk, c *chunk.Chunk) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.chunks != nil && s.chunks[name] == nil {
		c.Hold()
		s.chunks[name] = c
	}
}

// findChunk returns a chunk of one of the flow's snapshots, held for the caller, or nil. It allows a nil flow.
func (f *flow) findChunk(name saved.Chunk) *chunk.Chunk {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.snapshots {
		if c := s.chunks[name]; c != nil {
			c.Hold()
			return c
		}
	}
	return nil
}

// takeSnapshot holds the stage up only while what has changed is copied, and packs that afterwards.
// It is no runner, so the flow's other stages go on.
func (f *flow) takeSnapshot(c *component, operator *sandbox.Operator, s *snapshot) {
	defer close(s.ready)
	var chunks chunk.List
	var paid time.Duration
	stop := f.reportStall(c.index, s.next)
	f.account.Acquire(f.ctx)
	s.CPU = profiler.Process.Measure(func() {
		chunks, s.err = operator.Snapshot(f.ctx, func(cpu time.Duration) {
			f.account.Yield(f.ctx, cpu)
			paid += cpu
		})
	})
	f.account.Release(max(0, s.CPU-paid))
	stop()
	defer chunks.Release()
	if s.err == nil {
		f.update(func() gate.Effects { return f.gate.Resume(c.index) })
		s.err = f.pack(s, chunks)
	}
	if s.err != nil {
		f.fail(c.index, fmt.Errorf("taking a snapshot: %w", s.err))
	}
}

func (f *flow) pack(s *snapshot, chunks chunk.List) (err error) {
	for _, c := range chunks {
		name, packed := c.Name()
		if !packed {
			cpu := profiler.Process.Measure(func() { name, err = c.Pack() })
			f.account.Spend(f.ctx, cpu)
			s.CPU += cpu
		}
		if err := errors.Join(err, f.ctx.Err()); err != nil {
			return err
		}
		s.Chunks = append(s.Chunks, name)
		f.addChunk(s, name, c)
	}
	return nil
}

// restore returns a stage's snapshot in the checkpoint. It fetches only what the epoch before did not leave here.
func (f *flow) restore(c *component, old *flow) (chunk.List, error) {
	names := f.Saved[c.index].Snapshot
	if len(names) == 0 {
		return nil, nil
	}
	s := f.announceSnapshot(c, f.Next)
	close(s.ready)
	var missing []saved.Chunk
	keep := func(name saved.Chunk, found *chunk.Chunk) {
		f.addChunk(s, name, found)
		found.Release()
	}
	for _, name := range names {
		if found := old.findChunk(name); found != nil {
			keep(name, found)
		} else {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		err := f.worker.Links.FetchChunks(f.ctx, f.Ingress, f.Flow, missing, func(name saved.Chunk, packed []byte) error {
			keep(name, chunk.FromPacked(f.worker.Scratch, name, packed))
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	var chunks chunk.List
	for _, name := range names {
		found := f.findChunk(name)
		if found == nil {
			chunks.Release()
			return nil, errNoSnapshot
		}
		chunks = append(chunks, found)
	}
	return chunks, nil
}

// list waits until a snapshot is packed.
func (w *Worker) list(ctx context.Context, held Held) (listing, error) {
	f := w.flow(held.ID)
	if f == nil {
		return listing{}, errNoSnapshot
	}
	f.mu.Lock()
	s := f.snapshots[held.Step]
	f.mu.Unlock()
	if s == nil || s.next != held.Seq+1 {
		return listing{}, errNoSnapshot
	}
	select {
	case <-ctx.Done():
		return listing{}, ctx.Err()
	case <-f.ctx.Done():
		return listing{}, errNoSnapshot
	case <-s.ready:
		return s.listing, s.err
	}
}

// packedChunk finds a chunk among the snapshots of a flow's stages, or else in its checkpoint.
func (w *Worker) packedChunk(flow string, name saved.Chunk) ([]byte, error) {
	w.mu.Lock()
	f := w.flows[flow]
	w.mu.Unlock()
	if c := f.findChunk(name); c != nil {
		defer c.Release()
		return c.Packed()
	}
	if store := w.Store(flow); store != nil {
		return store.Read(name)
	}
	return nil, errNoSnapshot
}
