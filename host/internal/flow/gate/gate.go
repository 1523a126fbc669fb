// Package gate decides what one host does with the batches of one epoch: which
// wait, which run next, which are duplicates, and which it has no room for.
// It has no clock, lock, goroutine or I/O.
//
// Invariants:
//   - A stateful stage or a sink is given each batch once, in number order, and only when it is done with those before.
//     A keyed stage takes them in that order too, but several at a time.
//   - Its output is kept until the batch is delivered, and a duplicate is answered with that.
//   - The lowest undelivered batch is never refused or held back, so the flow cannot deadlock.
package gate

import (
	"cmp"
	"slices"

	"github.com/weir/weir/host/internal/flow/message"
)

const (
	// queueBytes is the default of Config.QueueBytes. The ingress's window is
	// smaller, so only stages that emit much more than they take come near it.
	queueBytes = 32 << 20
	// groupBytes bounds the batches that share one flush of a sink.
	groupBytes = 4 << 20
)

// Kind is how a host takes a step's batches.
type Kind byte

const (
	// Absent steps do not run on this host.
	Absent Kind = iota
	// Stateless stages take batches in any order, several at a time.
	Stateless
	// Stateful stages take batches in order, one at a time.
	Stateful
	// Keyed stages take batches in order, as many as they want, and are done with them in order.
	Keyed
	// Sink steps take batches in order, a group at a time.
	Sink
)

// Step is a stage or a sink of the application.
type Step struct {
	Kind Kind
	// Parent is the step that feeds this one. It is negative for the ingress.
	Parent int
}

// Config is a host's part in an epoch.
type Config struct {
	Ingress string
	// Next is the epoch's first batch.
	Next uint64
	// Steps has every step, on this host or not.
	Steps []Step
	// QueueBytes bounds the batches that wait, and separately the outputs that are kept. 0 means 32 MiB.
	QueueBytes int
}

// Effects are what the caller must do. It must also run stages while Ready is above 0.
type Effects struct {
	// Send has outputs, acknowledgements and refusals.
	Send []message.Envelope
	// Sinks have a group to take.
	Sinks []int
	// Keyed stages may have a batch to take.
	Keyed []int
}

// Gate is not safe for concurrent use. It owns one hold of the buffer of each batch that it is given.
type Gate struct {
	ingress  string
	limit    int
	kinds    []Kind
	children [][]int
	// lines has an entry for each step, which is nil unless the step is ordered. ordered lists the others.
	lines, ordered []*line

	// ready has the batches that a stage can take now.
	ready queue
	// queued and kept are the bytes that wait for a step, and those kept to answer duplicates.
	queued, kept int
	// low is the lowest batch not known to be delivered.
	low     uint64
	effects Effects
}

// line puts the batches of a stateful stage or a sink in order.
type line struct {
	step int
	// next is the first batch not yet done. A keyed stage has taken some from there on.
	next, taken uint64
	waiting     queue
	// busy says that batches were let through and are not yet done, or that a snapshot is being taken.
	busy bool
	// kept holds the outputs not known to be delivered, up to next.
	kept queue
}

// New returns a gate with nothing waiting.
func New(config Config) *Gate {
	n := len(config.Steps)
	g := &Gate{
		ingress: config.Ingress, limit: cmp.Or(config.QueueBytes, queueBytes), low: config.Next,
		kinds: make([]Kind, n), children: make([][]int, n), lines: make([]*line, n),
	}
	for i, step := range config.Steps {
		g.kinds[i] = step.Kind
		if step.Parent >= 0 {
			g.children[step.Parent] = append(g.children[step.Parent], i)
		}
		if step.Kind >= Stateful {
			g.lines[i] = &line{step: i, next: config.Next}
			g.ordered = append(g.ordered, g.lines[i])
		}
	}
	return g
}

// Has reports whether b is for a step of this host.
func (g *Gate) Has(b *message.Batch) bool {
	return len(b.Route) == len(g.kinds) && g.kinds[b.Step] != Absent
}

// Accept queues a batch that the gate Has.
func (g *Gate) Accept(b *message.Batch) Effects {
	g.raiseLow(b.Low)
	switch l := g.lines[b.Step]; {
	case b.Seq < g.low:
		b.Buffer.Release()
	case l == nil:
		g.enqueue(&g.ready, b)
	default:
		g.enqueue(&l.waiting, b)
		g.open(l)
	}
	g.refuse()
	return g.flush()
}

// Progress notes that every batch below low is delivered.
func (g *Gate) Progress(low uint64) Effects {
	g.raiseLow(low)
	return g.flush()
}

// Ready returns the number of batches that stages can take now.
func (g *Gate) Ready() int { return len(g.ready) }

// TakeStage returns the lowest batch that a stage can take, or nil. Its output goes to Done.
func (g *Gate) TakeStage() *message.Batch {
	if len(g.ready) == 0 {
		return nil
	}
	return g.dequeue(&g.ready)
}

// TakeGroup returns the next batches of a sink that Effects named, up to one
// that asks for a mark. There is at least one. Their outputs go to Done together.
func (g *Gate) TakeGroup(step int) (group []*message.Batch) {
	l := g.lines[step]
	for size := 0; size < groupBytes && len(l.waiting) > 0 && l.waiting[0].Seq == l.next+uint64(len(group)); {
		b := g.dequeue(&l.waiting)
		group = append(group, b)
		size += b.Size()
		if b.Handling&message.Sync != 0 {
			break
		}
	}
	return group
}

// TakeKeyed returns a keyed stage's next batch, or nil. Effects name the stage when that may have changed.
func (g *Gate) TakeKeyed(step int) *message.Batch {
	l := g.lines[step]
	i := g.nextKeyed(l)
	if i < 0 {
		return nil
	}
	b := l.waiting[i]
	l.waiting = slices.Delete(l.waiting, i, i+1)
	l.taken++
	g.queued -= b.Size()
	return b
}

// nextKeyed returns the place of the batch that may be taken, or -1. Twins of those in hand wait before it.
func (g *Gate) nextKeyed(l *line) int {
	i, found := slices.BinarySearchFunc(l.waiting, l.next+l.taken, func(b *message.Batch, seq uint64) int { return cmp.Compare(b.Seq, seq) })
	if !found || g.kept > g.limit && l.next+l.taken > g.low {
		return -1
	}
	return i
}

// Done passes on what one step made of the batches that it took. After a batch
// that asks for a snapshot, a stateful stage is given no other until Resume.
func (g *Gate) Done(outputs ...*message.Batch) Effects {
	last := outputs[len(outputs)-1]
	l := g.lines[last.Step]
	for _, out := range outputs {
		g.forward(*out)
		if l == nil {
			out.Buffer.Release()
			continue
		}
		l.next++
		l.taken -= min(1, l.taken)
		l.kept = append(l.kept, out)
		g.kept += out.Size()
	}
	if l == nil || g.kinds[l.step] == Stateful && last.Handling&message.Snapshot != 0 {
		return g.flush()
	}
	return g.Resume(l.step)
}

// Resume lets a stateful stage go on once its snapshot is taken.
func (g *Gate) Resume(step int) Effects {
	g.lines[step].busy = false
	g.open(g.lines[step])
	return g.flush()
}

func (g *Gate) flush() Effects {
	effects := g.effects
	g.effects = Effects{}
	return effects
}

func (g *Gate) send(to string, m message.Message) {
	g.effects.Send = append(g.effects.Send, message.Envelope{To: to, Message: m})
}

// forward sends an output to the step's children or, from a sink, to the ingress.
func (g *Gate) forward(out message.Batch) {
	if g.kinds[out.Step] == Sink {
		g.send(g.ingress, &message.Ack{ID: out.ID, Step: out.Step, Trail: out.Trail})
		return
	}
	out.Low = g.low
	for _, next := range out.Fork(g.children[out.Step]) {
		g.send(next.Route[next.Step].Host, next)
	}
}

func (g *Gate) enqueue(q *queue, b *message.Batch) {
	g.queued += b.Size()
	if twin := q.put(b); twin != nil {
		g.queued -= twin.Size()
		twin.Buffer.Release()
	}
}

func (g *Gate) dequeue(q *queue) *message.Batch {
	b := q.takeFirst()
	g.queued -= b.Size()
	return b
}

func (g *Gate) raiseLow(low uint64) {
	if low <= g.low {
		return
	}
	g.low = low
	for g.ready.startsBelow(low) {
		g.dequeue(&g.ready).Buffer.Release()
	}
	for _, l := range g.ordered {
		for l.kept.startsBelow(low) {
			out := l.kept.takeFirst()
			g.kept -= out.Size()
			out.Buffer.Release()
		}
	}
	for _, l := range g.ordered {
		g.open(l)
	}
}

// open answers duplicates with the kept output on their own route, and lets the next batch through.
func (g *Gate) open(l *line) {
	for l.waiting.startsBelow(l.next) {
		duplicate := g.dequeue(&l.waiting)
		duplicate.Buffer.Release()
		if back := l.next - duplicate.Seq; back <= uint64(len(l.kept)) {
			again := *l.kept[len(l.kept)-int(back)]
			again.Route = duplicate.Route
			g.forward(again)
		}
	}
	if g.kinds[l.step] == Keyed {
		if g.nextKeyed(l) >= 0 {
			g.effects.Keyed = append(g.effects.Keyed, l.step)
		}
		return
	}
	if l.busy || !l.waiting.startsBelow(l.next+1) || g.kept > g.limit && l.next > g.low {
		return
	}
	l.busy = true
	if g.kinds[l.step] == Sink {
		g.effects.Sinks = append(g.effects.Sinks, l.step)
	} else {
		g.ready.put(l.waiting.takeFirst())
	}
}

// refuse gives up the highest-numbered batches until the rest fit.
func (g *Gate) refuse() {
	for g.queued > g.limit {
		from := g.highest()
		if from == nil {
			return
		}
		b := from.takeLast()
		if l := g.lines[b.Step]; l != nil && from == &g.ready {
			l.busy = false
			g.open(l) // A twin may have come since.
		}
		g.queued -= b.Size()
		b.Buffer.Release()
		g.send(g.ingress, &message.Notice{ID: b.ID, Topic: message.Full})
	}
}

// highest returns the queue that ends with the highest batch that may be refused, or nil.
// The lowest undelivered batch may not, nor the one that a sink has been told to take.
func (g *Gate) highest() (from *queue) {
	seq := g.low
	consider := func(q *queue, above uint64) {
		if len(*q) > 0 && (*q)[len(*q)-1].Seq > max(seq, above) {
			from = q
			seq = (*q)[len(*q)-1].Seq
		}
	}
	for _, l := range g.ordered {
		if l.busy && g.kinds[l.step] == Sink {
			consider(&l.waiting, l.next)
		} else {
			consider(&l.waiting, 0)
		}
	}
	consider(&g.ready, 0)
	return from
}
