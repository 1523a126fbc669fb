package sidefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/sdk/abi"
)

// A table is stored, and given to lookup, as one of these lines and then its rows as records whose origin is their line.
const (
	headCSV  = "weir table 1 csv\n"
	headJSON = "weir table 1 json\n"
)

// readTable reads a file as a source would. A row that cannot be read is an
// error, since records would silently go without it. The content lasts until memory is released.
func readTable(ctx context.Context, path string) (content []byte, memory *buffer.Buffer, err error) {
	source, err := files.SourceOptions{File: path}.Open(ctx, connector.Env{Shards: 1, WantsJSON: true, Log: slog.Default()}, nil)
	if err != nil {
		return nil, nil, err
	}
	defer source.Close()
	table := new(scratch.Space).NewSpill(nil)
	defer table.Close()
	var rows abi.Records
	for chunk := new(connector.Chunk); ; *chunk = (connector.Chunk{Records: chunk.Records[:0]}) {
		if err := source.Read(ctx, chunk, connector.ChunkBytes); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		if len(chunk.Rejected) > 0 {
			bad := chunk.Rejected[0]
			return nil, nil, fmt.Errorf("%s %s %d: %s", chunk.Place.Name, chunk.Place.Unit, bad.Position, bad.Reason)
		}
		rows = appendRows(rows[:0], chunk, table.Size() == 0)
		if table.Size()+len(rows) > maxSize {
			return nil, nil, fmt.Errorf("%s is larger than the limit of %v once its rows are JSON", path, strict.Size(maxSize))
		}
		room, err := table.Extend(len(rows))
		if err != nil {
			return nil, nil, err
		}
		copy(room, rows)
	}
	if table.Size() == 0 {
		return []byte(headJSON), nil, nil
	}
	return table.Finish()
}

func appendRows(rows abi.Records, chunk *connector.Chunk, first bool) abi.Records {
	switch {
	case !first || chunk.Count == 0:
	case chunk.CSV:
		rows = append(rows, headCSV...)
	default:
		rows = append(rows, headJSON...)
	}
	for origin, record := range chunk.Records.All() {
		rows = rows.Append(uint32(chunk.Place.First)+origin, record)
	}
	return rows
}
