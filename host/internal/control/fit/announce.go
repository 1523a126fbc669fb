package fit

import (
	"context"
	"maps"
	"slices"
	"time"
)

// peer is what an ingress knows of a host that its applications use.
type peer struct {
	// told is the last announcement that the host took, and status its answer.
	told   []Demand
	status status
	// heard is when it last answered, or was first needed.
	heard time.Time
	// sent is when the last announcement left.
	sent time.Time
	// calling is set during an announcement, and failing after one that failed.
	calling, failing bool
	// reported is set once the host's silence has been logged.
	reported bool
}

// outlook is what the hosts of an application have said.
type outlook int

const (
	calm outlook = iota
	// pending means that a host has yet to hear of the application.
	pending
	overloaded
)

// outlook passes over silent hosts: the ingress routes round them. The caller holds mu.
func (a *Agent) outlook(d Demand) outlook {
	worst := calm
	for _, host := range d.hosts() {
		switch p := a.peers[host]; {
		case p != nil && a.silent(p):
		case p == nil || !slices.ContainsFunc(p.told, func(t Demand) bool { return t.App.Name == d.App.Name }):
			return pending
		case p.status.Overloaded:
			worst = overloaded
		}
	}
	return worst
}

func (a *Agent) silent(p *peer) bool { return p.failing && time.Since(p.heard) > a.timing.silence }

// recheck asks d's hosts for their status at once. The caller holds mu.
func (a *Agent) recheck(d Demand) {
	for _, host := range d.hosts() {
		if p := a.peers[host]; p != nil {
			p.sent = time.Time{}
		}
	}
	a.changed.raise()
}

// announce tells each host what has changed for it. A host that is no longer
// used is told so, and then forgotten.
func (a *Agent) announce(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	wanted := map[string][]Demand{}
	for _, app := range slices.Sorted(maps.Keys(a.local)) {
		for _, host := range a.local[app].hosts() {
			wanted[host] = append(wanted[host], a.local[app])
			if a.peers[host] == nil {
				a.peers[host] = &peer{heard: time.Now()}
			}
		}
	}
	for host, p := range a.peers {
		demands := wanted[host]
		switch {
		case p.calling:
		case demands == nil && (p.told == nil || p.failing):
			delete(a.peers, host)
		case a.due(p, demands):
			p.calling = true
			p.sent = time.Now()
			a.running.Go(func() { a.tell(ctx, host, p, demands) })
		}
	}
}

// due lets a change wait for the heartbeat if the host could absorb it twice over.
func (a *Agent) due(p *peer, demands []Demand) bool {
	if p.failing && !a.silent(p) {
		return time.Since(p.sent) >= a.timing.tick/2
	}
	return time.Since(p.sent) >= a.timing.heartbeat ||
		!p.failing && drift(p.told, demands) > max(minDrift, p.status.Slack/2)
}

func (a *Agent) tell(ctx context.Context, host string, p *peer, demands []Demand) {
	reply, err := call[status](ctx, a, host, methodAnnounce, announcement{a.header(), demands})
	a.mu.Lock()
	defer a.mu.Unlock()
	p.calling = false
	p.failing = err != nil
	if err != nil {
		if a.silent(p) && !p.reported && ctx.Err() == nil {
			p.reported = true
			a.log.Warn("FIT no longer counts a host's limits", "peer", host, "error", err)
		}
		return
	}
	if reply.Overloaded && !p.status.Overloaded {
		a.overloaded.raise()
	}
	p.told = demands
	p.status = reply
	p.heard = time.Now()
	p.reported = false
}
