package tether

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
)

// Chunk is a source's chunk as it travels.
type Chunk struct {
	connector.Chunk
	// Age takes the place of Arrived, since clocks differ.
	Age time.Duration
	// Lists tells an empty list of inputs from none.
	Lists bool
	// Places and Spots take the place of Place.Merged.
	Places []connector.Place
	Spots  []Spot
}

// Spot is a position in one of a chunk's Places.
type Spot struct {
	Place    int
	Position int64
}

// Pack readies a chunk to be sent now.
func Pack(chunk connector.Chunk) Chunk {
	packed := Chunk{Chunk: chunk, Lists: chunk.Inputs != nil}
	if !chunk.Arrived.IsZero() {
		packed.Age = max(1, time.Since(chunk.Arrived))
		packed.Arrived = time.Time{}
	}
	if chunk.Place.Merged == nil {
		return packed
	}
	packed.Place.Merged = nil
	known := map[connector.Place]int{}
	for i := range *chunk.Place.Merged {
		place, position := chunk.Place.At(int64(i))
		if _, is := known[place]; !is {
			known[place] = len(packed.Places)
			packed.Places = append(packed.Places, place)
		}
		packed.Spots = append(packed.Spots, Spot{known[place], position})
	}
	return packed
}

var errMalformed = errors.New("the client sent a malformed chunk")

// unpack checks all that the host takes for granted of a source's chunk.
func (c Chunk) unpack(into *connector.Chunk) error {
	if !c.sound() {
		return errMalformed
	}
	records := into.Records
	*into = c.Chunk
	into.Records = records
	into.Records = append(into.Records, c.Records...)
	into.Arrived = time.Time{}
	if c.Age > 0 {
		into.Arrived = time.Now().Add(-c.Age)
	}
	if c.Lists && c.Inputs == nil {
		into.Inputs = []provenance.Input{}
	}
	if len(c.Spots) > 0 {
		spots := make([]connector.Spot, len(c.Spots))
		for i, spot := range c.Spots {
			spots[i] = connector.Spot{Place: &c.Places[spot.Place], Position: spot.Position}
		}
		into.Place.Merged = &spots
	}
	return nil
}

func (c Chunk) sound() bool {
	count, valid := c.Records.Count()
	if !valid || count != c.Count || c.Place.First < 0 || c.Lost < 0 || c.Thinned || c.Shed != 0 || c.Backlog < 0 || !(c.Done >= 0 && c.Done <= 2) {
		return false
	}
	var last uint32
	for origin := range c.Records.All() {
		if origin < last {
			return false
		}
		last = origin
	}
	merged := func(p connector.Place) bool { return p.Merged != nil }
	return !merged(c.Place) && !slices.ContainsFunc(c.Places, merged) && slices.IsSorted(c.Flips) &&
		(c.Mark == nil || json.Valid(c.Mark)) &&
		slices.IsSortedFunc(c.Metadata, func(a, b provenance.Metadata) int { return cmp.Compare(a.Origin, b.Origin) }) &&
		!slices.ContainsFunc(c.Spots, func(s Spot) bool { return s.Place < 0 || s.Place >= len(c.Places) }) &&
		!slices.ContainsFunc(c.Rejected, func(r connector.Rejected) bool { return r.Position < 0 })
}
