package costs

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/cpuclock"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/kit/internal/trial"
	"github.com/weir/weir/internal/cost"
	"github.com/weir/weir/sdk/abi"
)

// survey is the first pass: it counts the whole input, and keeps what reaches each stage.
type survey struct {
	tallies []tally
	// asked is the limit on records that the caller gave, or 0.
	asked, read int64
	cutShort    bool
	unread      rejections
	cpu         time.Duration
	kept        int
	limit       int // of the next batch
	// reading is the source's work after its first batch, which was asked for when the thread's clock was at askedAt.
	reading   timing
	readBytes int
	askedAt   time.Duration
	shift     shift
}

func newSurvey(stages int, records int64) *survey {
	return &survey{tallies: make([]tally, stages), asked: records}
}

func (s *survey) room() int64 { return cmp.Or(s.asked, defaultRecords) - s.read }

func (s *survey) BatchLimit() int {
	if s.read == 0 {
		s.limit = firstBatch
	} else {
		s.limit = min(s.limit*batchGrowth, fullBatch(s.cpu, s.read))
	}
	if s.read > 0 && s.cpu < defaultDuration {
		s.shift.work(cpuclock.Thread() - s.askedAt)
	}
	s.askedAt = cpuclock.Thread()
	return int(max(1, min(int64(s.limit), s.room())))
}

// fullBatch is how many records make a full batch, if so many took cpu.
func fullBatch(cpu time.Duration, records int64) int {
	return int(cost.FullBatch(max(cpu, 1).Seconds()/float64(max(records, 1)), 0))
}

// readCost is the source's CPU for a record, or 0 if the input was too small to tell.
func (s *survey) readCost() float64 {
	if s.reading.records < smallRecords && s.readBytes < smallBytes {
		return 0
	}
	return s.reading.perRecord()
}

func (s *survey) Read(chunk *connector.Chunk) error {
	if s.room() <= 0 || s.asked == 0 && s.cpu > maxSurvey {
		s.cutShort = s.asked == 0
		return trial.ErrEnough
	}
	if s.read > 0 {
		s.reading.add(timing{cpuclock.Thread() - s.askedAt, chunk.Count})
		s.readBytes += len(chunk.Records)
	}
	s.read += int64(chunk.Count)
	for _, r := range chunk.Rejected {
		s.unread.add(trial.Position(chunk.Place, r.Position), r.Reason)
	}
	return nil
}

func (s *survey) Visit(v trial.Visit) error {
	if v.Failed {
		return nil
	}
	t := &s.tallies[v.Stage]
	t.memory = max(t.memory, v.Memory)
	sound := t.count(v)
	if len(sound) == len(v.In.Records) { // finding a faulty record costs far more than the records
		t.timings = append(t.timings, timing{v.Result.CPU, int(v.Result.Header.Count)})
		s.cpu += v.Result.CPU
	}
	size := abi.HeaderSize + len(sound)
	t.partial = t.partial || t.kept > 0 && (t.kept+size > maxKept || s.kept+size > maxKeptByAll)
	if !t.partial {
		t.sample = append(t.sample, sandbox.Input{Header: v.In.Header, Records: bytes.Clone(sound), Table: v.In.Table, Proven: true})
		t.kept += size
		s.kept += size
	}
	return nil
}

// warn says how the input fell short.
func (s *survey) warn(row *Service) {
	if s.cutShort {
		row.warn("only the first %d records were measured; --records sets how many", s.read)
	}
	if s.unread.count > 0 {
		row.warn("%d records of the input could not be read%s", s.unread.count, s.unread.example())
	}
}

// tally is what the first pass learnt about one stage.
type tally struct {
	in, out           int64
	bytesIn, bytesOut int64
	rejected          rejections
	timings           round
	memory            int64 // the most
	// sample is the stage's batches, without records that caused faults.
	sample []sandbox.Input
	kept   int
	// partial means that sample is only the start of the input.
	partial bool
}

// count adds up a visit, and returns its records apart from those that caused faults.
func (t *tally) count(v trial.Visit) abi.Records {
	in, out := int64(v.Result.Header.Count), int64(v.Result.Count)
	t.in += in
	t.bytesIn += int64(len(v.In.Records)) - in*abi.RecordOverhead
	t.out += out
	t.bytesOut += int64(len(v.Result.Records)) - out*abi.RecordOverhead
	faulty := map[string]bool{}
	for _, r := range v.Result.Rejected {
		t.rejected.add(trial.Locate(v.Place, r.Origin), r.Reason)
		if r.Fault {
			faulty[string(r.Bytes)] = true
		}
	}
	if len(faulty) == 0 {
		return v.In.Records
	}
	var sound abi.Records
	for origin, record := range v.In.Records.All() {
		if !faulty[string(record)] {
			sound = sound.Append(origin, record)
		}
	}
	return sound
}

// describe fills in all of a row that needs no timing.
func (t *tally) describe(stage trial.Stage) Service {
	row := Service{
		Name: stage.Name, Selectivity: 1, Records: t.in, Memory: t.memory,
		Hash: stage.Module.Hash(), Stateful: stage.Module.Stateful(), Keyed: stage.Module.Keyed(), Warnings: []string{},
	}
	if t.in > 0 {
		row.Selectivity = float64(t.out) / float64(t.in)
		row.BytesIn = float64(t.bytesIn) / float64(t.in)
	}
	if t.out > 0 {
		row.Bytes = float64(t.bytesOut) / float64(t.out)
	}
	if t.rejected.count > 0 {
		row.warn("it rejected %d of %d records%s", t.rejected.count, t.in, t.rejected.example())
	}
	return row
}

// rejections counts records that were set aside, and remembers the first.
type rejections struct {
	count         int64
	place, reason string
}

func (r *rejections) add(place, reason string) {
	r.count++
	if r.count == 1 {
		r.place = cmp.Or(place, "one from an earlier stage")
		r.reason = trial.Printable(reason)
	}
}

func (r *rejections) example() string {
	if r.count == 0 {
		return ""
	}
	return fmt.Sprintf("; the first is %s: %s", r.place, r.reason)
}
