package ingress

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/deployment"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/statefile"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/sdk/abi"
)

// commitTimeout bounds the wait for a broker to take a position. The next checkpoint tries again.
const commitTimeout = 10 * time.Second

var checkpointFormat = statefile.Format[checkpoint]{Kind: "checkpoint", Version: 1}

// checkpoint is everything about a flow after one batch. Steps are named by their keys.
type checkpoint struct {
	Generation uint64 `json:"generation"`
	// Next is the first batch not covered, and Clock the clock of the one before.
	Next      uint64            `json:"next"`
	Clock     int64             `json:"clock"`
	Done      bool              `json:"done"`
	Positions []connector.Mark  `json:"positions"`
	Totals    totals            `json:"totals"`
	Rejects   rejectsMark       `json:"rejects"`
	Homes     map[string]string `json:"homes"`
	// Stopped says that the flow is done because it was told to stop.
	Stopped bool `json:"stopped,omitempty"`
	// Keys names the file's further sections, which saved holds: snapshots and sinks' marks.
	Keys  []string `json:"keys"`
	saved map[string][]byte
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
}

func loadCheckpoint(path string, generation uint64) (checkpoint, error) {
	if path == "" {
		return checkpoint{Generation: generation}, nil
	}
	c, blobs, err := checkpointFormat.Read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return checkpoint{Generation: generation}, nil
	case err == nil && len(blobs) != len(c.Keys):
		return c, fmt.Errorf("%s: the checkpoint file is damaged", path)
	}
	for i, mark := range c.Positions {
		if string(mark) == "null" {
			c.Positions[i] = nil
		}
	}
	c.Generation = generation // Its folder says whose it is.
	c.saved, c.found = map[string][]byte{}, true
	for i, blob := range blobs {
		c.saved[c.Keys[i]] = blob
	}
	return c, err
}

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
	if err := last.write(in.Checkpoint); err != nil {
		return nil, 0, fmt.Errorf("storing the first checkpoint: %w", err)
	}
	return in.Begin(in.ctx, true)
}

func (c checkpoint) write(path string) error {
	c.Keys = slices.Sorted(maps.Keys(c.saved))
	blobs := make([][]byte, len(c.Keys))
	for i, key := range c.Keys {
		blobs[i] = c.saved[key]
	}
	return checkpointFormat.Write(path, c, blobs...)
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
	if len(mark) > 0 && !bytes.Equal(mark, s.last.saved[key]) {
		saved := map[string][]byte{}
		maps.Copy(saved, s.last.saved)
		saved[key] = mark
		s.last.saved, s.unsaved = saved, true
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
		Homes: map[string]string{}, saved: map[string][]byte{},
	}
	c.Stopped = c.Done && f.header.Flags&abi.Stopped != 0
	var cost time.Duration
	for _, visit := range trail {
		if len(visit.Saved) > 0 {
			c.saved[in.keys[visit.Step]], c.Homes[in.keys[visit.Step]] = visit.Saved, visit.Host
			cost += visit.SaveCPU
		}
	}
	interval := max(checkpointInterval, time.Duration(float64(cost)/(snapshotBudget*min(1, in.Pool.Cores()))))
	last := f.last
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
		for failed := false; in.Checkpoint != ""; failed = true {
			err := syncRejects(rejects)
			if err == nil {
				err = c.write(in.Checkpoint)
			}
			if err == nil {
				break
			}
			if !failed {
				in.Log.Printf(slog.LevelError, "cannot store a checkpoint, and will keep trying: %v", err)
				in.mu.Lock()
				in.saver.obstacle = "a checkpoint to be stored: " + err.Error()
				in.mu.Unlock()
			}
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
