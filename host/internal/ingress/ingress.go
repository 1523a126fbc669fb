// Package ingress coordinates one flow. It cuts the input into numbered
// batches, writes a route into each, sends it again until every sink has it,
// and keeps the flow's counts, costs and checkpoints.
package ingress

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/host/internal/applog"
	store "github.com/weir/weir/host/internal/checkpoint"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/cpushare"
	"github.com/weir/weir/host/internal/deployment"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/run/link"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
)

// Config is what an ingress uses of its host.
type Config struct {
	Node  *overlay.Node
	Links *link.Links
	Pool  *cpushare.Pool
	Log   *applog.Log
	Env   connector.Env
	// Checkpoint is the file that outlives a crash. Without one the flow cannot recover.
	Checkpoint string
	// RejectedFile is used unless the application names its own.
	RejectedFile string
	// MaxBatch bounds the records of a batch, unless it is 0.
	MaxBatch int
	// Linger fixes the time between batches that are not full, unless it is 0.
	Linger time.Duration
	// Hosts returns the cluster's hosts, by name. It is called often.
	Hosts func() []Host
	// Begin confirms with the catalog that the flow is still this host's. It returns the
	// latest revision, and a term above any that it returned before. It waits for a quorum.
	// stored tells the catalog that the flow has a checkpoint.
	Begin func(ctx context.Context, stored bool) (d *deployment.Deployment, term uint64, err error)
	// Feed describes the input, as the host of the sources finds it.
	Feed connector.Feed
	// Publish puts what the sinks made of a finite input in the place of their earlier output. It waits out faults that may pass.
	Publish func(ctx context.Context, d *deployment.Deployment) error
}

// Ingress is safe for concurrent use.
type Ingress struct {
	Config
	flow   string
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	done   chan struct{}
	inbox  inbox
	alarm  *time.Timer
	store  atomic.Pointer[store.Store]

	mu      sync.Mutex
	room    sync.Cond // signalled when the intake shrinks
	state   status.State
	failure error
	waiting string
	// exit is set once the ingress has nothing more to do.
	exit bool
	// suspending makes the end of the input a pause.
	suspending bool

	epoch
	// revision is the deployment to change to, if any.
	revision *deployment.Deployment
	// revisedAt is when revision was set.
	revisedAt time.Time
	sources   sources
	intake    intake
	window    window
	router    router
	shedder   *shedder // nil if the flow is lossless
	ledger    ledger
	saver     saver
}

// Start runs shard Env.Shard of a deployment, from its checkpoint if it has one.
func Start(config Config, d *deployment.Deployment) *Ingress {
	in := &Ingress{Config: config, flow: d.Flow(config.Env.Shard), state: status.Running, done: make(chan struct{})}
	in.ctx, in.cancel = context.WithCancel(context.Background())
	in.room.L, in.inbox.wake, in.alarm = &in.mu, make(chan struct{}, 1), time.NewTimer(tickInterval)
	in.ledger.logged, in.ledger.rejects.path = map[string]int{}, config.RejectedFile
	in.adopt(d)
	go in.run(d.Generation)
	return in
}

func (in *Ingress) run(generation uint64) {
	defer close(in.done)
	err := in.open(generation)
	if err == nil {
		in.loop()
	}
	in.mu.Lock()
	if err != nil && in.ctx.Err() == nil {
		in.fail(err)
	}
	in.endEpoch()
	in.exit = true
	in.room.Broadcast()
	in.mu.Unlock()
	in.cancel()
	in.tasks.Wait()
	in.sources.close()
	in.mu.Lock()
	defer in.mu.Unlock()
	in.ledger.rejects.close()
	in.intake.live, in.intake.bulk, in.window.flights, in.window.retained, in.saver.last.saved = queue{}, queue{}, nil, nil, nil
}

// open restores the checkpoint and opens the sources. Sinks open later, so a missing input truncates nothing.
func (in *Ingress) open(generation uint64) error {
	last, err := in.loadCheckpoint(generation)
	if err != nil {
		return unusable(err)
	}
	in.mu.Lock()
	in.resume(last)
	in.mu.Unlock()
	if last.Done {
		return nil
	}
	if !last.found {
		last.Rejects = in.ledger.rejects.mark()
		in.mu.Lock()
		in.saver.last = last
		in.mu.Unlock()
	} else if in.Feed.Piped {
		last.Rejects.Size = sizeOf(last.Rejects.Path)
		in.mu.Lock()
		in.saver.last, in.saver.unsaved = last, true
		in.mu.Unlock()
	}
	d, term, err := in.begin(last)
	if err != nil {
		return err
	}
	opened, err := in.openSources(d, last.Positions)
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.sources.list = opened; err != nil {
		return err
	}
	if last.Next > 0 {
		in.Log.Printf(slog.LevelInfo, "resuming from the checkpoint after %d records", last.Totals.Read)
	}
	in.adopt(d)
	in.number = term << epochBits
	if err := in.ledger.rewind(last, in.keys); err != nil {
		return fmt.Errorf("setting records aside: %w", err)
	}
	in.survey(time.Now())
	return nil
}

func (in *Ingress) loop() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for exit := in.step(false); !exit; {
		select {
		case <-in.ctx.Done():
			return
		case <-in.inbox.wake:
			exit = in.step(false)
		case <-in.alarm.C:
			exit = in.step(false)
		case <-ticker.C:
			exit = in.step(true)
		}
	}
}

func (in *Ingress) step(tick bool) (exit bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	now := time.Now()
	for _, letter := range in.inbox.take() {
		switch m := letter.message.(type) {
		case *message.Ack:
			in.acknowledge(m)
		case *message.Notice:
			in.notice(now, letter.from, m)
		}
	}
	if tick && !in.exit {
		in.survey(now)
		in.chase(now)
		in.raiseClaims(now)
		if sinks := in.stopWaitsFor(now); sinks != "" {
			in.ledger.warnOnce(in.Log, "stop", "the stop is waiting for %s", sinks)
		}
	}
	in.advance(now)
	// A flow that is held up cannot reach a checkpoint, and loses nothing by going back to the last.
	in.exit = in.exit || in.suspending && in.waiting != "" && !in.saver.writing && in.replayable()
	return in.exit
}

// advance does all that the current state allows.
func (in *Ingress) advance(now time.Time) {
	if in.exit || !in.flowing {
		return
	}
	in.deliver(now)
	in.sendWaiting(now)
	in.cutAll(now)
	in.room.Broadcast()
}

// background runs slow work off the lock, then its outcome under it.
func (in *Ingress) background(work func() (outcome func())) {
	in.tasks.Go(func() {
		outcome := work()
		in.mu.Lock()
		defer in.mu.Unlock()
		if !in.exit && in.ctx.Err() == nil {
			outcome()
			in.inbox.poke()
		}
	})
}

func (in *Ingress) fail(err error) {
	if in.state == status.Running {
		in.state, in.failure, in.exit = status.Failed, err, true
		// A failure to start is the answer to Deploy, which is all that an embedded host has to tell.
		if in.sources.started || in.Env.Patient {
			in.Log.Printf(slog.LevelError, "failed: %v", err)
		}
		in.inbox.poke()
	}
}

// wait logs what holds the flow up, when that changes.
func (in *Ingress) wait(reason string) {
	if reason != in.waiting && reason != "" {
		in.Log.Printf(slog.LevelWarn, "waiting for %s", reason)
	}
	in.waiting = reason
}

// Post hands over an acknowledgement or a notice. It never blocks.
func (in *Ingress) Post(from string, m message.Message) {
	if in.ctx.Err() == nil {
		in.inbox.put(letter{from, m})
	}
}

// Stop ends the input. What was read is processed, and open windows are flushed.
func (in *Ingress) Stop() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.sources.stop()
}

// stopWaitsFor names the sinks that hold a stop up, or returns "".
func (in *Ingress) stopWaitsFor(now time.Time) string {
	if !in.sources.stopped || len(in.window.flights) == 0 || min(now.Sub(in.sources.stoppedAt), now.Sub(in.window.deliveredAt)) < stopPatience {
		return ""
	}
	var names []string
	for _, sink := range in.sinks {
		if !slices.ContainsFunc(in.window.flights[0].acks, func(a *message.Ack) bool { return a.Step == sink }) {
			names = append(names, in.d.Describe(sink))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("%s to take what is left of %d records", strings.Join(names, " and "), in.held())
}

// Suspend stops reading and exits at a checkpoint, from which a later ingress goes on.
func (in *Ingress) Suspend() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.suspending = !in.sources.stopped && in.Checkpoint != ""
	in.sources.stop()
	if !in.sources.started {
		in.cancel()
	}
}

// Done is closed when the ingress has exited.
func (in *Ingress) Done() <-chan struct{} { return in.done }

// Close exits at once, as a crash would.
func (in *Ingress) Close() {
	in.cancel()
	<-in.done
}

func (in *Ingress) notice(now time.Time, from string, n *message.Notice) {
	if n.Epoch != in.number && n.Topic != message.Broken || n.Step >= len(in.d.Steps) {
		return
	}
	switch n.Topic {
	case message.Full:
		in.window.refused(n.Seq)
	case message.Unprepared:
		in.unprepared(n.Text)
	case message.Broken:
		in.broken(now, from, n.Text)
	case message.Failed:
		in.fail(fmt.Errorf("%s: %s", in.d.Describe(n.Step), n.Text))
	case message.Logged:
		in.Log.Printf(n.Level, "%s: %s", in.d.Describe(n.Step), n.Text)
	default:
	}
}
