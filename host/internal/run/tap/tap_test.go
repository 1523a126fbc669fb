package tap

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/sdk/abi"
)

func records(n int) (all abi.Records) {
	for i := range n {
		all = all.Append(uint32(i), fmt.Appendf(nil, `{"n":%4d,"text":"some"}`, i))
	}
	return all
}

func take(tb testing.TB, taps *Taps, r Request) Taken {
	tb.Helper()
	taken, err := taps.Take(r)
	if err != nil {
		tb.Fatal(err)
	}
	return taken
}

func TestAReaderGetsWhatItHasRoomForAndTheCountOfTheRest(t *testing.T) {
	var taps Taps
	r := Request{Reader: "r", App: "app", Steps: []int{1}, Room: 3 * (recordRoom + 10), Longest: 10}
	take(t, &taps, r)
	taps.Offer("other", Place{Step: 1}, 5, records(5))
	taps.Offer("app", Place{Step: 0}, 5, records(5))
	taps.Offer("app", Place{Step: 1, Seq: 7}, 5, records(5))
	taps.Offer("app", Place{Step: 1, Seq: 8}, 5, records(5))
	got := take(t, &taps, r)
	if len(got.Batches) != 1 || got.Batches[0].Seq != 7 || len(got.Batches[0].Records) != 3 || got.Skipped != 7 {
		t.Fatalf("took %+v", got)
	}
	if last := got.Batches[0].Records[2]; string(last.Bytes) != `{"n":   2,` || last.Size != 24 {
		t.Errorf("the last record is %q, of %d bytes", last.Bytes, last.Size)
	}
	if again := take(t, &taps, r); len(again.Batches) > 0 || again.Skipped > 0 {
		t.Errorf("took %+v twice", again)
	}
}

func TestAReaderThatStopsCostsNoMemoryAndIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var taps Taps
		batch := records(1000)
		offer := func() { taps.Offer("app", Place{}, 1000, batch) }
		take(t, &taps, Request{App: "app", Steps: []int{0}, Room: 1 << 40})
		for i := 0; taps.Wanted("app", 0); i++ {
			offer()
			if i*len(batch) > 2*MaxRoom {
				t.Fatal("the tap has no bound")
			}
		}
		if allocations := testing.AllocsPerRun(10, offer); allocations > 0 {
			t.Errorf("a full tap costs a batch %v allocations", allocations)
		}
		time.Sleep(lease + time.Second)
		synctest.Wait()
		if taps.used.Load() {
			t.Error("the tap outlives its lease")
		}
	})
}

func TestReadersOfOneApplicationLeaveRoomForThoseOfAnother(t *testing.T) {
	var taps Taps
	for i := range maxTaps {
		take(t, &taps, Request{Reader: fmt.Sprint(i), App: "app"})
	}
	if _, err := taps.Take(Request{Reader: "late", App: "app"}); err == nil {
		t.Error("readers have no bound")
	}
	take(t, &taps, Request{Reader: "late", App: "other"})
}

// BenchmarkOffer gives what a batch of 1,000 records costs with no reader, one that has stopped, and one that takes all.
func BenchmarkOffer(b *testing.B) {
	batch := records(1000)
	for _, reader := range []string{"none", "stopped", "reading"} {
		b.Run(reader, func(b *testing.B) {
			var taps Taps
			r := Request{App: "app", Steps: []int{0}, Room: MaxRoom}
			if reader != "none" {
				take(b, &taps, r)
			}
			for b.Loop() {
				taps.Offer("app", Place{}, 1000, batch)
				if reader == "reading" {
					take(b, &taps, r)
				}
			}
		})
	}
}
