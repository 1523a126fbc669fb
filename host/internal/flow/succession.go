package flow

import (
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/flow/saved"
)

// This file has what hosts decide about an ingress that is not theirs, or is about not to be.
// d is the application as the host's own catalog has it, which may lag.

// TermOf returns the term of the ingress that began an epoch.
func TermOf(epoch uint64) uint64 { return epoch >> epochBits }

// LastEpoch is at least every epoch of a term, and below those of later ones.
func LastEpoch(term uint64) uint64 { return (term+1)<<epochBits - 1 }

// Accepts says why a host must not store an offered checkpoint over the one that it holds, or returns nil.
func Accepts(d *deployment.Deployment, self string, held, offered saved.Stamp) error {
	switch {
	case offered.Term < max(d.Custody.Term, held.Term):
		return deployment.ErrDeposed
	case offered.Term > d.Custody.Term:
		return errors.New("its catalog is behind")
	case !d.MayEnter(self):
		return errors.New("the application may not enter there")
	case offered.Term == held.Term && offered.Serial < held.Serial:
		return errors.New("it has a later one")
	}
	return nil
}

// Succeeds reports whether a host should ask for the seat of an ingress that has been silent for so long.
// Standbys wait their turn, so that the best of them asks first.
func Succeeds(d *deployment.Deployment, self Host, silence time.Duration, timers Timers) bool {
	turn := slices.Index(d.Custody.Standbys, self.Name)
	if turn < 0 {
		return false
	}
	if self.Draining {
		turn += maxStandbys
	}
	lost := timers.orDefaults().Lost
	return silence >= lost+time.Duration(turn)*lost/4
}

// Successor returns the standby to which an ingress that leaves should pass its seat, or "" if none can work.
func Successor(d *deployment.Deployment, hosts []Host, timers Timers) string {
	s := setting{Config: Config{Timers: timers.orDefaults()}, seen: Surveyed{Hosts: hosts}}
	for _, name := range d.Custody.Standbys {
		if host, listed := s.host(name); listed && s.answers(host) && !host.Draining {
			return name
		}
	}
	return ""
}
