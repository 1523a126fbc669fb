package supervisor

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/status"
)

// tellEnding waits for a flow to exit and, if it is done or has failed, tells the catalog for the other hosts' sake.
func (s *Supervisor) tellEnding(f *Flow) {
	<-f.Done()
	app := f.Report().App
	end := catalog.End{Seat: f.Seat, Ending: deployment.Ending{
		Shard: f.Shard, Revision: app.Revision, Time: time.Now(), Error: app.Error, Stopped: app.Stopped,
		Read: app.Read, Written: app.Written, Shed: app.Shed, Rejected: app.Rejected, Missed: app.Missed, Lost: app.Lost,
	}}
	for app.State != status.Running && len(s.Node.Members()) > 1 && s.stillHas(f) {
		ctx, cancel := context.WithTimeout(context.Background(), confirmTimeout)
		_, err := catalog.Propose(ctx, s.Node, catalog.Command{End: &end})
		cancel()
		if err == nil || errors.Is(err, catalog.ErrRefused) {
			return
		}
		time.Sleep(confirmPause)
	}
}

func (s *Supervisor) stillHas(f *Flow) bool {
	s.changing.Lock()
	defer s.changing.Unlock()
	return !s.stopped && s.Flow(f.Name) == f
}
