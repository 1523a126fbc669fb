package flow

import (
	"iter"
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/sdk/abi"
)

// piece is a chunk, or a part of one.
type piece struct {
	input int
	// turn orders the pieces of all inputs by their arrival.
	turn     uint64
	records  abi.Records
	memory   *buffer.Buffer // of records, if no other piece shares it
	count    int
	place    connector.Place
	arrived  time.Time
	rejected []connector.Rejected
	counts   saved.Counts
	// reading is the chunk's, and metadata the size of that. inputs is its source's list, which holds after the piece.
	reading  *provenance.Reading
	metadata int
	inputs   []provenance.Input
	// dropping is the chance of a drop that all of the chunk's records have run.
	dropping float64
	// classes has that of each record, or is nil. So has picks, once the sampler has chosen them.
	classes []sampling.Class
	picks   []sampling.Pick
	// after is the input's position just after the piece. With no mark in it the input's last mark stands.
	after saved.Position
	// gone is the chunk's records that come before the piece.
	gone saved.Skip
	// partial says that more of the chunk follows.
	partial bool
}

func (p *piece) size() int {
	const fixed = 256
	size := fixed + len(p.records) + p.metadata
	for _, r := range p.rejected {
		size += fixed + len(r.Bytes)
	}
	return size
}

// keep drops the records for which wanted is false, and returns how many.
func (p *piece) keep(wanted func() bool) (shed int) {
	var kept abi.Records
	for origin, record := range p.records.All() {
		if wanted() {
			kept = kept.Append(origin, record)
		} else {
			shed++
		}
	}
	p.memory.Release()
	p.memory = nil
	p.records = kept
	p.count -= shed
	p.counts.Shed += int64(shed)
	return shed
}

// queue is pieces in the order of their arrival.
type queue struct {
	pieces       []piece
	count, bytes int
}

func (q *queue) push(p piece) {
	if last := len(q.pieces) - 1; last >= 0 && p.count+len(p.rejected) == 0 && q.pieces[last].input == p.input {
		q.pieces[last].absorb(p)
		return
	}
	q.pieces = append(q.pieces, p)
	q.count += p.count
	q.bytes += p.size()
}

// pop removes the first piece, or its first limit records if it has more.
func (q *queue) pop(limit int) piece {
	first := &q.pieces[0]
	if first.count > limit {
		part := first.split(limit)
		q.count -= limit
		q.bytes -= len(part.records)
		return part
	}
	p := *first
	*first = piece{}
	if len(q.pieces) == 1 {
		q.pieces = q.pieces[:0]
	} else {
		q.pieces = q.pieces[1:]
	}
	q.count -= p.count
	q.bytes -= p.size()
	return p
}

// thin lets drop shed records from each piece, and returns how many it did.
func (q *queue) thin(drop func(*piece) int) (shed int) {
	pieces := q.pieces
	*q = queue{}
	for _, p := range pieces {
		shed += drop(&p)
		q.push(p)
	}
	return shed
}

// lane is the queues of the live inputs, or of the others, taken in the order of arrival.
type lane []*queue

// first returns the queue that has the oldest piece, or nil if all are empty.
func (l lane) first() (oldest *queue) {
	for _, q := range l {
		if len(q.pieces) > 0 && (oldest == nil || q.pieces[0].turn < oldest.pieces[0].turn) {
			oldest = q
		}
	}
	return oldest
}

// pieces yields them queue by queue.
func (l lane) pieces() iter.Seq[*piece] {
	return func(yield func(*piece) bool) {
		for _, q := range l {
			for i := range q.pieces {
				if !yield(&q.pieces[i]) {
					return
				}
			}
		}
	}
}

func (l lane) empty() bool { return l.first() == nil }

func (l lane) count() (records int) {
	for _, q := range l {
		records += q.count
	}
	return records
}

func (l lane) bytes() (bytes int) {
	for _, q := range l {
		bytes += q.bytes
	}
	return bytes
}

// take removes the pieces of one batch: whole ones if any fit, else part of the first.
func (l lane) take(limit int) (taken []piece) {
	bytes := 0
	for q := l.first(); q != nil; q = l.first() {
		next := &q.pieces[0]
		if len(taken) > 0 && (next.count > limit || bytes > 0 && bytes+len(next.records)+next.metadata > connector.ChunkBytes) {
			break
		}
		p := q.pop(limit)
		taken = append(taken, p)
		limit -= p.count
		bytes += len(p.records) + p.metadata
	}
	return taken
}
