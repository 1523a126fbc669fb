package ingress

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/pace"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/saved"
)

const (
	// commitTimeout bounds the wait for a broker to take a position. The next checkpoint tries again.
	commitTimeout = 10 * time.Second
	// commitPause separates two attempts at the last position.
	commitPause = 200 * time.Millisecond
)

// commit tells the sinks and the sources of a checkpoint. The last in a data folder goes with
// its application, so that one waits for a broker that lacks it. A run's folder stays instead.
func (in *Ingress) commit(readers []*reader, e flow.Commit) flow.Event {
	if err := in.Settle(in.ctx, e.Deployment, e.Checkpoint); err != nil {
		return flow.Failed{Err: err}
	}
	if len(readers) == 0 {
		return flow.Committed{} // The flow was done before it came here.
	}
	positions := e.Checkpoint.Positions
	moved := !slices.EqualFunc(positions, in.told, func(a, b saved.Position) bool { return bytes.Equal(a.Mark, b.Mark) })
	insist := e.Checkpoint.Done && in.Env.Patient && moved
	err := in.tell(readers, positions)
	if insist && inOutage(err) {
		in.Log.Printf(slog.LevelWarn, "waiting for the broker to take the last position, without which it would give records again")
	}
	for insist && inOutage(err) && in.ctx.Err() == nil {
		time.Sleep(commitPause)
		err = in.tell(readers, positions)
	}
	if err == nil {
		in.told = positions
	}
	in.ahead.Store(err != nil)
	return flow.Committed{}
}

func inOutage(err error) bool {
	return errors.Is(err, connector.ErrPostponed) || errors.Is(err, context.DeadlineExceeded)
}

func (in *Ingress) tell(readers []*reader, positions []saved.Position) (failures error) {
	ctx, cancel := context.WithTimeout(in.ctx, commitTimeout)
	defer cancel()
	for i, position := range positions {
		if position.Mark == nil {
			continue
		}
		if !readers[i].paced {
			position.Mark = pace.Unpaced(position.Mark) // It may have had a pace until the latest change.
		}
		err := readers[i].Commit(ctx, position.Mark)
		if err != nil && !inOutage(err) && in.ctx.Err() == nil {
			in.Log.Printf(slog.LevelWarn, "source %s did not take the checkpoint's position: %v", readers[i].Name, err)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
