package flowtest

import (
	"fmt"
	"time"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/planner"
)

const ms = time.Millisecond

// scenario is what a seed draws before the start.
type scenario struct {
	config          flow.Config
	sources         []*source
	sheds, protects bool
	// A chunk has up to chunkRecords. Live records come in clumps up to clumping apart.
	chunkRecords int
	clumping     time.Duration
	// A read may give overread records whatever its limit. Batches then divide chunks, as they do when costs rise.
	overread int
	// nodes counts the stages and sinks. padding is the chance of a stage that changes nothing before each.
	nodes   int
	padding float64
	// logs has the chunks of each keyed stage's checkpoints. A job of its log takes up to logTime, and a step of a move has stepBytes.
	logs      map[saved.Chunk]chunk.List
	logTime   time.Duration
	stepBytes int
	// keyedMemory is the limit of a keyed stage on one host, which the simulation does not enforce.
	keyedMemory int64
	// tidying is the chance that a batch has keyed stages hand over changes, which the few records here seldom call for.
	tidying float64

	recordCost, snapshotTime, gatherTime, prepareTime time.Duration
	// queueBytes is that of the gates.
	queueBytes int
	// deadSink names a sink that takes nothing.
	deadSink string
	// moves says that the ingress may, from the revision listedAt on, to sourceHosts or else to any host.
	moves       bool
	listedAt    uint64
	sourceHosts []string
	// scripted leaves the sinks as a test has made them.
	scripted bool
	// span is how long records arrive and faults happen.
	span time.Duration
}

// calm sets up a cluster with no faults and no application.
func (w *world) calm(hosts int) {
	w.scenario = scenario{
		config: flow.Config{Self: "h1", Cores: 1, Durable: true, Patient: true}, logs: map[saved.Chunk]chunk.List{},
		chunkRecords: 100, recordCost: 10 * time.Microsecond, prepareTime: ms,
	}
	for i := range hosts {
		w.hosts = append(w.hosts, &host{world: w, name: fmt.Sprint("h", i+1), index: i, life: 1, store: &ingressDisk{}, diskDelay: ms})
	}
}

func (w *world) draw() {
	w.calm(1 + w.IntN(maxHosts))
	w.span = time.Second + w.upTo(7*time.Second)
	w.config.Durable = w.chance(0.9)
	w.config.MaxBatch = oneOf(w, 0, 0, 3, 10, 40)
	if w.chance(0.7) {
		w.config.Timers = flow.Timers{Lost: oneOf(w, 500*ms, time.Second), Resend: oneOf(w, 300*ms, time.Second), Retry: 200 * ms}
		w.config.Timers.Checkpoint = oneOf(w, 2*ms, 50*ms, 300*ms)
		w.config.Timers.Quiet = oneOf(w, w.config.Timers.Checkpoint, 9*w.config.Timers.Checkpoint)
	}
	w.drawCustody()
	w.sheds = w.chance(0.2)
	w.protects = w.sheds && w.chance(0.5)
	w.chunkRecords = oneOf(w, 5, 30, 200)
	w.clumping = oneOf(w, 50*ms, 200*ms, time.Second)
	w.overread = oneOf(w, 0, 200)
	w.padding = oneOf(w, 0, 0.2)
	w.recordCost = oneOf(w, time.Microsecond, 100*time.Microsecond, ms, 4*ms)
	w.snapshotTime = oneOf(w, 0, ms, 300*ms)
	w.gatherTime = oneOf(w, 0, 10*ms, time.Second)
	w.prepareTime = oneOf(w, ms, 300*ms)
	w.logTime = oneOf(w, 0, ms, 30*ms)
	w.stepBytes = oneOf(w, 0, 10, 100)
	w.tidying = oneOf(w, 0, 0.3, 1)
	w.keyedMemory = oneOf[int64](w, 0, 0, 8000)
	w.queueBytes = oneOf(w, 0, 0, 1000, 5000)
	w.net.delay = oneOf(w, 0, ms, 20*ms)
	for range oneOf(w, 1, 1, 2, 3) {
		w.drawSource()
	}
	roots := []*node{w.drawBranch(0)}
	if w.chance(0.3) {
		roots = append(roots, w.drawBranch(1))
	}
	if !w.ordered() {
		roots = append(roots, w.sink(tap, oneOf(w, w.hosts...).name))
	}
	w.deploy(roots)
}

func (w *world) sink(id, host string) *node {
	w.files[id] = &file[uint64]{}
	return &node{id: id, hosts: []string{host}}
}

func (w *world) addSource(s *source) {
	s.index = len(w.sources)
	s.Name = fmt.Sprint("s", s.index)
	s.partitions = max(1, s.partitions)
	w.sources = append(w.sources, s)
}

func (w *world) drawSource() {
	s := &source{length: 20 + w.IntN(100), unreadable: oneOf[uint64](w, 0, 30)}
	if w.chance(0.7) {
		s.Live = true
		s.interval = w.span / time.Duration(s.length)
		s.open = w.chance(0.5)
		s.partitions = oneOf(w, 1, 1, 3)
		s.Buffer = oneOf(w, 0, 0, 0, 0, 500*ms)
	}
	w.addSource(s)
}

// ordered reports whether the input has one order, and is processed whole.
func (w *world) ordered() bool {
	return len(w.sources) == 1 && w.sources[0].partitions == 1 && w.sources[0].Buffer == 0 && !w.sheds
}

// replan gives the flow random routes, again and again.
func (w *world) replan(every time.Duration) {
	w.after(w.upTo(2*every), func() { w.replan(every) })
	in := w.ingress
	if in == nil || in.frozen || in.exited {
		return
	}
	profile, ok := in.core.Profile()
	if !ok {
		return
	}
	rate := in.core.Rate(w.clock())
	plan := planner.AppPlan{Rate: rate, PlannedRate: rate, Routes: make([]planner.Route, 1+w.IntN(3))}
	for i := range plan.Routes {
		plan.Routes[i].Share = 1 / float64(len(plan.Routes))
		for _, stage := range profile.App.Stages {
			if len(stage.Hosts) == 0 {
				w.failf("the planner is offered no host for %s", stage.Name)
				return
			}
			plan.Routes[i].Hosts = append(plan.Routes[i].Hosts, oneOf(w, stage.Hosts...))
		}
	}
	if w.sheds && w.now < w.span && w.chance(0.5) {
		plan.PlannedRate /= 2
		for range w.app.Sinks() {
			plan.Keep = append(plan.Keep, 0.5)
		}
	}
	in.step(flow.Planned{Plan: plan})
}
