package flowtest

import (
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow"
)

// source is a file or a broker. A broker has partitions, which it mixes differently each time, and deletes what is committed.
type source struct {
	flow.Input
	index, partitions int
	// Each partition has length records, one every interval from start. With none they are all there from the start.
	length          int
	start, interval time.Duration
	// open says that it does not end until it is stopped.
	open bool
	// One record in unreadable is set aside, unless that is 0. The others have padding more bytes.
	unreadable uint64
	padding    int
	committed  []int
}

// value is unique, and rises within a partition.
func (s *source) value(partition, position int) uint64 {
	return uint64(s.index)<<48 | uint64(partition)<<32 | uint64(position)
}

func (s *source) readable(v uint64) bool { return s.unreadable == 0 || mix(^v)%s.unreadable != 0 }

func nameOf(v uint64) []byte { return strconv.AppendUint(nil, v, 16) }

// present returns how many records each partition has had.
func (s *source) present(now time.Duration) int {
	if s.interval == 0 {
		return s.length
	}
	return min(s.length, int(max(0, now-s.start)/s.interval))
}

func (s *source) positionsAt(mark connector.Mark) []int {
	positions := make([]int, s.partitions)
	for i := range len(mark) / 4 {
		positions[i] = int(binary.LittleEndian.Uint32(mark[4*i:]))
	}
	return positions
}

// reader is an open source.
type reader struct {
	*source
	next    []int
	stopped bool
	// waiting is the read that waits for records, if any.
	waiting *flow.Read
}

func (w *world) openSource(s *source, mark connector.Mark, deposed bool) *reader {
	r := &reader{source: s, next: s.positionsAt(mark)}
	for partition, committed := range s.committed {
		if r.next[partition] < committed && !deposed {
			w.failf("%s was told to forget %d records, and is now asked for number %d", s.Name, committed, r.next[partition])
		}
	}
	return r
}

// read returns a chunk or the end, or else nil and how long to wait. That is 0 if no more will come.
func (r *reader) read(w *world, limit int) (flow.Event, time.Duration) {
	present := r.present(w.now)
	behind := slices.Min(r.next)
	switch {
	case r.stopped || behind == r.length && !r.open:
		return flow.Exhausted{Input: r.index}, 0
	case behind == r.length:
		return nil, 0
	case behind >= present:
		return nil, r.start + time.Duration(behind+1)*r.interval - w.now + w.upTo(w.clumping)
	}
	partition := w.IntN(r.partitions)
	for r.next[partition] >= present {
		partition = (partition + 1) % r.partitions
	}
	first := r.next[partition]
	chunk := &connector.Chunk{Place: connector.Place{Name: r.Name + "/" + strconv.Itoa(partition), Unit: "offset", First: int64(first)}}
	arrived := flow.Arrived{Input: r.index, Chunk: chunk, CPU: time.Microsecond}
	chunk.Records, arrived.Memory = buffer.New(pooled)
	n := min(present-first, max(limit, w.overread), 1+w.IntN(w.chunkRecords))
	for i := range n {
		if v := r.value(partition, first+i); r.readable(v) {
			chunk.Records = appendValue(chunk.Records, uint32(i), v, r.padding)
			chunk.Count++
		} else {
			chunk.Rejected = append(chunk.Rejected, connector.Rejected{Position: int64(first + i), Bytes: nameOf(v)})
		}
	}
	r.next[partition] += n
	for _, next := range r.next {
		chunk.Mark = binary.LittleEndian.AppendUint32(chunk.Mark, uint32(next))
	}
	return arrived, 0
}
