package envelope

import (
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/keyed"
)

// timeSize is that of the record's own time, with which an envelope's extra bytes start.
// The host is given the time only if it is to move the stage's.
const timeSize = 8

// Sealer puts records in envelopes.
type Sealer struct {
	timing *Timing
	// Clock is nil unless records have times.
	Clock *Clock
	extra []byte
}

// NewSealer compiles the config's time.
func NewSealer(c *config.Config, t *Timing, scope *expr.Scope) *Sealer {
	return &Sealer{timing: t, Clock: NewClock(c, t, scope)}
}

// ReadTimes starts on b.Rows, and sets aside those that have no time.
func (s *Sealer) ReadTimes(b *expr.Batch) {
	if s.Clock != nil && len(b.Rows) > 0 {
		b.Rows = s.Clock.Read(b, b.Rows, true)
	}
}

// Emit passes on a row's record.
func (s *Sealer) Emit(b *expr.Batch, row uint8, key, extra, record []byte) {
	own, told := int64(keyed.Never), int64(keyed.Never)
	if s.Clock != nil {
		own = s.Clock.Times[row]
	}
	if s.timing.MayBeLate(b.Out) {
		told = own
	}
	s.extra = wire.AppendPadded(wire.AppendInt(s.extra[:0], own), extra)
	b.EmitKeyed(row, told, key, s.extra, record)
}

// EndBatch is that of the stage.
func (s *Sealer) EndBatch(out *sdk.Output) error {
	if s.Clock != nil {
		s.Clock.EndBatch(out)
	}
	return nil
}

// Open returns the time and the extra bytes that Emit gave a record. With no time of its own, it has the clock's.
func Open(r keyed.Record) (at int64, extra []byte) {
	extra = r.Extra()
	if at = int64(wire.Word(extra)); at == keyed.Never {
		at = r.Now()
	}
	return at, extra[timeSize:]
}
