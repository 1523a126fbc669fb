package flow

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow/saved"
)

// checkHomes returns why the epoch cannot go on, or "". leaving says that a home should be left at a checkpoint.
// were has the homes of the last checkpoint. A home that is silent is given up only if the flow can recover.
func (c *crew) checkHomes(were map[string]saved.Step, recovers bool) (cause string, leaving bool) {
	for step, home := range c.homes {
		m := c.byName[home]
		if m == nil {
			continue
		}
		host, listed := c.host(home)
		if m.standing == lost || m.restarted(host) {
			return fmt.Sprintf("%s, the home of %s, has restarted", home, c.app.Describe(step)), leaving
		}
		gone := !listed || host.Silence >= c.patience(were[c.app.ids[step]])
		if !gone && !host.Draining {
			continue
		}
		if next := c.chooseHome(step, c.homes, were); next == "" || next == home {
			continue
		}
		if gone && recovers {
			return fmt.Sprintf("%s, the home of %s, is lost", home, c.app.Describe(step)), leaving
		}
		leaving = leaving || !gone
	}
	return "", leaving
}

// patience is the silence after which a home is left. Large state is dear to move, so it is worth a longer wait.
func (s *setting) patience(step saved.Step) time.Duration {
	size := 0
	for _, chunk := range step.Snapshot {
		size += chunk.Size
	}
	return s.Timers.Lost * time.Duration(min(longestStay, 1+size/dearState))
}

func (c *crew) homeHosts() []string {
	hosts := slices.Compact(slices.Sorted(slices.Values(c.homes)))
	return slices.DeleteFunc(hosts, func(host string) bool { return host == "" })
}

// host returns a host as it was last seen.
func (s *setting) host(name string) (Host, bool) {
	i, found := slices.BinarySearchFunc(s.seen.Hosts, name, func(h Host, name string) int { return cmp.Compare(h.Name, name) })
	if !found {
		return Host{Name: name}, false
	}
	return s.seen.Hosts[i], true
}

// answers reports whether a host is worth giving work to.
func (s *setting) answers(h Host) bool {
	return h.Silence < s.Timers.Silent && (h.Alive || h.Incarnation != 0)
}

// chooseHome returns the best host for an ordered step, given the homes before it, or "" if none will do.
func (s *setting) chooseHome(index int, homes []string, were map[string]saved.Step) string {
	step := s.app.Steps[index]
	if step.Sink != nil && len(step.Hosts) == 0 {
		return s.Self
	}
	candidates := slices.DeleteFunc(slices.Clone(s.seen.Hosts), func(h Host) bool { return !h.mayRun(step) || !s.answers(h) })
	if len(candidates) == 0 {
		return ""
	}
	// State stays where it was, or else beside the stateful stage that feeds it.
	near := were[s.app.ids[index]].Home
	for _, above := range s.app.Path(index)[1:] {
		if step.Sink == nil {
			near = cmp.Or(near, homes[above])
		}
	}
	listed := func(h Host) int {
		if step.Sink == nil {
			return 0 // Only a sink's hosts are in the order of preference.
		}
		return slices.Index(step.Hosts, h.Name)
	}
	return slices.MinFunc(candidates, func(a, b Host) int {
		return cmp.Or(
			prefer(!a.Draining, !b.Draining), prefer(a.Name == near, b.Name == near), cmp.Compare(listed(a), listed(b)),
			cmp.Compare(s.crowding(a), s.crowding(b)), prefer(a.Name == s.Self, b.Name == s.Self),
			cmp.Compare(s.tieBreak(a), s.tieBreak(b)))
	}).Name
}

// crowding is the flows for each core of a host, were this one's state to live there.
func (s *setting) crowding(host Host) float64 {
	if host.Name != s.Self {
		host.Ingresses++
	}
	return float64(host.Ingresses) / host.CPU
}

// tieBreak orders hosts differently for each flow, which spreads homes without a leader.
func (s *setting) tieBreak(host Host) string {
	sum := sha256.Sum256([]byte(s.name + " " + host.Name))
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
