package order

import (
	"cmp"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
)

// output is the merged chunk that is being filled.
type output struct {
	chunk             *connector.Chunk
	maxCount, maxSize int
	rejectedBytes     int
	lastSpots         int // how many the chunk has, and so the next may have
	// moved says that the chunk is worth returning for its mark alone.
	moved bool
	// csv and described are those of the last record.
	csv       bool
	described *provenance.Metadata
}

func (o *output) begin(chunk *connector.Chunk, limit, members int) {
	spots := make([]connector.Spot, 0, o.lastSpots)
	*o = output{chunk: chunk, maxCount: limit, maxSize: connector.ChunkBytes}
	if members > fewMembers {
		o.maxCount = max(limit, recordsPerPosition*members)
		o.maxSize *= members / fewMembers
	}
	o.maxSize = max(o.maxSize, chunk.Room)
	chunk.Place = connector.Place{Merged: &spots}
}

func (o *output) spots() int { return len(*o.chunk.Place.Merged) }

func (o *output) full() bool {
	return o.spots() >= o.maxCount || len(o.chunk.Records)+o.rejectedBytes >= o.maxSize
}

func (o *output) any() bool {
	return o.spots() > 0 || o.moved || o.chunk.Lost > 0 || o.chunk.Inputs != nil
}

// spot notes where the next record was read, and returns its origin.
func (o *output) spot(place *connector.Place, position int64) uint32 {
	spots := o.chunk.Place.Merged
	*spots = append(*spots, connector.Spot{Place: place, Position: position})
	o.lastSpots = len(*spots)
	return uint32(len(*spots) - 1)
}

func (o *output) reject(place *connector.Place, r connector.Rejected) {
	r.Position = int64(o.spot(place, r.Position))
	o.chunk.Rejected = append(o.chunk.Rejected, r)
	o.rejectedBytes += len(r.Bytes)
}

func (o *output) add(r record) {
	origin := o.spot(r.place, r.place.First+int64(r.origin))
	o.chunk.Records = o.chunk.Records.Append(origin, r.bytes)
	if csv := r.reading.IsCSV(r.origin); csv != o.csv {
		o.csv = csv
		o.chunk.Flips = append(o.chunk.Flips, origin)
	}
	o.chunk.Count++
}

// describe gives the record that was just added its metadata.
func (o *output) describe(r record, source string) {
	own := r.reading.MetadataOf(r.origin)
	if own != nil && own == o.described {
		return
	}
	o.described = own
	var m provenance.Metadata
	if own != nil {
		m = *own
	}
	m.Origin = uint32(o.spots() - 1)
	m.Source = cmp.Or(m.Source, source)
	o.chunk.Metadata = append(o.chunk.Metadata, m)
}
