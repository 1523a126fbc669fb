package framing

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/weir/weir/overlay/internal/fault"
)

func TestFramesOfAwkwardSizesRoundTrip(t *testing.T) {
	for _, size := range []int{0, 1, Small, Small + 1, firstAllocation + 1, 4*firstAllocation + 1} {
		body := bytes.Repeat([]byte("abcdefg"), size/7+1)[:size]
		var stream bytes.Buffer
		if err := WriteFrame(&stream, nil, body); err != nil {
			t.Fatal(err)
		}
		whole := stream.Bytes()
		if got, err := ReadFrame(bytes.NewReader(whole), size); err != nil || !bytes.Equal(got, body) {
			t.Errorf("%d bytes: got %d, %v", size, len(got), err)
		}
		if _, err := ReadFrame(bytes.NewReader(whole), size-1); !errors.Is(err, fault.ErrTooLarge) {
			t.Errorf("%d bytes, past the limit: %v", size, err)
		}
		if _, err := ReadFrame(bytes.NewReader(whole[:len(whole)-1]), size); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%d bytes, cut short: %v", size, err)
		}
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add(AppendFrame(nil, []byte("cmethod")))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		body, err := ReadFrame(bytes.NewReader(data), MaxName)
		if err == nil && (len(body) > MaxName || !bytes.HasPrefix(data, AppendFrame(nil, body))) {
			t.Fatalf("read %q", body)
		}
	})
}

func FuzzReadReply(f *testing.F) {
	for _, failure := range []error{nil, io.EOF, fmt.Errorf("why: %w", fault.ErrNoQuorum)} {
		var reply bytes.Buffer
		_ = WriteReply(&reply, []byte("body"), failure)
		f.Add(reply.Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		body, err := ReadReply(bytes.NewReader(data))
		if remote := new(fault.Remote); err != nil && !errors.As(err, &remote) {
			return
		}
		var again bytes.Buffer
		_ = WriteReply(&again, body, err)
		if !bytes.HasPrefix(data[1:], again.Bytes()[1:]) || (err == nil) != (data[0] == fault.OK) {
			t.Fatalf("read %q, %v", body, err)
		}
	})
}
