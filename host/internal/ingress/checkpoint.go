package ingress

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"time"

	store "github.com/weir/weir/host/internal/checkpoint"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/deployment"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/profiler"
	"github.com/weir/weir/host/internal/run/worker"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/sdk/abi"
)

// commitTimeout bounds the wait for a broker to take a position. The next checkpoint tries again.
const commitTimeout = 10 * time.Second

// checkpoint is everything about a flow after one batch. Steps are named by their keys.
type checkpoint struct {
	Generation uint64
	// Next is the first batch not covered, and Clock the clock of the one before.
	Next      uint64
	Clock     int64
	Done      bool
	Positions []connector.Mark
	Totals    totals
	Rejects   rejectsMark
	// Stopped says that the flow is done because it was told to stop.
	Stopped bool
	// saved has snapshots and sinks' marks.
	saved map[string]saved.Step
	// found says that it was read from disk.
	found bool
}

// saver takes one checkpoint at a time.
type saver struct {
	last checkpoint
	// busy lasts from the cutting of a checkpoint until it is stored, and writing is the last part of that.
	busy, writing bool
	// changed says that there is something new to store, and unsaved that last itself is not stored.
	changed, unsaved bool
	dueAt            time.Time
	// obstacle is why the checkpoint that is being written cannot be, if it cannot.
	obstacle string
	// abandon stops the fetching of snapshots.
	abandon context.CancelFunc
}

func (in *Ingress) loadCheckpoint(generation uint64) (checkpoint, error) {
	if in.Checkpoint == "" {
		in.store.Store(store.Temporary(filepath.Join(in.Env.Dir, "handover")))
		return checkpoint{Generation: generation}, nil
	}
	opened, s, found, err := store.Open(in.Checkpoint)
	in.store.Store(opened)
	c := checkpoint{
		Generation: generation, Next: s.Next, Clock: s.Clock, Done: s.Done, Stopped: s.Stopped, Rejects: rejectsMark(s.Rejects), saved: s.Steps, found: found,
		Totals: totals{
			counts: counts(s.Totals.Counts), Rejected: s.Totals.Rejected, Unreadable: s.Totals.Unreadable, Written: s.Totals.Written,
			ShedAtSplits: s.Totals.ShedAtSplits, Latency: profiler.Histogram(s.Totals.Latency), Steps: map[string]*stepTotals{},
		},
	}
	for _, p := range s.Positions {
		c.Positions = append(c.Positions, p.Mark)
	}
	for key, step := range s.Steps {
		t := step.Totals
		c.Totals.Steps[key] = &stepTotals{Sums: profiler.Sums(t.Work), Rejected: t.Rejected, Faults: t.Faults, Late: t.Late, Hosts: map[string]int64{}}
		maps.Copy(c.Totals.Steps[key].Hosts, t.Hosts)
	}
	return c, err
}

// Store returns the flow's checkpoints, or nil until they are open.
func (in *Ingress) Store() *store.Store { return in.store.Load() }

func unusable(cause error) error {
	return fmt.Errorf("%w; restore it, or start again with weir deploy --restart", cause)
}

// begin confirms the start. A flow's first start stores a checkpoint and tells the catalog,
// so that a later one which finds none does not start over and empty its sinks. Shards move without theirs.
func (in *Ingress) begin(last checkpoint) (*deployment.Deployment, uint64, error) {
	d, term, err := in.Begin(in.ctx, last.found)
	switch {
	case err != nil || last.found || len(d.Ingresses) > 1:
		return d, term, err
	case d.Stored:
		in.mu.Lock()
		defer in.mu.Unlock()
		in.saver.last = checkpoint{}
		return nil, 0, unusable(fmt.Errorf("the checkpoint %s is missing", in.Checkpoint))
	case in.Checkpoint == "":
		return d, term, nil
	}
	if err := last.write(in.Store()); err != nil {
		return nil, 0, fmt.Errorf("storing the first checkpoint: %w", err)
	}
	return in.Begin(in.ctx, true)
}

func (c checkpoint) write(to *store.Store) error {
	t := c.Totals
	s := saved.Checkpoint{
		Generation: c.Generation, Next: c.Next, Clock: c.Clock, Done: c.Done, Stopped: c.Stopped, Rejects: saved.Rejects(c.Rejects), Steps: map[string]saved.Step{},
		Totals: saved.Totals{
			Counts: saved.Counts(t.counts), Rejected: t.Rejected, Unreadable: t.Unreadable, Written: t.Written,
			ShedAtSplits: t.ShedAtSplits, Latency: saved.Latency(t.Latency),
		},
	}
	for _, mark := range c.Positions {
		s.Positions = append(s.Positions, saved.Position{Mark: mark})
	}
	maps.Copy(s.Steps, c.saved)
	for key, total := range t.Steps {
		step := s.Steps[key]
		step.Totals = saved.StepTotals{Work: saved.Work(total.Sums), Rejected: total.Rejected, Faults: total.Faults, Late: total.Late, Hosts: total.Hosts}
		s.Steps[key] = step
	}
	return to.Write(s)
}

// resume starts from a checkpoint that was read from disk, or from an empty one.
func (in *Ingress) resume(c checkpoint) {
	in.saver.last, in.window.low, in.window.clock = c, c.Next, c.Clock
	in.intake.arrived = c.Totals.counts
	in.intake.positions = make([]connector.Mark, len(in.d.Sources))
	copy(in.intake.positions, c.Positions)
	in.ledger.totals = c.Totals.clone()
	in.ledger.bind(in.keys)
	if c.Done {
		in.state, in.exit = status.Done, true
		in.ledger.rejects.path, in.ledger.rejects.size = c.Rejects.Path, c.Rejects.Size
	}
}

// noteFirstMark records where a sink starts an epoch, so that a crash before the next checkpoint returns there.
func (s *saver) noteFirstMark(key string, mark []byte) {
	if step := s.last.saved[key]; len(mark) > 0 && !bytes.Equal(mark, step.Mark) {
		steps := map[string]saved.Step{}
		maps.Copy(steps, s.last.saved)
		step.Mark = mark
		steps[key] = step
		s.last.saved = steps
		s.unsaved = true
	}
}

// replayable reports whether every source can be read again from a checkpoint, as a pipe cannot.
func (in *Ingress) replayable() bool {
	return !in.sources.any(func(s *source) bool { return s.live && s.unmarked })
}

func (in *Ingress) checkpointDue(now time.Time) bool {
	s, w := &in.saver, &in.window
	switch {
	case s.busy || in.sampling || in.intake.live.torn || in.intake.bulk.torn:
		return false
	case in.handover || w.retainedBytes >= retainedBytes/2 || len(w.retained) >= idleBatches && now.After(s.dueAt):
		return true
	}
	return s.changed && now.After(s.dueAt) && in.Checkpoint != ""
}

// commit stores the checkpoint that a delivered batch completes.
func (in *Ingress) commit(f *flight, trail []message.Visit) {
	c := checkpoint{
		Generation: in.d.Generation, Next: f.seq + 1, Clock: f.header.Clock, Done: f.header.Flags&abi.EndOfInput != 0,
		Positions: f.positions, Totals: in.ledger.totals.clone(), Rejects: in.ledger.rejects.mark(),
		saved: map[string]saved.Step{},
	}
	c.Stopped = c.Done && f.header.Flags&abi.Stopped != 0
	var held []worker.Held
	for _, visit := range trail {
		if visit.Snapshot || len(visit.Mark) > 0 {
			c.saved[in.keys[visit.Step]] = saved.Step{Home: visit.Host, Mark: visit.Mark}
		}
		if visit.Snapshot {
			held = append(held, worker.Held{ID: message.ID{Flow: in.flow, Epoch: in.number, Seq: f.seq}, Step: visit.Step, Host: visit.Host})
		}
	}
	if len(held) == 0 {
		in.complete(c, 0, f.last)
	} else {
		in.fetchSnapshots(c, held, f.last)
	}
}

// fetchSnapshots fetches the snapshots of c and then stores it, unless the epoch ends first.
func (in *Ingress) fetchSnapshots(c checkpoint, held []worker.Held, last bool) {
	ctx, cancel := context.WithCancel(in.ctx)
	in.saver.abandon = cancel
	in.background(func() func() {
		snapshots, cost, err := worker.Gather(ctx, in.Node, in.Links, in.Store(), held)
		if err != nil {
			select {
			case <-ctx.Done():
			case <-time.After(retryAfter):
			}
		}
		return func() {
			defer cancel()
			if ctx.Err() != nil {
				return
			}
			if err != nil {
				in.noteObstacle(err)
				in.fetchSnapshots(c, held, last)
				return
			}
			for i, h := range held {
				c.saved[in.keys[h.Step]] = saved.Step{Home: h.Host, Snapshot: snapshots[i]}
			}
			in.complete(c, cost, last)
		}
	})
}

func (in *Ingress) noteObstacle(err error) {
	if in.saver.obstacle == "" {
		in.Log.Printf(slog.LevelError, "cannot store a checkpoint, and will keep trying: %v", err)
	}
	in.saver.obstacle = "a checkpoint to be stored: " + err.Error()
}

func (in *Ingress) complete(c checkpoint, cost time.Duration, last bool) {
	interval := max(checkpointInterval, time.Duration(float64(cost)/(snapshotBudget*min(1, in.Pool.Cores()))))
	in.save(c, func() {
		in.saver.busy, in.saver.dueAt = false, time.Now().Add(interval)
		in.window.release(c.Next)
		switch {
		case c.Done:
			in.state, in.exit = status.Done, true
		case last && in.suspending && in.sources.ended() && in.intake.empty():
			in.exit = true
		case last:
			in.closing = false
			in.endEpoch()
		}
	})
}

// save stores c and then tells the sources. It keeps trying, since a full disk may clear.
func (in *Ingress) save(c checkpoint, then func()) {
	in.saver.writing = true
	rejects, d := in.ledger.rejects.file, in.d
	in.background(func() func() {
		if c.Done && in.Feed.Finite {
			if err := in.Publish(in.ctx, d); err != nil {
				return func() { in.fail(err) }
			}
		}
		for {
			err := syncRejects(rejects)
			if err == nil {
				err = c.write(in.Store())
			}
			if err == nil {
				break
			}
			in.mu.Lock()
			in.noteObstacle(err)
			in.mu.Unlock()
			select {
			case <-in.ctx.Done():
				return nil
			case <-time.After(retryAfter):
			}
		}
		if in.Checkpoint != "" || c.Done {
			in.commitPositions(c.Positions)
		}
		return func() {
			in.saver.last, in.saver.writing, in.saver.unsaved, in.saver.obstacle = c, false, false, ""
			then()
			if !in.flowing && !in.exit {
				in.survey(time.Now())
			}
		}
	})
}

func (in *Ingress) commitPositions(positions []connector.Mark) {
	ctx, cancel := context.WithTimeout(in.ctx, commitTimeout)
	defer cancel()
	for i, mark := range positions {
		if mark == nil {
			continue
		}
		if err := in.sources.list[i].Commit(ctx, mark); err != nil && in.ctx.Err() == nil {
			in.Log.Printf(slog.LevelWarn, "source %s did not take the checkpoint's position: %v", in.sources.list[i].name, err)
		}
	}
}
