package sandbox

import (
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

func TestWhatWasHandedOverStandsInForTheJournal(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "tally.wasm")
	build := exec.Command("go", "build", "-buildmode=c-shared", "-buildvcs=false", "-tags=weirlean", "-o", file, "./testdata/tally")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "GOFLAGS=")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	wasm, err := os.ReadFile(file)
	must(t, err)
	m := load(t, wasm)
	for seed := range uint64(16) {
		var options Options
		if seed >= 12 {
			options = Options{LoadsIdleSlots: true, Config: []byte("false")}
		}
		run := tallyRun{t: t, o: start(t, m, options), want: map[string]byte{}, saved: map[string]byte{}}
		random := rand.New(rand.NewPCG(seed, 0))
		for range 60 {
			key := tallyKeys[random.IntN(len(tallyKeys))]
			switch random.IntN(12) {
			case 0:
				run.give(key, "panic")
			case 1, 2:
				run.give(key, "forget")
			case 3:
				run.save(keyed.Slot([]byte(key)))
			case 4, 5:
				run.checkpoint()
			case 6:
				run.o.journal.cost = run.o.replayLimit() // A base is soon due.
			default:
				run.give(key, "count")
			}
		}
		run.checkpoint()
	}
}

// tallyKeys share two slots.
var tallyKeys = []string{"a\x001", "a\x002", "a\x003", "b\x001", "b\x002"}

// tallyRun has the counts that an operator should have, and those that it has handed over.
type tallyRun struct {
	t           *testing.T
	o           *Operator
	want, saved map[string]byte
}

func (r *tallyRun) give(key, data string) {
	record := keyed.Record(keyed.AppendRecord(nil, 1, []byte(key), nil, []byte(data)))
	record.Stamp(1, 1, false)
	in := Input{Header: abi.Header{Weight: 1}, Records: abi.Records(nil).Append(0, record), Proven: true}
	in.Keyed.Slots.Add(record.Slot())
	result := process(r.t, r.o, in)
	if data == "panic" {
		wantFault(r.t, result, 0, "as asked")
		return
	}
	r.want[key]++
	wantTexts(r.t, result, string([]byte{r.want[key]}))
	if data == "forget" {
		delete(r.want, key)
	}
}

// save takes one change of a slot, and reports whether there are more.
func (r *tallyRun) save(slot uint8) bool {
	saved, err := r.o.Changes(r.t.Context(), slot, 1, nil, nil)
	must(r.t, err)
	for _, data := range saved.Entries.All() {
		if entry := keyed.Entry(data); entry.Deleted() {
			delete(r.saved, string(entry.Key()))
		} else {
			r.saved[string(entry.Key())] = entry.State()[0]
		}
	}
	return saved.More
}

func (r *tallyRun) checkpoint() {
	for _, key := range tallyKeys {
		for more := true; more; {
			more = r.save(keyed.Slot([]byte(key)))
		}
	}
	if !maps.Equal(r.saved, r.want) {
		r.t.Fatalf("it handed over %q, want %q", r.saved, r.want)
	}
	if !r.o.options.LoadsIdleSlots && !r.o.handed.stale && r.o.journal.size > 0 {
		r.t.Fatalf("after a checkpoint the journal has %d bytes", r.o.journal.size)
	}
}
