package flow

import (
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/internal/cost"
)

func openIntake(from []saved.Position, inputs ...Input) *intake {
	t := &intake{setting: testSetting(chain(1))}
	t.open(nil, inputs, from)
	t.start(zero)
	return t
}

// cutLines cuts one batch of the files, and returns its lines.
func cutLines(t *intake, limit int) (cut []byte) {
	for _, p := range t.bulk.take(limit) {
		t.inputs[p.input].pass(&p)
		for _, record := range p.records.All() {
			cut = append(cut, record[0])
		}
	}
	return cut
}

func TestAPositionCanFallAfterAnyRecord(t *testing.T) {
	const total = 12
	var want, got []byte
	var from []saved.Position
	// Each life reads from the mark in chunks of another size, cuts one record, and crashes.
	for life := range total {
		in, next := openIntake(from, Input{}), 0
		if from != nil && from[0].Mark != nil {
			next = int(from[0].Mark[0])
		}
		for size := []int{7, 1, 3, 2}[life%4]; next < total; next += size {
			in.admit(zero, Arrived{Chunk: lines("in", next, min(total, next+size))}, 0)
		}
		if left := int64(total - life); in.arrived.Read != left {
			t.Errorf("life %d counts %d records, want %d", life, in.arrived.Read, left)
		}
		for len(got) == life {
			got = append(got, cutLines(in, 1)...)
		}
		want = append(want, byte(life))
		from = in.positions()
	}
	if !slices.Equal(got, want) {
		t.Errorf("the lives cut %v", got)
	}
}

func TestOnlyTheRecordsThatACheckpointSawAreSkipped(t *testing.T) {
	rotated := lines("p", 0, 3)
	rotated.Place.First = 4
	for name, c := range map[string]struct {
		chunks []*connector.Chunk
		want   []byte
	}{
		"the same input":          {[]*connector.Chunk{lines("p", 4, 8)}, []byte{6, 7}},
		"another partition first": {[]*connector.Chunk{lines("q", 4, 6), lines("p", 4, 7)}, []byte{4, 5, 6}},
		"other records there":     {[]*connector.Chunk{rotated}, []byte{0, 1, 2}},
		"deleted meanwhile":       {[]*connector.Chunk{lines("p", 5, 8)}, []byte{6, 7}},
		"a file that began again": {[]*connector.Chunk{lines("p", 1, 3), lines("p", 3, 6)}, []byte{1, 2, 3, 4, 5}},
	} {
		in := openIntake([]saved.Position{{Skip: []saved.Skip{{Place: "p", First: 4, Last: 5, Records: 2, Sum: crc32.ChecksumIEEE([]byte{4})}}}}, Input{})
		for _, chunk := range c.chunks {
			in.admit(zero, Arrived{Chunk: chunk}, 0)
		}
		if got := cutLines(in, 100); !slices.Equal(got, c.want) || len(in.positions()[0].Skip) > 0 {
			t.Errorf("%s: got %v and the position %+v, want %v", name, got, in.positions(), c.want)
		}
	}
}

// A shard had 1, 2, 5 and 6, and its sibling 3 and 4. After a crash it may get any of them.
func TestNothingOfAnUnorderedPlaceIsSkipped(t *testing.T) {
	share := func(unordered bool, numbers ...byte) Arrived {
		chunk := &connector.Chunk{Place: connector.Place{Name: "p", Unordered: unordered}, Count: len(numbers), Mark: []byte{1}}
		for _, n := range numbers {
			chunk.Records = chunk.Records.Append(uint32(n), []byte{n})
		}
		return Arrived{Chunk: chunk}
	}
	// The number of shards may change between the two lives.
	for _, unordered := range [][2]bool{{true, true}, {true, false}, {false, true}} {
		first := openIntake(nil, Input{})
		first.admit(zero, share(unordered[0], 1, 2, 5, 6), 0)
		cutLines(first, 3)
		if !first.midChunk() {
			t.Errorf("%v: a checkpoint would not wait for the chunk's end", unordered)
		}
		second := openIntake(first.positions(), Input{})
		second.admit(zero, share(unordered[1], 1, 2, 3, 4), 0)
		if got := cutLines(second, 100); !slices.Equal(got, []byte{1, 2, 3, 4}) || len(second.positions()[0].Skip) > 0 {
			t.Errorf("%v: got %v and the position %+v", unordered, got, second.positions())
		}
	}
}

func TestFilesAreReadInTurnAndLiveSourcesAtOnce(t *testing.T) {
	in := openIntake(nil, Input{}, Input{Endless: true}, Input{Live: true}, Input{})
	wantReads := func(want ...int) {
		t.Helper()
		in.grant(zero, 10, cost.LocalBytes, 0)
		var got []int
		for _, read := range emitted[Read](in.setting) {
			got = append(got, read.Input)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the inputs %v are read, want %v", got, want)
		}
	}
	wantReads(0, 2)
	in.admit(zero, Arrived{Input: 2, Chunk: lines("live", 0, 40)}, 0)
	wantReads() // Its queue is full.
	in.end(Exhausted{Input: 0})
	wantReads(1, 3)
	in.live.take(10)
	wantReads(2)
}

func TestOnlyAFileThatCrossesNoLinkIsReadInLargeChunks(t *testing.T) {
	const usual = connector.ChunkBytes
	for hops, want := range map[float64][]int{0: {usual, usual, cost.LocalBytes}, 0.1: {usual, usual, usual}} {
		in := openIntake(nil, Input{Live: true}, Input{Endless: true}, Input{})
		in.grant(zero, 10, (&sizer{router: &router{hops: hops}}).fileBytes(), 0)
		var got []int
		for _, read := range emitted[Read](in.setting) {
			got = append(got, read.Bytes)
		}
		if !slices.Equal(got, want) {
			t.Errorf("with %v hops the chunks have %v bytes, want %v", hops, got, want)
		}
	}
}

func TestAPacedSourceThatWaitsForRoomKeepsItsRate(t *testing.T) {
	const rate = 1000
	in := openIntake(nil, Input{Live: true, Paced: true})
	var sent int64
	read := func(second int64, count int) {
		sent += int64(count)
		in.admit(at(time.Duration(second)*time.Second), Arrived{Chunk: &connector.Chunk{Count: count, Backlog: rate*second - sent}}, 0)
	}
	wantRate := func(now, span time.Duration) {
		t.Helper()
		if got := in.arrivals(at(now)); got.Span != span || got.Records != rate*span.Seconds() || got.HeldBack {
			t.Errorf("at %v got %+v, want %d a second for %v", now, got, rate, span)
		}
	}
	read(0, 0)
	read(1, rate)
	wantRate(time.Second, time.Second)
	in.grant(zero, 1, cost.LocalBytes, 0)
	wantRate(11*time.Second, 0)
	read(11, 1)
	wantRate(11*time.Second, 10*time.Second)
}

func TestArrivalsAreCountedOverTheTimeThatWasRead(t *testing.T) {
	milli := func(n int) time.Time { return at(time.Duration(n) * ms) }
	for name, c := range map[string]struct{ reported, first, last, now, from, until int }{
		"steady":             {500, 0, 549, 550, 500, 549},
		"a late first read":  {0, 900, 940, 950, 900, 940},
		"a stalled reader":   {500, 0, 500, 650, 500, 500},
		"catching up":        {500, 0, 690, 700, 500, 690},
		"a source gone idle": {500, 0, 500, 750, 500, 750},
	} {
		from, until := countedSpan(milli(c.reported), milli(c.first), milli(c.last), milli(c.now))
		if !from.Equal(milli(c.from)) || !until.Equal(milli(c.until)) {
			t.Errorf("%s: from %v until %v", name, from.Sub(zero), until.Sub(zero))
		}
	}
}

func TestAPipeCannotBeReplayedUnderTheMarksOfAMerge(t *testing.T) {
	for _, piped := range []bool{false, true} {
		in := openIntake(nil, Input{Live: true})
		in.app.Order = []byte(`{"time":"t"}`)
		in.Feed.Piped = piped
		in.admit(zero, Arrived{Chunk: lines("merged", 0, 3)}, 0)
		if in.replayable() == piped {
			t.Errorf("piped and replayable are both %v", piped)
		}
	}
}
