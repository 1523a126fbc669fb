package wire

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"reflect"
	"runtime"
	"testing"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

func samples() []message.Message {
	id := message.ID{Flow: "app", Epoch: 7, Seq: 300}
	trail := message.TrailOf(message.Visit{Host: "h1", Snapshot: true}, message.Visit{
		Step: 1, Host: "h2", In: 3, Out: 2, Late: 1, OutBytes: 9, CPU: 1500, Mark: []byte("mark"),
		Rejected: []message.Rejected{{Origin: 2, Bytes: []byte("x"), Reason: "no", Stack: "f", Fault: true}},
		Logs:     []message.Log{{Level: slog.LevelDebug, Text: "hi"}},
	})
	return []message.Message{
		&message.Batch{
			ID: id, Low: 298, Step: 1, Handling: message.Sync | message.Snapshot, Class: message.Sheddable, Trail: trail,
			Table:   []byte("table"),
			Header:  abi.Header{Flags: abi.Sampled, Count: 2, Clock: -5, Seed: 9, Weight: 2.5, Sample: 3},
			Route:   []message.Hop{{Host: "h1", CPUShare: 1, Keep: 1}, {Host: "h2", CPUShare: 0.5, Keep: 0.25, Proven: true}},
			Records: abi.Records(nil).Append(0, []byte("a")).Append(4, nil),
		},
		&message.Ack{ID: id, Step: 2, Trail: trail},
		&message.Notice{ID: id, Topic: message.Failed, Step: 1, Log: message.Log{Level: slog.LevelWarn, Text: "why"}},
		&message.Ping{},
		&message.Pong{Incarnation: 99, Draining: true},
	}
}

func encoded(m message.Message) []byte {
	frame := Encode(m)
	return append(frame.Head, frame.Body...)
}

func reader(data []byte) *bufio.Reader { return bufio.NewReader(bytes.NewReader(data)) }

func expect(t *testing.T, stream []byte, messages ...message.Message) {
	t.Helper()
	r := reader(stream)
	for _, want := range messages {
		if got, _, err := Read(r, &scratch.Space{}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("read %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestMessagesComeBackAsTheyWent(t *testing.T) {
	var stream []byte
	all := append(samples(), keyedSamples()...)
	for _, m := range all {
		stream = append(stream, encoded(m)...)
	}
	expect(t, stream, all...)
}

func keyedSamples() []message.Message {
	turn := message.Turn{ID: message.ID{Flow: "app", Epoch: 7, Seq: 300}, Step: 1, Tenure: 2, Number: 9}
	header, records := abi.Header{Flags: abi.Finite, Clock: 5, Seed: 9, Weight: 1}, abi.Records(nil).Append(3, []byte("a"))
	news := &message.Keys{
		Keys: 1, Bytes: 2, Room: 8, Holders: []message.Holding{{Host: "h1", Slots: 256}}, Moving: 3, Hot: "1", HotShare: 0.5, HomeCPU: 1e-7, Tidy: true,
		Moved: []message.Move{{At: 4, Took: 5, From: "h2", To: "h1", Slots: 6, Bytes: 7}},
	}
	left := header
	left.Late = 2
	return []message.Message{
		&message.Order{
			Turn: turn, Low: 8, Task: message.Export, Limit: 100, Keyed: keyed.Header{Now: -1, Split: true, Slots: keyed.AllSlots}, Header: header,
			Class: message.Bulk, Hop: message.Hop{Host: "h1", Shares: []message.Share{{Host: "h2", Fraction: 1}}}, Table: []byte("t"), Records: records,
		},
		&message.Answer{
			Turn: turn, Life: 3, More: true, Header: left, Hurry: -4, Records: records,
			Visit: message.Visit{Keys: news, Rejected: []message.Rejected{{Ordinal: 6}}},
		},
		&message.Notice{Topic: message.Missing, Silence: 5},
	}
}

// first is the samples as the first writer of Protocol encoded them. Fields added since must read as zero.
const first = "8d01017a0361707007ac02aa0201030204fbffffffffffffffff0109c00803020a026831bfe003bfe003000a026832bfc003bfa00301021002683100" +
	"0000000000000000000100002d026832010302010009dc0b0109020178026e6f016601010dfcffffffffffffffff01026869046d61726b0000000574" +
	"61626c65010301000000000000006100000000040000004a02480361707007ac02020210026831000000000000000000000100002d02683201030201" +
	"0009dc0b0109020178026e6f016601010dfcffffffffffffffff01026869046d61726b00000011030f0361707007ac02040100040377687902040004" +
	"05026301"

func TestTheFirstWriterOfThisProtocolIsUnderstood(t *testing.T) {
	stream, err := hex.DecodeString(first)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, stream, samples()...)
}

func TestUnknownKindsAndFieldsAreSkippedAndMissingFieldsAreZero(t *testing.T) {
	later := "a field of a later release"
	want := &message.Batch{
		ID: message.ID{Flow: "app"}, Header: abi.Header{Count: 1},
		Route: []message.Hop{{Host: "old"}, {Host: "new", Proven: true}}, Records: abi.Records(nil).Append(0, []byte("a")),
	}
	batch := coder{data: []byte{byte(kindBatch)}}
	batch.section(func() {
		batch.text(&want.Flow)
		batch.data = append(batch.data, make([]byte, 11)...)
		list(&batch, &want.Route, func(h *message.Hop) {
			batch.text(&h.Host)
			if h.Proven {
				batch.data = append(batch.data, 0, 0, 1, 0)
				batch.text(&later)
			}
		})
	})
	batch.data = append(batch.data, want.Records...)
	pong := coder{data: []byte{byte(kindPong)}}
	pong.section(func() {
		pong.message(&message.Pong{Incarnation: 4})
		pong.text(&later)
	})
	var stream coder
	for _, frame := range [][]byte{{200, 1, 2, 3}, batch.data, pong.data} {
		stream.bytes(&frame)
	}
	expect(t, stream.data, want, &message.Pong{Incarnation: 4})
}

func TestAFalseLengthCostsLittleMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, _, err := Read(reader([]byte{0xff, 0xff, 0xff, 0x07, 1}), &scratch.Space{})
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || used > 4*Large {
		t.Errorf("got %v, using %d bytes", err, used)
	}
}

func FuzzRead(f *testing.F) {
	for _, m := range append(samples(), keyedSamples()...) {
		f.Add(encoded(m))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, _, err := Read(reader(data), &scratch.Space{})
		if err != nil {
			return
		}
		if b, ok := m.(*message.Batch); ok {
			b.Fork([]int{b.Step})
		}
		expect(t, encoded(m), m)
	})
}
