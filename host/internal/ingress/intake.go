package ingress

import (
	"math/rand/v2"
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/sdk/abi"
)

// intake holds records between their arrival and their batch.
type intake struct {
	live, bulk queue
	// arrived counts all arrivals, delivered or not.
	arrived counts
	rate    meter
	// positions has each source's mark after the last chunk that was cut whole.
	positions []connector.Mark
	lastCut   time.Time
	// fault ended a source. It fails the flow once the records before it are delivered.
	fault error
}

// counts are what became of records at the ingress.
type counts struct {
	Read   int64 `json:"read"`
	Shed   int64 `json:"shed"`
	Missed int64 `json:"missed"`
	Lost   int64 `json:"lost,omitempty"`
}

func (c *counts) add(o counts) {
	c.Read += o.Read
	c.Shed += o.Shed
	c.Missed += o.Missed
	c.Lost += o.Lost
}

// piece is a chunk, or what is left of one.
type piece struct {
	source   int
	records  abi.Records
	memory   *buffer.Buffer // of records, if no other piece shares it
	count    int
	place    connector.Place
	arrived  time.Time
	rejected []connector.Rejected
	mark     connector.Mark
	counts
}

func (p *piece) size() int {
	const fixed = 256
	size := fixed + len(p.records)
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
	p.records, p.memory, p.count, p.Shed = kept, nil, p.count-shed, p.Shed+int64(shed)
	return shed
}

type queue struct {
	pieces       []piece
	count, bytes int
	// torn says that part of the first piece is in a batch, so no position describes what was cut.
	torn bool
	// halvings is how often the queue was thinned to fit. Arrivals are thinned alike.
	halvings int
}

func (t *intake) queueOf(s *source) *queue {
	if s.live {
		return &t.live
	}
	return &t.bulk
}

func (t *intake) empty() bool { return len(t.live.pieces)+len(t.bulk.pieces) == 0 }

// admit queues a chunk.
func (in *Ingress) admit(now time.Time, s *source, chunk *connector.Chunk, memory *buffer.Buffer, cpu time.Duration) {
	p := piece{
		source: s.index, records: chunk.Records, memory: memory, count: chunk.Count, place: chunk.Place,
		arrived: now, rejected: chunk.Rejected, mark: chunk.Mark,
		counts: counts{Read: int64(chunk.Count + len(chunk.Rejected)), Lost: chunk.Lost},
	}
	if !chunk.Arrived.IsZero() {
		p.arrived = chunk.Arrived
	}
	if chunk.Count > 0 {
		s.unmarked = chunk.Mark == nil
	}
	offered := float64(chunk.Count)
	if s.paced {
		offered, s.backlog = offered+float64(chunk.Backlog-s.backlog), chunk.Backlog
	}
	s.done, in.sources.offered = max(s.done, chunk.Done), in.sources.offered+offered
	in.intake.rate.add(now, offered)
	in.ledger.costs.read(now, chunk, cpu)

	if s.buffer != nil {
		if missed := s.buffer.overrun(arrival{p.arrived, p.count}, in.held()); missed > 0 {
			p.count, p.Missed = p.count-missed, int64(missed)
			p.records, _ = p.records.Cut(p.count)
			in.ledger.warnOnce(in.Log, "missed", "records are overrunning the pace's buffer of %v, and are counted as missed", s.buffer.span)
		}
	}
	q := in.intake.queueOf(s)
	if q.halvings > 0 {
		p.keep(func() bool { return rand.Uint64()&(1<<q.halvings-1) == 0 })
	}
	in.intake.arrived.add(p.counts)
	q.push(p)
}

func (in *Ingress) held() int { return in.intake.live.count + in.intake.bulk.count + in.window.records }

func (q *queue) push(p piece) {
	if last := len(q.pieces) - 1; last >= 0 && p.count+len(p.rejected) == 0 && q.pieces[last].source == p.source {
		q.pieces[last].add(p.counts)
		if p.mark != nil {
			q.pieces[last].mark = p.mark
		}
		return
	}
	q.pieces, q.count, q.bytes = append(q.pieces, p), q.count+p.count, q.bytes+p.size()
}

// sample keeps k of the queued records, each set of k being as likely as any other. It returns how many it shed.
func (q *queue) sample(k int) (shed int) {
	left := q.count
	return q.thin(func() bool {
		wanted := rand.IntN(left) < k
		if left--; wanted {
			k--
		}
		return wanted
	})
}

// halve keeps each record, queued or yet to come, with half the chance that it had.
func (q *queue) halve() (shed int) {
	q.halvings++
	return q.thin(func() bool { return rand.Uint64()&1 == 0 })
}

func (q *queue) thin(wanted func() bool) (shed int) {
	pieces := q.pieces
	q.pieces, q.count, q.bytes = nil, 0, 0
	for _, p := range pieces {
		shed += p.keep(wanted)
		q.push(p)
	}
	return shed
}

// weight is the arrivals that each queued record stands for.
func (q *queue) weight() float64 {
	arrivals := int64(q.count)
	for _, p := range q.pieces {
		arrivals += p.Shed
	}
	return max(1, float64(arrivals)/float64(max(1, q.count)))
}

// take removes the pieces of one batch: whole ones if any fit, else part of the first.
func (q *queue) take(limit int) []piece {
	whole, count, bytes := 0, 0, 0
	for _, p := range q.pieces {
		if count+p.count > limit || bytes > 0 && bytes+len(p.records) > connector.ChunkBytes {
			break
		}
		whole, count, bytes = whole+1, count+p.count, bytes+len(p.records)
		q.bytes -= p.size()
	}
	if whole > 0 {
		taken := append([]piece(nil), q.pieces[:whole]...)
		clear(q.pieces[:whole])
		q.pieces, q.count, q.torn = q.pieces[whole:], q.count-count, false
		return taken
	}
	first := &q.pieces[0]
	part := piece{source: first.source, count: limit, place: first.place, arrived: first.arrived}
	part.records, first.records = first.records.Cut(limit)
	first.count, q.count, q.bytes = first.count-limit, q.count-limit, q.bytes-len(part.records)
	q.torn, first.memory = first.mark != nil, nil
	return []piece{part}
}
