//go:build !wasm

package optest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// Keyed is both stages of a keyed built-in, with all that a host does between them.
// Two instances of the first take turns, as on two hosts.
type Keyed struct {
	// TTL is the stage's.
	TTL time.Duration

	t           *testing.T
	first, last sdk.Setup
	config      string
	fronts      [2]*sdk.Harness

	holders []*sdk.Harness
	owners  [keyed.Slots]int
	// log has each slot's saved entries, oldest first.
	log [keyed.Slots]abi.Records
	// random is nil unless slots move. moving are those that are loaded ahead on the holder target.
	random *rand.Rand
	moving keyed.SlotSet
	target int

	stamper
}

// StartKeyed starts one instance, whose state is not asked for.
func StartKeyed(t *testing.T, first, last sdk.Setup, config string) *Keyed {
	t.Helper()
	k := &Keyed{t: t, first: first, last: last, holders: make([]*sdk.Harness, 1), stamper: stamper{now: keyed.Never}}
	if err := k.restart(config); err != nil {
		t.Fatalf("%s: %v", config, err)
	}
	return k
}

// Churn has the slots move among three instances between batches, and all of those be lost at times.
func (k *Keyed) Churn(seed uint64) *Keyed {
	k.random = rand.New(rand.NewPCG(seed, 16))
	k.holders = make([]*sdk.Harness, 3)
	k.check(k.restart(k.config))
	return k
}

func (k *Keyed) check(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatalf("%s: %v", k.config, err)
	}
}

// Upgrade goes on with another config, unless that cannot read the state.
func (k *Keyed) Upgrade(config string) error {
	k.save()
	return k.restart(config)
}

func (k *Keyed) restart(config string) (err error) {
	next := *k
	next.config = config
	next.moving = keyed.SlotSet{}
	next.holders = make([]*sdk.Harness, len(k.holders))
	for i := range next.fronts {
		if next.fronts[i], err = (sdk.Service{Setup: k.first}).Harness(config); err != nil {
			return err
		}
	}
	for i := range next.holders {
		if next.holders[i], err = (sdk.Service{Setup: k.last, Stateful: true, Keyed: true}).Harness(config); err != nil {
			return err
		}
	}
	for slot, owner := range k.owners {
		if err := next.holders[owner].Load(k.log[slot]); err != nil {
			return err
		}
	}
	next.useRules(next.holders[0].Rules)
	*k = next
	return nil
}

// save takes a checkpoint, and passes it on to the holder that slots are moving to.
func (k *Keyed) save() {
	for slot, owner := range k.owners {
		changes, err := k.holders[owner].Changes(uint8(slot))
		k.check(err)
		if len(changes) == 0 {
			continue
		}
		if k.moving.Has(uint8(slot)) {
			k.check(k.holders[k.target].Load(changes))
		}
		k.log[slot] = append(compact(k.log[slot]), changes...)
	}
}

func compact(log abi.Records) (live abi.Records) {
	newest := map[string]keyed.Entry{}
	for _, entry := range log.All() {
		newest[string(keyed.Entry(entry).Key())] = entry
	}
	for _, name := range slices.Sorted(maps.Keys(newest)) {
		if !newest[name].Deleted() {
			live = live.Append(0, newest[name])
		}
	}
	return live
}

// State returns what is saved now, in order, as lines of a key and a state.
func (k *Keyed) State() (lines []string) {
	k.t.Helper()
	k.save()
	for _, log := range k.log {
		for _, content := range compact(log).All() {
			entry := keyed.Entry(content)
			key, _, _ := bytes.Cut(entry.Key(), []byte{0})
			if !json.Valid(key) || !json.Valid(entry.State()) {
				k.t.Errorf("the state of %s is not JSON: %s", key, entry.State())
			}
			lines = append(lines, string(key)+" "+string(entry.State()))
		}
	}
	slices.Sort(lines)
	return lines
}

func (k *Keyed) churn() {
	switch k.random.IntN(8) {
	case 0:
		k.check(k.Upgrade(k.config))
	case 1:
		k.save()
	case 2, 3, 4:
		k.move()
	}
}

// move ends the move that is under way, and begins another. A host may be slow to drop what it has given away, so half of that stays.
func (k *Keyed) move() {
	k.save()
	for slot := range k.moving.All() {
		if slot%2 == 0 {
			k.holders[k.owners[slot]].Drop(slot)
		}
		k.owners[slot] = k.target
	}
	k.moving = keyed.SlotSet{}
	k.target = k.random.IntN(len(k.holders))
	for slot, owner := range k.owners {
		if owner != k.target && k.random.IntN(2) == 0 {
			k.moving.Add(uint8(slot))
			k.holders[k.target].Drop(uint8(slot))
			k.check(k.holders[k.target].Load(k.log[slot]))
		}
	}
}

// Process is Try for a batch that must not fail.
func (k *Keyed) Process(batch sdk.Batch) sdk.Result {
	k.t.Helper()
	result, err := k.Try(batch)
	k.check(err)
	return result
}

// Feed cuts records at random into batches like one, of which the last ends the input, and joins the results.
func (k *Keyed) Feed(like sdk.Batch, records []string, random *rand.Rand) (whole sdk.Result) {
	k.t.Helper()
	for start := 0; !like.Last; {
		batch := like
		end := min(len(records), start+random.IntN(len(records)/10+3))
		batch.Records = records[start:end]
		if like.From != nil {
			batch.From = like.From[start:end]
		}
		like.Last = end == len(records)
		batch.Last = like.Last
		result := k.Process(batch)
		whole.Records = append(whole.Records, result.Records...)
		whole.Rejected = append(whole.Rejected, result.Rejected...)
		whole.Late += result.Late
		start = end
	}
	return whole
}

// Try gives both stages a batch. The result has what both set aside, and their warnings.
func (k *Keyed) Try(batch sdk.Batch) (sdk.Result, error) {
	k.t.Helper()
	if k.random != nil {
		k.churn()
	}
	batch.Clock = cmp.Or(batch.Clock, Today)
	k.fronts[0], k.fronts[1] = k.fronts[1], k.fronts[0]
	first := Process(k.t, k.fronts[0], batch)
	header, records := k.stamp(first.Batch)
	header.TTL = int64(k.TTL)
	second := first.Batch
	second.From = batch.From // for what is known of the whole batch
	whole, err := k.share(second, header, records)
	whole.Rejected = append(first.Rejected, whole.Rejected...)
	whole.Logs = Warnings(append(first.Logs, whole.Logs...))
	return whole, err
}

// share gives each holder its part, and merges the results.
func (k *Keyed) share(batch sdk.Batch, header keyed.Header, records abi.Records) (whole sdk.Result, err error) {
	var outputs []abi.Records
	var rejected []sdk.Rejected
	for i, holder := range k.holders {
		own := header
		for slot, owner := range k.owners {
			if owner == i {
				own.Slots.Add(uint8(slot))
			}
		}
		if own.Slots == (keyed.SlotSet{}) {
			continue
		}
		own.Split = own.Slots != keyed.AllSlots
		var part abi.Records
		for origin, content := range records.All() {
			if r := keyed.Record(content); len(r.Key()) == 0 || own.Slots.Has(r.Slot()) {
				part = part.Append(origin, content)
			}
		}
		result, output, err := holder.Keyed(batch, &own, part)
		if err != nil {
			return result, err
		}
		k.hurry(own.Hurry)
		outputs = append(outputs, output)
		rejected = append(rejected, result.Rejected...)
		whole.Batch = result.Batch
		whole.Logs = append(whole.Logs, result.Logs...)
		whole.Late += result.Late
	}
	whole.Records = merge(outputs)
	whole.Rejected = rejected
	return whole, nil
}

// merge takes, again and again, the outputs that follow the least of the parts' next marks.
func merge(parts []abi.Records) (merged []string) {
	marks := make([]keyed.Mark, len(parts))
	advance := func(i int) {
		for marks[i] = nil; len(parts[i]) > 0 && marks[i] == nil; {
			origin, content, rest := parts[i].Next()
			parts[i] = rest
			if origin == keyed.MarkOrigin {
				marks[i] = content
			} else {
				merged = append(merged, string(content))
			}
		}
	}
	for i := range parts {
		advance(i)
	}
	for {
		least := -1
		for i, mark := range marks {
			if mark != nil && (least < 0 || mark.Before(marks[least])) {
				least = i
			}
		}
		if least < 0 {
			return merged
		}
		advance(least)
	}
}
