package catalog

import (
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
)

// Appoint is an ingress's request for other standbys.
type Appoint struct {
	Seat
	deployment.Custody
}

// Pass gives the seat to a standby, unless Term is over.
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

func (s *State) appoint(c *Appoint) error {
	return s.changeCustody(c.Seat, func(d *deployment.Deployment) error { return d.Appoint(c.Custody) })
}

func (s *State) pass(c *Pass) error {
	return s.changeCustody(c.Seat, func(d *deployment.Deployment) error { return d.Pass(c.Term, c.Host, s.Index) })
}

// Seats reports whether a host is an ingress of any application.
func (s *State) Seats(host string) bool {
	for _, d := range s.Apps {
		if slices.Contains(d.Ingresses, host) {
			return true
		}
	}
	return false
}
