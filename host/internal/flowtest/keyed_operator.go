package flowtest

import (
	"encoding/binary"
	"fmt"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

const maxKeys = 64

// keyOf gives half of all records to a few keys. One record in 40 has none, and concerns every key.
func keyOf(v uint64) []byte {
	switch h := mix(^v); {
	case h%40 == 0:
		return nil
	case h>>8&1 == 0:
		return keyNames[h>>16%4]
	default:
		return keyNames[h>>16%maxKeys]
	}
}

var keyNames, keySlots = func() (names [maxKeys][]byte, slots [maxKeys]uint8) {
	for i := range names {
		names[i] = []byte{byte(1 + i)}
		slots[i] = keyed.Slot(names[i])
	}
	return names, slots
}()

// stamper gives records their keys. Its event time is a third of their number, so it does not depend on cuts.
type stamper struct{ ordinal uint64 }

func (s *stamper) now() int64 { return int64(s.ordinal / 3) }

func (s *stamper) stamp(dst abi.Records, origin uint32, v uint64) abi.Records {
	s.ordinal++
	record := keyed.Record(keyed.AppendRecord(nil, s.now(), keyOf(v), nil, binary.LittleEndian.AppendUint64(nil, v)))
	record.Stamp(s.now(), s.ordinal, false)
	return dst.Append(origin, record)
}

// instance is a keyed operator with timers, which sometimes forgets a key. Each revision saves state in a form of its own.
type instance struct {
	revision uint64
	cells    [maxKeys]cell
}

type cell struct {
	live, changed bool
	sum           uint64
	timer         int64
}

// process adds the outputs to the answer's records.
func (in *instance) process(h keyed.Header, last bool, records abi.Records, a *message.Answer) {
	emit := func(origin uint32, v uint64, time int64, ordinal uint64, order []byte) {
		if h.Split {
			a.Records = a.Records.Append(keyed.MarkOrigin, keyed.AppendMark(nil, time, ordinal, order))
		}
		a.Records = appendValue(a.Records, origin, v, 0)
		a.Visit.Out++
	}
	fire := func(now int64) {
		for key := in.due(&h, now); key >= 0; key = in.due(&h, now) {
			c := &in.cells[key]
			emit(abi.NoOrigin, mix(c.sum), c.timer, 0, keyNames[key])
			*c = cell{live: c.sum%2 == 0, changed: true, sum: c.sum + 1, timer: keyed.NoTimer}
		}
	}
	for origin, data := range records.All() {
		record := keyed.Record(data)
		v := valueOf(record.Data())
		fire(record.Now())
		switch {
		case len(record.Key()) == 0:
			in.stir(&h, v)
		case mix(v)%32 == 1:
			a.Visit.Rejected = append(a.Visit.Rejected, message.Rejected{Origin: origin, Bytes: nameOf(v), Ordinal: record.Ordinal()})
		default:
			emit(origin, in.cells[record.Key()[0]-1].take(v, record.Now()), record.Now(), record.Ordinal(), nil)
		}
	}
	fire(h.Now)
	if last {
		fire(keyed.NoTimer - 1)
	}
}

func (c *cell) take(v uint64, now int64) uint64 {
	if !c.live {
		*c = cell{live: true, timer: keyed.NoTimer}
	}
	c.changed = true
	c.sum = mix(c.sum ^ v)
	if c.sum%3 == 0 {
		c.timer = now + 1 + int64(c.sum>>8%8)
	}
	return c.sum
}

func (in *instance) stir(h *keyed.Header, v uint64) {
	for key := range in.cells {
		if c := &in.cells[key]; c.live && h.Slots.Has(keySlots[key]) {
			c.sum ^= v
			c.changed = true
		}
	}
}

// due returns the key whose timer fires next, or -1.
func (in *instance) due(h *keyed.Header, now int64) (first int) {
	first = -1
	for key := range in.cells {
		if c := &in.cells[key]; c.live && c.timer <= now && h.Slots.Has(keySlots[key]) && (first < 0 || c.timer < in.cells[first].timer) {
			first = key
		}
	}
	return first
}

func (in *instance) export(slots keyed.SlotSet, limit int, a *message.Answer) {
	for key := range in.cells {
		c := &in.cells[key]
		switch {
		case !c.changed || !slots.Has(keySlots[key]):
			continue
		case len(a.Records) >= limit:
			a.More = true
			return
		case c.live:
			state, _ := binary.Append(nil, binary.LittleEndian, [2]uint64{c.sum ^ mix(in.revision), in.revision})
			a.Records = a.Records.Append(0, keyed.AppendEntry(nil, keyNames[key], state, 0, c.timer))
		default:
			a.Records = a.Records.Append(0, keyed.AppendDeleted(nil, keyNames[key]))
		}
		c.changed = false
		a.Visit.Out++
	}
}

func (in *instance) load(entries abi.Records) error {
	for _, data := range entries.All() {
		entry := keyed.Entry(data)
		c := &in.cells[entry.Key()[0]-1]
		*c = cell{}
		if entry.Deleted() {
			continue
		}
		revision := valueOf(entry.State()[8:])
		if revision > in.revision {
			return fmt.Errorf("revision %d was given state of revision %d", in.revision, revision)
		}
		*c = cell{live: true, sum: valueOf(entry.State()) ^ mix(revision), timer: entry.Timer()}
	}
	return nil
}

func (in *instance) drop(slots keyed.SlotSet) {
	for key := range in.cells {
		if slots.Has(keySlots[key]) {
			in.cells[key] = cell{}
		}
	}
}

// followKeyed is what one instance makes of all the input in one batch.
func (r *reference) followKeyed(in []uint64) (out []uint64) {
	var s stamper
	var records abi.Records
	for _, v := range in {
		records = s.stamp(records, 0, v)
	}
	var a message.Answer
	new(instance).process(keyed.Header{Now: s.now(), Slots: keyed.AllSlots}, true, records, &a)
	for _, record := range a.Records.All() {
		out = append(out, valueOf(record))
	}
	for _, rejected := range a.Visit.Rejected {
		r.rejected = append(r.rejected, string(rejected.Bytes))
	}
	return out
}
