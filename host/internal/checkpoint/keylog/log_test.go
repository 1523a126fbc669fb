package keylog

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/weir/weir/host/internal/checkpoint"
	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/flow/slots"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// table is the state that entries come to.
type table map[string]string

func (t table) load(entries abi.Records) error {
	for _, data := range entries.All() {
		if e := keyed.Entry(data); e.Deleted() {
			delete(t, string(e.Key()))
		} else {
			t[string(e.Key())] = string(e.State())
		}
	}
	return nil
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func TestTheLogGivesBackWhatWasPutInHoweverItIsRewritten(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		random, space := rand.New(rand.NewPCG(seed, 0)), &scratch.Space{Dir: t.TempDir()}
		want, keys := table{}, 20<<seed
		l := must(Open(space, nil, keyed.AllSlots, want.load))
		for round := range 30 {
			var entries abi.Records
			deletions := random.Float64()
			for range 1 + random.IntN(1+keys>>random.IntN(8)) {
				key := strconv.AppendInt(nil, int64(random.IntN(keys)), 10)
				entry := keyed.AppendEntry(nil, key, fmt.Appendf(nil, "%*d", random.IntN(400), round), 0, keyed.NoTimer)
				if random.Float64() < deletions {
					entry = keyed.AppendDeleted(nil, key)
				}
				entries = entries.Append(0, entry)
			}
			before := maps.Clone(want)
			must(l.Do(slots.Job{Task: slots.Open, Slots: keyed.AllSlots}))
			check(want.load(entries))
			check(l.Append(entries))
			if random.IntN(3) > 0 {
				chunks, got := must(l.Seal([]byte{byte(round)})), table{}
				reopened := must(Open(space, chunks, keyed.AllSlots, got.load))
				if !maps.Equal(got, want) || must(reopened.Head())[0] != byte(round) || reopened.Sizes() != l.Sizes() {
					t.Fatalf("seed %d, round %d: %d keys came back, of %d", seed, round, len(got), len(want))
				}
				chunks.Release()
				reopened.Close()
			}
			copied := table{}
			for more := true; more; {
				entries := must(l.Do(slots.Job{Task: slots.Read})).Entries
				check(copied.load(entries))
				more = len(entries) > 0
			}
			must(l.Do(slots.Job{Task: slots.Close}))
			if !maps.Equal(copied, before) {
				t.Fatalf("seed %d, round %d: a copy has %d keys, of %d", seed, round, len(copied), len(before))
			}
		}
		l.Close()
	}
}

// stage has a log, and stores its checkpoints.
type stage struct {
	*Log
	*rand.Rand
	path  string
	store *checkpoint.Store
	// pieces is how many the last checkpoint had.
	pieces int
}

func newStage(tb testing.TB) *stage {
	tb.Helper()
	s := &stage{Rand: rand.New(rand.NewPCG(1, 2)), path: filepath.Join(tb.TempDir(), "checkpoint")}
	s.Log = must(Open(&scratch.Space{Dir: tb.TempDir()}, nil, keyed.AllSlots, table{}.load))
	s.store = checkpoint.Temporary(s.path)
	tb.Cleanup(s.Close)
	return s
}

// change gives so many keys a new state, and returns the bytes that the store lacked of the checkpoint after that.
func (s *stage) change(n int, key func(i int) int) (fetched int) {
	var entries abi.Records
	for i := range n {
		state := fmt.Appendf(nil, `{"n":%d,"sum":%d}`, s.IntN(1000), s.IntN(1e6))
		entries = entries.Append(0, keyed.AppendEntry(nil, fmt.Appendf(nil, `"s-%d"`, key(i)), state, s.Int64N(1e12), keyed.NoTimer))
	}
	check(s.Append(entries))
	chunks := must(s.Seal([]byte("{}")))
	defer chunks.Release()
	var names []saved.Chunk
	byName := map[saved.Chunk]*chunk.Chunk{}
	for _, c := range chunks {
		name, _ := c.Name()
		names = append(names, name)
		byName[name] = c
	}
	check(s.store.Gather(names, func(missing []saved.Chunk, keep func(saved.Chunk, []byte) error) error {
		for _, name := range missing {
			fetched += name.Size
			check(keep(name, must(byName[name].Packed())))
		}
		return nil
	}))
	check(s.store.Write(saved.Checkpoint{Steps: map[string]saved.Step{"s": {Snapshot: names}}}))
	s.pieces = len(names)
	return fetched
}

// churn changes a hundredth of the keys for so many checkpoints, and returns the dearest of those and the largest file, as fractions of a full one.
func (s *stage) churn(keys, checkpoints int) (dearest, largest float64) {
	full := float64(s.change(keys, func(i int) int { return i }))
	for range checkpoints {
		dearest = max(dearest, float64(s.change(keys/100, func(int) int { return s.IntN(keys) }))/full)
		largest = max(largest, float64(must(os.Stat(s.path)).Size())/full)
	}
	return dearest, largest
}

func TestACheckpointCostsLittleMoreThanItsChangesAndTheStoreStaysBounded(t *testing.T) {
	t.Parallel()
	const keys = 100_000
	s := newStage(t)
	dearest, largest := s.churn(keys, 250)
	// The file may have as much again as it uses, and 2 MiB.
	if dearest > 1.0/20 || largest > 7 {
		t.Errorf("a checkpoint cost %.3f of a full one, and the file reached %.1f times that", dearest, largest)
	}
	got := table{}
	if err := Read(s.path, "s", s.space, keyed.AllSlots, got.load); err != nil || len(got) != keys {
		t.Errorf("the file has %d keys (%v)", len(got), err)
	}
}

func TestATrickleOfChangesMakesFewPieces(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.change(5000, func(i int) int { return i })
	for range 500 {
		s.change(1, func(int) int { return s.IntN(5000) })
		if s.pieces > 15 {
			t.Fatalf("a checkpoint has %d pieces", s.pieces)
		}
	}
}

func TestForgottenKeysLeaveTheStore(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.change(20_000, func(i int) int { return i })
	var gone abi.Records
	for i := range 20_000 {
		gone = gone.Append(0, keyed.AppendDeleted(nil, fmt.Appendf(nil, `"s-%d"`, i)))
	}
	check(s.Append(gone))
	s.change(0, nil)
	if s.stored > 100 {
		t.Errorf("%d bytes are left", s.stored)
	}
}

func BenchmarkCheckpointsOfAMillionKeys(b *testing.B) {
	for b.Loop() {
		dearest, largest := newStage(b).churn(1_000_000, 300)
		b.ReportMetric(dearest, "dearest/full")
		b.ReportMetric(largest, "file/full")
	}
}
