package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/statefile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// home makes chunks of random bytes, and counts those that are fetched.
type home struct {
	source  *rand.ChaCha8
	packed  map[saved.Chunk][]byte
	fetched int
}

func newHome() *home {
	return &home{source: rand.NewChaCha8([32]byte{}), packed: map[saved.Chunk][]byte{}}
}

func (h *home) chunk(size int) saved.Chunk {
	content := make([]byte, size)
	_, _ = h.source.Read(content)
	name, packed := chunk.Pack(content)
	h.packed[name] = packed
	return name
}

func (h *home) fetch(missing []saved.Chunk, keep func(saved.Chunk, []byte) error) error {
	for _, name := range missing {
		h.fetched++
		if err := keep(name, h.packed[name]); err != nil {
			return err
		}
	}
	return nil
}

func (h *home) save(s *Store, c saved.Checkpoint) error {
	if err := s.Gather(chunksOf(c), h.fetch); err != nil {
		return err
	}
	return s.Write(c)
}

func (h *home) wantChunks(t *testing.T, s *Store, c saved.Checkpoint) {
	t.Helper()
	for _, name := range chunksOf(c) {
		if got, err := s.Read(name); err != nil || !bytes.Equal(got, h.packed[name]) {
			t.Fatalf("a chunk of checkpoint %d came back wrong: %v", c.Next, err)
		}
	}
}

func checkpointOf(next int, chunks ...saved.Chunk) saved.Checkpoint {
	return saved.Checkpoint{Next: uint64(next), Steps: map[string]saved.Step{"stage": {Snapshot: slices.Clone(chunks)}, "sink": {Mark: []byte("mark")}}}
}

func newStore(t *testing.T) *Store {
	t.Helper()
	s, _, found, err := Open(filepath.Join(t.TempDir(), "flow", "checkpoint"))
	if err != nil || found {
		t.Fatal(found, err)
	}
	return s
}

func reopen(t *testing.T, path string) (*Store, saved.Checkpoint) {
	t.Helper()
	s, c, found, err := Open(path)
	if err != nil || !found {
		t.Fatal(found, err)
	}
	return s, c
}

// disk counts what is written, and fails where it is told to. Each change calls crash first.
type disk struct {
	written int
	fails   func() bool
	// durable is each file as of its last sync.
	durable map[string][]byte
	crash   func(path string)
}

var errFull = errors.New("the disk is full")

type diskFile struct {
	handle
	*disk
	path string
}

func (d *disk) under(s *Store) {
	s.open = func(path string, flag int) (handle, error) {
		file, err := openFile(path, flag)
		if before, err := os.ReadFile(path); err == nil && d.durable != nil && (d.durable[path] == nil || flag&os.O_TRUNC != 0) {
			d.durable[path] = before
		}
		return diskFile{file, d, path}, err
	}
}

func (f diskFile) WriteAt(data []byte, offset int64) (int, error) {
	if f.fails != nil && f.fails() {
		if offset > 0 { // The first sector is written whole or not at all.
			_, _ = f.handle.WriteAt(data[:len(data)/2], offset)
		}
		return 0, errFull
	}
	f.written += len(data)
	n, err := f.handle.WriteAt(data, offset)
	if f.crash != nil {
		f.crash(f.path)
	}
	return n, err
}

func (f diskFile) Sync() (err error) {
	if f.fails != nil && f.fails() {
		return errFull
	}
	if f.durable != nil {
		f.durable[f.path], err = os.ReadFile(f.path)
	}
	return err
}

func TestOnlyNewChunksAreFetchedAndTheFileStaysSmall(t *testing.T) {
	t.Parallel()
	const size, kept, rounds = 64 << 10, 20, 200
	s, h := newStore(t), newHome()
	var d disk
	d.under(s)
	var chunks []saved.Chunk
	for range kept {
		chunks = append(chunks, h.chunk(size))
	}
	for round := range rounds {
		chunks[round%5] = h.chunk(size)
		must(t, h.save(s, checkpointOf(round, chunks...)))
		if info, err := os.Stat(s.path); err != nil || info.Size() > 2*(kept+1)*size+tolerated {
			t.Fatalf("round %d: %v, %v", round, info.Size(), err)
		}
	}
	if h.fetched != kept+rounds-1 || d.written > 2*rounds*size {
		t.Errorf("%d chunks were fetched, and %d bytes written", h.fetched, d.written)
	}
	s, c := reopen(t, s.path)
	if want := checkpointOf(rounds-1, chunks...); !reflect.DeepEqual(c, want) {
		t.Errorf("read %+v, want %+v", c, want)
	}
	h.wantChunks(t, s, c)
}

// crashTest returns a check that last, or a later checkpoint, is in a copy of the
// file that has lost all that was not synced, or all of that but its first sector.
func (d *disk) crashTest(t *testing.T, path string, last *saved.Checkpoint) func(written string) {
	crashed := filepath.Join(t.TempDir(), "checkpoint")
	return func(written string) {
		if written != path {
			delete(d.durable, path) // It is not written again until the draft has replaced it.
			return
		}
		now, err := os.ReadFile(path)
		must(t, err)
		for _, survived := range []int64{0, firstOffset} {
			_ = os.Remove(crashed) // Overwriting a file would wait for the disk.
			must(t, os.WriteFile(crashed, slices.Concat(now[:survived], d.durable[path][survived:]), 0o600))
			if _, c := reopen(t, crashed); c.Next < last.Next {
				t.Fatalf("checkpoint %d is back, after %d", c.Next, last.Next)
			}
		}
	}
}

func TestFaultsAndCrashesLeaveTheLastCheckpointOrALaterOne(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, h := newStore(t), newHome()
		last := checkpointOf(0, h.chunk(100), h.chunk(100), h.chunk(100))
		must(t, h.save(s, last))
		d := &disk{fails: func() bool { return random.IntN(8) == 0 }, durable: map[string][]byte{}}
		d.crash = d.crashTest(t, s.path, &last)
		d.under(s)
		for next := 1; next < 40; next++ {
			chunks := chunksOf(last)
			chunks[random.IntN(len(chunks))] = h.chunk(random.IntN(200 << 10))
			c := checkpointOf(next, chunks...)
			if random.IntN(5) == 0 { // The home is lost, and the flow goes back.
				_ = s.Gather(chunks, h.fetch)
				c = last
			} else {
				for s.Gather(chunks, h.fetch) != nil {
					h.wantChunks(t, s, last)
				}
			}
			for err := s.Write(c); err != nil; err = s.Write(c) {
				if !errors.Is(err, errFull) {
					t.Fatalf("seed %d: %v", seed, err)
				}
				h.wantChunks(t, s, last)
			}
			last = c
			if random.IntN(5) == 0 {
				s, c = reopen(t, s.path)
				d.under(s)
			}
			if !reflect.DeepEqual(c, last) {
				t.Fatalf("seed %d: read %+v, want %+v", seed, c, last)
			}
			h.wantChunks(t, s, last)
		}
	}
}

func TestAGatherThatFailedGoesOnWhereItStopped(t *testing.T) {
	t.Parallel()
	s, h := newStore(t), newHome()
	c := checkpointOf(1, h.chunk(10), h.chunk(10), h.chunk(10))
	err := s.Gather(chunksOf(c), func(missing []saved.Chunk, keep func(saved.Chunk, []byte) error) error {
		return errors.Join(h.fetch(missing[:2], keep), errors.New("the link is down"))
	})
	if err == nil || s.Write(c) == nil {
		t.Fatal("a checkpoint was stored without its last chunk")
	}
	must(t, h.save(s, c))
	if h.fetched != 3 {
		t.Errorf("%d chunks were fetched", h.fetched)
	}
}

func TestADraftThatACrashLeftIsCollected(t *testing.T) {
	t.Parallel()
	s, h := newStore(t), newHome()
	must(t, h.save(s, checkpointOf(1, h.chunk(2*tolerated))))
	must(t, s.Gather([]saved.Chunk{h.chunk(10)}, h.fetch))
	before, _ := os.ReadDir(filepath.Dir(s.path))
	_, c := reopen(t, s.path)
	if after, _ := os.ReadDir(filepath.Dir(s.path)); c.Next != 1 || len(before) != 2 || len(after) != 1 {
		t.Errorf("checkpoint %d came back, and %v became %v", c.Next, before, after)
	}
}

func TestAFileThatWasDeletedIsWrittenAgain(t *testing.T) {
	t.Parallel()
	s, h := newStore(t), newHome()
	c := checkpointOf(1, h.chunk(10))
	must(t, h.save(s, c))
	must(t, os.Remove(s.path))
	must(t, h.save(s, c))
	s, _ = reopen(t, s.path)
	h.wantChunks(t, s, c)
}

func TestDamageAndLaterVersionsAreRefusedByName(t *testing.T) {
	t.Parallel()
	s, h := newStore(t), newHome()
	must(t, h.save(s, checkpointOf(1, h.chunk(10))))
	good, err := os.ReadFile(s.path)
	must(t, err)
	refused := func(data []byte, want string) {
		t.Helper()
		must(t, os.WriteFile(s.path, data, 0o600))
		if _, _, _, err := Open(s.path); err == nil || !strings.Contains(err.Error(), s.path+": the checkpoint file "+want) {
			t.Fatalf("%q gave %v", data, err)
		}
	}
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 0x40
		refused(flipped, "is damaged")
		refused(good[:i], "is damaged")
	}
	refused(bytes.Replace(good, heading, []byte("weir checkpoint 3\n"), 1), "has version 3")
}

func TestATemporaryStoreMakesNoFileUntilThereIsState(t *testing.T) {
	t.Parallel()
	dir, h := filepath.Join(t.TempDir(), "flow"), newHome()
	s := Temporary(filepath.Join(dir, "handover"))
	must(t, s.Write(checkpointOf(1)))
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
	c := checkpointOf(2, h.chunk(10))
	must(t, h.save(s, c))
	h.wantChunks(t, s, c)
}

// firstRelease is the JSON of version 1 with every field set.
const firstRelease = `{"generation":7,"next":12,"clock":99,"done":true,"positions":[{"offset":5},null],
"totals":{"read":10,"shed":1,"missed":2,"rejected":3,"written":4,"shed_at_splits":5,"latency":{"bins":{"300":4},"seconds":0.5},
"steps":{"stage":{"batches":1,"in":2,"out":3,"out_bytes":4,"cpu":5,"in_in":6,"in_cpu":7,"idle_cpu":8,"rejected":9,"faults":10,"late":11,"hosts":{"a":2}}}},
"rejects":{"path":"/r","size":8},"homes":{"sink":"b","stage":"a"},"stopped":true,"keys":["sink","stage"]}`

// migrated is the same in version 2, whose names this pins.
const migrated = `{"generation":7,"next":12,"clock":99,"done":true,"stopped":true,"positions":[{"mark":{"offset":5}},{}],
"totals":{"read":10,"shed":1,"missed":2,"rejected":3,"written":4,"shed_at_splits":5,"latency":{"bins":{"300":4},"seconds":0.5}},
"rejects":{"path":"/r","size":8},"steps":{"sink":{"home":"b","mark":"e30=","totals":{}},"stage":{"home":"a","snapshot":%s,
"totals":{"batches":1,"in":2,"out":3,"out_bytes":4,"cpu":5,"in_in":6,"in_cpu":7,"idle_cpu":8,"rejected":9,"faults":10,"late":11,"hosts":{"a":2}}}}}`

func TestVersion1IsMigratedWholeByTheNextWrite(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "checkpoint")
	snapshot := append([]byte(version1Snapshot), bytes.Repeat([]byte("state"), chunk.Size/2)...)
	must(t, statefile.Format[json.RawMessage]{Kind: "checkpoint", Version: 1}.Write(path, []byte(firstRelease), []byte("{}"), snapshot))
	for _, heading := range []string{"weir checkpoint 1\n", "weir checkpoint 2\n"} {
		s, c := reopen(t, path)
		if data, _ := os.ReadFile(path); !bytes.HasPrefix(data, []byte(heading)) {
			t.Fatalf("the file starts with %.20q", data)
		}
		var state []byte
		for _, name := range c.Steps["stage"].Snapshot {
			packed, err := s.Read(name)
			must(t, err)
			content, err := chunk.Unpack(packed)
			must(t, err)
			state = append(state, content...)
		}
		names, _ := json.Marshal(c.Steps["stage"].Snapshot)
		got, _ := json.Marshal(c)
		if want := fmt.Sprintf(strings.ReplaceAll(migrated, "\n", ""), names); string(got) != want || !bytes.Equal(state, snapshot) {
			t.Fatalf("got %s with %d bytes of state, want %s", got, len(state), want)
		}
		must(t, s.Write(c))
	}
}
