package flow

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/planner"
)

// rig runs a flow on a virtual clock, beside one core that reads a live source and runs each branch's one stage. Reading comes first.
type rig struct {
	*Flow
	t      *testing.T
	random *rand.Rand
	now    time.Duration
	// classOf sorts the arrivals by their numbers.
	classOf func(number int) sampling.Class
	// A record takes parse to read, skip to drop unread, and costs[step] in a stage. So does a batch take perBatch.
	parse, skip, perBatch time.Duration
	costs                 map[int]time.Duration

	// due has when each record arrived, and read how many were read.
	due       []time.Duration
	owed      float64
	read      int
	reading   *Read
	busyUntil time.Duration
	waiting   []*message.Batch
	running   *message.Batch
	// delivered has, by stage, the records in the order of their delivery.
	delivered map[int][]delivery
}

type delivery struct {
	number      int
	weight      float64
	at, latency time.Duration
}

// newRig has a branch for each cost.
func newRig(t *testing.T, shed deployment.Shed, costs ...time.Duration) *rig {
	t.Helper()
	d := &deployment.Deployment{Name: "app", Ingresses: []string{"a"}, Generation: 1, Shed: &shed, Sources: make([]deployment.Source, 1)}
	r := &rig{t: t, random: rand.New(rand.NewPCG(1, 2)), perBatch: 30 * time.Microsecond, costs: map[int]time.Duration{}, delivered: map[int][]delivery{}}
	for i, cost := range costs {
		r.costs[2*i] = cost
		d.Steps = append(d.Steps, deployment.Step{Parent: planner.Ingress, Service: "stage", Module: "module"},
			deployment.Step{Parent: 2 * i, Sink: &deployment.Sink{Label: "out"}})
	}
	for i := range d.Steps {
		d.Steps[i].ID = string(rune('a' + i))
	}
	r.Flow = New(Config{Self: "a", Cores: 1}, d)
	restored := Restored{}
	restored.Checkpoint.Generation = 1
	r.step(restored)
	r.step(Opened{Deployment: d, Term: 1, Inputs: []Input{{Live: true, Paced: true}}})
	return r
}

func (r *rig) step(event Event) {
	for _, effect := range slices.Clone(r.Step(at(r.now), event)) {
		switch e := effect.(type) {
		case Survey:
			r.step(Surveyed{Hosts: []Host{{Name: "a", Alive: true, CPU: 1, Pong: message.Pong{Incarnation: 1}}}})
		case Prepare:
			r.step(Prepared{Host: e.Host, Epoch: e.Epoch, Incarnation: 1})
		case TakeBack:
			r.step(RejectsWritten{Epoch: e.Epoch})
		case Read:
			r.reading = &e
		case Send:
			if b, ok := e.Message.(*message.Batch); ok {
				r.waiting = append(r.waiting, b)
			}
		case Exit:
			r.t.Fatalf("the flow ended: %v", r.failure)
		}
	}
}

// run offers so many records a second for a time, and returns when it began.
func (r *rig) run(rate float64, span time.Duration) (began time.Duration) {
	const tick = 250 * time.Microsecond
	began = r.now
	for end := r.now + span; r.now < end; r.now += tick {
		for r.owed += rate * tick.Seconds(); r.owed >= 1; r.owed-- {
			r.due = append(r.due, r.now)
		}
		r.busyUntil = max(r.busyUntil, r.now-tick)
		if r.reading != nil && r.read < len(r.due) && (r.now%ms == 0 || len(r.due)-r.read > 1000) && r.busyUntil <= r.now+2*ms {
			r.readChunk()
		}
		r.work()
		if deadline := r.Deadline(); !deadline.IsZero() && !at(r.now).Before(deadline) {
			r.step(Tick{})
		}
	}
	return began
}

func (r *rig) readChunk() {
	ask := r.reading
	r.reading = nil
	chunk := &connector.Chunk{Arrived: at(r.due[r.read]), Dropping: ask.Dropping, Thinned: at(r.now).Before(ask.Lapses)}
	arrived := Arrived{Chunk: chunk}
	for ; r.read < len(r.due) && chunk.Count < min(ask.Limit, 1000); r.read++ {
		if chunk.Thinned && r.random.Float64() < ask.Dropping {
			chunk.Shed++
			continue
		}
		chunk.Records = chunk.Records.Append(uint32(chunk.Count+chunk.Shed), binary.LittleEndian.AppendUint64(nil, uint64(r.read)))
		chunk.Count++
		if ask.Sort != nil {
			arrived.Classes = append(arrived.Classes, r.classOf(r.read))
		}
	}
	chunk.Backlog = int64(len(r.due) - r.read)
	arrived.CPU = time.Duration(chunk.Count)*r.parse + time.Duration(chunk.Shed)*r.skip
	r.busyUntil += arrived.CPU
	r.step(arrived)
}

func (r *rig) cpuOf(b *message.Batch) time.Duration {
	return r.perBatch + time.Duration(b.Header.Count)*r.costs[b.Step]
}

func (r *rig) work() {
	for r.busyUntil <= r.now {
		if b := r.running; b != nil {
			r.running = nil
			r.deliver(b)
		}
		if len(r.waiting) == 0 {
			return
		}
		r.running = r.waiting[0]
		r.waiting = r.waiting[1:]
		r.busyUntil += r.cpuOf(r.running)
	}
}

func (r *rig) deliver(b *message.Batch) {
	design, designed := provenance.Table(b.Table).Design()
	for origin, record := range b.Records.All() {
		d := delivery{number: int(binary.LittleEndian.Uint64(record)), weight: b.Header.Weight, at: r.now}
		if designed {
			pick, _ := design.Find(origin)
			d.weight *= float64(pick.Weight)
		}
		d.latency = r.now - r.due[d.number]
		r.delivered[b.Step] = append(r.delivered[b.Step], d)
	}
	n := int(b.Header.Count)
	trail := b.Trail.With(message.Visit{Step: b.Step, Host: "a", In: n, Out: n, OutBytes: 8 * n, CPU: r.cpuOf(b)})
	r.step(Received{From: "a", Message: &message.Ack{ID: b.ID, Step: b.Step + 1, Trail: trail.With(message.Visit{Step: b.Step + 1, Host: "a", In: n, Out: n})}})
}

// plan keeps so much of a rate for each branch.
func (r *rig) plan(rate float64, keep ...float64) {
	r.step(Planned{Plan: planner.AppPlan{Rate: rate, PlannedRate: rate * slices.Min(keep), Keep: keep,
		Routes: []planner.Route{{Hosts: slices.Repeat([]string{"a"}, len(r.app.Steps)), Share: 1}}}})
}

// since returns, of what a stage delivered from a time on, the mean latency as a multiple of the target, and its CPU in cores.
func (r *rig) since(from time.Duration, step int) (latency, cores float64) {
	var sum time.Duration
	var n float64
	for _, d := range r.delivered[step] {
		if d.at >= from {
			sum += d.latency
			n++
		}
	}
	return float64(sum) / n / float64(r.app.Shed.Latency), n * float64(r.costs[step]) / float64(r.now-from)
}

// holds wants the target met from a time on, with so many cores of useful work.
func (r *rig) holds(from time.Duration, step int, leastCores float64) {
	r.t.Helper()
	latency, cores := r.since(from, step)
	r.t.Logf("the mean latency is %.2f targets, with %.3f cores of useful work", latency, cores)
	if !(latency > 0.9 && latency < 1.1) || cores < leastCores {
		r.t.Errorf("that is off the target, or under %v cores", leastCores)
	}
}
