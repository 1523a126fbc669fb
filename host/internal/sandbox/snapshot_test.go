package sandbox

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/flow/saved"
	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/host/internal/scratch"
)

func TestSnapshotRestoresInAnotherProcess(t *testing.T) {
	const handover = "SANDBOX_TEST_HANDOVER"
	next := batch("count", "runtime", "world", "sleep", "runtime")
	next.Header.Clock += 5e9
	if dir := os.Getenv(handover); dir != "" {
		read := func(name string) []byte {
			content, err := os.ReadFile(filepath.Join(dir, name))
			must(t, err)
			return content
		}
		o := start(t, load(t, read("module")), Options{Snapshot: listOf(read("0"), read("1"))})
		must(t, os.WriteFile(filepath.Join(dir, "output"), process(t, o, next).Records, 0o600))
		return
	}

	o, dir := start(t, goGuest(t, statefulGo), Options{}), t.TempDir()
	process(t, o, batch("a", "b"))
	new(shelf).add(t, snapshotOf(t, o))
	process(t, o, batch("a", "runtime", "sleep"))
	for i, c := range snapshotOf(t, o) {
		must(t, os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), contentOf(t, c), 0o600))
	}
	wasm, _ := goWasm()
	must(t, os.WriteFile(filepath.Join(dir, "module"), wasm, 0o600))
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), handover+"="+dir)
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	got, err := os.ReadFile(filepath.Join(dir, "output"))
	must(t, err)
	if want := process(t, o, next).Records; !slices.Equal(got, want) || !strings.Contains(string(got), "a:2 b:1") {
		t.Errorf("the other process gave %q, want %q", got, want)
	}
}

func TestSnapshotHoldsWhatMemoryDoesNot(t *testing.T) {
	const vector, erased = 1, 8192
	high := w.Join(w.GetGlobal(vector), w.Code{0xfd, 27, 3})
	module := w.Operator{
		Stateful: true,
		OnRecord: w.Join(w.SetGlobal(vector, w.GetGlobal(vector), high, w.I32(5), w.Add, w.Code{0xfd, 28, 3}), w.Store(w.I32(erased), 0, w.I32(0))),
		OnPoison: w.Join(w.I32(100), w.I32(0), w.I32(4), w.Op(0xfc, 8, 1, 0), w.Op(0xfc, 9, 1)), // copies a segment, then drops it
		OnEnd:    w.Join(w.EmitValue(high), w.EmitValue(w.Load(w.I32(erased), 0))),
		Helper:   w.SetGlobal(vector, w.I32(100), w.Code{0xfd, 17}),
	}.Module()
	module.Start = w.U32(w.Helper)
	module.Globals = append(module.Globals, w.Join(w.Code{0x7b, 1, 0xfd, 12}, make(w.Code, 16), w.End))
	module.Data = []w.Code{w.DataAt(erased, "data"), w.Join(w.Code{1}, w.Sized("once"))}
	m := load(t, module.Bytes())
	o := start(t, m, Options{})
	wantTexts(t, process(t, o, batch("!")), "!", seen(105), seen(0))

	for _, snapshot := range []chunk.List{snapshotOf(t, o), version1Of(t, o)} {
		result := process(t, start(t, m, Options{Snapshot: snapshot}), batch("!"))
		wantFault(t, result, 0, "out of bounds")
		wantTexts(t, result, seen(105), seen(0))
	}
}

func TestBadSnapshotsAreRefused(t *testing.T) {
	m := load(t, w.Operator{Stateful: true, OnRecord: w.Join(w.I32(8), w.MemoryGrow, w.Drop), OnEnd: reportSeen}.Bytes())
	o := start(t, m, Options{})
	process(t, o, batch("a"))
	snapshot := snapshotOf(t, o)

	_, err := load(t, w.Operator{Stateful: true}.Bytes()).Start(t.Context(), Options{Snapshot: snapshot})
	wantError(t, err, "fits only the same bytes")
	_, err = m.Start(t.Context(), Options{Snapshot: snapshot, Memory: 10 * pageSize})
	wantError(t, err, "holds 1 MiB", "raise `memory`")
	content := contentOf(t, snapshot[0])
	newer := slices.Clone(content)
	newer[len(snapshotMagic)]++
	_, err = m.Start(t.Context(), Options{Snapshot: listOf(newer)})
	wantError(t, err, "has version 4.")

	for i := range min(len(content), 300) {
		if _, err := m.Start(t.Context(), Options{Snapshot: listOf(content[:i])}); err == nil {
			t.Fatalf("the first %d of %d bytes were accepted", i, len(content))
		}
		// A chunk's name is its checksum, so only a faulty writer gets this far. It must not crash the host.
		flipped := slices.Clone(content)
		flipped[i] ^= 0x80
		if restored, err := m.Start(t.Context(), Options{Snapshot: listOf(flipped)}); err == nil {
			restored.Close()
		}
	}
}

func TestASnapshotOfVersion1RestoresAndIsReplaced(t *testing.T) {
	t.Parallel()
	m := goGuest(t, statefulGo)
	o := start(t, m, Options{})
	process(t, o, batch("a", "b", "a"))
	old := version1Of(t, o)
	restored := start(t, m, Options{Snapshot: old})
	process(t, restored, batch("b", "panic")) // The fault restores it again.
	snapshot := snapshotOf(t, restored)
	if slices.ContainsFunc(snapshot, func(c *chunk.Chunk) bool { return slices.Contains(old, c) }) {
		t.Error("a chunk of version 1 is still in use")
	}
	if got := texts(process(t, start(t, m, Options{Snapshot: snapshot}), batch("count"))); !strings.Contains(got[0], "a:2 b:2") {
		t.Errorf("the counts are %q", got)
	}
}

// The test writes to the guest's memory itself, in runs that are now and then zero.
func TestSnapshotsCostWhatChangedAndRestoreExactly(t *testing.T) {
	t.Parallel()
	const pages, rounds = 160, 120
	m := load(t, w.Operator{Stateful: true}.Bytes())
	o := start(t, m, Options{})
	must(t, o.guest.growTo(pages*pageSize))
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	_, _ = source.Read(o.guest.memory.data[pageSize*pages/4:])
	var store shelf
	whole := store.add(t, snapshotOf(t, o))
	var changed, stored int
	for round := range rounds {
		for range 20 {
			run := o.guest.memory.data[random.IntN(pageSize*(pages-1)):][:random.IntN(16<<10)]
			clear(run)
			if random.IntN(4) > 0 {
				_, _ = source.Read(run)
			}
			changed += len(run)
		}
		if round%3 == 0 {
			o.meter.begin(t.Context(), nil)
			must(t, o.rebase(false))
			continue
		}
		snapshot := snapshotOf(t, o)
		stored += store.add(t, snapshot)
		if len(snapshot) > spareChunks+8 || store.size() > 2*pages*pageSize {
			t.Fatalf("round %d: the snapshot has %d chunks of %d bytes", round, len(snapshot), store.size())
		}
		if round%20 == 1 {
			restored := start(t, m, Options{Snapshot: snapshot})
			if !bytes.Equal(restored.guest.memory.data, o.guest.memory.data) {
				t.Fatalf("round %d: the memory differs", round)
			}
			o = restored
		}
	}
	if stored > 3*changed {
		t.Errorf("%d bytes were stored for %d that changed, in a state of %d", stored, changed, whole)
	}
	if idle := store.add(t, snapshotOf(t, o)) + store.add(t, snapshotOf(t, o)); idle > whole/4 {
		t.Errorf("with no change, %d bytes were stored", idle)
	}
}

func TestALongJournalIsReplayed(t *testing.T) {
	t.Parallel()
	o := start(t, load(t, w.Operator{Stateful: true, OnPoison: w.Unreachable, OnEnd: reportSeen}.Bytes()), Options{})
	must(t, o.guest.growTo(64<<20))
	const batches = 300
	for range batches {
		o.journal.cost = 0
		process(t, o, batch(strings.Repeat("x", 32<<10)))
	}
	if len(o.journal.earlier) < 2 {
		t.Fatalf("the journal has %d earlier parts", len(o.journal.earlier))
	}
	wantTexts(t, process(t, o, batch("!")), seen(batches))
}

// shelf remembers chunks as a checkpoint store does.
type shelf map[saved.Chunk]bool

// add returns the bytes that were new.
func (s *shelf) add(tb testing.TB, chunks chunk.List) (added int) {
	tb.Helper()
	before := *s
	*s = shelf{}
	for _, c := range chunks {
		name, err := c.Pack()
		must(tb, err)
		if !before[name] {
			added += name.Size
		}
		(*s)[name] = true
	}
	return added
}

func (s shelf) size() (size int) {
	for name := range s {
		size += name.Size
	}
	return size
}

func snapshotOf(tb testing.TB, o *Operator) chunk.List {
	tb.Helper()
	chunks, err := o.Snapshot(tb.Context(), nil)
	must(tb, err)
	tb.Cleanup(chunks.Release)
	return chunks
}

func contentOf(tb testing.TB, c *chunk.Chunk) []byte {
	tb.Helper()
	content, err := c.Content()
	must(tb, err)
	return content
}

func listOf(contents ...[]byte) (chunks chunk.List) {
	for _, content := range contents {
		chunks = append(chunks, chunk.New(&scratch.Space{}, content))
	}
	return chunks
}

// version1Of encodes an operator as the first release did. The recorded data folders have that release's own bytes.
func version1Of(t *testing.T, o *Operator) chunk.List {
	t.Helper()
	o.meter.begin(t.Context(), nil)
	head, err := o.guest.head(o.module.hash)
	must(t, err)
	const headerSize = 44
	head[len(snapshotMagic)] = 1
	head = head[:len(head)-4-binary.Size(o.guest.descriptors)]
	var present, blocks []byte
	for content := range slices.Chunk(o.guest.memory.data, version1Block) {
		present = append(present, 0)
		if bytes.Count(content, []byte{0}) < version1Block {
			present[len(present)-1] = 1
			blocks = append(blocks, content...)
		}
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithWindowSize(1<<20), zstd.WithSingleSegment(false))
	must(t, err)
	state := slices.Concat(head[headerSize:len(head)-4], le.AppendUint32(nil, uint32(len(present))), present, blocks)
	whole := encoder.EncodeAll(state, slices.Concat(head[:headerSize], []byte{1}))
	return listOf(slices.Collect(slices.Chunk(whole, max(64, len(whole)/5)))...)
}

func TestInstancesKeepTheirOwnChangesToTheModulesData(t *testing.T) {
	t.Parallel()
	const changed, constant = 6 * pageSize, 7 * pageSize
	module := w.Operator{
		Stateful: true,
		OnRecord: w.Store(w.I32(changed), 0, w.Load(w.I32(changed), 0), w.I32(1), w.Add),
		OnEnd:    w.Join(w.EmitValue(w.Load(w.I32(changed), 0)), w.EmitValue(w.Load(w.I32(constant), 0))),
	}.Module()
	module.Data = []w.Code{w.DataAt(changed, seen(10)), w.DataAt(constant, seen(77))}
	m := load(t, module.Bytes())
	first, second := start(t, m, Options{}), start(t, m, Options{})
	process(t, first, batch("a"))
	restored := start(t, m, Options{Snapshot: snapshotOf(t, first)})
	wantTexts(t, process(t, first, batch("b")), "b", seen(12), seen(77))
	wantTexts(t, process(t, restored, batch()), seen(11), seen(77))
	wantTexts(t, process(t, second, batch()), seen(10), seen(77))
}
