// Package framing reads and writes the frames that every stream of the overlay is made of.
package framing

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weir/weir/overlay/internal/fault"
)

const (
	// MaxName bounds the name of a protocol or method.
	MaxName = 255
	// MaxBody bounds a request or a reply. It leaves room for 64 MiB of bytes in JSON's base64.
	MaxBody = 96 << 20
	// Small is the largest body that is copied, to be sent in one write, and that travels with urgent traffic.
	Small = 64 << 10

	maxErrorText = 64 << 10
	// firstAllocation is all the memory that a length alone can claim; more follows as bytes arrive.
	firstAllocation = 1 << 20
)

// AppendFrame appends a 32-bit big-endian length and the body.
func AppendFrame(dst, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(body))), body...)
}

// WriteFrame writes prefix, then body as a frame.
func WriteFrame(w io.Writer, prefix, body []byte) error {
	if len(body) <= Small {
		_, err := w.Write(AppendFrame(prefix, body))
		return err
	}
	if _, err := w.Write(binary.BigEndian.AppendUint32(prefix, uint32(len(body)))); err != nil {
		return err
	}
	_, err := w.Write(body)
	return err
}

// ReadFrame reads one frame of at most limit bytes.
func ReadFrame(r io.Reader, limit int) ([]byte, error) {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, err
	}
	declared := binary.BigEndian.Uint32(head[:])
	if int64(declared) > int64(limit) {
		return nil, fmt.Errorf("a frame of %d bytes is %w: the limit is %d", declared, fault.ErrTooLarge, limit)
	}
	var body []byte
	for size := int(declared); len(body) < size; {
		have := len(body)
		step := min(size-have, max(firstAllocation, 3*have))
		body = slices.Grow(body, step)[:have+step]
		if _, err := io.ReadFull(r, body[have:]); errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
	}
	return body, nil
}

// CheckBody refuses a body that the other side would not read.
func CheckBody(what string, body []byte) error {
	if len(body) > MaxBody {
		return fmt.Errorf("a %s of %d bytes is %w: the limit is %d", what, len(body), fault.ErrTooLarge, MaxBody)
	}
	return nil
}

// WriteReply writes a code and a frame: the body, or the text of failure if that is not nil.
func WriteReply(w io.Writer, body []byte, failure error) error {
	if failure == nil {
		return WriteFrame(w, []byte{fault.OK}, body)
	}
	text := failure.Error()
	return WriteFrame(w, []byte{fault.Code(failure)}, []byte(text[:min(len(text), maxErrorText)]))
}

// ReadReply reads what WriteReply wrote. A failure comes back as a *fault.Remote.
func ReadReply(r io.Reader) ([]byte, error) {
	var code [1]byte
	if _, err := io.ReadFull(r, code[:]); err != nil {
		return nil, err
	}
	if code[0] == fault.OK {
		return ReadFrame(r, MaxBody)
	}
	text, err := ReadFrame(r, maxErrorText)
	if err != nil {
		return nil, err
	}
	return nil, fault.NewRemote(code[0], string(text))
}
