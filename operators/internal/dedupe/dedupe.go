// Package dedupe is the built-in that passes the first record of each key.
package dedupe

import (
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/keyed"
)

func parse(text []byte) (*config.Config, envelope.Timing) {
	c := config.Parse(text, append([]string{"by", "within"}, envelope.TimeKeys...)...)
	c.Require("by", "id")
	if len(c.Strings("by")) == 0 {
		c.Want("by", "a field or a list of fields")
	}
	return c, envelope.ParseTiming(c, "within", c.Span("within"))
}

// Keys is the setup of the first stage.
func Keys(text []byte, scope *expr.Scope) (expr.Stage, error) {
	c, timing := parse(text)
	by, sealer := envelope.NewKey(c, "by", scope), envelope.NewSealer(c, &timing, scope)
	keyless := "it has no " + envelope.Labels(c.Strings("by")) + ", so it cannot be told from other records"
	rows := func(b *expr.Batch) {
		sealer.ReadTimes(b)
		by.Eval(b)
		for row, record := range b.Records {
			if by.Nulls(row) == len(by.Parts()) {
				b.Reject(row, keyless)
			} else if key := by.Of(b, row); key != nil {
				sealer.Emit(b, row, key, nil, record)
			}
		}
	}
	return expr.Stage{Rows: rows, EndBatch: sealer.EndBatch}, c.Err()
}

type dedupe struct {
	*kept.Stage
	keys   kept.Table[passes]
	within int64 // 0 for ever
}

type passes struct{ kept.Timeline[*pass] }

// pass is a record that was passed on.
type pass struct {
	kept.Part[passes]
	// seen is the time of its latest duplicate, if the stage has a ttl.
	time, seen int64
}

// Setup makes the keyed stage.
func Setup(text []byte) (sdk.Operator, error) {
	c, timing := parse(text)
	d := &dedupe{within: timing.Length}
	d.Stage = kept.NewStage(d, timing, kept.Setting{Name: "by", Value: envelope.Labels(c.Strings("by"))})
	d.Check = d.RefuseSamples("a sample cannot tell which record of a key came first, or how many keys there were")
	return d.Operator(), c.Err()
}

func (d *dedupe) Record(r keyed.Record, at int64, _ []byte) {
	if key := d.keys.Find(r.Slot(), r.Key()); key != nil {
		if near := d.find(key, at); near != nil {
			if d.Out.Keyed().TTL > 0 {
				near.seen = at
				d.Touch(near)
			}
			return
		}
	}
	if deadline := at + d.within + 1; d.within > 0 && r.Now() >= deadline {
		d.Late("the keys of its time, "+envelope.FormatTime(at)+", have been forgotten", deadline)
		return
	}
	d.Touch(d.add(d.keys.Open(r.Slot(), r.Key()), r.Ordinal(), at, at))
	d.Emit(append(d.Open(), r.Data()...))
}

// find returns a record that was passed near a time, or nil.
func (d *dedupe) find(key *kept.Key[passes], at int64) *pass {
	if d.within == 0 {
		last, _ := key.Value.Last(keyed.NoTimer)
		return last
	}
	if near, found := key.Value.Last(at + d.within); found && near.time >= at-d.within {
		return near
	}
	return nil
}

func (d *dedupe) add(key *kept.Key[passes], ordinal uint64, at, seen int64) *pass {
	p := &pass{key.Part(ordinal), at, seen}
	key.Value.Add(at, p)
	if due := d.due(p); due != keyed.NoTimer {
		d.SetTimer(due, p)
	}
	return p
}

// due is when a record is forgotten. That is after twice within, so that one is late only if it lags by more than within.
func (d *dedupe) due(p *pass) int64 {
	switch ttl := d.Out.Keyed().TTL; {
	case d.within > 0:
		return kept.After(p.time+d.within, d.within+1)
	case ttl > 0:
		return kept.After(p.seen, ttl)
	default:
		return keyed.NoTimer
	}
}

func (d *dedupe) Fire(due int64, item kept.Timed) {
	p := item.(*pass)
	if d.due(p) > due {
		d.SetTimer(d.due(p), p)
		return
	}
	d.Remove(p)
	p.Key.Value.Remove(p.time, p)
	if p.Key.Value.Empty() {
		d.keys.Delete(p.Key)
	}
}

func (p *pass) AppendState(dst []byte) []byte {
	dst = envelope.AppendTime(append(dst, `,"passed":`...), p.time)
	if p.seen != p.time {
		dst = envelope.AppendTime(append(dst, `,"seen":`...), p.seen)
	}
	return dst
}

func (d *dedupe) Read(e kept.Entry) (adopt func() kept.Item, err error) {
	at, ok := e.Time("passed")
	if !ok {
		return nil, kept.ErrForeign
	}
	seen, again := e.Time("seen")
	if !again {
		seen = at
	}
	return func() kept.Item { return d.add(d.keys.OpenSaved(e), e.Ordinal(), at, seen) }, nil
}

func (d *dedupe) Each(slots *keyed.SlotSet, yield func(kept.Item)) {
	d.keys.Keys(slots, func(key *kept.Key[passes]) { key.Value.Each(func(p *pass) { yield(p) }) })
}

func (d *dedupe) Drop(slot uint8) { d.keys.Drop(slot) }
