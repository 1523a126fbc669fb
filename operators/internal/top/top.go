package top

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/operators/internal/rank"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

// manyWindows is how many are held for the end of the input before a warning.
const manyWindows = 10_000

type key = kept.Key[ranking]

type top struct {
	*kept.Stage
	size size
	// byWindow says that no ranking spans two windows, and implicit that this is for want of "per".
	byWindow, implicit bool

	// early has the rows that an aggregate's emit gave in this batch, which are ranked by themselves.
	held, early rankings
	// windowless has the rows without a window_start, unless "per" is set.
	windowless rankings
	beaten     []*entry
	warned     bool
}

type rankings struct {
	kept.Table[ranking]
	list []*key
}

// Setup makes the keyed stage.
func Setup(text []byte) (sdk.Operator, error) {
	c, size := parse(text)
	t := &top{size: size, implicit: !c.Has("per")}
	per := c.Strings("per")
	if t.implicit {
		per = []string{"window_start"}
	}
	t.byWindow = slices.ContainsFunc(per, func(name string) bool {
		return envelope.Label(name) == "window_start" || envelope.Label(name) == "window_end"
	})
	t.Stage = kept.NewStage(t, envelope.Timing{},
		kept.Setting{Name: "by", Value: envelope.Label(c.String("by"))}, kept.Setting{Name: "per", Value: envelope.Labels(per)})
	t.EndBatch = t.endBatch
	t.EndInput = t.endInput
	return t.Operator(), c.Err()
}

func (t *top) Record(r keyed.Record, _ int64, extra []byte) {
	score := rank.Value{Digits: int64(wire.Word(extra)), Form: rank.Form(extra[extraForm]), Text: extra[extraText:]}
	all := t.rankingsOf(r.Key())
	if extra[extraEarly] != 0 {
		all = &t.early
	}
	if k := all.open(r.Slot(), r.Key(), r.Ordinal()); k.Value.admits(&score, t.size) {
		t.Touch(t.add(k, r.Ordinal(), &score, r.Data()))
	}
}

func (t *top) rankingsOf(key []byte) *rankings {
	if t.implicit && string(key) == "null" {
		return &t.windowless
	}
	return &t.held
}

func (all *rankings) open(slot uint8, text []byte, first uint64) *key {
	k := all.Open(slot, text)
	if k.Value.first == 0 {
		k.Value.first = first
		all.list = append(all.list, k)
	}
	return k
}

func (t *top) add(k *key, ordinal uint64, score *rank.Value, record []byte) *entry {
	var e *entry
	switch {
	case len(t.beaten) > 0: // its memory is free
		e = t.beaten[0]
	case k.Value.best == nil:
		e = &k.Value.opener
	default:
		e = new(entry)
	}
	e.Part = k.Part(ordinal)
	e.set(score, record)
	t.beaten = k.Value.add(e, t.size, t.beaten[:0])
	for _, beaten := range t.beaten {
		t.Remove(beaten)
	}
	return e
}

func (t *top) Fire(int64, kept.Timed) {}

func (t *top) endBatch() {
	out := t.Out
	switch {
	case out.WholeWindows() && len(t.windowless.list) > 0:
		t.warn("the rows come from windows but have no window_start, so top ranks them all together at the end of the input; " +
			"name the field that tells the windows apart with `per`, or say `per: []`")
	case out.WholeWindows() && !t.byWindow && !out.Finite() && len(t.held.list) > 0:
		t.warn("top emits nothing until the input ends, because `per` does not name window_start")
	case !out.WholeWindows() && t.byWindow && len(t.held.list) >= manyWindows:
		t.warn("top is holding many windows until the input ends, because no earlier stage says when a window is complete")
	}
	if out.WholeWindows() && t.byWindow {
		t.emit(&t.held, 0, out.Stopped() && out.Finite())
		out.MarkWholeWindows()
	}
	t.emit(&t.early, 1, false)
}

func (t *top) warn(text string) {
	if !t.warned {
		t.warned = true
		t.Out.Log(sdk.Warn, text)
	}
}

func (t *top) endInput() {
	out := t.Out
	t.emit(&t.held, math.MaxInt64-1, out.Stopped() && (out.Finite() || t.byWindow))
	t.emit(&t.windowless, math.MaxInt64, out.Stopped() && out.Finite())
}

// emit passes on some rankings and forgets them. turn orders the calls of one batch.
func (t *top) emit(all *rankings, turn int64, partial bool) {
	slices.SortFunc(all.list, func(a, b *key) int { return cmp.Compare(a.Value.first, b.Value.first) })
	for _, k := range all.list {
		rows := k.Value.sorted()
		t.Because(turn, rows[0])
		for _, e := range rows {
			t.Emit(appendRow(t.Open(), e.record, partial))
			t.Remove(e)
		}
		all.Delete(k)
		k.Value.release()
	}
	clear(all.list)
	all.list = all.list[:0]
}

// appendRow adds the field "partial", if asked to, to an object that has none.
func appendRow(dst []byte, record []byte, partial bool) []byte {
	if !partial {
		return append(dst, record...)
	}
	members, isObject := bytes.CutSuffix(bytes.TrimSpace(record), []byte("}"))
	if !isObject || field.Get(record, "partial").Kind() != field.Missing {
		return append(dst, record...)
	}
	mark := `,"partial":true}`
	if len(bytes.TrimSpace(members)) == len("{") {
		mark = mark[1:]
	}
	return append(append(dst, members...), mark...)
}

// AppendOrder puts rankings in the order of their first rows.
func (e *entry) AppendOrder(dst []byte) []byte { return kept.AppendOrdinal(dst, e.Key.Value.first) }

func (e *entry) AppendState(dst []byte) []byte {
	dst = strconv.AppendUint(append(dst, `,"since_row":`...), e.Key.Value.first, 10)
	return kept.AppendRecord(e.score.AppendJSON(append(dst, `,"score":`...)), e.record)
}

func (t *top) Read(e kept.Entry) (adopt func() kept.Item, err error) {
	first, numbered := e.Get("since_row").Int()
	score, scored := rank.Parse(e.Get("score"))
	record := e.Record()
	if !numbered || first < 1 || !scored || record == "" {
		return nil, kept.ErrForeign
	}
	return func() kept.Item {
		if k := t.rankingsOf(e.Key).open(keyed.Slot(e.Key), e.Key, uint64(first)); k.Value.admits(&score, t.size) {
			return t.add(k, e.Ordinal(), &score, []byte(record))
		}
		return nil
	}, nil
}

func (t *top) Each(slots *keyed.SlotSet, yield func(kept.Item)) {
	for _, all := range []*rankings{&t.held, &t.windowless} {
		all.Keys(slots, func(k *key) {
			for _, e := range slices.Concat(k.Value.best, k.Value.tied) {
				yield(e)
			}
		})
	}
}

func (t *top) Drop(slot uint8) {
	for _, all := range []*rankings{&t.held, &t.windowless} {
		all.Drop(slot)
		all.list = slices.DeleteFunc(all.list, func(k *key) bool { return k.Slot == slot })
	}
}
