package catalog

import (
	"github.com/weir/weir/host/internal/app/deployment"
)

// Hold is an ingress's request for other holders.
type Hold struct {
	Seat
	deployment.Custody
}

// Pass gives the seat to a holder, unless Term is over.
type Pass struct {
	Seat
	Term uint64 `json:"term"`
}

// changeCustody applies a change to a copy of the seat's application.
func (s *State) changeCustody(seat Seat, change func(*deployment.Deployment) error) error {
	old := s.Apps[seat.App]
	if old == nil || old.Generation != seat.Generation {
		return deployment.ErrDeposed
	}
	d := *old
	if err := change(&d); err != nil {
		return err
	}
	s.Apps[d.Name] = &d
	return nil
}

func (s *State) hold(c *Hold) error {
	return s.changeCustody(c.Seat, func(d *deployment.Deployment) error { return d.Hold(c.Custody) })
}

func (s *State) pass(c *Pass) error {
	return s.changeCustody(c.Seat, func(d *deployment.Deployment) error { return d.Pass(c.Term, c.Host, s.Index) })
}
