//go:build !race

package project

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/keying"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// Each language has a keyed probe in testdata, whose state is n, period and mean. Every record
// changes n and mean, and its first letter says what else to do, with the number that follows:
//
//	c  emit the key, n and the times    t  set the timer            x  cancel it
//	e  set the period                   f  forget the key           p  panic
//	r  set the timer, emit and reject
//
// A timer emits, and comes again after a positive period. With -1 it forgets the key, and with -2 it fails.
func TestKeyedConformance(t *testing.T) {
	for _, language := range Languages {
		t.Run(language.Name, func(t *testing.T) {
			t.Parallel()
			probe := load(t, filepath.Join("testdata/keyed", language.Name), language)
			for name, check := range map[string]func(*testing.T, *sandbox.Module){
				"division": checkDivision, "upgrade": checkUpgrade, "timer": checkFailingTimer, "memory": checkKeysAreFreed, "outgrowing": checkOutgrowing,
			} {
				t.Run(name, func(t *testing.T) { check(t, probe) })
			}
		})
	}
}

func keyedRecord(key, data string, at, now int64, ordinal uint64, leads bool) keyed.Record {
	r := keyed.Record(keyed.AppendRecord(nil, at, []byte(key), []byte("extra"), []byte(data)))
	r.Stamp(now, ordinal, leads)
	return r
}

// cluster shares the probe's slots among instances, and keeps what they have saved.
type cluster struct {
	*testing.T
	random    *rand.Rand
	module    *sandbox.Module
	ttl       int64
	instances []*sandbox.Operator
	holders   [keyed.Slots]int
	saved     map[string]keyed.Entry
}

func (c *cluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// checkpoint returns the number of keys that the instances count.
func (c *cluster) checkpoint() (keys int) {
	for slot := range keyed.AllSlots.All() {
		for more := true; more; {
			saved, err := c.instances[c.holders[slot]].Changes(c.Context(), slot, 1+c.random.IntN(200), nil, nil)
			c.check(err)
			for _, content := range saved.Entries.All() {
				entry := keyed.Entry(content)
				if _, known := c.saved[string(entry.Key())]; entry.Deleted() && !known {
					c.Errorf("key %s was deleted, but never saved", entry.Key())
				}
				c.saved[string(entry.Key())] = entry
				if entry.Deleted() {
					delete(c.saved, string(entry.Key()))
				}
			}
			more = saved.More
			if !more {
				keys += saved.Keys
			}
		}
	}
	return keys
}

func (c *cluster) load(instance int, wanted func(slot uint8) bool) {
	var entries abi.Records
	for _, key := range slices.Sorted(maps.Keys(c.saved)) {
		if wanted(c.saved[key].Slot()) {
			entries = entries.Append(0, c.saved[key])
		}
	}
	c.check(c.instances[instance].Load(c.Context(), entries, nil))
}

// move comes after a checkpoint. The slot's last holder is left a copy, which it must not act on.
func (c *cluster) move(slot uint8, to int) {
	c.check(c.instances[to].Drop(c.Context(), slot, nil))
	c.load(to, func(s uint8) bool { return s == slot })
	c.holders[slot] = to
}

// restart comes after a checkpoint.
func (c *cluster) restart(instance int) {
	c.instances[instance] = start(c.T, c.module, sandbox.Options{TTL: time.Duration(c.ttl)})
	c.load(instance, func(slot uint8) bool { return c.holders[slot] == instance })
}

func (c *cluster) process(flags abi.Flags, header keyed.Header, records []keyed.Record) sandbox.Result {
	var parts []sandbox.Result
	for i, instance := range c.instances {
		in := sandbox.Input{Header: abi.Header{Flags: flags}, Keyed: header}
		in.Keyed.Split = len(c.instances) > 1
		for slot, holder := range c.holders {
			if holder == i {
				in.Keyed.Slots.Add(uint8(slot))
			}
		}
		for origin, r := range records {
			if in.Keyed.Slots.Has(r.Slot()) {
				in.Records = in.Records.Append(uint32(origin), r)
			}
		}
		part, err := instance.Process(c.Context(), in, nil)
		c.check(err)
		parts = append(parts, part)
	}
	return keying.Merge(nil, parts)
}

// drawKeys returns keys of which many share a slot, and some sort otherwise in UTF-16.
func drawKeys() []string {
	keys := []string{`null`, `"é"`, `"\uffff"`, "\"\uffff\"", `"😀"`, `[1,"a"]`, `1`, `10`}
	for i := 0; len(keys) < 40; i++ {
		if key := fmt.Sprintf(`"s%d"`, i); keyed.Slot([]byte(key)) < 2 {
			keys = append(keys, key)
		}
	}
	return keys
}

func drawCommand(random *rand.Rand, now int64) string {
	switch n := random.IntN(200); {
	case n == 0:
		return "p"
	case n < 70:
		return fmt.Sprint("t", (now-10+random.Int64N(150))/5*5)
	case n < 85:
		return fmt.Sprint("e", []int{-1, 0, 15, 40}[random.IntN(4)])
	case n < 100:
		return fmt.Sprint("r", now)
	case n < 110:
		return "x"
	case n < 120:
		return "f"
	}
	return "c"
}

// checkDivision holds instances that share, move, save and reload their keys to one thread's output.
func checkDivision(t *testing.T, probe *sandbox.Module) {
	keys := drawKeys()
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := &cluster{T: t, random: random, module: probe, ttl: int64(seed/3) * 90, saved: map[string]keyed.Entry{}}
		c.instances = make([]*sandbox.Operator, 1+seed%3)
		for slot := range c.holders {
			c.holders[slot] = slot % len(c.instances)
		}
		for i := range c.instances {
			c.restart(i)
		}
		m := &model{ttl: c.ttl, keys: map[string]*modelKey{}}
		header := keyed.Header{Now: 100, EventTime: seed%2 == 0}
		var ordinal uint64
		for batches := 40; batches > 0; batches-- {
			var records []keyed.Record
			for range random.IntN(50) {
				header.Now += random.Int64N(3)
				ordinal++
				at := header.Now - 20 + random.Int64N(30)
				r := keyedRecord(keys[random.IntN(len(keys))], drawCommand(random, header.Now), at, header.Now, ordinal, at > header.Now+4)
				records = append(records, r)
				m.record(r)
			}
			header.Now += random.Int64N(20)
			m.advance(header.Now)
			var flags abi.Flags
			if batches == 1 {
				flags = abi.EndOfInput
				m.end(header.EventTime)
			}
			m.compare(t, c.process(flags, header, records), records)
			if batches > 1 && random.IntN(3) == 0 {
				c.shuffle(m, keys)
			}
		}
	}
}

func (c *cluster) shuffle(m *model, keys []string) {
	c.Helper()
	if counted := c.checkpoint(); counted != len(m.keys) || !slices.Equal(slices.Sorted(maps.Keys(c.saved)), slices.Sorted(maps.Keys(m.keys))) {
		c.Fatalf("%d keys are counted and %d saved, of %d", counted, len(c.saved), len(m.keys))
	}
	c.move(keyed.Slot([]byte(keys[c.random.IntN(len(keys))])), c.random.IntN(len(c.instances)))
	if c.random.IntN(4) == 0 {
		c.restart(c.random.IntN(len(c.instances)))
	}
}

func (m *model) compare(t *testing.T, result sandbox.Result, records []keyed.Record) {
	t.Helper()
	var rejected []uint64
	for _, r := range result.Rejected {
		rejected = append(rejected, r.Ordinal)
		if string(r.Bytes) != string(records[r.Origin].Data()) {
			t.Errorf("set aside %q for %q", r.Bytes, records[r.Origin].Data())
		}
	}
	if got := texts(result); !slices.Equal(got, m.outputs) || result.Count != len(got) || !slices.Equal(rejected, m.rejected) {
		t.Fatalf("emitted %d:\n%q, want\n%q\nand set aside %.300v, want %v", result.Count, got, m.outputs, result.Rejected, m.rejected)
	}
	m.outputs = nil
	m.rejected = nil
}

func processKeyed(t *testing.T, o *sandbox.Operator, now int64, records ...keyed.Record) (sandbox.Result, error) {
	in := sandbox.Input{Keyed: keyed.Header{Now: now, Slots: keyed.AllSlots}}
	for origin, r := range records {
		in.Records = in.Records.Append(uint32(origin), r)
	}
	return o.Process(t.Context(), in, nil)
}

func checkUpgrade(t *testing.T, probe *sandbox.Module) {
	entry := func(key, state string) []byte {
		return keyed.AppendEntry(nil, []byte(key), []byte(state), 1, keyed.NoTimer)
	}
	o := start(t, probe, sandbox.Options{})
	if _, err := processKeyed(t, o, 1, keyedRecord(`"a"`, "c", 1, 1, 1, false)); err != nil {
		t.Fatal(err)
	}
	saved, err := o.Changes(t.Context(), keyed.Slot([]byte(`"a"`)), 1000, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	_, own, _ := saved.Entries.Next()
	withDropped := strings.Replace(string(keyed.Entry(own).State()), "{", `{"old":[1],`, 1)

	for state, want := range map[string]string{
		`{"n":41}`: `"b" 42 `, withDropped: `"b" 2 `,
		`{"n":"41"}`: "", `{"n":1.5}`: "", `[41]`: "", `{"n":`: "", `{"count":41,"period":0,"mean":0}`: "",
	} {
		o := start(t, probe, sandbox.Options{})
		entries := abi.Records{}.Append(0, own).Append(0, entry(`"b"`, `{"n":7}`)).Append(0, keyed.AppendDeleted(nil, []byte(`"a"`))).Append(0, entry(`"b"`, state))
		err := o.Load(t.Context(), entries, nil)
		if refusal, refused := errors.AsType[*sandbox.StateError](err); want == "" {
			if !refused || refusal.Key != `"b"` || strings.Contains(state, "count") != strings.Contains(refusal.Reason, `it has "count"`) {
				t.Errorf("%s: %v", state, err)
			}
			continue
		}
		result, failure := processKeyed(t, o, 2, keyedRecord(`"b"`, "c", 2, 2, 1, false), keyedRecord(`"a"`, "c", 2, 2, 2, false))
		if err := errors.Join(err, failure); err != nil {
			t.Fatalf("%s: %v", state, err)
		}
		wantRecords(t, result, want+"2 2 -1", `"a" 1 2 2 -1`)
	}
}

// checkFailingTimer sees that the record before which a timer fails is not blamed for it.
func checkFailingTimer(t *testing.T, probe *sandbox.Module) {
	_, err := processKeyed(t, start(t, probe, sandbox.Options{}), 9,
		keyedRecord(`"a"`, "e-2", 1, 1, 1, false), keyedRecord(`"a"`, "t5", 1, 1, 2, false), keyedRecord(`"b"`, "c", 9, 9, 3, false))
	if err == nil || !strings.Contains(err.Error(), `in a timer: key "a": broken`) {
		t.Errorf("got %v", err)
	}
}

// checkKeysAreFreed passes more keys than would fit, with no checkpoint to help.
func checkKeysAreFreed(t *testing.T, probe *sandbox.Module) {
	o := start(t, probe, sandbox.Options{TTL: 50, Memory: 16 << 20})
	padding := strings.Repeat("k", 2000)
	for now := int64(0); now < 12_000; {
		var records []keyed.Record
		for range 100 {
			now++
			records = append(records, keyedRecord(fmt.Sprintf(`"%d%s"`, now, padding), []string{"x", "x", "f", "r0"}[now%4], now, now, uint64(now), false))
		}
		if result, err := processKeyed(t, o, now, records...); err != nil || len(result.Rejected) != 25 {
			t.Fatalf("at %d: %d set aside, %v", now, len(result.Rejected), err)
		}
	}
}

// checkOutgrowing sees that no record is blamed for a memory that other keys have filled.
func checkOutgrowing(t *testing.T, probe *sandbox.Module) {
	o := start(t, probe, sandbox.Options{Memory: 16 << 20})
	padding := strings.Repeat("k", 20_000)
	for now := int64(1); ; now++ {
		result, err := processKeyed(t, o, now, keyedRecord(fmt.Sprintf(`"%d%s"`, now, padding), "x", now, now, uint64(now), false))
		if len(result.Rejected) > 0 || err != nil && !strings.Contains(err.Error(), "raise the stage's `memory`") {
			t.Fatalf("key %d: %d set aside, %v", now, len(result.Rejected), err)
		}
		if err != nil {
			return
		}
	}
}
