package supervisor

import (
	"context"
	"fmt"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/internal/run/applog"
	"github.com/weir/weir/host/internal/run/tether"
)

// Tether returns the way to an application's connectors, or nil if hosts open them.
func (s *Supervisor) Tether(d *deployment.Deployment) *tether.Line {
	if d.Attached == nil {
		return nil
	}
	return s.Lines.Of(d.Name)
}

// newLog copies an attached application's lines to its client, in place of this host's log.
func (s *Supervisor) newLog(d *deployment.Deployment, shard int) *applog.Log {
	if line := s.Tether(d); line != nil {
		return applog.To(applog.Forward(line.Log))
	}
	return applog.New(s.Log, d.Flow(shard))
}

// askClient is askSinkHost for a sink that is a client's.
func askClient[Request publication | conclusion | files.Settlement](ctx context.Context, line *tether.Line, d *deployment.Deployment, sink int, request Request) (err error) {
	if t, settles := any(request).(files.Settlement); settles {
		err = line.Settle(ctx, sink, t.Mark, t.Ended, t.Whole)
	} else {
		err = line.Publish(ctx, sink)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", d.Describe(sink), err)
	}
	return nil
}
