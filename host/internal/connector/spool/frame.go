package spool

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/sdk/abi"
)

// A segment is segmentMagic and then frames, one for each Append. A frame is,
// little-endian: a CRC-32C of the rest, the size of its entries (uint32), their
// count (uint32), the time of arrival (int64 nanoseconds) and the entries.
// These are laid out as abi.Records, with the length of a reason for rejection
// in place of the origin: an entry is that reason, usually none, and the record.
const (
	segmentMagic = "weir spool 1\n"
	frameHeader  = 20
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("a frame is cut short or fails its checksum")
)

// Frame is input that is stored whole or not at all. The zero value is empty.
type Frame struct {
	data  abi.Records
	count int
}

// Add appends a chunk's records and what it rejected, in order of position.
func (f *Frame) Add(chunk *connector.Chunk) {
	if f.data == nil {
		f.data = make(abi.Records, frameHeader, frameHeader+len(chunk.Records))
	}
	rejected := chunk.Rejected
	addRejected := func() {
		reason := rejected[0].Reason
		if reason == "" {
			reason = "unreadable"
		}
		f.data = f.data.Append(uint32(len(reason)), append([]byte(reason), rejected[0].Bytes...))
		rejected = rejected[1:]
	}
	for origin, record := range chunk.Records.All() {
		for len(rejected) > 0 && rejected[0].Position < chunk.Place.First+int64(origin) {
			addRejected()
		}
		f.data = f.data.Append(0, record)
	}
	for len(rejected) > 0 {
		addRejected()
	}
	f.count += chunk.Count + len(chunk.Rejected)
}

// Size is the bytes that the frame takes in the spool.
func (f *Frame) Size() int64 { return int64(len(f.data)) }

func (f *Frame) seal(arrived time.Time) {
	le := binary.LittleEndian
	le.PutUint32(f.data[4:], uint32(len(f.data)-frameHeader))
	le.PutUint32(f.data[8:], uint32(f.count))
	le.PutUint64(f.data[12:], uint64(arrived.UnixNano()))
	le.PutUint32(f.data, crc32.Checksum(f.data[4:], castagnoli))
}

// stored is a frame that was read back.
type stored struct {
	entries abi.Records
	count   int64
	size    int64
	arrived time.Time
}

// readFrame reads the next frame of a segment that has left bytes to go.
func readFrame(r io.Reader, left int64) (stored, error) {
	le := binary.LittleEndian
	var header [frameHeader]byte
	if err := readAll(r, header[:]); err != nil {
		return stored{}, err
	}
	size := int64(le.Uint32(header[4:]))
	if size > min(left-frameHeader, maxFrame) {
		return stored{}, errDamaged
	}
	entries := make(abi.Records, size)
	if err := readAll(r, entries); err != nil {
		return stored{}, err
	}
	if crc32.Update(crc32.Checksum(header[4:], castagnoli), castagnoli, entries) != le.Uint32(header[:]) {
		return stored{}, errDamaged
	}
	return stored{entries, int64(le.Uint32(header[8:])), frameHeader + size, time.Unix(0, int64(le.Uint64(header[12:])))}, nil
}

func readAll(r io.Reader, into []byte) error {
	_, err := io.ReadFull(r, into)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errDamaged
	}
	return err
}
