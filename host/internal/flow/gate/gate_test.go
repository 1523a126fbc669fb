package gate

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/abi"
)

// The steps of every test's application: a chain, on this host but for the last.
const (
	stateless = iota
	stateful
	sink
	elsewhere
)

func newGate(limit int) *Gate {
	steps := []Step{{Stateless, -1}, {Stateful, stateless}, {Sink, stateful}, {Absent, -1}}
	return New(Config{Ingress: "in", Next: 10, Steps: steps, QueueBytes: limit})
}

func batch(step int, seq uint64, via string) *message.Batch {
	hop := message.Hop{Host: via, Keep: 1}
	return &message.Batch{ID: message.ID{Seq: seq}, Step: step, Route: []message.Hop{hop, hop, hop, hop}}
}

func expect(t *testing.T, effects Effects, want ...string) {
	t.Helper()
	var got []string
	for _, e := range effects.Send {
		switch m := e.Message.(type) {
		case *message.Batch:
			got = append(got, fmt.Sprintf("%d%s to %s", m.Seq, m.Records, e.To))
		case *message.Ack:
			got = append(got, fmt.Sprintf("ack %d to %s", m.Seq, e.To))
		case *message.Notice:
			got = append(got, fmt.Sprintf("refuse %d to %s", m.Seq, e.To))
		}
	}
	if len(effects.Sinks) > 0 {
		got = append(got, "wake")
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyBatchesForItsOwnStepsAreItsToTake(t *testing.T) {
	g, short := newGate(0), batch(stateless, 10, "a")
	short.Route = short.Route[:2]
	if !g.Has(batch(sink, 10, "a")) || g.Has(batch(elsewhere, 10, "a")) || g.Has(short) {
		t.Error("it has the wrong steps")
	}
}

func TestAStatefulStageRunsEachBatchOnceAndAnswersDuplicatesOnTheirRoute(t *testing.T) {
	g := newGate(0)
	g.Accept(batch(stateful, 11, "a"))
	if g.Ready() != 0 {
		t.Fatal("11 may run before 10")
	}
	g.Accept(batch(stateful, 10, "a"))
	out := g.TakeStage()
	out.Records = abi.Records("!")
	expect(t, g.Accept(batch(stateful, 10, "b")))
	expect(t, g.Done(out), "10! to a", "10! to b")
	expect(t, g.Accept(batch(stateful, 10, "c")), "10! to c")
	g.Progress(11)
	expect(t, g.Accept(batch(stateful, 10, "d")))
	if next := g.TakeStage(); next.Seq != 11 || g.Ready() != 0 {
		t.Errorf("%d is next, and %d more", next.Seq, g.Ready())
	}
}

func TestASnapshotHoldsUpTheNextBatchButNotItsOwn(t *testing.T) {
	g, marked := newGate(0), batch(stateful, 10, "a")
	marked.Handling = message.Snapshot
	g.Accept(marked)
	g.Accept(batch(stateful, 11, "a"))
	expect(t, g.Done(g.TakeStage()), "10 to a")
	g.Progress(11)
	if g.Ready() != 0 {
		t.Error("the stage goes on during its snapshot")
	}
	g.Resume(stateful)
	if g.Ready() != 1 {
		t.Error("the stage does not go on after its snapshot")
	}
}

func TestASinksGroupEndsAtAGapOrAMark(t *testing.T) {
	g, marked := newGate(0), batch(sink, 11, "a")
	marked.Handling = message.Sync
	for _, b := range []*message.Batch{batch(sink, 14, "a"), batch(sink, 12, "a"), marked} {
		expect(t, g.Accept(b))
	}
	expect(t, g.Accept(batch(sink, 10, "a")), "wake")
	expect(t, g.Done(g.TakeGroup(sink)...), "ack 10 to in", "ack 11 to in", "wake")
	expect(t, g.Done(g.TakeGroup(sink)...), "ack 12 to in")
}

func TestAFullHostRefusesItsHighestBatchAndNeverTheLowest(t *testing.T) {
	g := newGate(2 * batch(0, 0, "a").Size())
	expect(t, g.Accept(batch(sink, 13, "a")))
	expect(t, g.Accept(batch(stateless, 12, "a")))
	expect(t, g.Accept(batch(stateful, 11, "a")), "refuse 13 to in")
	lowest := batch(stateless, 10, "a")
	lowest.Records = make(abi.Records, 1<<20)
	expect(t, g.Accept(lowest), "refuse 12 to in", "refuse 11 to in")
}

// chain drives a gate at random, with an ingress that sends batches in any order, again and again.
type chain struct {
	*Gate
	random  *rand.Rand
	inbox   []*message.Batch
	running []*message.Batch
	woken   bool
	acked   map[uint64]bool
	given   map[int][]uint64
}

func (c *chain) perform(effects Effects) {
	c.woken = c.woken || len(effects.Sinks) > 0
	for _, e := range effects.Send {
		switch m := e.Message.(type) {
		case *message.Batch:
			c.inbox = append(c.inbox, m)
		case *message.Ack:
			c.acked[m.Seq] = c.acked[m.Seq] || c.random.IntN(4) > 0
		}
	}
}

func (c *chain) any(from *[]*message.Batch) *message.Batch {
	i := c.random.IntN(len(*from))
	b := (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return b
}

func (c *chain) act(low uint64) {
	switch action := c.random.IntN(10); {
	case action == 0:
		b := batch(stateless, low+c.random.Uint64N(5), "a")
		b.Low = low
		c.inbox = append(c.inbox, b)
	case action < 5 && len(c.inbox) > 0:
		c.perform(c.Accept(c.any(&c.inbox)))
	case action < 7 && c.Ready() > 0:
		b := c.TakeStage()
		c.given[b.Step] = append(c.given[b.Step], b.Seq)
		c.running = append(c.running, b)
	case action < 9 && len(c.running) > 0:
		c.perform(c.Done(c.any(&c.running)))
	case action == 9 && c.woken:
		c.woken = false
		group := c.TakeGroup(sink)
		for _, b := range group {
			c.given[sink] = append(c.given[sink], b.Seq)
		}
		c.perform(c.Done(group...))
	}
}

func TestOrderedStepsGetEachBatchOnceUnderLossDuplicatesAndAFullQueue(t *testing.T) {
	for seed := range uint64(100) {
		c := chain{random: rand.New(rand.NewPCG(seed, 0)), acked: map[uint64]bool{}, given: map[int][]uint64{}}
		c.Gate = newGate(1 + c.random.IntN(2000))
		for low, actions := uint64(10), 0; low < 40; actions++ {
			if actions > 100_000 {
				t.Fatalf("seed %d: stuck at %d", seed, low)
			}
			c.act(low)
			for c.acked[low] {
				low++
			}
		}
		for _, step := range []int{stateful, sink} {
			for i, seq := range c.given[step] {
				if seq != uint64(10+i) {
					t.Fatalf("seed %d: step %d was given %v", seed, step, c.given[step])
				}
			}
		}
	}
}

// bytesPerStage returns the memory that passing a batch through one stage of a chain allocates.
func bytesPerStage(stages int) uint64 {
	const batches = 20
	steps, route := make([]Step, stages+1), make([]message.Hop, stages+1)
	for i := range steps {
		steps[i] = Step{Kind: Stateless, Parent: i - 1}
		route[i].Keep = 1
	}
	g := New(Config{Steps: steps})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for seq := range uint64(batches) {
		b := &message.Batch{ID: message.ID{Seq: seq}, Route: route}
		for range stages {
			g.Accept(b)
			out := *g.TakeStage()
			out.Trail = out.Trail.With(message.Visit{Step: out.Step})
			b, _ = g.Done(&out).Send[0].Message.(*message.Batch)
		}
	}
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) / uint64(batches*stages)
}

func TestAStageCopiesNoMoreInALongChain(t *testing.T) {
	if short, long := bytesPerStage(8), bytesPerStage(256); long > short*5/4 {
		t.Errorf("a stage allocates %d bytes in a chain of 8, and %d in one of 256", short, long)
	}
}
