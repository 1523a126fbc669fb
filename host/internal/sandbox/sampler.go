package sandbox

import (
	"context"
	"iter"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/weir/weir/host/internal/cpuclock"
	"github.com/weir/weir/host/internal/sandbox/rewrite"
)

// Sampler notes where guests spend their CPU on batches. One goroutine at a time may use it.
//
// A stack can be read only where fuel runs out, and fuel is a poor measure of time. So a
// sampled guest gets little fuel, and the clock decides at which of its stops to look.
type Sampler struct {
	stacks map[string]*Sample
	// due is when to look next. It does not draw nearer between calls, the last of which ended at left.
	due, left time.Time
	// mark is the thread's clock as of which unsampled is counted.
	mark, unsampled time.Duration
}

// Sample is how often a stack was seen, and the CPU that those sightings stand for.
type Sample struct {
	Count int64
	CPU   time.Duration
}

const frameSeparator = "\x00"

// Stacks yields the names in each stack, innermost first. wazero reads the innermost 30.
func (s *Sampler) Stacks() iter.Seq2[[]string, Sample] {
	return func(yield func([]string, Sample) bool) {
		for stack, sample := range s.stacks {
			if !yield(strings.Split(stack, frameSeparator), *sample) {
				return
			}
		}
	}
}

func (s *Sampler) resume() {
	now := time.Now()
	if s.stacks == nil {
		s.stacks = map[string]*Sample{}
		s.due = now.Add(SamplePeriod)
		s.left = now
	}
	s.due = s.due.Add(now.Sub(s.left))
	s.mark = cpuclock.Thread()
}

func (s *Sampler) pause() {
	s.unsampled += cpuclock.Thread() - s.mark
	s.left = time.Now()
}

func (s *Sampler) look(frames experimental.StackIterator) {
	if time.Until(s.due) > 0 {
		return
	}
	s.pause()
	var names []string
	for frames.Next() {
		// A module's own name is always empty. A function that has none goes by its number.
		if name := frames.Function().Definition().DebugName(); !strings.HasPrefix(name, rewrite.HostModule) {
			names = append(names, strings.TrimPrefix(name, "."))
		}
	}
	stack := strings.Join(names, frameSeparator)
	if s.stacks[stack] == nil {
		s.stacks[stack] = new(Sample)
	}
	s.stacks[stack].Count++
	s.stacks[stack].CPU += s.unsampled
	s.unsampled = 0
	s.due = s.left.Add(jitter(SamplePeriod))
	s.resume()
}

// jitter keeps the samples from falling in step with a guest's loops.
func jitter[T time.Duration | uint64](mean T) T { return mean/2 + rand.N(mean) }

func (g *guest) sampled() bool { return g.sampler != nil && g.fed }

func refuel(g *guest, a arguments) {
	a[0] = fuelGrant
	if g.sampler != nil {
		a[0] = jitter[uint64](sampledGrant)
	}
}

// withSampling has wazero show the guest's stack at each call of refuel, if host functions are compiled with ctx.
func withSampling(ctx context.Context) context.Context {
	listener := experimental.FunctionListenerFunc(
		func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, frames experimental.StackIterator) {
			if g, _ := ctx.Value(guestKey{}).(*guest); g.sampled() {
				g.sampler.look(frames)
			}
		})
	return experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(func(f api.FunctionDefinition) experimental.FunctionListener {
		if f.ModuleName() != rewrite.HostModule {
			return nil
		}
		return listener
	}))
}
