package remote

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/sdk/abi"
)

// keptOfOversize is how much of a message that is too long is set aside.
const keptOfOversize = 4 << 10

// AddMessage adds a broker's message to a chunk, as one record or as rejected.
// Unless the format is decode.Lines or decode.Bytes it must be JSON, and is put on one line.
func AddMessage(chunk *connector.Chunk, position int64, payload []byte, format string) {
	record, reason := ToRecord(payload, format)
	if reason != "" {
		chunk.Rejected = append(chunk.Rejected, connector.Rejected{Position: position, Bytes: bytes.Clone(record), Reason: reason})
		return
	}
	chunk.Records = chunk.Records.Append(uint32(position-chunk.Place.First), record)
	chunk.Count++
}

// ToRecord returns a message's record or, with a reason, what to set aside.
func ToRecord(payload []byte, format string) (record []byte, reason string) {
	record = payload
	if format != decode.Lines && format != decode.Bytes {
		record = text.Decode(payload)
	}
	if len(record) > abi.MaxRecord {
		return payload[:keptOfOversize], fmt.Sprintf("the message is %d bytes; the limit is %v", len(record), strict.Size(abi.MaxRecord))
	}
	switch format {
	case decode.Bytes:
		return payload, ""
	case decode.Lines:
		return bytes.TrimRight(payload, "\r\n"), ""
	}
	record = bytes.Trim(record, " \t\r\n")
	switch {
	case len(record) == 0:
		return payload, "the message is empty"
	case !utf8.Valid(record):
		return payload, "the message is not UTF-8; set `format: bytes` to take it as it is"
	case bytes.IndexByte(record, '\n') < 0 && bytes.IndexByte(record, '\r') < 0 && decode.ValidJSON(record):
		return record, ""
	}
	if finite, ok := decode.NullNonFinite(record); ok {
		record = finite
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, record); err != nil {
		return payload, fmt.Sprintf("the message is not one JSON value (%v); set `format: lines` to take it as it is", err)
	}
	return compact.Bytes(), ""
}

// HasRoom reports whether a chunk may take the message at a position.
func HasRoom(chunk *connector.Chunk, limit int, position int64) bool {
	offset := position - chunk.Place.First
	return chunk.Count+len(chunk.Rejected) < limit && len(chunk.Records) < connector.ChunkBytes &&
		offset >= 0 && offset < math.MaxUint32
}

// ParseMark reads a mark, which may be nil. Version points at the field of m that must then be want.
func ParseMark[T any](from connector.Mark, m *T, version *int, want int) error {
	if len(from) > 0 && (json.Unmarshal(from, m) != nil || *version != want) {
		return fmt.Errorf("the checkpoint's position %.80s is not of this kind of source, or not of version %d", from, want)
	}
	return nil
}
