package order

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/internal/strict"
)

// topic is partitions of records. Its readers mix and cut them at random. A record "!" cannot be read.
type topic struct {
	name string
	// endless says that a reader waits at the end, and unmarked that it cannot go back.
	endless, unmarked bool
	unordered         bool

	mu         sync.Mutex
	random     *rand.Rand
	partitions [][]string
	changed    chan struct{}
	open, read int
	committed  string
}

func newTopic(name string, seed uint64, partitions ...[]string) *topic {
	return &topic{name: name, random: rand.New(rand.NewPCG(seed, 0)), partitions: partitions, changed: make(chan struct{}, 1)}
}

func (t *topic) change(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

func (t *topic) add(partition int, records ...string) {
	t.change(func() { t.partitions[partition] = append(t.partitions[partition], records...) })
}

func (t *topic) member(finite bool) Member {
	return Member{Key: t.name, Label: t.name, Name: "of " + t.name, Finite: finite, Open: func(from connector.Mark) (connector.Source, error) {
		r := &reader{topic: t, next: make([]int, len(t.partitions)), paused: map[string]bool{}}
		t.change(func() { t.open++ })
		if from == nil {
			return r, nil
		}
		return r, json.Unmarshal(from, &r.next)
	}}
}

type reader struct {
	*topic
	next            []int
	paused          map[string]bool
	listed, stopped bool
}

func (r *reader) inputName(partition int) string {
	if len(r.partitions) == 1 {
		return ""
	}
	return fmt.Sprint(partition)
}

func (r *reader) Read(ctx context.Context, chunk *connector.Chunk, limit int) error {
	for {
		if filled, err := r.fill(chunk, limit); filled || err != nil {
			return err
		}
		select {
		case <-r.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *reader) fill(chunk *connector.Chunk, limit int) (filled bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var ready []int
	left := 0
	for p, records := range r.partitions {
		left += len(records) - r.next[p]
		if r.next[p] < len(records) && !r.paused[r.inputName(p)] {
			ready = append(ready, p)
		}
	}
	switch {
	case r.stopped || left == 0 && !r.endless:
		return false, io.EOF
	case len(r.partitions) > 1 && !r.listed:
		r.listed = true
	case len(ready) == 0:
		return false, nil
	default:
		r.take(chunk, ready[r.random.IntN(len(ready))], 1+r.random.IntN(min(limit, 7)))
	}
	for p := 0; r.listed && p < len(r.partitions); p++ {
		if end := r.next[p] == len(r.partitions[p]); !end || r.endless {
			chunk.Inputs = append(chunk.Inputs, provenance.Input{Name: r.inputName(p), CaughtUp: end})
		}
	}
	if !r.unmarked {
		chunk.Mark, err = json.Marshal(r.next)
	}
	return true, err
}

func (r *reader) take(chunk *connector.Chunk, p, most int) {
	chunk.Input = r.inputName(p)
	chunk.CSV = p == 1
	chunk.Place = connector.Place{Name: fmt.Sprint(r.name, p), Unit: "offset", First: int64(r.next[p]), Unordered: r.unordered}
	for i, record := range r.partitions[p][r.next[p]:min(len(r.partitions[p]), r.next[p]+most)] {
		if record == "!" {
			chunk.Rejected = append(chunk.Rejected, connector.Rejected{Position: int64(r.next[p]), Reason: "unreadable"})
		} else {
			chunk.Records = chunk.Records.Append(uint32(i), []byte(record))
			chunk.Metadata = append(chunk.Metadata, provenance.Metadata{Origin: uint32(i), Topic: fmt.Sprint(r.next[p])})
			chunk.Count++
		}
		r.next[p]++
		r.read++
	}
}

func (r *reader) Pause(input string, paused bool) { r.change(func() { r.paused[input] = paused }) }
func (r *reader) Live() bool                      { return r.endless }
func (r *reader) Stop()                           { r.change(func() { r.stopped = true }) }
func (r *reader) Close() error                    { r.change(func() { r.open-- }); return nil }

func (r *reader) Commit(_ context.Context, mark connector.Mark) error {
	r.change(func() { r.committed = string(mark) })
	return nil
}

// run reads a merge, and keeps what it gave.
type run struct {
	*testing.T
	connector.Source
	mark              connector.Mark
	records, rejected []string
	caughtUp          bool
	log               strings.Builder
}

func (r *run) open(members ...Member) {
	r.Helper()
	options := Options{By: "t", TimeLayout: "unix", Idle: strict.Duration(5 * time.Second)}
	var err error
	r.Source, err = options.Open(connector.Env{Metadata: true, Log: slog.New(slog.NewTextHandler(&r.log, nil))}, members, r.mark)
	if err != nil {
		r.Fatal(err)
	}
}

// read takes one chunk, and reports whether there was one. It checks that each record knows where it came from.
func (r *run) read(ctx context.Context, limit int) bool {
	r.Helper()
	var chunk connector.Chunk
	if err := r.Read(ctx, &chunk, limit); errors.Is(err, io.EOF) || ctx.Err() != nil {
		return false
	} else if err != nil {
		r.Fatal(err)
	}
	for origin, record := range chunk.Records.All() {
		place, at := chunk.Place.At(int64(origin))
		m, partition := chunk.MetadataOf(origin), place.Name[len(place.Name)-1:]
		if m.Topic != fmt.Sprint(at) || m.Source+partition != "of "+place.Name || chunk.IsCSV(origin) != (partition == "1") {
			r.Fatalf("%s %d has %+v, CSV %v", place.Name, at, m, chunk.IsCSV(origin))
		}
		r.records = append(r.records, fmt.Sprint(place.Name, ":", at, string(record)))
	}
	for _, bad := range chunk.Rejected {
		place, at := chunk.Place.At(bad.Position)
		r.rejected = append(r.rejected, fmt.Sprint(place.Name, ":", at, " ", bad.Reason))
	}
	if chunk.Mark != nil {
		r.mark = chunk.Mark
	}
	if chunk.Inputs != nil {
		r.caughtUp = chunk.Inputs[0].CaughtUp
	}
	return true
}

// expect reads for so long, and checks what came meanwhile.
func (r *run) expect(within time.Duration, want ...string) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), within)
	defer cancel()
	r.records = nil
	for r.read(ctx, 100) {
		continue
	}
	for i, record := range r.records {
		r.records[i], _, _ = strings.Cut(record, "{")
	}
	if !slices.Equal(r.records, want) {
		r.Errorf("got %.200q, want %.200q", r.records, want)
	}
}

func at(times ...int) (records []string) {
	for _, t := range times {
		records = append(records, fmt.Sprintf(`{"t":%d}`, t))
	}
	return records
}

// randomInputs returns members, and what a stable sort makes of them.
func randomInputs(random *rand.Rand, count int) (topics []*topic, members []Member, records, rejected []string) {
	type entry struct {
		time int
		text string
	}
	var all []entry
	for i := range count {
		finite := count > 10 || random.IntN(2) == 0
		t := newTopic(fmt.Sprint("in", i, "/"), random.Uint64(), nil)
		if !finite {
			t.partitions = make([][]string, 1+random.IntN(4))
		}
		for p := range t.partitions {
			for now, n := random.IntN(20), random.IntN(30); len(t.partitions[p]) < n; now += random.IntN(4) {
				where, record := fmt.Sprint(t.name, p, ":", len(t.partitions[p])), at(now)[0]
				switch random.IntN(15) {
				case 0:
					record = "!"
					rejected = append(rejected, where+" unreadable")
				case 1:
					record = "{}"
					rejected = append(rejected, where+" order: t is missing")
				default:
					all = append(all, entry{now, where + record})
				}
				t.partitions[p] = append(t.partitions[p], record)
			}
		}
		topics = append(topics, t)
		members = append(members, t.member(finite))
	}
	slices.SortStableFunc(all, func(a, b entry) int { return cmp.Compare(a.time, b.time) })
	for _, e := range all {
		records = append(records, e.text)
	}
	slices.Sort(rejected)
	return topics, members, records, rejected
}

func TestCrashesAndSuspensionsChangeNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		count := 1 + random.IntN(4)
		if seed == 0 {
			count = maxOpen + 50
		}
		topics, members, records, rejected := randomInputs(random, count)
		r := &run{T: t}
		r.open(members...)
		for r.read(t.Context(), 1+random.IntN(9)) {
			open := 0
			for _, topic := range topics {
				topic.change(func() { open += topic.open })
			}
			if open > maxOpen {
				t.Fatalf("%d files are open", open)
			}
			switch random.IntN(8) {
			case 0:
				for connector.Suspend(r.Source); r.read(t.Context(), 5); {
					continue
				}
				fallthrough
			case 1:
				_ = r.Close()
				r.open(members...)
			}
		}
		_ = r.Close()
		slices.Sort(r.rejected)
		if !slices.Equal(r.records, records) || !slices.Equal(r.rejected, rejected) || r.log.Len() > 0 {
			t.Fatalf("seed %d:\n got %q\nwant %q\n got %q\nwant %q\n%s", seed, r.records, records, r.rejected, rejected, &r.log)
		}
	}
}

func TestASilentInputIsWaitedForUntilItIsIdle(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		a, b := newTopic("a", 1, at(1, 4), at(2)), newTopic("b", 2, at(3))
		a.endless = true
		b.endless = true
		r := &run{T: t}
		r.open(a.member(false), b.member(false))
		defer r.Close()
		r.expect(4*time.Second, "a0:0", "a1:0")
		if r.caughtUp {
			t.Error("it is caught up while it holds records")
		}
		r.expect(2*time.Second, "b0:0", "a0:1")
		if !r.caughtUp {
			t.Error("it is not caught up")
		}
		// One that speaks again is waited for again, and the idle ones are not.
		b.add(0, at(5)...)
		r.expect(time.Second, "b0:1")
		a.add(0, at(6)...)
		r.expect(time.Second)
		if err := r.Commit(t.Context(), r.mark); err != nil || a.committed != "[2,1]" || b.committed != "[2]" {
			t.Errorf("committed %s and %s, %v", a.committed, b.committed, err)
		}
		r.Stop()
		r.expect(time.Second, "a0:2")
	})
}

func TestTimeInWhichNothingIsAskedIsNoSilence(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		a := newTopic("a", 1, at(1, 3), nil)
		a.endless = true
		r := &run{T: t}
		r.open(a.member(false))
		defer r.Close()
		r.expect(time.Second)
		a.add(0, at(4)...)
		time.Sleep(time.Hour) // as when a sink is down
		a.add(1, at(2)...)
		r.expect(time.Second, "a0:0", "a1:0")
	})
}

func TestAPartitionThatIsAheadIsNotReadOn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		big := fmt.Sprintf(`{"t":9,"pad":"%01000d"}`, 0)
		a := newTopic("a", 1, slices.Repeat([]string{big}, 5000), nil)
		a.endless = true
		r := &run{T: t}
		r.open(a.member(false))
		defer r.Close()
		r.expect(time.Second)
		if a.read*len(big) > 2*readAhead {
			t.Errorf("it holds %d records", a.read)
		}
		for len(r.records) < 5000 && r.read(t.Context(), 1000) {
			continue
		}
	})
}

func TestARecordFromTheFutureHoldsNothingUp(t *testing.T) {
	t.Parallel()
	r := &run{T: t}
	r.open(newTopic("a", 1, at(1, 2e9, 3, 5)).member(true), newTopic("b", 1, at(2, 4, 6)).member(true))
	defer r.Close()
	r.expect(time.Hour, "a0:0", "b0:0", "a0:1", "a0:2", "b0:1", "a0:3", "b0:2")
	if !strings.Contains(r.log.String(), "a0 offset 2 is earlier") {
		t.Errorf("logged %q", &r.log)
	}
}

func TestWhatCannotBeReadAgainIsNotLeftBehind(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		pipe, broker, silent := newTopic("pipe", 1, at(5, 6)), newTopic("broker", 1, at(1)), newTopic("silent", 1, nil)
		pipe.unmarked = true
		for _, topic := range []*topic{pipe, broker, silent} {
			topic.endless = true
		}
		r := &run{T: t}
		r.open(pipe.member(false), broker.member(false), silent.member(false))
		defer r.Close()
		r.expect(time.Second)
		connector.Suspend(r.Source)
		r.expect(time.Second, "pipe0:0", "pipe0:1")
		if strings.Contains(string(r.mark), "pipe") {
			t.Errorf("the next run would skip records of the pipe: %s", r.mark)
		}
	})
}

func TestTheFieldIsFoundAsTheBuiltinsFindIt(t *testing.T) {
	t.Parallel()
	times, err := (&Options{By: "at.ts", TimeZone: "Asia/Tokyo"}).newTimes()
	if err != nil {
		t.Fatal(err)
	}
	for record, want := range map[string]string{
		`{"at":{"ts":"1970-01-01 09:00:01"}}`: "1000000000 <nil>", `{"at.ts":2}`: "2000000000 <nil>", `{"At.TS":3}`: "3000000000 <nil>",
		`{"At.TS":3,"AT.ts":4}`: "is missing", `{"at":{"ts":"03/04/2024"}}`: "time_layout", `{"at_ts":1}`: `did you mean "at_ts"?`,
		`plain`: "cannot read its time",
	} {
		if got := fmt.Sprint(times.of([]byte(record), true)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", record, got, want)
		}
	}
}

func TestNothingOfAnUnorderedMemberIsSkipped(t *testing.T) {
	t.Parallel()
	shared := newTopic("a", 1, []string{`{"t":1}`, "!", `{"t":2}`, `{"t":3}`})
	shared.unordered = true
	gone := tallies{"": {Records: 2, Rejected: 1, Furthest: 5}}
	from, err := json.Marshal(mark{Version: markVersion, Members: map[string]position{"a": {Gone: gone}}})
	if err != nil {
		t.Fatal(err)
	}
	r := &run{T: t, mark: from}
	r.open(shared.member(false))
	defer r.Close()
	for more := true; more; {
		more = r.read(t.Context(), 10)
	}
	if len(r.records) != 3 || len(r.rejected) != 1 || strings.Contains(string(r.mark), "gone") {
		t.Errorf("got %q, rejected %q, and the mark %s", r.records, r.rejected, r.mark)
	}
}
