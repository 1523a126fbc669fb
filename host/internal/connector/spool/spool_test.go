package spool

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/connector"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string, from connector.Mark) *Spool {
	t.Helper()
	s, err := Open(dir, "test", minSize, from, slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func frameOf(records ...string) *Frame {
	chunk := connector.Chunk{Count: len(records)}
	for i, record := range records {
		chunk.Records = chunk.Records.Append(uint32(i), []byte(record))
	}
	frame := new(Frame)
	frame.Add(&chunk)
	return frame
}

func read(t *testing.T, s *Spool, limit int) (records []string, mark connector.Mark, err error) {
	t.Helper()
	var chunk connector.Chunk
	err = s.Read(t.Context(), &chunk, limit)
	for _, record := range chunk.Records.All() {
		records = append(records, string(record))
	}
	return records, chunk.Mark, err
}

// drain returns what is left, the last mark, and what ended the reading if not io.EOF.
func drain(t *testing.T, s *Spool) (all []string, last connector.Mark, err error) {
	t.Helper()
	for s.Seal(nil); ; {
		records, mark, err := read(t, s, 1000)
		if errors.Is(err, io.EOF) {
			return all, last, nil
		} else if err != nil {
			return all, last, err
		}
		all, last = append(all, records...), mark
	}
}

func wantRest(t *testing.T, s *Spool, want ...string) connector.Mark {
	t.Helper()
	got, mark, err := drain(t, s)
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %.20q, %v; want %.20q", got, err, want)
	}
	check(t, s.Close())
	return mark
}

func segmentFiles(dir string) (paths []string, size int64) {
	paths, _ = filepath.Glob(filepath.Join(dir, "*.spool"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return paths, size
}

func randomRecords(random *rand.Rand, first int) []string {
	records := make([]string, 1+random.IntN(8))
	for i := range records {
		records[i] = fmt.Sprint(first+i, strings.Repeat("x", random.IntN(1500)))
	}
	return records
}

func TestBehavesLikeAListThroughRandomUseAndCrashes(t *testing.T) {
	for seed := range uint64(4) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		s := open(t, dir, nil)
		var list []string
		var mark connector.Mark
		var next, committed, refusals int
		for range 300 {
			switch op := random.IntN(20); {
			case op < 9:
				records := randomRecords(random, len(list))
				if err := s.Append(frameOf(records...)); errors.Is(err, ErrFull) && committed < len(list) {
					refusals++
				} else {
					check(t, err)
					list = append(list, records...)
				}
			case op < 16 && next < len(list):
				records, after, err := read(t, s, 1+random.IntN(20))
				if err != nil || !slices.Equal(records, list[next:next+len(records)]) {
					t.Fatalf("seed %d: at %d got %.10q, %v", seed, next, records, err)
				}
				next, mark = next+len(records), after
			case op == 16 || op == 17:
				check(t, s.Commit(t.Context(), mark))
				committed = next
			case op >= 18:
				if op == 19 {
					mark, next = nil, committed
				}
				check(t, s.Close())
				s = open(t, dir, mark)
			}
			if _, size := segmentFiles(dir); size > int64(minSize) {
				t.Fatalf("seed %d: the spool takes %d bytes", seed, size)
			}
		}
		if wantRest(t, s, list[next:]...); refusals == 0 {
			t.Errorf("seed %d never filled the spool", seed)
		}
	}
}

func TestATailTornAnywhereCostsOnlyTheLastWrite(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, nil)
	check(t, s.Append(frameOf("a")))
	check(t, s.Append(frameOf("b", "c")))
	check(t, s.Close())
	paths, _ := segmentFiles(dir)
	whole, err := os.ReadFile(paths[0])
	check(t, err)
	first := len(segmentMagic) + int(frameOf("a").Size())
	for size := range whole {
		tails := [][]byte{whole[:size]}
		if size >= first { // a power cut can also leave zeros
			tails = append(tails, append(slices.Clone(whole[:size]), make([]byte, 100)...))
		}
		for _, torn := range tails {
			check(t, os.WriteFile(paths[0], torn, 0o600))
			s = open(t, dir, nil)
			check(t, s.Append(frameOf("d")))
			if size < first {
				wantRest(t, s, "d")
			} else {
				wantRest(t, s, "a", "d")
			}
		}
	}
}

func TestNumbersAreNotReusedAfterDamage(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, nil)
	check(t, s.Append(frameOf("a", "b")))
	mark := wantRest(t, s, "a", "b")
	paths, size := segmentFiles(dir)
	check(t, os.Truncate(paths[0], size-1))
	s = open(t, dir, mark)
	check(t, s.Append(frameOf("c")))
	check(t, s.Close())
	wantRest(t, open(t, dir, mark), "c")
	wantRest(t, open(t, dir, nil), "c")
}

func TestDamageIsNamedAndCanBeMovedAway(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, nil)
	var records []string
	for i := range 3 {
		records = append(records, strings.Repeat(strconv.Itoa(i), int(minSize/segmentsPerSpool)))
		check(t, s.Append(frameOf(records[i])))
	}
	check(t, s.Close())
	paths, _ := segmentFiles(dir)
	data, err := os.ReadFile(paths[1])
	check(t, err)
	data[100]++
	check(t, os.WriteFile(paths[1], data, 0o600))

	s = open(t, dir, nil)
	got, mark, err := drain(t, s)
	if len(got) != 1 || err == nil || !strings.Contains(err.Error(), paths[1]+" is damaged") {
		t.Fatalf("got %d records and %v", len(got), err)
	}
	check(t, errors.Join(s.Close(), os.Remove(paths[1])))
	wantRest(t, open(t, dir, mark), records[2])
	wantRest(t, open(t, dir, nil), records[0], records[2])
}

func TestAnotherSpoolsMarkSkipsNothing(t *testing.T) {
	here, there := open(t, t.TempDir(), nil), open(t, t.TempDir(), nil)
	check(t, errors.Join(here.Append(frameOf("a")), there.Append(frameOf("x", "y"))))
	mark := wantRest(t, there, "x", "y")
	check(t, errors.Join(here.Commit(t.Context(), mark), here.Close()))
	wantRest(t, open(t, here.dir, mark), "a")
}

func TestOtherVersionsAreRefused(t *testing.T) {
	dir := t.TempDir()
	if _, err := Open(dir, "test", 0, connector.Mark(`{"spool":2}`), slog.Default()); err == nil {
		t.Error("a later mark was taken")
	}
	check(t, os.WriteFile(filepath.Join(dir, "00000000000000000001.spool"), []byte("weir spool 3\nmore"), 0o600))
	if _, err := Open(dir, "test", 0, nil, slog.Default()); err == nil || !strings.Contains(err.Error(), "version 1") {
		t.Errorf("a later segment gave %v", err)
	}
}

func TestAnEmptySpoolTakesAFrameLargerThanItself(t *testing.T) {
	s, large := open(t, t.TempDir(), nil), strings.Repeat("x", 2*int(minSize))
	check(t, s.Append(frameOf(large)))
	if err := s.Append(frameOf("a")); !errors.Is(err, ErrFull) {
		t.Errorf("got %v", err)
	}
	wantRest(t, s, large)
}

func TestHoldsWhatIsNotCommitted(t *testing.T) {
	t.Parallel()
	flow := t.TempDir()
	dir := filepath.Join(flow, "source-0", "http")
	s := open(t, dir, nil)
	check(t, s.Append(frameOf("a")))
	mark := wantRest(t, s, "a")
	if !Holds(flow) {
		t.Error("a record that was only read is not held")
	}
	s = open(t, dir, mark)
	check(t, s.Commit(t.Context(), mark))
	check(t, s.Close())
	if Holds(flow) || Holds(filepath.Join(flow, "missing")) {
		t.Error("something is held")
	}
}

func TestGoesOnFromASegmentOfVersion1(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	frame := frameOf("a", "b")
	frame.seal(time.Now())
	check(t, os.WriteFile(filepath.Join(dir, "00000000000000000001.spool"), append([]byte("weir spool 1\n"), frame.data...), 0o600))
	s := open(t, dir, nil)
	later := new(Frame)
	later.Describe(About{Topic: "t"})
	later.AddRecord([]byte("c"))
	check(t, s.Append(later))
	wantRest(t, s, "a", "b", "c")
	if paths, _ := segmentFiles(dir); len(paths) != 2 {
		t.Errorf("a remark went into the old segment: %q", paths)
	}
}

func TestCountsTheRecordsOfAMissingSegmentAsLost(t *testing.T) {
	t.Parallel()
	dir, filling := t.TempDir(), strings.Repeat("x", int(minSize)/segmentsPerSpool)
	s := open(t, dir, nil)
	for range 3 {
		check(t, s.Append(frameOf("a", filling)))
	}
	check(t, s.Close())
	paths, _ := segmentFiles(dir)
	check(t, os.Remove(paths[1]))
	s = open(t, dir, nil)
	var lost, count int64
	for count < 4 {
		var chunk connector.Chunk
		check(t, s.Read(t.Context(), &chunk, 10))
		lost += chunk.Lost
		count += int64(chunk.Count)
	}
	if lost != 2 {
		t.Errorf("%d were counted as lost", lost)
	}
}
