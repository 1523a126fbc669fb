package wire

import (
	"bytes"
	"testing"

	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
)

const testSize = 24 << 10

// scribble overwrites whatever buffers of testSize are spare.
func scribble() {
	for range 16 {
		memory, _ := buffer.New(testSize)
		clear(memory[:testSize])
	}
}

func bufferedBatch() (b *message.Batch, record []byte) {
	memory, held := buffer.New(testSize)
	record = bytes.Repeat([]byte("x"), testSize-1000)
	return &message.Batch{Route: []message.Hop{{Keep: 1}, {Keep: 1}, {Keep: 0.5}}, Records: abi.Records(memory).Append(0, record), Buffer: held}, record
}

func TestABufferLastsUntilItsLastForkIsDone(t *testing.T) {
	b, record := bufferedBatch()
	forks := b.Fork([]int{0, 1, 2})
	for _, done := range []*message.Batch{b, forks[0], forks[2]} {
		done.Buffer.Release()
	}
	scribble()
	if _, got, _ := forks[1].Records.Next(); !bytes.Equal(got, record) {
		t.Error("the records were overwritten while a fork held them")
	}
	forks[1].Buffer.Release()
	defer func() {
		if recover() == nil {
			t.Error("a holder was left")
		}
	}()
	b.Buffer.Release()
}

func TestATrailAndATableOutliveTheirFrame(t *testing.T) {
	b, _ := bufferedBatch()
	b.Trail = message.TrailOf(message.Visit{Host: "h1", Mark: []byte("mark")})
	b.Table = []byte("table")
	m, _, err := Read(reader(encoded(b)), &scratch.Space{})
	if err != nil {
		t.Fatal(err)
	}
	got := m.(*message.Batch)
	if got.Buffer == nil {
		t.Error("the batch was read into memory that is not used again")
	}
	got.Buffer.Release()
	scribble()
	if v := got.Trail.Visits()[0]; v.Host != "h1" || string(v.Mark) != "mark" || string(got.Table) != "table" {
		t.Errorf("they became %+v and %q", v, got.Table)
	}
}

func TestABatchTooLargeForMemoryArrivesWhole(t *testing.T) {
	b, record := bufferedBatch()
	b.Records = bytes.Repeat(b.Records, scratch.SpillBytes/len(record))
	m, _, err := Read(reader(encoded(b)), &scratch.Space{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	got := m.(*message.Batch)
	defer got.Buffer.Release()
	if !bytes.Equal(got.Records, b.Records) {
		t.Error("the records differ")
	}
}
