package ingress

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/run/link"
)

// checkHomes ends the epoch, at once or at a checkpoint, if a home must change.
func (in *Ingress) checkHomes(now time.Time, hosts []Host) {
	if in.handover && !in.flowing && (len(in.window.flights) == 0 || in.revision != nil) {
		in.endEpoch()
		return
	}
	if in.revisionStuck(now) {
		in.recover("nothing is being delivered, and a change is waiting")
		return
	}
	for step, home := range in.homes {
		m := in.members[home]
		if m == nil {
			continue
		}
		health := in.Links.Watch(home, false)
		gone := health.Silence >= lostAfter || !slices.ContainsFunc(hosts, func(h Host) bool { return h.Name == home })
		if m.lost {
			in.recover(fmt.Sprintf("%s, the home of %s, has restarted", home, in.d.Describe(step)))
			return
		}
		if !gone && !health.Draining {
			continue
		}
		if next := in.chooseHome(hosts, in.homes, step); next == "" || next == home {
			continue
		}
		if !gone {
			in.handover = true
		} else if in.Checkpoint != "" || !in.flowing {
			in.recover(fmt.Sprintf("%s, the home of %s, is lost", home, in.d.Describe(step)))
			return
		}
	}
}

// chooseHome returns the best host for an ordered step, given the homes before it, or "" if none will do.
func (in *Ingress) chooseHome(hosts []Host, homes []string, index int) string {
	step, self := in.d.Steps[index], in.Links.Self()
	if step.Sink != nil && len(step.Hosts) == 0 {
		return self
	}
	type candidate struct {
		Host
		link.Health
	}
	var candidates []candidate
	for _, host := range hosts {
		if !host.mayRun(step) {
			continue
		}
		if health := in.Links.Watch(host.Name, false); health.Silence < silentAfter && (host.Alive || health.Incarnation != 0) {
			candidates = append(candidates, candidate{host, health})
		}
	}
	if len(candidates) == 0 {
		return ""
	}
	// State stays where it was, or else beside the stateful stage that feeds it.
	near := in.saver.last.saved[in.keys[index]].Home
	for _, above := range in.d.Path(index)[1:] {
		near = cmp.Or(near, homes[above])
	}
	return slices.MinFunc(candidates, func(a, b candidate) int {
		return cmp.Or(
			prefer(!a.Draining, !b.Draining), prefer(a.Name == near, b.Name == near),
			cmp.Compare(in.crowding(a.Host), in.crowding(b.Host)), prefer(a.Name == self, b.Name == self),
			cmp.Compare(in.lot(a.Name), in.lot(b.Name)))
	}).Name
}

// crowding is the flows for each core of a host, were this one's state to live there.
func (in *Ingress) crowding(host Host) float64 {
	if host.Name != in.Links.Self() {
		host.Ingresses++
	}
	return float64(host.Ingresses) / host.CPU
}

// lot orders hosts differently for each flow, which spreads homes without a leader.
func (in *Ingress) lot(host string) string {
	sum := sha256.Sum256([]byte(in.flow + " " + host))
	return string(sum[:])
}

func prefer(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (in *Ingress) homeHosts() []string {
	hosts := slices.Compact(slices.Sorted(slices.Values(in.homes)))
	return slices.DeleteFunc(hosts, func(host string) bool { return host == "" })
}
