package wire

import (
	"bytes"
	"testing"

	"github.com/weir/weir/sdk/abi"
)

const testSize = 3 * bufferStep

// scribble overwrites whatever buffers of testSize are spare.
func scribble() {
	for range 16 {
		memory, _ := NewBuffer(testSize)
		clear(memory[:testSize])
	}
}

func bufferedBatch() (b *Batch, record []byte) {
	memory, buffer := NewBuffer(testSize)
	record = bytes.Repeat([]byte("x"), testSize-1000)
	return &Batch{Route: []Hop{{Keep: 1}, {Keep: 1}, {Keep: 0.5}}, Records: abi.Records(memory).Append(0, record), Buffer: buffer}, record
}

func TestABufferLastsUntilItsLastForkIsDone(t *testing.T) {
	b, record := bufferedBatch()
	forks := b.Fork([]int{0, 1, 2})
	for _, done := range []*Batch{b, forks[0], forks[2]} {
		done.Buffer.Release()
	}
	scribble()
	if _, got, _ := forks[1].Records.Next(); !bytes.Equal(got, record) {
		t.Error("the records were overwritten while a fork held them")
	}
	if forks[1].Buffer.Release(); b.Buffer.holders.Load() != 0 {
		t.Errorf("%d holders are left", b.Buffer.holders.Load())
	}
}

func TestATrailOutlivesItsFrame(t *testing.T) {
	for _, saved := range []string{"", "a snapshot"} {
		b, _ := bufferedBatch()
		b.Trail = Trail{{Host: "h1", Saved: []byte(saved)}}
		m, _, err := Read(bytes.NewReader(encoded(t, b)))
		if err != nil {
			t.Fatal(err)
		}
		got := m.(*Batch)
		if saved == "" && got.Buffer == nil {
			t.Error("a plain batch was read into memory that is not used again")
		}
		got.Buffer.Release()
		scribble()
		if v := got.Trail[0]; v.Host != "h1" || string(v.Saved) != saved {
			t.Errorf("the trail became %+v", v)
		}
	}
}
