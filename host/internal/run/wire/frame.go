// Package wire encodes the messages of the data flow.
//
// A frame is its length as a varint, a kind, a section with the message's
// fields, and its records, if it has any. A reader skips the kinds and fields that it does not know.
package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
)

const (
	// Protocol names the streams that carry frames. Its number is the format's version.
	Protocol = "weir/flow/2"
	// Large is how much of a frame is allocated before its bytes have arrived.
	Large = 1 << 20
)

var errMalformed = errors.New("malformed message")

// Frame is an encoded message: Head, then Body, which is its records.
type Frame struct {
	Head, Body []byte
	// Buffer is the message's, to be released once Body is written.
	Buffer *buffer.Buffer
}

// Size returns the bytes that the frame takes on the wire.
func (f Frame) Size() int { return len(f.Head) + len(f.Body) }

// Encode frames a message.
func Encode(m message.Message) (frame Frame) {
	const kindAt = binary.MaxVarintLen64 // The length goes before it.
	c := coder{data: make([]byte, kindAt+1, 256)}
	var k kind
	c.section(func() { k = c.message(m) })
	c.data[kindAt] = byte(k)
	if records, memory := bodyOf(m); records != nil {
		frame.Body = *records
		frame.Buffer = *memory
	}
	length := binary.AppendUvarint(make([]byte, 0, kindAt), uint64(len(c.data)-kindAt+len(frame.Body)))
	frame.Head = c.data[kindAt-len(length):]
	copy(frame.Head, length)
	return frame
}

// bodyOf returns the fields for a message's records, or nil if it has none.
func bodyOf(m message.Message) (*abi.Records, **buffer.Buffer) {
	switch m := m.(type) {
	case *message.Batch:
		return &m.Records, &m.Buffer
	case *message.Order:
		return &m.Records, &m.Buffer
	case *message.Answer:
		return &m.Records, &m.Buffer
	}
	return nil, nil
}

// Read returns the next message of a known kind, and its size. A very large one goes into space.
func Read(r *bufio.Reader, space *scratch.Space) (message.Message, int, error) {
	for {
		size, err := binary.ReadUvarint(r)
		if err != nil {
			return nil, 0, err
		}
		if size == 0 || size > math.MaxInt {
			return nil, 0, errMalformed
		}
		data, memory, err := readFrame(r, int(size), space)
		if err != nil {
			return nil, 0, err
		}
		if m := kind(data[0]).blank(); m != nil {
			return m, len(data), decode(m, data[1:], memory)
		}
	}
}

func readFrame(r io.Reader, size int, space *scratch.Space) ([]byte, *buffer.Buffer, error) {
	data, memory := buffer.New(min(size, Large))
	frame := space.NewSpill(data)
	defer frame.Close()
	for frame.Size() < size {
		part, err := frame.Extend(min(size-frame.Size(), Large))
		if err == nil {
			_, err = io.ReadFull(r, part)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if size > Large { // Then memory is nil.
		return frame.Finish()
	}
	return data[:size], memory, nil
}

func decode(m message.Message, data []byte, memory *buffer.Buffer) error {
	c := coder{data: data, reading: true}
	c.section(func() { c.message(m) })
	if records, held := bodyOf(m); records != nil {
		*records = c.data
		*held = memory
	} else {
		memory.Release()
	}
	if b, ok := m.(*message.Batch); ok {
		n, valid := b.Records.Count()
		b.Header.Count = uint32(n)
		c.bad = c.bad || !valid || b.Class >= message.Classes || b.Step >= len(b.Route)
	}
	if o, ok := m.(*message.Order); ok {
		c.bad = c.bad || o.Class >= message.Classes
	}
	if c.bad {
		return errMalformed
	}
	return nil
}
