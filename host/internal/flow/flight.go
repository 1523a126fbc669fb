package flow

import (
	"slices"
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/sdk/abi"
)

// flightBytes is about the memory of a flight with no records.
const flightBytes = 512

// flight is a batch from its cutting until its release.
type flight struct {
	seq     uint64
	header  abi.Header
	records abi.Records
	memory  *buffer.Buffer // of records
	table   provenance.Table
	size    int
	spans   []span
	counts  saved.Counts
	// keep is each step's Hop.Keep, or nil. It is the same on every attempt.
	keep     []float64
	admitted admission
	// alone says that its latency shows what an idle flow can do.
	alone bool

	// positions is set if the batch is a checkpoint, which may end something.
	positions []saved.Position
	handling  message.Handling
	ends      ending

	// route is that of the latest attempt, or nil while the batch waits to be sent.
	route    []message.Hop
	sentAt   time.Time
	attempts int
	acks     []*message.Ack
}

// ending is what a checkpoint ends. To end the reading is also to end the epoch.
type ending int

const (
	endsNothing ending = iota
	endsEpoch
	endsReading
)

// span is the records of a flight that came from one chunk. Their origins start at base.
type span struct {
	input    int
	base     uint32
	count    int
	place    connector.Place
	arrived  time.Time
	rejected []connector.Rejected
}

// newFlight also tells tables of its records.
func newFlight(seq uint64, pieces []piece, tables *provenance.Writer) *flight {
	b := &flight{seq: seq, size: flightBytes}
	bytes := 0
	for _, p := range pieces {
		bytes += len(p.records)
	}
	if len(pieces) == 1 {
		b.records = pieces[0].records
		b.memory = pieces[0].memory
	} else {
		b.records, b.memory = buffer.New(bytes)
	}
	var next uint32
	for _, p := range pieces {
		base := next
		tables.Records(p.input, p.reading, base, p.records)
		tables.List(p.input, p.inputs)
		b.spans = append(b.spans, span{input: p.input, base: base, count: p.count, place: p.place, arrived: p.arrived, rejected: p.rejected})
		b.header.Count += uint32(p.count)
		b.counts.Add(p.counts)
		for _, r := range p.rejected {
			b.size += len(r.Bytes)
		}
		if len(pieces) > 1 {
			for origin, record := range p.records.All() {
				b.records = b.records.Append(base+origin, record)
				next = max(next, base+origin+1)
			}
			p.memory.Release()
		}
	}
	b.size += bytes
	b.header.Weight = 1
	b.header.Sample = b.header.Count
	return b
}

func (b *flight) count() int { return int(b.header.Count) }

func (b *flight) endsInput() bool { return b.header.Flags&abi.EndOfInput != 0 }

// locate returns where the record with an origin was read. The place has no name if no record has it.
func (b *flight) locate(origin uint32) (place connector.Place, position int64) {
	for _, s := range slices.Backward(b.spans) {
		if origin != abi.NoOrigin && s.count > 0 && s.base <= origin {
			return s.place.At(s.place.First + int64(origin-s.base))
		}
	}
	return connector.Place{}, 0
}

// latency is the mean time since the records arrived.
func (b *flight) latency(now time.Time) time.Duration {
	var total float64
	for _, s := range b.spans {
		total += float64(now.Sub(s.arrived)) * float64(s.count)
	}
	return time.Duration(total / float64(max(1, b.count())))
}

func (b *flight) visits(host string) bool {
	return slices.ContainsFunc(b.route, func(h message.Hop) bool { return h.Host == host })
}

func (b *flight) ackedBy(sink int) bool {
	return slices.ContainsFunc(b.acks, func(a *message.Ack) bool { return a.Step == sink })
}

// trail joins the trails of all sinks, in the order of the steps, of which there are so many.
func (b *flight) trail(steps int) (trail []message.Visit) {
	for _, ack := range b.acks {
		trail = append(trail, ack.Trail.Visits()...)
	}
	trail = slices.DeleteFunc(trail, func(v message.Visit) bool { return v.Step >= steps })
	slices.SortStableFunc(trail, func(a, b message.Visit) int { return a.Step - b.Step })
	return trail
}
