package decode

import (
	"bytes"
	"errors"
	"io"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/sdk/abi"
)

const reasonTooLarge = "it is larger than 16 MiB, the most that one record may be"

// readWhole makes one record of all the input, as it is.
func (r *Reader) readWhole(chunk *connector.Chunk) error {
	if r.err != nil {
		return r.err
	}
	r.err = io.EOF
	record, err := io.ReadAll(io.LimitReader(r.in.Reader, abi.MaxRecord+1))
	r.state = State{Format: Bytes, Offset: int64(len(record))}
	chunk.Place = connector.WholeFile(r.in.Name)
	switch cut := errors.Is(err, ErrCut); {
	case cut && len(record) == 0:
		return io.EOF
	case cut:
		chunk.Rejected = []connector.Rejected{{Position: chunk.Place.First, Bytes: record, Reason: reasonCut}}
	case err != nil:
		r.err = r.wrap(err)
		return r.err
	case len(record) > abi.MaxRecord:
		chunk.Rejected = []connector.Rejected{{Position: chunk.Place.First, Bytes: bytes.Clone(record[:excerptBytes]), Reason: reasonTooLarge}}
	default:
		chunk.Records = chunk.Records.Append(0, record)
		chunk.Count = 1
	}
	return nil
}
