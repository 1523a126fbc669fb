package spool

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/sdk/abi"
)

// A segment is segmentMagic and then frames, one for each Append. A frame is,
// little-endian: a CRC-32C of the rest, the size of its entries (uint32), their
// count (uint32), the time of arrival (int64 nanoseconds) and the entries.
// These are laid out as abi.Records, with the length of a reason for rejection
// in place of the origin: an entry is that reason, usually none, and the record.
// Among them, and not counted, are remarks, whose origins are too large for a length.
// A segment of version 1 has none.
const (
	segmentMagic  = "weir spool 2\n"
	segmentMagic1 = "weir spool 1\n"
	frameHeader   = 20
)

// The kinds of remark.
const (
	// remarkAbout is an About, of the entries that follow it in the frame.
	remarkAbout uint32 = 1<<31 + iota
	// remarkKey is the frame's Key.
	remarkKey
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("a frame is cut short or fails its checksum")
)

// Frame is input that is stored whole or not at all. The zero value is empty.
type Frame struct {
	data  abi.Records
	count int
	key   *Key
}

// Add appends a chunk's records and what it rejected, in order of position.
func (f *Frame) Add(chunk *connector.Chunk) {
	rejected := chunk.Rejected
	for origin, record := range chunk.Records.All() {
		for ; len(rejected) > 0 && rejected[0].Position < chunk.Place.First+int64(origin); rejected = rejected[1:] {
			f.Reject(rejected[0].Bytes, rejected[0].Reason)
		}
		f.AddRecord(record)
	}
	for _, r := range rejected {
		f.Reject(r.Bytes, r.Reason)
	}
}

// AddRecord appends one record.
func (f *Frame) AddRecord(record []byte) {
	f.put(0, record)
	f.count++
}

// Reject appends input that is to be set aside.
func (f *Frame) Reject(input []byte, reason string) {
	reason = cmp.Or(reason, "unreadable")
	f.put(uint32(len(reason)), append([]byte(reason), input...))
	f.count++
}

// Describe says what is known of the records that are added from now on.
func (f *Frame) Describe(about About) { f.put(remarkAbout, about.encode()) }

// SetKey makes Append take the frame only once. It may be called once.
func (f *Frame) SetKey(key Key) {
	f.key = &key
	f.put(remarkKey, key.encode())
}

func (f *Frame) put(origin uint32, entry []byte) {
	if f.data == nil {
		f.data = make(abi.Records, frameHeader, frameHeader+abi.RecordOverhead+len(entry))
	}
	f.data = f.data.Append(origin, entry)
}

// About is what a source knows of records besides their bytes and their time of arrival.
type About struct {
	CSV     bool
	Topic   string
	Headers []provenance.Header
}

// encode lays it out as abi.Records: the topic, with the origin 1 for CSV, then each header's name and value.
func (a About) encode() (parts abi.Records) {
	var csv uint32
	if a.CSV {
		csv = 1
	}
	parts = parts.Append(csv, []byte(a.Topic))
	for _, header := range a.Headers {
		parts = parts.Append(0, []byte(header.Name)).Append(0, []byte(header.Value))
	}
	return parts
}

func decodeAbout(parts abi.Records) About {
	csv, topic, parts := parts.Next()
	about := About{CSV: csv == 1, Topic: string(topic)}
	for len(parts) > 0 {
		_, name, rest := parts.Next()
		_, value, rest := rest.Next()
		about.Headers = append(about.Headers, provenance.Header{Name: string(name), Value: string(value)})
		parts = rest
	}
	return about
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
