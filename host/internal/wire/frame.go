package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	// Protocol names the streams that carry frames. Its number is the format's version.
	Protocol = "weir/flow/1"
	// MaxFrame bounds one message: a stage's output with its rejected records and snapshots.
	MaxFrame = 1 << 30
	// Part is how much of a frame is allocated before its bytes have arrived.
	Part = 1 << 20

	lengthSize = 4
)

var errMalformed = errors.New("malformed message")

// Frame is an encoded message: Head, then Body. Head is a little-endian uint32
// length, a kind and the fields. Body is a batch's records.
type Frame struct {
	Head, Body []byte
	// Buffer is the batch's, to be released once Body is written.
	Buffer *Buffer
}

// Size returns the bytes that the frame takes on the wire.
func (f Frame) Size() int { return len(f.Head) + len(f.Body) }

// Encode frames a message.
func Encode(m Message) (Frame, error) {
	c := coder{data: append(make([]byte, lengthSize, 256), byte(m.kind()))}
	m.code(&c)
	frame := Frame{Head: c.data}
	if b, ok := m.(*Batch); ok {
		frame.Body, frame.Buffer = b.Records, b.Buffer
	}
	if frame.Size() > MaxFrame {
		return Frame{}, fmt.Errorf("a batch of %d bytes is over the limit of %d", frame.Size(), MaxFrame)
	}
	binary.LittleEndian.PutUint32(frame.Head, uint32(frame.Size()-lengthSize))
	return frame, nil
}

// Read returns the next message and its size on the wire.
func Read(r io.Reader) (Message, int, error) {
	var length [lengthSize]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return nil, 0, err
	}
	size := int64(binary.LittleEndian.Uint32(length[:]))
	if size == 0 || size > MaxFrame {
		return nil, 0, fmt.Errorf("%w: %d bytes long", errMalformed, size)
	}
	data, buffer := NewBuffer(min(int(size), Part))
	for len(data) < int(size) {
		have := len(data)
		want := min(int(size)-have, max(Part, have))
		data = slices.Grow(data, want)[:have+want]
		if _, err := io.ReadFull(r, data[have:]); err != nil {
			return nil, 0, err
		}
	}
	m, err := decode(data, buffer)
	return m, lengthSize + len(data), err
}

func decode(data []byte, buffer *Buffer) (Message, error) {
	var m Message
	switch kind(data[0]) {
	case kindBatch:
		m = new(Batch)
	case kindAck:
		m = new(Ack)
	case kindNotice:
		m = new(Notice)
	case kindPing:
		m = new(Ping)
	case kindPong:
		m = new(Pong)
	default:
		return nil, fmt.Errorf("%w: kind %d", errMalformed, data[0])
	}
	c := coder{data: data[1:], reading: true}
	m.code(&c)
	if b, ok := m.(*Batch); ok {
		if b.Records, c.data = c.data, nil; !c.lent {
			b.Buffer = buffer
		}
		n, valid := b.Records.Count()
		b.Header.Count = uint32(n)
		c.bad = c.bad || !valid || b.Class >= Classes || b.Step >= len(b.Route)
	}
	if c.bad || len(c.data) > 0 {
		return nil, errMalformed
	}
	return m, nil
}
