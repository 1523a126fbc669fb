// Package flow makes the decisions of one ingress. It cuts the input into numbered
// batches, writes a route into each, sends it again until every sink has it, and
// keeps the flow's counts, costs and checkpoints.
//
// It has no clock, lock, goroutine or I/O: [Flow.Step] takes an [Event] and returns
// [Effect]s. Package run/ingress performs those on a host, and flowtest in a simulation.
package flow

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/message"
)

// Config is what stays the same for a flow's whole life.
type Config struct {
	// Self is the host of the ingress, and Cores what it lends.
	Self  string
	Cores float64
	Shard int
	// Durable says that checkpoints outlive the host. Without that the flow cannot recover.
	Durable bool
	// Patient waits for a full disk to clear, where the flow would otherwise fail.
	Patient bool
	Feed    connector.Feed
	// MaxBatch bounds the records of a batch, unless it is 0.
	MaxBatch int
	// Linger fixes the time between batches that are not full, unless it is 0.
	Linger time.Duration
	Timers Timers
	// Rehearses says that a [Rehearse] will be answered.
	Rehearses bool
	// Seed decides which records are shed, and the seeds of the batches.
	Seed [32]byte
}

// Flow joins the units that each make one kind of decision. It is not safe for concurrent use.
type Flow struct {
	*setting
	phase   phase
	failure error
	// waiting is what holds the flow up, for people.
	waiting string
	// pause is what the end of the input means, and stoppedAt when the flow was told to stop.
	pause     pause
	stoppedAt time.Time
	paused    Paused
	asked     saveAsked
	// backAt is when reading went on after a pause, or from a checkpoint.
	backAt time.Time

	epoch     epoch
	intake    intake
	sizer     sizer
	window    window
	router    router
	allotment allotment
	shedder   *shedder // nil if the flow is lossless
	ledger    ledger
	rejects   rejects
	costs     costs
	saver     saver
	vitals    vitals
	keys      keys
}

// setting is what all units read, and where they put their effects.
type setting struct {
	Config
	name   string
	app    app
	seen   Surveyed
	random *rand.Rand
	outbox
}

func newSetting(config Config, d *deployment.Deployment) *setting {
	config.Timers = config.Timers.orDefaults()
	return &setting{Config: config, name: d.Flow(config.Shard), app: newApp(d), random: rand.New(rand.NewChaCha8(config.Seed))}
}

// New returns shard config.Shard of a deployment. It waits for [Restored], and then for [Opened].
func New(config Config, d *deployment.Deployment) *Flow {
	s := newSetting(config, d)
	f := &Flow{setting: s}
	f.intake = intake{setting: s}
	f.router = router{setting: s}
	f.sizer = sizer{setting: s, router: &f.router, costs: &f.costs, arrivals: &f.intake.rate}
	f.allotment = allotment{setting: s, router: &f.router, costs: &f.costs, arrivals: &f.intake.rate, window: &f.window}
	f.ledger = ledger{setting: s}
	f.rejects = rejects{setting: s}
	f.saver = newSaver(s)
	f.adopt(d)
	return f
}

// Step takes one event, and returns what is to be done, in order. The slice is valid until the next call.
func (f *Flow) Step(now time.Time, event Event) []Effect {
	f.outbox.reset()
	if f.phase.over() {
		return nil
	}
	f.vitals.hear(now, event)
	f.handle(now, event)
	f.advance(now)
	f.watch(now)
	return f.effects
}

// Deadline returns when the flow wants a [Tick], unless another event comes first. It is zero if never.
func (f *Flow) Deadline() time.Time { return f.deadline }

func (f *Flow) handle(now time.Time, event Event) {
	switch e := event.(type) {
	case Restored:
		f.restore(e.Checkpoint)
	case Opened:
		f.open(e)
	case Arrived:
		f.intake.admit(now, e, f.window.records)
		f.costs.read(now, e)
	case Exhausted:
		f.intake.end(e)
	case Received:
		f.receive(now, e)
	case Surveyed:
		f.survey(now, e)
	case Prepared:
		f.prepared(now, e)
	case Rehearsed:
		f.rehearsed(now, e)
	case Planned:
		f.plan(e.Plan)
	case Revised:
		f.revise(now, e.Deployment)
	case RejectsWritten:
		f.rejectsWritten(now, e)
	case Gathered:
		f.saver.gathered(now, e)
	case Stored:
		f.stored(now, e)
	case Copied:
		f.saver.copies.answered(now, e)
		f.copiesChanged()
	case Appointed:
		f.saver.copies.appointed(now, e)
		f.copiesChanged()
	case Committed:
		f.saver.committed()
	case Paused:
		f.changePaused(now, e)
	case Save:
		f.asked.waiting = true
		f.asked.ever = true
	case Stop:
		f.stop(now)
	case Suspend:
		f.suspend()
	case Failed:
		f.fail(e.Err)
	case Closed:
		f.exit(halted)
	}
}

func (f *Flow) receive(now time.Time, e Received) {
	if f.epoch.crew == nil {
		return
	}
	switch m := e.Message.(type) {
	case *message.Ack:
		f.acknowledge(now, m)
	case *message.Notice:
		if m.Step < len(f.app.Steps) && (m.Epoch == f.epoch.number || m.Topic == message.Broken) {
			f.notice(now, e.From, m)
		}
	}
}

func (f *Flow) notice(now time.Time, from string, n *message.Notice) {
	switch n.Topic {
	case message.Full:
		f.window.refused(n.Seq)
	case message.Stalled, message.Crawling:
		f.stall(n.Step, n.Seq)
		f.vitals.stalled(now, from, n, f.window.low)
	case message.Starved:
		f.vitals.starved[from] = now
	case message.Unprepared:
		f.unprepared(n.Text)
	case message.Broken:
		f.broken(now, from, n.Text)
	case message.Missing:
		f.missing(n)
	case message.Failed:
		f.fail(fmt.Errorf("%s: %s", f.app.Describe(n.Step), n.Text))
	case message.Logged:
		f.logf(n.Level, "%s: %s", f.app.Describe(n.Step), n.Text)
	default:
	}
}

// advance does all that the state allows. Each part may change the phase for the next.
func (f *Flow) advance(now time.Time) {
	if f.phase.sending() {
		f.settle(now)
	}
	if f.phase.sending() {
		f.sendWaiting(now)
		f.cutAll(now)
	}
	if f.phase == rewinding {
		f.rewind()
	}
	if f.phase == finishing {
		f.wait(f.saver.copies.obstacle())
	}
	switch {
	case f.phase == finishing && f.saver.finished():
		f.finish()
	case f.pause == suspending && f.waiting != "" && !f.saver.working() && f.intake.replayable():
		// A flow that is held up cannot reach a checkpoint, and loses nothing by going back to the last.
		f.exit(halted)
	case f.phase != opening && !f.phase.over():
		f.saver.retry(now)
		f.saver.copies.advance(now)
		f.scheduleSurvey(now)
		if !f.onHold() {
			f.intake.grant(now, f.sizer.limit(), f.sizer.fileBytes(), f.shedder.deferral())
		}
	}
}
