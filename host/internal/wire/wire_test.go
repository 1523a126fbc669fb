package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"math"
	"reflect"
	"runtime"
	"testing"

	"github.com/weir/weir/sdk/abi"
)

func samples() []Message {
	id := ID{Flow: "app", Epoch: 7, Seq: 300}
	trail := Trail{{
		Step: 1, Host: "h2", In: 3, Out: 2, Late: 1, OutBytes: 9, CPU: 1500, Saved: []byte("state"), SaveCPU: 4,
		Rejected: []Rejected{{Origin: 2, Bytes: []byte("x"), Reason: "no", Stack: "f", Fault: true}},
		Logs:     []Log{{Level: slog.LevelDebug, Text: "hi"}},
	}}
	return []Message{
		&Batch{
			ID: id, Low: 298, Step: 1, Marks: Sync | Snapshot, Class: Sheddable, Trail: trail,
			Header:  abi.Header{Flags: abi.Sampled, Count: 2, Clock: -5, Seed: 9, Weight: 2.5, Sample: 3},
			Route:   []Hop{{Host: "h1", Weight: 1, Keep: 1}, {Host: "h2", Weight: 0.5, Keep: 0.25, Proven: true}},
			Records: abi.Records(nil).Append(0, []byte("a")).Append(4, nil),
		},
		&Ack{ID: id, Step: 2, Trail: trail},
		&Notice{ID: id, Topic: Failed, Step: 1, Log: Log{Level: slog.LevelWarn, Text: "why"}},
		&Ping{},
		&Pong{Incarnation: 99, Draining: true},
	}
}

func encoded(tb testing.TB, m Message) []byte {
	tb.Helper()
	frame, err := Encode(m)
	if err != nil {
		tb.Fatal(err)
	}
	return append(frame.Head, frame.Body...)
}

// version1 is what samples encode to under Protocol. Other bytes need another version.
const version1 = "8c000000010361707007ac02aa0201030204fbffffffffffffffff0109808080808080808240030202683180808080808080f83f808080" +
	"80808080f83f0002683280808080808080f03f80808080808080e83f0101026832010302010009dc0b01020178026e6f01660101fcffff" +
	"ffffffffffff0102686905737461746504010000000000000061000000000400000034000000020361707007ac02020102683201030201" +
	"0009dc0b01020178026e6f01660101fcffffffffffffffff010268690573746174650410000000030361707007ac02040100040377687901" +
	"0000000403000000056301"

func TestMessagesKeepTheirEncoding(t *testing.T) {
	var stream bytes.Buffer
	for _, m := range samples() {
		stream.Write(encoded(t, m))
	}
	if got := hex.EncodeToString(stream.Bytes()); got != version1 {
		t.Errorf("the encoding is now %s", got)
	}
	for _, want := range samples() {
		if got, _, err := Read(&stream); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("read %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestAFalseLengthCostsLittleMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, _, overLimit := Read(bytes.NewReader([]byte{0xff, 0xff, 0xff, 0xff, 1}))
	_, _, cutShort := Read(bytes.NewReader([]byte{0xff, 0xff, 0xff, 0x3f, 1}))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(overLimit, errMalformed) || !errors.Is(cutShort, io.ErrUnexpectedEOF) || used > 4*Part {
		t.Errorf("got %v and %v, using %d bytes", overLimit, cutShort, used)
	}
}

func FuzzRead(f *testing.F) {
	for _, m := range samples() {
		f.Add(encoded(f, m))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, _, err := Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		if b, ok := m.(*Batch); ok {
			b.Fork([]int{b.Step})
		}
		if again, _, err := Read(bytes.NewReader(encoded(t, m))); err != nil || !reflect.DeepEqual(again, m) {
			t.Errorf("%+v came back as %+v, %v", m, again, err)
		}
	})
}

func TestASplitThinsAlikeOnEveryAttempt(t *testing.T) {
	const n = 10_000
	b := &Batch{Header: abi.Header{Count: n, Seed: 3, Weight: 2, Sample: n}, Route: []Hop{{Keep: 1}, {Keep: 0.25}}, Trail: Trail{{In: 1}}}
	for i := range uint32(n) {
		b.Records = b.Records.Append(i, nil)
	}
	forks := b.Fork([]int{0, 1})
	whole, thinned := forks[0], forks[1]
	kept, _ := thinned.Records.Count()
	if !reflect.DeepEqual(whole, b) || !reflect.DeepEqual(forks, b.Fork([]int{0, 1})) {
		t.Error("the whole branch was changed, or the attempts differ")
	}
	if math.Abs(float64(kept)/n-0.25) > 0.02 || thinned.Header.Weight != 8 || !reflect.DeepEqual(thinned.Trail, Trail{{Step: 1, Shed: n - kept}}) {
		t.Errorf("kept %d, with %+v and %+v", kept, thinned.Header, thinned.Trail)
	}
}
