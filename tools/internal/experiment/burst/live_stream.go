package burst

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/tools/internal/sim"
)

// A record is its number and a pad, which is its key if it has one, in recordBytes.
const (
	recordStart  = `{"n":"`
	numberDigits = 12
	padDigits    = recordBytes - numberDigits - len(`{"n":"","pad":""}`)
)

// stream is both ends of an application: an endless input for its paced
// source, and an output that notes when each record came.
type stream struct {
	steps []paceStep
	// Records get so many keys, evenly and in no pattern.
	keys int
	// release holds back the first record, with which the pace starts.
	release <-chan struct{}

	// Only the reader uses these.
	made   int64
	unread []byte

	mu      sync.Mutex
	partial []byte
	outputs []output
}

type paceStep struct {
	rate   float64
	length time.Duration
}

type output struct {
	number int64
	at     time.Time
}

// paceSteps turns a schedule that starts from a base rate into steps.
func paceSteps(base float64, schedule sim.Schedule, length time.Duration) (steps []paceStep) {
	last := sim.Step{Value: base}
	for _, next := range append(slices.Clone(schedule), sim.Step{At: length}) {
		next.At = min(next.At, length)
		if next.At > last.At {
			steps = append(steps, paceStep{last.Value, next.At - last.At})
		}
		last = next
	}
	return steps
}

// due returns when the pace releases a record.
func (s *stream) due(number int64) (at time.Duration) {
	left := float64(number)
	for _, step := range s.steps {
		records := step.rate * step.length.Seconds()
		if left < records {
			return at + time.Duration(left/step.rate*float64(time.Second))
		}
		left -= records
		at += step.length
	}
	return at
}

func (s *stream) appendRecord(dst []byte, number int64) []byte {
	key := rand.NewPCG(uint64(number), 0).Uint64() % uint64(max(1, s.keys))
	return fmt.Appendf(dst, `%s%0*d","pad":"%0*d"}`+"\n", recordStart, numberDigits, number, padDigits, key)
}

func (s *stream) Read(p []byte) (int, error) {
	const recordsAtOnce = 256
	<-s.release
	if len(s.unread) == 0 {
		for range recordsAtOnce {
			s.unread = s.appendRecord(s.unread, s.made)
			s.made++
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.partial = append(s.partial, data...)
	whole := bytes.LastIndexByte(s.partial, '\n') + 1
	for line := range bytes.Lines(s.partial[:whole]) {
		if len(line) != recordBytes+1 {
			return 0, fmt.Errorf("%.80q is not a record of the experiment", line)
		}
		var number int64
		for _, digit := range line[len(recordStart):][:numberDigits] {
			number = 10*number + int64(digit-'0')
		}
		s.outputs = append(s.outputs, output{number, now})
	}
	s.partial = s.partial[:copy(s.partial, s.partial[whole:])]
	return len(data), nil
}

// delays returns those of the records due after a time of the trial. Stages
// drop records at random, so those that came out stand for all that were admitted.
func (s *stream) delays(zero time.Time, after time.Duration, admitted float64) (delays []sim.Delay) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, out := range s.outputs {
		if due := s.due(out.number); due >= after {
			delays = append(delays, sim.Delay{Time: out.at.Sub(zero) - due})
		}
	}
	for i := range delays {
		delays[i].Records = admitted / float64(len(delays))
	}
	return delays
}
