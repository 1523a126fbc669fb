//go:build !wasm

package sdk

import (
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// Harness runs an operator natively, for tests:
//
//	h, err := sdk.NewHarness(`{"limit": 3}`)
//	...
//	result, err := h.Run(`{"v":1}`, `{"v":5}`)
//
// There is no sandbox: a panic is the test's, and time.Now is the real time.
type Harness struct {
	// TTL is a keyed stage's ttl, in nanoseconds.
	TTL int64
	// Rules are set if the operator called [UseEventTime].
	Rules *TimeRules

	instance *instance
	recorder recorder
	input    abi.Records
	// Of a keyed operator:
	keyed, eventTime bool
	now              int64
	ordinal          uint64
}

// Batch is the input of a Harness. Its fields are what the methods of [Output]
// with the same names return.
type Batch struct {
	Records      []string
	Clock        int64
	Seed         uint64
	Sampled      bool
	Weight       float64 // 0 means 1
	Sample       int
	WholeWindows bool
	Finite       bool
	Stopped      bool
	Inputs       []Input
	// From describes each of Records. Those past its end come from no input.
	From []From
	// Keys, as JSON, and Times are those of Records, for a keyed operator. With no Times it follows Clock.
	Keys  []string
	Times []int64
	// Last ends the input.
	Last bool
}

// Result is what an operator made of a batch.
type Result struct {
	// Batch is what the next stage would get.
	Batch
	Rejected []Rejected
	Logs     []LogLine
	Late     int
}

// Rejected is a record that the operator set aside.
type Rejected struct{ Record, Reason string }

// LogLine is a line that the operator logged.
type LogLine struct {
	Level Level
	Text  string
}

// NewHarness starts the registered operator with a JSON config, or "" for none.
func NewHarness(config string) (*Harness, error) { return registered.Harness(config) }

// Harness starts s, which need not be registered, as NewHarness does.
func (s Service) Harness(config string) (*Harness, error) {
	if config == "" {
		config = "{}"
	}
	h := &Harness{keyed: s.Keyed, now: keyed.Never}
	if s.Keyed {
		starting.Lock()
		defer starting.Unlock()
		starting.rules = nil
		defer func() { h.Rules = starting.rules }()
	}
	var err error
	if h.instance, err = start(s, []byte(config), &h.recorder); err != nil {
		return nil, err
	}
	return h, nil
}

// Run processes records as the last batch of a finite input.
func (h *Harness) Run(records ...string) (Result, error) {
	return h.Process(Batch{Records: records, Finite: true, Last: true})
}

// Process processes one batch. An error comes from a hook or a timer.
func (h *Harness) Process(b Batch) (Result, error) {
	if h.keyed {
		header, records, err := h.stamp(b)
		if err != nil {
			return Result{}, err
		}
		h.instance.out.keyed = header
		return h.process(b, records)
	}
	h.input = h.input[:0]
	for i, record := range b.Records {
		h.input = h.input.Append(uint32(i), bytesOf(record))
	}
	return h.process(b, h.input)
}

func (h *Harness) process(b Batch, records abi.Records) (Result, error) {
	head := b.header()
	h.recorder = recorder{given: b}
	err := h.instance.process(head, records)
	// Spoil the input, so that an operator which kept a record fails its test.
	clear(records)

	result := h.recorder.result
	b.Records = result.Records
	b.From = result.From
	b.Keys = nil
	b.Times = nil
	b.Sampled, b.WholeWindows = head.flags&flagSampled != 0, head.flags&flagWholeWindows != 0
	b.Weight = head.weight
	result.Batch, result.Late = b, int(head.late)
	return result, err
}

func (b Batch) header() *header {
	h := &header{
		flags: flagEndOfBatch, count: uint32(len(b.Records)),
		clock: b.Clock, seed: b.Seed, weight: b.Weight, sample: uint32(b.Sample),
	}
	if h.weight == 0 {
		h.weight = 1
	}
	if b.Last {
		h.flags |= flagEndOfInput
	}
	if b.Finite {
		h.flags |= flagFinite
	}
	if b.Stopped {
		h.flags |= flagStopped
	}
	if b.Sampled {
		h.flags |= flagSampled
	}
	if b.WholeWindows {
		h.flags |= flagWholeWindows
	}
	return h
}

// recorder is the host of a Harness.
type recorder struct {
	given   Batch
	result  Result
	emitted abi.Records
}

func (r *recorder) emit(records []byte) {
	r.emitted = append(r.emitted, records...)
	for origin, record := range abi.Records(records).All() {
		if origin == keyed.MarkOrigin {
			continue
		}
		r.result.Records = append(r.result.Records, string(record))
		if r.given.From != nil {
			r.result.From = append(r.result.From, r.given.from(origin))
		}
	}
}

func (r *recorder) reject(index uint32, reason string) {
	r.result.Rejected = append(r.result.Rejected, Rejected{r.given.Records[index], reason})
}

func (r *recorder) log(level Level, text string) {
	r.result.Logs = append(r.result.Logs, LogLine{level, text})
}
