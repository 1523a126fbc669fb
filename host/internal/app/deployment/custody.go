package deployment

import (
	"errors"
	"fmt"
	"slices"
)

// Custody says which hosts may go on with an application that has one ingress.
//
// The ingress and each standby has a checkpoint from which the application can go on: none is older than
// the last that the outside was told of, and no sink has been cut back beyond any. The ingress keeps that true.
type Custody struct {
	// Term is the catalog's index when the ingress last started, or took its seat.
	Term uint64 `json:"term,omitempty"`
	// Change numbers the ingress's requests within a term, so that a late one does nothing.
	Change uint64 `json:"change,omitempty"`
	// Standbys are the other hosts that have a copy of the checkpoint.
	Standbys []string `json:"standbys,omitempty"`
}

// ErrDeposed refuses an ingress of an earlier term.
var ErrDeposed = errors.New("another ingress has taken over")

// SourceHosts returns the hosts that the application names for its sources, best first.
func (d *Deployment) SourceHosts() []string {
	for _, source := range d.Sources {
		if len(source.Hosts) > 0 {
			return source.Hosts
		}
	}
	return nil
}

// Stays says why the ingress cannot move, or returns "". Shards move, but without their checkpoints.
func (d *Deployment) Stays() string {
	named := d.SourceHosts()
	switch {
	case len(d.Ingresses) > 1:
		return ""
	case d.Attached != nil:
		return "it is a run whose files are on a client of its host"
	case d.Start.Folder != "":
		return "its host has no data folder"
	case len(named) == 1 && named[0] == d.Ingresses[0]:
		return "its source names only " + named[0]
	case len(named) == 1:
		return "" // It was narrowed to another of the hosts that it had.
	}
	for _, source := range d.Sources {
		if source.Stays != "" {
			return fmt.Sprintf("its source %s %s", source.Label, source.Stays)
		}
	}
	if len(named) == 0 && d.Rejected != "" && !IsDevice(d.Rejected) {
		return fmt.Sprintf("it sets records aside in %s, a file of its host", d.Rejected)
	}
	return ""
}

// Moves reports whether other hosts keep copies of the checkpoint, to take over from it.
func (d *Deployment) Moves() bool { return len(d.Ingresses) == 1 && d.Stays() == "" }

// MayEnter reports whether a host may have the ingress, and so be a standby.
func (d *Deployment) MayEnter(host string) bool {
	if named := d.SourceHosts(); len(named) > 0 && !slices.Contains(named, host) {
		return false
	}
	return d.Stays() == "" || host == d.Ingresses[0]
}

// The methods below are the catalog's changes to custody. Each changes a copy that is not yet in the catalog.

// KeepCustody carries custody over to a new revision, which may have been made before the last move.
func (d *Deployment) KeepCustody(old *Deployment) {
	d.Custody = Custody{}
	if old == nil || d.Generation != old.Generation {
		return
	}
	d.Ingresses = old.Ingresses
	d.Custody = old.Custody
	d.Custody.Standbys = d.eligible(old.Custody.Standbys)
}

func (d *Deployment) eligible(hosts []string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return host == d.Ingresses[0] || !d.MayEnter(host) })
}

// Begin starts a term.
func (d *Deployment) Begin(term uint64) {
	d.Custody.Term = term
	d.Custody.Change = 0
}

// Appoint names the standbys that the ingress asks for.
func (d *Deployment) Appoint(wanted Custody) error {
	if wanted.Term != d.Custody.Term {
		return ErrDeposed
	}
	if wanted.Change > d.Custody.Change {
		d.Custody = wanted
		d.Custody.Standbys = d.eligible(wanted.Standbys)
	}
	return nil
}

// Pass ends a term, and begins the next with a standby as the ingress. The old ingress is no standby.
func (d *Deployment) Pass(term uint64, to string, next uint64) error {
	switch {
	case term != d.Custody.Term:
		return ErrDeposed
	case !slices.Contains(d.Custody.Standbys, to):
		return fmt.Errorf("%s has no copy of the checkpoint that counts", to)
	}
	d.Ingresses = []string{to}
	d.Custody.Standbys = d.eligible(d.Custody.Standbys)
	d.Stored = true
	d.Begin(next)
	return nil
}
