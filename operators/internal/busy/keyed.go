package busy

import (
	"strconv"

	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/keyed"
)

func parse(text []byte) (*config.Config, envelope.Timing) {
	c := config.Parse(text, "by", "rounds")
	c.Require("by", "sensor")
	return c, envelope.ParseTiming(c, "time", 0)
}

// Keys is the setup of keyed_spin's first stage.
func Keys(text []byte, scope *expr.Scope) (expr.Stage, error) {
	c, timing := parse(text)
	by, sealer := envelope.NewKey(c, "by", scope), envelope.NewSealer(c, &timing, scope)
	rows := func(b *expr.Batch) {
		by.Eval(b)
		for row, record := range b.Records {
			if key := by.Of(b, row); key != nil {
				sealer.Emit(b, row, key, nil, record)
			}
		}
	}
	return expr.Stage{Rows: rows, EndBatch: sealer.EndBatch}, c.Err()
}

// counter counts each key's records, and passes them on.
type counter struct {
	*kept.Stage
	keys   kept.Table[held]
	rounds int
	// digest takes the result of the work, which the compiler could otherwise leave out.
	digest uint64
}

type held struct{ *count }

type count struct {
	kept.Part[held]
	records int64
}

// Setup makes the keyed stage.
func Setup(text []byte) (sdk.Operator, error) {
	c, timing := parse(text)
	s := &counter{rounds: c.Int("rounds", 0, MaxRounds)}
	s.Stage = kept.NewStage(s, timing, kept.Setting{Name: "by", Value: envelope.Labels(c.Strings("by"))})
	return s.Operator(), c.Err()
}

func add(key *kept.Key[held], records int64) *count {
	if key.Value.count == nil {
		key.Value.count = &count{Part: key.Part(0)}
	}
	key.Value.records += records
	return key.Value.count
}

func (s *counter) Record(r keyed.Record, _ int64, _ []byte) {
	s.digest = Spin(Hash(r.Data(), 0), s.rounds)
	s.Touch(add(s.keys.Open(r.Slot(), r.Key()), 1))
	s.Emit(append(s.Open(), r.Data()...))
}

func (*counter) Fire(int64, kept.Timed) {}

func (c *count) AppendState(dst []byte) []byte {
	return strconv.AppendInt(append(dst, `,"records":`...), c.records, 10)
}

func (s *counter) Read(e kept.Entry) (adopt func() kept.Item, err error) {
	records, ok := e.Get("records").Int()
	if !ok {
		return nil, kept.ErrForeign
	}
	return func() kept.Item { return add(s.keys.OpenSaved(e), records) }, nil
}

func (s *counter) Each(slots *keyed.SlotSet, yield func(kept.Item)) {
	s.keys.Keys(slots, func(key *kept.Key[held]) { yield(key.Value.count) })
}

func (s *counter) Drop(slot uint8) { s.keys.Drop(slot) }
