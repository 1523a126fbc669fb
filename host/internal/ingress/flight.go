package ingress

import (
	"slices"
	"time"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/abi"
)

// flight is a batch from its cutting until its release.
type flight struct {
	seq     uint64
	header  abi.Header
	records abi.Records
	memory  *buffer.Buffer // of records
	spans   []span
	// keep is each step's Hop.Keep, or nil. It is the same on every attempt.
	keep []float64
	counts
	limited

	// positions is set if the batch is a checkpoint, and last if it also ends the epoch.
	positions []connector.Mark
	marks     message.Handling
	last      bool

	// route is that of the latest attempt, or nil while the batch waits to be sent.
	route    []message.Hop
	sentAt   time.Time
	attempts int
	acks     []*message.Ack
}

// span is the records of a flight that came from one chunk. Their origins start at base.
type span struct {
	base     uint32
	count    int
	place    connector.Place
	arrived  time.Time
	rejected []connector.Rejected
}

func (f *flight) fill(pieces []piece) {
	size := 0
	for _, p := range pieces {
		size += len(p.records)
	}
	if len(pieces) == 1 {
		f.records, f.memory = pieces[0].records, pieces[0].memory
	} else {
		f.records, f.memory = buffer.New(size)
	}
	var next uint32
	for _, p := range pieces {
		base := next
		f.spans = append(f.spans, span{base: base, count: p.count, place: p.place, arrived: p.arrived, rejected: p.rejected})
		f.header.Count += uint32(p.count)
		f.add(p.counts)
		if len(pieces) > 1 {
			for origin, record := range p.records.All() {
				f.records, next = f.records.Append(base+origin, record), max(next, base+origin+1)
			}
			p.memory.Release()
		}
	}
}

func (f *flight) count() int { return int(f.header.Count) }

func (f *flight) size() int {
	const fixed = 512
	size := fixed + len(f.records)
	for _, s := range f.spans {
		for _, r := range s.rejected {
			size += len(r.Bytes)
		}
	}
	return size
}

// locate returns where the record with an origin was read. The place has no name if no record has it.
func (f *flight) locate(origin uint32) (place connector.Place, position int64) {
	for _, s := range slices.Backward(f.spans) {
		if origin != abi.NoOrigin && s.count > 0 && s.base <= origin {
			return s.place, s.place.First + int64(origin-s.base)
		}
	}
	return connector.Place{}, 0
}

// latency is the mean time since the records arrived.
func (f *flight) latency(now time.Time) time.Duration {
	var total float64
	for _, s := range f.spans {
		total += float64(now.Sub(s.arrived)) * float64(s.count)
	}
	return time.Duration(total / float64(max(1, f.count())))
}

func (f *flight) visits(host string) bool {
	return slices.ContainsFunc(f.route, func(h message.Hop) bool { return h.Host == host })
}
