package ingress

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/checkpoint"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/run/worker"
)

// open restores the checkpoint and opens the sources. Sinks open later, so a missing input truncates nothing.
func (in *Ingress) open(d *deployment.Deployment) flow.Event {
	last, found, err := in.openStore()
	if err != nil {
		return in.giveUpSeat(d, err)
	}
	last.Generation = d.Generation // Its folder says whose it is.
	if host := last.Stamp.Host; host != "" && host != in.Links.Self() {
		last, err = in.moveIn(d, last)
		if err != nil {
			return in.giveUpSeat(d, err)
		}
	}
	copied := in.Checkpoint != "" && d.Moves() && !in.Feed.Piped
	if last.Done && !copied {
		// The host may have crashed before it got to this.
		if err := in.Settle(in.ctx, d, last); err != nil {
			return flow.Failed{Err: err}
		}
		if d.Start.Folder != "" {
			last = sequel(last)
		}
	}
	in.told = last.Positions
	in.ahead.Store(len(last.Positions) > 0)
	in.step(flow.Restored{Checkpoint: last})
	if last.Done && !copied {
		return flow.Closed{}
	}
	confirmed, term, err := in.begin(last, found)
	switch {
	case errors.Is(err, errMissing):
		return in.giveUpSeat(confirmed, fmt.Errorf("the checkpoint %s is missing", in.Checkpoint))
	case err != nil:
		return flow.Failed{Err: err}
	case last.Done:
		return flow.Opened{Deployment: confirmed, Term: term}
	}
	return in.openSources(confirmed, term, last.Positions)
}

// sequel begins a new run where one ended that did not get to tell its sources.
func sequel(done saved.Checkpoint) saved.Checkpoint {
	next := saved.Checkpoint{Generation: done.Generation}
	for _, position := range done.Positions {
		next.Positions = append(next.Positions, saved.Position{Mark: position.Mark, Skip: position.Skip})
	}
	return next
}

func (in *Ingress) openStore() (last saved.Checkpoint, found bool, err error) {
	if in.Checkpoint == "" {
		in.store.Store(checkpoint.Temporary(filepath.Join(in.Env.Dir, "handover")))
		return last, false, nil
	}
	store, last, found, err := checkpoint.Open(in.Checkpoint)
	in.store.Store(store)
	return last, found, err
}

var errMissing = errors.New("the checkpoint is missing")

func unusable(cause error) error {
	return fmt.Errorf("%w; restore it, or start again with weir deploy --restart", cause)
}

// begin confirms the start. A flow's first start stores a checkpoint and tells the catalog,
// so that a later one which finds none does not start over and empty its sinks. Shards move without theirs.
func (in *Ingress) begin(last saved.Checkpoint, found bool) (*deployment.Deployment, uint64, error) {
	d, term, err := in.Begin(in.ctx, found)
	switch {
	case err != nil || found || len(d.Ingresses) > 1:
		return d, term, err
	case d.Stored:
		in.step(flow.Restored{}) // Nothing is known of the steps.
		return d, 0, errMissing
	case in.Checkpoint == "":
		return d, term, nil
	}
	if err := in.Store().Write(last); err != nil {
		return nil, 0, fmt.Errorf("storing the first checkpoint: %w", err)
	}
	return in.Begin(in.ctx, true)
}

func (in *Ingress) gather(ctx context.Context, e flow.Gather) flow.Event {
	var held []worker.Held
	for _, snapshot := range e.Snapshots {
		held = append(held, worker.Held{ID: e.ID, Step: snapshot.Step, Host: snapshot.Host})
	}
	snapshots, cost, err := worker.Gather(ctx, in.Node, in.Links, in.Store(), held)
	return flow.Gathered{Snapshots: snapshots, Cost: cost, Err: err}
}

func (in *Ingress) write(e flow.Store) flow.Event {
	switch {
	case !e.Checkpoint.Done || !in.Feed.Finite:
	case !e.Checkpoint.Stopped:
		if err := in.Publish(in.ctx, e.Deployment, e.Checkpoint); err != nil {
			return flow.Failed{Err: err}
		}
	case e.Deployment.ReplacesFiles():
		in.Log.Printf(slog.LevelInfo, "the input was cut short, so any earlier output stays; a sink's new file is then NAME.weir-partial")
	}
	if in.Checkpoint != "" {
		if err := in.rejects.sync(); err != nil {
			return flow.Stored{Err: err}
		}
	}
	files, err := in.Store().WriteWith(e.Checkpoint, in.carried(e))
	return flow.Stored{Files: files, Err: err}
}
