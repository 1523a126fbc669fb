package join

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/keyed"
)

type join struct {
	*kept.Stage
	keys    kept.Table[sides]
	within  int64 // 0 for any time apart
	outer   bool
	matches []*held
	// spare has, by side, some that have gone. Records come and go at one rate, and allocating is dear in Wasm.
	spare [2][]*held
}

// The spares are bounded in number, and in the size of their records.
const maxSpares, maxSpareSize = 256, 16 << 10

type sides [2]kept.Timeline[*held]

// held is a record that waits for those of the other side.
type held struct {
	kept.Part[sides]
	record  []byte
	time    int64
	side    side
	matched bool
}

// Setup makes the keyed stage.
func Setup(text []byte) (sdk.Operator, error) {
	c, q := parse(text, func(side, *config.Config) {})
	j := &join{within: q.timing.Length, outer: q.outer}
	j.Stage = kept.NewStage(j, q.timing,
		kept.Setting{Name: "left.key", Value: envelope.Labels(q.keys[left])}, kept.Setting{Name: "right.key", Value: envelope.Labels(q.keys[right])})
	if j.outer {
		j.Check = j.RefuseSamples("kind: left cannot tell a record that has no match from one whose match was shed")
		j.Unhurried = true
		j.EndInput = j.FireAll
	}
	return j.Operator(), c.Err()
}

func (j *join) Record(r keyed.Record, at int64, extra []byte) {
	on, record := side(extra[0]), r.Data()
	switch {
	case on == alone:
		j.emit(record, null, "")
		return
	case j.within > 0 && at < r.Now():
		j.Late("the records that it could match at "+envelope.FormatTime(at)+" are no longer all held", at+1)
		return
	}
	key := j.keys.Open(r.Slot(), r.Key())
	h := j.copyOf(record, on)
	h.Part = key.Part(r.Ordinal())
	h.time = at
	for _, other := range j.find(&key.Value[on^1], at) {
		h.matched = true
		if on == left {
			j.emit(record, other.record, "")
			continue
		}
		j.emit(other.record, record, "")
		if !other.matched {
			other.matched = true
			j.Touch(other)
		}
	}
	j.hold(h)
	j.Touch(h)
}

// copyOf returns a record that has not matched, in the memory of a spare if that fits it well.
func (j *join) copyOf(record []byte, on side) *held {
	last := len(j.spare[on]) - 1
	if last < 0 {
		return &held{record: slices.Clone(record), side: on}
	}
	h := j.spare[on][last]
	j.spare[on] = j.spare[on][:last]
	if room := cap(h.record); room < len(record) || room > 2*len(record)+16 {
		h.record = make([]byte, len(record), len(record)+len(record)/8)
	}
	h.record = h.record[:len(record)]
	copy(h.record, record)
	h.matched = false
	return h
}

// find returns the records of a side that are near a time, in the order that they came.
func (j *join) find(others *kept.Timeline[*held], at int64) []*held {
	from, to := int64(keyed.Never+1), int64(math.MaxInt64)
	if j.within > 0 {
		from = at - j.within
		to = at + j.within
	}
	if len(j.matches) > 1 {
		clear(j.matches)
	}
	j.matches = others.Between(j.matches[:0], from, to)
	if len(j.matches) > 1 {
		slices.SortFunc(j.matches, func(a, b *held) int { return cmp.Compare(a.Ordinal, b.Ordinal) })
	}
	return j.matches
}

var null = []byte("null")

func (j *join) emit(left, right []byte, more string) {
	out := append(append(j.Open(), '{', '"', 'l', 'e', 'f', 't', '"', ':'), left...) // A string would be copied by a call.
	out = append(append(out, ',', '"', 'r', 'i', 'g', 'h', 't', '"', ':'), right...)
	if more != "" {
		out = append(out, more...)
	}
	j.Emit(append(out, '}'))
}

func (j *join) hold(h *held) {
	h.Key.Value[h.side].Add(h.time, h)
	switch {
	case j.within > 0:
		j.Bytes[h.Slot] += len(h.record)
		j.SetTimer(h.time+j.within+1, h)
	case j.outer && h.side == left:
		j.SetTimer(keyed.NoTimer-1, h) // the end of the input
	}
}

func (j *join) Fire(_ int64, item kept.Timed) {
	h := item.(*held)
	if j.outer && h.side == left && !h.matched {
		more := ""
		if j.Ending && j.Out.Stopped() {
			more = `,"partial":true`
		}
		j.emit(h.record, null, more)
	}
	j.Remove(h)
	j.Bytes[h.Slot] -= len(h.record)
	both := &h.Key.Value
	both[h.side].Remove(h.time, h)
	if both[left].Empty() && both[right].Empty() {
		j.keys.Delete(h.Key)
	}
	if len(j.spare[h.side]) < maxSpares && cap(h.record) <= maxSpareSize {
		j.spare[h.side] = append(j.spare[h.side], h)
	}
}

func (h *held) AppendState(dst []byte) []byte {
	dst = append(append(append(dst, `,"side":"`...), sideNames[h.side]...), '"')
	dst = envelope.AppendTime(append(dst, `,"time":`...), h.time)
	if h.side == left && h.matched {
		dst = append(dst, `,"matched":true`...)
	}
	return kept.AppendRecord(dst, h.record)
}

func (j *join) Read(e kept.Entry) (adopt func() kept.Item, err error) {
	on, record := slices.IndexFunc(sideNames[:], e.Get("side").Is), e.Record()
	at, ok := e.Time("time")
	if !ok || on < 0 || record == "" {
		return nil, kept.ErrForeign
	}
	return func() kept.Item {
		h := &held{Part: j.keys.OpenSaved(e).Part(e.Ordinal()), record: []byte(record), time: at, side: side(on), matched: e.Get("matched") != nil}
		j.hold(h)
		return h
	}, nil
}

func (j *join) Each(slots *keyed.SlotSet, yield func(kept.Item)) {
	j.keys.Keys(slots, func(key *kept.Key[sides]) {
		for i := range key.Value {
			key.Value[i].Each(func(h *held) { yield(h) })
		}
	})
}

func (j *join) Drop(slot uint8) {
	j.keys.Drop(slot)
	j.Bytes[slot] = 0
}
