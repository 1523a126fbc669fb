package kept

import (
	"cmp"
	"errors"
	"math"

	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/keyed"
)

const (
	// byteBudget is Budget for the bytes of records.
	byteBudget = 512 << 20
	flushSize  = 64 << 10
)

// Budget is how many groups, or records, a finite input may have waiting before time is hurried on. Only tests change it.
var Budget = 2_000_000

// Logic is what a built-in does with a Stage.
type Logic interface {
	Holder
	// Record takes a record, after the timers that its Now has passed. at and extra are those of its envelope.
	Record(r keyed.Record, at int64, extra []byte)
	// Fire is called for a timer whose item is still there.
	Fire(due int64, item Timed)
}

// Stage runs a keyed built-in that takes its records one by one.
type Stage struct {
	*Ledger
	Timing envelope.Timing
	Out    *sdk.Output
	// Check refuses a kind of input, and EndBatch and EndInput follow the timers. Any may be nil.
	Check              func() error
	EndBatch, EndInput func()
	// Unhurried says that when a timer fires shows in the output, so a finite input waits however much it holds.
	Unhurried bool
	// Bytes has, by slot, those of the records that wait on timers. The logic counts them.
	Bytes [keyed.Slots]int
	// Ending is set while the end of the input fires timers.
	Ending bool

	logic  Logic
	timers timers
	late   envelope.Latecomers
	err    error

	// What causes the next output: a record, or else a timer.
	cause  keyed.Record
	index  int
	origin uint32
	due    int64
	timed  Timed
	marked bool
	run    []byte
	start  int // of the output in hand
	order  []byte
}

// NewStage is called in a setup.
func NewStage(logic Logic, timing envelope.Timing, settings ...Setting) *Stage {
	timing.Declare()
	return &Stage{Ledger: NewLedger(logic, settings...), Timing: timing, logic: logic}
}

// Operator returns the stage as the SDK wants it.
func (s *Stage) Operator() sdk.Operator {
	return sdk.Operator{Run: s.receive, EndBatch: s.endBatch, EndInput: s.endInput, Keys: s.Store()}
}

func (s *Stage) receive(run []byte, out *sdk.Output) {
	s.Out = out
	s.Begin(out)
	for s.index = 0; len(run) > 0 && s.err == nil; s.index++ {
		head := wire.Word(run)
		end := expr.HeadSize + int(uint32(head))
		r := keyed.Record(run[expr.HeadSize:end])
		run = run[end:]
		if r.Now() >= s.timers.next() {
			s.FireBy(r.Now())
		}
		s.cause = r
		s.origin = uint32(head >> 32)
		s.marked = false
		at, extra := envelope.Open(r)
		s.logic.Record(r, at, extra)
	}
	if s.err == nil {
		s.FireBy(out.Keyed().Now)
	}
	s.flush()
}

func (s *Stage) endBatch(out *sdk.Output) error {
	s.Out = out
	if s.Check != nil {
		s.err = cmp.Or(s.Check(), s.err)
	}
	if err := cmp.Or(s.Timing.CheckInput(out), s.err); err != nil {
		return err
	}
	if s.EndBatch != nil {
		s.EndBatch()
	}
	s.flush()
	s.late.Tell(false, out)
	if out.Finite() && !s.Unhurried && s.overBudget() {
		Hurry(&s.Timing, s.timers.soon(), out)
	}
	return s.err
}

func (s *Stage) overBudget() bool {
	size := 0
	for _, n := range s.Bytes {
		size += n
	}
	return s.timers.len() > Budget || s.timers.len() > 0 && size > byteBudget
}

// Hurry has a finite input's later batches stop waiting: for the slowest input or, if it has no lateness, for a time.
func Hurry(t *envelope.Timing, to int64, out *sdk.Output) {
	if t.MayBeLate(out) {
		to = math.MaxInt64
	}
	out.Keyed().Hurry = cmp.Or(to, 1)
}

func (s *Stage) endInput(out *sdk.Output) error {
	s.Ending = true
	if s.EndInput != nil {
		s.EndInput()
	}
	s.flush()
	s.late.Tell(true, out)
	return s.err
}

// SetTimer gives an item a timer. It must not be due before the stage's time.
func (s *Stage) SetTimer(due int64, item Timed) { s.timers.set(due, item) }

// FireAll fires the timers that are left.
func (s *Stage) FireAll() { s.FireBy(keyed.NoTimer - 1) }

// FireBy fires the timers that are due by a time.
func (s *Stage) FireBy(now int64) {
	for due := s.timers.next(); due <= now; due = s.timers.next() {
		for _, item := range s.timers.take(due) {
			if !item.note().gone {
				s.Because(due, item)
				s.logic.Fire(due, item)
			}
		}
	}
}

// Because says that the next outputs follow no record, and go where those of an item's timer would.
func (s *Stage) Because(due int64, item Timed) {
	s.cause = nil
	s.origin = math.MaxUint32
	s.due = due
	s.timed = item
	s.marked = false
}

// Late sets the record in hand aside, since the stage's time has reached its deadline.
// Where no record may be late, time was hurried on, and the run fails.
func (s *Stage) Late(why string, deadline int64) {
	if s.Timing.MayBeLate(s.Out) {
		s.Reject(s.late.Add(&s.Timing, why, deadline, s.cause.Now(), s.Out))
		return
	}
	s.err = errors.New("a record is late: " + why + ", because no more could be held; " + OrderAdvice)
}

// OrderAdvice is for a record that time was hurried past.
const OrderAdvice = "put the input in order of time, as `order` does for several files, " +
	"or set `lateness` to the longest that a record may lag, and raise `memory` to match"

// Reject sets the record in hand aside.
func (s *Stage) Reject(reason string) { s.Out.Reject(s.index, reason) }

// Open starts an output. Append it to the result, and give that to Emit.
func (s *Stage) Open() []byte {
	if !s.marked && s.Out.Keyed().Split {
		s.mark()
	}
	s.start = len(s.run)
	return wire.AppendInt(s.run, 0)
}

func (s *Stage) mark() {
	s.marked = true
	s.start = len(s.run)
	run := wire.AppendInt(s.run, 0)
	if s.cause != nil {
		run = keyed.AppendMark(run, s.cause.Now(), s.cause.Ordinal(), nil)
	} else {
		s.order = s.timed.AppendOrder(s.order[:0])
		run = keyed.AppendMark(run, s.due, 0, s.order)
	}
	s.seal(run, keyed.MarkOrigin)
}

// Emit passes on what Open started.
func (s *Stage) Emit(run []byte) {
	switch {
	case len(run)-s.start-expr.HeadSize <= expr.MaxRecord:
		s.seal(run, s.origin)
	case s.cause != nil:
		s.Reject(expr.Oversize)
	default:
		s.err = errors.New(expr.Oversize)
	}
	if len(s.run) >= flushSize {
		s.flush()
	}
}

func (s *Stage) seal(run []byte, origin uint32) {
	wire.PutWord(run[s.start:], uint64(origin)<<32|uint64(len(run)-s.start-expr.HeadSize))
	s.run = run
}

func (s *Stage) flush() {
	s.Out.EmitRun(s.run)
	s.run = s.run[:0]
}

// RefuseSamples returns a Check for a stage that would mislead under shedding.
func (s *Stage) RefuseSamples(why string) func() error {
	return func() error {
		if s.Out.Sampled() {
			return errors.New(why + "; remove `shed`, or do that in an application of its own")
		}
		return nil
	}
}
