package trial

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/sdk/abi"
)

// Source is one of a run's inputs.
type Source struct {
	// Name is what meta("source") gives.
	Name string
	// Piped says that it is not regular files.
	Piped bool
	Open  func(context.Context, connector.Env) (connector.Source, error)
}

// Replayed takes a source's JSON for records that were set aside, and gives those records with their first places.
func (s Source) Replayed() Source {
	open := s.Open
	s.Open = func(ctx context.Context, env connector.Env) (connector.Source, error) {
		source, err := open(ctx, env)
		return replay{source}, err
	}
	return s
}

type replay struct{ connector.Source }

func (r replay) Read(ctx context.Context, chunk *connector.Chunk, limit int) error {
	var lines connector.Chunk
	if err := r.Source.Read(ctx, &lines, limit); err != nil {
		return err
	}
	spots := new([]connector.Spot)
	chunk.Place = connector.Place{Merged: spots}
	reject := func(position int64, text []byte, reason string) {
		chunk.Rejected = append(chunk.Rejected, connector.Rejected{Position: int64(len(*spots)), Bytes: text, Reason: reason})
		*spots = append(*spots, connector.Spot{Place: &lines.Place, Position: position})
	}
	for _, unread := range lines.Rejected {
		reject(unread.Position, unread.Bytes, unread.Reason)
	}
	for origin, line := range lines.Records.All() {
		spot := connector.Spot{Place: &lines.Place, Position: lines.Place.First + int64(origin)}
		var was status.Rejection
		if json.Unmarshal(line, &was) != nil || was.Stage == "" || was.Version != status.Version {
			reject(spot.Position, line, "not a line of a file of rejected records")
			continue
		}
		metadata := provenance.Metadata{Origin: uint32(len(*spots))}
		if was.Source != "" {
			spot = connector.Spot{Place: &connector.Place{Name: was.Source, Unit: was.Unit}, Position: was.Position}
		}
		if was.Unit == "line" || was.Unit == connector.FileUnit {
			metadata.File = was.Source
		}
		chunk.Records = chunk.Records.Append(metadata.Origin, append(was.RecordBase64, was.Record...))
		chunk.Count++
		chunk.Metadata = append(chunk.Metadata, metadata)
		*spots = append(*spots, spot)
	}
	return nil
}

// fileOf returns the file that a record was all of, or "".
func fileOf(place connector.Place, origin uint32) string {
	if place, _ := place.At(place.First + int64(origin)); origin != abi.NoOrigin && place.Unit == connector.FileUnit {
		return place.Name
	}
	return ""
}
